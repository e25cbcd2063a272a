//! Adding a step's sections to its presentation, and their record to its write.

use clew_json::Json;
use clew_prompt::{Log, Nudge};
use clew_protocol::{Actor, EntryKind, ExecutionId, Problem, Provenance, RunEvent, Timestamp};
use clew_store::RunWrite;
use clew_workflow::{Outcome, RunState, Verdict};

use super::{Briefing, journal_of, keep_journal};
use crate::{Engine, inspect::stored, presentation::Presentation};

impl Engine {
    pub(crate) async fn briefing_for(
        &self,
        owner: Actor,
        run: ExecutionId,
        state: &RunState,
        write: &RunWrite,
    ) -> Result<Briefing, Problem> {
        let mut briefing = self.briefing(owner, journal_of(state.annex(), run)?).await?;
        let journal = &briefing.journal;
        briefing.uploads = match (write.kind, &write.input) {
            _ if journal.brief_in.is_some() || !journal.setting.has_uploads => return Ok(briefing),
            (EntryKind::Start, Some(request)) => stored(request)?,
            _ => self.uploads(owner, journal).await?,
        };
        Ok(briefing)
    }
}

impl Briefing {
    /// Takes note of the turn, which will be the history entry `sequence`.
    pub(crate) fn conclude(
        &mut self,
        outcome: &mut Outcome,
        write: &mut RunWrite,
        sequence: i64,
        now: Timestamp,
    ) -> Result<Vec<Nudge>, Problem> {
        if self.journal.keeps_as_invalid(outcome) {
            let redactor = self.shelf.redactor(&self.journal.key);
            let input = write.input.as_deref().map(stored::<Json>).transpose()?;
            write.input = input.map(|input| redactor.json(input.node()).to_bytes());
            if let Verdict::Refused(refusal) = &mut outcome.verdict {
                refusal.errors.iter_mut().for_each(|error| redactor.in_place(error));
            }
            outcome.failures.iter_mut().for_each(|failure| redactor.in_place(&mut failure.message));
        }
        Ok(self.journal.conclude(outcome, &self.environment, sequence, now))
    }

    /// Has the write say that the run has begun to wait for a person, if it has.
    pub(crate) fn announce_parking(&self, write: &mut RunWrite) {
        let Some(limit) = self.journal.parked() else { return };
        write.waiting_for_person = true;
        if !write.events.contains(&RunEvent::Waiting) {
            write.events.push(RunEvent::Waiting);
        }
        write.gate_label = Some(limit.into());
        write.gate_notifies = Some(true);
    }

    /// Returns what the history row is to keep, if the step was given anything.
    pub(crate) fn furnish(
        &mut self,
        shown: &mut Presentation,
        state: &mut RunState,
        nudges: &[Nudge],
        sequence: i64,
    ) -> Result<Option<Provenance>, Problem> {
        let assembly = state
            .is_on_task()
            .then(|| self.scene(state).assemble(&shown.text, &self.uploads, nudges));
        if assembly.as_ref().is_some_and(|assembly| assembly.has_brief()) {
            self.journal.brief_in = Some(sequence);
        }
        if assembly.is_some() {
            self.journal.mark_notes_shown();
        } else if state.is_complete() {
            shown.text.extend(self.journal.parting_notes());
            shown.trailer_start = shown.text.len();
        }
        self.journal.memory_seen = self.memory.revisions();
        keep_journal(state, &self.journal)?;

        let brief_in = self.journal.brief_in;
        let says_something = |it: &clew_prompt::Assembly| {
            brief_in.is_some() || it.advice.is_some() || !it.sections.is_empty()
        };
        let Some(assembly) = assembly.filter(says_something) else { return Ok(None) };
        let (start, text) = (shown.trailer_start, assembly.text());
        shown.text.insert_str(start, &text);
        shown.trailer_start += text.len();
        let sections =
            assembly.sections.into_iter().map(|it| (it.id, it.layer, it.text.len())).collect();
        let manifest = (self.shelf.policy().log() != Log::Off).then_some(assembly.manifest);
        Ok(Some(Provenance { start, sections, brief_in, advice: assembly.advice, manifest }))
    }
}
