//! Rules for a node's role, outcomes, inputs and diff.

use crate::{
    definition::{ERROR, Guidance, INVALID, Node, ROLES, STANDARDS_VIOLATION, Workflow},
    fault::Report,
    text::{clip, suggest},
};

pub(super) fn check(workflow: &Workflow, report: &mut Report) {
    for node in &workflow.graph.nodes {
        let Some(guidance) = node.guidance() else { continue };
        check_role(workflow, node, guidance, report);
        check_outcomes(node, guidance, report);
        for from in guidance.inputs.iter().map(|input| &input.from) {
            if !workflow.has_node(from) && !workflow.has_global(from) {
                let message = format!("\"{}\" is neither a node nor a global.", clip(from, 64));
                let fix = suggest(from, workflow.graph.ids(), "Name the node whose result it is.");
                report.error(from.place.fault("unknown-input", message, fix));
            }
        }
        let is_answered = |field: &str| {
            node.schema().is_some_and(|schema| {
                schema.has_own_field(field)
                    || schema.global_inputs.iter().any(|g| *g.item == *field)
            })
        };
        if let Some(field) = guidance.diff_field.as_ref().filter(|field| !is_answered(field)) {
            report.error(node.place.at("diffField").fault(
                "unknown-diff-field",
                format!("The answer has no field \"{}\".", clip(field, 64)),
                "Add it to the properties of inputSchema, as a string.",
            ));
        }
    }
}

fn check_role(workflow: &Workflow, node: &Node, guidance: &Guidance, report: &mut Report) {
    let Some(role) = guidance.role.as_deref().filter(|role| !ROLES.contains(role)) else { return };
    if !workflow.tuning.prompts.contains_key(&format!("role.{role}")) {
        let advice = "Give it instructions under `roles`, unless your organization has.";
        report.warn(node.place.at("role").fault(
            "unknown-role",
            format!("\"{}\" is not a built-in role.", clip(role, 64)),
            suggest(role, ROLES, advice),
        ));
    }
}

fn check_outcomes(node: &Node, guidance: &Guidance, report: &mut Report) {
    for outcome in &guidance.outcomes {
        let name = outcome.as_str();
        let (message, fix) = if [ERROR, INVALID, STANDARDS_VIOLATION, "success"].contains(&name) {
            (format!("\"{name}\" is a reserved output."), "Give the outcome another name.")
        } else if !node.connections.contains_key(name) {
            let message = format!("The node has no connection \"{}\".", clip(name, 64));
            (message, "Add it to the connections, with the id of the next node.")
        } else {
            continue;
        };
        report.error(outcome.place.fault("invalid-outcome", message, fix));
    }
}
