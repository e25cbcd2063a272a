//! Showing a run's branches.

use clew_protocol::{
    ANSWER_BUDGET_BYTES, Branch, Branches, Code, ExecutionId, ListBranches, LiveBranches, Problem,
    Result, RunAccess, excerpt, stored,
};
use clew_runtime::offload;
use clew_store::{BranchFilter, BranchRow, FanOutRow, RunSummaryRow, TenantTx, Visit};
use clew_workflow::BranchItem;
use serde_json::Value;

use crate::{
    Engine,
    change::{Forked, MAX_FORK_DEPTH},
    transfer::first_shown,
};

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
        // The results that a fork has from before it began are read from where they are.
        let forks = if with_outputs { MAX_FORK_DEPTH } else { 0 };
        let Some((run, fan_out)) =
            find(&mut tenant, access, (visit, node_id.as_deref()), forks).await?
        else {
            let message = match (node_id, visit) {
                (None, None) => return Ok(Box::default()),
                (Some(node), _) => {
                    format!("The run has had no branches at '{}'.", excerpt(&node, 120))
                }
                (_, Some(visit)) => format!("The run's history entry {visit} started no branches."),
            };
            return Err(Problem::new(Code::NotFound, message));
        };
        let (access, at) =
            (RunAccess { run, ..access }, Visit { run, number: fan_out.summary.visit });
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
        run: &RunSummaryRow,
    ) -> Result<Option<(LiveBranches, bool)>> {
        let mut tenant = self.store.tenant(access.tenant()).await?;
        let Some(fan_out) = tenant.fan_out(access.run, None).await?.filter(|it| it.is_open) else {
            return Ok(None);
        };
        let (summary, has_ended) = (&fan_out.summary, fan_out.has_ended());
        let at = Visit { run: access.run, number: summary.visit };
        let mut live = tenant.own_branches(at, LISTED.into()).await?;
        live.retain(|_| !has_ended);
        let is_news = live.iter().any(|branch| branch.is_new && !branch.needs_a_person);
        let named = |for_people| {
            let some = live.iter().filter(|branch| branch.needs_a_person == for_people);
            some.map(|branch| (branch.label.clone(), branch.execution_id)).collect()
        };
        let parked = run.routing.and_then(|routing| routing.parked).map(|why| why.explain().into());
        let ended = summary.succeeded + summary.failed;
        Ok(Some((
            LiveBranches { ended, own: named(false), for_people: named(true), parked },
            is_news,
        )))
    }
}

/// The run's own fan-out or, through so many forks, one that its owner's run had left before the fork.
async fn find(
    tenant: &mut TenantTx,
    access: RunAccess,
    (visit, node_id): (Option<i64>, Option<&str>),
    forks: usize,
) -> Result<Option<(ExecutionId, FanOutRow)>> {
    let (mut run, mut before) = (access.run, i64::MAX);
    for _ in 0..=forks {
        if let Some(fan_out) = tenant.fan_out_before(run, before, (visit, node_id)).await? {
            return Ok(Some((run, fan_out)));
        }
        let Some(forked) = tenant.fork_entry(run).await? else { break };
        Forked { from_execution_id: run, step: before, .. } = stored(forked)?;
        if tenant.is_live(access.owner, run).await?.is_none() {
            break;
        }
    }
    Ok(None)
}

fn with_values(BranchRow { branch, item, output }: BranchRow) -> Result<Branch> {
    let item = item.filter(|_| branch.name.is_none()).map(stored::<BranchItem>).transpose()?;
    let output = output.map(stored::<Value>).transpose()?;
    Ok(Branch { item: item.map(|item| item.value.node().to_value()), output, ..branch })
}
