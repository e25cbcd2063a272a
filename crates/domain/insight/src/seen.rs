//! A run in a list, as its viewer may see it.

use clew_privacy::Redactor;
use clew_protocol::{Actor, RunInNeed, TaskIdentity};
use clew_store::{LineFilter, RunLine, Text};

#[derive(Debug)]
pub struct Seen {
    pub(crate) viewer: Actor,
    pub line: RunLine,
    /// Those that it has of its title, its note and its task's first line, in that order.
    names: Vec<String>,
    has_task: bool,
}

impl Seen {
    pub(crate) fn new(viewer: Actor, mut line: RunLine) -> Self {
        let identity = line.task_identity.take();
        let identity = identity.and_then(|json| serde_json::from_slice::<TaskIdentity>(&json).ok());
        let has_task = line.task.is_some();
        let texts = [line.note.take(), line.task.take()].into_iter().flatten().map(|Text(it)| it);
        let names = identity.map(|it| it.title).into_iter().chain(texts);
        Self { viewer, names: names.filter(|it| !it.is_empty()).collect(), has_task, line }
    }

    pub fn name(&self) -> Option<&str> {
        self.names.first().map(String::as_str)
    }

    /// Its note, if it is named by its title.
    pub fn label(&self) -> Option<&str> {
        let has_both = self.names.len() - usize::from(self.has_task) == 2;
        self.names.get(1).filter(|_| has_both).map(String::as_str)
    }

    pub fn is_own(&self) -> bool {
        self.line.owner == self.viewer.user
    }

    pub fn is_live(&self) -> bool {
        self.line.status.is_live()
    }

    pub fn in_need(&self) -> Option<RunInNeed> {
        Some(RunInNeed {
            execution_id: self.line.id,
            concern: self.line.concern?,
            name: self.name().map(Into::into),
            workflow_slug: self.line.workflow_slug.clone(),
            owner_handle: self.line.owner_handle.clone(),
            node_id: self.line.node_id.clone(),
            updated_at: self.line.updated_at,
        })
    }

    pub(crate) fn needs_redacting(&self) -> bool {
        !self.is_own() && !self.names.is_empty()
    }

    pub(crate) fn redact(&mut self, redactor: &Redactor) {
        self.names.iter_mut().for_each(|text| redactor.in_place(text));
    }

    /// Whether what the viewer may see of it matches the search. If the rest counted too, a secret
    /// could be found out letter by letter.
    pub(crate) fn matches(&self, filter: &LineFilter<'_>) -> bool {
        let Some(search) = filter.search.map(str::to_lowercase) else { return true };
        filter.end_of_id().is_some_and(|end| self.line.id.uuid().as_bytes().ends_with(&end))
            || self.names.iter().any(|name| name.to_lowercase().contains(&search))
    }
}
