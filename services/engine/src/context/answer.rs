//! What happens to an answer before its turn, and to a message before it leaves.

use clew_json::Json;
use clew_protocol::{Actor, ExecutionId, Problem, Timestamp};
use clew_runtime::offload;
use clew_workflow::{Environment, Request, RunState, Terms, Turn};

use super::{journal_of, keep_journal};
use crate::{Engine, run::Run};

/// An answer as it will be stored, with the run that is ready to take it.
pub(crate) struct Screened {
    state: RunState,
    input: Json,
    terms: Terms,
    pub(crate) json: Vec<u8>,
}

impl Screened {
    /// For the history, unless they are the usual ones.
    pub(crate) fn stored_terms(&self) -> Option<Vec<u8>> {
        serde_json::to_vec(&self.terms).ok().filter(|_| self.terms != Terms::default())
    }

    pub(crate) fn turn(&self, environment: Environment) -> Turn {
        Turn::answer(self.state.clone(), self.input.clone(), environment).under(self.terms.clone())
    }
}

impl Engine {
    /// Refuses any step on a run that is parked. `input` is `None` for a teleport or a PIN.
    pub(crate) async fn screen(
        &self,
        actor: Actor,
        run: &Run,
        input: Option<Json>,
    ) -> Result<Option<Screened>, Problem> {
        let mut journal = journal_of(run.state.annex(), run.head.id)?;
        if let Some(refusal) = journal.refusal_while_parked() {
            return Err(refusal.with_details([self.where_to_decide(run.head.id)]));
        }
        let Some(mut input) = input else { return Ok(None) };
        let shelf = self.library.shelf(actor.tenant, journal.generation).await?;
        let mut state = run.state.clone();
        offload(move || {
            let project = journal.setting.project.clone();
            let view = shelf.view(actor.user, project.as_deref());
            let terms = journal.screen(&state, view, &mut input, Timestamp::now())?;
            keep_journal(&mut state, &journal)?;
            let json = input.to_bytes();
            Ok(Some(Screened { state, input, terms, json }))
        })
        .await?
    }

    pub(super) fn where_to_decide(&self, run: ExecutionId) -> String {
        format!("Give the person this link: {}/runs/{run}/decisions", self.public_url)
    }

    /// Text for a person's channels, without the secrets that an answer may have put into it.
    pub(crate) async fn redact_outbound(
        &self,
        actor: Actor,
        run: ExecutionId,
        annex: Option<&str>,
        text: String,
    ) -> Result<String, Problem> {
        let journal = journal_of(annex, run)?;
        let redactor =
            self.library.shelf(actor.tenant, journal.generation).await?.redactor(&journal.key);
        offload(move || redactor.markup(&text)).await
    }

    pub(crate) async fn redact_request(
        &self,
        actor: Actor,
        run: ExecutionId,
        annex: Option<&str>,
        mut request: Request,
    ) -> Result<Request, Problem> {
        let text = match &mut request {
            Request::Notify(message) => &mut message.text,
            Request::Lock { reason } => reason,
            _ => return Ok(request),
        };
        *text = self.redact_outbound(actor, run, annex, std::mem::take(text)).await?;
        Ok(request)
    }
}
