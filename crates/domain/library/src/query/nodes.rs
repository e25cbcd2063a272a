//! A definition's nodes, and the graph that they make.

use std::collections::HashSet;

use clew_protocol::excerpt;
use serde_json::{Value, json};

use crate::definition::{self, Object, text};

/// The first of these that a node has says best what it does.
const TELLING_FIELDS: [&str; 9] = [
    "directive",
    "message",
    "reason",
    "graphId",
    "condition",
    "cases",
    "expressions",
    "key",
    "basePath",
];

pub(crate) fn stats(nodes: &[Value]) -> Value {
    let mut node_types = Object::new();
    for node in nodes {
        let count = node_types.entry(text(node, "type")).or_insert(Value::Null);
        *count = json!(count.as_u64().unwrap_or(0) + 1);
    }
    let connections = nodes.iter().filter_map(|node| node.get("connections")?.as_object());
    json!({
        "nodeCount": nodes.len(),
        "nodeTypes": node_types,
        "connectionCount": connections.map(Object::len).sum::<usize>(),
    })
}

pub(super) fn structure(definition: &Object, graph: bool, detailed: bool) -> Value {
    let nodes = definition::nodes(definition);
    let preview = detailed.then_some(100);
    let graph: Option<Vec<_>> = graph.then(|| nodes.iter().map(|n| outline(n, preview)).collect());
    json!({"metadata": definition.get("metadata"), "stats": stats(nodes), "graph": graph})
}

/// In the order in which they were asked for.
pub(super) fn some(nodes: &[Value], ids: &[String]) -> Value {
    let (mut found, mut not_found, mut seen) = (Vec::new(), Vec::new(), HashSet::new());
    for id in ids.iter().filter(|id| seen.insert(*id)) {
        match nodes.iter().find(|node| text(node, "id") == id) {
            Some(node) => found.push(node),
            None => not_found.push(id),
        }
    }
    match not_found.is_empty() {
        true => json!({"nodes": found}),
        false => json!({"nodes": found, "notFound": not_found}),
    }
}

pub(super) fn list(nodes: &[Value], types: &[String], preview: Option<usize>) -> Value {
    let is_wanted =
        |node: &&Value| types.is_empty() || types.iter().any(|t| t == text(node, "type"));
    let nodes: Vec<_> = nodes.iter().filter(is_wanted).map(|node| outline(node, preview)).collect();
    json!({"nodeCount": nodes.len(), "nodes": nodes})
}

fn outline(node: &Value, preview: Option<usize>) -> Object {
    let field = |key: &str| Some((key.to_owned(), node.get(key)?.clone()));
    let mut outline: Object = ["id", "type", "connections"].into_iter().filter_map(field).collect();
    if let (Some(chars), Some(telling)) =
        (preview, TELLING_FIELDS.iter().find_map(|key| node.get(key)))
    {
        let whole = telling.as_str().map_or_else(|| telling.to_string(), Into::into);
        outline.insert("preview".into(), excerpt(&whole, chars).into());
    }
    outline
}
