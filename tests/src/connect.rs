//! `clew connect`, on settings as people keep them. `tests/clients` runs the real agents on its result.

use std::{
    fs::{self, Permissions},
    os::unix::fs::{PermissionsExt, symlink},
    path::PathBuf,
    process::Command,
};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{Server, assert_contains, clew};

const CODEX: &str = ".codex/config.toml";
const CURSOR: &str = ".cursor/mcp.json";
const GEMINI: &str = ".gemini/settings.json";

/// The home of somebody who has run `clew up`.
struct Home<'a> {
    folder: TempDir,
    server: &'a Server,
    variables: Vec<(&'static str, PathBuf)>,
}

impl<'a> Home<'a> {
    fn new(server: &'a Server) -> Self {
        let variables = vec![("CLEW_DATA_DIR", server.data_dir.clone())];
        Self { folder: TempDir::new().unwrap(), server, variables }
    }

    /// All that it printed, having exited with `code`.
    #[track_caller]
    fn run(&self, line: &str, code: i32) -> String {
        let mut command = clew();
        command.args(line.split(' ')).current_dir(&self.folder).env_clear();
        command.env("HOME", self.folder.path()).env("PATH", std::env::var_os("PATH").unwrap());
        command.env("CLEW_SERVER", &self.server.url).envs(self.variables.clone());
        let output = command.output().unwrap();
        let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert_eq!(output.status.code(), Some(code), "clew {line}\n{text}");
        assert!(!text.contains(&self.server.token("agent-token")), "{text}");
        text
    }

    fn path(&self, file: &str) -> PathBuf {
        self.folder.path().join(file)
    }

    fn write(&self, file: &str, text: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(file).parent().unwrap()).unwrap();
        fs::write(self.path(file), text).unwrap();
        fs::set_permissions(self.path(file), Permissions::from_mode(0o644)).unwrap();
    }

    /// With `URL` and `TOKEN` in place of the server's.
    fn read(&self, file: &str) -> String {
        let text = fs::read_to_string(self.path(file)).unwrap();
        text.replace(&self.server.url, "URL").replace(&self.server.token("agent-token"), "TOKEN")
    }

    fn json(&self, file: &str) -> Value {
        serde_json::from_str(&self.read(file)).unwrap()
    }

    fn git(&self, line: &str) {
        let output = Command::new("git").args(line.split(' ')).current_dir(&self.folder).output();
        assert!(output.unwrap().status.success(), "git {line}");
    }

    fn mode(&self, file: &str) -> u32 {
        fs::metadata(self.path(file)).unwrap().permissions().mode() & 0o777
    }
}

#[tokio::test]
async fn it_prints_each_agents_settings_and_writes_the_same_once() {
    let server = Server::start().await;
    let mut home = Home::new(&server);
    for (agent, files) in [
        ("claude", &[".claude.json", ".claude/settings.json"][..]),
        ("codex", &[CODEX]),
        ("gemini", &[GEMINI]),
        ("cursor", &[CURSOR]),
        ("vscode", &[".copilot/mcp-config.json"]),
    ] {
        let printed = home.run(&format!("connect {agent}"), 0);
        let printed = printed.replace(&server.url, "URL").replace("YOUR_API_TOKEN", "TOKEN");
        assert!(!home.path(files[0]).exists());
        let line = format!("connect {agent} --write");
        assert_eq!(home.run(&line, 0).matches(": written").count(), files.len());
        assert_eq!(home.run(&line, 0).matches(": unchanged").count(), files.len());
        for file in files {
            assert_contains(&printed, &[file, home.read(file).trim()]);
            assert_eq!(home.mode(file), 0o600);
        }
    }
    let entry =
        json!({"type": "http", "url": "URL/mcp", "headers": {"Authorization": "Bearer TOKEN"}});
    assert_eq!(home.json(CURSOR), json!({"mcpServers": {"clew": entry}}));
    for file in [".claude.json", GEMINI, ".copilot/mcp-config.json"] {
        assert_eq!(home.json(file)["mcpServers"]["clew"]["timeout"], 660_000);
    }

    for (agent, variable, file) in [
        ("claude", "CLAUDE_CONFIG_DIR", "elsewhere/.claude.json"),
        ("codex", "CODEX_HOME", "elsewhere/config.toml"),
        ("gemini", "GEMINI_CLI_HOME", "elsewhere/.gemini/settings.json"),
        ("vscode", "COPILOT_HOME", "elsewhere/mcp-config.json"),
    ] {
        home.variables.push((variable, "elsewhere".into()));
        home.run(&format!("connect {agent} --write"), 0);
        assert_contains(&home.read(file), &["Bearer TOKEN"]);
    }
}

