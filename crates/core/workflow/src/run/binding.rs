//! A gate's result is bound to what the gate read.
//!
//! A write that changes one of those values makes the result outdated. If the run relied on the
//! result, the write stands only where the run must now pass the gate again. A note is shared with
//! other runs, so it is not held still: the run goes on seeing it as the gate did.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use clew_json::Json;
use serde::Deserialize;

use super::{
    Abort, Environment, Note, RunState,
    machine::{Bond, Machine},
    state::{BoundNotes, Frame, Reading},
};
use crate::{
    definition::{Action, Mapping, Node},
    flow::Flow,
    path::Path,
    scope::TASK,
    variables::Datum,
};

/// What the `result` of a gate becomes when a value that it read has changed.
const OUTDATED: &str = "outdated";

/// Each bond, with the value that it had before a node ran.
pub(super) type Watch = Vec<(Bond, Option<Arc<Datum>>)>;

impl Frame {
    pub(super) fn reading(&self, gate: &str) -> Option<&Reading> {
        self.readings.iter().find(|reading| *reading.gate == *gate)
    }

    /// Binds the gate's next result to these names and notes.
    pub(super) fn bind(
        &mut self,
        gate: &Node,
        mut names: BTreeSet<Arc<str>>,
        mut notes: BoundNotes,
    ) {
        let workflow = &self.program.workflow;
        // The result of a guarded step is from an earlier round, and this round will replace it.
        let guard = self.guard(gate);
        let mut own_work = guard.beyond();
        own_work.retain(|id| guard.guards(id));
        names.retain(|it| *it != gate.id && (!own_work.contains(&**it) || workflow.has_global(it)));
        for name in &names {
            if let Some(Action::ReadNote(read)) = workflow.graph.find(name).map(|node| &node.action)
            {
                let found =
                    self.context.get(name).and_then(|entry| entry.get(&read.output_variable));
                let single = found.filter(|it| it.as_array().is_none());
                let hits = found.unwrap_or_default().items().chain(single);
                for note in hits.filter_map(|hit| Note::deserialize(hit).ok()) {
                    notes.entry(note.key.clone()).or_insert(Some(note));
                }
            }
        }
        self.readings.edit().push(Reading {
            gate: Arc::clone(&gate.id),
            names,
            notes,
            passes: None,
        });
    }

    /// Passes the current subgraph node if the child's last verdict was a pass. That is bound to what
    /// the node gave to the child's gates, and to what it got from them.
    pub(super) fn take_verdict(&mut self, child: &Self, environment: &Environment) {
        let node = Arc::clone(&self.node);
        self.was_refused = child.was_refused || (self.was_refused && child.passed.is_empty());
        let Some(call) = node.subgraph().filter(|_| child.is_let_through()) else { return };
        let passed = || child.readings.iter().filter(|it| child.passed.contains(&it.gate));
        let is_read = |name: &str| passed().any(|it| it.names.contains(name) || *it.gate == *name);
        let is_handed_back = |name: &str| call.outputs.iter().any(|it| it.from.root() == name);
        for input in
            call.inputs.iter().filter(|it| is_read(it.to.root()) && !is_handed_back(it.to.root()))
        {
            self.take_back(input, child, environment);
        }
        let inputs = call.inputs.iter().filter(|it| is_read(it.to.root())).map(|it| it.from.root());
        let outputs =
            call.outputs.iter().filter(|it| is_read(it.from.root())).map(|it| it.to.root());
        let names = inputs.chain(outputs).chain(is_read(TASK).then_some(TASK));
        let notes = passed().flat_map(|it| it.notes.clone()).collect();
        self.bind(&node, names.map(Into::into).collect(), notes);
        self.pass(&node.id);
        self.adopt_passes(&node.id, child);
    }

