//! A line to a server on loopback, which can be cut. Bytes then wait, as in a partition, and arrive
//! when it is mended.

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{
        TcpListener, TcpStream,
        tcp::{OwnedReadHalf, OwnedWriteHalf},
    },
    sync::watch,
    task::JoinSet,
};

pub struct Relay {
    pub url: String,
    is_cut: watch::Sender<bool>,
    listening: JoinSet<()>,
}

impl Relay {
    pub async fn to(url: &str) -> Self {
        Self::on("0", url).await
    }

    pub async fn on(port: &str, url: &str) -> Self {
        let listener = TcpListener::bind(format!("127.0.0.1:{port}")).await.unwrap();
        let (target, url) =
            (url.replace("http://", ""), format!("http://{}", listener.local_addr().unwrap()));
        let ((is_cut, state), mut listening) = (watch::channel(false), JoinSet::new());
        listening.spawn(async move {
            let mut lines = JoinSet::new();
            while let Ok((near, _)) = listener.accept().await {
                while lines.try_join_next().is_some() {}
                let Ok(far) = TcpStream::connect(&target).await else { continue };
                let (near, far) = (near.into_split(), far.into_split());
                lines.spawn(carry(near.0, far.1, state.clone()));
                lines.spawn(carry(far.0, near.1, state.clone()));
            }
        });
        Self { url, is_cut, listening }
    }

    pub fn cut(&self) {
        self.is_cut.send_replace(true);
    }

    /// Closes its connections, with whatever was on its way, and frees its port.
    pub async fn hang_up(mut self) {
        self.listening.shutdown().await;
    }

    pub fn mend(&self) {
        self.is_cut.send_replace(false);
    }
}

async fn carry(mut from: OwnedReadHalf, mut to: OwnedWriteHalf, mut is_cut: watch::Receiver<bool>) {
    let mut bytes = Vec::with_capacity(16 * 1024);
    loop {
        bytes.clear();
        let count = from.read_buf(&mut bytes).await.unwrap_or(0);
        let is_open = is_cut.wait_for(|is_cut| !is_cut).await.is_ok();
        if count == 0 || !is_open || to.write_all(&bytes).await.is_err() {
            return;
        }
    }
}
