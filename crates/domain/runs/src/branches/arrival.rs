//! What the commits of a parent and of its branches store for one another.

use clew_protocol::{
    ExecutionId, LiveBranches, Presentation, Problem, Result, RunAccess, to_store,
};
use clew_runtime::offload;
use clew_store::{HoldChanges, NewFanOut, Routing, RunWrite, Visit};
use clew_workflow::{FanOut, Outcome, RunState, limits::MAX_BRANCHES};

use super::{Plan, list::LISTED};
use crate::{Engine, briefing::journal_of, run::Head};

impl Engine {
    /// Adds a turn's fan-out to the hold that it opens, and returns what its step is to show of that.
    pub(crate) async fn plan_branches(
        &self,
        access: RunAccess,
        head: Head,
        outcome: &Outcome,
        holds: &mut HoldChanges,
    ) -> Result<Option<Box<LiveBranches>>> {
        let Some((fan_out, hold)) = outcome.fan_out.clone().zip(holds.open.as_mut()) else {
            return Ok(None);
        };
        // The step names only branches that will start at once. If some run again, it is not known here
        // which, and a run that is not stored yet needs room itself.
        let first = fan_out.items.len().min(fan_out.max_active as usize).min(LISTED.into());
        let (wanted, own) =
            (if holds.again.is_some() { 0 } else { first }, usize::from(head.row_version == 0));
        let (room, _) = self.quota.admit_up_to(&self.store, access.tenant(), wanted + own).await?;
        let (state, routing) = (outcome.state.clone(), head.routing.unwrap_or_default());
        let named = room.saturating_sub(own);
        let (new, shown) =
            offload(move || new_fan_out((access.run, &state), &fan_out, routing, named)).await??;
        hold.fan_out = Some(Box::new(new));
        Ok(Some(Box::new(shown)))
    }

    /// After a turn's commit: has a round held for the fan-out that it has opened, and for the one
    /// whose branch it has ended. An agent that will look at either next is kept until that is over.
    pub(crate) async fn wake_fan_outs(&self, access: RunAccess, after: Head, shown: &Presentation) {
        let opened = shown.content.trailer.branches.as_ref();
        let is_agents = access.claim.is_none() && access != access.by_server();
        let (at, is_awaited) = match (opened, after.branch()) {
            (Some(branches), _) => {
                (Visit { run: access.run, number: after.row_version }, !branches.own.is_empty())
            }
            (None, Some(branch)) if after.attempt.is_none() => (branch.fan_out(), true),
            _ => return,
        };
        match is_awaited && is_agents {
            true => self.fan_outs.wake_and_wait(access.tenant(), at).await,
            false => self.fan_outs.wake(access.tenant(), at),
        }
    }
}

/// Of the `first` branches, the step names those that are in no pool, so that its agent need not ask.
fn new_fan_out(
    (run, state): (ExecutionId, &RunState),
    FanOut { plan, items, max_active, tolerate }: &FanOut,
    Routing { home, branch: within, .. }: Routing,
    first: usize,
) -> Result<(NewFanOut, LiveBranches)> {
    let journal = state.annex().map(|_| journal_of(state, run)).transpose()?;
    let (context, scope) = journal.map(|journal| journal.setting.for_branch()).unzip();
    let calls = || (0..items.len()).filter_map(|index| plan.call(index));
    let is_own = |index| home.is_none() && plan.call(index).is_some_and(|it| it.pool.is_none());
    let ids: Vec<_> = (0..first).map(|_| ExecutionId::generate()).collect();
    let named = calls().zip(&ids).enumerate().filter(|(index, _)| is_own(*index));
    let own =
        named.map(|(index, (call, id))| (call.name.clone().unwrap_or(index.to_string()), *id));
    let shown = LiveBranches { own: own.collect(), ..LiveBranches::default() };

    let too_many = format!(
        "No branch was started: {} more would pass the limit of {MAX_BRANCHES} for a parallel node \
         and all those within it.",
        items.len()
    );
    let new = NewFanOut {
        plan: to_store(&Plan {
            node_id: state.node_id().into(),
            parent_version: state.program().version_id.parse().map_err(Problem::internal)?,
            branches: plan.clone(),
            context: context.unwrap_or_default(),
            scope,
        })?,
        items: items.iter().map(to_store).collect::<Result<_>>()?,
        names: calls().map_while(|call| call.name.clone().map(Some)).collect(),
        ids,
        max_active: max_active.cast_signed(),
        tolerate: tolerate.cast_signed(),
        within,
        tree_limit: (MAX_BRANCHES as i32, too_many),
    };
    Ok((new, shown))
}

/// Does nothing unless the write ends a branch.
pub(crate) fn hand_to_parent(write: &mut RunWrite, state: &RunState) -> Result<()> {
    if write.routing().is_some_and(|routing| routing.branch.is_some())
        && let Some(output) = state.output()
    {
        write.hand_to_parent(
            output.to_bytes(),
            state.clearance().as_ref().map(to_store).transpose()?,
        );
    }
    Ok(())
}
