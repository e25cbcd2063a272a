//! Running again the branches that a parallel node has lost, and only those.
//!
//! While the run waits at the node, they start again where they are. A run that has gone on goes back
//! to the node, as it was then, and one that has ended is forked there. Either takes over the other ends.

use std::sync::Arc;

use clew_protocol::{
    Authority, Code, EntryKind, ExecutionId, InterventionOutcome, Problem, Rerun, RerunReport,
    RerunRequest, Result, RunAccess, to_store,
};
use clew_store::{Again, Alongside, FanOutRow, HoldChanges, Visit};
use clew_workflow::RunState;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{
    Engine,
    amend::amendment,
    holds::{Handover, Onward},
    load::Loaded,
    refusals::{check_writable, retry},
};

/// The input of its history row.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct RerunEntry {
    visit: i64,
    indexes: Option<Vec<i32>>,
    pub(crate) goes_back: bool,
}

impl Engine {
    pub async fn rerun(self: &Arc<Self>, access: RunAccess, rerun: Rerun) -> Result<RerunReport> {
        let Rerun { asked, authority } = rerun;
        let (run, visit) = retry(|| async {
            // Read after the run, so whatever happens to it in between makes the write below lose.
            let run = self.load(access).await?;
            let Some((fan_out, again)) = self.lost(access, &asked).await? else { return Ok(None) };
            let visit = if fan_out.is_open { again.of.number } else { run.head.row_version + 1 };
            let is_stored = match (fan_out.is_open, run.head.attempt) {
                (true, _) => self.rerun_in_place(access, run, again).await?,
                (false, Some(_)) => self.go_back(access, run, again, authority).await?,
                (false, None) => {
                    return Ok(self
                        .rerun_in_fork(access, run, again, authority)
                        .await?
                        .zip(Some(1)));
                }
            };
            Ok(is_stored.then_some((access.run, visit)))
        })
        .await?;
        self.fan_outs.wake_and_wait(access.tenant(), Visit { run, number: visit }).await;
        Ok(RerunReport { execution_id: run })
    }

    /// `None` while the fan-out is ending.
    async fn lost(
        &self,
        access: RunAccess,
        asked: &RerunRequest,
    ) -> Result<Option<(FanOutRow, Again)>> {
        let latest = async || {
            let found = self.store.tenant(access.tenant()).await?.fan_out(access.run, None).await?;
            found.ok_or_else(|| Problem::invalid("The run has had no branches."))
        };
        let of = Visit { run: access.run, number: latest().await?.summary.visit };
        // So that the end which the caller has just seen is counted.
        self.fan_outs.wake_and_wait(access.tenant(), of).await;
        let fan_out = latest().await?;
        if fan_out.summary.visit != asked.visit.unwrap_or(of.number) {
            let message = "The run has come to a parallel node again since then, and only the branches \
                           of its latest can be run again. Nothing was changed.";
            return Err(Problem::new(Code::RevisionConflict, message));
        }
        let has_ended = fan_out.has_ended();
        if has_ended && (fan_out.is_open || fan_out.summary.running > 0) {
            return Ok(None);
        }
        let lost = self.store.tenant(access.tenant()).await?.lost_branches(of, has_ended).await?;
        if let Some(index) =
            asked.indexes.iter().flatten().find(|it| lost.binary_search(it).is_err())
        {
            return Err(Problem::invalid(format!(
                "The run has no failed or stopped branch {index}."
            )));
        }
        if lost.is_empty() || asked.indexes.as_ref().is_some_and(Vec::is_empty) {
            return Err(Problem::invalid("There is no failed or stopped branch to run again."));
        }
        if self
            .holds_former_owners_notes(RunAccess::own(access.for_owner(), access.run), of)
            .await?
        {
            return Err(Problem::invalid(
                "These branches may hold the notes of the run's former owner. Start a new run.",
            ));
        }
        Ok(Some((fan_out, Again { of, indexes: asked.indexes.clone() })))
    }

    async fn rerun_in_place(&self, access: RunAccess, run: Loaded, again: Again) -> Result<bool> {
        check_writable(&run.summary)?;
        let input = json!(entry(&again, false));
        let write = amendment(access, &run.summary, EntryKind::Rerun, Some(&input));
        let holds = HoldChanges { again: Some(again.into()), ..HoldChanges::default() };
        self.amend(access, write, &Alongside { holds, ..Alongside::default() }).await
    }

