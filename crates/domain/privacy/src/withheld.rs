//! Which nodes' texts are for a run's owner alone.
//!
//! A note may have been changed or deleted since it was printed, so its text cannot be searched
//! for. What decides is whether the node's definition could have printed one.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use crate::copies::{Copies, nodes, quotes, text};

/// A definition that has none of these withholds nothing.
pub(crate) const WORDS: &[&str] = &["note:", "playbook:", "\"read-note\"", "\"materialize\""];
/// Once a note is in a variable, a definition with any of these may pass it on or print it.
pub(crate) const WORDS_OF_COPIES: &[&str] =
    &["{{", "Mapping\"", "\"expressions\"", "\"parallel\"", "\"read-note\"", "\"materialize\""];
/// With this many versions to look through, every node's text is withheld.
pub(crate) const MAX_VERSIONS: i64 = 32;
const WHY: &str =
    "Only the run's owner sees this text, since it may hold their notes, playbooks or files.";

#[derive(Debug)]
pub(crate) enum Withheld {
    Some {
        /// By id, each with its template if it has one.
        nodes: HashMap<String, Option<String>>,
        variables: HashSet<String>,
        has_notes_in_variables: bool,
    },
    All,
}

impl Withheld {
    /// Where versions share a node's id, the first has its template shown.
    pub(crate) fn in_versions(definitions: &[Vec<u8>]) -> Self {
        if definitions.len() as i64 >= MAX_VERSIONS {
            return Self::All;
        }
        let parsed = definitions.iter().map(|json| serde_json::from_slice(json));
        let Ok(definitions) = parsed.collect::<Result<Vec<Value>, _>>() else { return Self::All };
        let copies = Copies::in_definitions(&definitions);
        let mut withheld = HashMap::new();
        for (id, template) in definitions.iter().flat_map(|it| private_nodes(it, &copies)) {
            withheld.entry(id.into()).or_insert_with(|| template.map(Into::into));
        }
        let (has_notes_in_variables, mut variables) = (!copies.sources.is_empty(), copies.names);
        if !variables.is_empty() {
            // The result of an end has the run's variables once more.
            let ends =
                definitions.iter().flat_map(nodes).filter(|it| text(it, "type") == Some("end"));
            variables.extend(ends.filter_map(|end| text(end, "id")).map(String::from));
        }
        Self::Some { nodes: withheld, variables, has_notes_in_variables }
    }

    pub(crate) fn has_notes_in_variables(&self) -> bool {
        matches!(self, Self::Some { has_notes_in_variables: true, .. })
    }

    pub(crate) fn hides_anything(&self) -> bool {
        !matches!(self, Self::Some { nodes, has_notes_in_variables: false, .. } if nodes.is_empty())
    }

    pub(crate) fn hides_variable(&self, name: &str) -> bool {
        match self {
            Self::Some { variables, .. } => variables.contains(name),
            Self::All => true,
        }
    }

    pub(crate) fn stand_in(&self, node: &str) -> Option<String> {
        let template = match self {
            Self::Some { nodes, .. } => nodes.get(node)?.as_deref(),
            Self::All => None,
        };
        Some(template.map_or(WHY.into(), |it| format!("{WHY} Its template is:\n\n{it}")))
    }
}

fn private_nodes<'v>(
    definition: &'v Value,
    copies: &Copies,
) -> impl Iterator<Item = (&'v str, Option<&'v str>)> {
    // A fragment can quote a note, and a `read-note` node puts notes into variables. Any tag may
    // then print one.
    let reaches_variables = definition.get("variableRegistry").is_some_and(quotes)
        || copies.reach(definition)
        || nodes(definition).any(|node| match text(node, "type") {
            Some("start") => quotes(node),
            kind => kind == Some("read-note"),
        });
    nodes(definition).filter_map(move |node| {
        let template = text(node, "directive").or(text(node, "subject"));
        // Its directive has a URL that serves the files to whoever asks.
        let is_private = text(node, "type") == Some("materialize")
            || quotes(node)
            || template.is_some_and(|it| copies.is_named_in(it))
            || reaches_variables && template.is_some_and(|it| it.contains("{{"));
        is_private.then_some((text(node, "id")?, template))
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn withheld(registry: Value, first: Value) -> Vec<&'static str> {
        let nodes = json!([
            first,
            {"id": "plain", "directive": "Please note: nothing"},
            {"id": "tag", "directive": "{{intro}}"},
        ]);
        let definition = json!({"variableRegistry": registry, "nodes": nodes});
        let withheld = Withheld::in_versions(&[definition.to_string().into()]);
        ["it", "plain", "tag"].into_iter().filter(|id| withheld.stand_in(id).is_some()).collect()
    }

    #[test]
    fn a_node_is_withheld_by_each_way_that_a_note_can_reach_it() {
        let (none, fragment) = (json!({}), json!({"intro": {"default": "{{playbook:mine}}"}}));
        let start = json!({"id": "start", "type": "start", "initialData": {"intro": "{{note:a}}"}});
        for (registry, first, expected) in [
            (&none, json!({"id": "it", "directive": "{{work.note}}"}), &[][..]),
            (&none, json!({"id": "it", "directive": "{{ note:draft-{{topic}} }}"}), &["it"]),
            (&none, json!({"id": "it", "type": "materialize"}), &["it"]),
            (&none, json!({"id": "it", "type": "read-note"}), &["tag"]),
            (&none, start, &["tag"]),
            (&fragment, json!({"id": "it"}), &["tag"]),
        ] {
            assert_eq!(withheld(registry.clone(), first.clone()), expected, "{first}");
        }
    }

    #[test]
    fn what_cannot_be_looked_through_is_withheld_whole() {
        let many = vec![b"{}".to_vec(); MAX_VERSIONS as usize];
        for definitions in [&many[..], &[b"{".to_vec()]] {
            assert!(Withheld::in_versions(definitions).stand_in("any").is_some());
        }
    }
}
