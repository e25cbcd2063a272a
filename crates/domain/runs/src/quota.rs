//! The limit on a tenant's live runs.

use std::{
    fmt,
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
        match self.admit_up_to(store, id, 1).await? {
            (0, limit) => Err(Problem::new(
                Code::LimitExceeded,
                format!("{limit}. Finish or stop one, then repeat this call."),
            )),
            _ => Ok(()),
        }
    }

    /// How many of `wanted` runs may start.
    pub(crate) async fn admit_up_to(
        &self,
        store: &Store,
        id: TenantId,
        wanted: usize,
    ) -> Result<(usize, AtLimit)> {
        let (limit, count) = (store.quotas(id).await?.live_runs, wanted as i64);
        let allowance = self.allowances.get(&(id, limit));
        if allowance.is_some_and(|left| left.fetch_sub(count, Ordering::Relaxed) >= count) {
            return Ok((wanted, AtLimit(limit)));
        }
        let left = i64::from(limit) - store.tenant(id).await?.count_live_runs().await?;
        self.allowances.insert((id, limit), Arc::new(AtomicI64::new(left - count)));
        Ok((usize::try_from(left).unwrap_or(0).min(wanted), AtLimit(limit)))
    }
}

/// Why no more runs may start, as the beginning of a sentence.
pub(crate) struct AtLimit(u32);

impl fmt::Display for AtLimit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "This organization is at its limit of {} live runs", self.0)
    }
}
