//! Two versions of a workflow, side by side: whether a gate of the old one holds in the new one.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use serde_json::Value;

use crate::{
    definition::{Action, Digest, EXPIRED, Graph, HoldKind, Ids, Node, Workflow},
    flow::{Flow, Read, Reads, written_by},
    guard::Guard,
};

/// Variables that a subgraph hands to its caller.
pub type Outputs = BTreeSet<String>;

/// Among [`Outputs`]: all that a branch ends with.
const WHOLE_RESULT: &str = "*";

pub(crate) struct Versions<'a> {
    pub(crate) old: Flow<'a>,
    pub(crate) new: Flow<'a>,
    nodes: &'a Renames,
}

/// The part of one version that leads up to where some values are read.
struct Approach<'a> {
    graph: &'a Graph,
    nodes: Ids<'a>,
    /// What a run can pass before it is let through.
    early: Ids<'a>,
}

/// All that decides which values a variable may have.
#[derive(PartialEq)]
struct Origin<'a> {
    schema: Option<Value>,
    /// Whether what an expression assigns must fit that schema.
    is_enforced: bool,
    first_value: Option<Value>,
    /// The nodes at which it may be set from outside, if it may at all.
    settable_at: Option<Vec<&'a str>>,
    /// Each with whether it comes early, and what it writes.
    writers: Vec<(&'a str, bool, Writing<'a>)>,
}

#[derive(PartialEq)]
enum Writing<'a> {
    /// The rules for what is read, if the node's answer gives that, and its assignments.
    Task {
        schema: Option<Value>,
        is_answered: bool,
        assignments: Vec<&'a str>,
    },
    Automatic(Digest),
    /// A gate is compared by itself.
    Verdict,
}

impl<'a> Approach<'a> {
    fn to(guard: Guard<'a>) -> Self {
        let early = guard.graph.entries().flat_map(|entry| guard.unaided(entry)).collect();
        Self { graph: guard.graph, nodes: guard.approach(), early }
    }

    fn to_the_end(graph: &'a Graph) -> Self {
        let reachable = graph.walk(graph.entries(), |_, _| true);
        Self { graph, nodes: reachable.clone(), early: reachable }
    }
}

impl<'a> Versions<'a> {
    pub(crate) fn new(old: &'a Workflow, new: &'a Workflow, nodes: &'a Renames) -> Self {
        Self { old: Flow::of(old), new: Flow::of(new), nodes }
    }

    /// Whether it is one version, with each node under its own name.
    pub(crate) fn are_one(&self) -> bool {
        std::ptr::eq(self.old.workflow, self.new.workflow) && self.nodes.is_empty()
    }

