//! How a turn ends.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{FanOut, Hold, Note, NotesSeen, RunState};
use crate::{limits::Limit, schema::ShownSchema};

/// All that a finished turn has changed and has to say. The host commits it whole.
#[derive(Debug, Clone)]
pub struct Outcome {
    pub state: RunState,
    pub verdict: Verdict,
    pub next: Next,
    /// Whether the last answer that the node would take was invalid, and the run went on without it.
    pub gave_up: bool,
    /// To log: node failures, routed or not, and degradations.
    pub failures: Vec<Failure>,
    /// One for each notification node that was passed.
    pub notifications: Vec<Notification>,
    /// To store, in order. Each has its new version.
    pub saved_notes: Vec<Note>,
    /// To store, for [playing the turn again](super::Turn::recalling).
    pub notes_seen: NotesSeen,
    /// The run's new note, from an accepted answer.
    pub execution_note: Option<String>,
    /// To serve while the run waits on the materialize node that it has come to.
    pub bundle: Option<Bundle>,
    /// What the run has come to wait for, if that is not its agent.
    pub hold: Option<Hold>,
    /// The branches to start, if that is what it waits for.
    pub fan_out: Option<Arc<FanOut>>,
    /// The ids of the nodes that were entered, in order.
    pub path: Vec<Arc<str>>,
}

/// What became of the answer. A start, a teleport and a retry of a failed node are accepted.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Verdict {
    Accepted,
    /// Nothing was stored, and the same task is presented again.
    Refused(Refusal),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Refusal {
    /// Each names a field and its fix. Their number and their length are bounded.
    pub errors: Vec<String>,
    /// One line for each expected field. Empty when the answer must be empty.
    pub expected: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Next {
    Task(Task),
    /// The run is paused on a node that failed. The next step retries it.
    Blocked(Failure),
    Completed,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Task {
    pub directive: String,
    pub completion_condition: String,
    /// `None` when the answer must be empty.
    pub input_schema: Option<Arc<ShownSchema>>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Failure {
    pub node_id: String,
    pub kind: FailureKind,
    pub message: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FailureKind {
    /// The node could not do its job.
    Handler,
    /// The node did its job with something missing.
    Degradation,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Notification {
    pub text: String,
    pub status: String,
}

/// A turn that cannot finish. Nothing has changed, and the host drops the turn.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Abort {
    #[error(transparent)]
    Limit(#[from] Limit),
    #[error(
        "\"{target}\" is not a teleport of this workflow. Its teleports are: {}.",
        crate::text::list(available.iter().map(String::as_str))
    )]
    UnknownTeleport { target: String, available: Vec<String> },
    #[error("The start parameters are invalid. {}", .0.join(" "))]
    InvalidParameters(Vec<String>),
    #[error("The run is locked, and no teleport leads out of a lock. Send its PIN first.")]
    Locked,
    #[error(
        "The run waits on an approval, evidence, a wait or its branches, and nothing that you send \
         ends that."
    )]
    Held,
    #[error("This teleport would get round a gate. {}", .0.join(" "))]
    RoundAGate(Vec<String>),
    #[error(
        "The gate \"{gate}\" was passed for another value of \"{name}\", and from here the run would \
         go on without passing it again. Keep that value, or go back before the gate."
    )]
    Bound { gate: Arc<str>, name: Arc<str> },
    #[error(
        "This branch was given \"{name}\" by its parent, which relies on the gate \"{gate}\" for that very \
         value. Keep it."
    )]
    Given { gate: Arc<str>, name: Arc<str> },
    #[error(
        "The note \"{0}\" has been saved since a gate passed it, and this step would write over that. \
         Go back before the gate, or start a new run."
    )]
    NoteChanged(String),
    #[error("The run does not wait for such a result.")]
    NotAwaited,
    #[error("{0}")]
    UnfitRecovery(String),
    #[error("The run is complete, and takes no more steps. Start a new run.")]
    Completed,
    #[error("The workflow has no start node. Add one.")]
    NoStart,
    /// A fault of the host, never of the agent or the workflow.
    #[error("The turn was resumed without a reply that fits its request.")]
    MissingReply,
}

/// The files of one presentation. Hosts store it, so a field is never renamed.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Bundle {
    /// The one that the host supplied.
    #[serde(skip)]
    pub url: String,
    pub base_path: String,
    pub files: Vec<File>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct File {
    /// Below the base path, with `/` between its parts.
    pub path: String,
    pub content: String,
}
