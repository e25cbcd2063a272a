//! What the host gives a turn, and what a turn asks of its host.

use std::{sync::Arc, time::Duration};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{Lineage, RunFacts, WorkflowFacts};
use crate::{
    definition::{Attachment, Format, Workflow},
    outside::Outside,
    scope::TASK,
};

/// A compiled workflow with the host's opaque ids for it.
#[derive(Debug, Clone)]
pub struct Program {
    pub workflow_id: Arc<str>,
    pub version_id: Arc<str>,
    pub workflow: Arc<Workflow>,
}

/// The facts about a run that only its host knows.
#[derive(Debug, Clone)]
pub struct Environment {
    pub execution_id: String,
    pub user_id: String,
    pub run_url: String,
    /// The time of this step, in milliseconds since the Unix epoch.
    pub now_ms: i64,
}

/// What a run is started with. None of it is ever rendered as a template.
#[derive(Debug, Clone, Default)]
pub struct Launch {
    /// The request in words, which templates and conditions read as `task`.
    pub task: Option<String>,
    pub parameters: Map<String, Value>,
    /// What of these an event has brought.
    pub outside: Option<Outside>,
    /// Only a branch has one. Its `parameters` may be any of its variables.
    pub lineage: Option<Lineage>,
}

impl Launch {
    pub(super) fn into_variables(self, workflow: &Workflow) -> Map<String, Value> {
        let task = self.task.filter(|_| !workflow.has_global(TASK));
        task.map(|task| (TASK.to_owned(), task.into())).into_iter().chain(self.parameters).collect()
    }
}

/// Something that a turn needs. Each kind has the [`Reply`] of the same name.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Request {
    /// The run owner's note with this key.
    Note { key: String },
    /// The owner's most recently updated notes, newest first. The tag matches exactly, and the key
    /// as a literal substring in any case.
    SearchNotes { tag: Option<String>, key_contains: Option<String>, limit: usize },
    /// How much of the owner's room for notes is in use.
    NoteUsage,
    /// A workflow to run as a child, with a fresh execution id: this version of it, or with none,
    /// the one that the name means now.
    Subgraph { graph_id: String, version_id: Option<Arc<str>> },
    /// `name`, `owner/name` or `@owner/name`, as written. Behind a gate, one that the run has not
    /// pinned counts `only_if_unchanged` since the run began.
    Playbook { reference: String, only_if_unchanged: bool },
    /// The owner's run with this id, which may be no id at all.
    Run { id: String },
    /// The workflow that this name or id means to the owner.
    Workflow { name: String },
    /// Send this to the owner. It is asked once for each visit to the node.
    Notify(Box<Message>),
    /// Make a lock, and send its PIN to the owner.
    Lock { reason: String },
    /// A new URL, at which the host will serve the outcome's [`Bundle`](super::Bundle).
    BundleUrl,
}

#[derive(Debug)]
pub enum Reply {
    Note(Option<Note>),
    Notes(Vec<Note>),
    NoteUsage {
        used_bytes: u64,
        limit_bytes: u64,
    },
    /// The error says why the workflow cannot be run, in words for the agent.
    Subgraph(Result<Child, String>),
    Playbook(Option<Playbook>),
    Run(Option<RunFacts>),
    Workflow(Option<WorkflowFacts>),
    /// One for each channel that was tried, so none if the owner has no channel for it.
    Notify(Vec<Delivery>),
    /// The error says why there is no lock, in words for the agent.
    Lock(Result<(), String>),
    BundleUrl(String),
    /// For a note or a playbook that is there, but cannot be read however often it is tried.
    Unreadable,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Message {
    /// With its substituted values escaped for `format`.
    pub text: String,
    pub format: Format,
    pub silent: bool,
    pub attachment: Option<Arc<Attachment>>,
    /// In place of an attachment.
    pub picture: Option<super::Picture>,
    pub recipient: Recipient,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Recipient {
    AllChannels,
    Telegram { chat_id: Option<String>, timeout: Option<Duration>, reply_markup: Option<Value> },
}

#[derive(Debug, Clone)]
pub struct Delivery {
    pub channel: String,
    pub result: Result<(), DeliveryError>,
}

#[derive(Debug, Clone)]
pub struct DeliveryError {
    pub kind: String,
    pub message: String,
}

#[derive(Debug, Clone)]
pub struct Child {
    pub program: Program,
    pub execution_id: String,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Playbook {
    pub text: String,
    /// Only the run owner's own playbook is rendered as a template.
    pub own: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Note {
    pub key: String,
    pub value: String,
    pub tags: Vec<String>,
    /// Counts from 1.
    pub version: u32,
    /// In milliseconds since the Unix epoch, as is `updated_at`.
    pub created_at: i64,
    pub updated_at: i64,
}

impl Note {
    /// Whether a search with these terms finds the note.
    pub(crate) fn matches(&self, tag: Option<&str>, key_contains: Option<&str>) -> bool {
        tag.is_none_or(|tag| self.tags.iter().any(|own| own == tag))
            && key_contains
                .is_none_or(|part| self.key.to_lowercase().contains(&part.to_lowercase()))
    }
}

/// Hosts store it with the answer, so that the turn can be played again.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Terms {
    /// If the answer is refused, the node takes its `invalid` output, if it has one.
    pub is_last_try: bool,
    /// The step reached a limit, and its result says so.
    pub is_incomplete: bool,
    /// The required standards that the answer breaks. It is kept, and the work goes back.
    pub violations: Vec<String>,
    /// Refuses the answer, whatever it is.
    pub objection: Option<String>,
}
