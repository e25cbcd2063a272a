//! Errors by the names that the RFCs give them.

use clew_protocol::{Code, Problem};
use clew_store::StoreError;
use serde::Serialize;

pub(crate) type Result<T, E = OAuthError> = std::result::Result<T, E>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    InvalidRequest,
    InvalidClient,
    InvalidGrant,
    InvalidScope,
    InvalidTarget,
    InvalidRedirectUri,
    InvalidClientMetadata,
    UnsupportedGrantType,
    UnsupportedResponseType,
    AccessDenied,
    TooManyRequests,
    TemporarilyUnavailable,
    ServerError,
}

impl Fault {
    pub fn name(self) -> &'static str {
        match self {
            Self::InvalidRequest => "invalid_request",
            Self::InvalidClient => "invalid_client",
            Self::InvalidGrant => "invalid_grant",
            Self::InvalidScope => "invalid_scope",
            Self::InvalidTarget => "invalid_target",
            Self::InvalidRedirectUri => "invalid_redirect_uri",
            Self::InvalidClientMetadata => "invalid_client_metadata",
            Self::UnsupportedGrantType => "unsupported_grant_type",
            Self::UnsupportedResponseType => "unsupported_response_type",
            Self::AccessDenied => "access_denied",
            Self::TooManyRequests | Self::TemporarilyUnavailable => "temporarily_unavailable",
            Self::ServerError => "server_error",
        }
    }

    /// Whether the request itself was wrong, and would be again.
    pub fn is_refusal(self) -> bool {
        !matches!(self, Self::TooManyRequests | Self::TemporarilyUnavailable | Self::ServerError)
    }

    pub fn because(self, description: impl AsRef<str>) -> OAuthError {
        // RFC 6749 allows only printable ASCII here, less the quote and the backslash.
        let allowed = |c| if matches!(c, ' ' | '!' | '#'..='[' | ']'..='~') { c } else { '\'' };
        OAuthError { fault: self, description: description.as_ref().chars().map(allowed).collect() }
    }
}

impl Serialize for Fault {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct OAuthError {
    #[serde(rename = "error")]
    pub fault: Fault,
    #[serde(rename = "error_description")]
    pub description: String,
}

impl From<Problem> for OAuthError {
    fn from(problem: Problem) -> Self {
        let fault = match problem.code {
            Code::RateLimited => Fault::TooManyRequests,
            Code::Overloaded | Code::Unavailable => Fault::TemporarilyUnavailable,
            Code::Internal => Fault::ServerError,
            _ => Fault::InvalidRequest,
        };
        fault.because(problem.message)
    }
}

impl From<StoreError> for OAuthError {
    fn from(error: StoreError) -> Self {
        Problem::from(error).into()
    }
}

impl From<OAuthError> for Problem {
    fn from(error: OAuthError) -> Self {
        let code = match error.fault {
            Fault::TooManyRequests => Code::RateLimited,
            Fault::TemporarilyUnavailable => Code::Unavailable,
            Fault::ServerError => Code::Internal,
            _ => Code::InvalidInput,
        };
        Self::new(code, error.description)
    }
}

pub(crate) fn spent() -> OAuthError {
    Fault::InvalidGrant.because(
        "This code or token is unknown, expired or revoked, or its holder is no longer an active \
         member. Authorize again.",
    )
}
