//! Taking the parent on, once all its branches have ended.

use std::sync::Arc;

use clew_protocol::{
    BranchStatus, EntryKind, FanOutSummary, Problem, Result, RunAccess, TenantId, stored, to_store,
};
use clew_runtime::offload;
use clew_store::{BranchEndRow, HoldChanges, Visit};
use clew_workflow::{BranchEnd, Ending, RunState};
use serde::{Deserialize, Serialize};

use crate::{
    Engine,
    holds::Held,
    refusals::{retry, unfit},
};

/// Each may bring a pass with 64 KiB of values.
const READ_AT_ONCE: i32 = 200;

/// The input of a join's history row. The results stay in the branches' rows, where a replay finds them.
#[derive(Serialize, Deserialize)]
pub(crate) struct Joined {
    pub(crate) visit: i64,
    result: Ending,
    succeeded: i32,
    failed: i32,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    error: Option<String>,
}

impl Engine {
    /// Several engines may come here for one fan-out. The first write moves the run, and so the others
    /// lose, and then find that it waits here no longer.
    pub(super) async fn join(self: &Arc<Self>, access: RunAccess, at: Visit) -> Result<()> {
        retry(|| async {
            let Some(Held { mut run, .. }) = self.held(access, at.number).await? else {
                return Ok(Some(()));
            };
            let joined = self.join_into(access.tenant(), at, &mut run.state).await?;
            let (entry, holds) = ((EntryKind::Join, to_store(&joined)?), HoldChanges::default());
            Ok(self.end_hold(access, run, entry, joined.result, holds).await?.map(drop))
        })
        .await
    }

    /// Gives a run that waits at this fan-out the ends of its branches.
    pub(crate) async fn join_into(
        &self,
        tenant: TenantId,
        at: Visit,
        state: &mut RunState,
    ) -> Result<Joined> {
        let row = self.store.tenant(tenant).await?.fan_out(at.run, Some(at.number)).await?;
        let row = row.ok_or_else(|| Problem::internal("a run has joined no fan-out"))?;
        let is_expired = row.is_expired();
        let FanOutSummary { total, succeeded, failed, error, .. } = row.summary;
        let mut join = state.begin_join(total.unsigned_abs() as usize, is_expired, error.clone());
        for from in (0..total).step_by(READ_AT_ONCE as usize) {
            let (indexes, room) = (from..from + READ_AT_ONCE, join.room().try_into());
            let mut transaction = self.store.tenant(tenant).await?;
            let ends = transaction.branch_ends(at, indexes, room.unwrap_or(i32::MAX)).await?;
            drop(transaction);
            join = offload(move || {
                ends.into_iter()
                    .try_for_each(|row| end_of(row).map(|end| join.add(end)))
                    .map(|()| join)
            })
            .await??;
        }
        let mut joined = state.clone();
        let (joined, result) =
            offload(move || joined.join(join).map(|it| (joined, it))).await?.map_err(unfit)?;
        *state = joined;
        Ok(Joined { visit: at.number, result, succeeded, failed, error })
    }
}

fn end_of(row: BranchEndRow) -> Result<BranchEnd> {
    Ok(BranchEnd {
        execution_id: row.execution_id.map(|id| id.to_string()),
        status: match row.status {
            BranchStatus::Completed => clew_workflow::BranchStatus::Completed,
            BranchStatus::Failed => clew_workflow::BranchStatus::Failed,
            _ => clew_workflow::BranchStatus::Stopped,
        },
        output: row.output.map(stored).transpose()?,
        clearance: row.clearance.map(stored).transpose()?,
        error: row.error,
    })
}
