//! One agent's latency, and what a long run, a large run and a large workflow add to it.
//! The two agents of a ratio take their steps in turn, so that both meet the same machine.

use std::{
    fs,
    path::Path,
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use clew_load::{Agent, Cue, LOOP, Player, Tally, Tenant, closed_loop};
use serde::Deserialize;
use serde_json::{Value, json};
use uuid::Uuid;

use crate::{
    Args,
    database::Database,
    report::{Report, Target, progress},
    server::{Layout, Server},
};

const TURNS: usize = 4_000;
/// No run of the benchmark comes to its end.
const LONG_LOOP: usize = 20_000;
const LOAD: &str = "Give the run something to hold.";

pub(crate) async fn measure(args: &Args, report: &mut Report) -> Result<()> {
    let server = Server::start(Layout::OneProcess)?;
    let (tenant, database) = (server.tenant().await?, server.database());

    progress("One agent, beside the floor with one client");
    let (mut millis, mut ratios) = (Vec::new(), Vec::new());
    for _ in 0..args.rounds.get() {
        let floor_millis =
            1e3 / database.floor(1, args.duration() / 2 + Duration::from_secs(1)).await?;
        let agent = &mut [tenant.player().await?];
        let p50 = closed_loop(agent, Duration::ZERO, args.duration() / 2).await?.millis_at(0.5);
        millis.push(p50);
        ratios.push(p50 / floor_millis);
    }
    report.note("One agent, p50, ms", &millis);
    report.judge("- times the floor's latency with one client", &ratios, Target::AtMost(3.0));

    progress("A run of 10,000 steps");
    let mut long = holding(&tenant, String::new()).await?;
    long.advance(10_000).await?;
    let ratio = compare(&mut long, &mut tenant.player().await?, |step| step == 10).await?;
    report.judge(
        "Step 10,000 of a run, times the latency of step 10",
        &[ratio],
        Target::AtMost(1.2),
    );

    progress("A run that holds 1 MB");
    // Random, since PostgreSQL would compress a pattern.
    let megabyte = (0..1_000_000 / 32).map(|_| Uuid::new_v4().simple().to_string()).collect();
    let mut large = holding(&tenant, megabyte).await?;
    let mut empty = holding(&tenant, String::new()).await?;
    let ratio = compare(&mut large, &mut empty, |_| true).await?;
    let measure = "A run that holds 1 MB, times the latency of an empty one";
    report.judge(measure, &[ratio], Target::AtMost(1.5));
    let ratio = logged(&database, &mut large).await? / logged(&database, &mut empty).await?;
    report.judge("- times its WAL bytes", &[ratio], Target::AtMost(1.5));

    let Some(folder) = &args.compat else {
        report.skip("A large workflow", "CLEW_COMPAT_DIR names no folder of workflows");
        return Ok(());
    };
    progress("A large workflow");
    let (nodes, mut recorded) = largest_recorded(&tenant, folder).await?;
    let ratio = compare(&mut recorded, &mut tenant.player().await?, |_| true).await?;
    let measure = format!("A workflow of {nodes} nodes, times the latency of the loop");
    report.judge(&measure, &[ratio], Target::AtMost(2.0));
    Ok(())
}

/// The ratio of their p50s, over the turns in which `counts` accepts the number of `base`'s step.
async fn compare(agent: &mut Player, base: &mut Player, counts: fn(usize) -> bool) -> Result<f64> {
    let mut tallies = [Tally::new()?, Tally::new()?];
    for _ in 0..TURNS {
        agent.get_ready().await?;
        base.get_ready().await?;
        let is_counted = base.answered().is_some_and(|answered| counts(answered + 1));
        for (player, tally) in [&mut *agent, base].into_iter().zip(&mut tallies) {
            let sent = Instant::now();
            let bytes = player.step().await?;
            if is_counted {
                tally.record(sent.elapsed(), bytes)?;
            }
        }
    }
    let [measured, base] = tallies.map(|tally| tally.millis_at(0.5));
    Ok(measured / base)
}

async fn logged(database: &Database, agent: &mut Player) -> Result<f64> {
    let before = database.logged_bytes().await?;
    agent.advance(TURNS).await?;
    Ok(database.logged_bytes().await? - before)
}

/// An agent in a long loop, whose run was given `held` in a step before the loop.
async fn holding(tenant: &Tenant, held: String) -> Result<Player> {
    let mut workflow: Value = serde_json::from_str(LOOP)?;
    for (place, value) in [
        ("/metadata/name", json!(format!("Holding {}", held.len()))),
        ("/variableRegistry/total/default", json!(LONG_LOOP)),
        ("/nodes/0/connections/default", json!("load")),
    ] {
        *workflow.pointer_mut(place).with_context(|| format!("the loop has no {place}"))? = value;
    }
    let nodes = workflow.get_mut("nodes").and_then(Value::as_array_mut);
    nodes.context("the loop has no nodes")?.push(json!({
        "id": "load",
        "type": "agent-directive",
        "directive": LOAD,
        "completionCondition": "It is given.",
        "inputSchema": {"type": "object", "properties": {"held": {"type": "string"}}},
        "connections": {"success": "work"},
    }));
    let load = Cue { expected: LOAD.into(), input: json!({"held": held}).to_string() };
    let cues = [load].into_iter().chain(Cue::of_loop(LONG_LOOP)).collect();
    let mut player = tenant.player_of(&workflow.to_string(), cues).await?;
    player.advance(1).await?;
    Ok(player)
}

#[derive(Deserialize)]
struct Trace {
    steps: Vec<RecordedStep>,
}

#[derive(Deserialize)]
struct RecordedStep {
    directive: String,
    input: Value,
}

/// An agent that replays the first trace of the workflow with the most nodes, and their number.
async fn largest_recorded(tenant: &Tenant, folder: &Path) -> Result<(usize, Player)> {
    let mut workflows = Vec::new();
    let listing = fs::read_dir(folder.join("workflows"));
    for entry in listing.with_context(|| format!("{} has no workflows/", folder.display()))? {
        let path = entry?.path();
        let text = fs::read_to_string(&path)?;
        let workflow: Value = serde_json::from_str(&text)?;
        let nodes = workflow.get("nodes").and_then(Value::as_array).map_or(0, Vec::len);
        workflows.push((nodes, path, text));
    }
    let (nodes, path, workflow) = workflows.into_iter().max().context("there is no workflow")?;

    let name = path.file_stem().unwrap_or_default().display();
    let trace: Trace =
        serde_json::from_slice(&fs::read(folder.join(format!("traces/{name}.1.json")))?)?;
    let cues = trace.steps.into_iter().map(|step| Cue {
        expected: step.directive.split("<executionId>").next().unwrap_or_default().into(),
        input: step.input.to_string(),
    });
    Ok((nodes, tenant.player_of(&workflow, cues.collect()).await?))
}
