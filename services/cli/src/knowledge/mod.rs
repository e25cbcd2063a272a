//! `clew knowledge`: keeping a server's skills, standards and prompts in a repository.

mod folder;
mod pull;
mod push;
mod walk;

use std::process::ExitCode;

use anyhow::Result;
use clew_knowledge::KnowledgeItem;
use clew_rest::Client;
use serde::Serialize;

use crate::remote::{Exit, Remote};

#[derive(Debug, clap::Args)]
pub(crate) struct Command {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    place: Place,
    #[command(flatten)]
    remote: Remote,
}

/// Without either, it is the whole organization's.
#[derive(Debug, Serialize, clap::Args)]
struct Place {
    /// One project's knowledge
    #[arg(long, global = true, value_name = "NAME", conflicts_with = "personal")]
    project: Option<String>,
    /// Your own, which nobody else sees
    #[arg(long, global = true)]
    personal: bool,
}

#[derive(Debug, clap::Subcommand)]
enum Action {
    /// Save a folder's items, all at once. One that cannot be read is left out, and the command fails
    Push(push::Push),
    /// Write the stored items into a folder
    Pull(pull::Pull),
    /// List the stored items
    List,
}

pub(crate) fn run(Command { action, place, remote }: Command) -> ExitCode {
    remote.run(async {
        let (client, output) = (remote.member().await?, remote.output());
        match action {
            Action::Push(push) => push.run(&client, &place, output).await,
            Action::Pull(pull) => pull.run(&stored(&client, &place, true).await?, output),
            Action::List => {
                let row = |item: &KnowledgeItem| {
                    let KnowledgeItem { kind, name, version, bytes, title, .. } = item;
                    [
                        kind.to_string(),
                        name.clone(),
                        version.to_string(),
                        bytes.to_string(),
                        title.clone(),
                    ]
                };
                let headings = ["KIND", "NAME", "VERSION", "BYTES", "TITLE"];
                output.table(&stored(&client, &place, false).await?, headings, row)?;
                Ok(Exit::Success)
            }
        }
    })
}

async fn stored(client: &Client, place: &Place, with_files: bool) -> Result<Vec<KnowledgeItem>> {
    client
        .items(
            || client.get(&["knowledge"]).query(place).query(&[("files", with_files)]),
            usize::MAX,
        )
        .await
}
