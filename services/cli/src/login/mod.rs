//! `clew login` and `clew logout`

mod browser;

use std::{
    io::{self, IsTerminal, Write},
    process::ExitCode,
};

use anyhow::{Result, ensure};
use clew_rest::Client;
use serde_json::json;

use crate::remote::{Exit, Login, Logins, Remote};

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// Take an API token from standard input or a prompt, and use no browser
    #[arg(long)]
    with_token: bool,
    /// Ask for the admin scope too
    #[arg(long, conflicts_with = "with_token")]
    admin: bool,
    /// Print the address to open, and do not open it
    #[arg(long, conflicts_with = "with_token")]
    no_browser: bool,
    #[command(flatten)]
    remote: Remote,
}

pub(crate) fn run(args: Args) -> ExitCode {
    let remote = &args.remote;
    remote.run(async {
        let client = Client::new(remote.server()?)?;
        let server = client.server().to_string();
        let with = |token: String| Login { server: server.clone(), token, grant: None };
        let login = match remote.token_in_file()? {
            Some(token) => with(token),
            None if args.with_token => with(ask_for_token()?),
            None => browser::sign_in(&client, args.admin, !args.no_browser).await?,
        };
        // Any scope and any role may read the settings, so this tries the token alone.
        let client = client.with_token(&login.token)?;
        client.send(client.get(&["settings"])).await?;

        let mut logins = Logins::read()?;
        logins.add(login);
        let file = logins.write()?.display().to_string();
        let said = format!("Logged in to {server}. The credential is in {file}.");
        remote.output().show(&json!({"server": server, "file": file}), said)?;
        Ok(Exit::Success)
    })
}

fn ask_for_token() -> Result<String> {
    let token = match io::stdin().is_terminal() {
        true => rpassword::prompt_password("API token: ")?,
        false => io::read_to_string(io::stdin())?,
    };
    ensure!(!token.trim().is_empty(), "no token was given");
    Ok(token.trim().into())
}

/// An API token stays valid, since it may be in use elsewhere.
pub(crate) fn logout(remote: &Remote) -> ExitCode {
    remote.run(async {
        let (client, mut logins) = (Client::new(remote.server()?)?, Logins::read()?);
        let server = client.server();
        let login = logins.remove(server);
        let said = match &login {
            Some(_) => logins.write().map(|_| format!("Logged out of {server}."))?,
            None => format!("You were not logged in to {server}."),
        };
        if let Some(grant) = login.as_ref().and_then(|login| login.grant.as_ref())
            && let Err(error) = grant.revoke(&client).await
        {
            writeln!(io::stderr(), "warning: the server has not revoked the login: {error:#}")?;
        }
        remote
            .output()
            .show(&json!({"server": server.as_str(), "changed": login.is_some()}), said)?;
        Ok(Exit::Success)
    })
}
