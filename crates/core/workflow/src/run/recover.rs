//! Setting a run that cannot go on at a task of someone's choosing.

use std::sync::Arc;

use clew_json::js;
use serde_json::{Map, Value};

use super::{
    Abort, GatedSubgraphs, Program, Renames,
    jump::Jump,
    machine::{Flow, Machine, Stop},
    pinned::named_by,
    state::Status,
};
use crate::{
    definition::{Node, Workflow},
    guard::Guard,
    schema::abridge,
    text::{clip, list},
    variables::Datum,
    versions::{Versions, is_gate},
};

/// Where a run is to go on.
#[derive(Debug, Clone)]
pub struct Recovery {
    /// The version to follow from now on, which may be the run's own.
    pub program: Program,
    /// A node of it that presents a task, or calls other workflows.
    pub node_id: String,
    /// New values for its globals.
    pub values: Map<String, Value>,
    pub gated_subgraphs: GatedSubgraphs,
    /// The subgraphs that are to go on with their current version.
    pub repinned: Vec<String>,
}

impl Machine {
    /// Keeps all that the root workflow has written, and leaves any open subgraph.
    pub(super) fn recover(&mut self, recovery: Recovery) -> Result<Flow, Stop> {
        let Recovery { program, node_id, values, gated_subgraphs, repinned } = recovery;
        let workflow = Arc::clone(&program.workflow);
        let refuse = |why| Stop::Abort(Abort::UnfitRecovery(why));
        let is_task = |node: &&Arc<Node>| node.directive().is_some() || node.calls_another();
        let Some(node) = workflow.graph.find(&node_id).filter(is_task) else {
            let tasks = workflow.graph.nodes.iter().filter(is_task);
            return Err(refuse(format!(
                "\"{}\" is not a node that presents a task. These are: {}.",
                clip(&node_id, 120),
                list(tasks.map(|node| &*node.id)),
            )));
        };
        let errors =
            abridge(values.iter().flat_map(|(name, value)| errors(&workflow, name, value)));
        if !errors.is_empty() {
            return Err(refuse(errors.join(" ")));
        }

        let (state, gated) = (&self.state, &gated_subgraphs);
        let mut rebased = state.root.context.clone();
        rebased.rebase(Arc::clone(&workflow.baseline));
        let mut changed = state.root.context.differences(&rebased);
        let nodes = Renames::new();
        let versions = Versions::new(&state.root.program.workflow, &workflow, &nodes);
        // Before every gate, a value that the agent gives anyway is still its own to give.
        let is_open = !state.root.passed.iter().any(|gate| {
            workflow
                .graph
                .find(gate)
                .is_none_or(|it| Guard::of(&workflow.graph, it).guards(&node.id))
        });
        let ungated = workflow.graph.walk([&*workflow.graph.entry], |it, _| !is_gate(it, gated));
        let is_the_agents = |name: &str| {
            let mut early = versions
                .new
                .writers(name)
                .filter(|it| it.directive().is_some() && ungated.contains(&*it.id));
            workflow.parameters().any(|(it, _)| it == name)
                || early.any(|it| versions.new.is_answered_at(it, name))
        };
        let mut given: Vec<_> = values.keys().map(String::as_str).collect();
        given.retain(|name| !(is_open && is_the_agents(name)));
        changed.extend(&given);
        let repins = !repinned.is_empty();
        let jump =
            Jump { state, versions, target: node, changed: &changed, given: &given, repins, gated };
        let mut objections = jump.objections();
        objections
            .extend(jump.skipped_locks().map(|lock| format!("It skips the lock \"{}\".", lock.id)));
        if !objections.is_empty() {
            return Err(refuse(format!(
                "{} Recover to a task before the gate, or have a person confirm a migration.",
                objections.join(" ")
            )));
        }

        self.state.root.forget_spent_passes();
        self.state.children.clear();
        self.state.status = Status::Waiting;
        self.state.root.context = rebased;
        self.state.root.program = program;
        self.unpinned.extend(named_by(&workflow));
        if is_open {
            self.repin(&repinned);
        }
        for (name, value) in values {
            self.set(name.into(), Datum::inert(value))?;
        }
        // A subgraph may begin with an outside effect, so the agent's next step enters it.
        self.rests = node.calls_another();
        Ok(Flow::Enter(Arc::clone(node)))
    }
}

fn errors(workflow: &Workflow, name: &str, value: &Value) -> Vec<String> {
    match workflow.registry.get(name) {
        _ if workflow.graph.find(name).is_some_and(|node| node.has_sealed_result()) => {
            vec![format!("{name}: is a result that only the server writes.")]
        }
        Some(global) => js::of_tree(value, |value| global.errors(name, value)),
        None if workflow.registry.is_declared() => {
            let globals = list(workflow.registry.names());
            vec![format!("{}: is not a global. The globals are: {globals}.", clip(name, 64))]
        }
        None => Vec::new(),
    }
}