    pub(crate) fn successor(&self, node: &Node) -> Option<&'a Node> {
        self.new.workflow.graph.find(renamed(self.nodes, &node.id)).map(|node| &**node)
    }

    pub(crate) fn forerunner(&self, node: &Node) -> Option<&'a Node> {
        let mut old = self.old.workflow.graph.nodes.iter().map(|node| &**node);
        old.find(|old| renamed(self.nodes, &old.id) == &*node.id)
    }

    pub(crate) fn rename(&self, ids: Ids<'a>) -> Ids<'a> {
        ids.into_iter().map(|id| renamed(self.nodes, id)).collect()
    }

    pub(crate) fn leads_alike(&self, old: &Node, new: &Node, output: &str) -> bool {
        let [old, new] = [old, new].map(|node| Some(node.connections.get(output)?.target.as_str()));
        old == new || old.map(|id| renamed(self.nodes, id)) == new
    }

    /// Whether the gate itself asks for less, or for something else. What follows a pass is the
    /// author's to change, and so is the way back to the gate after a refusal.
    pub(crate) fn alters(&self, old: Guard<'a>, new: Guard<'a>) -> bool {
        let leads_back = |output: &str| {
            let refusal = || new.gate.connections.get(new.gate.hold()?.refusing_output()?);
            let next = new
                .gate
                .connections
                .get(output)
                .or_else(refusal)
                .and_then(|it| new.graph.target(it));
            next.is_none_or(|next| new.is_ahead_of(next) && !new.is_avoidable_from(next))
        };
        let outputs = old.gate.connections.keys().chain(new.gate.connections.keys());
        let mut refusals = outputs.filter(|output| *output != old.passing);
        let [was, is] = [old, new].map(|it| it.gate.hold().map(|hold| hold.expires_after));
        old.gate.terms != new.gate.terms
            || asks_for_less(old.gate, new.gate)
            || self.excuses_refusal(old, new)
            || (was != is && !leads_back(EXPIRED))
            || refusals.any(|it| !self.leads_alike(old.gate, new.gate, it) && !leads_back(it))
    }

    /// Whether a run that the gate has refused, and that had to fail for it, can now complete. Its
    /// caller would then go on, be that a program or another workflow.
    fn excuses_refusal(&self, old: Guard<'a>, new: Guard<'a>) -> bool {
        let ends = |it: Guard<'a>| it.graph.among(it.unaided(it.gate)).filter(|it| it.is_end());
        let was_allowed = |end| {
            self.forerunner(end)
                .is_some_and(|it| !it.is_failed_end() && ends(old).any(|end| end.id == it.id))
        };
        ends(old).any(Node::is_failed_end)
            && ends(new).any(|end| !end.is_failed_end() && !was_allowed(end))
    }

    /// Whether something that follows a pass, and did not follow without one, now does.
    pub(crate) fn opens(&self, old: Guard<'a>, new: Guard<'a>) -> bool {
        let shared =
            |it: Guard<'a>| &(&it.beyond() & &it.unaided(&it.graph.entry)) - &it.approach();
        let is_firm = |it: Guard<'a>| it.next().is_some_and(|next| it.behind().contains(&*next.id));
        let was_shared = new.graph.walk(new.graph.among(self.rename(shared(old))), |_, _| true);
        (is_firm(old) && !is_firm(new))
            || self.moves_work_out(old, new)
            || !shared(new).is_subset(&was_shared)
            || !self.rename(old.behind()).is_disjoint(&new.unaided(&new.graph.entry))
    }

    /// Whether a guarded node is cut loose, or a copy of one comes before the gate.
    fn moves_work_out(&self, old: Guard<'a>, new: Guard<'a>) -> bool {
        let is_same_work = |one: &Node, other: &Node| {
            one.content == other.content
                || one.graph_ids().any(|id| other.graph_ids().any(|it| it.item == id.item))
        };
        let early = |it: Guard<'a>| Vec::from_iter(it.graph.among(it.unaided(&it.graph.entry)));
        let (was_early, is_early) = (early(old), early(new));
        let reachable = new.graph.walk(new.graph.entries(), |_, _| true);
        old.graph.among(old.behind()).filter(|node| !node.only_routes()).any(|work| {
            let count = |nodes: &[&Node]| nodes.iter().filter(|it| is_same_work(it, work)).count();
            self.successor(work).is_some_and(|it| !reachable.contains(&*it.id))
                || count(&is_early) > count(&was_early)
        })
    }

    /// Whether a node that routes on the gate's result, where a refusal comes too, routes otherwise.
    pub(crate) fn misreads(&self, gate: Guard<'a>) -> bool {
        deciders(&self.old, gate).any(|node| {
            let Some(successor) = self.successor(node).filter(|it| it.terms == node.terms) else {
                return true;
            };
            let guards = |passing| {
                let old = Guard { gate: node, passing, ..gate };
                (old, Guard { graph: &self.new.workflow.graph, gate: successor, passing })
            };
            node.connections.keys().map(|output| guards(output)).any(|(old, new)| {
                self.opens(old, new) || !self.feeds_alike(self.old.tests(node), old, new)
            })
        })
    }

    /// Whether these values come about in the same way by the time that a run is at the gate.
    pub(crate) fn feeds_alike(&self, reads: Reads<'a>, old: Guard<'a>, new: Guard<'a>) -> bool {
        self.come_about_alike(reads, &Approach::to(old), &Approach::to(new))
    }

    /// What decides whether a run comes to the gate. `None` if the new version routes otherwise.
    pub(crate) fn same_routing(&self, old: Guard<'a>, new: Guard<'a>) -> Option<Reads<'a>> {
        let (old, new) = (Approach::to(old), Approach::to(new));
        let tests = self.tests_on(&old);
        let is_same = self.routes_alike(&Ids::new(), &old, &new)
            && self.come_about_alike(tests.clone(), &old, &new);
        is_same.then(|| self.old.sources(tests, |_| false))
    }

    fn tests_on(&self, approach: &Approach<'a>) -> Reads<'a> {
        let nodes = approach.graph.among(&approach.nodes & &approach.early);
        nodes.flat_map(|node| self.old.tests(node)).collect()
    }

    fn come_about_alike(&self, reads: Reads<'a>, old: &Approach<'a>, new: &Approach<'a>) -> bool {
        let is_same = |read: &Read<'a>| {
            let mut was = origin(&self.old, old, *read);
            was.writers.iter_mut().for_each(|(id, ..)| *id = renamed(self.nodes, id));
            was.writers.sort_by_key(|(id, ..)| *id);
            was == origin(&self.new, new, *read)
        };
        let sources = self.old.sources(reads, |_| false);
        let computing = computing(&self.old, &sources);
        // What the workflow computes also depends on the way that a run takes.
        sources.iter().all(is_same)
            && (computing.is_empty()
                || (self.routes_alike(&computing, old, new)
                    && self.old.sources(self.tests_on(old), |_| false).iter().all(is_same)))
    }

    /// Whether both versions fork alike, and pass the `marked` nodes in the same order. Plain steps
    /// in between may come and go, and so may forks after a pass that lead back where others did.
    fn routes_alike(&self, marked: &Ids<'a>, old: &Approach<'a>, new: &Approach<'a>) -> bool {
        let is_all_early = marked.is_subset(&old.early);
        let forks = |it: &Approach<'a>, marked: Ids<'a>| {
            let nodes = if is_all_early { &it.nodes & &it.early } else { it.nodes.clone() };
            Forks { graph: it.graph, nodes, marked }
        };
        let (was, is) = (forks(old, marked.clone()), forks(new, self.rename(marked.clone())));
        let is_alike = |node: &'a Node| {
            let Some(old) = self.forerunner(node).filter(|it| was.counts(it)) else { return false };
            let next = |output| was.next(old, output).map(|id| renamed(self.nodes, id));
            let mut outputs = node.connections.keys().chain(old.connections.keys());
            (node.terms == old.terms || node.hold().is_some())
                && node.hint().is_some() == old.hint().is_some()
                && outputs.all(|output| next(output) == is.next(node, output))
        };
        let ways_in =
            self.rename(was.reached_from(|it| it.is_start() || it.is_gate() || !was.has(it)));
        is.graph.among(is.nodes.clone()).filter(|node| is.counts(node)).all(is_alike)
            && is.reached_from(|node| !is.has(node)).is_subset(&ways_in)
    }
}

