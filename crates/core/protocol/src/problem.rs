//! Errors as callers see them: a stable code, a message, and the way out.

use std::{borrow::Cow, fmt};

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use utoipa::ToSchema;

use crate::{ExecutionId, Scope};

pub type Result<T, E = Problem> = std::result::Result<T, E>;

/// Programs branch on these, so a code is never renamed. `docs/errors.md` lists them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Code {
    InvalidInput,
    InvalidWorkflow,
    LimitExceeded,
    NotFound,
    WorkflowNotFound,
    ExecutionNotFound,
    ExecutionFinished,
    AlreadyExists,
    RevisionConflict,
    AttemptInvalidOrExpired,
    AttemptConflict,
    AttemptStale,
    AttemptProcessing,
    AttemptOutcomeUnknown,
    CurrentPresentationStale,
    StartPreconditionChanged,
    RecoveryRefused,
    ExecutionLocked,
    ExecutionHeld,
    GateInTheWay,
    WaitOver,
    StepParked,
    StepInPool,
    ClaimLost,
    IdempotencyConflict,
    WrongPin,
    DeliveryFailed,
    VersionWithdrawn,
    Unauthenticated,
    InsufficientScope,
    Forbidden,
    TenantSuspended,
    TenantStateConflict,
    LastOwner,
    NotConfigured,
    RateLimited,
    Overloaded,
    Unavailable,
    Internal,
}

/// What the caller should do next. Agents are told it in words, and obey them literally.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Recovery {
    FixInput,
    ListWorkflows,
    ListRuns,
    /// Read again, then reapply the change.
    Reread,
    /// Do what the run's current step says, and drop the old answer.
    FollowCurrentStep(ExecutionId),
    /// Read the run's current step, and send the answer once more if it still applies.
    ResendOnce(ExecutionId),
    PrepareAgain,
    /// Learn what has happened, and let the person choose between recovering and cancelling.
    Inspect(ExecutionId),
    DiagnoseAndRecover(ExecutionId),
    AskForPin(ExecutionId),
    Wait(ExecutionId),
    /// The run is over: tell the person how it ended.
    Conclude,
    /// For a hosted agent whose run is no longer its own.
    Quit,
    /// Stop, and tell the person.
    Report,
    /// Have the person supply a credential with this scope.
    ObtainScope(Scope),
    Reconnect,
    Retry,
    Diagnose,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct Problem {
    pub code: Code,
    pub message: String,
    /// One line for each fault, when there are several.
    pub details: Vec<String>,
    pub recovery: Recovery,
}

impl ExecutionId {
    /// A text that is no id is refused as a run that does not exist.
    pub fn read(text: &str) -> Result<Self> {
        text.parse().map_err(|_| Problem::run_not_found(text))
    }
}

impl Problem {
    /// The `Retry-After` of an answer with status 503.
    pub const RETRY_AFTER_SECONDS: u64 = 1;

