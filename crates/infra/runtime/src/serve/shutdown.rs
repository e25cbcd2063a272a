//! The process's signals.

use std::io;

use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

/// SIGINT, SIGTERM and SIGHUP.
#[derive(Clone, Debug, Default)]
pub struct Shutdown {
    /// By the first signal: finish what is in progress.
    pub requested: CancellationToken,
    /// By a second SIGINT, from someone at a terminal who will not wait for that.
    pub insisted: CancellationToken,
}

impl Shutdown {
    pub fn listen() -> io::Result<Self> {
        let mut interrupt = signal(SignalKind::interrupt())?;
        let mut terminate = signal(SignalKind::terminate())?;
        let mut hangup = signal(SignalKind::hangup())?;
        let shutdown = Self::default();
        let Self { requested, insisted } = shutdown.clone();
        tokio::spawn(async move {
            tokio::select! {
                _ = interrupt.recv() => {}
                _ = terminate.recv() => {}
                _ = hangup.recv() => {}
            }
            requested.cancel();
            interrupt.recv().await;
            insisted.cancel();
        });
        Ok(shutdown)
    }
}
