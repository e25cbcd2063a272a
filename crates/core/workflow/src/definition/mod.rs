//! A compiled workflow: immutable, and shared by all of its runs.

mod assignment;
mod authored;
mod guidance;
mod hold;
mod node;
mod outline;
mod parallel;
mod registry;

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    sync::{Arc, OnceLock},
};

use serde::Serialize;
use serde_json::{Map, Value};

pub use assignment::Assignment;
pub(crate) use authored::Text;
pub use guidance::{
    BLOCK_FAMILIES, BLOCKS, Guidance, INVALID, Input, Limits, OK, OnLimit, Override, ROLES,
    STANDARDS_VIOLATION, Tuning,
};
pub(crate) use hold::{Check, EXPIRED, HoldKind, HoldNode, REPLY};
pub(crate) use node::{
    Action, Case, Channel, Connection, Digest, Directive, ERROR, FileContent, Gate, Label, Mapping,
    Materialize, MaterializedFile, Node, NoteFilter, NoteSource, Notification, PlanList, ReadNote,
    Routing, Subgraph, Subject, UpsertNote, WriteNote,
};
pub use node::{Attachment, Format, HumanGate};
pub(crate) use outline::{Block, Content, Fact, NodeOutline, Outline, PlanPaths};
pub(crate) use parallel::{Callee, FAILED, List, Parallel};
pub(crate) use registry::{Global, Registry};

use crate::{
    fault::Located,
    schema,
    template::Template,
    text,
    variables::{Bindings, Datum, to_object},
};

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Metadata {
    pub name: String,
    pub description: String,
    pub version: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub author: Option<String>,
    pub tags: Vec<String>,
    /// The generation of the format: 0 or 1.
    pub schema_version: u32,
}

/// A global that may be set from outside a step, and the nodes at which it may.
#[derive(Debug)]
pub(crate) struct ExternalWrite {
    pub(crate) global: Located<String>,
    pub(crate) nodes: Vec<Located<String>>,
}

#[derive(Debug)]
pub struct Workflow {
    /// The `id` and `slug` that the definition gives itself.
    pub(crate) own_names: Vec<String>,
    pub(crate) metadata: Metadata,
    pub(crate) system_reminder: Option<String>,
    pub(crate) registry: Registry,
    pub(crate) external_writes: Vec<ExternalWrite>,
    pub(crate) outline: Option<Outline>,
    pub(crate) tuning: Tuning,
    pub(crate) redacts_answers: bool,
    pub(crate) is_guided: bool,
    pub(crate) graph: Graph,
    /// The context once the start node has run.
    pub(crate) baseline: Arc<Bindings>,
    pub(crate) has_costly_schemas: bool,
    pub(crate) playbooks: OnceLock<Vec<String>>,
    pub(crate) needed_at_start: OnceLock<Needs>,
}

pub(crate) type Ids<'a> = HashSet<&'a str>;

/// The nodes, with each connection resolved to an index.
#[derive(Debug)]
pub(crate) struct Graph {
    pub(crate) nodes: Vec<Arc<Node>>,
    /// The start node or, in an invalid workflow that has none, the first node.
    pub(crate) entry: Arc<Node>,
    indexes: HashMap<Arc<str>, usize>,
    teleports: Vec<Arc<Node>>,
}

impl Graph {
    /// `None` if there is no node at all.
    pub(crate) fn link(mut nodes: Vec<Node>) -> Option<Self> {
        // In reverse, so that the first of two nodes with one id wins.
        let indexes: HashMap<_, _> =
            nodes.iter().enumerate().rev().map(|(i, node)| (Arc::clone(&node.id), i)).collect();
        for connection in nodes.iter_mut().flat_map(|node| node.connections.values_mut()) {
            connection.index = indexes.get(connection.target.as_str()).copied();
        }
        let nodes: Vec<_> = nodes.into_iter().map(Arc::new).collect();
        let entry = Arc::clone(nodes.iter().find(|node| node.is_start()).or(nodes.first())?);
        let teleports = nodes.iter().filter(|node| node.hint().is_some()).cloned().collect();
        Some(Self { nodes, entry, indexes, teleports })
    }

    pub(crate) fn find(&self, id: &str) -> Option<&Arc<Node>> {
        self.nodes.get(*self.indexes.get(id)?)
    }

    pub(crate) fn target(&self, connection: &Connection) -> Option<&Arc<Node>> {
        self.nodes.get(connection.index?)
    }

