//! Writes to a run that are not steps. They leave its `revision` alone.

use clew_protocol::{
    Actor, AttemptState, Cancelled, Code, EntryKind, ExecutionId, NoteUpdated, Problem, RunEvent,
    Stop, Stopped, TokenUsage,
};
use clew_runtime::Tries;
use clew_store::{Alongside, ClaimChange, Committed, HoldChanges, RunSummaryRow, RunWrite};
use serde_json::json;

use crate::{Engine, claim::processing, contended};

pub(crate) const MAX_NOTE_CHARS: usize = 500;
const MAX_REASON_CHARS: usize = 500;
const CANCELLED: &str = "Cancelled, since the outcome of an attempt was unknown.";

impl Engine {
    pub(crate) async fn update_note(
        &self,
        actor: Actor,
        id: ExecutionId,
        note: String,
    ) -> Result<NoteUpdated, Problem> {
        Problem::check_length("note", &note, MAX_NOTE_CHARS)?;
        let mut tries = Tries::default();
        while tries.allow_another().await {
            let run = self.summary(actor, id).await?;
            let mut write = unchanged(actor, &run, EntryKind::Note);
            write.set_note(&note);
            write.input = Some(json!({"note": note}).to_string().into());
            if self.amend(actor, write, &Alongside::default()).await? {
                return Ok(NoteUpdated { execution_id: id, note, message: "Note updated.".into() });
            }
        }
        Err(contended())
    }

    /// An ended run takes it too, since the last step's report comes after its answer.
    pub(crate) async fn report_usage(
        &self,
        actor: Actor,
        id: ExecutionId,
        usage: TokenUsage,
    ) -> Result<TokenUsage, Problem> {
        Problem::check_length("nodeId", &usage.node_id, MAX_NOTE_CHARS)?;
        Problem::check_length("model", &usage.model, MAX_NOTE_CHARS)?;
        let mut tries = Tries::default();
        while tries.allow_another().await {
            let mut write = unchanged(actor, &self.summary(actor, id).await?, EntryKind::Usage);
            write.input = Some(json!(usage).to_string().into());
            if self.amend(actor, write, &Alongside::default()).await? {
                return Ok(usage);
            }
        }
        Err(contended())
    }

    pub(crate) async fn stop(&self, actor: Actor, stop: Stop) -> Result<Stopped, Problem> {
        self.stop_for(actor, actor, stop).await
    }

    /// Stops `owner`'s run in the name of `by`.
    pub(crate) async fn stop_for(
        &self,
        owner: Actor,
        by: Actor,
        stop: Stop,
    ) -> Result<Stopped, Problem> {
        let Stop { run: id, expected_revision: revision, reason } = stop;
        if reason.trim().is_empty() {
            return Err(Problem::invalid("`reason` is blank. Say why the run is being stopped."));
        }
        Problem::check_length("reason", &reason, MAX_REASON_CHARS)?;
        let earlier = self.end(owner, by, id, revision, EntryKind::Stop, &reason).await?;
        let (changed, stop_reason) = (earlier.is_none(), earlier.unwrap_or(reason));
        Ok(Stopped { execution_id: id, stopped: true, stop_reason, revision, changed })
    }

    pub(crate) async fn cancel(
        &self,
        actor: Actor,
        id: ExecutionId,
        revision: i32,
    ) -> Result<Cancelled, Problem> {
        self.end(actor, actor, id, revision, EntryKind::Cancel, CANCELLED).await?;
        Ok(Cancelled { execution_id: id, cancelled: true, revision })
    }

    /// Returns the earlier reason if the run had been stopped already, so that a repeated call
    /// succeeds.
    async fn end(
        &self,
        actor: Actor,
        by: Actor,
        id: ExecutionId,
        revision: i32,
        kind: EntryKind,
        reason: &str,
    ) -> Result<Option<String>, Problem> {
        let mut tries = Tries::default();
        while tries.allow_another().await {
            let run = self.summary(actor, id).await?;
            if run.revision != revision {
                return Err(Problem::stale_revision("run", revision, run.revision));
            }
            if let Some(earlier) = run.stop_reason {
                return Ok(Some(earlier.into()));
            }
            check_idle(&run)?;
            if kind == EntryKind::Cancel && run.claim_state.is_none() {
                return Err(Problem::invalid(
                    "`cancel-execution` is for a run whose last attempt has an unknown outcome, and \
                     this is not one. Use `stop-execution`.",
                ));
            }

            let mut write = unchanged(by, &run, kind);
            write.next_attempt_id.take().into_iter().for_each(|attempt| write.use_up(attempt));
            write.waiting_for_person = false;
            write.events.push(RunEvent::Stopped);
            write.stop_reason = Some(reason.into());
            write.input = Some(json!({"reason": reason}).to_string().into());
            let claim = run.claim_state.map(|_| ClaimChange::Discard);
            let alongside =
                Alongside { claim, holds: HoldChanges::abandon(), ..Alongside::default() };
            if self.amend(actor, write, &alongside).await? {
                self.coordination.announce_move(id).await;
                return Ok(None);
            }
        }
        Err(contended())
    }

    /// False if another write to the run got in first.
    pub(crate) async fn amend(
        &self,
        owner: Actor,
        write: Box<RunWrite>,
        alongside: &Alongside,
    ) -> Result<bool, Problem> {
        self.runs.forget(owner, write.execution_id);
        Ok(self.store.commit(write, alongside).await? == Committed::Won)
    }
}

/// Refuses a run that has ended, or that a call is in the middle of.
pub(crate) fn check_idle(run: &RunSummaryRow) -> Result<(), Problem> {
    match run {
        RunSummaryRow { attempt: None, .. } => Err(finished(run.id)),
        RunSummaryRow { claim_state: Some(AttemptState::Executing), .. } => Err(processing()),
        _ => Ok(()),
    }
}

pub(crate) fn finished(run: ExecutionId) -> Problem {
    Problem::new(Code::ExecutionFinished, format!("Execution '{run}' has already finished."))
}

/// A write that leaves the run where it is, waiting on the same attempt.
pub(crate) fn unchanged(actor: Actor, run: &RunSummaryRow, kind: EntryKind) -> Box<RunWrite> {
    let mut write = RunWrite::new(actor, run.id, run.row_version, kind);
    write.revision = run.revision;
    write.node_id.clone_from(&run.node_id);
    write.next_node_id.clone_from(&run.node_id);
    write.next_attempt_id = run.attempt;
    write.waiting_for_person = run.waiting_for_person;
    write
}
