//! Putting a run's state elsewhere: on another version, or in a new run.
//!
//! Each leaves the run before its node, as a [release](RunState::release) does, and says what it
//! does to any gate. Whether that is allowed is for the host to decide.

use std::{collections::HashSet, sync::Arc};

use super::{
    GatedSubgraphs, Program, Renames, RunState,
    jump::Jump,
    paged::Paged,
    state::{Frame, Reading, Status},
};
use crate::{
    definition::{Node, Workflow},
    flow::Flow,
    schema::abridge,
    text::{clip, list},
    variables::Variables,
    versions::{Versions, renamed},
};

#[derive(Debug, Clone)]
pub struct Migration {
    pub program: Program,
    pub nodes: Renames,
    pub variables: Renames,
    pub gated_subgraphs: GatedSubgraphs,
}

#[derive(Debug)]
pub struct Transplanted {
    pub state: RunState,
    /// One sentence for each gate that this harms.
    pub objections: Vec<String>,
}

impl RunState {
    /// The errors say why the run does not fit the version. One that waits for its branches
    /// goes on waiting.
    pub fn migrated(&self, migration: &Migration) -> Result<Transplanted, Vec<String>> {
        let Migration { program, nodes, gated_subgraphs: gated, .. } = migration;
        let (old, workflow) = (&self.root, &*program.workflow);
        let target = self.landing(migration).map_err(|why| vec![why])?;
        let context = carried_over(old, migration)?;

        let versions = Versions::new(&old.program.workflow, workflow, nodes);
        let lost = lost_values(&versions, old, &context, target);
        if !lost.is_empty() {
            return Err(lost);
        }
        let changed = old.context.differences(&context);
        if self.awaits_branches() && !self.is_in_subgraph() {
            let is_fed_alike =
                versions.old.reads(&old.node).iter().all(|it| !changed.contains(&it.0));
            if target.terms != old.node.terms || !is_fed_alike {
                return Err(vec![format!(
                    "The run waits for the branches of \"{}\", and the version would have started \
                     others. Move it once they have ended.",
                    old.node.id
                )]);
            }
        }
        // Mapping onto a name that the run has already is no renaming.
        let onto = migration.variables.values().map(String::as_str);
        let given: Vec<_> =
            onto.filter(|it| old.program.workflow.has_global(it) && changed.contains(it)).collect();
        let jump = Jump {
            state: self,
            versions,
            target,
            changed: &changed,
            given: &given,
            repins: false,
            gated,
        };
        let objections = jump.objections();

        let mut left = old.clone();
        left.forget_spent_passes();
        let gate_of =
            |id: &str| workflow.graph.find(renamed(nodes, id)).map(|it| Arc::clone(&it.id));
        // A mapping may name a variable that is not renamed at all, so the old name stays bound.
        let names_of = |name: &Arc<str>| {
            [Arc::clone(name), migration.new_name(&old.program.workflow, name).into()]
        };
        let readings = left.readings.iter().filter_map(|it| {
            Some(Reading {
                gate: gate_of(&it.gate)?,
                names: it.names.iter().flat_map(names_of).collect(),
                ..it.clone()
            })
        });
        let mut root = Frame {
            passed: left.passed.iter().filter_map(|gate| gate_of(gate)).collect(),
            readings: Paged::new(readings.collect(), None),
            was_refused: left.was_refused,
            node: Arc::clone(target),
            context,
            ..Frame::new(program.clone(), None)
        };
        // A result that the run does not rely on must not come back to life on another version.
        let spent =
            root.readings.iter().map(|it| Arc::clone(&it.gate)).filter(|it| !root.has_cleared(it));
        Vec::from_iter(spent).iter().for_each(|gate| root.outdate(gate));
        let status = if self.awaits_branches() { Status::Held } else { Status::Ready };
        let state = Self { root, status, is_pinned: false, ..self.clone() };
        Ok(Transplanted { state, objections })
    }

    fn landing<'a>(&self, migration: &'a Migration) -> Result<&'a Arc<Node>, String> {
        let (old, graph) = (&self.root.node, &migration.program.workflow.graph);
        let id = renamed(&migration.nodes, &old.id);
        let node = graph.find(id).ok_or_else(|| {
            format!("The version has no node \"{}\". Map \"{}\" to one.", clip(id, 120), old.id)
        })?;
        let calls = |node: &Node| node.subgraph().map(|call| call.graph_id.item.clone());
        if !self.children.is_empty() && calls(old) != calls(node) {
            return Err(format!("The run is inside a subgraph, which \"{id}\" does not call."));
        }
        Ok(node)
    }

    /// The state for a new run. It has no gate's result, and no kept signal.
    pub fn forked(mut self) -> Transplanted {
        let beyond = "It begins beyond a gate of the run that it is a branch of.";
        let mut objections = Vec::from_iter(self.lineage.is_behind_gate.then(|| beyond.to_owned()));
        for frame in self.frames_mut() {
            frame.forget_spent_passes();
            frame.disown_passes();
            let workflow = Arc::clone(&frame.program.workflow);
            for node in &workflow.graph.nodes {
                if frame.passed.contains(&node.id)
                    || (node.is_gate()
                        && frame.guard(node).leading_behind().contains(&*frame.node.id))
                {
                    objections.push(format!("It begins beyond the gate \"{}\".", node.id));
                }
                if node.is_gate() {
                    frame.context.set(Arc::clone(&node.id), None);
                }
            }
        }
        self.signals = Default::default();
        self.status = Status::Ready;
        Transplanted { state: self, objections }
    }
}

