//! Runs as their owners see them.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use utoipa::ToSchema;

use crate::{
    AttemptSummary, DisplayStatus, ExecutionId, Lock, LoggedError, PageInfo, Question, RunStatus,
    StartAttemptId, Timestamp, Usd, WorkflowId,
};

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct RunSummary {
    pub execution_id: ExecutionId,
    pub workflow_id: WorkflowId,
    pub workflow_slug: String,
    pub workflow_owner_handle: String,
    /// Whose run it is.
    pub owner_handle: String,
    pub status: RunStatus,
    pub display_status: DisplayStatus,
    pub revision: i32,
    pub current_node_id: Option<String>,
    pub note: Option<String>,
    pub task_title: Option<String>,
    pub stop_reason: Option<String>,
    pub parent_execution_id: Option<ExecutionId>,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub completed_at: Option<Timestamp>,
    pub error_count: i32,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub blocking_attempt: Option<AttemptSummary>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct RunList {
    #[serde(flatten)]
    pub page: PageInfo,
    /// Whether there are more than `total`, at which the counting stopped.
    #[serde(default, rename = "totalIsCapped", skip_serializing_if = "std::ops::Not::not")]
    pub total_is_capped: bool,
    pub executions: Vec<RunSummary>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct RunDetail {
    #[serde(flatten)]
    pub summary: RunSummary,
    pub waiting_for_input_node_id: Option<String>,
    pub awaiting_user: Option<Question>,
    pub metadata_revisions: MetadataRevisions,
    pub context: RunContext,
    pub errors: Vec<LoggedError>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub active_lock: Option<Lock>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub started_by: Option<crate::StartedBy>,
}

/// Opaque digests, each of which changes when its part of the run does.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct MetadataRevisions {
    pub parent: String,
    pub context: String,
    pub reminders: String,
    pub task_identity: String,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct RunContext {
    #[schema(value_type = Object)]
    pub variables: Map<String, Value>,
    #[schema(value_type = Object)]
    pub node_states: Map<String, Value>,
}

/// What a tenant's webhooks can hear of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub enum RunEvent {
    #[serde(rename = "run.started")]
    Started,
    /// It has come to an approval, a human gate or a lock, or its agent has a question.
    #[serde(rename = "run.waiting")]
    Waiting,
    #[serde(rename = "run.completed")]
    Completed,
    /// Stopped or cancelled.
    #[serde(rename = "run.stopped")]
    Stopped,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct NoteUpdated {
    pub execution_id: ExecutionId,
    pub note: String,
    pub message: String,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Stopped {
    pub execution_id: ExecutionId,
    pub stopped: bool,
    pub stop_reason: String,
    pub revision: i32,
    /// False if the run had been stopped already.
    pub changed: bool,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct RunTransferred {
    pub execution_id: ExecutionId,
    pub owner_handle: String,
    /// The variables from which the former owner's notes were taken out.
    pub withheld: Vec<String>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct VariableSet {
    pub name: String,
    pub value: Value,
    pub revision: i32,
    pub context_revision: String,
}

/// What a client says that one model used for one step.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct TokenUsage {
    /// Without one, the node that the run stands on.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub node_id: String,
    pub model: String,
    pub calls: u32,
    pub input_tokens: u64,
    pub output_tokens: u64,
    /// Without one, the cost is unknown.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub usd: Option<Usd>,
}

/// A run that is reserved, and of which no node has run.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Prepared {
    pub execution_id: ExecutionId,
    pub start_attempt_id: StartAttemptId,
    pub expires_at: Timestamp,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Started {
    pub execution_id: ExecutionId,
}
