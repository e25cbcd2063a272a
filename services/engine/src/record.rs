//! From what the interpreter decided to the one write that stores it.

use clew_protocol::{
    Actor, AttemptId, Audience, EntryKind, EntryOutcome, ErrorKind, ExecutionId, LoggedError,
    Problem, ReminderStatus, RunEvent, Timestamp,
};
use clew_runtime::offload_if_large;
use clew_store::{Alongside, Committed, HoldChanges, NewBundle, NoteWrite, RunWrite, TenantTx};
use clew_workflow::{Awaited, FailureKind, Next, Note, Outcome, RunState, Verdict};
use serde_json::json;

use crate::{
    Engine,
    change::keep_notes_seen,
    context::{Briefing, has_context},
    files,
    presentation::{self, Surroundings},
    run::{Head, Run},
};

const LISTED_CHILDREN: i64 = 50;
/// Of one turn, which a loop could fill with thousands.
pub(crate) const ERRORS_KEPT: usize = 100;
/// Of an answer that was refused. Nothing but a person or the agent reads it again.
const REFUSED_BYTES_KEPT: usize = 16 * 1024;

/// What the interpreter decided.
pub(crate) struct Played {
    pub(crate) outcome: Box<Outcome>,
    /// A heavy turn may have made far more than it was sent.
    pub(crate) is_heavy: bool,
}

impl From<Box<Outcome>> for Played {
    fn from(outcome: Box<Outcome>) -> Self {
        Self { outcome, is_heavy: true }
    }
}

/// A finished turn, ready to commit.
struct Record {
    write: Box<RunWrite>,
    notes: Vec<NoteWrite>,
    bundle: Option<NewBundle>,
    answer: String,
    run: Run,
}

pub(crate) enum Recorded {
    Answer(String),
    /// The run, or a note that the turn read, has changed since.
    Lost,
    /// The claim that this was to settle is gone.
    Fenced,
}

impl Engine {
    /// Commits a turn. `write` says what was asked, and all that the turn decided is added here.
    pub(crate) async fn record(
        &self,
        actor: Actor,
        audience: &Audience,
        head: Head,
        mut write: Box<RunWrite>,
        played: impl Into<Played>,
        mut alongside: Alongside,
    ) -> Result<Recorded, Problem> {
        let Played { mut outcome, is_heavy } = played.into();
        write.model = audience.model().map(Into::into);
        keep_notes_seen(&mut write, std::mem::take(&mut outcome.notes_seen))?;
        if matches!(write.kind, EntryKind::Teleport | EntryKind::Recover) {
            alongside.holds = HoldChanges::abandon();
        }
        alongside.holds.open =
            self.open_hold(actor, head.id, head.row_version + 1, &mut outcome)?;
        let around = self.surroundings(actor, audience, head, &outcome).await?;
        let briefing = match has_context(&outcome.state) {
            true => Some(Box::new(
                Box::pin(self.briefing_for(actor, head.id, &outcome.state, &write)).await?,
            )),
            false => None,
        };
        // Assembly may quote, hash and redact far more than the answer held.
        let bytes = match is_heavy || briefing.is_some() {
            true => usize::MAX,
            false => write.input.as_ref().map_or(0, Vec::len),
        };
        let build = move || Record::new(head, write, *outcome, &around, briefing, Timestamp::now());
        let Record { write, notes, bundle, answer, run } = offload_if_large(bytes, build).await??;
        Ok(match self.store.commit(write, &Alongside { notes, bundle, ..alongside }).await? {
            Committed::Won => {
                self.runs.put(actor, run);
                Recorded::Answer(answer)
            }
            Committed::Lost => Recorded::Lost,
            Committed::Fenced => Recorded::Fenced,
        })
    }

