//! What `clew up` prints once it is ready.

use std::{
    env,
    io::{self, IsTerminal, Write},
};

use anyhow::Result;
use clew_accounts::invitation_url;
use clew_identity::{FirstOwner, Secret};
use clew_runtime::PublicUrl;
use serde_json::json;

use super::data_dir::{AGENT_TOKEN, DataDir, PASSWORD_LINK};

/// How the first person and their agent get in.
pub(super) struct Keys {
    pub(super) token: Secret,
    pub(super) owner: Option<FirstOwner>,
}

/// Anything but a terminal is likely to be a log, and is told only where the secrets are kept.
pub(super) fn print(
    url: &PublicUrl,
    data_dir: &DataDir,
    Keys { token, owner }: &Keys,
) -> Result<()> {
    let link = owner.as_ref().map(|owner| invitation_url(url, &owner.invitation));
    data_dir.keep_password_link(link.as_deref())?;

    let mut out = io::stdout().lock();
    let is_terminal = out.is_terminal();
    let console = match owner.as_ref().zip(link) {
        Some((FirstOwner { email, .. }, link)) if is_terminal => {
            format!("Choose the console's password for {email}. This link works once:\n  {link}")
        }
        Some((FirstOwner { email, .. }, _)) => format!(
            "Choose the console's password for {email}, at the one-time link in:\n  {}",
            data_dir.path().join(PASSWORD_LINK).display(),
        ),
        None => format!("The console is at {url}/login"),
    };
    let token_file = data_dir.path().join(AGENT_TOKEN);
    let token_file = token_file.to_string_lossy();
    let shown = is_terminal.then(|| token.expose());
    let text = text(url, &connect_line(url, &token_file)?, &token_file, shown, &console);
    // A closed pipe is no reason to stop serving.
    let _ = out.write_all(text.as_bytes());
    Ok(())
}

/// It names the program as it was called, since `./dev up` puts it on no `PATH`. The options overrule
/// a saved login.
fn connect_line(url: &PublicUrl, token_file: &str) -> Result<String> {
    let (program, url) = (env::args_os().next().unwrap_or_default(), url.to_string());
    let options = ["--write", "--server", &url, "--token-file", token_file];
    let program = program.to_string_lossy();
    Ok(shlex::try_join([&program, "connect", "claude"].into_iter().chain(options))?)
}

fn text(
    url: &PublicUrl,
    connect: &str,
    token_file: &str,
    token: Option<&str>,
    console: &str,
) -> String {
    let in_json = token.map_or_else(|| format!("<the text of {token_file}>"), Into::into);
    let server = json!({
        "type": "http",
        "url": format!("{url}/mcp"),
        "headers": {"Authorization": format!("Bearer {in_json}")},
    });
    format!(
        "Clew is ready at {url}/mcp\n\n\
         Connect an agent (claude, codex, gemini, cursor or vscode):\n  \
         {connect}\n\n\
         Or put this in another client's MCP settings:\n  \
         {}\n\n\
         {console}\n\n\
         Then ask the agent: \"Use Clew's quick-task workflow to ...\". Ctrl-C stops the server.\n",
        json!({"mcpServers": {"clew": server}}),
    )
}
