//! `clew knowledge push`

use std::{
    io::{self, Write},
    path::PathBuf,
};

use anyhow::{Result, ensure};
use clew_knowledge::{Change, KnowledgePart, LeftOutFile, MAX_PUSH_BYTES, Synced};
use clew_protocol::TextFile;
use clew_rest::{Client, backoff, printable};
use reqwest::Method;
use serde::Deserialize;
use serde_json::json;

use super::{Place, folder};
use crate::remote::{Exit, Output};

/// Well within what the server takes in one request.
const PART_BYTES: usize = 4 << 20;
const TRIES_PER_PART: u32 = 4;

#[derive(Debug, clap::Args)]
pub(super) struct Push {
    dir: PathBuf,
    /// Also remove the stored items that the folder does not have
    #[arg(long)]
    prune: bool,
    /// Save nothing if any item cannot be read
    #[arg(long)]
    strict: bool,
    /// Say what would change, and change nothing
    #[arg(long)]
    dry_run: bool,
}

#[derive(Deserialize)]
struct AddedPart {
    id: String,
}

impl Push {
    pub(super) async fn run(self, client: &Client, place: &Place, output: Output) -> Result<Exit> {
        let folder::Contents { mut folder, warnings, broken_links, .. } = folder::read(&self.dir)?;
        if self.prune {
            folder.unread.extend(broken_links);
        }
        tell("warning", &warnings)?;
        ensure!(
            !folder.files.is_empty() || !folder.unread.is_empty(),
            "{} has no knowledge. {}",
            self.dir.display(),
            folder::LAYOUT
        );
        let mut parts = in_parts(folder.files)?;
        let files = parts.pop().map(|last| last.files).unwrap_or_default();
        ensure!(
            parts.is_empty() || !place.personal,
            "personal knowledge holds 1 MiB at most. Push less"
        );
        let mut ids = Vec::new();
        for part in &parts {
            let send =
                || client.json(client.request(Method::POST, &["knowledge-parts"]).json(part));
            let AddedPart { id } = backoff::repeat(TRIES_PER_PART, send).await?;
            ids.push(id);
        }
        let unreadable: Vec<_> =
            folder.unread.into_iter().map(|(path, reason)| LeftOutFile { path, reason }).collect();
        let body = json!({
            "files": files,
            "parts": ids,
            "unreadable": unreadable,
            "skipInvalid": !self.strict,
            "prune": self.prune,
            "dryRun": self.dry_run,
        });
        let request = client.request(Method::POST, &["knowledge"]).query(place).json(&body);
        let synced: Synced = client.json(request).await?;
        report(&synced, self.dry_run, output)?;
        Ok(Exit::from_check(synced.left_out.is_empty()))
    }
}

fn in_parts(files: Vec<TextFile>) -> Result<Vec<KnowledgePart>> {
    let (mut parts, mut room, mut total) = (Vec::<KnowledgePart>::new(), 0, 0);
    for file in files {
        let bytes = serde_json::to_vec(&file)?.len() + 1;
        total += bytes;
        ensure!(
            total <= MAX_PUSH_BYTES as usize,
            "the folder has more than the {} MiB that one push takes. Push a folder within it",
            MAX_PUSH_BYTES >> 20,
        );
        match parts.last_mut() {
            Some(part) if bytes <= room => part.files.push(file),
            _ => {
                parts.push(KnowledgePart { files: vec![file] });
                room = PART_BYTES;
            }
        }
        room = room.saturating_sub(bytes);
    }
    Ok(parts)
}

fn tell(label: &str, lines: &[String]) -> io::Result<()> {
    lines.iter().try_for_each(|line| writeln!(io::stderr(), "{label}: {}", printable(line)))
}

fn report(synced: &Synced, is_dry: bool, output: Output) -> io::Result<()> {
    tell("warning", &synced.warnings)?;
    let left_out =
        synced.left_out.iter().map(|it| format!("{} is left out: {}.", it.path, it.reason));
    tell("error", &left_out.collect::<Vec<_>>())?;
    let (mut text, mut unchanged) = (String::new(), 0);
    for item in &synced.items {
        let (verb, remark) = match item.change {
            Change::Added => ("added", ""),
            Change::Updated => ("updated", ""),
            Change::Removed => ("removed", ""),
            Change::Kept => ("kept", " (not in the folder; --prune removes it)"),
            Change::Skipped => ("kept", " (it may be one that is left out)"),
            Change::Unchanged => {
                unchanged += 1;
                continue;
            }
        };
        text += &format!("{verb:8}{}:{}@{}{remark}\n", item.kind, item.name, item.version);
    }
    let failed = match synced.left_out.len() {
        0 => String::new(),
        count => format!(", {count} left out"),
    };
    let end = if is_dry { " This was a dry run: nothing was saved." } else { "" };
    output.show(synced, format!("{text}{unchanged} unchanged{failed}.{end}"))
}
