//! Showing a run's branches.

use clew_protocol::{
    ANSWER_BUDGET_BYTES, Branch, Branches, Code, ListBranches, LiveBranches, Problem, Result,
    RunAccess, excerpt, stored,
};
use clew_runtime::offload;
use clew_store::{BranchFilter, BranchRow, Visit};
use clew_workflow::BranchItem;
use serde_json::Value;

use crate::{Engine, transfer::first_shown};

/// In a step's text.
pub(super) const LISTED: u8 = 50;
/// The rest of an answer is for the branches' other fields.
const OUTPUT_BYTES: i64 = ANSWER_BUDGET_BYTES as i64 / 2;

impl Engine {
    pub async fn branches(&self, access: RunAccess, asked: ListBranches) -> Result<Box<Branches>> {
        let ListBranches { node_id, visit, status, from, limit, with_outputs } = asked;
        let mut tenant = self.store.tenant(access.tenant()).await?;
        let found = tenant.is_live(access.owner, access.run).await?;
        found.ok_or_else(|| Problem::run_not_found(access.run))?;
        let Some(fan_out) = tenant.fan_out(access.run, visit, node_id.as_deref()).await? else {
            let message = match (node_id, visit) {
                (None, None) => return Ok(Box::default()),
                (Some(node), _) => {
                    format!("The run has had no branches at '{}'.", excerpt(&node, 120))
                }
                (_, Some(visit)) => format!("The run's history entry {visit} started no branches."),
            };
            return Err(Problem::new(Code::NotFound, message));
        };
        let at = Visit { run: access.run, number: fan_out.summary.visit };
        let filter = BranchFilter {
            status,
            from: from.try_into().unwrap_or(i32::MAX),
            limit: limit.try_into().unwrap_or(u16::MAX),
            output_bytes: with_outputs.then_some(OUTPUT_BYTES),
        };
        let (rows, next_offset) = tenant.branches(at, filter).await?;
        drop(tenant);
        let is_shown = !self.holds_former_owners_notes(access, at).await?;
        let branches = offload(move || {
            let read = |row: BranchRow| if is_shown { with_values(row) } else { Ok(row.branch) };
            rows.into_iter().map(read).collect::<Result<_>>()
        });
        let branches = branches.await??;
        Ok(Box::new(Branches { fan_out: Some(fan_out.summary), branches, next_offset }))
    }

    /// Whether the items and the outputs of a fan-out may quote the notes of somebody whose run it was.
    pub(super) async fn holds_former_owners_notes(
        &self,
        access: RunAccess,
        at: Visit,
    ) -> Result<bool> {
        let first = first_shown(&mut self.store.tenant(access.tenant()).await?, access).await?;
        Ok(at.number < first && self.may_have_shown_notes(access).await?)
    }

    /// What the agent of a run that waits for branches is told of them, and whether any of that is news.
    pub(crate) async fn live_branches(
        &self,
        access: RunAccess,
    ) -> Result<Option<(LiveBranches, bool)>> {
        let mut tenant = self.store.tenant(access.tenant()).await?;
        let Some(fan_out) = tenant.fan_out(access.run, None, None).await?.filter(|it| it.is_open)
        else {
            return Ok(None);
        };
        let (summary, has_ended) = (&fan_out.summary, fan_out.has_ended());
        let at = Visit { run: access.run, number: summary.visit };
        let mut own = tenant.own_branches(at, LISTED.into()).await?;
        own.retain(|_| !has_ended);
        let is_news = own.iter().any(|branch| branch.is_new);
        let own = own.into_iter().map(|branch| (branch.label, branch.execution_id)).collect();
        Ok(Some((LiveBranches { ended: summary.succeeded + summary.failed, own }, is_news)))
    }
}

fn with_values(BranchRow { branch, item, output }: BranchRow) -> Result<Branch> {
    let item = item.filter(|_| branch.name.is_none()).map(stored::<BranchItem>).transpose()?;
    let output = output.map(stored::<Value>).transpose()?;
    Ok(Branch { item: item.map(|item| item.value.node().to_value()), output, ..branch })
}
