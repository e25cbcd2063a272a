//! The rules that a workflow of the right shape must also follow.

mod assignment;
mod fields;
mod gates;
mod graph;
mod guidance;
mod names;
mod nodes;
mod outline;
mod parallel;
mod schemas;
pub(crate) mod texts;
mod usage;

use clew_json::js;
use serde_json::Value;

pub use usage::Usage;

use crate::{
    definition::Workflow,
    fault::{Place, Report},
    limits::{MAX_DEFINITION_BYTES, MAX_JSON_DEPTH, MAX_NODES},
    read,
};

/// Every fault of a definition. The rules are checked only once its shape and size are right.
pub fn validate(definition: &Value) -> Report {
    let mut report = Report::default();
    check_size(definition, &mut report);
    if !report.is_valid() {
        return report;
    }
    let (workflow, mut report) = read::workflow(definition);
    if let Some(workflow) = workflow {
        let rules: [fn(&Workflow, &mut Report); 9] = [
            graph::check,
            gates::check,
            schemas::check,
            nodes::check,
            parallel::check,
            texts::check,
            outline::check,
            guidance::check,
            assignment::check,
        ];
        rules.iter().for_each(|rule| rule(&workflow, &mut report));
    }
    report
}

fn check_size(definition: &Value, report: &mut Report) {
    const FIX: &str = "Split the workflow, and call the parts with subgraph nodes.";
    let nodes = definition.get("nodes").and_then(Value::as_array).map_or(0, Vec::len);
    if nodes > MAX_NODES {
        let message = format!("The workflow has {nodes} nodes, and the limit is {MAX_NODES}.");
        report.error(Place::default().at("nodes").fault("too-many-nodes", message, FIX).on_key());
    }
    // A definition that is too deep to serialize is refused when it is read.
    if !js::tree_nests_deeper_than(definition, MAX_JSON_DEPTH)
        && definition.to_string().len() > MAX_DEFINITION_BYTES
    {
        let message = "The workflow is larger than the limit of 5 MiB.";
        report.error(Place::default().fault("too-large", message, FIX));
    }
}
