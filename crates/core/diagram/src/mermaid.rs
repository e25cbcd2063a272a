//! The graph as Mermaid's text.

use crate::{Edge, Graph};

impl Graph {
    pub fn mermaid(&self) -> String {
        let nodes = self.nodes.iter().enumerate().map(|(index, node)| {
            let (open, close) = match node.kind.as_str() {
                "start" | "end" => ("([", "])"),
                "condition" => ("{", "}"),
                "agent-directive" | "teleport" => ("[", "]"),
                "subgraph" => ("[[", "]]"),
                "parallel" => ("{{", "}}"),
                _ => ("[/", "/]"),
            };
            format!("  n{index}{open}{}{close}\n", quoted(&node.id))
        });
        let edges = self.edges().into_iter().map(|Edge { from, to, label }| match label {
            "" => format!("  n{from} --> n{to}\n"),
            label => format!("  n{from} -->|{}| n{to}\n", quoted(label)),
        });
        format!("flowchart TD\n{}", nodes.chain(edges).collect::<String>())
    }
}

/// Mermaid reads markup even inside quotes, so all but plain characters become entities.
fn quoted(text: &str) -> String {
    let is_plain = |c: char| c.is_alphanumeric() || matches!(c, '-' | ' ' | '.');
    let escape = |c| if is_plain(c) { c.into() } else { format!("#{};", c as u32) };
    format!("\"{}\"", text.chars().map(escape).collect::<String>())
}
