//! The parameters that a start must give, because a step would print a gap without them.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    sync::Arc,
};

use serde_json::{Map, Value};

use crate::{
    definition::{Needs, Node, Workflow},
    flow::{Flow, tested},
    limits::MAX_SUBGRAPH_DEPTH,
    schema::abridge,
    template::Template,
};

/// Each name that is looked into costs a walk of its graph, on every start that has parts.
const MAX_WALKS: usize = 1_000;

/// The subgraphs and playbooks that a workflow names, and those that its subgraphs name.
#[derive(Debug, Default)]
pub struct Parts {
    pub subgraphs: HashMap<String, Arc<Workflow>>,
    /// Only the runner's own are templates.
    pub own_playbooks: HashMap<String, String>,
}

impl Workflow {
    /// False once it is known that no start can [miss one](Self::missing_parameters).
    pub fn may_need_parameters(&self) -> bool {
        self.needed_at_start.get().is_none_or(|needed| !needed.is_empty())
            || self.may_miss_in_parts(&Map::new())
    }

    /// Whether it takes the [`Parts`] to tell what a start with these values misses.
    pub fn may_miss_in_parts(&self, given: &Map<String, Value>) -> bool {
        self.unset_parameters().any(|name| !given.contains_key(name))
            && (self.subgraph_ids().next().is_some() || !self.playbook_references().is_empty())
    }

    /// Names each parameter that a start leaves out although a step would print it, and the fix.
    pub fn missing_parameters(&self, given: &Map<String, Value>, parts: &Parts) -> Vec<String> {
        let own =
            self.needed_at_start.get_or_init(|| Search::new(&Parts::default()).at_start(self));
        // Parts are saved apart from the workflow, so what they need cannot be kept with it.
        let with_parts = self.may_miss_in_parts(given).then(|| Search::new(parts).at_start(self));
        let needed = with_parts.as_ref().unwrap_or(own);
        abridge(needed.iter().filter(|(name, _)| !given.contains_key(name)).map(|(name, node)| {
            format!("{name}: has no default, and \"{node}\" prints it. Give it in `variables`.")
        }))
    }

    fn unset_parameters(&self) -> impl Iterator<Item = &str> {
        self.parameters().map(|(name, _)| name).filter(|name| !self.baseline.contains_key(*name))
    }
}

struct Search<'a> {
    subgraphs: &'a HashMap<String, Arc<Workflow>>,
    /// What each playbook prints.
    of_playbooks: HashMap<&'a str, HashSet<String>>,
    /// What each subgraph prints of its inputs. One that calls itself finds its entry empty.
    of_subgraphs: HashMap<&'a str, HashSet<String>>,
    walks: usize,
}

impl<'a> Search<'a> {
    fn new(Parts { subgraphs, own_playbooks }: &'a Parts) -> Self {
        let printed = |text| {
            let playbook = Template::parse(text);
            let uses = playbook.uses().into_iter().filter(|it| it.is_printed && !it.in_block);
            uses.map(|it| it.path.root().into()).collect()
        };
        let of_playbooks = own_playbooks.iter().map(|(name, text)| (&**name, printed(text)));
        Self {
            subgraphs,
            of_playbooks: of_playbooks.collect(),
            of_subgraphs: HashMap::new(),
            walks: 0,
        }
    }

    /// A fork on any parameter guards all that follows it, since the start chooses that way too.
    fn at_start(&mut self, workflow: &'a Workflow) -> Needs {
        let parameters: HashSet<_> = workflow.parameters().map(|(name, _)| name).collect();
        let unset: HashSet<_> = workflow.unset_parameters().collect();
        self.needs(workflow, &|name| unset.contains(name), &|name| parameters.contains(name), 0)
    }

    /// The unset names that are printed before anything writes them, or forks on a chosen one.
    fn needs(
        &mut self,
        workflow: &'a Workflow,
        is_unset: &dyn Fn(&str) -> bool,
        is_chosen: &dyn Fn(&str) -> bool,
        depth: usize,
    ) -> Needs {
        let (flow, graph) = (Flow::of(workflow), &workflow.graph);
        let mut needs = Needs::new();
        let mut unset_at = HashMap::new();
        for node in graph.among(graph.walk([&*graph.entry], |it, _| !tested(it).any(is_chosen))) {
            for name in self.printed(&flow, node, depth).into_iter().filter(|it| is_unset(it)) {
                if self.walks == MAX_WALKS {
                    return needs;
                }
                let unset_at = unset_at.entry(name.clone()).or_insert_with(|| {
                    self.walks += 1;
                    flow.while_unset(&graph.entry, &name)
                });
                if unset_at.contains(&*node.id) {
                    unset_at.clear();
                    needs.push((name, Arc::clone(&node.id)));
                }
            }
        }
        needs
    }

    /// What a node prints whatever the values are: itself, in a playbook or in its subgraph.
    fn printed(&mut self, flow: &Flow<'a>, node: &'a Node, depth: usize) -> BTreeSet<String> {
        let mut names: BTreeSet<_> =
            flow.always_printed(node).into_iter().map(Into::into).collect();
        let quoted = flow.templates(node, false).into_iter().flat_map(Template::sure_playbooks);
        let quoted: HashSet<_> = quoted.collect();
        names.extend(quoted.iter().filter_map(|it| self.of_playbooks.get(it)).flatten().cloned());
        let list = node.parallel().and_then(|parallel| parallel.list.as_ref());
        names.extend(list.map(|list| list.items.root().into()));
        let callees = node.parallel().into_iter().flat_map(|parallel| &parallel.callees);
        let calls = callees.map(|it| (&it.graph_id, &it.inputs));
        let calls = calls.chain(node.subgraph().map(|it| (&it.graph_id, &it.inputs)));
        for (graph_id, inputs) in calls.filter(|_| depth < MAX_SUBGRAPH_DEPTH) {
            let printed = self.of_subgraph(graph_id, depth + 1);
            let inputs = inputs.iter().filter(|it| it.to.is_bare());
            let inputs = inputs.filter(|it| printed.contains(it.to.root()));
            names.extend(inputs.map(|it| it.from.root().into()));
        }
        names
    }

    /// Any of its variables may be an input, so any fork guards what follows.
    fn of_subgraph(&mut self, graph_id: &'a str, depth: usize) -> &HashSet<String> {
        if let Some(child) = self.subgraphs.get(graph_id)
            && !self.of_subgraphs.contains_key(graph_id)
        {
            self.of_subgraphs.insert(graph_id, HashSet::new());
            let needs = self.needs(child, &|it| !child.baseline.contains_key(it), &|_| true, depth);
            self.of_subgraphs.insert(graph_id, needs.into_iter().map(|(name, _)| name).collect());
        }
        self.of_subgraphs.entry(graph_id).or_default()
    }
}
