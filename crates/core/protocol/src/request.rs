//! The arguments of the commands that start, drive and read runs.

use clew_json::{Json, keeping_null};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use uuid::Uuid;

use crate::{
    AttemptId, Audience, DisplayStatus, ExecutionId, Fired, Page, Placement, SortOrder,
    StartAttemptId, StartContext, TaskScope, TokenUsage,
};

#[derive(Debug, Serialize, Deserialize)]
pub struct Execute {
    pub attempt: StartAttemptId,
    pub audience: Audience,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct CurrentStep(pub Audience);

/// One look at a run, for an agent that waits for it to move.
#[derive(Debug, Serialize, Deserialize)]
pub struct Look {
    /// The attempt that the agent was last shown.
    pub seen: Option<AttemptId>,
    pub audience: Audience,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Inspect;

#[derive(Debug, Serialize, Deserialize)]
pub struct Diagnose;

#[derive(Debug, Serialize, Deserialize)]
pub struct ListHistory(pub Page);

/// The entries of a run's history after the one with this sequence number.
#[derive(Debug, Serialize, Deserialize)]
pub struct Follow {
    pub after: i64,
    pub limit: u32,
}

/// With the history entries before this sequence number.
#[derive(Debug, Serialize, Deserialize)]
pub struct GetStory {
    pub before: i64,
    pub limit: u32,
}

/// As of the history entry with this sequence number, or else now.
#[derive(Debug, Serialize, Deserialize)]
pub struct GetProgress(pub Option<i64>);

/// The run's outline as SVG, for a URL that anybody may be given.
#[derive(Debug, Serialize, Deserialize)]
pub struct DrawProgress;

#[derive(Debug, Serialize, Deserialize)]
pub struct GetFiles;

#[derive(Debug, Serialize, Deserialize)]
pub struct UpdateNote(pub String);

#[derive(Debug, Serialize, Deserialize)]
pub struct Cancel {
    pub expected_revision: i32,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct GetLock;

#[derive(Debug, Serialize, Deserialize)]
pub struct ListLocks;

#[derive(Debug, Serialize, Deserialize)]
pub struct LockRun {
    pub reason: String,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Unlock {
    pub pin: String,
    /// Whether it comes from the console, where no agent follows it with a step.
    pub is_persons: bool,
}

/// Opens a PIN lock without its PIN.
#[derive(Debug, Serialize, Deserialize)]
pub struct ForceUnlock;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Prepare {
    /// A UUID, `handle/slug` or a bare slug.
    pub workflow: String,
    pub parent: Option<ExecutionId>,
    pub note: Option<String>,
    pub task: Option<String>,
    pub scope: Option<TaskScope>,
    pub variables: Map<String, Value>,
    pub skip_notification_check: bool,
    pub context: Box<StartContext>,
    pub placement: Placement,
    /// The attempt that an `Idempotency-Key` stands for.
    pub key: Option<StartAttemptId>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fired: Option<Box<Fired>>,
}

/// Prepares and executes at once.
#[derive(Debug, Serialize, Deserialize)]
pub struct Start {
    /// By this, a command that is sent again finds its run.
    pub attempt: StartAttemptId,
    pub asked: Prepare,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct ReportUsage {
    pub usage: TokenUsage,
    /// Of its `Idempotency-Key`.
    pub key: Option<Uuid>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Step {
    pub attempt: AttemptId,
    pub input: Json,
    /// The text that `input` was decoded from, if it was. A step that asks for text gets this.
    pub input_text: Option<Json>,
    pub teleport_to: Option<String>,
    /// Whether a person gave it, signed in to the console. No token can set this.
    pub is_persons: bool,
    pub audience: Audience,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct ListRuns {
    /// Other people's too. Only the door sets it.
    pub everybody: bool,
    pub statuses: Vec<DisplayStatus>,
    pub workflow: Option<String>,
    pub parent: Option<ExecutionId>,
    pub search: Option<String>,
    pub sort: RunSort,
    pub order: SortOrder,
    /// Lists by id in place of `sort`, newest first, from the one before this.
    pub before: Option<ExecutionId>,
    pub page: Page,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum RunSort {
    CreatedAt,
    #[default]
    UpdatedAt,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Stop {
    /// Without one, the run is stopped wherever it has got to.
    pub expected_revision: Option<i32>,
    pub reason: String,
}

/// Gives a run to the member with this id or handle.
#[derive(Debug, Serialize, Deserialize)]
pub struct TransferRun(pub String);

#[derive(Debug, Serialize, Deserialize)]
pub struct Recover {
    pub node_id: String,
    pub values: Map<String, Value>,
    pub audience: Audience,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SetVariable {
    pub expected_revision: i32,
    pub expected_context_revision: String,
    pub name: String,
    pub value: Value,
    /// What `value` holds if it is text, for a variable that takes no such text.
    #[serde(default, skip_serializing_if = "Option::is_none", deserialize_with = "keeping_null")]
    pub decoded: Option<Value>,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_decoded_null_crosses_the_wire() {
        for decoded in [None, Some(Value::Null)] {
            let sent = SetVariable {
                expected_revision: 1,
                expected_context_revision: String::new(),
                name: "limit".into(),
                value: "null".into(),
                decoded,
            };
            let json = serde_json::to_string(&sent).unwrap();
            assert_eq!(serde_json::from_str::<SetVariable>(&json).unwrap().decoded, sent.decoded);
        }
    }
}