/// An approach, less its plain steps.
struct Forks<'a> {
    graph: &'a Graph,
    nodes: Ids<'a>,
    marked: Ids<'a>,
}

impl<'a> Forks<'a> {
    fn has(&self, node: &Node) -> bool {
        self.nodes.contains(&*node.id)
    }

    fn counts(&self, node: &Node) -> bool {
        node.connections.len() != 1
            || node.is_start()
            || node.hint().is_some()
            || self.marked.contains(&*node.id)
    }

    /// The first node that counts after this output. `None` if that leaves the approach.
    fn next(&self, node: &'a Node, output: &str) -> Option<&'a str> {
        let graph = self.graph;
        let first = graph.target(node.connections.get(output)?);
        let onward =
            std::iter::successors(first, |it| graph.target(it.connections.values().next()?));
        let mut within = onward.take(graph.nodes.len()).take_while(|it| self.has(it));
        within.find(|it| self.counts(it)).map(|it| &*it.id)
    }

    fn reached_from(&self, is_source: impl Fn(&Node) -> bool) -> Ids<'a> {
        let sources = self.graph.nodes.iter().filter(|node| is_source(node));
        sources
            .flat_map(|it| it.connections.keys().filter_map(|output| self.next(it, output)))
            .collect()
    }
}

/// The nodes that compute any of these, as opposed to taking them from an answer.
pub(crate) fn computing<'a>(flow: &Flow<'a>, sources: &Reads<'a>) -> Ids<'a> {
    let computes = |node: &Node, name: &str| match node.action {
        Action::Directive(_) => !assignments(node, name).is_empty(),
        Action::Hold(_) | Action::Start { .. } => false,
        _ => true,
    };
    let writers = sources
        .iter()
        .flat_map(|(name, _)| flow.writers(name).filter(move |it| computes(it, name)));
    writers.map(|node| &*node.id).collect()
}

