//! `/metrics`, on a listener of its own so that it need never be public.

use std::future::pending;

use anyhow::{Context, Result};
use axum::{Router, http::header::CONTENT_TYPE, routing::get};
use tokio::net::TcpListener;

use super::{health, listener::Connections};
use crate::{Database, METRICS, Settings};

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

pub(crate) struct MetricsListener(Option<TcpListener>);

impl MetricsListener {
    pub(crate) async fn bind(settings: &Settings) -> Result<Self> {
        let Some(wanted) = settings.metrics_listen else { return Ok(Self(None)) };
        let listener = TcpListener::bind(wanted).await.with_context(|| {
            format!("cannot listen on {wanted}; choose another address in CLEW_METRICS_LISTEN")
        })?;
        Ok(Self(Some(listener)))
    }

    /// Never returns.
    pub(crate) async fn serve(&self, settings: &Settings, store: impl Database) {
        let Some(listener) = &self.0 else { return pending().await };
        if let Ok(address) = listener.local_addr() {
            tracing::info!("metrics are at http://{address}/metrics");
        }
        let scrape = async move || {
            store.measure();
            METRICS.database_up.set(health::reaches(&store).await.into());
            ([(CONTENT_TYPE, OPEN_METRICS)], METRICS.to_string())
        };
        let routes = Router::new().route("/metrics", get(scrape));
        Connections::new(settings, routes).accept_until(listener, pending()).await
    }
}
