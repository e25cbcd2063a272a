//! Rendering, and how a page tells of what has just happened.

use std::sync::Arc;

use askama::Template;
use axum::{
    Extension,
    extract::State,
    http::StatusCode,
    response::{Html, IntoResponse, Redirect, Response},
};
use clew_accounts::Delivery;
use clew_edge::Edge;
use clew_library::Part;
use clew_protocol::{Code, Problem, Result, Scope, Timestamp};

use crate::failure::Failure;

/// The unchanged lines that are shown on each side of a change.
const CONTEXT: usize = 3;

/// The line at the top of a page.
#[derive(Default)]
pub(crate) enum Notice {
    #[default]
    None,
    Done(String),
    /// Something that is shown this once.
    Secret {
        lead: String,
        value: String,
    },
    Failed(Problem),
    /// Of a test, with why it failed.
    Tested(Option<String>),
}

impl Notice {
    pub(crate) fn secret(lead: &str, value: impl Into<String>) -> Self {
        Self::Secret { lead: lead.into(), value: value.into() }
    }

    pub(crate) fn refusal(&self) -> Option<Code> {
        match self {
            Self::Failed(problem) => Some(problem.code),
            _ => None,
        }
    }
}

impl From<Result<Notice>> for Notice {
    fn from(outcome: Result<Notice>) -> Self {
        outcome.unwrap_or_else(Self::Failed)
    }
}

impl From<Result<Delivery>> for Notice {
    fn from(test: Result<Delivery>) -> Self {
        test.map_or_else(Self::Failed, |test| Self::Tested(test.error))
    }
}

pub(crate) fn render(refusal: Option<Code>, page: &impl Template) -> Page {
    let page = Html(page.render().map_err(Problem::internal)?);
    Ok((refusal.map_or(StatusCode::OK, status_of), refusal.map(Extension), page).into_response())
}

/// After a change, so that reloading the page does not repeat it.
pub(crate) fn go(to: &str) -> Page {
    Ok(Redirect::to(to).into_response())
}

pub(crate) fn meaning(scope: &Scope) -> &'static str {
    match scope {
        Scope::Runs => "Start and advance runs, and keep notes and artifacts",
        Scope::Workflows => "Create and edit workflows",
        Scope::Admin => "Manage the organization's tokens, members and settings",
    }
}

/// An id in a path or a form. One that could name nothing is not found, like any unknown one.
pub(crate) fn named<T: std::str::FromStr>(text: &str) -> Result<T> {
    text.parse().map_err(|_| Problem::new(Code::NotFound, "This link is not whole. Copy it again."))
}

pub(crate) fn moment(at: &Timestamp) -> String {
    format!("{} UTC", at.to_string().get(..16).unwrap_or_default().replace('T', " "))
}

/// Empty if nothing has changed.
pub(crate) fn abridged(parts: &[Part]) -> Vec<Part> {
    let mut parts = parts.to_vec();
    let is_change = |part: &Part| part.added || part.removed;
    if !parts.iter().any(is_change) {
        return Vec::new();
    }
    for part in parts.iter_mut().filter(|part| !is_change(part)) {
        let mut lines: Vec<_> = part.value.split_inclusive('\n').collect();
        if lines.len() > 2 * CONTEXT + 1 {
            lines.splice(CONTEXT..lines.len() - CONTEXT, ["⋯\n"]);
            part.value = lines.concat();
        }
    }
    parts
}

/// 401 would need a challenge, which a form is not.
pub(crate) fn status_of(code: Code) -> StatusCode {
    match code {
        Code::Unauthenticated => StatusCode::FORBIDDEN,
        code => clew_edge::status_of(code),
    }
}

pub(crate) const HOME: &str = "/runs";

pub(crate) type Shared = State<Arc<Edge>>;

pub(crate) type Page = Result<Response, Failure>;
