//! Reading a run from the database. Anybody's but its owner's reads as not found.

use clew_protocol::{AttemptState, Problem, Result, RunAccess, TenantId};
use clew_runtime::{Bulk, Tries, offload_if_large, room_for_stored};
use clew_store::{RunRow, RunSummaryRow};
use clew_workflow::{RunState, StoredState};

use crate::{
    Engine,
    receipt::{self, Receipt},
    refusals::{contended, stale},
    run::Head,
};

/// A run as one commit left it.
pub(crate) struct Loaded {
    pub(crate) summary: RunSummaryRow,
    pub(crate) head: Head,
    pub(crate) state: RunState,
}

impl Engine {
    /// Where a run stands. A lock on its attempt whose lease has run out is first given up.
    pub(crate) async fn summary(&self, access: RunAccess) -> Result<RunSummaryRow> {
        let RunAccess { run: id, owner, .. } = access;
        let read = async || {
            let run = self.store.tenant(access.tenant()).await?.run_summary(owner, id).await?;
            run.ok_or_else(|| Problem::run_not_found(id))
        };
        let run = read().await?;
        if run.lock_state != Some(AttemptState::Executing) {
            return Ok(run);
        }
        self.store.attempt_lock(access.tenant(), id).await?;
        read().await
    }

    pub(crate) async fn load(&self, access: RunAccess) -> Result<Loaded> {
        let mut tries = Tries::default();
        while tries.allow_another().await {
            let (summary, row) = (self.summary(access).await?, self.row(access).await?);
            if summary.row_version == row.row_version {
                let (head, state) = (Head::of(&row), self.restore(access.tenant(), row).await?);
                return Ok(Loaded { summary, head, state });
            }
        }
        Err(contended())
    }

    /// The caller has checked whose run it is. One that was made for a former owner is refused.
    pub(crate) async fn receipt(&self, access: RunAccess, entry: i64) -> Result<Receipt> {
        let mut tenant = self.store.tenant(access.tenant()).await?;
        if entry < tenant.private_before(access.run).await? {
            return Err(stale(access.run, "That step was presented to the run's former owner."));
        }
        receipt::read_one(&mut tenant, access.run, entry).await
    }

    pub(crate) async fn row(&self, access: RunAccess) -> Result<RunRow> {
        let row = self.store.tenant(access.tenant()).await?.run(access.owner, access.run).await?;
        row.ok_or_else(|| Problem::run_not_found(access.run))
    }

    /// Decodes a stored run, over the workflow versions that it is pinned to.
    pub(crate) async fn restore(&self, tenant: TenantId, row: RunRow) -> Result<RunState> {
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
