//! Where a workflow's values come from, and where they are read, by its definition alone.

use std::collections::{BTreeSet, HashMap, HashSet};

use crate::{
    condition::Condition,
    definition::{
        Action, Channel, Ids, Node, NoteFilter, NoteSource, REPLY, Registry, Text, Workflow,
        WriteNote,
    },
    expression::Expression,
    path::Path,
    scope::TASK,
    template::{THIS, Template},
};

/// A variable, and the one field of it that is read, unless that may be any.
pub(crate) type Read<'a> = (&'a str, Option<&'a str>);
pub(crate) type Reads<'a> = BTreeSet<Read<'a>>;

pub(crate) struct Flow<'a> {
    pub(crate) workflow: &'a Workflow,
    /// The nodes that write each global.
    writers: HashMap<&'a str, Vec<&'a Node>>,
    fragments: HashMap<&'a str, Vec<&'a Template>>,
}

impl<'a> Flow<'a> {
    pub(crate) fn of(workflow: &'a Workflow) -> Self {
        let mut flow = Self { workflow, writers: HashMap::new(), fragments: HashMap::new() };
        for node in workflow.graph.nodes.iter().filter(|node| !node.is_start()) {
            for name in BTreeSet::from_iter(written_by(node, &workflow.registry)) {
                flow.writers.entry(name).or_default().push(node);
            }
        }
        for (name, template) in workflow.fragments() {
            flow.fragments.entry(name).or_default().push(template);
        }
        flow
    }