    pub(crate) fn ids(&self) -> impl Iterator<Item = &str> {
        self.nodes.iter().map(|node| &*node.id)
    }

    /// The start node and the teleports: where a run can be without following a connection.
    pub(crate) fn entries(&self) -> impl Iterator<Item = &Node> {
        std::iter::once(&self.entry).chain(&self.teleports).map(|node| &**node)
    }

    /// All that a run can reach from these nodes, along the outputs that are open.
    pub(crate) fn walk<'a>(
        &'a self,
        from: impl IntoIterator<Item = &'a Node>,
        is_open: impl Fn(&Node, &str) -> bool,
    ) -> Ids<'a> {
        let (mut pending, mut reached) = (Vec::from_iter(from), Ids::new());
        while let Some(node) = pending.pop() {
            if reached.insert(&node.id) {
                let open = node.connections.iter().filter(|(output, _)| is_open(node, output));
                pending.extend(open.filter_map(|(_, it)| self.target(it)).map(|it| &**it));
            }
        }
        reached
    }

    /// These nodes, and all from which a run can reach one of them along the outputs that are open.
    pub(crate) fn walk_back<'a>(
        &'a self,
        to: Ids<'a>,
        is_open: impl Fn(&Node, &str) -> bool,
    ) -> Ids<'a> {
        let mut sources = HashMap::<&str, Vec<&str>>::new();
        for node in &self.nodes {
            for (_, it) in node.connections.iter().filter(|(output, _)| is_open(node, output)) {
                sources.entry(&it.target).or_default().push(&node.id);
            }
        }
        let (mut pending, mut reached) = (Vec::from_iter(to), Ids::new());
        while let Some(id) = pending.pop() {
            if reached.insert(id) {
                pending.extend(sources.get(id).into_iter().flatten());
            }
        }
        reached
    }

    /// The nodes with these ids, in the workflow's order.
    pub(crate) fn among<'a>(&'a self, ids: Ids<'a>) -> impl Iterator<Item = &'a Node> {
        self.nodes.iter().map(|node| &**node).filter(move |node| ids.contains(&*node.id))
    }

    /// Defaults, then initial data as globals, then initial data as the start node's result.
    pub(crate) fn baseline(&self, registry: &Registry) -> Bindings {
        let defaults =
            registry.iter().filter_map(|(name, g)| Some((name.clone(), g.default.clone()?)));
        let initial: Bindings = self
            .entry
            .initial_data()
            .map(|(name, datum)| (name.clone(), datum.item.clone()))
            .collect();
        let mut baseline: Bindings = defaults.chain(initial.clone()).collect();
        baseline.entry(self.entry.id.clone()).or_insert_with(|| Datum::inert(to_object(&initial)));
        baseline
    }
}

impl Workflow {
    pub fn metadata(&self) -> &Metadata {
        &self.metadata
    }

    /// The text that replaces the server's reminder on each step.
    pub fn system_reminder(&self) -> Option<&str> {
        self.system_reminder.as_deref()
    }

    pub fn tuning(&self) -> &Tuning {
        &self.tuning
    }

    /// Whether secrets are taken out of answers before they are stored.
    pub fn redacts_answers(&self) -> bool {
        self.redacts_answers
    }

    /// Whether it, or any of its nodes, has a say in the context that a step is given.
    pub fn is_guided(&self) -> bool {
        self.is_guided
    }

    /// The id and the hint of each teleport node.
    pub fn teleports(&self) -> impl Iterator<Item = (&str, &str)> {
        self.graph.teleports.iter().filter_map(|node| Some((&*node.id, node.hint()?)))
    }

    /// The name and the registry entry of each global that a run can be started with.
    pub fn parameters(&self) -> impl Iterator<Item = (&str, &Value)> {
        let parameters = self.registry.iter().filter(|(_, global)| global.is_parameter);
        parameters.map(|(name, global)| (&**name, &global.entry))
    }

    /// Checks start parameters. Each error names a parameter and its fix.
    pub fn check_parameters(&self, given: &Map<String, Value>) -> Result<(), Vec<String>> {
        let errors = schema::abridge(given.iter().flat_map(|(name, value)| {
            match self.registry.get(name).filter(|global| global.is_parameter) {
                Some(global) => clew_json::js::of_tree(value, |value| global.errors(name, value)),
                None => vec![format!(
                    "{}: is not a parameter of this workflow. Its parameters are: {}.",
                    text::clip(name, 64),
                    text::list(self.parameters().map(|(name, _)| name))
                )],
            }
        }));
        if errors.is_empty() { Ok(()) } else { Err(errors) }
    }

