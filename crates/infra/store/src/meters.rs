//! What each tenant stores, as far as this process knows.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use clew_protocol::TenantId;
use clew_runtime::{Cache, Expiry};
use tokio::sync::Mutex;

const FORGOTTEN_AFTER: Duration = Duration::from_secs(60 * 60);

#[derive(Debug)]
pub(crate) struct Meters(pub(crate) Cache<TenantId, Arc<Meter>>);

#[derive(Debug, Default)]
pub(crate) struct Meter {
    /// The quota as it was last read.
    pub(crate) limit: AtomicU64,
    pub(crate) weighed: AtomicU64,
    pub(crate) admitted_since: AtomicU64,
    /// Until when `weighed` is fresh. It is locked while the tenant is being weighed.
    pub(crate) fresh_until: Mutex<Option<Instant>>,
}

impl Meters {
    pub(crate) fn new() -> Self {
        Self(Cache::new(usize::MAX, Expiry::AfterUse(FORGOTTEN_AFTER)))
    }
}

impl Meter {
    pub(crate) fn stored(&self) -> u64 {
        self.weighed.load(Relaxed) + self.admitted_since.load(Relaxed)
    }

    /// Whether the tenant need not be weighed before it stores this much more.
    pub(crate) fn surely_has_room(&self, bytes: u64, limit: u64) -> bool {
        self.stored() + bytes <= limit && self.admitted_since.load(Relaxed) + bytes <= limit / PARTS
    }
}

/// A process admits one such part of the quota between two weighings.
pub(crate) const PARTS: u64 = 50;
