//! One engine as a gateway knows it: a connection that is kept up, and watched.
//!
//! How long a call takes says nothing of an engine's health, since a step may rightly wait half a
//! minute for the outside world. HTTP/2 pings do: when they go unanswered the connection is
//! dropped, and every call on it fails at once.

use std::{convert::Infallible, net::SocketAddr, time::Duration};

use anyhow::{Context, Result, bail, ensure};
use bytes::Bytes;
use clew_runtime::{Counted, METRICS};
use http_body_util::{BodyExt, Full, Limited};
use hyper::{
    Method, Request, StatusCode, Uri,
    client::conn::http2::{Builder, SendRequest},
    header::{AUTHORIZATION, HeaderMap, HeaderValue},
};
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use tokio::{
    net::TcpStream,
    sync::watch,
    task::JoinHandle,
    time::{sleep, timeout},
};
use tokio_util::task::AbortOnDropHandle;

use crate::wire;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);
const RECONNECT_PAUSE: Duration = Duration::from_millis(200);
const PING_PERIOD: Duration = Duration::from_secs(1);
const PING_TIMEOUT: Duration = Duration::from_secs(2);
const READINESS_PERIOD: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Health {
    Ready,
    /// It answers, but is stopping or has lost its database.
    Unready,
}

/// What became of a call.
pub(crate) enum Sent {
    Answered(Bytes),
    /// The engine has no room for it.
    Shed,
    /// It never left, or the engine did not begin it.
    NotBegun,
    /// The engine may have carried it out.
    Lost,
}

pub(crate) struct Peer {
    pub(crate) address: SocketAddr,
    state: watch::Receiver<Option<(Connection, Health)>>,
    _keeper: AbortOnDropHandle<()>,
}

impl Peer {
    pub(crate) fn connect(address: SocketAddr, authorization: HeaderValue) -> Self {
        let (publish, state) = watch::channel(None);
        let keeper = tokio::spawn(Keeper { address, authorization, publish }.run());
        Self { address, state, _keeper: AbortOnDropHandle::new(keeper) }
    }

    /// `None` while there is no connection.
    pub(crate) fn health(&self) -> Option<Health> {
        self.state.borrow().as_ref().map(|(_, health)| *health)
    }

    pub(crate) async fn send(&self, headers: HeaderMap, body: Bytes) -> Sent {
        let Some((mut connection, _)) = self.state.borrow().clone() else { return Sent::NotBegun };
        let request = connection.request(Method::POST, connection.commands.clone(), headers, body);
        let response = match connection.sender.try_send_request(request).await {
            Ok(response) => response,
            Err(error) if error.message().is_some() => return Sent::NotBegun,
            Err(_) => return Sent::Lost,
        };
        match response.status() {
            StatusCode::OK => {
                let body = Limited::new(response.into_body(), wire::MAX_BODY_BYTES).collect().await;
                body.map_or(Sent::Lost, |body| Sent::Answered(body.to_bytes()))
            }
            StatusCode::SERVICE_UNAVAILABLE => Sent::Shed,
            status if status.is_client_error() => {
                tracing::warn!(engine = %self.address, %status, "an engine refused a command");
                Sent::NotBegun
            }
            // No engine says this, so it comes from a proxy that may have passed the call on.
            _ => Sent::Lost,
        }
    }
}

#[derive(Clone)]
pub(crate) struct Connection {
    sender: SendRequest<Full<Bytes>>,
    commands: Uri,
    authorization: HeaderValue,
}

impl Connection {
    fn request(
        &self,
        method: Method,
        uri: Uri,
        mut headers: HeaderMap,
        body: Bytes,
    ) -> Request<Full<Bytes>> {
        headers.insert(AUTHORIZATION, self.authorization.clone());
        let mut request = Request::new(body.into());
        (*request.method_mut(), *request.uri_mut(), *request.headers_mut()) =
            (method, uri, headers);
        request
    }

    async fn get(&mut self, uri: Uri) -> hyper::Result<StatusCode> {
        let request = self.request(Method::GET, uri, HeaderMap::new(), Bytes::new());
        let response = self.sender.send_request(request).await?;
        let status = response.status();
        response.into_body().collect().await?;
        Ok(status)
    }
}

struct Keeper {
    address: SocketAddr,
    authorization: HeaderValue,
    publish: watch::Sender<Option<(Connection, Health)>>,
}

impl Keeper {
    async fn run(self) {
        let mut last_cause = String::new();
        loop {
            let Err(error) = self.attend().await;
            let was_connected = self.publish.send_replace(None).is_some();
            let cause = format!("{error:#}");
            if was_connected || cause != last_cause {
                tracing::warn!(engine = %self.address, "an engine is out of reach: {cause}");
                last_cause = cause;
            }
            sleep(RECONNECT_PAUSE).await;
        }
    }

    /// Lasts as long as one connection does.
    async fn attend(&self) -> Result<Infallible> {
        let (connection, driver) = open(self.address, self.authorization.clone()).await?;
        tracing::info!(engine = %self.address, "connected to an engine");
        let _connected = Counted::among(&METRICS.engines_connected);
        tokio::select! {
            failed = self.watch(connection) => failed,
            ended = driver => {
                ended??;
                bail!("the connection has closed")
            }
        }
    }

    async fn watch(&self, mut connection: Connection) -> Result<Infallible> {
        let mut health = Health::Ready;
        loop {
            self.publish.send_replace(Some((connection.clone(), health)));
            sleep(READINESS_PERIOD).await;
            let is_ready = connection.get(uri(self.address, "/readyz")?).await?.is_success();
            health = if is_ready { Health::Ready } else { Health::Unready };
        }
    }
}

/// A connection to an engine that takes our token, and the task that drives it.
pub(crate) async fn open(
    address: SocketAddr,
    authorization: HeaderValue,
) -> Result<(Connection, JoinHandle<hyper::Result<()>>)> {
    let stream = timeout(CONNECT_TIMEOUT, TcpStream::connect(address)).await??;
    stream.set_nodelay(true)?;
    let (sender, driver) = Builder::new(TokioExecutor::new())
        .timer(TokioTimer::new())
        .keep_alive_interval(PING_PERIOD)
        .keep_alive_timeout(PING_TIMEOUT)
        .keep_alive_while_idle(true)
        .handshake(TokioIo::new(stream))
        .await?;
    // On a task of its own, so that calls in progress outlive whoever watches the connection.
    let driver = tokio::spawn(driver);
    let mut connection = Connection { sender, commands: uri(address, wire::PATH)?, authorization };
    // The kernel accepts connections for a paused process, so only an answer counts.
    let status = connection.get(connection.commands.clone()).await.context("no greeting")?;
    ensure!(status != StatusCode::UNAUTHORIZED, "it does not accept our CLEW_SERVICE_TOKEN");
    ensure!(status != StatusCode::SERVICE_UNAVAILABLE, "it is still starting");
    ensure!(status.is_success(), "it answers {status}; does CLEW_ENGINES name engines only?");
    Ok((connection, driver))
}

fn uri(address: SocketAddr, path: &str) -> Result<Uri> {
    Ok(format!("http://{address}{path}").parse()?)
}
