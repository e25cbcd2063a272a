//! The limit on a tenant's live runs.

use std::{
    sync::{
        Arc,
        atomic::{AtomicI64, Ordering},
    },
    time::Duration,
};

use clew_protocol::{Code, Problem, Result, TenantId};
use clew_runtime::{Cache, Expiry};
use clew_store::Store;

/// The longest that this engine goes without seeing the runs that others have started.
const RECOUNT_AFTER: Duration = Duration::from_secs(5);

/// A counter in the database would make all of a tenant's starts queue for one row, and counting
/// on each start would grow with the tenant. So starts are admitted from an allowance, and only
/// a fresh count refuses one.
pub(crate) struct LiveRunQuota {
    /// By tenant and limit, so that an allowance goes with the limit that it came from.
    allowances: Cache<(TenantId, u32), Arc<AtomicI64>>,
}

impl LiveRunQuota {
    pub(crate) fn new() -> Self {
        Self { allowances: Cache::new(usize::MAX, Expiry::AfterWrite(RECOUNT_AFTER)) }
    }

    /// The caller must hold no transaction, since this may need a connection of its own.
    pub(crate) async fn admit(&self, store: &Store, id: TenantId) -> Result<()> {
        let limit = store.quotas(id).await?.live_runs;
        let allowance = self.allowances.get(&(id, limit));
        if allowance.is_some_and(|left| left.fetch_sub(1, Ordering::Relaxed) > 0) {
            return Ok(());
        }
        let left = i64::from(limit) - store.tenant(id).await?.count_live_runs().await?;
        if left <= 0 {
            let message = format!(
                "This organization is at its limit of {limit} live runs. Finish or stop one, then \
                 repeat this call."
            );
            return Err(Problem::new(Code::LimitExceeded, message));
        }
        self.allowances.insert((id, limit), Arc::new(AtomicI64::new(left - 1)));
        Ok(())
    }
}
