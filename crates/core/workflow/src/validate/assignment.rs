//! Rules for whose a task is.

use crate::{
    definition::Workflow,
    fault::Report,
    text::{clip, suggest},
};

pub(super) fn check(workflow: &Workflow, report: &mut Report) {
    let tasks = || workflow.graph.nodes.iter().filter(|node| node.directive().is_some());
    let directives = workflow.graph.nodes.iter().filter_map(|node| node.directive());
    for name in directives.flat_map(|directive| &directive.assignment.not_by) {
        if workflow.graph.find(name).is_none_or(|node| node.directive().is_none()) {
            let message = format!("\"{}\" is not a task of this workflow.", clip(name, 64));
            let advice = "Name the task whose author may not answer this one.";
            let fix = suggest(name, tasks().map(|node| &*node.id), advice);
            report.error(name.place.fault("unknown-not-by", message, fix));
        }
    }
}
