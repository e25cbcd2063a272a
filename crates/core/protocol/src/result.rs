//! What came of a run, for the program that started it or that acts on it.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use utoipa::ToSchema;

use crate::{Basis, DisplayStatus, ExecutionId, WorkflowId};

#[derive(Debug, Serialize, Deserialize)]
pub struct GetResult;

/// The reply to [`GetResult`].
#[derive(Debug, Serialize, Deserialize)]
pub enum SoFar {
    Live { status: DisplayStatus, row_version: i64 },
    Ended(Box<RunResult>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Ended {
    Completed,
    /// At an end node that says `"outcome": "failed"`.
    Failed,
    Stopped,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct RunResult {
    pub execution_id: ExecutionId,
    pub status: Ended,
    /// Null for a stopped run.
    pub end_node_id: Option<String>,
    /// The end node's result. Null for a stopped run.
    pub output: Value,
    pub stop_reason: Option<String>,
    pub workflow_id: WorkflowId,
    /// Of the workflow, as the run last followed it.
    pub revision: i32,
    /// Those whose pass still stood at the end, in the order of their passing.
    pub gates: Vec<PassedGate>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct PassedGate {
    pub node_id: String,
    /// Its id, after those of the subgraph and parallel nodes that lead to it, as in `release/review`.
    /// The name of a branch follows its node.
    pub path: String,
    /// The branch that has passed it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub execution_id: Option<ExecutionId>,
    pub basis: Basis,
    /// The approvers' handles, or the endpoint or the issuer.
    pub by: Vec<String>,
    /// For an approval: the SHA-256 of its subject, unless part of that is hidden from the reader.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub subject_hash: Option<String>,
    /// The variables that it read, as they were then.
    #[schema(value_type = Object)]
    pub values: Map<String, Value>,
    /// The variables that it read, and that are too long to keep or are hidden from the reader.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub omitted: Vec<String>,
}

/// What must be true of a run before something is done on the strength of it.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schema(as = VerificationRequest)]
pub struct Verify {
    /// A UUID, `handle/slug`, or a slug, which here means the oldest workflow that has it.
    pub workflow_id: String,
    /// A gate's `path`, or its `nodeId` if no other gate has that.
    pub gate: String,
    /// What the gate must have read, by name or by a path with dots.
    #[serde(default)]
    #[schema(value_type = Object)]
    pub variables: Map<String, Value>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Verification {
    pub verified: bool,
    /// Why not.
    pub reason: Option<String>,
    /// The gate, if it is verified.
    pub gate: Option<PassedGate>,
}
