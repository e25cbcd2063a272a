//! The commands about a run's context: reading more of it, memory, and people's decisions.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use utoipa::ToSchema;

use crate::{Audience, StartContext, TaskScope, Timestamp};

/// What the step that a history entry presented was given.
#[derive(Debug, Serialize, Deserialize)]
pub struct InspectStep {
    /// Without one, the latest.
    pub step: Option<i64>,
    /// Whether the reader may see the step's text, where the tenant's policy shows it.
    pub governs: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct PreviewStep(pub Box<PreviewRequest>, pub Audience);

#[derive(Debug, Serialize, Deserialize)]
pub struct GetDecisions;

/// What an agent asks for while it works on a step.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(tag = "action", rename_all = "lowercase", deny_unknown_fields)]
pub enum Consultation {
    /// A page of something that the step listed or clipped.
    Read {
        #[serde(rename = "ref")]
        reference: String,
        #[serde(default)]
        offset: usize,
    },
    /// In the caller's earlier runs, and in the run's knowledge.
    Search { query: String },
    Memory {
        #[serde(default)]
        target: MemoryTarget,
        operations: Vec<MemoryOperation>,
    },
    /// Something that the person said. It is shown as the agent's retelling, and binds nobody.
    Note { text: String },
    /// The client has reached a limit that only it can count, so `onLimit` applies.
    Limit,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum MemoryTarget {
    /// The notes of one thread.
    #[default]
    Memory,
    /// The person's profile, which all of their threads share.
    User,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct MemoryOperation {
    pub op: MemoryVerb,
    pub text: Option<String>,
    /// A part of the one entry to replace or remove.
    pub old: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum MemoryVerb {
    Add,
    Replace,
    Remove,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Consulted {
    /// As an agent is shown it.
    pub text: String,
    /// Where the next page of a read begins.
    pub next_offset: Option<usize>,
}

#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct PreviewRequest {
    /// A UUID, a slug or `handle/slug`.
    pub workflow_id: String,
    pub node_id: String,
    pub task: Option<String>,
    pub scope: Option<TaskScope>,
    /// Values for any globals, or earlier nodes' results by their ids.
    #[serde(default)]
    #[schema(value_type = Object)]
    pub variables: Map<String, Value>,
    #[serde(default)]
    pub context: StartContext,
}

/// What only a person who is signed in to the console can do to a run.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Steering {
    Decide {
        kind: DecisionKind,
        by: String,
        text: String,
    },
    /// Answers the question that was open at the history entry `seen`.
    Answer {
        by: String,
        text: String,
        seen: i64,
    },
    /// Takes back the binding note or rule that was made at this time.
    Withdraw {
        by: String,
        made_at: Timestamp,
    },
    /// Lets the step that is parked at this revision go on, with its limits renewed.
    Grant {
        expected_revision: i32,
    },
    End {
        expected_revision: i32,
        reason: String,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum DecisionKind {
    Returned,
    LoopReason,
    Rule,
    ApprovalComment,
    Note,
    /// A note or a rule that holds no longer. It is listed until a step has shown it.
    Withdrawn,
}

/// Who stands behind a decision.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Decider {
    /// Signed in to the console. Only this is binding.
    Person(String),
    Agent,
    Server,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct DecisionEntry {
    pub kind: DecisionKind,
    pub actor: Decider,
    pub text: String,
    /// The node at which it was made, if it stands only until that node is passed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub node: Option<String>,
    /// The ref of the version that it is about.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub artifact: Option<String>,
    pub at: Timestamp,
}

/// What people have decided about a run, and what it waits for from them.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct RunDecisions {
    pub revision: i32,
    /// Null once the run has ended.
    pub node_id: Option<String>,
    /// Why the step takes no answer until a person lets it go on.
    pub parked: Option<String>,
    pub decisions: Vec<DecisionEntry>,
}
