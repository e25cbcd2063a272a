//! How long one step's assembly takes in a tenant with much knowledge. It needs no server.

use std::{
    collections::BTreeMap,
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use clew_briefing::{
    Entry, Home, Item, Journal, Kind, Memory, Overrides, Scene, Setting, Shelf, Source,
};
use clew_load::{KNOWLEDGE_ITEMS, KnowledgeFile, STACKS, prose};
use clew_protocol::{BlockState, ExecutionId, StartContext, TaskScope, Timestamp, UserId};
use clew_workflow::{Environment, Launch, Sandbox, Workflow};
use hdrhistogram::Histogram;
use serde_json::json;

/// More than a shelf keeps the knowledge of, so each is new to it when its turn comes.
const TASKS: usize = 128;

fn entry(at: usize) -> Result<Arc<Entry>> {
    let KnowledgeFile { kind, name, text } = KnowledgeFile::numbered(at);
    let kind: Kind = serde_json::from_value(kind.into())?;
    let source = Source { kind, name, path: String::new(), text, files: BTreeMap::new() };
    let (id, item) = (at.try_into()?, Item::read(&source)?);
    Ok(Arc::new(Entry {
        id,
        home: Home::Tenant,
        kind,
        name: source.name,
        version: 1,
        files: Vec::new(),
        item,
    }))
}

pub(super) fn run(duration: Duration) -> Result<()> {
    let shelf = Shelf::new(
        "bench".into(),
        (0..KNOWLEDGE_ITEMS).map(entry).collect::<Result<_>>()?,
        &[],
        Vec::new(),
    );
    let mut sandbox = Sandbox::new(Arc::new(Workflow::compile(&json!({
        "metadata": {"name": "Assembly", "description": "Plans, then builds", "version": "1.0.0"},
        "nodes": [
            {"id": "start", "type": "start", "connections": {"default": "plan"}},
            {"id": "plan", "type": "agent-directive", "directive": "Plan.",
             "inputSchema": {"properties": {"text": {}}}, "connections": {"success": "build"}},
            {"id": "build", "type": "agent-directive", "directive": "Build.", "role": "implementation",
             "inputs": [{"from": "plan"}], "connections": {"success": "end"}},
            {"id": "end", "type": "end"},
        ],
    }))?));
    let mut runs = Vec::new();
    for at in 0..TASKS {
        let first = sandbox.start(Launch { task: Some(prose(at, 40)), ..Launch::default() })?;
        let state = sandbox.answer(first.state, json!({"text": prose(at, 1_000)}))?.state;
        let paths = (0..4).map(|file| format!("services/s{}/src/f{file}.rs", (at + file / 2) % 40));
        let stacks = STACKS.get(at % 5).map(|stack| (*stack).into()).into_iter().collect();
        let mut setting = Setting::default();
        setting.widen(&TaskScope { kind: None, stacks, paths: paths.collect() });
        runs.push((
            state,
            Journal::new(ExecutionId::generate(), "key".into(), 1, setting, Timestamp::now()),
        ));
    }
    let text = String::new;
    let environment =
        Environment { execution_id: text(), user_id: text(), run_url: text(), now_ms: 0 };
    let (view, operator, memory) =
        (shelf.view(UserId::generate(), None), Overrides::default(), Memory::default());

    let (mut micros, mut bytes, mut began) = (Histogram::<u64>::new(3)?, 0, Instant::now());
    let mut micros_again = Histogram::<u64>::new(3)?;
    for (turn, (state, journal)) in runs.iter().cycle().enumerate() {
        let scene = Scene {
            state,
            environment: &environment,
            journal,
            view,
            operator: &operator,
            memory: &memory,
        };
        let timed = || {
            let start = Instant::now();
            let assembly = scene.assemble("Build.", &StartContext::default(), &[]);
            (assembly.text(), start.elapsed(), assembly)
        };
        let ((sent, spent, assembly), (_, spent_again, _)) = (timed(), timed());
        ensure!(sent.len() <= assembly.manifest.budget, "a step passed its budget");
        let is_shown = |id: &str| {
            assembly
                .manifest
                .blocks
                .iter()
                .any(|it| it.id.starts_with(id) && it.state != BlockState::Listed)
        };
        ensure!(
            ["skill:", "standard:", "doc:", "artifact:"].into_iter().all(is_shown),
            "a step lacks knowledge"
        );
        // The first builds the shelf's index, as the first step after a push does.
        if turn == 0 {
            println!("items:    {KNOWLEDGE_ITEMS}\nfirst:    {:.1} ms", spent.as_secs_f64() * 1e3);
            began = Instant::now();
            continue;
        }
        micros.record(spent.as_micros().try_into()?)?;
        micros_again.record(spent_again.as_micros().try_into()?)?;
        bytes += sent.len() as u64;
        if began.elapsed() >= duration {
            break;
        }
    }
    println!("steps:    {}\nbytes:    {}", micros.len(), bytes / micros.len().max(1));
    for (name, quantile) in [("p50", 0.5), ("p99", 0.99)] {
        println!("{name}:      {:.2} ms", micros.value_at_quantile(quantile) as f64 / 1e3);
    }
    println!("again:    {:.2} ms", micros_again.value_at_quantile(0.5) as f64 / 1e3);
    Ok(())
}
