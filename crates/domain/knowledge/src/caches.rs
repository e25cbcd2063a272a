//! What this process remembers of tenants' knowledge, and of their memory.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use clew_briefing::{Entry, Memory, Shelf};
use clew_protocol::{TenantId, UserId};
use clew_runtime::{Cache, Expiry, Sensitive, Settings};
use tokio::sync::OnceCell;

const FORGOTTEN_AFTER: Duration = Duration::from_secs(10 * 60);

const MAX_CACHED: usize = 10_000;

type Key = (TenantId, UserId, String);

#[derive(Clone)]
pub(crate) struct Memories(pub(crate) Cache<Key, (Arc<Memory>, Instant)>);

impl Memories {
    pub(crate) fn new() -> Self {
        Self(Cache::new(MAX_CACHED, Expiry::AfterWrite(FORGOTTEN_AFTER)))
    }
}

const CACHE_BYTES: usize = 256 * 1024 * 1024;

const CACHE_IDLE: Duration = Duration::from_secs(30 * 60);

pub(crate) const OVERHEAD_BYTES: usize = 1024;

pub(crate) type Slot = Arc<OnceCell<Arc<Shelf>>>;

#[derive(Clone)]
pub(crate) struct Shelves {
    pub(crate) shelves: Cache<(TenantId, i64), Slot>,
    /// Generations differ in few versions, and share the rest.
    pub(crate) entries: Cache<(TenantId, i64), Arc<Entry>>,
    /// The installation's own.
    pub(crate) secrets: Arc<[String]>,
}

impl Shelves {
    pub(crate) fn new(settings: &Settings) -> Self {
        let secrets =
            [&settings.operator_token, &settings.service_token, &settings.encryption_keys];
        Self {
            shelves: Cache::new(CACHE_BYTES, Expiry::AfterUse(CACHE_IDLE)),
            entries: Cache::new(CACHE_BYTES, Expiry::AfterUse(CACHE_IDLE)),
            secrets: secrets
                .into_iter()
                .flatten()
                .map(Sensitive::expose)
                .map(String::from)
                .collect(),
        }
    }
}
