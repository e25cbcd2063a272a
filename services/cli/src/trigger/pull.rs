//! `clew trigger pull`

use std::{
    fs,
    io::{self, Write},
    path::PathBuf,
};

use anyhow::{Context, Result, ensure};
use clew_document::Syntax;
use clew_protocol::{TriggerName, TriggerSettings};
use clew_rest::Client;
use serde_json::{Value, json};

use super::{fetch, file::TriggerFile};
use crate::remote::Output;

#[derive(Debug, clap::Args)]
pub(crate) struct Arguments {
    name: TriggerName,
    /// The file to write, in JSON or YAML as its name says [default: JSON on standard output]
    file: Option<PathBuf>,
    /// Replace a file that differs
    #[arg(long)]
    force: bool,
}

pub(super) async fn run(arguments: &Arguments, client: &Client, output: Output) -> Result<()> {
    let Arguments { name, file, force } = arguments;
    let content = content(name, fetch(client, name).await?.settings);
    let Some(file) = file else {
        return Ok(io::stdout().write_all(Syntax::Json.write(&content).as_bytes())?);
    };
    // A file that means the same is left alone, with its comments.
    let local = file.exists().then(|| TriggerFile::read(file, &mut Vec::new()));
    let outcome = match local.map(|local| local.map(|it| self::content(&it.name, it.settings))) {
        None => "created",
        Some(Some(local)) if local == content && !force => "unchanged",
        Some(_) => "updated",
    };
    ensure!(
        *force || outcome != "updated",
        "{} differs from the server's; pass --force",
        file.display()
    );
    if outcome != "unchanged" {
        let text = Syntax::of_path(file).unwrap_or(Syntax::Json).write(&content);
        fs::write(file, text).with_context(|| format!("cannot write {}", file.display()))?;
    }
    let file = file.to_string_lossy();
    Ok(output.show(&json!({"file": file, "outcome": outcome}), format!("{file}: {outcome}"))?)
}

/// Without whether it is paused, so that pushing the file leaves that as people have set it.
fn content(name: &TriggerName, mut settings: TriggerSettings) -> Value {
    (settings.paused, settings.on.secret, settings.on.overlap) = (None, None, None);
    let fields = json!(settings).as_object().cloned().unwrap_or_default();
    [("name".to_owned(), json!(name))].into_iter().chain(fields).collect()
}