    /// Costs a query only for a run that has children, or that ends with a parent or reminders.
    async fn surroundings(
        &self,
        actor: Actor,
        audience: &Audience,
        head: Head,
        outcome: &Outcome,
    ) -> Result<Surroundings, Problem> {
        if outcome.next == Next::Completed {
            return Box::pin(self.aftermath(actor, head)).await;
        }
        let mut around = match head.has_children {
            true => {
                Box::pin(children(&mut self.store.tenant(actor.tenant).await?, head.id)).await?
            }
            false => Surroundings::default(),
        };
        if outcome.state.program().workflow.system_reminder().is_none() {
            around.server_reminder =
                Some(self.library.prompts().reminder(actor.tenant, audience).await?);
        }
        Ok(around)
    }

    async fn aftermath(&self, actor: Actor, head: Head) -> Result<Surroundings, Problem> {
        let mut around = Surroundings::default();
        if let Some(parent) = head.parent {
            let is_live =
                self.store.tenant(actor.tenant).await?.is_live(actor.user, parent).await?;
            around.live_parent = (is_live == Some(true)).then_some(parent);
        }
        if head.has_reminders {
            let reminders = self.reminders(actor, head.id).await?.into_iter();
            let active = reminders.filter(|reminder| reminder.status == ReminderStatus::Active);
            around.next_actions = active.map(|reminder| reminder.text).collect();
        }
        Ok(around)
    }
}

pub(crate) async fn children(
    tenant: &mut TenantTx,
    run: ExecutionId,
) -> Result<Surroundings, Problem> {
    let (live_children, live_child_count) = tenant.live_children(run, LISTED_CHILDREN).await?;
    Ok(Surroundings { live_children, live_child_count, ..Surroundings::default() })
}

impl Record {
    fn new(
        before: Head,
        mut write: Box<RunWrite>,
        mut outcome: Outcome,
        around: &Surroundings,
        mut briefing: Option<Box<Briefing>>,
        now: Timestamp,
    ) -> Result<Self, Problem> {
        let row_version = before.row_version + 1;
        let is_paused = !matches!(outcome.next, Next::Completed);
        let attempt = is_paused.then(|| AttemptId::presented_at(row_version));
        let concluded =
            briefing.as_mut().map(|it| it.conclude(&mut outcome, &mut write, row_version, now));
        let nudges = concluded.transpose()?.unwrap_or_default();
        let is_parked = briefing.as_ref().is_some_and(|it| it.journal.parked().is_some());
        let waiting_for_person =
            is_parked || outcome.state.human_gate().is_some() || needs_approval(&outcome);
        let head = Head {
            row_version,
            revision: before.revision + 1,
            attempt,
            waiting_for_person,
            ..before
        };

        write.revision = head.revision;
        write.next_attempt_id = attempt;
        write.next_node_id = is_paused.then(|| outcome.state.node_id().into());
        write.path = outcome.path.iter().map(|id| id.to_string()).collect();
        write.waiting_for_person = waiting_for_person;
        write.outcome = match (&outcome.verdict, &outcome.next) {
            (Verdict::Refused(_), _) => EntryOutcome::Refused,
            (_, Next::Blocked(_)) => EntryOutcome::Failed,
            _ => EntryOutcome::Accepted,
        };
        announce(&mut write, before, &outcome);
        if let Some(note) = &outcome.execution_note {
            write.set_note(note);
        }

        let errors = logged_errors(&outcome, now);
        if !errors.is_empty() {
            write.new_errors = narrow(errors.len());
            write.errors = Some(serde_json::to_vec(&errors).map_err(Problem::internal)?);
        }

        let input = String::from_utf8_lossy(write.input.as_deref().unwrap_or_default());
        let mut shown = presentation::of(head.id, attempt, &outcome, &input, around);
        if let Some(briefing) = &mut briefing {
            briefing.announce_parking(&mut write);
            let provenance =
                briefing.furnish(&mut shown, &mut outcome.state, &nudges, row_version)?;
            write.provenance = provenance
                .map(|it| serde_json::to_vec(&it))
                .transpose()
                .map_err(Problem::internal)?;
        }
        write.receipt = Some(shown.text.as_bytes().into());
        write.directive_start = shown.directive.as_ref().map(|span| narrow(span.start));
        write.directive_end = shown.directive.as_ref().map(|span| narrow(span.end));
        write.trailer_start = Some(narrow(shown.trailer_start));

        if write.outcome == EntryOutcome::Refused {
            write.input = write.input.take().map(only_its_start);
        }

        store_state(&mut write, &mut outcome.state);

        let notes = outcome.saved_notes.into_iter().map(note_write).collect();
        let bundle = outcome.bundle.zip(attempt);
        let bundle =
            bundle.map(|(bundle, attempt)| files::new_bundle(&bundle, attempt)).transpose()?;
        Ok(Self {
            write,
            notes,
            bundle,
            answer: shown.text,
            run: Run { head, state: outcome.state },
        })
    }
}

