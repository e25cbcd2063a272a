//! Where each agent keeps its settings, and what they must say.

use std::{env, path::PathBuf};

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::format::{Edit, Format};

const SERVER: &str = "clew";
/// Claude Code's permission rule for the tools of that server.
const ALL_TOOLS: &str = "mcp__clew";

/// A minute more than the longest `wait` of the `session` tool.
const TIMEOUT_SECONDS: u32 = 660;

/// With one of these, an agent would run a program or call another address instead.
const OTHER_TRANSPORTS: [&str; 5] = ["command", "args", "env", "cwd", "httpUrl"];

/// Each is a way in which one of the agents gets a token, beside a header in its file.
const TOKEN_SOURCES: [&[&str]; 3] =
    [&["bearer_token_env_var"], &["env_http_headers", "Authorization"], &["headersHelper"]];

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub(super) enum Agent {
    /// Claude Code
    Claude,
    /// Codex
    Codex,
    /// Gemini CLI
    Gemini,
    /// Cursor
    Cursor,
    /// VS Code, and Copilot CLI
    Vscode,
}

// These two have no `Debug`: they hold a token.
pub(super) struct Connection {
    pub(super) url: String,
    pub(super) credential: Credential,
}

pub(super) enum Credential {
    Token(String),
    OAuth,
    /// Whatever the agent has for this address, else OAuth.
    AsItIs,
}

/// It is always one of the user's own, and never a project's.
pub(super) struct SettingsFile {
    pub(super) path: PathBuf,
    pub(super) format: Format,
    holds: Holds,
}

enum Holds {
    Servers(Agent),
    ClaudesPermissions,
}

