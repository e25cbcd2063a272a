//! Where a run stands between two steps.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use clew_json::Json;
use indexmap::IndexSet;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json, value::RawValue};

use super::{Environment, Launch, Lineage, Note, Pass, Pins, Program, paged::Paged};
use crate::{
    definition::{Action, Assignment, HumanGate, Node},
    outside::{Marks, Outside},
    scope::{Reader, Scope, System},
    variables::{Datum, Variables, merge_entry},
};

/// A paused or completed run. Cloning it copies no values.
#[derive(Debug, Clone)]
pub struct RunState {
    pub(super) root: Frame,
    /// The open subgraphs, the innermost last.
    pub(super) children: Vec<Frame>,
    pub(super) status: Status,
    /// Those that came before their wait, the oldest first.
    pub(super) signals: Paged<Vec<Signal>>,
    pub(super) outside: Paged<Marks>,
    /// The ids of the pages in storage, in ascending order.
    pub(super) stored_pages: Vec<i64>,
    /// The highest page id that was ever used.
    pub(super) last_page: i64,
    pub(super) annex: Option<Arc<RawValue>>,
    pub(super) pins: Paged<Pins>,
    pub(super) lineage: Paged<Lineage>,
    pub(super) fan_outs_in_a_row: u16,
    /// Whether a turn has seen to it that `pins` has all that the workflows name. It is not stored.
    pub(super) is_pinned: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Status {
    Waiting,
    /// Waiting on a task whose human gate is closed.
    Gated,
    /// On a lock node, whose PIN has been sent.
    Locked,
    /// On an approval, evidence, wait or parallel node.
    Held,
    /// Before its node, which the next step runs.
    Ready,
    Blocked,
    Completed,
}

/// One workflow's share of a run.
#[derive(Debug, Clone)]
pub(super) struct Frame {
    pub(super) program: Program,
    /// Only a subgraph has its own. The root's comes from the environment.
    pub(super) execution_id: Option<Arc<str>>,
    pub(super) node: Arc<Node>,
    pub(super) context: Variables,
    /// The gates whose last verdict let the run through, and the subgraphs that had such a one.
    pub(super) passed: Vec<Arc<str>>,
    /// Whether the last verdict of all, here or in a subgraph, did not let the run through.
    pub(super) was_refused: bool,
    pub(super) readings: Paged<Vec<Reading>>,
}

impl Frame {
    /// A frame at its start node, with the defaults and the initial data in place.
    pub(super) fn new(program: Program, execution_id: Option<Arc<str>>) -> Self {
        let node = Arc::clone(&program.workflow.graph.entry);
        let context = Variables::new(Arc::clone(&program.workflow.baseline));
        let (passed, readings) = Default::default();
        Self { program, execution_id, node, context, passed, was_refused: false, readings }
    }

    pub(super) fn scope<'a>(&'a self, environment: &'a Environment) -> Scope<'a> {
        let system = System {
            execution_id: self.execution_id.as_deref().unwrap_or(&environment.execution_id),
            workflow_id: &self.program.workflow_id,
            user_id: &environment.user_id,
            run_url: &environment.run_url,
        };
        let registry = &self.program.workflow.registry;
        let (context, reader) = (&self.context, Reader::Text);
        Scope { system, assigned: None, answer: None, context, registry, reader }
    }

    /// The entry of the end node that the frame stands on. It can repeat the whole context, so
    /// it is derived when it is asked for, and never stored.
    pub(super) fn final_output(&self) -> Option<Json> {
        let Action::End { final_output, .. } = &self.node.action else { return None };
        let output = if final_output.is_empty() {
            Json::object(self.context.iter())
        } else {
            let listed: IndexSet<_> = final_output.iter().collect();
            Json::object(
                listed.into_iter().filter_map(|name| Some((name, self.context.get(name)?))),
            )
        };
        Some(merge_entry(self.context.get(&self.node.id), output))
    }
}

impl RunState {
    pub(super) fn new(program: Program) -> Self {
        let root = Frame::new(program, None);
        Self {
            root,
            children: Vec::new(),
            status: Status::Waiting,
            signals: Paged::default(),
            outside: Paged::default(),
            stored_pages: Vec::new(),
            last_page: 0,
            annex: None,
            pins: Paged::default(),
            lineage: Paged::default(),
            fan_outs_in_a_row: 0,
            is_pinned: false,
        }
    }

