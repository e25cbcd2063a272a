//! Each tenant's quotas, as this process last read them.

use std::time::{Duration, Instant};

use clew_protocol::{Quotas, TenantId};
use clew_runtime::{Cache, Expiry};

/// About the longest that a process goes on with a quota after it has been changed.
const FRESH_FOR: Duration = Duration::from_secs(5);

const FORGOTTEN_AFTER: Duration = Duration::from_secs(30);

#[derive(Debug)]
pub(crate) struct QuotaCache {
    pub(crate) defaults: Quotas,
    known: Cache<TenantId, (Quotas, Instant)>,
}

impl QuotaCache {
    pub(crate) fn new(defaults: Quotas) -> Self {
        Self { defaults, known: Cache::new(usize::MAX, Expiry::AfterWrite(FORGOTTEN_AFTER)) }
    }

    /// `None` tells the caller to read them. The others go on with the old ones meanwhile, so that
    /// a busy tenant's calls do not all go to the database at once.
    pub(crate) fn get(&self, tenant: TenantId) -> Option<Quotas> {
        let (quotas, read_at) = self.known.get(&tenant)?;
        if read_at.elapsed() < FRESH_FOR {
            return Some(quotas);
        }
        self.put(tenant, quotas);
        None
    }

    pub(crate) fn put(&self, tenant: TenantId, quotas: Quotas) {
        self.known.insert(tenant, (quotas, Instant::now()));
    }
}
