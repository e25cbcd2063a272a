//! Rules for approval, evidence and wait nodes.

use std::collections::BTreeSet;

use crate::{
    definition::{EXPIRED, Graph, Node, Workflow},
    fault::Report,
    flow::Flow,
    guard::Guard,
};

pub(super) fn check(workflow: &Workflow, report: &mut Report) {
    let flow = Flow::of(workflow);
    for node in &workflow.graph.nodes {
        let Some(hold) = node.hold() else { continue };
        // A gate that expires can fall back on its refusal. A wait has none.
        let (refused, expired) = (hold.refusing_output(), hold.can_expire().then_some(EXPIRED));
        check_outputs(node, refused.or(expired), &[refused, expired], report);
        if !hold.is_bypassable {
            check_ways_round(&workflow.graph, node, report);
        }
        if hold.is_gate() {
            check_writes_behind(&flow, node, report);
        }
    }
}

/// A run would refuse these writes whenever they change the value.
fn check_writes_behind<'a>(flow: &Flow<'a>, gate: &'a Node, report: &mut Report) {
    let graph = &flow.workflow.graph;
    let guarded = Guard::of(graph, gate).leading_behind();
    let names: BTreeSet<_> = flow.reads(gate).into_iter().map(|(name, _)| name).collect();
    let goes_on = |node: &Node| {
        let mut next = node.connections.values();
        next.all(|it| guarded.contains(it.target.as_str()))
    };
    for name in &names {
        let mut writers = flow.writers(name).filter(|it| *it.id != **name && goes_on(it));
        if let Some(node) = writers.find(|it| !flow.is_authored(it, name, |it| names.contains(it)))
        {
            report.warn(node.place.at("id").fault(
                "write-behind-gate",
                format!(
                    "\"{}\" writes \"{name}\", for which the gate \"{}\" has passed.",
                    node.id, gate.id
                ),
                "Write another variable, or lead from here straight back to the gate.",
            ));
        }
    }
}

/// `required` and `taken` are the outputs besides the node's main one.
pub(super) fn check_outputs(
    node: &Node,
    required: Option<&str>,
    taken: &[Option<&str>],
    report: &mut Report,
) {
    if let Some(output) = required.filter(|output| !node.connections.contains_key(*output)) {
        let message = format!("The node \"{}\" has no \"{output}\" connection.", node.id);
        let fix = format!("Add \"{output}\" to its connections, with the id of the next node.");
        report
            .error(node.place.at("connections").fault("missing-connection", message, fix).on_key());
    }
    for (output, connection) in &node.connections {
        if output != node.main_output() && !taken.contains(&Some(output)) {
            let fix = match output.as_str() {
                EXPIRED => "Give the node \"expiresAfter\", or remove the connection.",
                _ => "Remove the connection.",
            };
            let message = format!("Nothing chooses the output \"{output}\".");
            report.warn(connection.target.place.fault("unused-output", message, fix).on_key());
        }
    }
}

fn check_ways_round(graph: &Graph, gate: &Node, report: &mut Report) {
    let guard = Guard::of(graph, gate);
    let (beyond, avoiding) = (guard.beyond(), guard.short_of([&*graph.entry]));
    // A node that leads back to the gate is before it too, in a loop. An end that fails gains nothing.
    let reached = graph.nodes.iter().filter(|node| !node.is_failed_end()).find(|node| {
        beyond.contains(&*node.id) && avoiding.contains(&*node.id) && !guard.is_ahead_of(node)
    });
    if let Some(node) = reached {
        report.warn(gate.place.at("id").fault(
            "path-around-gate",
            format!("A path leads to \"{}\" around the gate \"{}\".", node.id, gate.id),
            "Lead that path through the gate, or to an end of its own. If the gate is optional, \
             make it \"bypassable\".",
        ));
    }
}