    /// A run that has its parameters and has passed no node, for a host that must store
    /// something before the first turn ends.
    pub fn unstarted(program: Program, mut launch: Launch) -> Self {
        let mut state = Self::new(program);
        state.note_outside(launch.outside.take());
        launch.lineage.take().into_iter().for_each(|it| state.descend_from(it, &launch.parameters));
        for (name, value) in launch.into_variables(&state.root.program.workflow) {
            state.root.context.set(name.into(), Some(Datum::inert(value)));
        }
        state
    }

    pub(super) fn note_outside(&mut self, outside: Option<Outside>) {
        outside.into_iter().for_each(|outside| self.outside.edit().add(outside));
        self.unmark_defaults();
    }

    /// An event that quotes a workflow's default must not make that untrusted.
    pub(super) fn unmark_defaults(&mut self) {
        let mut quoted = Vec::new();
        let workflows = self.programs().filter(|_| !self.outside.is_empty()).map(|it| &it.workflow);
        for default in workflows.flat_map(|workflow| workflow.baseline.values()) {
            self.outside.quotes_of(default.node(), &mut quoted);
        }
        quoted.into_iter().for_each(|text| self.outside.edit().unmark(text));
    }

    /// A value as a step shows it, with tags around what events have brought.
    pub fn marked(&self, value: clew_json::Node<'_>) -> Json {
        self.outside.value(value)
    }

    /// The root workflow.
    pub fn program(&self) -> &Program {
        &self.root.program
    }

    /// The root workflow, and that of each open subgraph.
    pub fn programs(&self) -> impl Iterator<Item = &Program> {
        self.frames().map(|frame| &frame.program)
    }

    pub fn is_in_subgraph(&self) -> bool {
        !self.children.is_empty()
    }

    /// The node at which the innermost frame is paused or has ended.
    pub fn node_id(&self) -> &str {
        &self.node().id
    }

    /// The current task's gate, if its condition held when the run arrived.
    pub fn human_gate(&self) -> Option<&HumanGate> {
        self.node().gate().filter(|_| self.status == Status::Gated).map(|gate| &gate.settings)
    }

    /// Whether an agent can take the run on. If not, it has ended or waits for something else.
    pub fn is_for_agent(&self) -> bool {
        matches!(self.status, Status::Waiting | Status::Ready | Status::Blocked)
    }

    /// Whether the run waits on a step that [`Turn::again`](super::Turn::again) presents anew.
    pub fn is_presented(&self) -> bool {
        self.status == Status::Waiting
    }

    pub fn assignment(&self) -> Option<&Assignment> {
        self.node().directive().map(|directive| &directive.assignment)
    }

    /// Whether the run has come to an end node, of either outcome.
    pub fn is_complete(&self) -> bool {
        self.status == Status::Completed
    }

    /// Whether the run has ended at a node that says `"outcome": "failed"`.
    pub fn has_failed(&self) -> bool {
        self.is_complete() && self.node().is_failed_end()
    }

    /// The result of the end node that the run has come to.
    pub fn output(&self) -> Option<Json> {
        self.frame().final_output().filter(|_| self.is_complete())
    }

    /// Whether the run waits on a lock node, which only [`Turn::unlock`](super::Turn::unlock) passes.
    pub fn is_on_lock(&self) -> bool {
        self.status == Status::Locked
    }

    /// Whether the run is paused on a failed expression. Trying it again changes none of its
    /// inputs, so it will fail again.
    pub fn is_stuck_on_expression(&self) -> bool {
        self.status == Status::Blocked
            && matches!(self.node().action, Action::Expression(_) | Action::Condition { .. })
    }

    /// Whether an answer can make no difference to what comes next: the run is paused on a node that
    /// failed or before its node, or its task takes no data.
    pub fn takes_no_data(&self) -> bool {
        match self.status {
            Status::Blocked | Status::Ready => true,
            Status::Waiting | Status::Gated => self.node().schema().is_none(),
            Status::Locked | Status::Held | Status::Completed => false,
        }
    }

