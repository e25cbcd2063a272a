//! A run's briefing: what each step is given, what its agent asks for, and what people decide.
//!
//! `clew-briefing` decides all of it. Its journal travels in the run's state, so the guard on a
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

use clew_briefing::{Journal, Memory, Overrides, Scene, Setting, Shelf, View};
use clew_protocol::{
    ExecutionId, Problem, Result, RunAccess, StartContext, Timestamp, UserId, stored,
};
use clew_workflow::{Environment, RunState};
use serde_json::value::RawValue;
use uuid::Uuid;

pub(crate) use self::redact::redact_texts;
use crate::Engine;

/// All that assembling one run's step needs from outside it.
#[derive(Clone)]
pub(crate) struct Briefing {
    pub(crate) journal: Journal,
    shelf: Arc<Shelf>,
    memory: Arc<Memory>,
    operator: Arc<Overrides>,
    /// Only while the brief is still to be sent.
    uploads: StartContext,
    access: RunAccess,
    /// Whose personal knowledge it draws on.
    reader: UserId,
    environment: Environment,
}

impl Briefing {
    /// For a step that a hosted agent will see.
    pub(crate) fn withhold_personal(&mut self) {
        (self.memory, self.reader) = (Arc::new(Memory::withheld()), nobody());
    }

    fn view(&self) -> View<'_> {
        self.shelf.view(self.reader, self.journal.setting.project.as_deref())
    }

    fn scene<'a>(&'a self, state: &'a RunState) -> Scene<'a> {
        let Self { journal, environment, operator, memory, .. } = self;
        Scene { state, environment, journal, view: self.view(), operator, memory }
    }
}

/// A hosted agent gets what the organization shares, and nothing that is one person's own.
fn reader(access: RunAccess) -> UserId {
    if access.claim.is_some() { nobody() } else { access.owner }
}

fn nobody() -> UserId {
    Uuid::nil().into()
}

/// Whether the run has a journal, or has come to a workflow that gives it one.
pub(crate) fn has_journal(state: &RunState) -> bool {
    state.annex().is_some()
        || state.current_workflow().is_guided()
        || (state.is_branch() && state.redacts_answers())
}

/// A run that has none gets one, pinned to the empty knowledge with which it started.
pub(crate) fn journal_of(state: &RunState, run: ExecutionId) -> Result<Journal> {
    let Some(annex) = state.annex() else { return Ok(new_journal(run, 0, Setting::default())) };
    stored(annex.get())
}

/// Gives a fork the knowledge and the standing decisions of the run that it comes from.
pub(crate) fn inherit(fork: &mut RunState, id: ExecutionId, source: &RunState) -> Result<()> {
    if source.annex().is_none() {
        return Ok(());
    }
    let journal = journal_of(source, id)?;
    keep_journal(fork, &journal.forked(id, random_key(), Timestamp::now()))
}

pub(crate) fn keep_journal(state: &mut RunState, journal: &Journal) -> Result<()> {
    state.set_annex(Some(annex_of(journal)?));
    Ok(())
}

fn annex_of(journal: &Journal) -> Result<Arc<RawValue>> {
    serde_json::value::to_raw_value(journal).map(Into::into).map_err(Problem::internal)
}

fn new_journal(run: ExecutionId, generation: i64, setting: Setting) -> Journal {
    Journal::new(run, random_key(), generation, setting, Timestamp::now())
}

fn random_key() -> String {
    Uuid::new_v4().simple().to_string()
}

impl Engine {
    /// It reads the database only for what this process has not cached.
    async fn briefing(&self, access: RunAccess, journal: Journal) -> Result<Briefing> {
        Ok(Briefing {
            shelf: self.knowledge.shelf(access.tenant(), journal.generation).await?,
            memory: self
                .knowledge
                .memory(access.for_owner(), &journal.setting.thread, journal.memory_seen)
                .await?,
            operator: Arc::clone(self.knowledge.prompts().operator()),
            uploads: StartContext::default(),
            environment: self.environment(access),
            reader: access.owner,
            journal,
            access,
        })
    }

    async fn uploads(&self, access: RunAccess, journal: &Journal) -> Result<StartContext> {
        if !journal.setting.has_uploads {
            return Ok(StartContext::default());
        }
        let start = self.store.tenant(access.tenant()).await?.kept_input(journal.origin, 1).await?;
        Ok(start.as_deref().map(stored).transpose()?.unwrap_or_default())
    }
}