/// The nodes that route on a gate's result, and that a run can reach without passing it. The result
/// is also in whatever is written after one verdict alone, and in a subgraph's outputs.
pub(crate) fn deciders<'a>(flow: &Flow<'a>, guard: Guard<'a>) -> impl Iterator<Item = &'a Node> {
    let after_one =
        guard.gate.connections.keys().flat_map(|passing| Guard { passing, ..guard }.behind());
    let writers = guard.graph.among(after_one.collect()).chain([guard.gate]);
    let flags = writers.flat_map(|node| written_by(node, &flow.workflow.registry));
    let results: Ids<'_> = flags.chain([&*guard.gate.id]).collect();
    let (results, reached) = match guard.gate.subgraph() {
        Some(call) => (call.outputs.iter().map(|it| it.to.root()).collect(), guard.beyond()),
        None if guard.gate.parallel().is_some() => {
            (results, &guard.beyond() | &guard.unaided(&guard.graph.entry))
        }
        None => (results, guard.unaided(&guard.graph.entry)),
    };
    guard.graph.among(reached).filter(move |node| {
        let sources = || flow.sources(flow.tests(node), |_| false);
        !node.cases().is_empty() && sources().iter().any(|(name, _)| results.contains(name))
    })
}

fn asks_for_less(old: &Node, new: &Node) -> bool {
    has_laxer_approvers(old, new) || (new.is_bypassable() && !old.is_bypassable())
}

fn has_laxer_approvers(old: &Node, new: &Node) -> bool {
    use HoldKind::Approval;
    match (old.hold().map(|it| &it.kind), new.hold().map(|it| &it.kind)) {
        (
            Some(Approval { approvers: were, quorum: needed, not_starter: barred, .. }),
            Some(Approval { approvers, quorum, not_starter, .. }),
        ) => {
            // No list means the default approvers, who are no part of any list.
            let is_narrower = were.is_empty() == approvers.is_empty()
                && approvers.iter().all(|it| were.contains(it));
            !is_narrower || quorum < needed || not_starter < barred
        }
        _ => false,
    }
}

fn origin<'a>(flow: &Flow<'a>, approach: &Approach<'a>, (name, field): Read<'a>) -> Origin<'a> {
    let workflow = flow.workflow;
    let writing = |node: &'a Node| match &node.action {
        Action::Directive(_) => Writing::Task {
            schema: node.schema().filter(|_| flow.is_answered_at(node, name)).map(|schema| {
                rules_for(&schema.written, if *node.id == *name { field } else { Some(name) })
            }),
            is_answered: flow.is_answered_at(node, name),
            assignments: assignments(node, name),
        },
        Action::Hold(_) => Writing::Verdict,
        _ => Writing::Automatic(node.content),
    };
    let writers =
        flow.writers(name).map(|it| (&*it.id, approach.early.contains(&*it.id), writing(it)));
    let mut writers: Vec<_> = writers.collect();
    writers.sort_by_key(|(id, ..)| *id);
    let policy = workflow.external_writes.iter().find(|write| write.global.item == name);
    Origin {
        schema: workflow.registry.get(name).map(|global| rules_of(&global.entry)),
        is_enforced: workflow.registry.guards_assignments()
            && workflow.registry.get(name).is_some(),
        first_value: workflow.baseline.get(name).map(|datum| datum.node().to_value()),
        settable_at: policy.map(|it| it.nodes.iter().map(|node| node.as_str()).collect()),
        writers,
    }
}

/// All of a node's expressions if any assigns `name`, since each sees the ones before it.
fn assignments<'a>(node: &'a Node, name: &str) -> Vec<&'a str> {
    let all = node.expressions().iter();
    match all.clone().any(|it| it.targets().any(|target| target == name)) {
        true => all.map(|it| it.source()).collect(),
        false => Vec::new(),
    }
}

/// An answer's schema, less what it says of other fields alone. A `$ref` may point at any of those.
fn rules_for(schema: &Value, field: Option<&str>) -> Value {
    let mut rules = rules_of(schema);
    if let Some(field) = field.filter(|_| !crate::schema::has_reference(schema))
        && let Value::Object(keywords) = &mut rules
    {
        let own = keywords.remove("properties").and_then(|all| all.get(field).cloned());
        let required = keywords.remove("required");
        let is_required = required
            .as_ref()
            .and_then(Value::as_array)
            .is_some_and(|all| all.iter().any(|it| it == field));
        keywords
            .extend([("properties".into(), own.into()), ("required".into(), is_required.into())]);
    }
    rules
}

/// A schema less the words that allow and forbid nothing.
fn rules_of(schema: &Value) -> Value {
    let Value::Object(keywords) = schema else { return schema.clone() };
    let is_prose =
        |key: &str, value: &Value| ["description", "title"].contains(&key) && value.is_string();
    let is_data = |key: &str| ["default", "const", "enum"].contains(&key);
    let rules = keywords.iter().filter(|(key, value)| !is_prose(key, value));
    rules
        .map(|(key, value)| (key, if is_data(key) { value.clone() } else { rules_of(value) }))
        .collect()
}