    /// If the child has changed its copy of an input, the gate has passed that value and no other.
    fn take_back(
        &mut self,
        Mapping { from, to }: &Mapping,
        child: &Self,
        environment: &Environment,
    ) {
        let value = |path: &Path, frame: &Self| {
            path.resolve(&frame.scope(environment).deciding()).ok().map(Json::from)
        };
        if let (Some(given), passed) = (value(from, self), value(to, child))
            && !passed.as_ref().is_some_and(|it| clew_json::js::equal(it.node(), given.node()))
            && let Ok(root) =
                from.assign(self.context.get(from.root()), passed.as_ref().map(Json::node))
        {
            self.context.set(from.root().into(), root.map(Datum::inert));
        }
    }

    /// The gate did not see what is left over of its values, so what it guards must not print that.
    pub(super) fn pass(&mut self, gate: &Arc<str>) {
        self.passed.push(Arc::clone(gate));
        let names = self.readings.iter().filter(|it| it.gate == *gate).flat_map(|it| &it.names);
        names.for_each(|name| self.context.drop_left_over(name));
    }

    pub(super) fn is_let_through(&self) -> bool {
        !self.passed.is_empty() && !self.was_refused
    }

    /// For a run that was stored with a result and no reading: all that the gate may have read.
    pub(super) fn bind_by_definition(&mut self, gate: &str) {
        let workflow = Arc::clone(&self.program.workflow);
        if let Some(gate) = workflow.graph.find(gate).filter(|_| self.reading(gate).is_none()) {
            let names = Flow::of(&workflow).reads(gate).into_iter().map(|(name, _)| name.into());
            self.bind(gate, names.collect(), BoundNotes::new());
        }
    }

    /// Ends a gate's pass, so that neither a move nor a condition can rely on it.
    pub(super) fn outdate(&mut self, gate: &str) {
        self.passed.retain(|id| **id != *gate);
        if self.reading(gate).is_none() {
            return;
        }
        self.readings.edit().retain(|reading| *reading.gate != *gate);
        if let Some(entry) = self.context.get(gate)
            && matches!(entry.get("result").and_then(|it| it.as_str()), Some("approved" | "passed"))
        {
            let entry = entry.with("result", clew_json::Node::String(OUTDATED));
            self.context.set(gate.into(), Some(Datum::inert(entry)));
        }
    }
}

impl RunState {
    /// Each gate's own names, and the copies that open subgraphs were given of them.
    fn bonds(&self) -> BTreeSet<Bond> {
        let held = |(name, gate): (&Arc<str>, &Arc<str>)| Bond {
            gate_depth: None,
            gate: gate.clone(),
            depth: 0,
            name: name.clone(),
        };
        let (mut all, mut here) =
            (BTreeSet::new(), BTreeSet::from_iter(self.lineage.held.iter().map(held)));
        for (depth, frame) in self.frames().enumerate() {
            for Reading { gate, names, .. } in frame.readings.iter() {
                let bond = |name: &Arc<str>| Bond {
                    gate_depth: Some(depth),
                    gate: gate.clone(),
                    depth,
                    name: name.clone(),
                };
                here.extend(names.iter().map(bond));
            }
            let inputs = frame.node.subgraph().filter(|_| depth < self.children.len());
            let copies = here.iter().flat_map(|bond: &Bond| {
                let given = inputs
                    .iter()
                    .flat_map(|call| &call.inputs)
                    .filter(|it| *it.from.root() == *bond.name);
                given.map(|it| Bond { depth: depth + 1, name: it.to.root().into(), ..bond.clone() })
            });
            let copies = copies.collect();
            all.append(&mut std::mem::replace(&mut here, copies));
        }
        all
    }

    /// The variables of the current frame whose values the run relies on a pass for, each with its gate.
    pub(super) fn passed_values(&self) -> BTreeMap<Arc<str>, Arc<str>> {
        let is_relied_on = |Bond { gate_depth, gate, .. }: &Bond| {
            gate_depth.is_none_or(|it| self.frames().nth(it).is_some_and(|it| it.has_cleared(gate)))
        };
        let bonds = self.bonds().into_iter().filter(|bond| bond.depth == self.children.len());
        bonds.filter(is_relied_on).map(|bond| (bond.name, bond.gate)).collect()
    }

