//! What a person, signed in to the console, decides about a run.

use std::sync::Arc;

use clew_briefing::Journal;
use clew_protocol::{
    Code, Decider, DecisionEntry, DecisionKind, EntryKind, GetDecisions, Parking, Problem,
    Question, Result, RunAccess, RunDecisions, Steering, Stop, Timestamp, stored, to_store,
};
use clew_runtime::offload;
use clew_store::{Alongside, AnnotationChange, RunSummaryRow};
use clew_workflow::{RunState, Turn};
use serde_json::json;

use super::{journal_of, keep_journal};
use crate::{
    Engine,
    amend::{amendment, store_state},
    load::Loaded,
    refusals::{check_idle, check_text, retry},
    run::Head,
    turn::Call,
};

/// With its question, it fits a note.
const MAX_REPLY_CHARS: usize = 1_400;

fn said(kind: DecisionKind, by: String, text: String) -> DecisionEntry {
    let (actor, at) = (Decider::Person(by), Timestamp::now());
    DecisionEntry { kind, actor, text, node: None, artifact: None, at }
}

impl Engine {
    pub async fn decisions(&self, access: RunAccess, _: GetDecisions) -> Result<RunDecisions> {
        let Loaded { summary: run, state, .. } = self.load(access).await?;
        let journal = journal_of(&state, access.run)?;
        let mut decisions = journal.decisions().to_vec();
        if !access.is_own() && !decisions.is_empty() {
            let sent = (&[access.run][..], i64::MAX);
            let redactor =
                self.privacy.redactor_for(access.tenant(), sent, Default::default()).await?;
            decisions = offload(move || {
                decisions.iter_mut().for_each(|decision| redactor.in_place(&mut decision.text));
                decisions
            })
            .await?;
        }
        let parked = run.routing.and_then(|routing| routing.parked).map(Parking::explain);
        Ok(RunDecisions {
            revision: run.revision,
            node_id: run.attempt.and(run.node_id),
            parked: run.attempt.and(parked.or(journal.parked()).map(Into::into)),
            decisions,
        })
    }

    pub async fn steer(self: &Arc<Self>, access: RunAccess, steering: Steering) -> Result<()> {
        retry(|| async {
            let Loaded { summary: run, head, state } = self.load(access).await?;
            check_idle(&run)?;
            let is_stored = match steering.clone() {
                Steering::Decide {
                    kind: kind @ (DecisionKind::Note | DecisionKind::Rule),
                    by,
                    text,
                } => self.add_decision(access, &run, state, said(kind, by, text)).await?,
                Steering::Answer { by, text, seen } => {
                    let mut tenant = self.store.tenant(access.tenant()).await?;
                    if run.question.is_none() || tenant.has_asked_since(run.id, seen).await? {
                        let message = "That question is no longer open, so nothing was sent.";
                        return Err(Problem::new(Code::AttemptStale, message));
                    }
                    drop(tenant);
                    self.add_decision(access, &run, state, said(DecisionKind::Note, by, text))
                        .await?
                }
                Steering::Withdraw { by, made_at } => {
                    let mut journal = journal_of(&state, access.run)?;
                    let withdrawal = journal.withdraw(made_at, by, Timestamp::now())?;
                    self.store_decision(access, &run, (state, journal), &withdrawal, None).await?
                }
                Steering::Decide { .. } => {
                    return Err(Problem::invalid("`kind` is `note` or `rule`."));
                }
                Steering::Grant { expected_revision } if expected_revision != run.revision => {
                    return Err(Problem::stale_revision("run", expected_revision, run.revision));
                }
                Steering::Grant { .. } => self.grant(access, head, state).await?,
                Steering::End { expected_revision, reason } => {
                    self.stop(access, Stop { expected_revision: Some(expected_revision), reason })
                        .await?;
                    true
                }
            };
            Ok(is_stored.then_some(()))
        })
        .await
    }

    async fn add_decision(
        &self,
        access: RunAccess,
        run: &RunSummaryRow,
        state: RunState,
        mut decision: DecisionEntry,
    ) -> Result<bool> {
        let mut journal = journal_of(&state, access.run)?;
        let shelf = self.knowledge.shelf(access.tenant(), journal.generation).await?;
        // The reply may go to another agent than the one that asked.
        let asked = run.question.as_deref();
        if let Some(Question { question, .. }) = asked.map(stored).transpose()? {
            check_text("text", &decision.text, MAX_REPLY_CHARS)?;
            decision.text = format!("Asked: {question}\nReply: {}", decision.text);
        }
        shelf.redactor(&journal.key).in_place(&mut decision.text);
        let decision = journal.note(decision)?;
        let answered = asked.map(|_| AnnotationChange::Question(None));
        self.store_decision(access, run, (state, journal), &decision, answered).await
    }

    async fn store_decision(
        &self,
        access: RunAccess,
        run: &RunSummaryRow,
        (mut state, journal): (RunState, Journal),
        decision: &DecisionEntry,
        annotation: Option<AnnotationChange>,
    ) -> Result<bool> {
        let mut write = amendment(access, run, EntryKind::Decision, Some(&json!(decision)));
        keep_journal(&mut state, &journal)?;
        store_state(&mut write, &mut state);
        let alongside = Alongside { annotation, ..Alongside::default() };
        let is_stored = self.amend(access, write, &alongside).await?;
        self.redis.wake_waiters(run.id).await;
        Ok(is_stored)
    }

    /// Presents the step afresh, under a new attempt.
    async fn grant(
        self: &Arc<Self>,
        access: RunAccess,
        head: Head,
        mut state: RunState,
    ) -> Result<bool> {
        let mut journal = journal_of(&state, access.run)?;
        let Some(limit) = journal.parked().filter(|_| state.is_on_task()) else {
            return Err(Problem::invalid("This step is not parked, so it needs nothing to go on."));
        };
        let input = to_store(&json!({"limit": limit}))?;
        let write = head.superseded(access, EntryKind::Grant, state.node_id(), input);
        journal.grant(Timestamp::now());
        keep_journal(&mut state, &journal)?;
        let call = Call::new(access, head, write, move |at| Turn::again(state.clone(), at));
        Ok(self.take_turn(call).await?.is_some())
    }
}
