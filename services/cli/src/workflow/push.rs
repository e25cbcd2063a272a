//! `clew workflow push`

use std::{
    collections::{HashMap, HashSet},
    fs,
    io::Write,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use clew_document::Syntax;
use clew_library::claimed_name;
use clew_rest::{Client, printable};
use reqwest::{Method, StatusCode, header::CONTENT_TYPE};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::validate::Checked;
use crate::{
    document::Document,
    remote::{Exit, Remote, cell},
};

#[derive(Debug, clap::Args)]
pub(crate) struct Arguments {
    /// Workflow files, or folders to search for them
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Say what would change, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Delete the workflows that you have pushed from a folder, and that these paths no longer have
    #[arg(long)]
    prune: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Pushed {
    #[serde(default)]
    file: String,
    outcome: String,
    slug: String,
    revision: i32,
    dry_run: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    draft: Option<String>,
}

/// Returns false, having sent nothing, if any file has an error.
pub(super) async fn run(
    arguments: &Arguments,
    remote: &Remote,
    out: &mut impl Write,
) -> Result<bool> {
    let as_json = remote.output().is_json;
    let folders: Vec<_> = arguments.paths.iter().filter(|path| path.is_dir()).collect();
    ensure!(!arguments.prune || !folders.is_empty(), "--prune needs a folder, and not only files");
    let mut files = Vec::new();
    for path in &arguments.paths {
        match path.is_dir() {
            true => search(path, &mut files)
                .with_context(|| format!("cannot read {}", path.display()))?,
            false => files.push(Checked::file(path)),
        }
    }
    ensure!(!files.is_empty(), "there is no workflow file there; `clew workflow new` writes one");
    let (valid, invalid): (Vec<_>, Vec<_>) = files.iter().partition(|file| file.is_valid());
    if !invalid.is_empty() {
        invalid.iter().try_for_each(|file| file.print(as_json, out))?;
        return Ok(false);
    }
    let documents: Vec<_> = valid.iter().filter_map(|file| file.document.as_ref()).collect();
    refuse_namesakes(&documents)?;
    for warning in valid.iter().flat_map(|file| &file.diagnostics).filter(|_| !as_json) {
        eprintln!("{warning}");
    }

    let client = remote.member().await?;
    let mut slugs = HashSet::new();
    for document in documents {
        let is_in_folder = folders.iter().any(|folder| document.path().starts_with(folder));
        let pushed = push(&client, document, is_in_folder, arguments.dry_run).await?;
        slugs.insert(pushed.slug.clone());
        let Pushed { file, outcome, slug, revision, dry_run, draft } = &pushed;
        let would = if *dry_run && outcome != "unchanged" { "would be " } else { "" };
        let line = match as_json {
            true => serde_json::to_string(&pushed)?,
            false => printable(&format!("{file}: {would}{outcome} ({slug}, revision {revision})")),
        };
        writeln!(out, "{line}")?;
        if let Some(draft) = draft.as_ref().filter(|_| !as_json) {
            writeln!(out, "  {}", printable(draft))?;
        }
    }
    match arguments.prune {
        true => prune(&client, &slugs, (arguments.dry_run, as_json), out).await,
        false => Ok(true),
    }
}

/// Returns false if the server refused to delete any.
async fn prune(
    client: &Client,
    kept: &HashSet<String>,
    (dry_run, as_json): (bool, bool),
    out: &mut impl Write,
) -> Result<bool> {
    let listing = || client.get(&["workflows"]).query(&[("fromFolder", true)]);
    let mut is_clean = true;
    for workflow in client.items::<Value>(listing, usize::MAX).await? {
        let (id, slug) = (cell(&workflow, "id"), cell(&workflow, "slug"));
        if kept.contains(&slug) {
            continue;
        }
        let (outcome, why) = match dry_run {
            true => ("deleted", None),
            false => delete(client, &id).await?,
        };
        is_clean &= outcome != "refused";
        let line = match as_json {
            true => {
                json!({"outcome": outcome, "slug": slug, "dryRun": dry_run, "why": why}).to_string()
            }
            false if dry_run => printable(&format!("{id}: would be deleted")),
            false => printable(
                why.map_or(format!("{id}: deleted"), |why| format!("{id}: {why}")).as_str(),
            ),
        };
        writeln!(out, "{line}")?;
    }
    Ok(is_clean)
}

/// The outcome and, if the workflow is still there, why.
async fn delete(client: &Client, id: &str) -> Result<(&'static str, Option<String>)> {
    match client.send(client.request(Method::DELETE, &["workflows", id])).await {
        Ok(answer) if answer.status() == StatusCode::ACCEPTED => {
            let waiting: Value = serde_json::from_slice(&answer.bytes().await?)?;
            Ok(("drafted", Some(cell(&waiting, "draft"))))
        }
        Ok(_) => Ok(("deleted", None)),
        // It is protected, which is no reason to leave the others.
        Err(error) if Exit::of(&error) == Exit::Denied => {
            Ok(("refused", Some(format!("{error:#}"))))
        }
        Err(error) => Err(error),
    }
}

async fn push(
    client: &Client,
    document: &Document,
    is_in_folder: bool,
    dry_run: bool,
) -> Result<Pushed> {
    let file = document.path().display().to_string();
    let (text, media_type) = document.upload();
    let request = client.request(Method::POST, &["workflows"]);
    let request = request.header(CONTENT_TYPE, media_type).body(text);
    let request =
        request.query(&[("overwrite", true), ("fromFolder", is_in_folder), ("dryRun", dry_run)]);
    let pushed = client.json(request).await.with_context(|| file.clone())?;
    Ok(Pushed { file, ..pushed })
}

/// Finds the workflows in a folder and below it, and passes over traces and other data.
fn search(folder: &Path, found: &mut Vec<Checked>) -> Result<()> {
    let mut entries = fs::read_dir(folder)?.collect::<Result<Vec<_>, _>>()?;
    entries.retain(|entry| !entry.file_name().to_string_lossy().starts_with('.'));
    entries.sort_by_key(fs::DirEntry::file_name);
    for entry in entries {
        // A link to a folder is not followed, so the search ends.
        if entry.file_type()?.is_dir() {
            search(&entry.path(), found)?;
        } else if Syntax::of_path(&entry.path()).is_some() {
            let file = Checked::file(&entry.path());
            let has_nodes = |document: &Document| document.value().get("nodes").is_some();
            // One that cannot be read may be a workflow, and must not be left out in silence.
            found.extend(file.document.as_ref().is_none_or(has_nodes).then_some(file));
        }
    }
    Ok(())
}

/// Each would replace the other, at every push.
fn refuse_namesakes(documents: &[&Document]) -> Result<()> {
    let mut names = HashMap::new();
    for document in documents {
        let name = claimed_name(document.value());
        if let Some(other) = names.insert(name.clone(), document.path())
            && other != document.path()
        {
            let (one, other) = (document.path().display(), other.display());
            bail!("{other} and {one} are both the workflow '{name}'; give one another `slug`");
        }
    }
    Ok(())
}