impl Workflow {
    /// The ids of its approval and evidence nodes.
    pub fn gate_ids(&self) -> impl Iterator<Item = &str> {
        self.graph.nodes.iter().filter(|node| node.is_gate()).map(|node| &*node.id)
    }

    /// Each `graphId`, after the id of its node. A named branch adds a `/` and its name to that.
    pub fn calls(&self) -> Vec<(String, &str)> {
        let mut calls = Vec::new();
        for node in &self.graph.nodes {
            calls.extend(node.subgraph().map(|it| (node.id.to_string(), it.graph_id.as_str())));
            for callee in node.parallel().into_iter().flat_map(|it| &it.callees) {
                let name = callee.name.as_ref().map(|name| format!("/{name}")).unwrap_or_default();
                calls.push((format!("{}{name}", node.id), callee.graph_id.as_str()));
            }
        }
        calls
    }

    /// Whether a pass of the gate, as the version `then` has it, meets all that it asks for here.
    pub fn accepts_pass_from(&self, then: &Self, gate: &str) -> bool {
        let both = self.graph.find(gate).zip(then.graph.find(gate));
        both.is_some_and(|(now, then)| now.terms == then.terms && !has_laxer_approvers(now, then))
    }

    /// What the subgraphs that `is_callee` picks hand to this workflow's gates, or to `handed_on`,
    /// by their names in those subgraphs.
    pub fn guarded_outputs(
        &self,
        is_callee: impl Fn(&str) -> bool,
        gated: &GatedSubgraphs,
        handed_on: &Outputs,
    ) -> Outputs {
        let flow = Flow::of(self);
        let mut reads: Reads<'_> = handed_on.iter().map(|name| (&**name, None)).collect();
        for gate in self.graph.nodes.iter().filter(|node| is_gate(node, gated)) {
            reads.extend(flow.reads(gate));
            reads.extend(
                deciders(&flow, Guard::of(&self.graph, gate)).flat_map(|it| flow.tests(it)),
            );
        }
        let names: Ids<'_> =
            flow.sources(reads, |_| false).into_iter().map(|(name, _)| name).collect();
        let calls = self.graph.nodes.iter().filter_map(|node| node.subgraph());
        let outputs = calls.filter(|call| is_callee(&call.graph_id)).flat_map(|call| &call.outputs);
        let outputs = outputs.filter(|it| names.contains(it.to.root())).map(|it| it.from.root());
        let is_joined = self.graph.among(names.clone()).any(|node| {
            node.parallel().is_some() && node.graph_ids().any(|graph_id| is_callee(graph_id))
        });
        outputs.chain(is_joined.then_some(WHOLE_RESULT)).map(Into::into).collect()
    }

    /// Whether `new` comes by these outputs as this version does.
    pub fn hands_on_alike(&self, new: &Self, outputs: &Outputs) -> bool {
        let mut reads: Reads<'_> = outputs.iter().map(|name| (&**name, None)).collect();
        if outputs.contains(WHOLE_RESULT) {
            if self.ends() != new.ends() {
                return false;
            }
            reads.extend(self.handed_to_a_parent().into_iter().map(|name| (name, None)));
        }
        let [was, is] = [self, new].map(|it| Approach::to_the_end(&it.graph));
        Versions::new(self, new, &Renames::new()).come_about_alike(reads, &was, &is)
    }

    fn ends(&self) -> BTreeSet<Digest> {
        self.graph.nodes.iter().filter(|node| node.is_end()).map(|node| node.content).collect()
    }

    /// The variables that the result of any of its ends may hold.
    fn handed_to_a_parent(&self) -> Ids<'_> {
        let mut names = Ids::new();
        for node in &self.graph.nodes {
            match &node.action {
                Action::End { final_output, .. } if final_output.is_empty() => {
                    return self.graph.ids().chain(self.registry.names()).collect();
                }
                Action::End { final_output, .. } => {
                    names.extend(final_output.iter().map(|it| &**it))
                }
                _ => {}
            }
        }
        names
    }
}

/// The `graphId` of each subgraph that has a gate, at any depth. Only the host can know.
pub type GatedSubgraphs = HashSet<String>;

/// New names by old. What is not listed keeps its name.
pub type Renames = BTreeMap<String, String>;

pub(crate) fn renamed<'a>(renames: &'a Renames, name: &'a str) -> &'a str {
    renames.get(name).map_or(name, String::as_str)
}

pub(crate) fn is_gate(node: &Node, gated: &GatedSubgraphs) -> bool {
    node.is_gate() || node.graph_ids().any(|id| gated.contains(id.as_str()))
}
