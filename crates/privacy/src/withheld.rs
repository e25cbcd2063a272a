//! Which nodes' texts are for a run's owner alone.
//!
//! A note may have been changed or deleted since it was printed, so its text cannot be searched
//! for. What decides is whether the node's definition could have printed one.

use std::collections::HashMap;

use serde_json::Value;

/// A definition that has none of these withholds nothing.
pub(crate) const WORDS: &[&str] = &["note:", "playbook:", "\"read-note\"", "\"materialize\""];
/// With this many versions to look through, every node's text is withheld.
pub(crate) const MAX_VERSIONS: i64 = 32;
const WHY: &str =
    "Only the run's owner sees this text, since it may hold their notes, playbooks or files.";

#[derive(Debug)]
pub(crate) enum Withheld {
    /// By id, each with its template if it has one.
    Nodes(HashMap<String, Option<String>>),
    All,
}

impl Withheld {
    /// Where versions share a node's id, the first has its template shown.
    pub(crate) fn in_versions(definitions: &[Vec<u8>]) -> Self {
        if definitions.len() as i64 >= MAX_VERSIONS {
            return Self::All;
        }
        let mut withheld = HashMap::new();
        for definition in definitions {
            let Ok(definition) = serde_json::from_slice(definition) else { return Self::All };
            for (id, template) in private_nodes(&definition) {
                withheld.entry(id.into()).or_insert_with(|| template.map(Into::into));
            }
        }
        Self::Nodes(withheld)
    }

    pub(crate) fn stand_in(&self, node: &str) -> Option<String> {
        let template = match self {
            Self::Nodes(nodes) => nodes.get(node)?.as_deref(),
            Self::All => None,
        };
        Some(template.map_or(WHY.into(), |it| format!("{WHY} Its template is:\n\n{it}")))
    }
}

fn private_nodes(definition: &Value) -> impl Iterator<Item = (&str, Option<&str>)> {
    fn text<'v>(node: &'v Value, field: &str) -> Option<&'v str> {
        node.get(field)?.as_str()
    }
    let nodes = definition.get("nodes").and_then(Value::as_array).map_or(&[][..], Vec::as_slice);
    // A fragment can quote a note, and a `read-note` node puts notes into variables. Any tag may
    // then print one.
    let reaches_variables = definition.get("variableRegistry").is_some_and(quotes)
        || nodes.iter().any(|node| match text(node, "type") {
            Some("start") => quotes(node),
            kind => kind == Some("read-note"),
        });
    nodes.iter().filter_map(move |node| {
        let template = text(node, "directive").or(text(node, "subject"));
        // Its directive has a URL that serves the files to whoever asks.
        let is_private = text(node, "type") == Some("materialize")
            || quotes(node)
            || reaches_variables && template.is_some_and(|it| it.contains("{{"));
        is_private.then_some((text(node, "id")?, template))
    })
}

/// Whether any text in it has a `{{note:…}}` or a `{{playbook:…}}`.
fn quotes(value: &Value) -> bool {
    match value {
        Value::String(text) => {
            let mut tags = text.split("{{").skip(1).map(|it| it.trim_start_matches('{').trim());
            tags.any(|tag| tag.starts_with("note:") || tag.starts_with("playbook:"))
        }
        Value::Array(items) => items.iter().any(quotes),
        Value::Object(fields) => fields.values().any(quotes),
        _ => false,
    }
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
