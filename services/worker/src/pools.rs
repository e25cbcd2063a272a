//! Measures each pool. Every worker reports the same figures.

use std::time::{Duration, Instant};

use clew_runtime::METRICS;
use clew_store::Store;

const PERIOD: Duration = Duration::from_secs(5);
/// Counting takes as long as the queues are, and may have no more than one part in this of the time.
const REST: u32 = 100;

pub(crate) async fn watch(store: &Store) {
    loop {
        let began = Instant::now();
        match store.measure_pools().await {
            Ok(pools) => METRICS.pools(pools.into_iter().map(|it| {
                (it.tenant, it.pool, [it.waiting, it.active, it.oldest_waiting_seconds, it.runners])
            })),
            Err(error) => tracing::debug!(%error, "the pools cannot be measured"),
        }
        tokio::time::sleep((began.elapsed() * REST).clamp(PERIOD, 12 * PERIOD)).await;
    }
}
