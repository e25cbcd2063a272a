//! Whether a jump would get a run round a gate. A jump puts a run on a node other than by following
//! a connection: a teleport, a recovery or a migration. It may also change variables, or the version.
//!
//! Each gate is judged by itself, as it is in the run's version (`old`) and in the one that the jump
//! lands in (`new`). A node is *behind* a gate if connections lead to it only through the gate's
//! pass. A gate is *ahead* of a run that cannot end without coming to it. A *decider* is a node that
//! routes on the gate's result. [`Guard`] finds these sets of nodes.
//!
//! When in doubt, object: a person can overrule an objection, and nobody sees one that is missing.

use std::sync::Arc;

use super::{Environment, GatedSubgraphs, RunState, state::Frame};
use crate::{
    definition::{Action, Ids, Node, Workflow},
    flow::Reads,
    guard::Guard,
    versions::{Versions, computing, deciders, is_gate},
};

const HARMS_A_PARENT: &str = "It changes a branch, whose parent relies on a gate for what it does.";

/// A jump of the root workflow. Open subgraphs are left, or stay as they are.
pub(super) struct Jump<'a> {
    pub(super) state: &'a RunState,
    pub(super) versions: Versions<'a>,
    pub(super) target: &'a Node,
    /// The variables that the jump gives another value.
    pub(super) changed: &'a [&'a str],
    /// Those of `changed` whose value the caller supplied. The others get a new default.
    pub(super) given: &'a [&'a str],
    /// Whether it gives any subgraph another version.
    pub(super) repins: bool,
    pub(super) gated: &'a GatedSubgraphs,
}

#[derive(Clone, Copy)]
enum Harm {
    Removes,
    Alters,
    Skips,
    ChangesReads,
    ChangesGuarded,
}

impl Harm {
    fn to(self, gate: &Node) -> String {
        let id = &gate.id;
        match self {
            Self::Removes => format!("It removes the gate \"{id}\"."),
            Self::Alters => format!("It alters the gate \"{id}\"."),
            Self::Skips => format!("It skips the gate \"{id}\"."),
            Self::ChangesReads => format!("It changes what the gate \"{id}\" reads."),
            Self::ChangesGuarded => format!("It changes what the gate \"{id}\" lets through."),
        }
    }
}

impl<'a> Jump<'a> {
    /// One sentence for each gate that the jump harms.
    pub(super) fn objections(&self) -> Vec<String> {
        let old = self.versions.old.workflow.graph.nodes.iter().filter(|node| self.was_gate(node));
        let mut found: Vec<_> = old.filter_map(|gate| Some(self.harm(gate)?.to(gate))).collect();
        if self.changes_version() {
            let skipped = self.workflow().graph.nodes.iter().filter(|node| self.skips_new(node));
            found.extend(skipped.map(|gate| Harm::Skips.to(gate)));
        }
        found.extend(self.harms_a_parent().then(|| HARMS_A_PARENT.to_owned()));
        found
    }

    /// For a branch. Its parent's workflow is not at hand, so any change counts.
    fn harms_a_parent(&self) -> bool {
        let lineage = &self.state.lineage;
        let is_changed = self.changes_version() || self.repins || !self.given.is_empty();
        (lineage.is_behind_gate && is_changed)
            || self.changed.iter().any(|it| lineage.held.contains_key(*it))
    }

