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
use clew_runtime::{Cache, Expiry};
use clew_store::{KnowledgeState, PreparedStart};

use crate::run::Run;

const CACHE_BYTES: usize = 64 * 1024 * 1024;

const ENTRY_OVERHEAD_BYTES: usize = 1024;

const CACHE_IDLE: Duration = Duration::from_secs(30 * 60);

/// Live runs as this engine last wrote them. The owner is part of the key, so a hit needs no
/// further access check.
pub(crate) struct RunCache(Cache<(TenantId, UserId, ExecutionId), Arc<Run>>);

impl RunCache {
    pub(crate) fn new() -> Self {
        Self(Cache::new(CACHE_BYTES, Expiry::AfterUse(CACHE_IDLE)))
    }

    pub(crate) fn get(&self, access: RunAccess) -> Option<Arc<Run>> {
        self.0.get(&key(access))
    }

    pub(crate) fn put(&self, access: RunAccess, run: Run) {
        // The answer to a lock node is judged on the lock as it is stored.
        if run.head.attempt.is_none() || run.state.is_on_lock() {
            return self.forget(access);
        }
        let weight = run.state.footprint() + ENTRY_OVERHEAD_BYTES;
        self.0.insert_weighing(key(access), Arc::new(run), weight);
    }

    pub(crate) fn forget(&self, access: RunAccess) {
        self.0.remove(&key(access));
    }
}

fn key(access: RunAccess) -> (TenantId, UserId, ExecutionId) {
    (access.tenant(), access.owner, access.run)
}

const REMEMBERED_TARGETS: usize = 10_000;

const REMEMBERED_ATTEMPT_BYTES: usize = 8 * 1024 * 1024;

pub(crate) const ATTEMPT_OVERHEAD_BYTES: usize = 512;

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
        Self {
            targets: Cache::new(REMEMBERED_TARGETS, Expiry::Never),
            attempts: Cache::new(REMEMBERED_ATTEMPT_BYTES, Expiry::AfterWrite(ATTEMPTS_KEPT_FOR)),
        }
    }
}

const POLLING_WINDOW: Duration = Duration::from_secs(60);

const MAX_COUNTED: usize = 10_000;

/// How often this process has lately seen the need for a nudge. Reads write nothing, so they are
/// counted here.
pub(crate) struct Polls(Cache<(AttemptId, Nudge), Arc<AtomicU32>>);

impl Polls {
    pub(crate) fn new() -> Self {
        Self(Cache::new(MAX_COUNTED, Expiry::AfterUse(POLLING_WINDOW)))
    }

    pub(crate) fn count(&self, attempt: AttemptId, nudge: Nudge) -> u32 {
        self.0.get_or_insert((attempt, nudge), Arc::default).fetch_add(1, Ordering::Relaxed) + 1
    }
}