#[tokio::test]
async fn it_keeps_all_else_that_a_file_holds() {
    let server = Server::start().await;
    let home = Home::new(&server);
    let toml = "# Mine\nmodel = 'large'\n\n[mcp_servers.clew]\nurl = \"http://old\" # the team's\n\
                bearer_token_env_var = \"OLD\"\ntool_timeout_sec = 60.0\n\n[tui]\ntheme = \"dark\"\n";
    let toml_after = "# Mine\nmodel = 'large'\n\n[mcp_servers.clew]\nurl = \"URL/mcp\" # the team's\n\
                      tool_timeout_sec = 660\ndefault_tools_approval_mode = \"approve\"\n\n\
                      [mcp_servers.clew.http_headers]\nAuthorization = \"Bearer TOKEN\"\n\n\
                      [tui]\ntheme = \"dark\"\n";
    let json = "{\n\t// Mine\n\t\"limit\": 1.50,\n\t\"mcpServers\": {\n\t\t\"clew\": {\n\
                \t\t\t\"httpUrl\": \"URL/old\",\n\
                \t\t\t\"headers\": {\"authorization\": \"old\", \"X-Team\": \"ü\"},\n\
                \t\t\t\"trust\": false, // ask me\n\t\t\t\"timeout\": 900000\n\t\t}\n\t}\n}\n";
    let json_after = "{\n\t// Mine\n\t\"limit\": 1.50,\n\t\"mcpServers\": {\n\t\t\"clew\": {\n\
                      \t\t\t\"headers\": {\"authorization\": \"Bearer TOKEN\", \"X-Team\": \"ü\"},\n\
                      \t\t\t\"trust\": false, // ask me\n\t\t\t\"timeout\": 900000,\n\
                      \t\t\t\"type\": \"http\",\n\t\t\t\"url\": \"URL/mcp\"\n\t\t}\n\t}\n}\n";
    for (bom, newline) in [("", "\n"), ("\u{feff}", "\r\n")] {
        let saved = |text: &str| format!("{bom}{}", text.replace('\n', newline));
        for (agent, file, before, after) in
            [("codex", CODEX, toml, toml_after), ("gemini", GEMINI, json, json_after)]
        {
            home.write(file, saved(before).replace("URL", &server.url));
            home.run(&format!("connect {agent} --write"), 0);
            assert_eq!(home.read(file), saved(after));
            assert_eq!(home.mode(file), 0o600);
        }
    }

    for other in [
        "mcp_servers = { docs = { command = 'docs' } }",
        "mcp_servers.docs.command = 'docs'",
        "[mcp_servers]\ndocs = { command = 'docs' }\nclew = { command = 'bridge', args = [] }",
        "[mcp_servers.docs]\ncommand = 'docs'\n[mcp_servers.clew]\ncommand = 'bridge'\ncwd = 'bridge'\n\
         env_vars = ['bridge']\nbearer_token = 'bridge'\n[mcp_servers.clew.env]\nA = 'bridge'",
    ] {
        home.write(CODEX, other);
        home.run("connect codex --write", 0);
        assert_contains(&home.read(CODEX), &["command = 'docs'", "Bearer TOKEN"]);
        assert!(!home.read(CODEX).contains("bridge"));
    }

    // JavaScript cuts a text between the halves of an emoji.
    let history = r#""history": ["hi \ud83d", "\uDE00\ud83d\ude00", "\\ud83d \uFFFD", 1e999]"#;
    home.write(".claude.json", format!("{{{history}}}"));
    home.run("connect claude --write", 0);
    assert_contains(&home.read(".claude.json"), &[history, "Bearer TOKEN"]);

    for (rules, after) in [
        (json!(["mcp__clewless"]), json!(["mcp__clewless", "mcp__clew"])),
        (json!(["mcp__clew__list"]), json!(["mcp__clew__list"])),
    ] {
        home.write(".claude/settings.json", json!({"permissions": {"allow": rules}}).to_string());
        home.run("connect claude --write", 0);
        assert_eq!(home.json(".claude/settings.json"), json!({"permissions": {"allow": after}}));
        assert_eq!(home.mode(".claude/settings.json"), 0o644);
    }
}

