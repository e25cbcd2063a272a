//! Rules with which an agent bars a server. They are somebody's decision, so they are only named.

use serde_json::Value;

use super::agents::{ALL_TOOLS, SERVER};

pub(super) fn in_geminis_settings(found: &Value) -> Vec<String> {
    let allowed = found.pointer("/mcp/allowed").and_then(Value::as_array);
    that_apply([
        (allowed.is_some_and(|names| !has(names, SERVER)), "add \"clew\" to `mcp.allowed`"),
        (has(list(found, "/mcp/excluded"), SERVER), "take \"clew\" out of `mcp.excluded`"),
    ])
}

pub(super) fn in_claudes_settings(found: &Value) -> Vec<String> {
    let is_ours = |rule: &Value| rule.get("serverName").is_some_and(|name| name == SERVER);
    // A rule for URLs is a pattern, which may well cover the server.
    let may_allow = |rule: &Value| is_ours(rule) || rule.get("serverUrl").is_some();
    let allowed = found.get("allowedMcpServers").and_then(Value::as_array);
    let denied = list(found, "/permissions/deny");
    that_apply([
        (
            allowed.is_some_and(|rules| !rules.iter().any(may_allow)),
            "add {\"serverName\": \"clew\"} to `allowedMcpServers`",
        ),
        (
            list(found, "/deniedMcpServers").iter().any(is_ours),
            "take \"clew\" out of `deniedMcpServers`",
        ),
        (
            has(denied, ALL_TOOLS) || has(denied, &format!("{ALL_TOOLS}__*")),
            "take the rule for all of Clew's tools out of `permissions.deny`",
        ),
    ])
}

pub(super) fn in_claudes_projects(found: &Value) -> Vec<String> {
    let projects = found.get("projects").and_then(Value::as_object).into_iter().flatten();
    let in_one = |(folder, project): (&String, &Value)| {
        let obstacles = that_apply([
            (has(list(project, "/disabledMcpServers"), SERVER), "enter /mcp, and enable clew"),
            (
                project.get("mcpServers").is_some_and(|servers| servers.get(SERVER).is_some()),
                "its own entry comes first: run `claude mcp remove clew --scope local` there",
            ),
        ]);
        let folder = folder.escape_debug().to_string();
        obstacles.into_iter().map(move |it| format!("for the project {folder} alone, {it}"))
    };
    projects.flat_map(in_one).collect()
}

fn list<'a>(found: &'a Value, pointer: &str) -> &'a [Value] {
    found.pointer(pointer).and_then(Value::as_array).map_or(&[], Vec::as_slice)
}

fn has(list: &[Value], name: &str) -> bool {
    list.iter().any(|item| item == name)
}

fn that_apply<const N: usize>(fixes: [(bool, &str); N]) -> Vec<String> {
    fixes.into_iter().filter(|(applies, _)| *applies).map(|(_, fix)| fix.into()).collect()
}
