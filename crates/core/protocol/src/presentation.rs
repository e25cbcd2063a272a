//! A step as a value. Agents get it as text, programs as JSON, and people as a page.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Advice, AttemptId, EntryOutcome, ExecutionId, LiveBranches, PoolName, Section};

/// Where a call has left a run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Presentation {
    pub run: ExecutionId,
    /// `None` once the run is complete.
    pub open: Option<OpenAttempt>,
    pub content: Content,
}

/// The attempt that a run waits on, and how the run came to it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OpenAttempt {
    pub id: AttemptId,
    pub node_id: String,
    pub outcome: EntryOutcome,
    pub errors: Vec<String>,
    pub advice: Option<Advice>,
}

/// All that an agent is told beside the ids. Receipts store it, so nothing in it is ever renamed,
/// and a new field needs a default.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Content {
    pub wording: Wording,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notifications: Vec<Notification>,
    pub ask: Ask,
    /// The run's prompts, knowledge, memory and decisions.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sections: Vec<Section>,
    #[serde(default)]
    pub trailer: Trailer,
    /// Shown in place of the step, to a caller who may not answer it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub aside: Option<Aside>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Aside {
    /// The caller's claim has ended with this answer.
    Released,
    /// The step is for this pool's agents.
    Pool(PoolName),
}

/// Which words make a step into text. A replay must give the same bytes as the first answer, so the
/// words of a variant never change: new words take a new variant, which becomes the default.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Wording {
    #[default]
    V1,
    /// Of a receipt that was stored as text: all before its sections, and its trailer unless that
    /// has been brought up to date.
    Verbatim { opening: String, trailer: Option<String> },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Notification {
    pub text: String,
    pub status: String,
}

/// What the agent is to do.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Ask {
    Answer {
        directive: String,
        criteria: String,
        /// As it is shown. Without one, the answer is `{}`.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        schema: Option<Arc<str>>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        refused: Option<RefusedAnswer>,
    },
    /// The run is at a gate or a wait, which something else ends.
    Wait { directive: String, criteria: String },
    /// A node has failed, and an empty answer tries it again.
    Retry { node: String, failure: String },
    /// The run is complete.
    Conclude { next_actions: Vec<String>, live_parent: Option<ExecutionId> },
    /// The run has ended as failed, at this node.
    Fail { node: String, next_actions: Vec<String>, live_parent: Option<ExecutionId> },
}

impl Default for Ask {
    fn default() -> Self {
        Self::Conclude { next_actions: Vec::new(), live_parent: None }
    }
}

impl Ask {
    pub fn directive(&self) -> Option<&str> {
        match self {
            Self::Answer { directive, .. } | Self::Wait { directive, .. } => Some(directive),
            Self::Retry { .. } | Self::Conclude { .. } | Self::Fail { .. } => None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RefusedAnswer {
    /// One line for each field.
    pub expected: Vec<String>,
    /// Its start.
    pub input: String,
    pub errors: Vec<String>,
}

/// What surrounds a step. It can change while the step stays open, so `current_step` reads it anew.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Trailer {
    /// For an agent that keeps asking for the same step. No receipt has one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub nudge: Option<String>,
    /// The first of the run's live children, and how many there are.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub children: Option<(Vec<ExecutionId>, i64)>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub branches: Option<Box<LiveBranches>>,
    /// The labels of the run's stages: with its first step, and whenever a step is asked for again.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub outline: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stage: Option<Box<Stage>>,
    /// How to answer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reminder: Option<Arc<str>>,
    /// The id and the hint of each.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub teleports: Vec<(String, String)>,
}

/// Where a step stands in its workflow's outline.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Stage {
    /// Counted from 1.
    pub number: usize,
    pub of: usize,
    pub label: String,
    /// If the stage works through a list.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub items: Option<StageItems>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct StageItems {
    pub done: usize,
    pub of: usize,
}

/// A step, or why there is none to show. Agents read a notice as text, and programs as an error.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Shown {
    Step(Box<Presentation>),
    StartRefused(StartRefusal),
    Processing(ExecutionId, AttemptId),
    OutcomeUnknown(ExecutionId),
}

/// The receipt of a start whose precondition no longer held.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StartRefusal {
    pub wording: Wording,
    pub reason: String,
}

/// What an agent that waits sees of its run.
#[derive(Debug, Serialize, Deserialize)]
pub enum Sight {
    /// There is nothing more to wait for.
    Moved(Shown),
    Stopped {
        reason: String,
    },
    Waiting {
        attempt: AttemptId,
        row_version: i64,
        /// Unless the agent has seen it.
        step: Option<Shown>,
        /// Why the last check of an endpoint gave no result, or why the gate cannot be passed.
        remark: Option<String>,
    },
}

/// A run that has been recovered.
#[derive(Debug, Serialize, Deserialize)]
pub struct Resumed {
    pub presentation: Presentation,
    pub node_id: String,
    pub applied_variables: Vec<String>,
}
