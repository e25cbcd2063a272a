//! Serves HTTP/1.1 and HTTP/2, and lets go of peers that say nothing.

use std::{future, net::IpAddr, pin::pin, time::Duration};

use axum::Router;
use hyper::{Request, body::Incoming, service::service_fn};
use hyper_util::{
    rt::{TokioExecutor, TokioIo, TokioTimer},
    server::conn::auto::Builder,
};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::{
    net::{TcpListener, TcpStream},
    sync::Notify,
    time::{sleep, timeout},
};
use tokio_util::{sync::CancellationToken, task::TaskTracker};
use tower::ServiceExt;

use crate::Settings;

/// After a failed `accept`, which usually means that the process is out of file descriptors.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);
const MOST_OPEN_FILES: u64 = 1 << 20;
/// How often a quiet HTTP/2 peer is pinged, and how long it has to answer.
const PING_PERIOD: Duration = Duration::from_secs(10);

/// The other end of a request's connection, among the request's extensions.
#[derive(Clone, Copy, Debug)]
pub struct Peer(pub IpAddr);

/// Each connection is an open file, and a process often starts with leave to open only 1,024.
pub(crate) fn allow_many_connections() {
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let wanted = maximum.unwrap_or(MOST_OPEN_FILES).min(MOST_OPEN_FILES);
    if current.is_some_and(|current| current < wanted)
        && let Err(error) = setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), maximum })
    {
        tracing::debug!(%error, "cannot raise the limit of open files");
    }
}

/// The connections that are served with one set of routes.
#[derive(Clone)]
pub(crate) struct Connections {
    routes: Router,
    http: Builder<TokioExecutor>,
    header_timeout: Duration,
    closing: CancellationToken,
    open: TaskTracker,
}

impl Connections {
    pub(crate) fn new(settings: &Settings, routes: Router) -> Self {
        // A gateway sends all of its calls down one connection. They should reach the room, which
        // refuses fairly, before they reach a limit of the connection, which does not.
        let streams = settings.max_concurrent_calls.saturating_mul(2).max(256);
        let mut http = Builder::new(TokioExecutor::new());
        http.http1().timer(TokioTimer::new()).header_read_timeout(settings.header_timeout);
        http.http2()
            .timer(TokioTimer::new())
            .keep_alive_interval(PING_PERIOD)
            .keep_alive_timeout(PING_PERIOD)
            .max_concurrent_streams(streams)
            .max_pending_accept_reset_streams(streams as usize);
        Self {
            // Turns each handler into a service now, and not for each request.
            routes: routes.with_state(()),
            http,
            header_timeout: settings.header_timeout,
            closing: CancellationToken::new(),
            open: TaskTracker::new(),
        }
    }

    /// Accepts until `end`, then asks each connection to close once its calls are answered.
    pub(crate) async fn accept_until<T>(
        &self,
        listener: &TcpListener,
        end: impl Future<Output = T>,
    ) -> T {
        let _closing = self.closing.drop_guard_ref();
        let accepting = async {
            loop {
                match listener.accept().await {
                    Ok((stream, from)) => self.spawn(stream, Peer(from.ip())),
                    Err(error) => {
                        tracing::warn!(%error, "cannot accept a connection");
                        sleep(ACCEPT_PAUSE).await;
                    }
                }
            }
        };
        tokio::select! {
            ended = end => ended,
            never = accepting => never,
        }
    }

    pub(crate) async fn closed(&self) {
        self.open.close();
        self.open.wait().await;
    }

    /// Not async and not generic, so that hyper is compiled in this crate and not in each caller.
    fn spawn(&self, stream: TcpStream, peer: Peer) {
        self.open.spawn(self.clone().serve(stream, peer));
    }

    async fn serve(self, stream: TcpStream, peer: Peer) {
        // Replies are small and their callers wait for them, so none is held back.
        let _ = stream.set_nodelay(true);
        let requested = Notify::new();
        let service = service_fn(|mut request: Request<Incoming>| {
            request.extensions_mut().insert(peer);
            requested.notify_one();
            self.routes.clone().oneshot(request)
        });
        // hyper's own timeout starts only once it knows which version of HTTP this is.
        let stayed_silent = async {
            if timeout(self.header_timeout, requested.notified()).await.is_ok() {
                future::pending().await
            }
        };
        let served = async {
            let mut connection = pin!(self.http.serve_connection(TokioIo::new(stream), service));
            tokio::select! {
                ended = connection.as_mut() => return ended,
                () = self.closing.cancelled() => connection.as_mut().graceful_shutdown(),
            }
            connection.await
        };
        tokio::select! {
            ended = served => if let Err(error) = ended {
                tracing::debug!(%error, "a connection ended badly");
            },
            () = stayed_silent => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[cfg(target_os = "linux")]
    fn a_low_limit_of_open_files_is_raised() {
        let maximum = getrlimit(Resource::Nofile).maximum;
        setrlimit(Resource::Nofile, Rlimit { current: Some(256), maximum }).unwrap();
        allow_many_connections();
        let allowed = maximum.unwrap_or(u64::MAX).min(MOST_OPEN_FILES);
        assert_eq!(getrlimit(Resource::Nofile).current, Some(allowed));
    }
}
