//! `clew trigger push`

use std::{
    collections::HashMap,
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use clew_document::Syntax;
use clew_protocol::Trigger;
use clew_rest::{Client, Refusal};
use reqwest::{Method, StatusCode};
use serde_json::{Value, json};

use super::file::TriggerFile;
use crate::{
    diagnostic::Diagnostic,
    remote::{Exit, Output, Remote},
};

#[derive(Debug, clap::Args)]
pub(crate) struct Arguments {
    /// Files, or folders of them. A trigger is named after its file, unless it has a "name"
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// How long a secret that is replaced goes on working, such as 24h. 0s ends an overlap
    #[arg(long, value_name = "TIME")]
    overlap: Option<String>,
}

/// Sends nothing if any file has an error.
pub(super) async fn run(arguments: &Arguments, remote: &Remote) -> Result<Exit> {
    let (mut paths, output) = (Vec::new(), remote.output());
    for path in &arguments.paths {
        paths.extend(files_at(path).with_context(|| format!("cannot read {}", path.display()))?);
    }
    ensure!(!paths.is_empty(), "there is no .json or .yaml file there");
    let mut files = Vec::new();
    for path in &paths {
        let mut findings = Vec::new();
        files.extend(TriggerFile::read(path, &mut findings));
        report(path, &findings, output)?;
    }
    if files.len() < paths.len() {
        return Ok(Exit::Failure);
    }
    let mut names = HashMap::new();
    for TriggerFile { name, document, .. } in &files {
        if let Some(other) =
            names.insert(&**name, document.path()).filter(|it| *it != document.path())
        {
            let (one, other) = (document.path().display(), other.display());
            bail!("{other} and {one} are both the trigger '{name}'; rename one");
        }
    }

    let (client, mut all_saved) = (remote.member().await?, true);
    for mut file in files {
        let on = &mut file.settings.on;
        on.overlap =
            arguments.overlap.clone().filter(|_| on.webhook.is_some()).or(on.overlap.take());
        all_saved &= push(&client, &file, output).await?;
    }
    Ok(Exit::from_check(all_saved))
}

/// False if the server has refused it.
async fn push(client: &Client, file: &TriggerFile, output: Output) -> Result<bool> {
    let (path, name) = (file.document.path(), &file.name);
    let request = client.request(Method::PUT, &["triggers", name]).json(&file.settings);
    let answer = match client.send(request).await {
        Ok(answer) => answer,
        Err(error) => {
            let details = error.downcast_ref::<Refusal>().map(Refusal::details).unwrap_or_default();
            let findings: Vec<_> = details.iter().map(|detail| file.refusal(detail)).collect();
            if findings.is_empty() {
                return Err(error.context(path.display().to_string()));
            }
            return report(path, &findings, output).map(|()| false);
        }
    };
    let outcome = if answer.status() == StatusCode::CREATED { "created" } else { "saved" };
    let trigger: Trigger = serde_json::from_slice(&answer.bytes().await?)?;
    let on = &file.settings.on;
    let unset = on.secret_env.as_ref().filter(|_| on.secret.is_none());
    let lines = [
        Some(format!("{}: {outcome} ({name}, {})", path.display(), trigger.state())),
        trigger.url.as_ref().map(|url| format!("  URL: {url}")),
        trigger.next_in_words.first().map(|time| format!("  Next: {time}")),
        unset.map(|name| format!("  {name} is not set, so it keeps its secret.")),
        trigger.overlap_until.map(|until| format!("  The old secret works until {until}.")),
    ];
    let value = json!({"file": path.to_string_lossy(), "outcome": outcome, "trigger": trigger});
    output.show(&value, Vec::from_iter(lines.into_iter().flatten()).join("\n"))?;
    Ok(true)
}

fn report(path: &Path, findings: &[Diagnostic], output: Output) -> Result<()> {
    if !findings.is_empty() {
        let faults: Value = findings.iter().map(Diagnostic::to_json).collect();
        let text: String = findings.iter().map(Diagnostic::to_string).collect();
        output.show(&json!({"file": path.to_string_lossy(), "faults": faults}), text)?;
    }
    Ok(())
}

fn files_at(path: &Path) -> std::io::Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.into()]);
    }
    let mut entries = fs::read_dir(path)?.collect::<Result<Vec<_>, _>>()?;
    entries.retain(|entry| !entry.file_name().to_string_lossy().starts_with('.'));
    entries.sort_by_key(fs::DirEntry::file_name);
    let mut files = Vec::new();
    for entry in entries {
        // A link to a folder is not followed, so the search ends.
        if entry.file_type()?.is_dir() {
            files.extend(files_at(&entry.path())?);
        } else if Syntax::of_path(&entry.path()).is_some() {
            files.push(entry.path());
        }
    }
    Ok(files)
}
