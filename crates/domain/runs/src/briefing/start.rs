//! What a start says about its surroundings, and the journal that it opens.

use std::sync::Arc;

use clew_briefing::{Journal, Setting, admit};
use clew_protocol::{Actor, Audience, ExecutionId, Result, StartContext, TaskScope};
use clew_runtime::offload;
use clew_store::KnowledgeState;
use clew_workflow::Workflow;
use serde_json::value::RawValue;

use super::{annex_of, new_journal, random_key};
use crate::Engine;

impl Engine {
    /// Checked, and with its secrets taken out.
    pub(crate) async fn admit_context(
        &self,
        actor: Actor,
        mut context: StartContext,
    ) -> Result<StartContext> {
        if context == StartContext::default() {
            return Ok(context);
        }
        let (_, shelf) = self.knowledge.current_shelf(actor).await?;
        offload(move || {
            admit(&mut context, &shelf, &shelf.redactor(&random_key())).map(|()| context)
        })
        .await?
    }

    /// The annex of a new run. `None` if nothing could add to its steps.
    pub(crate) async fn first_annex(
        &self,
        (actor, audience): (Actor, &Audience),
        run: ExecutionId,
        workflow: &Workflow,
        (context, scope): (&StartContext, Option<&TaskScope>),
        KnowledgeState { generation, has_memory }: KnowledgeState,
    ) -> Result<Option<Arc<RawValue>>> {
        if generation == 0
            && !has_memory
            && !workflow.is_guided()
            && *context == StartContext::default()
        {
            return Ok(None);
        }
        let journal =
            Box::pin(self.first_journal((actor, audience), run, (context, scope), generation));
        annex_of(&journal.await?).map(Some)
    }

    pub(super) async fn first_journal(
        &self,
        (actor, audience): (Actor, &Audience),
        run: ExecutionId,
        (context, scope): (&StartContext, Option<&TaskScope>),
        generation: i64,
    ) -> Result<Journal> {
        let shelf = self.knowledge.shelf(actor.tenant, generation).await?;
        let mut setting =
            Setting::new(context, audience, shelf.view(actor.user, context.project.as_deref()));
        scope.into_iter().for_each(|scope| setting.widen(scope));
        let memory = self.knowledge.fresh_memory(actor, &setting.thread).await?;
        let mut journal = new_journal(run, generation, setting);
        journal.memory_seen = memory.revisions();
        Ok(journal)
    }
}