    async fn go_back(
        self: &Arc<Self>,
        access: RunAccess,
        Loaded { summary: run, head, state }: Loaded,
        again: Again,
        authority: Authority,
    ) -> Result<bool> {
        check_writable(&run)?;
        if run.lock_state.is_some() {
            return Err(Problem::outcome_unknown(run.id));
        }
        self.check_person(access, &state, authority).await?;
        let earlier =
            self.state_before(access, self.left_in(access, again.of).await?, state.pins()).await?;
        if earlier.program().version_id != state.program().version_id || run.is_withdrawn {
            return Err(Problem::invalid(
                "The run has left the version that started these branches, or that is withdrawn.",
            ));
        }
        let input = to_store(&entry(&again, true))?;
        let handover = Handover {
            access,
            head,
            write: head.superseded(access, EntryKind::Rerun, state.node_id(), input),
            state: state.rewound(earlier),
            holds: HoldChanges { again: Some(again.into()), ..HoldChanges::abandon() },
            onward: Onward::Quietly,
            notes: Default::default(),
            annotation: None,
        };
        Ok(self.hand_over(handover).await?.is_some())
    }

    async fn rerun_in_fork(
        self: &Arc<Self>,
        access: RunAccess,
        run: Loaded,
        again: Again,
        authority: Authority,
    ) -> Result<Option<ExecutionId>> {
        if let Some(branch) = run.head.branch() {
            return Err(Problem::invalid(format!(
                "The run has ended, and is itself a branch. Run it again from its parent, {}.",
                branch.parent
            )));
        }
        self.check_person(access, &run.state, authority).await?;
        if authority < Authority::Overruling && self.keeps_passes(access, again.of).await? {
            let why =
                "The run has ended, so this forks it, with the passes of its completed branches.";
            return Err(self.left_to("an administrator", access.run, why));
        }
        let step = self.left_in(access, again.of).await?;
        let mut fork = self.fork(access, step, &[], Some(again.clone())).await?;
        if let Some(held_back) =
            fork.take_if(|it| it.outcome == InterventionOutcome::NeedsConfirmation)
        {
            if authority < Authority::Overruling {
                let why =
                    format!("The run has ended, so this forks it. {}", held_back.reasons.join(" "));
                return Err(self.left_to("an administrator", access.run, &why));
            }
            fork = self.fork(access, step, &held_back.reasons, Some(again)).await?;
        }
        Ok(fork.filter(|it| it.outcome == InterventionOutcome::Forked).map(|it| it.execution_id))
    }

    /// Going back would revive the passes that the run had then, and leave any gate that it waits at.
    async fn check_person(
        &self,
        access: RunAccess,
        state: &RunState,
        authority: Authority,
    ) -> Result<()> {
        let is_guarded = state.is_behind_parents_gate()
            || state.programs().any(|it| it.workflow.has_gates() || it.workflow.has_locks())
            || !self.gated_subgraphs(access.for_owner(), state, None).await?.is_empty();
        match is_guarded && authority < Authority::Person {
            true => Err(self.left_to(
                "a person",
                access.run,
                "It takes a run that has gates back to the node.",
            )),
            false => Ok(()),
        }
    }

    async fn keeps_passes(&self, access: RunAccess, at: Visit) -> Result<bool> {
        Ok(self.store.tenant(access.tenant()).await?.has_cleared_branch(at).await?)
    }

    async fn left_in(&self, access: RunAccess, at: Visit) -> Result<i64> {
        let sequence = self.store.tenant(access.tenant()).await?.left_in(at).await?;
        sequence
            .ok_or_else(|| Problem::invalid("That part of the run's history is no longer kept."))
    }

    fn left_to(&self, whom: &str, run: ExecutionId, why: &str) -> Problem {
        let message = format!(
            "{why} Only {whom} can do that, at {}/runs/{run}. Nothing was changed.",
            self.public_url
        );
        Problem::new(Code::GateInTheWay, message)
    }
}

fn entry(Again { of, indexes }: &Again, goes_back: bool) -> RerunEntry {
    RerunEntry { visit: of.number, indexes: indexes.clone(), goes_back }
}
