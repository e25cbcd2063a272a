//! `clew workflow test`

use std::{
    io::{self, Write},
    path::{Path, PathBuf},
    sync::Arc,
};

use clew_document::Syntax;
use clew_workflow::{Difference, Focus, Mismatch, Playbook, Sandbox, Trace, Workflow};
use serde_json::json;
use similar::TextDiff;

use super::validate::Checked;
use crate::{
    diagnostic::{Diagnostic, Severity},
    document::{Document, read_text},
    remote::output::count,
};

const TRACE_SHAPE: &str =
    r#"A trace is {"steps": [{"input": {…}}, …]}, with one step for each answer."#;

#[derive(Debug, clap::Args)]
pub(crate) struct Arguments {
    /// The workflow file
    workflow: PathBuf,
    /// Recorded runs. The least that one holds is its answers: {"steps": [{"input": {…}}]}
    #[arg(required = true, value_name = "TRACE")]
    traces: Vec<PathBuf>,
    /// Run each trace's answers, and write what the workflow shows into the trace
    #[arg(long)]
    update: bool,
    /// The workflow to run for the graphId of a subgraph or of a branch. May be repeated
    #[arg(long = "subgraph", value_name = "ID=FILE", value_parser = named_file)]
    subgraphs: Vec<(String, PathBuf)>,
    /// The text to insert for {{playbook:NAME}}. May be repeated
    #[arg(long = "playbook", value_name = "NAME=FILE", value_parser = named_file)]
    playbooks: Vec<(String, PathBuf)>,
}

fn named_file(argument: &str) -> Result<(String, PathBuf), &'static str> {
    let (name, file) = argument.split_once('=').ok_or("write a name, then =, then a file")?;
    Ok((name.to_owned(), file.into()))
}

/// Returns whether every trace passed.
pub(super) fn run(arguments: &Arguments, as_json: bool, out: &mut impl Write) -> io::Result<bool> {
    let mut print = |path: &Path, passed: bool, report: &str| match as_json {
        true => {
            let file = path.to_string_lossy();
            writeln!(
                out,
                "{}",
                json!({"file": file, "passed": passed, "report": report.trim_end()})
            )
        }
        false => write!(out, "{report}"),
    };
    let sandbox = match sandbox(arguments) {
        Ok(sandbox) => sandbox,
        Err(errors) => {
            let report: String = errors.iter().map(|error| format!("{error}\n")).collect();
            return print(&arguments.workflow, false, &report).map(|()| false);
        }
    };
    let mut failed = 0;
    for path in &arguments.traces {
        let mut report = Vec::new();
        let passed = match read_trace(path) {
            Ok((document, trace)) => {
                unknown_fields(&document, &trace)
                    .try_for_each(|warning| writeln!(report, "{warning}"))?;
                test(sandbox.clone(), path, &trace, arguments.update, &mut report)?
            }
            Err(error) => writeln!(report, "{error}").map(|()| false)?,
        };
        print(path, passed, &String::from_utf8_lossy(&report))?;
        failed += usize::from(!passed);
    }
    if !as_json {
        let passed = count(arguments.traces.len() - failed, "trace");
        writeln!(out, "{passed} passed, {failed} failed")?;
    }
    Ok(failed == 0)
}

fn sandbox(arguments: &Arguments) -> Result<Sandbox, Vec<Diagnostic>> {
    let mut sandbox = Sandbox::new(load(&arguments.workflow)?);
    for (id, path) in &arguments.subgraphs {
        sandbox = sandbox.with_subgraph(id, load(path)?);
    }
    for (name, path) in &arguments.playbooks {
        let text = read_text(path).map_err(|error| vec![error])?;
        sandbox = sandbox.with_playbook(name, Playbook { text, own: !name.contains('/') });
    }
    Ok(sandbox)
}

/// Only a valid workflow is run, as on a server.
fn load(path: &Path) -> Result<Arc<Workflow>, Vec<Diagnostic>> {
    let Checked { document, diagnostics: mut errors, .. } = Checked::file(path);
    errors.retain(|diagnostic| diagnostic.severity == Severity::Error);
    let valid = document.filter(|_| errors.is_empty());
    valid.and_then(|document| Workflow::compile(document.value()).ok()).map(Arc::new).ok_or(errors)
}

fn read_trace(path: &Path) -> Result<(Document, Trace), Diagnostic> {
    let document = Document::read(path)?;
    let trace = document.deserialize(TRACE_SHAPE)?;
    Ok((document, trace))
}

/// A misspelled field would otherwise go uncompared, and nobody would know.
fn unknown_fields(document: &Document, trace: &Trace) -> impl Iterator<Item = Diagnostic> {
    const TRACE_FIX: &str = "A trace has: workflow, task, variables, finished, failed, steps. That of a \
                             branch also has: stopped, error, executionId.";
    const STEP_FIX: &str = "A step has: node, directive, completionCondition, inputSchema, input, \
                            teleportTo, result, branches, refused.";
    let (mut pending, mut found) = (vec![(String::new(), trace)], Vec::new());
    while let Some((at, trace)) = pending.pop() {
        found.extend(trace.unknown.keys().map(|key| (format!("{at}/{key}"), TRACE_FIX)));
        for (index, step) in trace.steps.iter().enumerate() {
            let at = format!("{at}/steps/{index}");
            found.extend(step.unknown.keys().map(|key| (format!("{at}/{key}"), STEP_FIX)));
            let branches = step.branches.iter().enumerate().rev();
            pending
                .extend(branches.map(|(index, branch)| (format!("{at}/branches/{index}"), branch)));
        }
    }
    found.into_iter().map(|(pointer, fix)| {
        document
            .error_at(&pointer, &Focus::Key, "unknown-field", "This field is ignored.", fix)
            .with_severity(Severity::Warning)
    })
}

fn test(
    sandbox: Sandbox,
    path: &Path,
    trace: &Trace,
    update: bool,
    out: &mut impl Write,
) -> io::Result<bool> {
    let recorded =
        if update { sandbox.record(trace).map(Some) } else { sandbox.replay(trace).map(|_| None) };
    let (name, steps) = (path.display(), count(trace.steps.len(), "step"));
    match recorded {
        Ok(Some(recorded)) if recorded != *trace => {
            let syntax = Syntax::of_path(path).unwrap_or(Syntax::Json);
            if let Err(error) =
                std::fs::write(path, syntax.write(&serde_json::to_value(&recorded)?))
            {
                return writeln!(out, "{name}: FAILED, cannot be written: {error}").map(|()| false);
            }
            let ending = match recorded.finished {
                _ if recorded.failed => ", and the run ends as failed",
                Some(true) => "",
                _ => ", and the run is not finished",
            };
            writeln!(out, "{name}: updated, {steps}{ending}")?;
        }
        Ok(_) => writeln!(out, "{name}: ok, {steps}")?,
        Err(mismatch) => {
            return writeln!(out, "{name}: FAILED {mismatch}{}\n", detail(&mismatch))
                .map(|()| false);
        }
    }
    Ok(true)
}

fn detail(mismatch: &Mismatch) -> String {
    let (recorded, actual) = match &mismatch.difference {
        Difference::Shown { recorded, actual, .. } => (recorded, actual),
        Difference::InBranch(_, mismatch) => return detail(mismatch),
        _ => return String::new(),
    };
    let (recorded, actual) = (format!("{recorded}\n"), format!("{actual}\n"));
    let diff = TextDiff::from_lines(&recorded, &actual);
    let diff = diff.unified_diff().context_radius(2).header("recorded", "actual").to_string();
    format!("\n{diff}If the change is intended, record it with --update.")
}
