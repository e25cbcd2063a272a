//! Tools that Moira has and Clew has not. An agent that knows them is told what to use.

use clew_protocol::{Code, Problem, Recovery, excerpt};

/// `None` for any other name.
pub fn elsewhere(tool: &str) -> Option<Problem> {
    let instead = match tool {
        "workflow" => {
            "Use `list` to find workflows, `manage` to read, write and share them, and `token` for \
             their files."
        }
        "execution" => {
            "Use `start` to begin a run, `step` to answer it, `session` to find, read and resume \
             it, and `lock` for its PIN."
        }
        "playbooks" => {
            "Use `manage`, with the action `list-playbooks`, `get-playbook`, `save-playbook` or \
             `delete-playbook`."
        }
        "communication" => {
            "To ask the person, use `session` with the action `await-user`. To send them a message, \
             a workflow has a `user-notification` node. To share a page, use `artifacts`."
        }
        "reconciliation" => {
            "There is nothing to reconcile: built-in workflows follow Clew's release, and a run \
             keeps the version that it began on. To compare workflows, use `manage` with the action \
             `diff` or `compare-revisions`."
        }
        _ if tool.starts_with("codespace") => {
            "Clew runs no code. Use your own tools for files and commands, or give `start` a `pool` \
             of hosted agents."
        }
        _ => return None,
    };
    let message = format!("Clew has no tool `{}`. {instead}", excerpt(tool, 100));
    Some(Problem::new(Code::NotFound, message).recover_by(Recovery::FixInput))
}