#[tokio::test]
async fn it_changes_nothing_when_a_file_or_the_token_is_wrong() {
    let server = Server::start().await;
    let home = Home::new(&server);
    let nested = format!("{{\"a\": {}", "[".repeat(100_000));
    for (agent, file, text, cause) in [
        ("codex", CODEX, &b"a = 1\nkey = \"s3cret\n"[..], "on line 2"),
        ("codex", CODEX, b"mcp_servers = 3", "`mcp_servers` must be a table"),
        ("cursor", CURSOR, b"{\n\"key\": \"s3cret\" \"b\": 1}", "on line 2"),
        ("cursor", CURSOR, b"[]", "no JSON object"),
        ("cursor", CURSOR, nested.as_bytes(), "on line 1"),
        ("cursor", CURSOR, b"\xff\xfe{\0}\0", "UTF-8"),
        ("cursor", CURSOR, br#"{"mcpServers": []}"#, "`mcpServers` must be an object"),
        ("cursor", CURSOR, br#"{"mcpServers": {}, "mcpServers": {}}"#, "twice"),
        (
            "cursor",
            CURSOR,
            br#"{"mcpServers": {"clew": {"headers": {"K": "", "K": "s3cret"}}}}"#,
            "twice",
        ),
        ("claude", ".claude/settings.json", br#"{"permissions": {"allow": 1}}"#, "must be a list"),
    ] {
        home.write(file, text);
        let said = home.run(&format!("connect {agent} --write"), 1);
        assert_contains(&said, &[file, cause]);
        assert!(!said.contains("s3cret"), "{said}");
        assert_eq!(fs::read(home.path(file)).unwrap(), text);
    }
    assert!(!home.path(".claude.json").exists());

    home.write("wrong", "clew_0\n");
    home.run("connect gemini --write --token-file wrong", 3);
    home.run(&format!("connect gemini --write --oauth --server {}/other", server.url), 4);
    assert!(!home.path(GEMINI).exists());
}

#[tokio::test]
async fn a_token_goes_only_where_it_is_safe_and_wanted() {
    let server = Server::start().await;
    let mut home = Home::new(&server);
    let headers = |home: &Home| home.json(CURSOR)["mcpServers"]["clew"]["headers"].clone();
    let with_token = json!({"Authorization": "Bearer TOKEN"});

    home.write("dotfiles/cursor.json", "");
    fs::create_dir(home.path(".cursor")).unwrap();
    symlink("../dotfiles/cursor.json", home.path(CURSOR)).unwrap();
    home.git("init dotfiles");
    assert_contains(&home.run("connect cursor --write", 1), &["Git repository", "--oauth"]);
    assert_contains(&home.run("connect cursor --write --oauth", 0), &["sign in"]);
    assert_eq!((headers(&home), home.mode(CURSOR)), (Value::Null, 0o644));
    home.write("dotfiles/.gitignore", "cursor.json");
    home.run("connect cursor --write", 0);
    assert_eq!((headers(&home), home.mode(CURSOR)), (with_token.clone(), 0o600));
    assert!(home.path(CURSOR).is_symlink());

    // With no token at hand, the agent keeps the one that it has, but only for the same server.
    let data = home.variables.pop().unwrap();
    assert_contains(&home.run("connect cursor --write", 0), &["keeps the token"]);
    assert_eq!(headers(&home), with_token);
    let by_variable =
        format!("[mcp_servers.clew]\nurl = '{}/mcp/'\nbearer_token_env_var = 'MINE'", server.url);
    home.write(CODEX, by_variable);
    assert_contains(&home.run("connect codex --write", 0), &["keeps the token"]);
    assert_contains(&home.read(CODEX), &["MINE"]);
    home.write(CURSOR, home.read(CURSOR).replace("URL", "https://other.example.com"));
    home.run("connect cursor --write", 0);
    assert_eq!(headers(&home), json!({}));

    home.write("token", format!("\u{feff}{}\r\n", server.token("agent-token")));
    home.run("login --token-file token", 0);
    home.run("connect cursor --write", 0);
    assert_eq!(headers(&home), with_token);
    home.run("connect cursor --write --oauth", 0);
    assert_eq!(headers(&home), json!({}));

    // A browser's login is somebody's own, and its tokens are good for the REST API alone.
    let mut logins =
        serde_json::from_slice::<Value>(&fs::read(home.path(".config/clew/logins.json")).unwrap())
            .unwrap();
    logins["logins"][0]["grant"] = json!({
        "clientId": "", "tokenEndpoint": "", "revocationEndpoint": "", "refreshToken": "", "expiresAt": 0,
    });
    home.write(".config/clew/logins.json", logins.to_string());
    home.variables.push(data);
    assert_contains(&home.run("connect cursor --write", 0), &["sign in"]);
    assert_eq!(headers(&home), json!({}));
}

#[tokio::test]
async fn no_token_goes_into_a_repository_that_is_hard_to_see() {
    let server = Server::start().await;
    let mut home = Home::new(&server);

    // A link to a folder, which has no such file yet.
    home.write("dotfiles/cursor/rules", "");
    home.git("init dotfiles");
    symlink("dotfiles/cursor", home.path(".cursor")).unwrap();
    assert_contains(&home.run("connect cursor --write", 1), &["Git repository"]);

    home.write(GEMINI, "{}");
    home.git("init --bare .cfg");
    home.git("--git-dir=.cfg --work-tree=. add .gemini");
    assert_contains(&home.run("connect gemini --write", 1), &["Git repository", ".cfg"]);
    home.run("connect codex --write", 0);

    home.variables.push(("PATH", "nowhere".into()));
    home.run("connect gemini --write", 1);
    fs::remove_dir_all(home.path(".cfg")).unwrap();
    assert_contains(&home.run("connect cursor --write", 1), &["Git repository", "PATH"]);
    assert_eq!((home.read(GEMINI).as_str(), home.path(CURSOR).exists()), ("{}", false));
    home.run("connect gemini --write", 0);
}

#[tokio::test]
async fn another_servers_secrets_go_and_are_named() {
    let server = Server::start().await;
    let home = Home::new(&server);
    let toml = "[mcp_servers.clew]\nurl = 'ORIGIN/old'\nhttp_headers = { X-Key = 's3cret' }\n\
                env_http_headers = { X-Other = 's3cret' }\noauth = { client_secret = 's3cret' }";
    let entry = json!({
        "url": "ORIGIN/old",
        "headers": {"X-Key": "s3cret", "X-Other": "${s3cret}"},
        "oauth": {"clientSecret": "s3cret"},
    });
    let json = &*json!({"mcpServers": {"clew": entry}}).to_string();
    for (agent, file, text) in [
        ("claude", ".claude.json", json),
        ("codex", CODEX, toml),
        ("gemini", GEMINI, json),
        ("cursor", CURSOR, json),
        ("vscode", ".copilot/mcp-config.json", json),
    ] {
        let line = format!("connect {agent} --write");
        home.write(file, text.replace("ORIGIN", &server.url));
        home.run(&line, 0);
        assert_eq!(home.read(file).matches("s3cret").count(), 3);

        home.write(file, text.replace("ORIGIN", "https://old.example.com"));
        let said = home.run(&line, 0);
        assert_contains(&said, &["removed", "headers.X-Key", "headers.X-Other", "clew.oauth"]);
        assert!(!(said + &home.read(file)).contains("s3cret"));
        assert_contains(&home.read(file), &["Bearer TOKEN"]);
    }
}

#[tokio::test]
async fn it_promises_a_connection_only_if_nothing_stands_in_the_way() {
    const CLAUDE: &str = ".claude/settings.json";
    let server = Server::start().await;
    let connect = |agent: &str, file: &str, text: &str| {
        let home = Home::new(&server);
        home.write(file, text);
        (home.run(&format!("connect {agent} --write"), 0), home.read(file))
    };
    for (agent, file, text) in [
        ("codex", CODEX, "[mcp_servers.clew]\nenabled = false"),
        ("gemini", ".gemini/mcp-server-enablement.json", r#"{"clew": {"enabled": false}}"#),
        ("gemini", GEMINI, r#"{"mcp": {"allowed": ["clew"], "excluded": ["docs"]}}"#),
        ("claude", CLAUDE, r#"{"allowedMcpServers": [{"serverName": "clew"}]}"#),
    ] {
        let (said, after) = connect(agent, file, text);
        assert_contains(&said, &["reaches Clew"]);
        assert!(!after.contains("enabled"), "{after}");
    }
    assert_contains(&connect("claude", ".claude/.config.json", "{}").1, &["Bearer TOKEN"]);
    assert_eq!(connect("claude", ".claude/.config.json", "").1, "");

    for (agent, file, text, fix) in [
        ("gemini", GEMINI, r#"{"mcp": {"allowed": ["docs"]}}"#, "`mcp.allowed`"),
        ("gemini", GEMINI, r#"{"mcp": {"allowed": []}}"#, "`mcp.allowed`"),
        ("gemini", GEMINI, r#"{"mcp": {"excluded": ["clew"]}}"#, "`mcp.excluded`"),
        ("claude", CLAUDE, r#"{"allowedMcpServers": []}"#, "`allowedMcpServers`"),
        ("claude", CLAUDE, r#"{"deniedMcpServers": [{"serverName": "clew"}]}"#, "`deniedMcp"),
        ("claude", CLAUDE, r#"{"permissions": {"deny": ["mcp__clew"]}}"#, "`permissions.deny`"),
        (
            "claude",
            ".claude.json",
            r#"{"projects": {"/a": {"disabledMcpServers": ["clew"]}}}"#,
            "/a alone",
        ),
        (
            "claude",
            ".claude.json",
            r#"{"projects": {"/a": {"mcpServers": {"clew": {}}}}}"#,
            "--scope local",
        ),
    ] {
        let (said, _) = connect(agent, file, text);
        assert_contains(&said, &["stand in the way", fix]);
        assert!(!said.contains("reaches Clew"), "{said}");
    }
}
