//! What a person, signed in to the console, decides about a run.

use std::sync::Arc;

use clew_protocol::{
    Actor, Audience, Decider, DecisionEntry, DecisionKind, EntryKind, ExecutionId, Problem,
    RunDecisions, Steering, Stop, Timestamp,
};
use clew_runtime::{Tries, offload};
use clew_store::{Alongside, RunSummaryRow, RunWrite};
use clew_workflow::{RunState, Turn};
use serde_json::json;

use super::{journal_of, keep_journal};
use crate::{
    Engine,
    call::Call,
    contended,
    control::{check_idle, unchanged},
    record::store_state,
    run::Head,
};

impl Engine {
    pub(super) async fn decisions_of(
        &self,
        viewer: Actor,
        owner: Actor,
        id: ExecutionId,
    ) -> Result<RunDecisions, Problem> {
        let (run, row) = self.whole_run(owner, id).await?;
        let journal = journal_of(self.restore(owner.tenant, row).await?.annex(), id)?;
        let mut decisions = journal.decisions().to_vec();
        if viewer.user != owner.user && !decisions.is_empty() {
            let sent = (&[id][..], i64::MAX);
            let redactor =
                self.privacy.redactor_for(owner.tenant, sent, Default::default()).await?;
            decisions = offload(move || {
                decisions.iter_mut().for_each(|decision| redactor.in_place(&mut decision.text));
                decisions
            })
            .await?;
        }
        Ok(RunDecisions {
            revision: run.revision,
            node_id: run.attempt.and(run.node_id),
            parked: run.attempt.and(journal.parked().map(Into::into)),
            decisions,
        })
    }

    /// The history names `person`, who need not be the run's owner.
    pub(super) async fn steer(
        self: &Arc<Self>,
        person: Actor,
        owner: Actor,
        id: ExecutionId,
        steering: Steering,
    ) -> Result<(), Problem> {
        let mut tries = Tries::default();
        while tries.allow_another().await {
            let (run, row) = self.whole_run(owner, id).await?;
            check_idle(&run)?;
            let (head, state) = (Head::of(id, &row), self.restore(owner.tenant, row).await?);
            let is_stored = match steering.clone() {
                Steering::Decide {
                    kind: kind @ (DecisionKind::Note | DecisionKind::Rule),
                    by,
                    text,
                } => {
                    let (actor, at) = (Decider::Person(by), Timestamp::now());
                    let decision =
                        DecisionEntry { kind, actor, text, node: None, artifact: None, at };
                    self.add_decision(person, owner, &run, state, decision).await?
                }
                Steering::Decide { .. } => {
                    return Err(Problem::invalid("`kind` is `note` or `rule`."));
                }
                Steering::Grant { expected_revision } if expected_revision != run.revision => {
                    return Err(Problem::stale_revision("run", expected_revision, run.revision));
                }
                Steering::Grant { .. } => self.grant(person, owner, head, state).await?,
                Steering::End { expected_revision, reason } => {
                    self.stop_for(owner, person, Stop { run: id, expected_revision, reason })
                        .await?;
                    true
                }
            };
            if is_stored {
                return Ok(());
            }
        }
        Err(contended())
    }

    async fn add_decision(
        &self,
        person: Actor,
        owner: Actor,
        run: &RunSummaryRow,
        mut state: RunState,
        mut decision: DecisionEntry,
    ) -> Result<bool, Problem> {
        let mut journal = journal_of(state.annex(), run.id)?;
        let shelf = self.library.shelf(owner.tenant, journal.generation).await?;
        shelf.redactor(&journal.key).in_place(&mut decision.text);
        let mut write = unchanged(person, run, EntryKind::Decision);
        write.input = Some(json!(journal.note(decision)?).to_string().into());
        keep_journal(&mut state, &journal)?;
        store_state(&mut write, &mut state);
        self.amend(owner, write, &Alongside::default()).await
    }

    /// Presents the step afresh, under a new attempt.
    async fn grant(
        self: &Arc<Self>,
        person: Actor,
        owner: Actor,
        head: Head,
        mut state: RunState,
    ) -> Result<bool, Problem> {
        let mut journal = journal_of(state.annex(), head.id)?;
        let Some(limit) = journal.parked().filter(|_| state.is_on_task()) else {
            return Err(Problem::invalid("This step is not parked, so it needs nothing to go on."));
        };
        let mut write = RunWrite::new(person, head.id, head.row_version, EntryKind::Grant);
        head.attempt.into_iter().for_each(|attempt| write.use_up(attempt));
        write.node_id = Some(state.node_id().into());
        write.input = Some(json!({"limit": limit}).to_string().into());
        journal.grant(Timestamp::now());
        keep_journal(&mut state, &journal)?;

        let open = Arc::new(move |environment| Turn::again(state.clone(), environment));
        let (actor, audience) = (owner, Audience::default());
        let call = Call {
            actor,
            audience,
            head,
            write,
            lock: None,
            unstarted: None,
            open,
            is_heavy: true,
        };
        Ok(self.conduct(call).await?.is_some())
    }
}