    pub(super) fn watch(&self) -> Watch {
        if self.lineage.held.is_empty() && self.frames().all(|frame| frame.readings.is_empty()) {
            return Watch::new();
        }
        self.bonds().into_iter().map(|bond| (bond.clone(), self.value_of(&bond).cloned())).collect()
    }

    fn value_of(&self, bond: &Bond) -> Option<&Arc<Datum>> {
        self.frames().nth(bond.depth)?.context.datum(&bond.name)
    }

    /// The notes as they were read by the gates that the run relies on.
    pub(super) fn bound_notes(&self) -> BoundNotes {
        let of_frames = self.frames().flat_map(|frame| {
            let with_notes = frame.readings.iter().filter(|it| !it.notes.is_empty());
            with_notes.filter(|it| frame.has_cleared(&it.gate)).flat_map(|it| it.notes.clone())
        });
        self.lineage.notes.clone().into_iter().chain(of_frames).collect()
    }

    /// Whether the run relies on any gate's result, or a run above it does.
    pub(super) fn has_cleared_any(&self) -> bool {
        self.lineage.is_behind_gate
            || self.frames().any(|frame| frame.passed.iter().any(|gate| frame.has_cleared(gate)))
    }
}

impl Machine {
    /// Outdates each result whose values have changed since `watch`. `ran` is the node that has run.
    pub(super) fn notice_changes(
        &mut self,
        watch: &Watch,
        ran: Option<(usize, &Node)>,
    ) -> Result<(), Abort> {
        self.budget.charge(watch.len())?;
        for (bond, before) in watch {
            let Some(frame) = self.state.frames().nth(bond.depth) else { continue };
            let is_same = match (before, frame.context.datum(&bond.name)) {
                (Some(before), Some(now)) => Arc::ptr_eq(before, now),
                (before, now) => before.is_none() && now.is_none(),
            };
            if is_same {
                continue;
            }
            // The author's own sums, such as a loop's counter, are part of what was let through.
            let workflow = &frame.program.workflow;
            self.budget.charge(workflow.graph.nodes.len())?;
            let is_bound = |name: &str| {
                let other = Bond { name: name.into(), ..bond.clone() };
                watch.binary_search_by(|(it, _)| it.cmp(&other)).is_ok()
            };
            let node = ran.filter(|(depth, _)| *depth == bond.depth).map(|(_, node)| node);
            if node.is_some_and(|node| Flow::of(workflow).is_authored(node, &bond.name, is_bound)) {
                continue;
            }
            let Some(gate_depth) = bond.gate_depth else {
                return Err(Abort::Given { gate: bond.gate.clone(), name: bond.name.clone() });
            };
            let Some(frame) = self.state.frames_mut().nth(gate_depth) else { continue };
            if frame.has_cleared(&bond.gate) {
                self.broken.push(bond.clone());
            }
            frame.outdate(&bond.gate);
        }
        Ok(())
    }

    /// Refuses the turn if the run is about to act on a result that it has outdated. Until it
    /// `acts`, conditions and expressions may still lead it back to the gate.
    pub(super) fn check_broken(&mut self, acts: bool) -> Result<(), Abort> {
        let (depth, is_end) = (self.state.children.len(), self.state.node().is_end());
        let is_due = |bond: &mut Bond| acts || (is_end && bond.gate_depth == Some(depth));
        for Bond { gate_depth, gate, name, .. } in self.broken.extract_if(.., is_due) {
            let frame = gate_depth.and_then(|depth| self.state.frames().nth(depth));
            if frame.is_some_and(|frame| frame.is_guarded_by(&gate)) {
                return Err(Abort::Bound { gate, name });
            }
        }
        Ok(())
    }
}
