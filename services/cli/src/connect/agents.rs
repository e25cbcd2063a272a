//! Where each agent keeps its settings, and what they must say.

use std::{env, path::PathBuf};

use anyhow::{Context, Result};
use serde_json::{Value, json};
use url::Url;

use super::{
    format::{Edit, Format},
    obstacles,
};

pub(super) const SERVER: &str = "clew";
/// Claude Code's permission rule for the tools of that server.
pub(super) const ALL_TOOLS: &str = "mcp__clew";

/// A minute more than the longest `wait` of the `session` tool.
const TIMEOUT_SECONDS: u32 = 660;

/// With one of these, an agent would run a program, call another address or refuse the file.
const OTHER_TRANSPORTS: [&str; 9] =
    ["command", "args", "env", "env_vars", "envFile", "cwd", "httpUrl", "tcp", "bearer_token"];

/// Each is a table by the name of a header. The last names variables that hold the values.
const HEADERS: [&str; 3] = ["headers", "http_headers", "env_http_headers"];

/// Each is a way in which one of the agents gets a token, beside a header.
const TOKEN_SOURCES: [&str; 4] = [
    "bearer_token_env_var",
    "headersHelper",
    "http_headers_helper",
    "http_headers_helper_env_vars",
];

/// How the agents sign in to one server. These may hold a client's secret, or fetch a cloud's token.
const SIGN_IN: [&str; 8] = [
    "auth",
    "oauth",
    "oauth_resource",
    "oauthClientId",
    "scopes",
    "authProviderType",
    "targetAudience",
    "targetServiceAccount",
];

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
    /// What `gemini mcp disable` has switched off.
    GeminisSwitches,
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
            Self::Claude => {
                // Early versions made this file, and later ones still prefer it.
                let older = folder("CLAUDE_CONFIG_DIR", ".claude").join(".config.json");
                let is_used = older.metadata().is_ok_and(|file| file.len() > 0);
                let usual = folder("CLAUDE_CONFIG_DIR", "").join(".claude.json");
                (if is_used { older } else { usual }, Format::Json)
            }
            Self::Codex => (folder("CODEX_HOME", ".codex").join("config.toml"), Format::Toml),
            Self::Gemini => {
                (folder("GEMINI_CLI_HOME", "").join(".gemini/settings.json"), Format::Json)
            }
            Self::Cursor => (home.join(".cursor/mcp.json"), Format::Json),
            Self::Vscode => {
                (folder("COPILOT_HOME", ".copilot").join("mcp-config.json"), Format::Json)
            }
        };
        let switches = path.with_file_name("mcp-server-enablement.json");
        let mut files = vec![SettingsFile { path, format, holds: Holds::Servers(self) }];
        if let Self::Claude = self {
            let path = folder("CLAUDE_CONFIG_DIR", ".claude").join("settings.json");
            files.push(SettingsFile { path, format, holds: Holds::ClaudesPermissions });
        }
        if matches!(self, Self::Gemini) && switches.exists() {
            files.push(SettingsFile { path: switches, format, holds: Holds::GeminisSwitches });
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

    /// The table and the name of each of the entry's headers.
    fn headers(self, found: &Value) -> impl Iterator<Item = (&'static str, &str)> {
        let entry = self.entry(found);
        HEADERS.into_iter().flat_map(move |table| {
            let headers = entry.get(table).and_then(Value::as_object).into_iter().flatten();
            headers.map(move |(name, _)| (table, name.as_str()))
        })
    }

    /// One server's secrets must never be sent to another, and any header may be one.
    fn credential_edits(
        self,
        found: &Value,
        Connection { url, credential }: &Connection,
    ) -> Vec<Edit> {
        let entry = self.entry(found);
        let old_url = entry.get("httpUrl").or_else(|| entry.get("url")).and_then(Value::as_str);
        let is_same_server = old_url.is_some_and(|old| old.trim_end_matches('/') == url);
        if is_same_server && matches!(credential, Credential::AsItIs) {
            return Vec::new();
        }
        let origin = |url: &str| Url::parse(url).ok().map(|url| url.origin());
        let is_same_origin = old_url.is_some_and(|old| origin(old) == origin(url));

        let mut edits = Vec::from_iter(TOKEN_SOURCES.map(|key| self.edit(&[key], None)));
        if !is_same_origin {
            edits.extend(SIGN_IN.map(|key| self.edit(&[key], None)));
        }
        let mut written = None;
        if let Credential::Token(token) = credential {
            let own = self.keys().1;
            let old = self.headers(found).find(|&(table, name)| table == own && is_token(name));
            let (table, name) = *written.insert(old.unwrap_or((own, "Authorization")));
            edits.push(self.edit(&[table, name], Some(json!(format!("Bearer {token}")))));
        }
        for (table, name) in self.headers(found).filter(|header| Some(*header) != written) {
            if is_token(name) || !is_same_origin {
                edits.push(self.edit(&[table, name], None));
            }
        }
        edits
    }

    /// Of its entry for Clew.
    fn edit(self, keys: &[&str], value: Option<Value>) -> Edit {
        Edit::at(&[&[self.keys().0, SERVER], keys].concat(), value)
    }

    fn server_edits(self, found: &Value, connection: &Connection) -> Vec<Edit> {
        let (entry, edit) = (self.entry(found), |keys: &[&str], value| self.edit(keys, value));
        let mut edits = Vec::from_iter(OTHER_TRANSPORTS.map(|key| edit(&[key], None)));
        if !matches!(self, Self::Codex) {
            edits.push(edit(&["type"], Some(json!("http"))));
        }
        edits.push(edit(&["url"], Some(json!(connection.url))));
        edits.extend(self.credential_edits(found, connection));
        for (switch, off) in [("enabled", false), ("disabled", true)] {
            if entry.get(switch).and_then(Value::as_bool) == Some(off) {
                edits.push(edit(&[switch], None));
            }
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
            Holds::GeminisSwitches => vec![Edit::at(&[SERVER], None)],
        }
    }

    pub(super) fn has_token(&self, found: &Value) -> bool {
        let Holds::Servers(agent) = self.holds else { return false };
        agent.headers(found).any(|(_, name)| is_token(name))
            || TOKEN_SOURCES.iter().any(|key| agent.entry(found).get(key).is_some())
    }

    /// What the user must change in it before the agent uses Clew.
    pub(super) fn obstacles(&self, found: &Value) -> Vec<String> {
        match self.holds {
            Holds::Servers(Agent::Claude) => obstacles::in_claudes_projects(found),
            Holds::Servers(Agent::Gemini) => obstacles::in_geminis_settings(found),
            Holds::ClaudesPermissions => obstacles::in_claudes_settings(found),
            Holds::Servers(_) | Holds::GeminisSwitches => Vec::new(),
        }
    }
}

fn is_token(header: &str) -> bool {
    header.eq_ignore_ascii_case("authorization")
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
