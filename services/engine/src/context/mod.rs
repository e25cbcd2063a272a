//! A run's context: what each step is given, what its agent asks for, and what people decide.
//!
//! `clew-prompt` decides all of it. Its journal travels in the run's state, so the guard on a
//! step's commit covers it, and a run that has none pays nothing.

mod answer;
mod approval;
mod consult;
mod furnish;
mod inspect;
mod redact;
mod resume;
mod start;
mod steer;

use std::sync::Arc;

use clew_prompt::{Journal, Memory, Overrides, Scene, Setting, Shelf, View};
use clew_protocol::{
    Actor, Audience, ContextCommand, ContextReply, ExecutionId, Problem, StartContext, Timestamp,
};
use clew_workflow::{Environment, RunState};
use uuid::Uuid;

pub(crate) use self::resume::{Polls, sections_in};
use crate::{Engine, inspect::stored};

/// All that assembling one run's step needs from outside it.
#[derive(Clone)]
pub(crate) struct Briefing {
    pub(crate) journal: Journal,
    shelf: Arc<Shelf>,
    memory: Arc<Memory>,
    operator: Arc<Overrides>,
    /// Only while the brief is still to be sent.
    uploads: StartContext,
    owner: Actor,
    environment: Environment,
}

impl Briefing {
    fn view(&self) -> View<'_> {
        self.shelf.view(self.owner.user, self.journal.setting.project.as_deref())
    }

    fn scene<'a>(&'a self, state: &'a RunState) -> Scene<'a> {
        let Self { journal, environment, operator, memory, .. } = self;
        Scene { state, environment, journal, view: self.view(), operator, memory }
    }
}

/// Whether the run has a context, or has come to a workflow that gives it one.
pub(crate) fn has_context(state: &RunState) -> bool {
    state.annex().is_some() || state.current_workflow().is_guided()
}

/// A run that has none gets one, pinned to the empty knowledge with which it started.
pub(crate) fn journal_of(annex: Option<&str>, run: ExecutionId) -> Result<Journal, Problem> {
    let Some(annex) = annex else { return Ok(new_journal(run, 0, Setting::default())) };
    stored(annex.as_bytes())
}

/// Gives a fork the knowledge and the standing decisions of the run that it comes from.
pub(crate) fn inherit(
    fork: &mut RunState,
    id: ExecutionId,
    source: &RunState,
) -> Result<(), Problem> {
    let Some(annex) = source.annex() else { return Ok(()) };
    let journal = journal_of(Some(annex), id)?;
    keep_journal(fork, &journal.forked(id, random_key(), Timestamp::now()))
}

pub(crate) fn keep_journal(state: &mut RunState, journal: &Journal) -> Result<(), Problem> {
    state.set_annex(Some(serde_json::to_string(journal).map_err(Problem::internal)?.into()));
    Ok(())
}

fn new_journal(run: ExecutionId, generation: i64, setting: Setting) -> Journal {
    Journal::new(run, random_key(), generation, setting, Timestamp::now())
}

fn random_key() -> String {
    Uuid::new_v4().simple().to_string()
}

impl Engine {
    pub(crate) async fn context_command(
        self: &Arc<Self>,
        actor: Actor,
        audience: &Audience,
        command: ContextCommand,
    ) -> Result<ContextReply, Problem> {
        Ok(match command {
            ContextCommand::Consult { run, request } => {
                ContextReply::Consulted(self.consult(actor, run, request).await?)
            }
            ContextCommand::Inspect { run, step, oversees, governs } => {
                ContextReply::Step(Box::new(
                    self.step_record(self.owner(actor, run, oversees).await?, run, step, governs)
                        .await?,
                ))
            }
            ContextCommand::Preview(request) => {
                ContextReply::Preview(Box::new(self.preview(actor, audience, *request).await?))
            }
            ContextCommand::Decisions { run, oversees } => ContextReply::Decisions(
                self.decisions_of(actor, self.owner(actor, run, oversees).await?, run).await?,
            ),
            ContextCommand::Steer { run, steering, oversees } => {
                let owner = self.owner(actor, run, oversees).await?;
                self.steer(actor, owner, run, steering).await?;
                ContextReply::Decisions(self.decisions_of(actor, owner, run).await?)
            }
        })
    }

    /// Whom to read the run as: its owner if the actor oversees all runs, and else the actor.
    async fn owner(
        &self,
        actor: Actor,
        run: ExecutionId,
        oversees: bool,
    ) -> Result<Actor, Problem> {
        if !oversees {
            return Ok(actor);
        }
        let owner = self.store.tenant(actor.tenant).await?.run_owner(run).await?;
        Ok(Actor { user: owner.ok_or_else(|| Problem::run_not_found(run))?, ..actor })
    }

    /// It reads the database only for what this process has not cached.
    async fn briefing(&self, owner: Actor, journal: Journal) -> Result<Briefing, Problem> {
        Ok(Briefing {
            shelf: self.library.shelf(owner.tenant, journal.generation).await?,
            memory: self
                .library
                .memory(owner, &journal.setting.thread, journal.memory_seen)
                .await?,
            operator: Arc::clone(self.library.prompts().operator()),
            uploads: StartContext::default(),
            environment: self.environment(owner, journal.run),
            journal,
            owner,
        })
    }

    async fn uploads(&self, owner: Actor, journal: &Journal) -> Result<StartContext, Problem> {
        if !journal.setting.has_uploads {
            return Ok(StartContext::default());
        }
        let start = self.store.tenant(owner.tenant).await?.kept_input(journal.origin, 1).await?;
        Ok(start.as_deref().map(stored).transpose()?.unwrap_or_default())
    }
}