/// A long answer becomes an object that no step takes, so a trace that has it is refused there too.
fn only_its_start(answer: Vec<u8>) -> Vec<u8> {
    let Some(start) = answer.get(..REFUSED_BYTES_KEPT).filter(|it| it.len() < answer.len()) else {
        return answer;
    };
    // Part of a secret would not be known for one, so the last word goes whole.
    let end = start.iter().rposition(|byte| b" \",\\".contains(byte)).unwrap_or(0);
    let start = String::from_utf8_lossy(start.get(..end).unwrap_or(start));
    json!({"$cut": {"bytes": answer.len(), "start": start}}).to_string().into()
}

/// Adds to the write what has changed in the state since it was last stored.
pub(crate) fn store_state(write: &mut RunWrite, state: &mut RunState) {
    let encoded = state.encode();
    write.state = Some(encoded.head);
    (write.added_value_ids, write.added_values) = encoded.added.into_iter().unzip();
    write.removed_value_ids.extend(encoded.removed);
}

fn needs_approval(outcome: &Outcome) -> bool {
    outcome.hold.as_ref().is_some_and(|hold| matches!(hold.awaited, Awaited::Approval { .. }))
}

fn announce(write: &mut RunWrite, before: Head, outcome: &Outcome) {
    if before.row_version == 0 {
        write.events.push(RunEvent::Started);
    }
    if outcome.next == Next::Completed {
        write.events.push(RunEvent::Completed);
    }
    if outcome.state.is_on_lock() && outcome.verdict == Verdict::Accepted {
        write.events.push(RunEvent::Waiting);
    }
    if needs_approval(outcome) {
        write.events.push(RunEvent::Waiting);
        // It begins a wait. The notices are the hold's own, since they go to its approvers.
        write.gate_notifies = Some(false);
    }
    // A refused answer leaves the run in the wait that it was in.
    if let (Some(gate), Verdict::Accepted) = (outcome.state.human_gate(), &outcome.verdict) {
        write.events.push(RunEvent::Waiting);
        write.gate_label = gate.label.clone().map(Into::into);
        write.gate_notifies = Some(gate.notify);
        write.gate_reminds_after =
            gate.remind_after.and_then(|delay| delay.as_secs().try_into().ok());
    }
}

fn logged_errors(outcome: &Outcome, now: Timestamp) -> Vec<LoggedError> {
    let logged = |node_id: &str, error_type, message| LoggedError {
        timestamp: now.epoch_millis(),
        node_id: node_id.into(),
        error_type,
        message,
        input: None,
    };
    let refusal = match &outcome.verdict {
        Verdict::Refused(refusal) => {
            Some(logged(outcome.state.node_id(), ErrorKind::Validation, refusal.errors.join("\n")))
        }
        Verdict::Accepted => None,
    };
    let older = outcome.failures.len().saturating_sub(ERRORS_KEPT);
    let failures = outcome.failures.iter().skip(older).map(|failure| {
        let kind = match failure.kind {
            FailureKind::Handler => ErrorKind::Handler,
            FailureKind::Degradation => ErrorKind::Degradation,
        };
        logged(&failure.node_id, kind, failure.message.clone())
    });
    refusal.into_iter().chain(failures).collect()
}

fn note_write(Note { key, value, tags, version, .. }: Note) -> NoteWrite {
    NoteWrite { key, value, tags, version: narrow(version) }
}

/// The limits on a step keep all of these far below what a column holds.
fn narrow(count: impl TryInto<i32>) -> i32 {
    count.try_into().unwrap_or(i32::MAX)
}
