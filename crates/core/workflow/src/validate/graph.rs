//! Rules for node ids and connections.

use std::{collections::HashSet, sync::Arc};

use crate::{
    definition::{Action, ERROR, Graph, Node, Workflow},
    fault::{Place, Report, Severity},
    text::{is_id, is_key, list, suggest},
};

const MANY_DIRECTIVES: usize = 20;
/// Outputs with a meaning of their own, which a case cannot choose.
const RESERVED_OUTPUTS: [&str; 2] = [ERROR, "timeout"];

pub(super) fn check(workflow: &Workflow, report: &mut Report) {
    let graph = &workflow.graph;
    check_census(graph, report);
    for node in &graph.nodes {
        check_id(workflow, node, report);
        check_connections(graph, node, report);
        check_cases(node, report);
    }
    check_reachability(graph, report);
}

fn check_census(graph: &Graph, report: &mut Report) {
    let fault =
        |code, message: &str, fix| Place::default().at("nodes").fault(code, message, fix).on_key();
    let mut starts = graph.nodes.iter().filter(|node| node.is_start());
    if starts.next().is_none() {
        report.error(fault(
            "no-start",
            "The workflow has no start node.",
            "Add a node of type \"start\".",
        ));
    }
    for extra in starts {
        let message = format!("\"{}\" is a second start node.", extra.id);
        report.error(extra.place.at("type").fault(
            "multiple-starts",
            message,
            "Keep exactly one start node.",
        ));
    }
    if !graph.nodes.iter().any(|node| node.is_end()) {
        report.error(fault(
            "no-end",
            "The workflow has no end node.",
            "Add a node of type \"end\".",
        ));
    }
    let directives =
        graph.nodes.iter().filter(|n| n.directive().is_some() && n.hint().is_none()).count();
    if directives > MANY_DIRECTIVES {
        let message = format!(
            "The workflow has {directives} directives. More than {MANY_DIRECTIVES} are hard to \
             follow."
        );
        report.warn(fault(
            "many-directives",
            &message,
            "Merge small steps, or move a stage into a subgraph.",
        ));
    }
}

fn check_id(workflow: &Workflow, node: &Arc<Node>, report: &mut Report) {
    let (id, place) = (&*node.id, node.place.at("id"));
    if !workflow.graph.find(id).is_some_and(|first| Arc::ptr_eq(first, node)) {
        let message = format!("An earlier node has the id \"{id}\" too.");
        report.error(place.fault("duplicate-id", message, "Give each node its own id."));
    }
    if !is_id(id) {
        let is_tolerated = !workflow.is_current() && is_key(id);
        report.add(if is_tolerated { Severity::Warning } else { Severity::Error }, || {
            let fix = "Use only a-z, 0-9 and -, and start with a letter or a digit.";
            place.fault("invalid-id", format!("\"{id}\" is not a well-formed node id."), fix)
        });
    }
    if workflow.has_global(id) {
        let message =
            format!("\"{id}\" names both a node and a global, so each overwrites the other.");
        report.warn(place.fault("id-shadows-global", message, "Rename the node or the global."));
    }
}

fn check_connections(graph: &Graph, node: &Node, report: &mut Report) {
    let place = node.place.at("connections");
    if node.is_end() {
        if !node.connections.is_empty() {
            let message = format!("The end node \"{}\" has connections.", node.id);
            report.error(place.fault("end-has-connections", message, "Remove them.").on_key());
        }
        return;
    }
    let is_binary = matches!(node.action, Action::Condition { is_binary: true, .. });
    let required = is_binary.then_some("true").into_iter().chain([node.main_output()]);
    for output in required.filter(|output| !node.connections.contains_key(*output)) {
        let message = format!("The node \"{}\" has no \"{output}\" connection.", node.id);
        let fix = format!("Add \"{output}\" to its connections, with the id of the next node.");
        report.error(place.fault("missing-connection", message, fix).on_key());
    }
    for connection in node.connections.values() {
        let id = connection.target.as_str();
        let place = &connection.target.place;
        match graph.target(connection) {
            None => report.add(Severity::Error, || {
                let fix = suggest(id, graph.ids(), "Name an existing node, or add this one.");
                place.fault("dangling-connection", format!("There is no node \"{id}\"."), fix)
            }),
            Some(target) if target.hint().is_some() => report.error(place.fault(
                "connection-to-teleport",
                format!("\"{id}\" is a teleport, and no connection may lead to one."),
                "Connect to another node. An agent reaches a teleport with teleportTo.",
            )),
            Some(_) => {}
        }
    }
}

fn check_cases(node: &Node, report: &mut Report) {
    let is_binary = matches!(node.action, Action::Condition { is_binary: true, .. });
    let outputs = || node.connections.keys().map(String::as_str);
    for case in node.cases().iter().filter(|_| !is_binary) {
        let (output, place) = (case.output.as_str(), &case.output.place);
        if RESERVED_OUTPUTS.contains(&output) {
            let message = format!("A case cannot choose the reserved output \"{output}\".");
            report.error(place.fault(
                "invalid-case-output",
                message,
                "Give the output another name.",
            ));
        } else if !node.connections.contains_key(output) {
            report.add(Severity::Error, || {
                let advice =
                    format!("Add it to the connections, or choose one of: {}.", list(outputs()));
                let message = format!("The node has no connection \"{output}\".");
                place.fault("invalid-case-output", message, suggest(output, outputs(), &advice))
            });
        } else if output == node.main_output() {
            let message =
                format!("The case chooses \"{output}\", which is also taken when no case holds.");
            report.warn(place.fault(
                "redundant-case",
                message,
                "Remove the case, or give it its own output.",
            ));
        }
    }
    let chosen: HashSet<_> = node.cases().iter().map(|case| case.output.as_str()).collect();
    let has_own_rules = node.is_end() || node.hold().is_some() || node.parallel().is_some();
    for (output, connection) in node.connections.iter().filter(|_| !has_own_rules) {
        let output = output.as_str();
        if output != node.main_output()
            && !RESERVED_OUTPUTS.contains(&output)
            && !chosen.contains(output)
            && !node.guidance().is_some_and(|guidance| guidance.chooses(output))
        {
            let message = format!("Nothing chooses the output \"{output}\".");
            let fix = "Add a case that chooses it, or remove the connection.";
            report.warn(connection.target.place.fault("unused-output", message, fix).on_key());
        }
    }
}

fn check_reachability(graph: &Graph, report: &mut Report) {
    if !graph.entry.is_start() {
        return;
    }
    let roots = graph.nodes.iter().filter(|node| node.is_start() || node.hint().is_some());
    let reached = reachable(graph, roots.map(|node| &**node));
    for node in graph.nodes.iter().filter(|node| !reached.contains(&*node.id)) {
        let message =
            format!("No path leads to \"{}\" from the start or from a teleport.", node.id);
        report.warn(node.place.at("id").fault(
            "unreachable-node",
            message,
            "Connect the node, or remove it.",
        ));
    }
}

/// The ids of `roots` and of all the nodes that they lead to.
pub(super) fn reachable<'a>(
    graph: &'a Graph,
    roots: impl IntoIterator<Item = &'a Node>,
) -> HashSet<&'a str> {
    let mut pending: Vec<_> = roots.into_iter().collect();
    let mut reached = HashSet::new();
    while let Some(node) = pending.pop() {
        if reached.insert(&*node.id) {
            pending.extend(node.connections.values().filter_map(|c| graph.target(c)).map(|n| &**n));
        }
    }
    reached
}
