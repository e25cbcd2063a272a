//! What can hold a run up, as its owner sees it, and the replies of the ways out.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{ExecutionId, LockId, Timestamp};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Operation {
    Start,
    Step,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum AttemptState {
    Presented,
    /// Claimed by a call that has an outside effect.
    Executing,
    /// That call's lease ran out, so the effect may or may not have happened.
    OutcomeUnknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct AttemptSummary {
    pub operation: Operation,
    pub state: AttemptState,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Diagnosis {
    pub continuable: bool,
    pub current_node_id: Option<String>,
    /// In the version that the run would go on with.
    pub current_node_exists: bool,
    pub execution_revision: i32,
    pub attempt: Option<AttemptSummary>,
    pub causes: Vec<Cause>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Cause {
    pub kind: CauseKind,
    pub blocks: bool,
    /// What it means, and the way out.
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum CauseKind {
    ExecutionNotRunning,
    WorkflowUnavailable,
    NodeMissing,
    MissingExpressionVariables,
    StepFails,
    AttemptNotPresented,
    UnresolvedReferences,
    RecordedError,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Cancelled {
    pub execution_id: ExecutionId,
    pub cancelled: bool,
    pub revision: i32,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Lock {
    pub lock_id: LockId,
    /// `None` for a lock that was made with the `lock` tool.
    pub node_id: Option<String>,
    pub reason: String,
    pub status: LockStatus,
    pub guesses_left: i32,
    pub created_at: Timestamp,
    pub unlocked_at: Option<Timestamp>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum LockStatus {
    Active,
    Unlocked,
}

/// The answer to any action of the `lock` tool, with the fields of that action.
#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct LockReport {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lock_id: Option<LockId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub locked: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unlocked: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lock: Option<Lock>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub locks: Option<Vec<Lock>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub total: Option<i64>,
}
