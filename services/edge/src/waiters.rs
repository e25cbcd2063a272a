//! Callers who wait for a run to move.
//!
//! A waiter holds no database connection, and no place among the calls in progress. Redis wakes
//! it. In case that fails, one query for each tenant looks at all of its runs that are waited on.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError, Weak},
    time::Duration,
};

use clew_protocol::{ExecutionId, TenantId};
use clew_redis::Redis;
use clew_store::Store;
use tokio::{
    sync::{Notify, futures::OwnedNotified},
    time::{MissedTickBehavior, interval},
};

const POLL_PERIOD: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Waiters(Mutex<HashMap<ExecutionId, Watched>>);

struct Watched {
    tenant: TenantId,
    /// The lowest row version that one of its waiters has seen.
    seen: i64,
    moved: Arc<Notify>,
}

/// One waiter. The run is forgotten with its last.
pub struct Watch<'a> {
    waiters: &'a Waiters,
    run: ExecutionId,
    moved: Option<OwnedNotified>,
}

impl Waiters {
    pub(crate) fn spawn(store: Store, redis: &Redis) -> Arc<Self> {
        let (waiters, mut wake_ups) = (Arc::<Self>::default(), redis.wake_ups());
        tokio::spawn(poll(Arc::downgrade(&waiters), store));
        let (woken, redis) = (Arc::downgrade(&waiters), redis.clone());
        tokio::spawn(async move {
            // It keeps the channel open, so the only error is having fallen behind.
            let _link = redis;
            while let (moved, Some(waiters)) = (wake_ups.recv().await, woken.upgrade()) {
                moved.into_iter().for_each(|run| waiters.wake(run, i64::MAX));
            }
        });
        waiters
    }

    /// The caller has checked that they may read the run, and found it at the row version `seen`.
    pub fn watch(&self, tenant: TenantId, run: ExecutionId, seen: i64) -> Watch<'_> {
        let mut runs = self.runs();
        let watched =
            runs.entry(run).or_insert_with(|| Watched { tenant, seen, moved: Arc::default() });
        watched.seen = watched.seen.min(seen);
        Watch { waiters: self, run, moved: Some(Arc::clone(&watched.moved).notified_owned()) }
    }

    fn wake(&self, run: ExecutionId, row_version: i64) {
        let mut runs = self.runs();
        if runs.get(&run).is_some_and(|watched| watched.seen < row_version) {
            runs.remove(&run).into_iter().for_each(|watched| watched.moved.notify_waiters());
        }
    }

    fn runs(&self) -> MutexGuard<'_, HashMap<ExecutionId, Watched>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Watch<'_> {
    /// Until the run is worth reading again.
    pub async fn moved(mut self) {
        if let Some(moved) = self.moved.take() {
            moved.await;
        }
    }
}

impl Drop for Watch<'_> {
    fn drop(&mut self) {
        self.moved = None;
        let mut runs = self.waiters.runs();
        if runs.get(&self.run).is_some_and(|watched| Arc::strong_count(&watched.moved) == 1) {
            runs.remove(&self.run);
        }
    }
}

async fn poll(waiters: Weak<Waiters>, store: Store) {
    let mut ticks = interval(POLL_PERIOD);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    while let (_, Some(waiters)) = (ticks.tick().await, waiters.upgrade()) {
        let mut by_tenant = HashMap::<_, Vec<_>>::new();
        for (run, watched) in waiters.runs().iter() {
            by_tenant.entry(watched.tenant).or_default().push(*run);
        }
        for (tenant, runs) in by_tenant {
            // If the database is away, the next round will do.
            let read = async { store.tenant(tenant).await?.row_versions(&runs).await };
            for (run, row_version) in read.await.unwrap_or_default() {
                waiters.wake(run, row_version);
            }
        }
    }
}
