//! `clew run export`: a run's history as a trace.

use std::{
    io::{self, Write},
    mem,
};

use anyhow::Result;
use clew_protocol::{
    Branch, BranchStatus, DisplayStatus, EntryKind, EntryOutcome, HistoryEntry, RunSummary,
};
use clew_rest::{Client, printable};
use clew_workflow::{Ending, Release, Trace, TraceStep};
use serde::Deserialize;
use serde_json::{Map, Value, json};

/// The input of a run's first entry.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Start {
    task: Option<String>,
    variables: Map<String, Value>,
}

/// The input of a join's entry.
#[derive(Deserialize)]
struct Joined {
    visit: i64,
    result: Ending,
    error: Option<String>,
}

pub(super) async fn run(client: &Client, id: &str) -> Result<()> {
    let run: RunSummary = client.json(client.get(&["runs", id])).await?;
    let text = serde_json::to_string_pretty(&trace_of(client, &run).await?.0)?;
    let text = text.replace(&run.execution_id.to_string(), Trace::EXECUTION_ID);
    Ok(writeln!(io::stdout(), "{text}")?)
}

/// Also whether it is whole.
async fn trace_of(client: &Client, run: &RunSummary) -> Result<(Trace, bool)> {
    let id = &run.execution_id.to_string();
    let history: Vec<HistoryEntry> =
        client.items(|| client.get(&["runs", id, "history"]), usize::MAX).await?;

    let mut trace = Trace { workflow: Some(run.workflow_slug.clone()), ..Trace::default() };
    trace.failed = run.display_status == DisplayStatus::Failed;
    trace.finished =
        (trace.failed || run.display_status == DisplayStatus::Completed).then_some(true);
    let mut is_resting = false;
    for entry in history {
        let mut reason = why_it_cannot_be_replayed(&entry);
        if entry.kind == EntryKind::Join {
            let step = join(client, id, &entry).await?;
            reason = step.is_none().then_some("a branch cannot be replayed").or(reason);
            trace.steps.extend(step.filter(|_| reason.is_none()));
            is_resting = entry.path.is_empty();
        }
        if let Some(reason) = reason {
            let at = printable(entry.node_id.as_deref().unwrap_or("its start"));
            writeln!(io::stderr(), "warning: the trace of {id} ends at {at}, where {reason}")?;
            return Ok((Trace { finished: None, failed: false, ..trace }, false));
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
    Ok((trace, true))
}

/// The step at a parallel node, with a trace for each branch. `None` unless each is whole.
async fn join(client: &Client, id: &str, entry: &HistoryEntry) -> Result<Option<TraceStep>> {
    let Joined { visit, result, error } =
        Joined::deserialize(entry.input.as_ref().unwrap_or_default())?;
    let request = || client.get(&["runs", id, "branches"]).query(&[("visit", visit)]);
    let mut branches = Vec::new();
    for Branch { execution_id, status, error, .. } in client.items(request, usize::MAX).await? {
        let stopped = status == BranchStatus::Stopped;
        let Some(id) = execution_id.map(|id| id.to_string()) else {
            branches.push(Trace { stopped, error, ..Trace::default() });
            continue;
        };
        let run = client.json(client.get(&["runs", &id])).await?;
        let (trace, true) = Box::pin(trace_of(client, &run)).await? else { return Ok(None) };
        // Its parent gives it what it starts with.
        branches.push(Trace {
            stopped,
            execution_id: Some(id),
            task: None,
            variables: Map::new(),
            ..trace
        });
    }
    Ok(Some(TraceStep {
        node: entry.node_id.clone(),
        result: Some(result).filter(|result| *result == Ending::Expired),
        input: error.map(|error| json!({"error": error})).unwrap_or_default(),
        branches,
        ..TraceStep::default()
    }))
}

/// A trace holds answers, and nothing else that can steer a run.
fn why_it_cannot_be_replayed(entry: &HistoryEntry) -> Option<&'static str> {
    match (entry.kind, entry.outcome) {
        (EntryKind::Variable, _) => Some("a variable was set from outside"),
        (EntryKind::Recover, _) => Some("the run was recovered"),
        (EntryKind::Migrate, _) => Some("the run was migrated"),
        (EntryKind::Fork, _) => Some("the run was forked from another"),
        (EntryKind::Signal, _) => Some("a signal came"),
        (EntryKind::Rerun, _)
            if entry.input.as_ref().is_some_and(|it| it.get("goesBack") == Some(&json!(true))) =>
        {
            Some("the run went back to its branches")
        }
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
