//! Rules that keep the `progress` outline true to the graph.

use std::collections::{HashMap, HashSet};

use super::graph::reachable;
use crate::{
    definition::{Block, Label, Node, Outline, Workflow},
    fault::{Located, Report, Severity},
    flow::written_by,
    text::{list, suggest},
};

pub(super) fn check(workflow: &Workflow, report: &mut Report) {
    let Some(outline) = &workflow.outline else {
        for place in workflow.graph.nodes.iter().filter_map(|n| n.outline.first_field.as_ref()) {
            let message = format!(
                "{} needs a \"progress\" section, and the workflow has none.",
                place.name()
            );
            report.error(
                place
                    .fault("progress-missing", message, "Add the section, or remove the field.")
                    .on_key(),
            );
        }
        return;
    };
    let positions =
        outline.blocks.iter().enumerate().rev().map(|(i, b)| (b.id.as_str(), i)).collect();
    let checker = Checker { workflow, outline, positions };
    let mut entered = HashSet::new();
    for node in &workflow.graph.nodes {
        checker.node(node, &mut entered, report);
    }
    let mut shown_outcomes = HashSet::new();
    for (position, block) in outline.blocks.iter().enumerate() {
        checker.block(position, block, entered.contains(&position), report);
        checker.outcomes(position, block, &mut shown_outcomes, report);
    }
}

struct Checker<'a> {
    workflow: &'a Workflow,
    outline: &'a Outline,
    positions: HashMap<&'a str, usize>,
}

impl<'a> Checker<'a> {
    fn position_of(&self, node: &Node) -> Option<usize> {
        self.positions.get(node.outline.block.as_ref()?.as_str()).copied()
    }

    fn members(&self, position: usize) -> impl Iterator<Item = &'a Node> {
        let nodes = self.workflow.graph.nodes.iter().map(|node| &**node);
        nodes.filter(move |node| self.position_of(node) == Some(position))
    }

    fn block_id(&self, id: &Located<String>, report: &mut Report) {
        if !self.positions.contains_key(id.as_str()) {
            report.add(Severity::Error, || {
                let ids = self.outline.blocks.iter().map(|block| block.id.as_str());
                let fix = suggest(id, ids.clone(), &format!("Use one of: {}.", list(ids)));
                id.place.fault(
                    "unknown-block",
                    format!("There is no progress block \"{}\".", id.item),
                    fix,
                )
            });
        }
    }

    /// Checks a node and its connections, and adds the blocks that it enters to `entered`.
    fn node(&self, node: &Node, entered: &mut HashSet<usize>, report: &mut Report) {
        let graph = &self.workflow.graph;
        match &node.outline.block {
            Some(id) => self.block_id(id, report),
            None => report.error(node.place.at("id").fault(
                "unowned-node",
                format!("The node \"{}\" belongs to no progress block.", node.id),
                "Name its block in \"progressNodeId\".",
            )),
        }
        let Some(from) = self.position_of(node) else { return };
        if node.is_start() || node.hint().is_some() {
            entered.insert(from);
        }
        let mut leads_back = HashMap::new();
        for (output, connection) in &node.connections {
            let Some(target) = graph.target(connection) else { continue };
            let Some(to) = self.position_of(target).filter(|to| *to != from) else { continue };
            entered.insert(to);
            let place = &connection.target.place;
            if connection.label.is_none() {
                let message =
                    format!("The connection \"{output}\" leaves its block, and has no label.");
                let fix = format!("Add \"{output}\" to the node's \"connectionLabels\".");
                report.error(place.fault("unlabeled-edge", message, fix));
            }
            let closes_cycle = || reachable(graph, [&**target]).contains(&*node.id);
            if to < from
                && connection.label != Some(Label::Cycle)
                && *leads_back.entry(&target.id).or_insert_with(closes_cycle)
            {
                let message = format!(
                    "The connection \"{output}\" returns to an earlier block, and does not say \
                     why."
                );
                let fix = r#"Label it as {"label": "…", "cycle": {"cause": "…", "exit": "…"}}."#;
                report.error(place.fault("unexplained-cycle", message, fix));
            }
        }
    }

    fn block(&self, position: usize, block: &Block, is_entered: bool, report: &mut Report) {
        let id = block.id.as_str();
        let mut error = |code, problem: &str, fix: &str| {
            report.error(block.id.place.fault(
                code,
                format!("The progress block \"{id}\" {problem}."),
                fix,
            ));
        };
        if self.positions.get(id) != Some(&position) {
            error("duplicate-id", "has the id of an earlier one", "Give each block its own id.");
        } else if self.members(position).next().is_none() {
            error(
                "empty-block",
                "has no nodes",
                "Name it in a node's \"progressNodeId\", or remove it.",
            );
        } else if !is_entered {
            error(
                "unconnected-block",
                "is not entered from another block",
                "Connect a node to one of its nodes.",
            );
        }
        if !block.has_summary {
            error("empty-description", "has no summary", "Describe it in \"content.summary\".");
        }
        if let Some(next) = &block.next {
            self.block_id(next, report);
        }
    }

    /// A `{{progress_*_outcome}}` tag belongs on one block, which holds a node that writes it.
    fn outcomes(
        &self,
        position: usize,
        block: &'a Block,
        shown: &mut HashSet<&'a str>,
        report: &mut Report,
    ) {
        let registry = &self.workflow.registry;
        let written: HashSet<_> =
            self.members(position).flat_map(|node| written_by(node, registry)).collect();
        let mut here = HashSet::new();
        for (text, used) in
            block.texts().flat_map(|text| text.uses().into_iter().map(move |u| (text, u)))
        {
            let name = used.path.root();
            let is_outcome =
                name.strip_prefix("progress_").is_some_and(|rest| rest.ends_with("_outcome"));
            if !is_outcome || !here.insert(name) {
                continue;
            }
            let (code, problem) = if !shown.insert(name) {
                ("outcome-duplicate", "is shown on an earlier block too")
            } else if !written.contains(name) {
                ("outcome-unowned", "is written by no node of this block")
            } else {
                continue;
            };
            let fix = "Show it only on the block whose node writes it.";
            report.error(
                text.place.fault(code, format!("\"{name}\" {problem}."), fix).within(used.bytes),
            );
        }
    }
}
