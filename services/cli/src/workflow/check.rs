//! `clew workflow check`: a draft, against what has really happened.

use std::{io::Write, path::PathBuf};

use anyhow::Result;
use clew_library::{claimed_name, compare_lines};
use clew_protocol::{Difference, DifferenceKind, Rehearsal};
use clew_rest::printable;
use reqwest::Method;
use serde::{Deserialize, Serialize};

use super::validate::Checked;
use crate::remote::{Remote, output::count};

#[derive(Debug, clap::Args)]
pub(crate) struct Arguments {
    file: PathBuf,
    /// Also play the answers of your recent runs on it. Nothing is stored or sent
    #[arg(long)]
    against_history: bool,
    /// The workflow whose runs to play [default: the one that the file names]
    #[arg(long, requires = "against_history")]
    workflow: Option<String>,
    /// How many runs to play
    #[arg(long, default_value_t = 20)]
    runs: u32,
}

#[derive(Serialize, Deserialize)]
struct Rehearsals {
    runs: Vec<Rehearsal>,
}

/// Returns whether the file is valid, and no run differs on it.
pub(super) async fn run(
    arguments: &Arguments,
    remote: &Remote,
    out: &mut impl Write,
) -> Result<bool> {
    let (file, as_json) = (Checked::file(&arguments.file), remote.output().is_json);
    let Some(document) =
        file.document.as_ref().filter(|_| file.is_valid() && arguments.against_history)
    else {
        file.print(as_json, out)?;
        return Ok(file.is_valid());
    };
    let name = arguments.workflow.clone().unwrap_or_else(|| claimed_name(document.value()));
    let client = remote.member().await?;
    let request = client.request(Method::POST, &["workflows", &name, "rehearsals"]);
    let played: Rehearsals =
        client.json(request.query(&[("runs", arguments.runs)]).json(document.value())).await?;

    let differing = played.runs.iter().filter(|run| !run.differences.is_empty()).count();
    if as_json {
        writeln!(out, "{}", serde_json::to_string(&played)?)?;
        return Ok(differing == 0);
    }
    for line in played.runs.iter().flat_map(lines) {
        writeln!(out, "{}", printable(&line))?;
    }
    writeln!(out, "{} played, {differing} would differ.", count(played.runs.len(), "run"))?;
    Ok(differing == 0)
}

fn lines(Rehearsal { execution_id, entries, differences, cut_short }: &Rehearsal) -> Vec<String> {
    let verdict = if differences.is_empty() { "the same" } else { "differs" };
    let mut lines = vec![format!("{execution_id}: {verdict} in {}", count(*entries, "step"))];
    for Difference { sequence, node_id, kind, was, would_be } in differences {
        let what = match kind {
            DifferenceKind::Route => format!("the route to {node_id} changes"),
            DifferenceKind::Directive => format!("the directive of {node_id} changes"),
            DifferenceKind::Refusal => "the answer is refused".into(),
        };
        lines.push(format!("  At entry {sequence}, {what}:"));
        for part in compare_lines(was, would_be).iter().filter(|part| part.added || part.removed) {
            let sign = if part.added { '+' } else { '-' };
            lines.extend(part.value.lines().map(|line| format!("    {sign} {line}")));
        }
    }
    lines.extend(cut_short.iter().map(|why| format!("  {why}")));
    lines
}