    /// The nodes that write the name: as a global, or as their own result.
    pub(crate) fn writers(&self, name: &str) -> impl Iterator<Item = &'a Node> {
        let own = self.workflow.graph.find(name).map(|node| &**node);
        self.writers.get(name).into_iter().flatten().copied().chain(own)
    }

    /// All that a node may read, through fragments too.
    pub(crate) fn reads(&self, node: &'a Node) -> Reads<'a> {
        let mut reads = self.tests(node);
        reads.extend(node.expressions().iter().flat_map(|it| operands(node, it)));
        reads.extend(node.guidance().iter().flat_map(|it| &it.inputs).map(|it| (it.from(), None)));
        match &node.action {
            Action::Subgraph(subgraph) => {
                reads.extend(subgraph.inputs.iter().flat_map(|it| of_path(&it.from)));
                reads.insert((TASK, None));
            }
            Action::Parallel(parallel) => {
                reads.extend(parallel.paths().flat_map(of_path));
                reads.insert((TASK, None));
            }
            Action::WriteNote(WriteNote { source: NoteSource::Batch(path), .. }) => {
                reads.extend(of_path(path));
            }
            Action::End { final_output, .. } => {
                reads.extend(final_output.iter().map(|it| (&**it, None)))
            }
            _ => {}
        }
        for template in self.templates(node, true) {
            let paths = template.uses().into_iter().flat_map(|used| of_path(used.path));
            reads.extend(paths.filter(|(name, _)| *name != THIS));
            if template.prints_all() {
                reads.extend(self.workflow.registry.names().map(|name| (name, None)));
                reads.extend(self.workflow.baseline.keys().map(|name| (&**name, None)));
                reads.extend(self.writers.keys().map(|name| (*name, None)));
            }
        }
        reads
    }

    /// What a node's conditions may read.
    pub(crate) fn tests(&self, node: &'a Node) -> Reads<'a> {
        let checks = node.hold().into_iter().flat_map(|hold| hold.conditions());
        let conditions = node.cases().iter().map(|case| &case.when).chain(checks);
        let paths = conditions.flat_map(Condition::paths).flat_map(|path| of_path(path));
        paths
            .filter(|(name, _)| node.hold().is_none() || *name != REPLY)
            .flat_map(|it| in_node(node, it))
            .collect()
    }

    /// A node's texts and the fragments in them: all of those, or only those outside any block.
    pub(crate) fn templates(&self, node: &'a Node, in_blocks_too: bool) -> Vec<&'a Template> {
        let (main, other) = texts(node);
        let mut pending: Vec<_> = main.into_iter().chain(other).map(|text| &text.item).collect();
        if let Action::Materialize(files) = &node.action {
            pending.extend(files.globals().filter_map(|name| self.fragments.get(name)).flatten());
        }
        let (mut found, mut expanded) = (Vec::new(), HashSet::new());
        while let Some(template) = pending.pop() {
            for used in template.uses().iter().filter(|it| in_blocks_too || !it.in_block) {
                if used.is_printed && expanded.insert(used.path.root()) {
                    pending.extend(self.fragments.get(used.path.root()).into_iter().flatten());
                }
            }
            found.push(template);
        }
        found
    }

    /// The variables that a node prints whatever their values are.
    pub(crate) fn always_printed(&self, node: &'a Node) -> HashSet<&'a str> {
        self.always_printed_paths(node).into_iter().map(Path::root).collect()
    }

    pub(crate) fn always_printed_paths(&self, node: &'a Node) -> Vec<&'a Path> {
        let uses = self.templates(node, false).into_iter().flat_map(Template::uses);
        uses.filter(|it| it.is_printed && !it.in_block).map(|it| it.path).collect()
    }

    /// The nodes that a run at `from` can reach before anything writes `name`, or tests it.
    pub(crate) fn while_unset(&self, from: &'a Node, name: &str) -> Ids<'a> {
        let writers: Ids<'_> = self.writers(name).map(|node| &*node.id).collect();
        let is_tested = |node: &Node| tested(node).any(|it| it == name);
        self.workflow.graph.walk([from], |node, _| !writers.contains(&*node.id) && !is_tested(node))
    }

    /// These, and all that they are worked out from. It looks no further than what is `settled`.
    pub(crate) fn sources(&self, reads: Reads<'a>, settled: impl Fn(&str) -> bool) -> Reads<'a> {
        let (mut pending, mut found) = (Vec::from_iter(reads), Reads::new());
        let mut followed = HashSet::new();
        while let Some(read @ (name, _)) = pending.pop() {
            if settled(name) || !found.insert(read) || !followed.insert(name) {
                continue;
            }
            for node in self.writers(name) {
                match &node.action {
                    Action::Directive(_) => pending.extend(assigned_from(node, name)),
                    Action::Expression(_) | Action::Condition { .. } if *node.id != *name => {
                        pending.extend(assigned_from(node, name));
                    }
                    Action::Hold(_) => {}
                    _ => pending.extend(self.reads(node)),
                }
            }
        }
        found
    }

    /// Whether a node's answer, or its subgraph, gives the name its value.
    pub(crate) fn is_answered_at(&self, node: &Node, name: &str) -> bool {
        let is_taken = node.schema().is_some_and(|schema| {
            schema.global_inputs.iter().any(|input| *input.item == *name)
                || (!self.workflow.registry.is_declared() && schema.has_own_field(name))
        });
        let is_computed = matches!(
            node.action,
            Action::Expression(_) | Action::Condition { .. } | Action::Start { .. }
        );
        is_taken || node.subgraph().is_some() || (*node.id == *name && !is_computed)
    }

    /// Whether the name may hold anything but what the workflow's author has written or computed.
    pub(crate) fn is_from_outside(&self, name: &str) -> bool {
        let workflow = self.workflow;
        workflow.registry.get(name).map_or(name == TASK, |global| global.is_parameter)
            || workflow.external_writes.iter().any(|write| write.global.item == name)
            || self.writers(name).any(|node| self.is_answered_at(node, name))
    }

    /// Whether all that `node` may write to `name` is the author's, or follows from what is `known`.
    pub(crate) fn is_authored(
        &self,
        node: &'a Node,
        name: &str,
        known: impl Fn(&str) -> bool,
    ) -> bool {
        let sources = || self.sources(assigned_from(node, name).collect(), known);
        !self.is_answered_at(node, name)
            && !sources().iter().any(|(it, _)| self.is_from_outside(it))
    }
}

/// The names that a node's cases test.
pub(crate) fn tested(node: &Node) -> impl Iterator<Item = &str> {
    node.cases().iter().flat_map(|case| case.when.paths()).map(|path| path.root())
}

fn of_path(path: &Path) -> impl Iterator<Item = Read<'_>> {
    path.index_names()
        .map(|name| (name, None))
        .chain([(path.root(), path.fields().next().flatten())])
}

/// In a node's own cases and expressions, a bare name is first of all a field of its answer.
fn in_node<'a>(node: &'a Node, read: Read<'a>) -> impl Iterator<Item = Read<'a>> {
    let is_field = node.schema().is_some_and(|schema| schema.has_own_field(read.0));
    is_field.then_some((&*node.id, Some(read.0))).into_iter().chain([read])
}

fn operands<'a>(node: &'a Node, expression: &'a Expression) -> impl Iterator<Item = Read<'a>> {
    expression.reads().flat_map(|(path, _)| of_path(path)).flat_map(move |read| in_node(node, read))
}

/// What the node's assignments to `name` read.
fn assigned_from<'a>(node: &'a Node, name: &str) -> impl Iterator<Item = Read<'a>> {
    let assigning = node.expressions().iter().filter(move |it| it.targets().any(|to| to == name));
    assigning.flat_map(move |expression| operands(node, expression))
}

/// A node's templates: those that must be flawless, and the others.
pub(crate) fn texts(node: &Node) -> (Vec<&Text>, Vec<&Text>) {
    fn filter(filter: &NoteFilter) -> impl Iterator<Item = &Text> {
        filter.tag.iter().chain(&filter.key_contains)
    }
    let other = match &node.action {
        Action::Directive(_) => return (node.referencing_texts(), Vec::new()),
        Action::Notification(notification) => {
            let chat_id = match &notification.channel {
                Channel::Telegram { chat_id, .. } => chat_id.as_ref(),
                Channel::User { .. } => None,
            };
            return (vec![&notification.message], chat_id.into_iter().collect());
        }
        Action::Hold(hold) => return (hold.texts(), Vec::new()),
        Action::ReadFacts { name, .. } => return (vec![name], Vec::new()),
        Action::Lock { reason } => vec![reason],
        Action::ReadNote(read) => filter(&read.filter).collect(),
        Action::WriteNote(write) => match &write.source {
            NoteSource::Single { key, value } => write.tags.iter().chain([key, value]).collect(),
            NoteSource::Batch(_) => write.tags.iter().collect(),
        },
        Action::UpsertNote(upsert) => {
            filter(&upsert.search).chain(&upsert.tags).chain([&upsert.key, &upsert.value]).collect()
        }
        _ => node.referencing_texts(),
    };
    (Vec::new(), other)
}

/// The globals that a node may write.
pub(crate) fn written_by<'a>(node: &'a Node, registry: &Registry) -> Vec<&'a str> {
    let mut names: Vec<&str> = node.initial_data().map(|(name, _)| &**name).collect();
    names.extend(node.expressions().iter().flat_map(|expression| expression.targets()));
    if let Some(schema) = node.schema() {
        names.extend(schema.global_inputs.iter().map(|name| &*name.item));
        names.extend(schema.own_fields().filter(|_| !registry.is_declared()));
    }
    if let Action::Subgraph(subgraph) = &node.action {
        names.extend(subgraph.outputs.iter().map(|mapping| mapping.to.root()));
    }
    names
}
