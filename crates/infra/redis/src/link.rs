//! The connection to Redis, which is either up or treated as if there were none.
//!
//! A call that goes unanswered takes the link down, so a paused Redis delays the calls of one
//! moment, and not every call until it resumes.

use std::{fs, path::Path, sync::Arc, time::Duration};

use anyhow::{Context, Result};
use clew_protocol::ExecutionId;
use clew_runtime::{Counted, METRICS, Sensitive};
use redis::{
    AsyncConnectionConfig, Client, FromRedisValue, IntoConnectionInfo, ProtocolVersion, PushInfo,
    PushKind, RedisResult, ScriptInvocation, TlsCertificates, aio::MultiplexedConnection,
};
use tokio::{
    sync::{Notify, broadcast, watch},
    time::sleep,
};

use crate::offers;

/// Each message on it is the id of a run whose lock was released, or that has moved.
pub(crate) const RELEASES: &str = "clew:released";
const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);
const REPLY_TIMEOUT: Duration = Duration::from_millis(500);
const RECONNECT_PAUSE: Duration = Duration::from_millis(250);
const PING_PERIOD: Duration = Duration::from_secs(2);
/// A waiter that falls this far behind is woken, in case it has missed its own.
const BUFFERED_RELEASES: usize = 1024;

#[derive(Clone)]
pub(crate) struct Link {
    session: watch::Receiver<Option<Session>>,
    releases: broadcast::Sender<ExecutionId>,
}

/// One connection, from its handshake until it is given up.
#[derive(Clone)]
struct Session {
    connection: MultiplexedConnection,
    broken: Arc<Notify>,
}

impl Link {
    pub(crate) fn absent() -> Self {
        Self { session: watch::channel(None).1, releases: broadcast::Sender::new(1) }
    }

    pub(crate) fn open(url: &Sensitive, ca_file: Option<&Path>) -> Result<Self> {
        let client = client(url, ca_file)?;
        let (current, session) = watch::channel(None);
        let releases = broadcast::Sender::new(BUFFERED_RELEASES);
        let link = Self { session, releases: releases.clone() };
        tokio::spawn(async move {
            tokio::select! {
                () = keep_connected(&client, &current, &releases) => {}
                () = current.closed() => {}
            }
        });
        Ok(link)
    }

    /// The script's result, or `None` if Redis did not give one.
    pub(crate) async fn run<T: FromRedisValue>(&self, script: &ScriptInvocation<'_>) -> Option<T> {
        let mut session = self.session.borrow().clone()?;
        let result = script.invoke_async(&mut session.connection).await;
        // A refusal counts too: a primary that has become a replica refuses every write, and only
        // a new connection finds its successor.
        let give_up = |error: &_| {
            tracing::debug!(%error, "a call to Redis failed");
            session.broken.notify_one();
        };
        result.inspect_err(give_up).ok()
    }

    pub(crate) fn releases(&self) -> broadcast::Receiver<ExecutionId> {
        self.releases.subscribe()
    }

    /// Returns once the link is down.
    pub(crate) async fn lost(&self) {
        let _ = self.session.clone().wait_for(Option::is_none).await;
    }
}

pub(crate) async fn try_once(url: &Sensitive, ca_file: Option<&Path>) -> Result<()> {
    Session::connect(&client(url, ca_file)?, broadcast::Sender::new(1)).await?;
    Ok(())
}

fn client(url: &Sensitive, ca_file: Option<&Path>) -> Result<Client> {
    // The parser's own message may quote the URL, and so its password.
    let address = url.expose().into_connection_info().ok().context(
        "CLEW_REDIS_URL is not valid: expected redis://HOST:PORT, rediss://HOST:PORT for TLS, or \
         redis+unix:///PATH",
    )?;
    // RESP3 lets one connection carry both calls and wake-ups.
    let settings = address.redis_settings().clone().set_protocol(ProtocolVersion::RESP3);
    let address = address.set_redis_settings(settings);
    let Some(path) = ca_file else { return Ok(Client::open(address)?) };
    let authorities = fs::read(path).with_context(|| {
        format!("cannot read {}, which CLEW_REDIS_CA_FILE names", path.display())
    })?;
    let certificates = TlsCertificates { client_tls: None, root_cert: Some(authorities) };
    Client::build_with_tls(address, certificates)
        .context("CLEW_REDIS_CA_FILE needs PEM certificates, and a rediss:// URL in CLEW_REDIS_URL")
}

async fn keep_connected(
    client: &Client,
    current: &watch::Sender<Option<Session>>,
    releases: &broadcast::Sender<ExecutionId>,
) {
    let mut last_cause = String::new();
    let mut down = Counted::among(&METRICS.redis_links_down);
    loop {
        match Session::connect(client, releases.clone()).await {
            Ok(session) => {
                tracing::info!("connected to Redis");
                current.send_replace(Some(session.clone()));
                drop(down);
                session.ended().await;
                down = Counted::among(&METRICS.redis_links_down);
                current.send_replace(None);
                tracing::warn!("lost Redis; limits are counted in this process until it is back");
                last_cause.clear();
            }
            Err(error) if error.to_string() != last_cause => {
                tracing::warn!(%error, "cannot reach Redis, and will keep trying; check CLEW_REDIS_URL");
                last_cause = error.to_string();
            }
            Err(_) => {}
        }
        sleep(RECONNECT_PAUSE).await;
    }
}

impl Session {
    async fn connect(
        client: &Client,
        releases: broadcast::Sender<ExecutionId>,
    ) -> RedisResult<Self> {
        let broken = Arc::new(Notify::new());
        let disconnected = Arc::clone(&broken);
        let on_push = move |push: PushInfo| {
            if push.kind == PushKind::Disconnection {
                disconnected.notify_one();
            } else if let Some(message) = message_in(push) {
                // Most have no waiter in this process.
                match message.parse() {
                    Ok(run) => drop(releases.send(run)),
                    Err(_) => drop(offers::hear(&message)),
                }
            }
            Ok::<(), ()>(())
        };
        let config = AsyncConnectionConfig::new()
            .set_connection_timeout(Some(CONNECT_TIMEOUT))
            .set_response_timeout(Some(REPLY_TIMEOUT))
            .set_push_sender(on_push);
        let mut connection = client.get_multiplexed_async_connection_with_config(&config).await?;
        connection.subscribe(RELEASES).await?;
        connection.subscribe(offers::OFFERS).await?;
        Ok(Self { connection, broken })
    }

    /// Pings, so that a process which only listens also notices a silent Redis.
    async fn ended(mut self) {
        let unanswered = async {
            while redis::cmd("PING").exec_async(&mut self.connection).await.is_ok() {
                sleep(PING_PERIOD).await;
            }
        };
        tokio::select! {
            () = unanswered => {}
            () = self.broken.notified() => {}
        }
    }
}

fn message_in(mut push: PushInfo) -> Option<String> {
    let payload = push.data.pop().filter(|_| push.kind == PushKind::Message)?;
    String::from_redis_value(payload).ok()
}
