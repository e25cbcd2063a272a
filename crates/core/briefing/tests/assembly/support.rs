//! A run on a shelf, driven as the engine drives it.

use std::sync::Arc;

use clew_briefing::{
    Assembly, Entry, Home, Item, Journal, Memory, Nudge, Overrides, Scene, Setting, Shelf, admit,
    knowledge::Folder,
};
use clew_protocol::{Audience, BlockState, ExecutionId, StartContext, TextFile, Timestamp, UserId};
use clew_workflow::{Environment, Launch, Outcome, Program, Progress, Turn, Workflow, validate};
use proptest::{prelude::ProptestConfig, test_runner::RngSeed};
use serde_json::{Value, json};
use uuid::Uuid;

pub(crate) const TASK: &str = "The ids, the directive and the schema.";

pub(crate) fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..Default::default()
    }
}

pub(crate) fn me() -> UserId {
    Uuid::from_u128(1).into()
}

pub(crate) fn at(seconds: u32) -> Timestamp {
    serde_json::from_value(json!(format!("2030-01-01T00:{:02}:{:02}Z", seconds / 60, seconds % 60)))
        .unwrap()
}

pub(crate) fn entries(
    home: &Home,
    files: &[(impl AsRef<str>, impl AsRef<str>)],
) -> Vec<Arc<Entry>> {
    let files = files
        .iter()
        .map(|(path, text)| TextFile { path: path.as_ref().into(), text: text.as_ref().into() });
    let entry = |source| {
        let item = Item::check(&source).unwrap();
        let (home, files) = (home.clone(), source.files.into_keys().collect());
        Arc::new(Entry {
            id: 0,
            home,
            kind: source.kind,
            name: source.name,
            version: 1,
            files,
            item,
        })
    };
    let sorted = Folder { files: files.collect(), unread: Vec::new() }.sort();
    assert!(sorted.left_out.is_empty(), "{:?}", sorted.left_out);
    sorted.sources.into_iter().map(entry).collect()
}

pub(crate) fn shelf(entries: Vec<Arc<Entry>>) -> Shelf {
    Shelf::new("acme".into(), entries, &["registered-value".into()], Vec::new())
}

/// A directive that takes `{text?, diff?, sources?, scope?}`, with these fields besides.
pub(crate) fn node(id: &str, next: &str, mut fields: Value) -> Value {
    let schema =
        json!({"properties": {"text": {"type": "string"}, "diff": {}, "sources": {}, "scope": {}}});
    fields["connections"]["success"] = next.into();
    let usual =
        json!({"id": id, "type": "agent-directive", "directive": "Do it.", "inputSchema": schema});
    fields.as_object_mut().unwrap().extend(usual.as_object().unwrap().clone());
    fields
}

pub(crate) fn workflow(nodes: &[Value]) -> Value {
    let start = json!({"id": "start", "type": "start", "connections": {"default": nodes[0]["id"]}});
    let nodes = [&[start], nodes, &[json!({"id": "end", "type": "end"})]].concat();
    json!({"metadata": {"name": "W", "description": "For a test", "version": "1.0.0"}, "nodes": nodes})
}

pub(crate) struct Run {
    pub(crate) outcome: Outcome,
    pub(crate) journal: Journal,
    pub(crate) memory: Memory,
    pub(crate) operator: Overrides,
    pub(crate) now: Timestamp,
    pub(crate) reader: UserId,
    shelf: Arc<Shelf>,
    uploads: StartContext,
    nudges: Vec<Nudge>,
    sequence: i64,
}

fn environment() -> Environment {
    let text = String::new;
    Environment { execution_id: text(), user_id: text(), run_url: "/runs/1".into(), now_ms: 0 }
}

fn play(turn: Turn) -> Outcome {
    match turn.advance(usize::MAX).unwrap() {
        Progress::Done(outcome) => *outcome,
        other => panic!("{other:?}"),
    }
}

impl Run {
    /// `start` has the fields of `prepare`.
    pub(crate) fn start(definition: &Value, shelf: impl Into<Arc<Shelf>>, start: &Value) -> Self {
        let shelf = shelf.into();
        assert_eq!(validate(definition).errors, []);
        let workflow = Arc::new(Workflow::compile(definition).unwrap());
        let program = Program { workflow_id: "w".into(), version_id: "v".into(), workflow };
        let mut uploads: StartContext = serde_json::from_value(start.clone()).unwrap();
        admit(&mut uploads, &shelf, &shelf.redactor("key")).unwrap();
        let view = shelf.view(me(), uploads.project.as_deref());
        let mut setting = Setting::new(&uploads, &Audience::default(), view);
        setting.widen(&serde_json::from_value(start["scope"].clone()).unwrap_or_default());
        let mut journal =
            Journal::new(ExecutionId::from(Uuid::nil()), "key".into(), 1, setting, at(0));

        let launch = Launch { task: start["task"].as_str().map(Into::into), ..Launch::default() };
        let outcome = play(Turn::start(program, launch, environment()));
        let nudges = journal.conclude(&outcome, &environment(), 1, at(0));
        let (memory, operator) = Default::default();
        Self {
            outcome,
            journal,
            memory,
            operator,
            now: at(0),
            reader: me(),
            shelf,
            uploads,
            nudges,
            sequence: 1,
        }
    }

    /// Returns the node that the run comes to.
    pub(crate) fn answer(&mut self, input: Value) -> String {
        let mut input = input.into();
        let (state, project) = (self.outcome.state.clone(), self.uploads.project.as_deref());
        let terms = self
            .journal
            .screen(&state, self.shelf.view(self.reader, project), &mut input, self.now)
            .unwrap();
        self.outcome = play(Turn::answer(state, input, environment()).under(terms));
        self.sequence += 1;
        self.nudges = self.journal.conclude(&self.outcome, &environment(), self.sequence, self.now);
        // As it is between any two steps.
        self.journal =
            serde_json::from_str(&serde_json::to_string(&self.journal).unwrap()).unwrap();
        self.outcome.state.node_id().into()
    }

    pub(crate) fn with_scene<T>(&self, look: impl FnOnce(Scene<'_>) -> T) -> T {
        let Self { outcome, journal, memory, operator, shelf, uploads, .. } = self;
        let view = shelf.view(self.reader, uploads.project.as_deref());
        look(Scene {
            state: &outcome.state,
            environment: &environment(),
            journal,
            view,
            operator,
            memory,
        })
    }

    pub(crate) fn step(&self) -> Assembly {
        self.with_scene(|scene| scene.assemble(TASK, &self.uploads, &self.nudges))
    }

    /// Empty if the step has no such section.
    pub(crate) fn section(&self, id: &str) -> String {
        self.step().sections.into_iter().filter(|it| it.id == id).map(|it| it.text).collect()
    }

    /// The refs that are in this state, without their versions.
    pub(crate) fn refs(&self, state: BlockState) -> Vec<String> {
        let blocks = self
            .step()
            .manifest
            .blocks
            .into_iter()
            .filter(|it| it.state == state && it.id.contains(':'));
        blocks.map(|it| it.id.split('@').next().unwrap().into()).collect()
    }
}

#[track_caller]
pub(crate) fn assert_in_order(text: &str, parts: &[&str]) {
    parts.iter().fold(text, |rest, part| {
        rest.split_once(part).unwrap_or_else(|| panic!("no {part:?}, or too early, in:\n{text}")).1
    });
}
