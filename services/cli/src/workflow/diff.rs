//! `clew workflow diff`

use std::{io::Write, path::PathBuf};

use anyhow::Result;
use clew_document::Syntax;
use clew_library::claimed_name;
use clew_rest::printable;
use serde_json::json;
use similar::TextDiff;

use super::pull::{Stored, comparable, fetch};
use crate::{document::Document, remote::Remote};

#[derive(Debug, clap::Args)]
pub(crate) struct Arguments {
    /// The workflow file
    file: PathBuf,
    /// The workflow to compare it with [default: the one that `push` would replace]
    workflow: Option<String>,
    /// An earlier revision, in place of the current one
    #[arg(long)]
    revision: Option<i32>,
}

/// Returns whether the two are the same.
pub(super) async fn run(
    arguments: &Arguments,
    remote: &Remote,
    out: &mut impl Write,
) -> Result<bool> {
    let local = Document::read(&arguments.file)?;
    let name = arguments.workflow.clone().unwrap_or_else(|| claimed_name(local.value()));
    let Stored { revision, definition } =
        fetch(&remote.member().await?, &name, arguments.revision).await?;

    // Both are written anew, so that comments and layout make no difference.
    let syntax = Syntax::of_path(&arguments.file).unwrap_or(Syntax::Json);
    let [old, new] = comparable(&definition, local.value()).map(|side| syntax.write(&side));
    let diff = TextDiff::from_lines(&old, &new)
        .unified_diff()
        .header(&format!("{name} (revision {revision})"), &arguments.file.to_string_lossy())
        .to_string();
    match remote.output().is_json {
        true => {
            writeln!(out, "{}", json!({"same": old == new, "revision": revision, "diff": diff}))?
        }
        false => diff.lines().try_for_each(|line| writeln!(out, "{}", printable(line)))?,
    }
    Ok(old == new)
}
