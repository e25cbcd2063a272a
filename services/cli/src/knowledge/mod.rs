//! `clew knowledge`: keeping a server's skills, standards and prompts in a repository.

mod folder;

use std::{
    io::{self, Write},
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::{Result, ensure};
use clew_knowledge::{Change, KnowledgeItem, Synced};
use clew_rest::{Client, printable};
use reqwest::Method;
use serde::Serialize;
use serde_json::json;

use crate::remote::{Exit, Output, Remote};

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
    /// Save a folder's items, all or none. Each that has changed gets a new version
    Push {
        dir: PathBuf,
        /// Also remove the stored items that the folder does not have
        #[arg(long)]
        prune: bool,
        /// Say what would change, and change nothing
        #[arg(long)]
        dry_run: bool,
    },
    /// Write the stored items into a folder
    Pull {
        dir: PathBuf,
        /// Overwrite files that differ
        #[arg(long)]
        force: bool,
        /// Say what would be written, and write nothing
        #[arg(long)]
        dry_run: bool,
    },
    /// List the stored items
    List,
}

pub(crate) fn run(Command { action, place, remote }: Command) -> ExitCode {
    remote.run(async {
        let (client, output) = (remote.member().await?, remote.output());
        match action {
            Action::Push { dir, prune, dry_run } => {
                let (files, skipped) = folder::read(&dir)?;
                warn(&skipped)?;
                ensure!(
                    !files.is_empty(),
                    "{} has no knowledge. {}",
                    dir.display(),
                    folder::LAYOUT
                );
                let body = json!({"files": files, "prune": prune, "dryRun": dry_run});
                let request =
                    client.request(Method::POST, &["knowledge"]).query(&place).json(&body);
                report(&client.json(request).await?, dry_run, output)?;
            }
            Action::Pull { dir, force, dry_run } => {
                return pull(&stored(&client, &place, true).await?, &dir, (force, dry_run), output);
            }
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
            }
        }
        Ok(Exit::Success)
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

fn warn(warnings: &[String]) -> io::Result<()> {
    warnings
        .iter()
        .try_for_each(|warning| writeln!(io::stderr(), "warning: {}", printable(warning)))
}

fn report(synced: &Synced, is_dry: bool, output: Output) -> io::Result<()> {
    warn(&synced.warnings)?;
    let (mut text, mut unchanged) = (String::new(), 0);
    for item in &synced.items {
        let (verb, remark) = match item.change {
            Change::Added => ("added", ""),
            Change::Updated => ("updated", ""),
            Change::Removed => ("removed", ""),
            Change::Kept => ("kept", " (not in the folder; --prune removes it)"),
            Change::Unchanged => {
                unchanged += 1;
                continue;
            }
        };
        text += &format!("{verb:8}{}:{}@{}{remark}\n", item.kind, item.name, item.version);
    }
    let end = if is_dry { " This was a dry run: nothing was saved." } else { "" };
    output.show(synced, format!("{text}{unchanged} unchanged.{end}"))
}

/// Writes nothing if any file differs, unless forced: it may hold an edit that was never pushed.
fn pull(
    items: &[KnowledgeItem],
    dir: &Path,
    (force, is_dry): (bool, bool),
    output: Output,
) -> Result<Exit> {
    let (mut wanted, mut differing) = (Vec::new(), Vec::new());
    for file in items.iter().flat_map(|item| &item.files) {
        match folder::text_at(dir, &file.path)? {
            Some(text) if text == file.text => continue,
            Some(_) => differing.push(file.path.as_str()),
            None => {}
        }
        wanted.push(file);
    }
    ensure!(
        force || is_dry || differing.is_empty(),
        "nothing was written, since these files differ from the server's: {}. Push them, or pass --force.",
        printable(&differing.join(", ")),
    );
    let mut text = String::new();
    for file in &wanted {
        if !is_dry {
            folder::write(dir, file)?;
        }
        let verb = if differing.contains(&file.path.as_str()) { "differs" } else { "new" };
        text += &format!("{verb:8}{}\n", file.path);
    }
    let paths: Vec<_> = wanted.iter().map(|file| &file.path).collect();
    let end = if is_dry { "would be written" } else { "written" };
    output.show(
        &json!({"files": paths, "written": !is_dry}),
        format!("{text}{} {end}.", paths.len()),
    )?;
    Ok(Exit::Success)
}
