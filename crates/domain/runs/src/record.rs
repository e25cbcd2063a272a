//! From what the interpreter decided to the one write that stores it.

use clew_protocol::{
    AttemptId, ClaimEnding, Content, EntryOutcome, ErrorKind, LoggedError, OpenAttempt,
    Presentation, Result, RunAccess, RunEvent, Timestamp,
};
use clew_store::{GateNotice, NewBundle, NoteWrite, RunPosition, RunWrite};
use clew_workflow::{Awaited, FailureKind, Next, Note, Outcome, Verdict};
use serde_json::json;

use crate::{
    amend::store_state,
    branches::hand_to_parent,
    briefing::Briefing,
    files::new_bundle,
    hosted::Route,
    receipt::{self, Borrowed, Dictionaries, KeptTexts},
    run::{Head, Run},
};

/// Of one turn, which a loop could fill with thousands.
pub(crate) const ERRORS_KEPT: usize = 100;
/// Of an answer that was refused. Nothing but a person or the agent reads it again.
const REFUSED_BYTES_KEPT: usize = 16 * 1024;

/// A finished turn, ready to commit.
pub(crate) struct Record {
    pub(crate) write: Box<RunWrite>,
    pub(crate) notes: Vec<NoteWrite>,
    pub(crate) bundle: Option<NewBundle>,
    pub(crate) presentation: Box<Presentation>,
    pub(crate) run: Run,
    pub(crate) dictionary: Option<Borrowed>,
    /// If the claim that took the turn ends with it.
    pub(crate) claim_ending: Option<ClaimEnding>,
}

impl Record {
    pub(crate) fn new(
        (access, before): (RunAccess, Head),
        (dictionaries, mut kept): (Dictionaries, KeptTexts),
        mut write: Box<RunWrite>,
        mut outcome: Outcome,
        content: Content,
        mut briefing: Option<Box<Briefing>>,
        route: Option<Route>,
    ) -> Result<Self> {
        let (sequence, now) = (before.row_version + 1, Timestamp::now());
        let is_paused = !matches!(outcome.next, Next::Completed);
        let attempt = is_paused.then(|| AttemptId::presented_at(sequence));
        let nudges = briefing.as_mut().map(|it| it.conclude(&outcome, sequence, now));
        let errors = logged_errors(&outcome, now);

        write.position = RunPosition {
            revision: before.revision + 1,
            // A failed run keeps its node, as a stopped one does. The view `runs` knows it by that.
            node_id: (is_paused || outcome.state.has_failed())
                .then(|| outcome.state.node_id().into()),
            attempt_id: attempt,
            waiting_for_person: outcome.state.human_gate().is_some(),
        };
        write.entry.path = outcome.path.iter().map(|id| id.to_string()).collect();
        write.entry.outcome = match (&outcome.verdict, &outcome.next) {
            (Verdict::Refused(_), _) => EntryOutcome::Refused,
            (_, Next::Blocked(_)) => EntryOutcome::Failed,
            _ => EntryOutcome::Accepted,
        };
        if write.entry.outcome == EntryOutcome::Refused {
            write.entry.input = write.entry.input.take().map(only_its_start);
        }
        write.log_errors(&errors)?;
        outcome.execution_note.iter().for_each(|note| write.set_note(note));
        announce(&mut write, before, &outcome);

        let open = attempt.map(|id| OpenAttempt {
            id,
            node_id: outcome.state.node_id().into(),
            outcome: write.entry.outcome,
            errors: errors.iter().flat_map(|error| error.message.lines()).map(Into::into).collect(),
            advice: None,
        });
        let mut presentation = Box::new(Presentation { run: access.run, open, content });
        let mut provenance = None;
        if let Some((mut briefing, nudges)) = briefing.zip(nudges) {
            briefing.announce_parking(&mut write);
            provenance =
                briefing.furnish(&mut presentation, &mut outcome.state, &nudges, sequence)?;
        }
        let (aside, claim_ending) = route.map(|it| it.apply(&mut write)).unwrap_or_default();
        presentation.content.aside = aside;
        hand_to_parent(&mut write, &outcome.state)?;
        let (content, provenance) = (&presentation.content, provenance.as_ref());
        let dictionary =
            dictionaries.borrow((access, &mut write), &outcome.state, content, provenance)?;
        let borrowed = dictionary.as_ref().map(|it| &*it.dictionary);
        receipt::write((&mut write.entry, sequence), content, provenance, borrowed, &mut kept)?;
        store_state(&mut write, &mut outcome.state);

        let RunPosition { revision, waiting_for_person, .. } = write.position;
        let routing = write.routing();
        let head = Head {
            row_version: sequence,
            revision,
            attempt,
            waiting_for_person,
            routing,
            ..before
        };
        let notes = outcome.saved_notes.into_iter().map(note_write).collect();
        let bundle = outcome.bundle.zip(attempt);
        let bundle = bundle.map(|(bundle, attempt)| new_bundle(&bundle, attempt)).transpose()?;
        let run = Run { head, state: outcome.state, kept };
        Ok(Self { write, notes, bundle, presentation, run, dictionary, claim_ending })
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

fn announce(write: &mut RunWrite, before: Head, outcome: &Outcome) {
    if before.row_version == 0 {
        write.announce(RunEvent::Started);
    }
    if outcome.next == Next::Completed {
        write.announce(RunEvent::Completed);
    }
    if outcome.state.is_on_lock() && outcome.verdict == Verdict::Accepted {
        write.announce(RunEvent::Waiting);
    }
    if outcome.hold.as_ref().is_some_and(|hold| matches!(hold.awaited, Awaited::Approval { .. })) {
        // The notices are the hold's own, since they go to its approvers.
        write.begin_wait(GateNotice::default());
    }
    // A refused answer leaves the run in the wait that it was in.
    if let (Some(gate), Verdict::Accepted) = (outcome.state.human_gate(), &outcome.verdict) {
        write.begin_wait(GateNotice {
            label: gate.label.clone().map(Into::into),
            notifies: gate.notify,
            reminds_after_seconds: gate.remind_after.and_then(|it| it.as_secs().try_into().ok()),
            is_parked: false,
        });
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
    NoteWrite { key, value, tags, version: version.try_into().unwrap_or(i32::MAX) }
}
