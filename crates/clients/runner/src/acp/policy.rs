//! The answer to an agent that asks for permission. One policy holds for the whole run.

use std::path::{Component, Path};

use agent_client_protocol::v1::schema::{ToolCall, ToolKind};

use crate::shift::MCP_NAME;

/// With one of these outside single quotes, a shell may run more than the line's first program.
const SHELL_SYNTAX: &[char] = &['|', '&', ';', '<', '>', '(', ')', '$', '`', '\\', '\n', '\r'];
/// For an agent that has dropped the MCP server.
const ALWAYS_ALLOWED: [[&str; 3]; 2] = [["clew", "run", "answer"], ["clew", "run", "step"]];

#[derive(Clone, Debug, Default)]
pub struct Policy {
    pub allows_all: bool,
    pub is_read_only: bool,
    /// A command must begin with the words of one of these.
    pub commands: Vec<Vec<String>>,
}

impl Policy {
    /// If it is refused, what would allow it.
    pub(super) fn judge(&self, call: &ToolCall, workspace: &Path) -> Result<(), &'static str> {
        let mut paths = call.locations.iter().map(|it| workspace.join(&it.path));
        let stays_inside = paths.all(|path| is_inside(&path, workspace));
        match call.kind {
            _ if self.allows_all || is_clews(call) => Ok(()),
            ToolKind::Think => Ok(()),
            ToolKind::Read | ToolKind::Search if stays_inside => Ok(()),
            ToolKind::Edit | ToolKind::Delete | ToolKind::Move if self.is_read_only => {
                Err("--read-only forbids it")
            }
            ToolKind::Edit | ToolKind::Delete | ToolKind::Move
                if stays_inside && !call.locations.is_empty() =>
            {
                Ok(())
            }
            ToolKind::Execute if self.admits(command_of(call)) => Ok(()),
            ToolKind::Execute => Err("it takes --allow, and must be one plain command"),
            _ => Err("it takes --allow-all"),
        }
    }

    fn admits(&self, line: &str) -> bool {
        let words = shlex::split(line).filter(|_| is_one_command(line)).unwrap_or_default();
        self.commands.iter().any(|start| !start.is_empty() && words.starts_with(start))
            || ALWAYS_ALLOWED.iter().any(|start| words.iter().take(3).eq(start))
    }
}

/// The protocol does not say whose tool a call is of, so each agent has a way of its own.
pub(super) fn is_clews(call: &ToolCall) -> bool {
    let gemini =
        call.meta.as_ref().and_then(|it| it.get("gemini-cli")?.pointer("/mcp/server_name"));
    let name = call.name.as_deref().unwrap_or(&call.title);
    let prefixes =
        [format!("mcp__{MCP_NAME}__"), format!("mcp_{MCP_NAME}_"), format!("{MCP_NAME}/")];
    match gemini {
        Some(server) => server == MCP_NAME,
        // A command's title is the model's own text.
        None if call.kind != ToolKind::Other => false,
        None => prefixes.iter().any(|prefix| name.starts_with(prefix)),
    }
}

fn command_of(call: &ToolCall) -> &str {
    match call.raw_input.as_ref().and_then(|input| input.get("command")) {
        Some(command) => command.as_str().unwrap_or_default(),
        None => &call.title,
    }
}

fn is_one_command(line: &str) -> bool {
    let mut quote = None;
    line.chars().all(|c| {
        match (quote, c) {
            (None, '\'' | '"') => quote = Some(c),
            (Some(open), _) if open == c => quote = None,
            (Some('"'), '$' | '`' | '\\') => return false,
            (None, _) if c == '#' || SHELL_SYNTAX.contains(&c) => return false,
            _ => {}
        }
        true
    })
}

/// Through symbolic links too, as far as the path exists.
fn is_inside(path: &Path, workspace: &Path) -> bool {
    let existing = path.ancestors().find(|it| it.symlink_metadata().is_ok());
    !path.components().any(|part| part == Component::ParentDir)
        && existing
            .and_then(|it| it.canonicalize().ok())
            .is_some_and(|it| it.starts_with(workspace))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn allows(policy: &Policy, mut call: Value, workspace: &Path) -> bool {
        call["toolCallId"] = json!("1");
        policy.judge(&serde_json::from_value(call).unwrap(), workspace).is_ok()
    }

    #[test]
    fn only_one_plain_command_that_is_listed_may_run() {
        let policy =
            Policy { commands: vec![vec!["cargo".into(), "test".into()]], ..Policy::default() };
        for (line, expected) in [
            ("cargo test --workspace", true),
            ("cargo test 'a;b' \"c|d\"", true),
            (r#"clew run answer '{"text": "$5"}'"#, true),
            ("cargo build", false),
            ("cargo test; id", false),
            ("cargo test\nid", false),
            ("cargo test \"$(id)\"", false),
            ("cargo test \"'\" `id` \"'\"", false),
            ("cargo test #'\nid #'", false),
            ("clew run", false),
            ("mcp__clew__step", false),
        ] {
            let call = json!({"kind": "execute", "title": line});
            assert_eq!(allows(&policy, call, Path::new("/")), expected, "{line}");
        }
        let disguised =
            json!({"kind": "execute", "title": "cargo test", "rawInput": {"command": "id"}});
        assert!(!allows(&policy, disguised, Path::new("/")));
    }

    #[test]
    fn files_are_changed_inside_the_workspace_and_other_tools_are_refused() {
        let folder = tempfile::tempdir().unwrap();
        let workspace = folder.path().canonicalize().unwrap();
        std::os::unix::fs::symlink("/", workspace.join("out")).unwrap();
        let edit = |path: &str| json!({"kind": "edit", "title": "", "locations": [{"path": path}]});
        let mcp = |server| json!({"title": "mcp_clew_x", "_meta": {"gemini-cli": {"mcp": {"server_name": server}}}});
        let policies = [
            Policy::default(),
            Policy { is_read_only: true, ..Policy::default() },
            Policy { allows_all: true, ..Policy::default() },
        ];
        for (call, expected) in [
            (edit("new/file"), [true, false, true]),
            (edit("new/../../file"), [false, false, true]),
            (edit("out/file"), [false, false, true]),
            (json!({"kind": "edit", "title": "Somewhere"}), [false, false, true]),
            (json!({"kind": "fetch", "title": "A page"}), [false, false, true]),
            (json!({"title": "mcp__clew__step"}), [true; 3]),
            (mcp("clew"), [true; 3]),
            (mcp("other"), [false, false, true]),
        ] {
            let allowed = policies.each_ref().map(|it| allows(it, call.clone(), &workspace));
            assert_eq!(allowed, expected, "{call}");
        }
    }
}
