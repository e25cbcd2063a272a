//! Which variables may hold the text of a note, once expressions and mappings have copied it.
//!
//! A name counts as one variable in all of a run's definitions, so this errs towards hiding.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

#[derive(Debug, Default)]
pub(crate) struct Copies {
    /// The nodes whose results have a note's text.
    pub(crate) sources: HashSet<String>,
    /// The variables that are computed from those, by any number of steps.
    pub(crate) names: HashSet<String>,
}

impl Copies {
    pub(crate) fn in_definitions(definitions: &[Value]) -> Self {
        let mut copies = Self::default();
        let mut flows: HashMap<&str, Vec<&str>> = HashMap::new();
        for node in definitions.iter().flat_map(nodes) {
            let kind = text(node, "type");
            // The result of an approval has the subject that was returned.
            if kind == Some("read-note") || kind == Some("approval") && quotes(node) {
                copies.sources.extend(text(node, "id").map(String::from));
            }
            for (from, to) in assignments(node) {
                // A node's own result has what it assigned too.
                let targets = [words(to).next(), text(node, "id")].into_iter().flatten();
                for name in words(from) {
                    flows.entry(name).or_default().extend(targets.clone());
                }
            }
        }
        // A branch's output may hold any of its variables.
        let all = definitions.iter().flat_map(nodes);
        let joins =
            all.filter(|it| text(it, "type") == Some("parallel")).filter_map(|it| text(it, "id"));
        if let Some(source) = copies.sources.iter().next() {
            flows.entry(source).or_default().extend(joins);
        }
        let mut reached: Vec<_> = copies.sources.iter().map(String::as_str).collect();
        while let Some(name) = reached.pop() {
            reached.extend(flows.remove(name).into_iter().flatten().inspect(|copy| {
                copies.names.insert((*copy).into());
            }));
        }
        copies
    }

    pub(crate) fn is_named_in(&self, template: &str) -> bool {
        let mut tags = template.split("{{").skip(1).filter_map(|rest| rest.split("}}").next());
        tags.any(|tag| words(tag).any(|it| self.sources.contains(it) || self.names.contains(it)))
    }

    /// Whether the definition has a variable that may be a copy.
    pub(crate) fn reach(&self, definition: &Value) -> bool {
        let declared = definition.get("variableRegistry").and_then(Value::as_object);
        let declared = declared.into_iter().flat_map(|it| it.keys()).map(String::as_str);
        let assigned = nodes(definition).flat_map(assignments).flat_map(|(_, to)| words(to).next());
        declared.chain(assigned).any(|name| self.names.contains(name))
    }
}

/// What the node reads, each with the path that it writes it to.
fn assignments(node: &Value) -> impl Iterator<Item = (&str, &str)> {
    let named =
        node.get("branches").and_then(Value::as_object).into_iter().flat_map(|it| it.values());
    let mappings =
        named.chain([node]).flat_map(|it| [it.get("inputMapping"), it.get("outputMapping")]);
    let mapped = mappings.filter_map(|mapping| mapping?.as_object()).flatten();
    let expressions = node.get("expressions").and_then(Value::as_array).into_iter().flatten();
    let computed = expressions.filter_map(|it| it.as_str()?.split_once('='));
    mapped
        .filter_map(|(from, to)| Some((from.as_str(), to.as_str()?)))
        .chain(computed.map(|(to, from)| (from, to)))
        .chain(text(node, "items").zip(text(node, "as")))
}

/// A `-` may be part of a name or a minus, so both readings are given, the whole word first.
fn words(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|c: char| !c.is_alphanumeric() && !matches!(c, '_' | '-'));
    words.flat_map(|word| [word].into_iter().chain(word.split('-'))).filter(|it| !it.is_empty())
}

pub(crate) fn text<'v>(node: &'v Value, field: &str) -> Option<&'v str> {
    node.get(field)?.as_str()
}

pub(crate) fn nodes(definition: &Value) -> impl Iterator<Item = &Value> {
    definition.get("nodes").and_then(Value::as_array).into_iter().flatten()
}

/// Whether any text in it has a `{{note:…}}` or a `{{playbook:…}}`.
pub(crate) fn quotes(value: &Value) -> bool {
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
