//! The tools that a model is offered, and its calls of them.

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::Policy;

#[derive(Debug, Deserialize)]
#[serde(tag = "name", content = "arguments", rename_all = "snake_case")]
pub(crate) enum Call {
    ReadFile { path: String, line: Option<usize> },
    ListFiles { path: Option<String> },
    Search { pattern: String, path: Option<String> },
    ShowDiff {},
    EditFile { path: String, old: String, new: String },
    WriteFile { path: String, content: String },
    DeleteFile { path: String },
    RunCommand { command: String },
    Context(Value),
}

/// They are the same in every request of a run, so that a gateway can cache them.
pub(crate) fn definitions(policy: &Policy) -> Value {
    let tool = |name: &str, description: &str, required: &[&str], more: Value| {
        let texts = required.iter().map(|name| (name.to_string(), json!({"type": "string"})));
        let properties =
            Value::from_iter(texts.chain(more.as_object().cloned().into_iter().flatten()));
        let parameters = json!({"type": "object", "properties": properties, "required": required});
        json!({"type": "function", "function": {"name": name, "description": description, "parameters": parameters}})
    };
    let (folder, none) = (
        || json!({"path": {"type": "string", "description": "A folder. By default, all."}}),
        || json!({}),
    );
    let context = json!({
        "action": {"type": "string", "enum": ["read", "search", "memory"]},
        "ref": {"type": "string"},
        "offset": {"type": "integer"},
        "query": {"type": "string"},
        "target": {"type": "string", "enum": ["memory", "user"]},
        "operations": {"type": "array", "items": {"type": "object", "properties": {
            "op": {"type": "string", "enum": ["add", "replace", "remove"]}, "text": {"type": "string"}, "old": {"type": "string"},
        }}},
    });
    let mut tools = vec![
        tool(
            "read_file",
            "Read up to 400 lines of a file, from `line`.",
            &["path"],
            json!({"line": {"type": "integer"}}),
        ),
        tool("list_files", "List the files in a folder and below it.", &[], folder()),
        tool("search", "Find the lines that match a regular expression.", &["pattern"], folder()),
        tool("show_diff", "Show all changes since the last commit.", &[], none()),
        tool(
            "context",
            "Ask the workflow's server: `read` a listed `ref`, `search` earlier runs for a `query`, or change your `memory`.",
            &["action"],
            context,
        ),
    ];
    if !policy.is_read_only {
        tools.extend([
            tool(
                "edit_file",
                "Replace the one place where a file has the text `old`.",
                &["path", "old", "new"],
                none(),
            ),
            tool(
                "write_file",
                "Create a file, or replace all of it.",
                &["path", "content"],
                none(),
            ),
            tool("delete_file", "Delete a file.", &["path"], none()),
        ]);
    }
    if !policy.commands.is_empty() {
        let description = format!("Run one program, with no shell: {}", policy.describe_commands());
        tools.push(tool("run_command", &description, &["command"], none()));
    }
    tools.into()
}

impl Call {
    pub(crate) fn parse(call: &Value) -> Result<Self> {
        let arguments = match call.pointer("/function/arguments") {
            Some(Value::String(text)) if !text.trim().is_empty() => {
                serde_json::from_str(text).context("The arguments are not JSON")?
            }
            Some(object @ Value::Object(_)) => object.clone(),
            _ => json!({}),
        };
        let call = json!({"name": call.pointer("/function/name"), "arguments": arguments});
        serde_json::from_value(call).context("The call does not fit any tool")
    }

    /// Whether it can run beside others.
    pub(crate) fn only_reads(&self) -> bool {
        matches!(
            self,
            Self::ReadFile { .. }
                | Self::ListFiles { .. }
                | Self::Search { .. }
                | Self::ShowDiff {}
        )
    }

    pub(crate) fn summary(&self) -> String {
        match self {
            Self::ReadFile { path, .. } => format!("read_file {path}"),
            Self::ListFiles { path } => format!("list_files {}", path.as_deref().unwrap_or(".")),
            Self::Search { pattern, .. } => format!("search {pattern}"),
            Self::ShowDiff {} => "show_diff".into(),
            Self::EditFile { path, .. } => format!("edit_file {path}"),
            Self::WriteFile { path, .. } => format!("write_file {path}"),
            Self::DeleteFile { path } => format!("delete_file {path}"),
            Self::RunCommand { command } => format!("run_command {command}"),
            Self::Context(_) => "context".into(),
        }
    }
}