    /// Whether the run is paused on a node that failed.
    pub fn is_blocked(&self) -> bool {
        self.status == Status::Blocked
    }

    /// Whether text that holds `decoded` is meant as it stands: the current task asks for a
    /// string, or the text would go into a `value` field that does.
    pub fn takes_text(&self, decoded: &Json) -> bool {
        let schema = self.node().directive().and_then(|directive| directive.schema.as_ref());
        let registry = &self.frame().program.workflow.registry;
        schema.is_some_and(|schema| schema.takes_text(decoded.node(), registry))
    }

    /// Whether any open workflow [has costly schemas](crate::Workflow::has_costly_schemas).
    pub fn has_costly_schemas(&self) -> bool {
        self.frames().any(|frame| frame.program.workflow.has_costly_schemas())
    }

    /// The root workflow's whole context, defaults included.
    pub fn variables(&self) -> Map<String, Value> {
        let mut variables = self.root.context.to_map();
        let output = self.root.final_output().map(|output| output.node().to_value());
        variables.extend(output.map(|output| (self.root.node.id.to_string(), output)));
        variables
    }

    /// The state that is kept outside the context. Under the id of the root's subgraph node,
    /// `subgraphs` lists the open subgraphs, the outermost first.
    pub fn node_states(&self) -> Map<String, Value> {
        let describe = |frame: &Frame| {
            json!({
                "workflowId": frame.program.workflow_id,
                "executionId": frame.execution_id,
                "nodeId": frame.node.id,
                "variables": frame.context.to_map(),
            })
        };
        let subgraphs: Vec<_> = self.children.iter().map(describe).collect();
        let entry = || (self.root.node.id.to_string(), json!({ "subgraphs": subgraphs }));
        (!subgraphs.is_empty()).then(entry).into_iter().collect()
    }

    /// About how many bytes the run has written. What it shares with its workflow is not counted.
    pub fn size(&self) -> usize {
        self.sum(Variables::size)
    }

    /// About how much memory that takes.
    pub fn footprint(&self) -> usize {
        self.sum(Variables::footprint) + self.size_of_events()
    }

    fn sum(&self, measure: fn(&Variables) -> usize) -> usize {
        let readings = self.frames().flat_map(|frame| frame.readings.iter()).map(Reading::size);
        self.frames().map(|frame| measure(&frame.context)).chain(readings).sum::<usize>()
            + self.pins.size()
    }

    pub(crate) fn node(&self) -> &Arc<Node> {
        &self.frame().node
    }

    /// The innermost frame, which is the one that runs.
    pub(super) fn frame(&self) -> &Frame {
        self.children.last().unwrap_or(&self.root)
    }

    pub(super) fn frame_mut(&mut self) -> &mut Frame {
        self.children.last_mut().unwrap_or(&mut self.root)
    }

    pub(super) fn frames(&self) -> impl Iterator<Item = &Frame> {
        std::iter::once(&self.root).chain(&self.children)
    }

    pub(super) fn frames_mut(&mut self) -> impl Iterator<Item = &mut Frame> {
        std::iter::once(&mut self.root).chain(&mut self.children)
    }
}

/// It is kept from the run's arrival at the gate, for as long as the result is a pass.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Reading {
    pub(super) gate: Arc<str>,
    pub(super) names: BTreeSet<Arc<str>>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) notes: BoundNotes,
    /// The gate's own pass or, for a subgraph node, those within it. `None` before the verdict, and
    /// for a pass that the release 116eb4e stored.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) passes: Option<Vec<Pass>>,
}

impl Reading {
    pub(super) fn size(&self) -> usize {
        let notes = self.notes.values().flatten().map(|note| note.value.len());
        notes.chain(self.passes.iter().flatten().map(Pass::size)).sum()
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Signal {
    /// If it is an event's. First, since the store reads it from there.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub outside: Option<Outside>,
    pub name: String,
    pub payload: Value,
}

/// `None` is a note that was not there.
pub(super) type BoundNotes = BTreeMap<String, Option<Note>>;