    /// A problem with its code's usual recovery.
    pub fn new(code: Code, message: impl Into<String>) -> Self {
        let recovery = match code {
            Code::InvalidInput | Code::InvalidWorkflow | Code::AlreadyExists => Recovery::FixInput,
            Code::WorkflowNotFound => Recovery::ListWorkflows,
            Code::ExecutionNotFound => Recovery::ListRuns,
            Code::RevisionConflict => Recovery::Reread,
            Code::StartPreconditionChanged => Recovery::PrepareAgain,
            Code::AttemptInvalidOrExpired | Code::AttemptConflict | Code::AttemptStale => {
                Recovery::PrepareAgain
            }
            Code::Forbidden | Code::InsufficientScope | Code::TenantSuspended => Recovery::Report,
            Code::ExecutionFinished => Recovery::Conclude,
            Code::NotConfigured | Code::TenantStateConflict | Code::LastOwner => Recovery::Report,
            Code::Unauthenticated => Recovery::Reconnect,
            Code::AttemptOutcomeUnknown
            | Code::CurrentPresentationStale
            | Code::ExecutionLocked
            | Code::ExecutionHeld
            | Code::GateInTheWay
            | Code::WaitOver
            | Code::StepParked
            | Code::StepInPool
            | Code::WrongPin
            | Code::DeliveryFailed
            | Code::VersionWithdrawn => Recovery::Report,
            Code::ClaimLost => Recovery::Quit,
            Code::IdempotencyConflict => Recovery::FixInput,
            Code::RecoveryRefused => Recovery::Diagnose,
            Code::AttemptProcessing | Code::RateLimited | Code::Overloaded | Code::Unavailable => {
                Recovery::Retry
            }
            Code::LimitExceeded | Code::NotFound | Code::Internal => Recovery::Diagnose,
        };
        Self { code, message: message.into(), details: Vec::new(), recovery }
    }

    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(Code::InvalidInput, message)
    }

    /// A fault of ours. Its cause goes to the log, never to the caller.
    pub fn internal(cause: impl fmt::Display) -> Self {
        tracing::error!(%cause, "internal error");
        Self::new(Code::Internal, "The server failed unexpectedly. Its log has the cause.")
    }

    pub fn overloaded() -> Self {
        let message = "The server has no room for this call now. Nothing was changed.";
        Self::new(Code::Overloaded, message)
    }

    /// Also what another person's or tenant's run reads as.
    pub fn run_not_found(id: impl fmt::Display) -> Self {
        let id = id.to_string();
        Self::new(Code::ExecutionNotFound, format!("Execution '{}' not found.", excerpt(&id, 100)))
    }

    pub fn tenant_suspended() -> Self {
        let message = "This organization is suspended. Its server's operator can resume it.";
        Self::new(Code::TenantSuspended, message)
    }

    pub fn member_not_found(id_or_handle: &str) -> Self {
        let named = excerpt(id_or_handle, 100);
        Self::new(
            Code::NotFound,
            format!("There is no member '{named}'. Use a user id or a handle."),
        )
    }

    pub fn parent_not_found(id: impl fmt::Display) -> Self {
        let message = format!(
            "`parentExecutionId`: {} Name a run of yours from `executions`, or pass \"none\".",
            Self::run_not_found(id),
        );
        Self::new(Code::ExecutionNotFound, message).recover_by(Recovery::FixInput)
    }

    pub fn step_attempt_invalid(run: ExecutionId) -> Self {
        let message = "This run has no such step attempt. Nothing was changed.";
        Self::new(Code::AttemptInvalidOrExpired, message)
            .recover_by(Recovery::FollowCurrentStep(run))
    }

    pub fn step_run_not_found(id: impl fmt::Display) -> Self {
        let Self { message, recovery, .. } = Self::run_not_found(id);
        Self::new(Code::AttemptInvalidOrExpired, message).recover_by(recovery)
    }

    pub fn outcome_unknown(run: ExecutionId) -> Self {
        let message = "The server was interrupted while it executed this attempt. A notification or PIN \
                       may have been sent, the answer was not stored, and nothing will be repeated.";
        Self::new(Code::AttemptOutcomeUnknown, message).recover_by(Recovery::Inspect(run))
    }

    pub fn claim_lost() -> Self {
        let message = "This claim has ended, and the run is no longer yours. Nothing was changed.";
        Self::new(Code::ClaimLost, message)
    }

    pub fn start_attempt_invalid() -> Self {
        let message = "This start attempt is unknown or has expired. No run was started.";
        Self::new(Code::AttemptInvalidOrExpired, message)
    }

    pub fn stale_revision(subject: &str, expected: i32, current: i32) -> Self {
        let message = format!(
            "`expectedRevision` is stale: the {subject} is at revision {current}, not {expected}. \
             Nothing was changed."
        );
        Self::new(Code::RevisionConflict, message)
    }

    #[must_use]
    pub fn recover_by(self, recovery: Recovery) -> Self {
        Self { recovery, ..self }
    }

    #[must_use]
    pub fn with_details(self, details: impl IntoIterator<Item = String>) -> Self {
        Self { details: details.into_iter().collect(), ..self }
    }

    /// Refuses `text` if it has more than `limit` characters.
    pub fn check_length(field: &str, text: &str, limit: usize) -> Result<(), Self> {
        match text.chars().nth(limit) {
            None => Ok(()),
            Some(_) => Err(Self::invalid(format!(
                "`{field}` is longer than its limit of {limit} characters. Shorten it."
            ))),
        }
    }
}

/// Reads JSON that Clew itself has stored, so a failure is its own fault.
pub fn stored<T: DeserializeOwned>(json: impl AsRef<[u8]>) -> Result<T> {
    serde_json::from_slice(json.as_ref()).map_err(Problem::internal)
}

pub fn to_store(value: &impl Serialize) -> Result<Vec<u8>> {
    serde_json::to_vec(value).map_err(Problem::internal)
}

/// The first `limit` characters of a caller's text, for quoting it back in a message.
pub fn excerpt(text: &str, limit: usize) -> Cow<'_, str> {
    match text.char_indices().nth(limit) {
        Some((end, _)) => format!("{}…", &text[..end]).into(),
        None => text.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lengths_count_characters_not_bytes() {
        assert!(Problem::check_length("note", &"я".repeat(5), 5).is_ok());
        assert!(Problem::check_length("note", &"я".repeat(6), 5).is_err());
        assert_eq!(excerpt("🧶🧶🧶", 2), "🧶🧶…");
        assert_eq!(excerpt("🧶🧶", 2), "🧶🧶");
    }
}
