//! An answer that is no success.

use std::{fmt, time::Duration};

use clew_protocol::Code;
use reqwest::StatusCode;
use serde::{Deserialize, Serialize};

/// A problem document.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Refusal {
    pub status: u16,
    /// Text, since a newer server may have codes of its own.
    pub code: Option<String>,
    detail: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    faults: Vec<String>,
    /// From the header `Retry-After`.
    #[serde(skip)]
    pub retry_after: Option<Duration>,
}

impl Refusal {
    /// A proxy in front of the server answers in a form of its own.
    pub(crate) fn read(status: StatusCode, body: &[u8]) -> Self {
        serde_json::from_slice(body).unwrap_or_else(|_| Self {
            status: status.as_u16(),
            code: None,
            detail: format!("The answer was HTTP {status}, and not from Clew. Check --server."),
            ..Self::default()
        })
    }

    pub fn details(&self) -> &[String] {
        &self.faults
    }

    pub fn no_token(advice: &str) -> Self {
        Self::unauthenticated(format!("There is no token for this server. {advice}"))
    }

    pub fn signed_out(reason: &str) -> Self {
        Self::unauthenticated(format!("{reason} Run `clew login` again."))
    }

    fn unauthenticated(detail: String) -> Self {
        Self { status: 401, code: Some("UNAUTHENTICATED".into()), detail, ..Self::default() }
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&printable(&self.detail))?;
        if let Some(code) = &self.code {
            write!(f, " ({})", printable(code))?;
        }
        self.faults.iter().try_for_each(|fault| write!(f, "\n  {}", printable(fault)))
    }
}

impl std::error::Error for Refusal {}

/// `None` for any other error, and for a code that this release does not know.
pub fn refusal_code(error: &anyhow::Error) -> Option<Code> {
    serde_json::from_value(error.downcast_ref::<Refusal>()?.code.as_deref().into()).ok()
}

/// Keeps other people's control characters away from the terminal.
pub fn printable(text: &str) -> String {
    text.replace(char::is_control, " ")
}