impl Agent {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Claude => "Claude Code",
            Self::Codex => "Codex",
            Self::Gemini => "Gemini CLI",
            Self::Cursor => "Cursor",
            Self::Vscode => "VS Code",
        }
    }

    pub(super) fn how_to_sign_in(self) -> &'static str {
        match self {
            Self::Claude => "To sign in, enter /mcp there, and choose clew.",
            Self::Codex => "To sign in, run `codex mcp login clew`.",
            Self::Gemini => "To sign in, enter /mcp auth clew there.",
            Self::Cursor | Self::Vscode => "It asks you to sign in when it starts the server.",
        }
    }

    pub(super) fn files(self) -> Result<Vec<SettingsFile>> {
        let home = env::home_dir().context("there is no home folder; set HOME")?;
        let folder = |variable: &str, usual: &str| {
            let chosen = env::var_os(variable).filter(|path| !path.is_empty());
            chosen.map_or_else(|| home.join(usual), PathBuf::from)
        };
        let (path, format) = match self {
            Self::Claude => (folder("CLAUDE_CONFIG_DIR", "").join(".claude.json"), Format::Json),
            Self::Codex => (folder("CODEX_HOME", ".codex").join("config.toml"), Format::Toml),
            Self::Gemini => {
                (folder("GEMINI_CLI_HOME", "").join(".gemini/settings.json"), Format::Json)
            }
            Self::Cursor => (home.join(".cursor/mcp.json"), Format::Json),
            Self::Vscode => {
                (folder("COPILOT_HOME", ".copilot").join("mcp-config.json"), Format::Json)
            }
        };
        let mut files = vec![SettingsFile { path, format, holds: Holds::Servers(self) }];
        if let Self::Claude = self {
            let path = folder("CLAUDE_CONFIG_DIR", ".claude").join("settings.json");
            files.push(SettingsFile { path, format, holds: Holds::ClaudesPermissions });
        }
        Ok(files)
    }

    /// The key of its servers, and that of a server's headers.
    fn keys(self) -> (&'static str, &'static str) {
        match self {
            Self::Codex => ("mcp_servers", "http_headers"),
            _ => ("mcpServers", "headers"),
        }
    }

    /// The least time that it must allow a call, in its own unit.
    fn timeout(self) -> Option<(&'static str, u32)> {
        match self {
            Self::Claude | Self::Gemini | Self::Vscode => Some(("timeout", TIMEOUT_SECONDS * 1000)),
            Self::Codex => Some(("tool_timeout_sec", TIMEOUT_SECONDS)),
            Self::Cursor => None,
        }
    }

    /// What lets it use the tools with nobody there to ask.
    fn consent(self) -> Option<(&'static str, Value)> {
        match self {
            Self::Codex => Some(("default_tools_approval_mode", json!("approve"))),
            Self::Gemini => Some(("trust", json!(true))),
            Self::Vscode => Some(("tools", json!(["*"]))),
            Self::Claude | Self::Cursor => None,
        }
    }

    fn entry(self, found: &Value) -> &Value {
        found.get(self.keys().0).and_then(|servers| servers.get(SERVER)).unwrap_or(&Value::Null)
    }

    /// The name of the entry's `Authorization` header, which may be in any case.
    fn authorization(self, found: &Value) -> Option<&str> {
        let headers = self.entry(found).get(self.keys().1)?.as_object()?;
        headers.keys().map(String::as_str).find(|name| name.eq_ignore_ascii_case("authorization"))
    }

    fn server_edits(self, found: &Value, Connection { url, credential }: &Connection) -> Vec<Edit> {
        let ((servers, headers), entry) = (self.keys(), self.entry(found));
        let edit = |keys: &[&str], value| Edit::at(&[&[servers, SERVER], keys].concat(), value);
        let mut edits = Vec::from_iter(OTHER_TRANSPORTS.map(|key| edit(&[key], None)));
        if !matches!(self, Self::Codex) {
            edits.push(edit(&["type"], Some(json!("http"))));
        }
        edits.push(edit(&["url"], Some(json!(url))));

        // One server's token must never be sent to another.
        let old_url = entry.get("httpUrl").or_else(|| entry.get("url")).and_then(Value::as_str);
        let is_same_server = old_url.is_some_and(|old| old.trim_end_matches('/') == url);
        if !(is_same_server && matches!(credential, Credential::AsItIs)) {
            let header = match credential {
                Credential::Token(token) => Some(json!(format!("Bearer {token}"))),
                Credential::OAuth | Credential::AsItIs => None,
            };
            let name = self.authorization(found).unwrap_or("Authorization");
            edits.push(edit(&[headers, name], header));
            edits.extend(TOKEN_SOURCES.map(|keys| edit(keys, None)));
        }
        if let Some((key, least)) = self.timeout()
            && entry.get(key).and_then(Value::as_f64).is_none_or(|set| set < least.into())
        {
            edits.push(edit(&[key], Some(json!(least))));
        }
        // Whoever has chosen to be asked goes on being asked.
        if let Some((key, value)) = self.consent().filter(|(key, _)| entry.get(key).is_none()) {
            edits.push(edit(&[key], Some(value)));
        }
        edits
    }
}

impl SettingsFile {
    /// What must hold in a file that now has `found`.
    pub(super) fn edits(&self, found: &Value, connection: &Connection) -> Vec<Edit> {
        match self.holds {
            Holds::Servers(agent) => agent.server_edits(found, connection),
            Holds::ClaudesPermissions => Vec::from_iter(permission(found)),
        }
    }

    pub(super) fn has_token(&self, found: &Value) -> bool {
        let Holds::Servers(agent) = self.holds else { return false };
        let is_set = |keys: &&[&str]| {
            keys.iter().try_fold(agent.entry(found), |it, key| it.get(key)).is_some()
        };
        agent.authorization(found).is_some() || TOKEN_SOURCES.iter().any(is_set)
    }
}

/// `None` if the user has a rule of their own that allows some of the tools.
fn permission(found: &Value) -> Option<Edit> {
    let rules = found.pointer("/permissions/allow").and_then(Value::as_array);
    let is_ours = |rule: &str| {
        rule.strip_prefix(ALL_TOOLS).is_some_and(|tool| tool.is_empty() || tool.starts_with("__"))
    };
    let has_rule = rules.into_iter().flatten().filter_map(Value::as_str).any(is_ours);
    (!has_rule).then(|| Edit::append(&["permissions", "allow"], json!(ALL_TOOLS)))
}