    /// Whether checking even a small value may take long. Fuel does not interrupt a check, so a
    /// host should run such a workflow's turns where they hold nobody else up.
    pub fn has_costly_schemas(&self) -> bool {
        self.has_costly_schemas
    }

    pub fn has_notifications(&self) -> bool {
        self.graph.nodes.iter().any(|node| matches!(node.action, Action::Notification(_)))
    }

    pub fn has_telegram_notifications(&self) -> bool {
        self.graph.nodes.iter().any(|node| {
            matches!(
                &node.action,
                Action::Notification(Notification { channel: Channel::Telegram { .. }, .. })
            )
        })
    }

    /// The `graphId` of each subgraph node, and of each parallel node's branches.
    pub fn subgraph_ids(&self) -> impl Iterator<Item = &str> {
        self.graph.nodes.iter().flat_map(|node| node.graph_ids()).map(|id| id.as_str())
    }

    pub fn has_subgraphs(&self) -> bool {
        self.graph.nodes.iter().any(|node| node.subgraph().is_some())
    }

    pub fn has_node(&self, id: &str) -> bool {
        self.graph.find(id).is_some()
    }

    pub fn has_locks(&self) -> bool {
        self.graph.nodes.iter().any(|node| matches!(node.action, Action::Lock { .. }))
    }

    /// Whether it has an approval or evidence node of its own.
    pub fn has_gates(&self) -> bool {
        self.graph.nodes.iter().any(|node| node.is_gate())
    }

    /// Whether it has one that is not `bypassable`.
    pub fn has_firm_gates(&self) -> bool {
        self.graph.nodes.iter().any(|node| node.is_gate() && !node.is_bypassable())
    }

    /// The names of the endpoints, and of the issuers, that its evidence comes from.
    pub fn evidence_sources(&self) -> (BTreeSet<&str>, BTreeSet<&str>) {
        let (mut endpoints, mut issuers) = (BTreeSet::new(), BTreeSet::new());
        for hold in self.graph.nodes.iter().filter_map(|node| node.hold()) {
            match &hold.kind {
                HoldKind::Check(check) => endpoints.insert(check.endpoint.as_str()),
                HoldKind::Attestation { issuer, .. } => issuers.insert(issuer.as_str()),
                _ => continue,
            };
        }
        (endpoints, issuers)
    }

    /// The playbooks that templates name outright, sorted. One whose name holds a tag is known
    /// only during a run.
    pub fn playbook_references(&self) -> &[String] {
        self.playbooks.get_or_init(|| {
            let nodes = self.graph.nodes.iter();
            let texts = nodes.flat_map(|node| node.referencing_texts()).map(|text| &text.item);
            let fragments = self.fragments().map(|(_, template)| template);
            let names = texts.chain(fragments).flat_map(Template::playbooks);
            names.collect::<BTreeSet<_>>().into_iter().map(str::to_owned).collect()
        })
    }

    /// Each text that the workflow's author gives to a fragment, with the fragment's name.
    pub(crate) fn fragments(&self) -> impl Iterator<Item = (&str, &Template)> {
        let defaults =
            self.registry.iter().filter_map(|(name, it)| Some((&**name, it.default.as_deref()?)));
        let initial = self.graph.entry.initial_data().map(|(name, datum)| (&**name, &*datum.item));
        let expressions = self.graph.nodes.iter().flat_map(|node| node.expressions());
        let assigned = expressions.flat_map(|expression| {
            let names = expression.targets().filter(|name| self.registry.is_fragment(name));
            names.flat_map(|name| expression.literals().map(move |datum| (name, datum)))
        });
        let all = defaults.chain(initial).chain(assigned);
        let texts = all.filter_map(|(name, datum)| Some((name, datum.template.as_ref()?)));
        texts.filter(|(name, _)| self.registry.is_fragment(name))
    }

    /// Whether the name is declared, in the registry or by the initial data.
    pub(crate) fn has_global(&self, name: &str) -> bool {
        self.registry.get(name).is_some() || self.graph.entry.initializes(name)
    }

    /// Whether the definition declares the current generation of the format.
    pub(crate) fn is_current(&self) -> bool {
        self.metadata.schema_version > 0
    }
}

/// Each name, with the first node that prints it.
pub(crate) type Needs = Vec<(String, Arc<str>)>;
