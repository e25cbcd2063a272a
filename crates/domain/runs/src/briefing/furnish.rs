//! Adding a step's sections to its presentation, and their record to its write.

use clew_briefing::{Journal, Log, Nudge};
use clew_json::Json;
use clew_protocol::{
    EntryKind, Layer, Presentation, Result, RunAccess, Section, Timestamp, stored,
};
use clew_store::{GateNotice, RunWrite};
use clew_workflow::{Outcome, RunState, Verdict};

use super::{Briefing, keep_journal};
use crate::{Engine, receipt::Provenance};

impl Engine {
    pub(crate) async fn briefing_for(
        &self,
        access: RunAccess,
        journal: Journal,
        write: &RunWrite,
    ) -> Result<Briefing> {
        let mut briefing = self.briefing(access, journal).await?;
        let journal = &briefing.journal;
        briefing.uploads = match (write.entry.kind, &write.entry.input) {
            _ if journal.brief_in.is_some() || !journal.setting.has_uploads => return Ok(briefing),
            (EntryKind::Start, Some(request)) => stored(request)?,
            _ => self.uploads(access, journal).await?,
        };
        Ok(briefing)
    }
}

impl Briefing {
    /// For an answer that is kept as an invalid output. Its secrets go before anything quotes it.
    pub(crate) fn redact_refused(&self, outcome: &mut Outcome, write: &mut RunWrite) -> Result<()> {
        let redactor = self.shelf.redactor(&self.journal.key);
        let input: Option<Json> = write.entry.input.take().map(stored).transpose()?;
        write.entry.input = input.map(|input| redactor.json(input.node()).to_bytes());
        if let Verdict::Refused(refusal) = &mut outcome.verdict {
            refusal.errors.iter_mut().for_each(|error| redactor.in_place(error));
        }
        outcome.failures.iter_mut().for_each(|failure| redactor.in_place(&mut failure.message));
        Ok(())
    }

    /// Takes note of the turn, which will be the history entry `sequence`.
    pub(crate) fn conclude(
        &mut self,
        outcome: &Outcome,
        sequence: i64,
        now: Timestamp,
    ) -> Vec<Nudge> {
        self.journal.conclude(outcome, &self.environment, sequence, now)
    }

    /// Has the write say that the run has begun to wait for a person, if it has.
    pub(crate) fn announce_parking(&self, write: &mut RunWrite) {
        let Some(limit) = self.journal.parked() else { return };
        write.begin_wait(GateNotice {
            label: Some(limit.into()),
            notifies: true,
            is_parked: true,
            ..GateNotice::default()
        });
    }

    /// Returns what the history row is to keep, if the step was given anything.
    pub(crate) fn furnish(
        &mut self,
        shown: &mut Presentation,
        state: &mut RunState,
        nudges: &[Nudge],
        sequence: i64,
    ) -> Result<Option<Provenance>> {
        let assembly = state
            .is_on_task()
            .then(|| self.scene(state).assemble(&shown.text(), &self.uploads, nudges));
        if assembly.as_ref().is_some_and(|assembly| assembly.has_brief()) {
            self.journal.brief_in = Some(sequence);
        }
        if assembly.is_some() {
            self.journal.mark_notes_shown();
        } else if state.is_complete() {
            let section = |text| Section { id: "decisions".into(), layer: Layer::Volatile, text };
            shown.content.sections.extend(self.journal.parting_notes().map(section));
        }
        self.journal.memory_seen = self.memory.revisions();
        keep_journal(state, &self.journal)?;

        let brief_in = self.journal.brief_in;
        let says_something = |it: &clew_briefing::Assembly| {
            brief_in.is_some() || it.advice.is_some() || !it.sections.is_empty()
        };
        let Some(assembly) = assembly.filter(says_something) else { return Ok(None) };
        let knowledge_key = assembly.knowledge_key();
        shown.content.sections = assembly.sections;
        shown.open.iter_mut().for_each(|open| open.advice.clone_from(&assembly.advice));
        let manifest = (self.shelf.policy().log() != Log::Off).then_some(assembly.manifest);
        Ok(Some(Provenance { brief_in, advice: assembly.advice, manifest, knowledge_key }))
    }
}