    /// The locks that the jump lands behind, and that the run is not behind yet.
    pub(super) fn skipped_locks(&self) -> impl Iterator<Item = &'a Node> {
        let (root, graph) = (&self.state.root, &self.workflow().graph);
        let locks = graph
            .nodes
            .iter()
            .map(|node| &**node)
            .filter(|it| matches!(it.action, Action::Lock { .. }));
        locks.filter(move |lock| {
            let is_behind = |old| root.guard(old).leading_behind().contains(&*root.node.id);
            Guard::of(graph, lock).leading_behind().contains(&*self.target.id)
                && !self.versions.forerunner(lock).is_some_and(is_behind)
        })
    }

    fn workflow(&self) -> &'a Workflow {
        self.versions.new.workflow
    }

    fn changes_version(&self) -> bool {
        !self.versions.are_one()
    }

    fn was_gate(&self, node: &Node) -> bool {
        is_gate(node, self.gated) || self.state.root.passed.contains(&node.id)
    }

    fn harm(&self, gate: &'a Node) -> Option<Harm> {
        let (root, versions) = (&self.state.root, &self.versions);
        let Some(successor) = versions.successor(gate) else { return Some(Harm::Removes) };
        let (old, new) = (root.guard(gate), Guard::of(&self.workflow().graph, successor));
        if self.changes_version() && (versions.alters(old, new) || versions.misreads(old)) {
            return Some(Harm::Alters);
        }
        let is_cleared = root.has_cleared(&gate.id);
        if !gate.is_bypassable() && self.skips(old, new, is_cleared) {
            return Some(Harm::Skips);
        }
        if self.changes_reads(old, new) {
            return Some(Harm::ChangesReads);
        }
        let mut guarded = new.graph.among(new.behind());
        let is_given =
            |node| versions.new.reads(node).iter().any(|(name, _)| self.given.contains(name));
        if !self.given.is_empty() && guarded.any(is_given) {
            return Some(Harm::ChangesGuarded);
        }
        // If the run is in a subgraph and has passed a gate there, that pass also covers the nodes
        // after the subgraph's node, so those must not change either.
        // Any of its branches may have passed one too.
        let is_inside = gate.id == root.node.id
            && (self.state.children.iter().any(Frame::is_let_through)
                || self.state.awaits_branches());
        let from =
            if is_inside && self.stays() { new.next() } else { is_cleared.then_some(self.target) };
        from.is_some_and(|from| self.changes_guarded(new, from)).then_some(Harm::ChangesGuarded)
    }

    /// Whether the run could get behind the gate without a pass that still counts. `is_cleared` says
    /// that it has one now.
    fn skips(&self, old: Guard<'a>, new: Guard<'a>, is_cleared: bool) -> bool {
        let (root, versions) = (&self.state.root, &self.versions);
        if self.changes_version() && versions.opens(old, new) {
            return true;
        }
        let is_changed = |name: &Arc<str>| self.changed.contains(&&**name);
        let within_reach = match is_cleared {
            // A pass counts only for the values that the gate read. The jump changes one of them, so
            // nothing behind the gate is allowed any more.
            true if root
                .reading(&old.gate.id)
                .is_some_and(|it| it.names.iter().any(is_changed)) =>
            {
                Ids::new()
            }
            true => return false,
            // With no pass, the run may land only on nodes behind the gate that it could reach
            // already. Nodes before the gate are left out, or a migration's mapping could rename
            // one of those to a node behind it.
            false => versions.rename(&old.unaided(&root.node) & &old.behind()),
        };
        let guarded = &(&versions.rename(old.behind()) | &new.behind()) - &within_reach;
        !new.unaided(self.target).is_disjoint(&guarded)
            || (old.is_ahead_of(&root.node) && self.loosens(old, new))
            || deciders(&versions.old, old).any(|node| self.skips_decider(node))
    }

    /// Whether the jump lets the run reach, without passing `decider`, a node that it could reach
    /// only through one of the decider's outputs. That would skip the test of the gate's result.
    fn skips_decider(&self, decider: &'a Node) -> bool {
        let (root, versions) = (&self.state.root, &self.versions);
        let old = root.guard(decider);
        let chosen =
            decider.connections.keys().flat_map(|passing| Guard { passing, ..old }.behind());
        let out_of_reach = versions.rename(&Ids::from_iter(chosen) - &old.short_of([&*root.node]));
        let new = versions.successor(decider).map(|it| Guard::of(&self.workflow().graph, it));
        new.is_none_or(|new| !new.short_of([self.target]).is_disjoint(&out_of_reach))
    }

    /// For a gate that the run has still to meet: whether the jump opens a way to end without it, or
    /// changes what decides on a way that was there.
    fn loosens(&self, old: Guard<'a>, new: Guard<'a>) -> bool {
        if !new.is_avoidable_from(self.target) {
            return false;
        }
        if !old.is_avoidable_from(&self.state.root.node) {
            return true;
        }
        // The gate was optional before too. The conditions that choose between it and the way round
        // must then be the same, on the same values. And the run must not land beyond that choice,
        // unless on a teleport, which the author put there.
        let is_elsewhere = self.target.hint().is_none() && !self.stays();
        self.versions.same_routing(old, new).is_none_or(|tests| self.changes_any(&tests))
            || ((self.changes_version() || is_elsewhere) && !new.is_ahead_of(self.target))
    }

    /// Whether the gate would be shown other values than without the jump: because the jump changes
    /// what they are computed from, changes how, or skips a node that computes one.
    fn changes_reads(&self, old: Guard<'a>, new: Guard<'a>) -> bool {
        let (flow, here) = (&self.versions.old, &*self.state.root.node);
        let sources = flow.sources(flow.reads(old.gate), |_| false);
        let skips_a_computation = || {
            let leads_past = |guard: Guard<'a>, from: &'a Node, computer: &str| {
                guard.graph.walk([from], |node, _| *node.id != *computer).contains(&*guard.gate.id)
            };
            old.graph.among(computing(flow, &sources)).any(|computer| {
                let successor = self.versions.successor(computer);
                old.is_ahead_of(here)
                    && !leads_past(old, here, &computer.id)
                    && successor.is_none_or(|it| leads_past(new, self.target, &it.id))
            })
        };
        let verdict = || deciders(flow, old).flat_map(|node| flow.tests(node)).collect();
        self.changes_any(&sources)
            || (!self.changed.is_empty() && self.changes_any(&flow.sources(verdict(), |_| false)))
            || (self.changes_version()
                && !self.versions.feeds_alike(flow.reads(old.gate), old, new))
            || (self.target.hint().is_none() && skips_a_computation())
    }

    /// For a run that has passed the gate and goes on at `from`: whether any node that it may still
    /// come to on that pass has another text, connection or input than when the gate was passed.
    fn changes_guarded(&self, new: Guard<'a>, from: &'a Node) -> bool {
        let (versions, guarded) = (&self.versions, new.guarded());
        if !guarded.contains(&*from.id) {
            return false;
        }
        let teleports = new.graph.entries().filter(|node| guarded.contains(&*node.id));
        let mut open = new.graph.among(&new.short_of(teleports.chain([from])) & &guarded);
        let (was, is) = (versions.old.workflow, self.workflow());
        let is_reworded = |node: &'a Node| {
            versions.forerunner(node).is_none_or(|old| {
                let mut outputs = old.connections.keys().chain(node.connections.keys());
                old.content != node.content
                    || outputs.any(|it| !versions.leads_alike(old, node, it))
            })
        };
        self.repins
            || (was.system_reminder(), was.tuning()) != (is.system_reminder(), is.tuning())
            || open.any(|node| {
                (self.changes_version() && is_reworded(node))
                    || self.changes_any(&versions.new.reads(node))
            })
    }

    /// Whether the run would stand behind a gate that its own version does not have.
    fn skips_new(&self, node: &'a Node) -> bool {
        is_gate(node, self.gated)
            && !node.is_bypassable()
            && !self.versions.forerunner(node).is_some_and(|it| is_gate(it, self.gated))
            && Guard::of(&self.workflow().graph, node).leading_behind().contains(&*self.target.id)
    }

    /// Whether the target is the node that the run is on.
    fn stays(&self) -> bool {
        self.versions.successor(&self.state.root.node).is_some_and(|it| it.id == self.target.id)
    }

    fn changes_any(&self, reads: &Reads<'_>) -> bool {
        reads.iter().any(|(name, _)| self.changed.contains(name))
    }
}

