//! Showing a step again, to an agent that may have lost all that it was told.

use clew_briefing::Nudge;
use clew_protocol::{AttemptId, Content, Layer, Problem, Result, RunAccess, Section};

use super::journal_of;
use crate::{Engine, receipt::Provenance};

const POLLS_BEFORE_NUDGE: u32 = 5;
const RETRY_AFTER_SECONDS: u32 = 30;

impl Engine {
    /// Adds to the open step the run's brief, exactly as that was first sent, and
    /// what is new.
    pub(crate) async fn refresh(
        &self,
        access: RunAccess,
        attempt: AttemptId,
        content: &mut Content,
        provenance: Option<Provenance>,
    ) -> Result<()> {
        let brief_in = provenance.as_ref().and_then(|provenance| provenance.brief_in);
        if let Some(entry) = brief_in.filter(|entry| *entry != attempt.sequence()) {
            let first = self.receipt(access, entry).await?.presentation.content.sections;
            content.sections.splice(..0, first.into_iter().filter(|it| it.layer == Layer::Brief));
        }
        let text = self.knowledge.news(access.for_owner(), access.run).await?;
        if provenance.is_some()
            && self.polls.count(attempt, Nudge::Polling) == POLLS_BEFORE_NUDGE
            && let Some(nudge) = self.nudge(access, Nudge::Polling).await?
        {
            content.trailer.nudge = Some(format!(
                "\n\n## Take note\n\n{nudge}\nretryAfter: {RETRY_AFTER_SECONDS} seconds"
            ));
        }
        let news = Section { id: "news".into(), layer: Layer::Volatile, text };
        content.sections.extend(Some(news).filter(|news| !news.text.is_empty()));
        Ok(())
    }

    /// Adds to the refusal of an old attempt, the first time, if the run has a journal.
    pub(crate) async fn with_stale_nudge(
        &self,
        access: RunAccess,
        current: Option<AttemptId>,
        refusal: Problem,
    ) -> Problem {
        if current.is_none_or(|attempt| self.polls.count(attempt, Nudge::StaleStep) > 1) {
            return refusal;
        }
        let nudge = self.nudge(access, Nudge::StaleStep).await;
        refusal.with_details(nudge.unwrap_or_default())
    }

    async fn nudge(&self, access: RunAccess, nudge: Nudge) -> Result<Option<String>> {
        let state = self.load(access).await?.state;
        let journal = journal_of(&state, access.run)?;
        if journal.brief_in.is_none() {
            return Ok(None);
        }
        let briefing = self.briefing(access, journal).await?;
        Ok(Some(briefing.scene(&state).texts().nudge(nudge)).filter(|text| !text.is_empty()))
    }
}
