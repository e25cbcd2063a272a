//! Problems are worded for programs and agents. These are the phrases that a person would not use.
//!
//! The page's script names each field by its label.

use clew_protocol::{Code, Problem};

const PHRASES: [(&str, &str); 5] = [
    ("`expectedRevision` is stale: the", "This page is out of date. The"),
    (" Use a user id or a handle.", ""),
    (" Leave it out to hear of all events.", ""),
    ("`events` is empty.", "Choose at least one event."),
    (
        "`scopes` is empty. Name any of runs, workflows and admin.",
        "Choose at least one thing that it may do.",
    ),
];

pub(crate) fn plain(problem: &Problem) -> String {
    match problem.code {
        Code::ExecutionNotFound => "There is no such run, or it is not yours to see.".into(),
        Code::ExecutionFinished => "The run has ended, so nothing was changed.".into(),
        _ => {
            PHRASES.iter().fold(problem.message.clone(), |text, (from, to)| text.replace(from, to))
        }
    }
}
