//! What happens to an answer before its turn, and to a message before it leaves.

use clew_briefing::Journal;
use clew_json::Json;
use clew_protocol::{ExecutionId, Result, RunAccess, Timestamp};
use clew_runtime::{offload, offload_if_large};
use clew_workflow::{Request, RunState, Terms};

use super::{journal_of, reader};
use crate::Engine;

/// Searching a text for secrets takes about this many times as long as parsing it.
const SCREENING_COST: usize = 8;

/// An answer as it will be stored, and the journal that has taken note of it.
pub(crate) struct Screened {
    pub(crate) journal: Box<Journal>,
    pub(crate) input: Option<Json>,
    pub(crate) terms: Option<Terms>,
}

impl Engine {
    /// Refuses any step on a run that is parked. `input` is `None` for a teleport or a PIN.
    pub(crate) async fn screen(
        &self,
        access: RunAccess,
        state: &RunState,
        input: Option<Json>,
    ) -> Result<Screened> {
        let mut journal = Box::new(journal_of(state, access.run)?);
        if let Some(refusal) = journal.refusal_while_parked() {
            return Err(refusal.with_details([self.where_to_decide(access.run)]));
        }
        access.claim.into_iter().for_each(|claim| journal.begin_no_sooner_than(claim.since));
        let Some(mut input) = input else {
            return Ok(Screened { journal, input: None, terms: None });
        };
        let shelf = self.knowledge.shelf(access.tenant(), journal.generation).await?;
        let state = state.clone();
        let bytes = match Journal::may_be_slow_to_screen(&state, &shelf) {
            true => usize::MAX,
            false => input.footprint() * SCREENING_COST,
        };
        offload_if_large(bytes, move || {
            let project = journal.setting.project.clone();
            let view = shelf.view(reader(access), project.as_deref());
            let terms = journal.screen(&state, view, &mut input, Timestamp::now())?;
            Ok(Screened { journal, input: Some(input), terms: Some(terms) })
        })
        .await?
    }

    pub(crate) fn where_to_decide(&self, run: ExecutionId) -> String {
        format!("Give the person this link: {}/runs/{run}/decisions", self.public_url)
    }

    /// Takes out of a text for a person's channels the secrets that an answer may have put into it.
    pub(crate) async fn redact_request(
        &self,
        access: RunAccess,
        state: &RunState,
        mut request: Request,
    ) -> Result<Request> {
        let text = match &mut request {
            Request::Notify(message) => &mut message.text,
            Request::Lock { reason } => reason,
            _ => return Ok(request),
        };
        let journal = journal_of(state, access.run)?;
        let shelf = self.knowledge.shelf(access.tenant(), journal.generation).await?;
        let (redactor, raw) = (shelf.redactor(&journal.key), std::mem::take(text));
        *text = offload(move || redactor.markup(&raw)).await?;
        Ok(request)
    }
}
