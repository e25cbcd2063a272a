//! Probes for whatever supervises the process.

use std::time::Duration;

use axum::{
    Router,
    http::{StatusCode, header::RETRY_AFTER},
    routing::get,
};
use clew_protocol::Problem;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

const PING_TIMEOUT: Duration = Duration::from_secs(2);

/// What serving needs of the store, which is built on this crate.
pub trait Database: Clone + Send + Sync + 'static {
    fn answers(&self) -> impl Future<Output = bool> + Send;
    /// Brings its gauges up to date, before a scrape.
    fn measure(&self);
    /// Writes what it holds in memory, before the process exits.
    fn flush(&self) -> impl Future<Output = ()>;
}

/// All that a process serves until it has opened: it is alive, and nothing more.
pub(crate) fn starting() -> Router {
    let retry_after = [(RETRY_AFTER, Problem::RETRY_AFTER_SECONDS)];
    live().fallback((StatusCode::SERVICE_UNAVAILABLE, retry_after, "starting\n"))
}

/// Redis plays no part, since a service is correct without it.
pub(crate) fn probes(store: impl Database, stopping: CancellationToken) -> Router {
    let ready = async move || {
        if stopping.is_cancelled() {
            return (StatusCode::SERVICE_UNAVAILABLE, "stopping\n");
        }
        match reaches(&store).await {
            true => (StatusCode::OK, "ready\n"),
            false => (StatusCode::SERVICE_UNAVAILABLE, "the database is unavailable\n"),
        }
    };
    live().route("/readyz", get(ready))
}

pub(crate) async fn reaches(store: &impl Database) -> bool {
    timeout(PING_TIMEOUT, store.answers()).await.unwrap_or(false)
}

fn live() -> Router {
    Router::new().route("/healthz", get("ok\n"))
}
