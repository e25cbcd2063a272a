//! Rules for a parallel node.

use super::{gates::check_outputs, nodes::check_recursion};
use crate::{
    definition::{ERROR, EXPIRED, FAILED, Workflow},
    fault::Report,
};

pub(super) fn check(workflow: &Workflow, report: &mut Report) {
    for node in &workflow.graph.nodes {
        let Some(parallel) = node.parallel() else { continue };
        let expired = parallel.expires_after.map(|_| EXPIRED);
        check_outputs(node, Some(FAILED), &[Some(FAILED), Some(ERROR), expired], report);
        node.graph_ids().for_each(|graph_id| check_recursion(workflow, graph_id, report));
        if let Some(list) = &parallel.list
            && let mut inputs = parallel.callees.iter().flat_map(|callee| &callee.inputs)
            && inputs.any(|input| input.to.root() == list.variable.as_str())
        {
            report.error(list.variable.place.fault(
                "invalid-parallel",
                format!("\"inputMapping\" writes \"{}\" too.", list.variable.item),
                "Give the item a variable of its own.",
            ));
        }
    }
}
