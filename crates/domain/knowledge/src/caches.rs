//! What this process remembers of tenants' knowledge, and of their memory.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use clew_briefing::{Entry, Memory, Shelf};
use clew_protocol::{TenantId, UserId};
use clew_runtime::{Sensitive, Settings};
use moka::{policy::EvictionPolicy, sync::Cache};
use tokio::sync::OnceCell;

const FORGOTTEN_AFTER: Duration = Duration::from_secs(10 * 60);

const MAX_CACHED: u64 = 10_000;

type Key = (TenantId, UserId, String);

#[derive(Clone)]
pub(crate) struct Memories(pub(crate) Cache<Key, (Arc<Memory>, Instant)>);

impl Memories {
    pub(crate) fn new() -> Self {
        Self(Cache::builder().max_capacity(MAX_CACHED).time_to_live(FORGOTTEN_AFTER).build())
    }
}

const CACHE_BYTES: u64 = 256 * 1024 * 1024;

const CACHE_IDLE: Duration = Duration::from_secs(30 * 60);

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
        fn cache<V: Clone + Send + Sync + 'static>(
            bytes: fn(&V) -> usize,
        ) -> Cache<(TenantId, i64), V> {
            let weigh =
                move |_: &_, value: &V| u32::try_from(bytes(value) + 1024).unwrap_or(u32::MAX);
            let cache = Cache::builder().max_capacity(CACHE_BYTES).time_to_idle(CACHE_IDLE);
            cache.eviction_policy(EvictionPolicy::lru()).weigher(weigh).build()
        }
        let secrets =
            [&settings.operator_token, &settings.service_token, &settings.encryption_keys];
        Self {
            shelves: cache(|slot: &Slot| slot.get().map_or(0, |shelf| shelf.bytes())),
            entries: cache(|entry: &Arc<Entry>| entry.bytes()),
            secrets: secrets
                .into_iter()
                .flatten()
                .map(Sensitive::expose)
                .map(String::from)
                .collect(),
        }
    }
}