impl RunState {
    /// Leaves the open subgraphs for a teleport. One with no gate left to pass counts as passed, and
    /// the run as having gone on from it.
    pub(super) fn leave_subgraphs(&mut self, gated: &GatedSubgraphs, environment: &Environment) {
        while let Some(child) = self.children.pop() {
            let mut gates =
                child.program.workflow.graph.nodes.iter().filter(|it| is_gate(it, gated));
            let is_due = |gate: &Arc<Node>| {
                !gate.is_bypassable()
                    && child.guard(gate).is_ahead_of(&child.node)
                    && !child.has_cleared(&gate.id)
            };
            if child.is_let_through() && !gates.any(is_due) {
                let parent = self.frame_mut();
                parent.take_verdict(&child, environment);
                let graph = &parent.program.workflow.graph;
                let next = parent
                    .node
                    .connections
                    .get(parent.node.main_output())
                    .and_then(|it| graph.target(it));
                parent.node = Arc::clone(next.unwrap_or(&parent.node));
            }
        }
    }
}

impl Frame {
    pub(super) fn guard<'a>(&'a self, gate: &'a Node) -> Guard<'a> {
        Guard::of(&self.program.workflow.graph, gate)
    }

    /// Whether the run stands where it would rely on the gate's pass.
    pub(super) fn is_guarded_by(&self, gate: &str) -> bool {
        let gate = self.program.workflow.graph.find(gate);
        gate.is_some_and(|gate| self.guard(gate).guards(&self.node.id))
    }

    /// Whether the gate has let the run through, and the run has not gone back before it since.
    pub(super) fn has_cleared(&self, gate: &str) -> bool {
        self.passed.iter().any(|id| **id == *gate) && self.is_guarded_by(gate)
    }

    /// Call it before a jump. A pass is spent once the run has gone back before its gate, and only the
    /// run's node shows that, so a jump forward would revive the pass. If the run leaves a gate
    /// unanswered, that gate's earlier result is marked as out of date.
    pub(super) fn forget_spent_passes(&mut self) {
        self.passed = self.passed.iter().filter(|gate| self.has_cleared(gate)).cloned().collect();
        if !self.passed.contains(&self.node.id) && self.node.hold().is_some() {
            self.outdate(&Arc::clone(&self.node.id));
        }
    }
}
