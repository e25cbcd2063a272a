//! The HTTP status of each error code.

use axum::http::{HeaderName, HeaderValue, StatusCode, header::RETRY_AFTER};
use clew_protocol::{Code, Problem};

/// The header that goes with status 503.
pub fn retry_after(code: Code) -> Option<(HeaderName, HeaderValue)> {
    let is_passing = status_of(code) == StatusCode::SERVICE_UNAVAILABLE;
    is_passing.then(|| (RETRY_AFTER, Problem::RETRY_AFTER_SECONDS.into()))
}

pub fn status_of(code: Code) -> StatusCode {
    match code {
        Code::InvalidInput | Code::InvalidWorkflow | Code::LimitExceeded => StatusCode::BAD_REQUEST,
        Code::NotFound
        | Code::WorkflowNotFound
        | Code::ExecutionNotFound
        | Code::AttemptInvalidOrExpired => StatusCode::NOT_FOUND,
        Code::AlreadyExists
        | Code::TenantStateConflict
        | Code::ExecutionFinished
        | Code::RevisionConflict
        | Code::AttemptConflict
        | Code::AttemptStale
        | Code::AttemptProcessing
        | Code::AttemptOutcomeUnknown
        | Code::CurrentPresentationStale
        | Code::StartPreconditionChanged
        | Code::RecoveryRefused
        | Code::ExecutionLocked
        | Code::ExecutionHeld
        | Code::GateInTheWay
        | Code::WaitOver
        | Code::StepParked
        | Code::StepInPool
        | Code::ClaimLost
        | Code::IdempotencyConflict
        | Code::LastOwner
        | Code::VersionWithdrawn => StatusCode::CONFLICT,
        Code::Unauthenticated => StatusCode::UNAUTHORIZED,
        Code::NotConfigured => StatusCode::NOT_IMPLEMENTED,
        Code::DeliveryFailed => StatusCode::BAD_GATEWAY,
        Code::InsufficientScope | Code::Forbidden | Code::TenantSuspended | Code::WrongPin => {
            StatusCode::FORBIDDEN
        }
        Code::RateLimited => StatusCode::TOO_MANY_REQUESTS,
        Code::Overloaded | Code::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
        Code::Internal => StatusCode::INTERNAL_SERVER_ERROR,
    }
}
