//! What an engine remembers. Nothing here decides: a commit checks whatever was taken from it.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering},
    },
    time::Duration,
};

use clew_briefing::Nudge;
use clew_library::Reference;
use clew_protocol::{
    AttemptId, ExecutionId, RunAccess, StartAttemptId, TenantId, UserId, VersionId, WorkflowId,
};
use clew_store::{KnowledgeState, PreparedStart};
use moka::sync::Cache;

use crate::run::Run;

const CACHE_BYTES: u64 = 64 * 1024 * 1024;

const ENTRY_OVERHEAD_BYTES: usize = 1024;

const CACHE_IDLE: Duration = Duration::from_secs(30 * 60);

/// Live runs as this engine last wrote them. The owner is part of the key, so a hit needs no
/// further access check.
pub(crate) struct RunCache(Cache<(TenantId, UserId, ExecutionId), Arc<Run>>);

impl RunCache {
    pub(crate) fn new() -> Self {
        let weigh = |_: &_, run: &Arc<Run>| {
            u32::try_from(run.state.footprint() + ENTRY_OVERHEAD_BYTES).unwrap_or(u32::MAX)
        };
        // The default policy favours old, much-read entries over the run that has just started.
        let policy = moka::policy::EvictionPolicy::lru();
        let cache = Cache::builder().max_capacity(CACHE_BYTES).eviction_policy(policy);
        Self(cache.weigher(weigh).time_to_idle(CACHE_IDLE).build())
    }

    pub(crate) fn get(&self, access: RunAccess) -> Option<Arc<Run>> {
        self.0.get(&key(access))
    }

    pub(crate) fn put(&self, access: RunAccess, run: Run) {
        // The answer to a lock node is judged on the lock as it is stored.
        if run.head.attempt.is_none() || run.state.is_on_lock() {
            return self.forget(access);
        }
        self.0.insert(key(access), Arc::new(run));
    }

    pub(crate) fn forget(&self, access: RunAccess) {
        self.0.invalidate(&key(access));
    }
}

fn key(access: RunAccess) -> (TenantId, UserId, ExecutionId) {
    (access.tenant(), access.owner, access.run)
}

const REMEMBERED_TARGETS: u64 = 10_000;

const REMEMBERED_ATTEMPT_BYTES: u64 = 8 * 1024 * 1024;

const ATTEMPT_OVERHEAD_BYTES: usize = 512;

/// An agent executes at once what it has prepared.
const ATTEMPTS_KEPT_FOR: Duration = Duration::from_secs(60);

/// What a person's name for a workflow has led to.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Target {
    pub(crate) workflow: WorkflowId,
    pub(crate) version: VersionId,
    pub(crate) knowledge: KnowledgeState,
}

/// The owner is part of each key, so a hit needs no further access check.
pub(crate) struct StartCache {
    pub(crate) targets: Cache<(TenantId, UserId, Reference), Target>,
    pub(crate) attempts: Cache<(TenantId, UserId, StartAttemptId), (PreparedStart, Target)>,
}

impl StartCache {
    pub(crate) fn new() -> Self {
        let weigh = |_: &_, (start, _): &(PreparedStart, _)| {
            u32::try_from(start.request.len() + ATTEMPT_OVERHEAD_BYTES).unwrap_or(u32::MAX)
        };
        let attempts = Cache::builder().max_capacity(REMEMBERED_ATTEMPT_BYTES).weigher(weigh);
        Self {
            targets: Cache::new(REMEMBERED_TARGETS),
            attempts: attempts.time_to_live(ATTEMPTS_KEPT_FOR).build(),
        }
    }
}

const POLLING_WINDOW: Duration = Duration::from_secs(60);

const MAX_COUNTED: u64 = 10_000;

/// How often this process has lately seen the need for a nudge. Reads write nothing, so they are
/// counted here.
pub(crate) struct Polls(Cache<(AttemptId, Nudge), Arc<AtomicU32>>);

impl Polls {
    pub(crate) fn new() -> Self {
        Self(Cache::builder().max_capacity(MAX_COUNTED).time_to_idle(POLLING_WINDOW).build())
    }

    pub(crate) fn count(&self, attempt: AttemptId, nudge: Nudge) -> u32 {
        self.0.get_with((attempt, nudge), Arc::default).fetch_add(1, Ordering::Relaxed) + 1
    }
}
