//! A run's history: one entry for each write to it.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use crate::{DisplayStatus, ExecutionId, FanOutSummary, PageInfo, Result, Timestamp, stored};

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

/// What has happened to a run since some entry of its history.
#[derive(Debug, Serialize, Deserialize)]
pub struct News {
    pub display_status: DisplayStatus,
    pub entries: Vec<HistoryEntry>,
    pub has_more: bool,
    /// If the run waits for branches.
    pub fan_out: Option<FanOutSummary>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct HistoryEntry {
    pub sequence: i64,
    #[schema(value_type = String)]
    pub kind: EntryKind,
    #[schema(value_type = String)]
    pub outcome: EntryOutcome,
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
    pub fn of(kind: EntryKind, outcome: EntryOutcome, fingerprint: Option<&[u8]>) -> Option<Self> {
        let is_persons = fingerprint.and_then(|it| it.get(32..)) == Some(Self::PERSONS_MARK);
        let is_taken = matches!(outcome, EntryOutcome::Accepted | EntryOutcome::Failed);
        match kind {
            EntryKind::Step if is_taken && is_persons => Some(Self::Approved),
            EntryKind::Step if is_taken => Some(Self::Claimed),
            EntryKind::Approve | EntryKind::Return => Some(Self::Approved),
            EntryKind::Check => Some(Self::Checked),
            EntryKind::Attest => Some(Self::Attested),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum EntryKind {
    Start,
    Step,
    Teleport,
    /// Precedes a start or step that has an outside effect. It is not shown.
    #[serde(rename = "claim")]
    AttemptLock,
    /// The lease on an attempt's lock ran out.
    Lapse,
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
    /// It was given to another member.
    Transfer,
    /// In place of a start.
    Fork,
    /// A claim was given up, or has lapsed.
    Release,
    /// The run's time was up.
    Park,
    /// A person let a parked run go on, or changed its spend limit.
    Unpark,
    /// The branches of a parallel node have ended.
    Join,
    /// Those of them that were lost are run again.
    Rerun,
    /// A newer release that runs beside this one has written it.
    #[serde(other)]
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum EntryOutcome {
    Accepted,
    /// The answer broke its schema, or the PIN was wrong.
    Refused,
    /// The run is paused on a node that failed.
    Failed,
    /// Of a lapse: the attempt's effects may or may not have happened.
    #[serde(other)]
    Unknown,
}

impl LoggedError {
    /// Each line of the messages in a history row's `errors`.
    pub fn lines(json: Option<&[u8]>) -> Result<Vec<String>> {
        let errors: Vec<Self> = json.map(stored).transpose()?.unwrap_or_default();
        Ok(errors.iter().flat_map(|error| error.message.lines()).map(Into::into).collect())
    }
}
