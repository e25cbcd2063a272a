//! Runs as their owners see them.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use utoipa::ToSchema;

use crate::{AttemptSummary, ExecutionId, Lock, PageInfo, Question, Timestamp, WorkflowId};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum RunStatus {
    #[serde(alias = "waiting")]
    Running,
    /// Running, behind a lock that a person must open.
    Locked,
    /// Ended in any way, stopping included.
    #[serde(alias = "failed")]
    Completed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
pub enum DisplayStatus {
    Stopped,
    Completed,
    Locked,
    WaitingUser,
    WaitingAgent,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct RunSummary {
    pub execution_id: ExecutionId,
    pub workflow_id: WorkflowId,
    pub workflow_slug: String,
    pub workflow_owner_handle: String,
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

/// A refused answer or a failed node. History rows store these, so a field is never renamed.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct LoggedError {
    /// Epoch milliseconds.
    pub timestamp: i64,
    pub node_id: String,
    pub error_type: ErrorKind,
    pub message: String,
    /// The refused answer, if it is short. It is not stored here: its history row has it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub input: Option<Value>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum ErrorKind {
    Validation,
    Handler,
    Degradation,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct History {
    pub execution_id: ExecutionId,
    #[serde(flatten)]
    pub page: PageInfo,
    pub entries: Vec<HistoryEntry>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct HistoryEntry {
    pub sequence: i64,
    /// Text, not an [`EntryKind`]: a newer release beside this one may write kinds of its own.
    pub kind: String,
    pub outcome: String,
    pub at: Timestamp,
    /// What a result rests on, and whose it is: a member's handle, an endpoint or an issuer.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub basis: Option<Basis>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub by: Option<String>,
    /// Where the run stood, and what it had asked there.
    pub node_id: Option<String>,
    pub directive: Option<String>,
    pub input: Option<Value>,
    pub errors: Vec<String>,
    /// From the step's presentation to this answer.
    pub elapsed_ms: Option<i64>,
    /// The nodes entered on the way to `next_node_id`.
    pub path: Vec<String>,
    pub next_node_id: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Basis {
    /// It is the agent's word.
    Claimed,
    /// The server asked an endpoint.
    Checked,
    /// A CI job said so, under its issuer's signature.
    Attested,
    /// A person decided, for or against, or answered a step, while signed in.
    Approved,
}

impl Basis {
    /// Follows the 32 bytes of the fingerprint of an answer that a person gave. Seals cover it, and
    /// no call of an agent's can pass for a repeat of such an answer.
    pub const PERSONS_MARK: &[u8] = b"person";

    /// Of a history entry, if it is a result.
    pub fn of(kind: &str, outcome: &str, fingerprint: Option<&[u8]>) -> Option<Self> {
        let is_persons = fingerprint.and_then(|it| it.get(32..)) == Some(Self::PERSONS_MARK);
        match (kind, outcome) {
            ("step", "accepted" | "failed") if is_persons => Some(Self::Approved),
            ("step", "accepted" | "failed") => Some(Self::Claimed),
            ("approve" | "return", _) => Some(Self::Approved),
            ("check", _) => Some(Self::Checked),
            ("attest", _) => Some(Self::Attested),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(
    feature = "sqlx",
    derive(sqlx::Type),
    sqlx(type_name = "text", rename_all = "lowercase")
)]
pub enum EntryKind {
    Start,
    Step,
    Teleport,
    /// Precedes a start or step that has an outside effect. It is not shown.
    Claim,
    Note,
    Variable,
    Title,
    /// A client's report of the tokens that it used.
    Usage,
    Parent,
    Reminder,
    Question,
    /// A read or a search of the run's context.
    Read,
    Memory,
    /// A note or a rule.
    Decision,
    /// The step reached a limit.
    Limit,
    /// A person let a parked step go on.
    Grant,
    Stop,
    Cancel,
    Recover,
    Lock,
    Unlock,
    Approve,
    Return,
    Check,
    Attest,
    /// A wait's time was up, or a gate's.
    Timeout,
    Signal,
    /// The server went on by itself from where one of those had left the run.
    Resume,
    Migrate,
    /// In place of a start.
    Fork,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(
    feature = "sqlx",
    derive(sqlx::Type),
    sqlx(type_name = "text", rename_all = "lowercase")
)]
pub enum EntryOutcome {
    Accepted,
    /// The answer broke its schema, or the PIN was wrong.
    Refused,
    /// The run is paused on a node that failed.
    Failed,
}

/// What a tenant's webhooks can hear of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[cfg_attr(feature = "sqlx", derive(sqlx::Type), sqlx(type_name = "text"))]
pub enum RunEvent {
    #[serde(rename = "run.started")]
    #[cfg_attr(feature = "sqlx", sqlx(rename = "run.started"))]
    Started,
    /// It has come to an approval, a human gate or a lock, or its agent has a question.
    #[serde(rename = "run.waiting")]
    #[cfg_attr(feature = "sqlx", sqlx(rename = "run.waiting"))]
    Waiting,
    #[serde(rename = "run.completed")]
    #[cfg_attr(feature = "sqlx", sqlx(rename = "run.completed"))]
    Completed,
    /// Stopped or cancelled.
    #[serde(rename = "run.stopped")]
    #[cfg_attr(feature = "sqlx", sqlx(rename = "run.stopped"))]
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
    pub node_id: String,
    pub model: String,
    pub calls: u32,
    pub input_tokens: u64,
    pub output_tokens: u64,
}
