//! Measures how far behind the workers are. Each reports the same figures, for all of them.

use clew_runtime::METRICS;

use crate::Worker;

pub(crate) async fn watch(Worker { store, seal_period, .. }: &Worker) {
    loop {
        match store.backlog().await {
            Ok(backlog) => {
                METRICS.outbox_age.set(backlog.outbox);
                METRICS.seal_lag.set(backlog.sealing);
            }
            Err(error) => tracing::debug!(%error, "the backlog cannot be measured"),
        }
        tokio::time::sleep(*seal_period).await;
    }
}
