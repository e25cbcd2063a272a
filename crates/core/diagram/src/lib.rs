//! A workflow's graph, laid out and drawn. Pure.

mod layout;
mod mermaid;
mod svg;

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

pub use self::layout::{Curve, Label, Layout, Shape};

/// As little as a drawing needs, so that a workflow with faults can be drawn too.
#[derive(Debug, Serialize, Deserialize)]
pub struct Graph {
    pub nodes: Vec<Node>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Node {
    pub id: String,
    #[serde(rename = "type")]
    pub kind: String,
    connections: Option<Map<String, Value>>,
}

/// Between two nodes, by their places in the list.
#[derive(Clone, Copy, Debug)]
struct Edge<'a> {
    from: usize,
    to: usize,
    /// Empty if it is the node's only way on.
    label: &'a str,
}

impl Graph {
    /// The ids in the order of the flow. Only a way back leads to an earlier one, or the same.
    pub fn flow(&self) -> Vec<&str> {
        let order = self.order(&self.edges());
        order.into_iter().filter_map(|index| Some(self.nodes.get(index)?.id.as_str())).collect()
    }

    /// The connections that name no node, and so are not drawn: each as its node and its output.
    pub fn loose_ends(&self) -> impl Iterator<Item = (&str, &str)> {
        self.nodes.iter().flat_map(move |node| {
            let outputs = node.connections.iter().flatten();
            let loose = outputs.filter(move |(_, to)| self.nodes.iter().all(|it| **to != it.id));
            loose.map(move |(output, _)| (node.id.as_str(), output.as_str()))
        })
    }

    fn edges(&self) -> Vec<Edge<'_>> {
        let places: HashMap<_, _> =
            self.nodes.iter().enumerate().map(|(index, node)| (node.id.as_str(), index)).collect();
        let mut edges = Vec::new();
        for (from, node) in self.nodes.iter().enumerate() {
            let has_choice = node.connections.as_ref().is_some_and(|outputs| outputs.len() > 1);
            edges.extend(node.connections.iter().flatten().filter_map(|(output, target)| {
                let to = *places.get(target.as_str()?)?;
                Some(Edge { from, to, label: if has_choice { output } else { "" } })
            }));
        }
        edges
    }

    /// Reverse postorder from the start. What it does not reach, such as a teleport, comes last.
    fn order(&self, edges: &[Edge<'_>]) -> Vec<usize> {
        let mut unseen: HashMap<_, Vec<_>> = (0..self.nodes.len()).map(|it| (it, vec![])).collect();
        edges.iter().for_each(|edge| unseen.entry(edge.from).or_default().push(edge.to));
        let start = self.nodes.iter().position(|node| node.kind == "start");
        let mut order = Vec::new();
        for root in start.into_iter().chain(0..self.nodes.len()) {
            let (mut stack, mut finished) = (Vec::from_iter(unseen.remove_entry(&root)), vec![]);
            while let Some((node, targets)) = stack.last_mut() {
                match targets.pop() {
                    Some(target) => stack.extend(unseen.remove_entry(&target)),
                    None => {
                        finished.push(*node);
                        stack.pop();
                    }
                }
            }
            order.extend(finished.into_iter().rev());
        }
        order
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    pub(crate) fn review_loop() -> Graph {
        let nodes = json!([
            {"id": "end", "type": "end"},
            {"id": "review", "type": "condition", "connections": {"ok": "end", "redo": "work"}},
            {"id": "jump", "type": "teleport", "connections": {"success": "gone"}},
            {"id": "work", "type": "agent-directive", "connections": {"a": "review", "b": "work"}},
            {"id": "start", "type": "start", "connections": {"default": "work"}},
        ]);
        serde_json::from_value(json!({"nodes": nodes})).unwrap()
    }

    #[test]
    fn the_flow_follows_the_connections_and_not_the_file() {
        assert_eq!(review_loop().flow(), ["start", "work", "review", "end", "jump"]);
        assert_eq!(Vec::from_iter(review_loop().loose_ends()), [("jump", "success")]);
    }
}