/// What the run has written, under its new names and over the new version's defaults.
fn carried_over(old: &Frame, migration: &Migration) -> Result<Variables, Vec<String>> {
    let workflow = &*migration.program.workflow;
    let mut context = Variables::new(Arc::clone(&workflow.baseline));
    let (mut errors, mut taken) = (Vec::new(), HashSet::new());
    for (name, datum) in old.context.written() {
        let is_result = old.program.workflow.has_node(name);
        let new_name = migration.new_name(&old.program.workflow, name);
        // Of nodes that merge, the first keeps its result. Only a gate has a gate's.
        let is_forged = is_sealed(workflow, new_name) && !is_sealed(&old.program.workflow, name);
        if is_forged || (is_result && taken.contains(new_name)) {
            continue;
        }
        if !taken.insert(new_name) {
            errors.push(format!("Two variables would both become \"{}\".", clip(new_name, 64)));
        }
        let global = workflow.registry.get(new_name).filter(|_| !is_result);
        errors.extend(
            global.zip(datum).into_iter().flat_map(|(it, datum)| it.errors(new_name, datum.node())),
        );
        context.set(new_name.into(), datum.cloned());
    }
    if errors.is_empty() { Ok(context) } else { Err(abridge(errors)) }
}

/// What the new version would read and never get, although the run had it or did not need it.
fn lost_values(
    versions: &Versions<'_>,
    old: &Frame,
    context: &Variables,
    target: &Node,
) -> Vec<String> {
    let (was, flow): (_, &Flow<'_>) = (versions.old.workflow, &versions.new);
    let is_known =
        |workflow: &Workflow, name: &str| workflow.has_node(name) || workflow.has_global(name);
    let written = context.written().map(|(name, _)| name);
    let orphans: Vec<_> =
        written.filter(|it| is_known(was, it) && !is_known(flow.workflow, it)).collect();
    let is_lost = |name: &str| {
        is_known(flow.workflow, name)
            && context.get(name).is_none()
            && (old.context.get(name).is_some() || !is_known(was, name))
    };
    let is_new_field = |name: &str, field: &str| {
        let has_field = |node: Option<&Node>| {
            node.and_then(Node::schema).is_some_and(|it| it.has_own_field(field))
        };
        let node = flow.workflow.graph.find(name).map(|node| &**node);
        context.get(name).is_some_and(|entry| entry.get(field).is_none())
            && has_field(node)
            && !has_field(node.and_then(|it| versions.forerunner(it)))
    };
    let (graph, mut lost, mut named) = (&flow.workflow.graph, Vec::new(), HashSet::new());
    for node in graph.among(graph.walk([target], |_, _| true)) {
        let printed = flow.always_printed(node);
        for path in flow.always_printed_paths(node) {
            let (name, field) = (path.root(), path.fields().next().flatten());
            if field.is_some_and(|field| is_new_field(name, field))
                && flow.while_unset(target, name).contains(&*node.id)
                && named.insert(path.as_str())
            {
                lost.push(format!(
                    "\"{}\" prints `{path}`, which the run's answer does not have. Map the run's node to \"{name}\".",
                    node.id
                ));
            }
        }
        for (name, _) in flow.reads(node).into_iter().filter(|(name, _)| is_lost(name)) {
            let unset = flow.while_unset(target, name);
            let is_passed = || !flow.writers(name).any(|it| unset.contains(&*it.id));
            let is_missed = (printed.contains(name) && unset.contains(&*node.id))
                || (!orphans.is_empty() && is_passed());
            if is_missed && named.insert(name) {
                let fix = match orphans.as_slice() {
                    [] => "Give it a default, or map the run's node to one that comes before it is written.".into(),
                    orphans => format!("If it is the run's {}, map that to it.", list(orphans.iter().copied())),
                };
                lost.push(format!(
                    "\"{}\" reads \"{name}\", which the run does not have. {fix}",
                    node.id
                ));
            }
        }
    }
    abridge(lost)
}

fn is_sealed(workflow: &Workflow, id: &str) -> bool {
    workflow.graph.find(id).is_some_and(|node| node.has_sealed_result())
}

impl Program {
    /// What saving `next` as the following version would do to the gates, one sentence for each.
    /// That is what it would do to those of a run that has just begun.
    pub fn weakenings(&self, next: &Workflow, gated: &GatedSubgraphs) -> Vec<String> {
        let state = RunState::new(self.clone());
        let (old, target) = (&*self.workflow, &*next.graph.entry);
        let nodes = Renames::from([(old.graph.entry.id.to_string(), target.id.to_string())]);
        let versions = Versions::new(old, next, &nodes);
        Jump { state: &state, versions, target, changed: &[], given: &[], repins: false, gated }
            .objections()
    }
}

impl Migration {
    fn new_name<'a>(&'a self, old: &Workflow, name: &'a str) -> &'a str {
        renamed(if old.has_node(name) { &self.nodes } else { &self.variables }, name)
    }

    /// Refuses a new name that the version does not have.
    pub fn check_names(&self) -> Result<(), String> {
        let workflow = &self.program.workflow;
        let is_declared = workflow.registry.is_declared();
        let node = self.nodes.values().find(|id| !workflow.has_node(id)).map(|id| ("node", id));
        let global = self.variables.values().find(|it| is_declared && !workflow.has_global(it));
        match node.or(global.map(|name| ("variable", name))) {
            Some((kind, name)) => {
                Err(format!("The version has no {kind} \"{}\".", clip(name, 120)))
            }
            None => Ok(()),
        }
    }
}
