//! A run as the engine holds it between steps.

use std::{sync::Arc, time::Duration};

use clew_protocol::{Actor, AttemptId, AttemptState, ExecutionId, Problem, TenantId, UserId};
use clew_runtime::{Bulk, Tries, offload_if_large, room_for_stored};
use clew_store::{RunRow, RunSummaryRow};
use clew_workflow::{RunState, StoredState};
use moka::sync::Cache;

use crate::{Engine, contended};

const CACHE_BYTES: u64 = 64 * 1024 * 1024;
const ENTRY_OVERHEAD_BYTES: usize = 1024;
const CACHE_IDLE: Duration = Duration::from_secs(30 * 60);

/// What a write needs to know of the row that it follows.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Head {
    pub(crate) id: ExecutionId,
    pub(crate) parent: Option<ExecutionId>,
    /// 0 until the run is stored.
    pub(crate) row_version: i64,
    pub(crate) revision: i32,
    /// `None` before the run starts and after it ends.
    pub(crate) attempt: Option<AttemptId>,
    pub(crate) has_children: bool,
    pub(crate) has_reminders: bool,
    pub(crate) waiting_for_person: bool,
}

impl Head {
    pub(crate) fn of(id: ExecutionId, row: &RunRow) -> Self {
        let RunRow {
            parent,
            row_version,
            revision,
            attempt,
            has_children,
            has_reminders,
            waiting_for_person,
            ..
        } = *row;
        Self {
            id,
            parent,
            row_version,
            revision,
            attempt,
            has_children,
            has_reminders,
            waiting_for_person,
        }
    }

    pub(crate) fn unstarted(id: ExecutionId, parent: Option<ExecutionId>) -> Self {
        Self {
            id,
            parent,
            row_version: 0,
            revision: 0,
            attempt: None,
            has_children: false,
            has_reminders: false,
            waiting_for_person: false,
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Run {
    pub(crate) head: Head,
    pub(crate) state: RunState,
}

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

    pub(crate) fn get(&self, owner: Actor, id: ExecutionId) -> Option<Arc<Run>> {
        self.0.get(&(owner.tenant, owner.user, id))
    }

    pub(crate) fn put(&self, owner: Actor, run: Run) {
        // The answer to a lock node is judged on the lock as it is stored.
        if run.head.attempt.is_none() || run.state.is_on_lock() {
            return self.forget(owner, run.head.id);
        }
        self.0.insert((owner.tenant, owner.user, run.head.id), Arc::new(run));
    }

    pub(crate) fn forget(&self, owner: Actor, id: ExecutionId) {
        self.0.invalidate(&(owner.tenant, owner.user, id));
    }
}

impl Engine {
    /// Where a run stands. A claim on it whose lease has run out is first given up.
    pub(crate) async fn summary(
        &self,
        actor: Actor,
        id: ExecutionId,
    ) -> Result<RunSummaryRow, Problem> {
        let read = async || {
            let run = self.store.tenant(actor.tenant).await?.run_summary(actor.user, id).await?;
            run.ok_or_else(|| Problem::run_not_found(id))
        };
        let run = read().await?;
        if run.claim_state != Some(AttemptState::Executing) {
            return Ok(run);
        }
        self.store.claim(actor.tenant, id).await?;
        read().await
    }

    pub(crate) async fn head(&self, actor: Actor, id: ExecutionId) -> Result<Head, Problem> {
        Ok(Head::of(id, &self.row(actor, id).await?))
    }

    /// The summary and the state, both of the same commit.
    pub(crate) async fn whole_run(
        &self,
        actor: Actor,
        id: ExecutionId,
    ) -> Result<(RunSummaryRow, RunRow), Problem> {
        let mut tries = Tries::default();
        while tries.allow_another().await {
            let (summary, row) = (self.summary(actor, id).await?, self.row(actor, id).await?);
            if summary.row_version == row.row_version {
                return Ok((summary, row));
            }
        }
        Err(contended())
    }

    async fn row(&self, actor: Actor, id: ExecutionId) -> Result<RunRow, Problem> {
        let row = self.store.tenant(actor.tenant).await?.run(actor.user, id).await?;
        row.ok_or_else(|| Problem::run_not_found(id))
    }

    /// Decodes a stored run, over the workflow versions that it is pinned to.
    pub(crate) async fn restore(&self, tenant: TenantId, row: RunRow) -> Result<RunState, Problem> {
        let RunRow { state, value_ids, values, .. } = row;
        let bulk = Bulk::of(values.iter().chain([&state]));
        room_for_stored(bulk).await?;
        let bytes = bulk.bytes;
        let values = value_ids.into_iter().zip(values).collect();
        let stored = offload_if_large(bytes, move || StoredState::parse(&state, values)).await?;
        let stored = stored.map_err(Problem::internal)?;

        let mut programs = Vec::new();
        for version in stored.version_ids() {
            let version = version.parse().map_err(Problem::internal)?;
            programs.push(self.library.program(tenant, version).await?);
        }
        offload_if_large(bytes, move || stored.restore(programs)).await?.map_err(Problem::internal)
    }
}
