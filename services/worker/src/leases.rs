//! Reaping the leases of engines that died in the middle of an outside effect.

use std::time::Duration;

use clew_store::Store;
use tokio_util::sync::CancellationToken;

const ROUNDS_PER_LEASE: u32 = 3;

/// An engine that meets an expired lease gives it up too. This finds those that nobody asks about,
/// so that listings tell the truth.
pub(crate) async fn reap(store: &Store, lease: Duration, stop: &CancellationToken) {
    loop {
        let pause = match store.reap_attempt_locks().await {
            Ok(0) => lease / ROUNDS_PER_LEASE,
            Ok(count) => {
                tracing::warn!(
                    count,
                    "leases ran out, and the outcome of their attempts is unknown"
                );
                Duration::ZERO
            }
            Err(error) => {
                tracing::warn!(%error, "reaping leases failed, and will be tried again");
                lease / ROUNDS_PER_LEASE
            }
        };
        if stop.run_until_cancelled(tokio::time::sleep(pause)).await.is_none() {
            return;
        }
    }
}
