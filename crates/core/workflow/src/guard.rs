//! What a gate guards, by the shape of its graph alone.

use crate::definition::{Graph, Ids, Node};

/// An approval, evidence, or a subgraph or parallel node whose child has one of them.
#[derive(Clone, Copy)]
pub(crate) struct Guard<'a> {
    pub(crate) graph: &'a Graph,
    pub(crate) gate: &'a Node,
    /// The output that lets a run through.
    pub(crate) passing: &'a str,
}

impl<'a> Guard<'a> {
    pub(crate) fn of(graph: &'a Graph, gate: &'a Node) -> Self {
        Self { graph, gate, passing: gate.main_output() }
    }

    /// Where a run can get from `from` without being let through.
    pub(crate) fn unaided(self, from: &'a Node) -> Ids<'a> {
        self.graph.walk([from], |node, output| !self.is_pass(node, output))
    }

    /// Where a run can get from these nodes with no verdict of the gate's at all.
    pub(crate) fn short_of(self, from: impl IntoIterator<Item = &'a Node>) -> Ids<'a> {
        self.graph.walk(from, |node, _| node.id != self.gate.id)
    }

    /// The node that a pass leads to.
    pub(crate) fn next(self) -> Option<&'a Node> {
        self.graph.target(self.gate.connections.get(self.passing)?).map(|node| &**node)
    }

    /// All that follows a pass.
    pub(crate) fn beyond(self) -> Ids<'a> {
        self.graph.walk(self.next(), |_, _| true)
    }

    /// What a run that follows connections reaches only by being let through.
    pub(crate) fn behind(self) -> Ids<'a> {
        &self.beyond() - &self.unaided(&self.graph.entry)
    }

    /// What is behind the gate, and all that leads there without a pass.
    pub(crate) fn leading_behind(self) -> Ids<'a> {
        self.graph.walk_back(self.behind(), |node, output| !self.is_pass(node, output))
    }

    /// The gate, and all that leads to it.
    pub(crate) fn approach(self) -> Ids<'a> {
        self.graph.walk_back(Ids::from([&*self.gate.id]), |_, _| true)
    }

    /// Where a run that has been let through relies on that. Anywhere else it has gone back.
    pub(crate) fn guarded(self) -> Ids<'a> {
        self.graph.ids().filter(|id| self.guards(id)).collect()
    }

    /// Whether the node is [guarded](Self::guarded). Runs ask often, so the gate keeps the answer.
    pub(crate) fn guards(self, id: &str) -> bool {
        let find = || {
            let (approach, mut guarded) = (self.approach(), self.leading_behind());
            guarded.extend(self.graph.ids().filter(|id| !approach.contains(id)));
            if !(&self.beyond() & &self.short_of([&*self.graph.entry])).is_subset(&guarded) {
                guarded.extend(self.rest_of_the_round());
            }
            guarded.into_iter().map(Into::into).collect()
        };
        self.gate.guarded.get_or_init(find).contains(id)
    }

    /// In a loop with a way round the gate: what follows a pass until the next round begins.
    fn rest_of_the_round(self) -> Ids<'a> {
        let is_on_every_way = |id: &&str| {
            let reached = self.graph.walk([&*self.graph.entry], |node, _| *node.id != **id);
            !reached.contains(&*self.gate.id)
        };
        let mut beginning: Ids<'_> = self.approach().into_iter().filter(is_on_every_way).collect();
        let goes_on =
            |node: &Node, _: &str| !beginning.contains(&*node.id) && node.id != self.gate.id;
        let round = self.graph.walk(self.next(), goes_on);
        let returning = self.graph.walk_back(Ids::from([&*self.gate.id]), goes_on);
        beginning.extend(returning);
        &round - &beginning
    }

    pub(crate) fn is_ahead_of(self, node: &'a Node) -> bool {
        self.short_of([node]).contains(&*self.gate.id)
    }

    /// Whether a run at `node` can end without coming to the gate.
    pub(crate) fn is_avoidable_from(self, node: &'a Node) -> bool {
        self.graph.among(self.short_of([node])).any(Node::is_end)
    }

    fn is_pass(self, node: &Node, output: &str) -> bool {
        node.id == self.gate.id && output == self.passing
    }
}
