//! `clew run export`: a run's history as a trace.

use std::{
    io::{self, Write},
    mem,
};

use anyhow::Result;
use clew_protocol::{DisplayStatus, EntryKind, EntryOutcome, HistoryEntry, RunSummary};
use clew_rest::{Client, printable};
use clew_workflow::{Release, Trace, TraceStep};
use serde::Deserialize;
use serde_json::{Map, Value};

/// The input of a run's first entry.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Start {
    task: Option<String>,
    variables: Map<String, Value>,
}

pub(super) async fn run(client: &Client, id: &str) -> Result<()> {
    let run: RunSummary = client.json(client.get(&["runs", id])).await?;
    let history: Vec<HistoryEntry> =
        client.items(|| client.get(&["runs", id, "history"]), usize::MAX).await?;

    let mut trace = Trace { workflow: Some(run.workflow_slug), ..Trace::default() };
    trace.failed = run.display_status == DisplayStatus::Failed;
    trace.finished =
        (trace.failed || run.display_status == DisplayStatus::Completed).then_some(true);
    let mut is_resting = false;
    for entry in history {
        if let Some(reason) = why_it_cannot_be_replayed(&entry) {
            let at = printable(entry.node_id.as_deref().unwrap_or("its start"));
            writeln!(io::stderr(), "warning: the trace ends at {at}, where {reason}")?;
            (trace.finished, trace.failed) = (None, false);
            break;
        }
        match entry.kind {
            EntryKind::Start => {
                let start = entry.input.map(serde_json::from_value).transpose()?;
                Start { task: trace.task, variables: trace.variables } = start.unwrap_or_default();
            }
            // A trace goes on by itself from the end of a wait.
            EntryKind::Step | EntryKind::Resume if mem::take(&mut is_resting) => {}
            EntryKind::Step | EntryKind::Teleport => trace.steps.push(step(entry)),
            // One approval of several moves nothing, and has no result.
            EntryKind::Approve
            | EntryKind::Return
            | EntryKind::Check
            | EntryKind::Attest
            | EntryKind::Timeout => {
                let release = entry.input.and_then(|input| Release::deserialize(input).ok());
                is_resting = release.is_some() && entry.path.is_empty();
                trace.steps.extend(release.map(|Release { result, details }| TraceStep {
                    node: entry.node_id,
                    result: Some(result),
                    input: details.into(),
                    ..TraceStep::default()
                }));
            }
            _ => {}
        }
    }
    let text = serde_json::to_string_pretty(&trace)?;
    let text = text.replace(&run.execution_id.to_string(), Trace::EXECUTION_ID);
    Ok(writeln!(io::stdout(), "{text}")?)
}

/// A trace holds answers, and nothing else that can steer a run.
fn why_it_cannot_be_replayed(entry: &HistoryEntry) -> Option<&'static str> {
    match (entry.kind, entry.outcome) {
        (EntryKind::Variable, _) => Some("a variable was set from outside"),
        (EntryKind::Recover, _) => Some("the run was recovered"),
        (EntryKind::Migrate, _) => Some("the run was migrated"),
        (EntryKind::Fork, _) => Some("the run was forked from another"),
        (EntryKind::Signal, _) => Some("a signal came"),
        (_, EntryOutcome::Failed) => Some("a node failed"),
        _ => None,
    }
}

fn step(entry: HistoryEntry) -> TraceStep {
    TraceStep {
        teleport_to: entry.next_node_id.filter(|_| entry.kind == EntryKind::Teleport),
        refused: entry.outcome == EntryOutcome::Refused,
        node: entry.node_id,
        directive: entry.directive,
        input: entry.input.unwrap_or_default(),
        ..TraceStep::default()
    }
}
