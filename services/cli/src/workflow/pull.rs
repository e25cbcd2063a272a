//! `clew workflow pull`

use std::{
    fs,
    io::Write,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use clew_document::Syntax;
use clew_library::content_of;
use clew_rest::Client;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{document::Document, remote::Remote};

#[derive(Debug, clap::Args)]
pub(crate) struct Arguments {
    /// Its slug, handle/slug or id
    workflow: String,
    /// The file to write, in JSON or YAML as its name says [default: JSON on standard output]
    file: Option<PathBuf>,
    /// An earlier revision, in place of the current one
    #[arg(long)]
    revision: Option<i32>,
    /// Replace a file that differs
    #[arg(long)]
    force: bool,
}

#[derive(Deserialize)]
pub(super) struct Stored {
    pub(super) revision: i32,
    pub(super) definition: Value,
}

pub(super) async fn fetch(
    client: &Client,
    workflow: &str,
    revision: Option<i32>,
) -> Result<Stored> {
    let request = match revision {
        Some(revision) => client.get(&["workflows", workflow, "versions", &revision.to_string()]),
        None => client.get(&["workflows", workflow]),
    };
    client.json(request).await
}

pub(super) async fn run(
    arguments: &Arguments,
    remote: &Remote,
    out: &mut impl Write,
) -> Result<()> {
    let client = remote.member().await?;
    let Stored { revision, definition } =
        fetch(&client, &arguments.workflow, arguments.revision).await?;
    let Some(file) = &arguments.file else {
        return Ok(out.write_all(Syntax::Json.write(&definition).as_bytes())?);
    };
    let format = if Syntax::of_path(file) == Some(Syntax::Yaml) { "yaml" } else { "json" };
    let request = client.get(&["workflows", &arguments.workflow, "file"]);
    let request = request.query(&[("format", format), ("revision", &revision.to_string())]);
    let text = client.send(request).await?.text().await?;
    let outcome = save(file, &definition, &text, arguments.force)?;
    let file = file.to_string_lossy();
    match remote.output().is_json {
        true => {
            writeln!(out, "{}", json!({"file": file, "outcome": outcome, "revision": revision}))?
        }
        false => writeln!(out, "{file}: {outcome} (revision {revision})")?,
    }
    Ok(())
}

/// A file that means the same already is left alone, with its comments, unless it is forced.
fn save(file: &Path, definition: &Value, text: &str, force: bool) -> Result<&'static str> {
    let is_same = |local: Document| {
        // As text, so that the order of keys counts.
        let [remote, local] = comparable(definition, local.value()).map(|it| it.to_string());
        remote == local
    };
    let outcome = match file.exists() {
        true if fs::read(file).is_ok_and(|local| local == text.as_bytes()) => {
            return Ok("unchanged");
        }
        true if !force && Document::read(file).is_ok_and(is_same) => return Ok("unchanged"),
        true => "updated",
        false => "created",
    };
    ensure!(
        force || outcome == "created",
        "{} differs from the server's; see how with `clew workflow diff`, or pass --force",
        file.display(),
    );
    fs::write(file, text).with_context(|| format!("cannot write {}", file.display()))?;
    Ok(outcome)
}

/// What `push` compares: the content, and the visibility if the file has one.
pub(super) fn comparable(remote: &Value, local: &Value) -> [Value; 2] {
    [remote, local].map(|side| {
        let mut content = content_of(side);
        let visibility = local.get("visibility").and(side.get("visibility"));
        content.extend(visibility.map(|value| ("visibility".into(), value.clone())));
        content.into()
    })
}
