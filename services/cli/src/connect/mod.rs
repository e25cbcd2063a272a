//! `clew connect`: prints or writes the settings with which an agent reaches Clew.

mod agents;
mod file;
mod format;
mod git;
mod obstacles;

use std::{
    io::{self, IsTerminal},
    process::ExitCode,
};

use anyhow::Result;
use clew_rest::{Client, Refusal};
use serde_json::json;

use self::{
    agents::{Agent, Connection, Credential},
    file::Draft,
};
use crate::remote::{Exit, Remote};

/// Stands for the token in anything but a terminal, which is likely to be a log.
const PLACEHOLDER: &str = "YOUR_API_TOKEN";

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    agent: Agent,
    /// Add the settings to the agent's own files, and keep all else that they hold
    #[arg(long)]
    write: bool,
    /// Give the agent no token, so that it signs in through the browser
    #[arg(long, conflicts_with = "token_file")]
    oauth: bool,
    #[command(flatten)]
    remote: Remote,
}

pub(crate) fn run(args: &Args) -> ExitCode {
    args.remote.run(async {
        let client = Client::new(args.remote.server()?)?;
        let credential = match args.oauth {
            true => Credential::OAuth,
            false => args.remote.api_token()?.map_or(Credential::AsItIs, Credential::Token),
        };
        let url = format!("{}/mcp", client.server().as_str().trim_end_matches('/'));
        let connection = Connection { url, credential };
        match args.write {
            true => write(args, client, &connection).await?,
            false => print(args, connection)?,
        }
        Ok(Exit::Success)
    })
}

fn print(args: &Args, mut connection: Connection) -> Result<()> {
    let mut advice = args.agent.how_to_sign_in();
    if let Credential::Token(token) = &mut connection.credential {
        advice = "The file then holds a token, so let nobody else read it.";
        if !io::stdout().is_terminal() {
            *token = PLACEHOLDER.into();
        }
    }
    let (mut files, mut said) = (Vec::new(), String::new());
    for file in args.agent.files()? {
        let text = file.format.edit("", |found| file.edits(found, &connection))?.text;
        if text.is_empty() {
            continue;
        }
        said += &format!("In {}:\n\n{}\n\n", file.path.display(), text.trim());
        files.push(json!({"path": file.path.to_string_lossy(), "text": text}));
    }
    said += &format!("{advice}\nWith --write, this command makes the change for you.");
    Ok(args.remote.output().show(&json!({"url": connection.url, "files": files}), said)?)
}

async fn write(args: &Args, client: Client, connection: &Connection) -> Result<()> {
    // One file that cannot be edited leaves the others as they are too.
    let drafts = args.agent.files()?.into_iter().map(|file| Draft::of(&file, connection));
    let drafts = drafts.collect::<Result<Vec<_>>>()?;
    try_out(client, &connection.credential).await?;

    let (mut files, mut obstacles, mut said) = (Vec::new(), Vec::new(), String::new());
    for draft in &drafts {
        let is_changed = draft.save()?;
        let word = if is_changed { "written" } else { "unchanged" };
        said += &format!("{}: {word}\n", draft.path.display());
        for key in &draft.removed {
            said += &format!("  removed {}\n", key.escape_debug());
        }
        let path = draft.path.to_string_lossy();
        obstacles.extend(draft.obstacles.iter().map(|it| format!("In {path}, {it}.")));
        files.push(json!({"path": path, "changed": is_changed, "removed": draft.removed}));
    }
    let (name, url) = (args.agent.name(), &connection.url);
    said += &match obstacles.is_empty() {
        true => format!("{name} reaches Clew at {url} from its next start. "),
        false => format!(
            "{name} is set up for {url}, but its own settings stand in the way:\n  {}\n",
            obstacles.join("\n  ")
        ),
    };
    let has_token = drafts.iter().any(|draft| draft.has_token);
    said += match (&connection.credential, has_token) {
        (Credential::Token(_), _) => "It has your API token.",
        (_, true) => "It keeps the token that it had.",
        (_, false) => args.agent.how_to_sign_in(),
    };
    Ok(args
        .remote
        .output()
        .show(&json!({"url": url, "files": files, "obstacles": obstacles}), said)?)
}

/// An agent says little of why it cannot connect, so a wrong address or token is caught here.
async fn try_out(client: Client, credential: &Credential) -> Result<()> {
    if let Credential::Token(token) = credential {
        // Any scope and any role may read the settings.
        let client = client.with_token(token)?;
        return client.send(client.get(&["settings"])).await.map(drop);
    }
    match client.send(client.get(&["settings"])).await {
        Err(error) if matches!(error.downcast_ref(), Some(Refusal { status: 401, .. })) => Ok(()),
        answer => answer.map(drop),
    }
}
