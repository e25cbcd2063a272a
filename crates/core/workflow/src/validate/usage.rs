//! Where each variable is read and written, by the same trees that the rules check.

use indexmap::{IndexMap, IndexSet};
use serde::Serialize;

use crate::{
    definition::{Action, Node, NoteSource, REPLY, Workflow, WriteNote},
    flow::{texts, written_by},
    path::Path,
    scope::SYSTEM_NAMES,
    template::{THIS, Template},
};

/// The places are node ids. A reader may also be `variableRegistry.NAME` or `progress`.
#[derive(Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Usage {
    pub declared: bool,
    pub read_by: IndexSet<String>,
    pub written_by: IndexSet<String>,
}

impl Workflow {
    /// Each global that is declared, read or written. Node results and system names are left out.
    pub fn variable_usage(&self) -> IndexMap<String, Usage> {
        let mut usage = IndexMap::<String, Usage>::new();
        let initial = self.graph.entry.initial_data().map(|(name, _)| &**name);
        for name in self.registry.names().chain(initial) {
            usage.entry(name.to_owned()).or_default().declared = true;
        }
        for node in &self.graph.nodes {
            for name in written_by(node, &self.registry) {
                usage.entry(name.to_owned()).or_default().written_by.insert(node.id.to_string());
            }
        }

        let by_nodes = self.graph.nodes.iter().map(|node| (node.id.to_string(), self.reads(node)));
        let by_defaults = self.registry.iter().filter_map(|(name, global)| {
            let template = global.default.as_ref()?.template.as_ref()?;
            Some((format!("variableRegistry.{name}"), self.tags(template).collect()))
        });
        let by_outline = self.outline.iter().map(|outline| {
            ("progress".to_owned(), outline.texts().flat_map(|text| self.tags(text)).collect())
        });
        for (reader, names) in by_nodes.chain(by_defaults).chain(by_outline) {
            for name in names {
                let is_other = SYSTEM_NAMES.contains(&name) || self.has_node(name);
                if usage.contains_key(name) || !is_other {
                    usage.entry(name.to_owned()).or_default().read_by.insert(reader.clone());
                }
            }
        }
        usage
    }

    fn reads<'a>(&'a self, node: &'a Node) -> Vec<&'a str> {
        let cases = node.cases().iter().map(|case| &case.when);
        let conditions = cases.chain(node.gate().and_then(|gate| gate.when.as_ref()));
        let mut paths: Vec<&Path> =
            conditions.flat_map(|when| when.paths()).map(|path| &path.item).collect();
        paths.extend(node.expressions().iter().flat_map(|e| e.reads()).map(|(path, _)| path));
        let mut names = Vec::new();
        match &node.action {
            Action::Subgraph(subgraph) => paths.extend(subgraph.inputs.iter().map(|m| &m.from)),
            Action::Parallel(parallel) => paths.extend(parallel.paths()),
            Action::WriteNote(WriteNote { source: NoteSource::Batch(path), .. }) => {
                paths.push(path)
            }
            Action::Hold(hold) => {
                let read = hold.conditions().into_iter().flat_map(|when| when.paths());
                paths.extend(read.map(|path| &path.item).filter(|path| path.root() != REPLY));
            }
            Action::End { final_output, .. } => {
                names.extend(final_output.iter().map(String::as_str))
            }
            Action::Materialize(materialize) => names.extend(materialize.globals()),
            _ => {}
        }
        names.extend(paths.into_iter().flat_map(|path| path.index_names().chain([path.root()])));
        names.retain(|name| !node.schema().is_some_and(|schema| schema.has_own_field(name)));

        let (main, other) = texts(node);
        let texts = main.into_iter().chain(other).chain(node.outline.texts());
        names.extend(texts.flat_map(|text| self.tags(text)));
        names
    }

    /// Inside `#each`, a name that is no global is a field of the item.
    fn tags<'a>(&'a self, template: &'a Template) -> impl Iterator<Item = &'a str> {
        template.uses().into_iter().flat_map(|used| {
            let root = Some(used.path.root())
                .filter(|root| *root != THIS && (!used.in_each || self.has_global(root)));
            root.into_iter().chain(used.path.index_names())
        })
    }
}
