//! Problems are worded for programs and agents. This puts them as a person at a form would.
//!
//! A field's name comes out in backticks, and the page's script replaces that with its label.

use std::sync::LazyLock;

use clew_protocol::{Code, Problem};
use regex::Regex;

/// In order, each a pattern and what takes its place.
const RULES: [(&str, &str); 22] = [
    (r"^`expectedRevision` is stale: the", "This page is out of date. The"),
    (
        r" (Use|Give) a (user id or a handle|handle or a user id)\.",
        " Use a handle, as in the list of members.",
    ),
    (r"^`events` is empty\..*", "Choose at least one event."),
    (r"^`scopes` is empty\..*", "Choose at least one thing that it may do."),
    (r"^`(pool|trigger)` must be", "`name` must be"),
    (r"^`note` is longer", "`label` is longer"),
    (r"`spendLimit\.(\w+)`", "`$1`"),
    (r"^`mapping`: ", ""),
    (r"^Some files are not valid\.", "It is not valid."),
    (
        r" (An administrator makes|Make) it with `clew pool set[^`]*`\.",
        " An administrator can make it, under Pools.",
    ),
    (r", at /settings/evidence in the console", ""),
    (r"^(.+?): is not a global\. The globals are", "The workflow has no variable '$1'. It has"),
    (r"unknown field `([^`]*)`, expected( one of)?", "there is no setting '$1'. Use"),
    (r"Server returned error response: ", "It answered "),
    // A trigger's faults are those of a file, with a pointer before them and a fix after.
    (r#"^(/\w*: )?The trigger has no "on"\..*"#, "Say when it fires."),
    (r#"^(/\w*: )?The trigger has no "(\w+)"\..*"#, "Fill in `$2`."),
    (
        r#"^(/\w*: )?A trigger needs either "workflowId".*"#,
        "Name the workflow that it starts, or the signal that it sends.",
    ),
    (r"^/on/(\w+): ", "`on.$1`: "),
    (r"^/signal/(\w+): ", "`signal.$1`: "),
    (r"^/(\w+)[\w/]*: ", "`$1`: "),
    (r#"^(`[\w.]+`): "\w+" "#, "$1 "),
    (r" (Make it [^.]*|Correct it)\.$", ""),
];

static COMPILED: LazyLock<Vec<(Regex, &str)>> = LazyLock::new(|| {
    RULES.iter().filter_map(|(from, to)| Some((Regex::new(from).ok()?, *to))).collect()
});

/// Its message, and then its details.
pub(crate) fn plain(problem: &Problem) -> Vec<String> {
    let message = match problem.code {
        Code::ExecutionNotFound => "There is no such run, or it is not yours to see.",
        Code::ExecutionFinished => "The run has ended, so nothing was changed.",
        _ => &problem.message,
    };
    [message].into_iter().chain(problem.details.iter().map(String::as_str)).map(reworded).collect()
}

pub(crate) fn reworded(line: &str) -> String {
    COMPILED.iter().fold(line.into(), |line: String, (from, to)| from.replace(&line, *to).into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fault_in_a_file_becomes_one_in_a_field() {
        assert_eq!(COMPILED.len(), RULES.len());
        for (fault, expected) in [
            (
                "m: is not a global. The globals are: n.",
                "The workflow has no variable 'm'. It has: n.",
            ),
            (
                "unknown field `ulr`, expected `url` or `name`",
                "there is no setting 'ulr'. Use `url` or `name`",
            ),
            ("/on/cron: 'x' is no schedule.", "`on.cron`: 'x' is no schedule."),
            (
                r#"The trigger has no "runAs". Add "runAs", with the service account."#,
                "Fill in `runAs`.",
            ),
            (
                r#"/priority: "priority" must be from 1 to 9. Make it from 1 to 9."#,
                "`priority` must be from 1 to 9.",
            ),
        ] {
            assert_eq!(reworded(fault), expected);
        }
    }
}
