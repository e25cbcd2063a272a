//! How a command ends: what it says when it fails, and its exit code.

use std::{
    io::{self, Write},
    process::ExitCode,
};

use clew_rest::Refusal;
use serde_json::json;

/// Scripts branch on these, so a number never changes. 2 is clap's, for a wrong command line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Exit {
    Success = 0,
    /// A check failed, there is a difference, or the input was refused.
    Failure = 1,
    Denied = 3,
    NotFound = 4,
    Conflict = 5,
    /// Trying again later may work.
    Unavailable = 6,
}

impl Exit {
    pub(crate) fn from_check(passed: bool) -> Self {
        if passed { Self::Success } else { Self::Failure }
    }

    pub(crate) fn of(error: &anyhow::Error) -> Self {
        match error.downcast_ref::<Refusal>().map(|refusal| refusal.status) {
            Some(401 | 403) => Self::Denied,
            Some(404) => Self::NotFound,
            Some(409 | 412) => Self::Conflict,
            Some(429 | 502..=504) => Self::Unavailable,
            None if error.is::<reqwest::Error>() => Self::Unavailable,
            _ => Self::Failure,
        }
    }
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(exit as u8)
    }
}

/// Tells of the failure on standard error.
pub(super) fn report(error: &anyhow::Error, as_json: bool) -> Exit {
    let said = match (error.downcast_ref::<io::Error>(), error.downcast_ref::<Refusal>()) {
        // The reader has seen enough, as `head` does.
        (Some(error), _) if error.kind() == io::ErrorKind::BrokenPipe => return Exit::Failure,
        (_, Some(refusal)) if as_json => json!(refusal).to_string(),
        _ if as_json => json!({"detail": format!("{error:#}")}).to_string(),
        _ => format!("error: {error:#}"),
    };
    let _ = writeln!(io::stderr(), "{said}");
    Exit::of(error)
}
