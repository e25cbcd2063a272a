//! Rules for single node types, and for the policy on outside writes.

use std::collections::HashSet;

use super::names::undeclared_global;
use crate::{
    definition::{
        Action, Channel, FileContent, Materialize, Node, Notification, Subgraph, Workflow,
    },
    fault::{Located, Report, Severity},
    path::Path,
    text::{ends_with_word, plain_path},
};

const MANY_MAPPINGS: usize = 50;
const MANY_SUBGRAPHS: usize = 10;
// The older format bounds what one node materializes.
const MAX_FILES: usize = 100;
const MAX_FILE_BYTES: usize = 1 << 20;
const MAX_TOTAL_FILE_BYTES: usize = 10 << 20;

pub(super) fn check(workflow: &Workflow, report: &mut Report) {
    let mut called = Vec::new();
    for node in &workflow.graph.nodes {
        match &node.action {
            Action::Subgraph(subgraph) => {
                check_subgraph(workflow, node, subgraph, &mut called, report)
            }
            Action::Materialize(files) => check_materialize(workflow, node, files, report),
            Action::Notification(notification) => {
                check_notification(workflow, node, notification, report)
            }
            _ => {}
        }
    }
    check_external_writes(workflow, report);
}

pub(super) fn check_recursion(
    workflow: &Workflow,
    graph_id: &Located<String>,
    report: &mut Report,
) {
    if workflow.own_names.contains(&graph_id.item) {
        let fix = "Call another workflow, or loop with a connection.";
        let message = "\"graphId\" names its own workflow.";
        report.error(graph_id.place.fault("recursive-subgraph", message, fix));
    }
}

fn check_subgraph<'a>(
    workflow: &Workflow,
    node: &Node,
    subgraph: &'a Subgraph,
    called: &mut Vec<&'a str>,
    report: &mut Report,
) {
    let (id, place) = (subgraph.graph_id.as_str(), &subgraph.graph_id.place);
    check_recursion(workflow, &subgraph.graph_id, report);
    if called.contains(&id) {
        let message = format!("An earlier node calls \"{id}\" too.");
        report.warn(place.fault(
            "repeated-subgraph",
            message,
            "Loop back to one node, if the calls are alike.",
        ));
    }
    called.push(id);
    if called.len() == MANY_SUBGRAPHS + 1 {
        let message = format!("The workflow calls more than {MANY_SUBGRAPHS} subgraphs.");
        report.warn(place.fault(
            "many-subgraphs",
            message,
            "Group related calls into one subgraph.",
        ));
    }
    for (key, mappings) in
        [("inputMapping", &subgraph.inputs), ("outputMapping", &subgraph.outputs)]
    {
        if mappings.len() > MANY_MAPPINGS {
            let message = format!("\"{key}\" has more than {MANY_MAPPINGS} entries.");
            let fix = "Pass related values as one object.";
            report.warn(node.place.at(key).fault("large-mapping", message, fix).on_key());
        }
    }
}

fn check_materialize(
    workflow: &Workflow,
    node: &Node,
    materialize: &Materialize,
    report: &mut Report,
) {
    const CODE: &str = "invalid-file";
    let mut paths = HashSet::new();
    let mut sizes = Vec::new();
    for file in &materialize.files {
        let path = plain_path(&file.written_path);
        if path.is_none() {
            let fix = "Write a relative path with no empty, . or .. part, and no NUL.";
            report.error(file.path.place.fault(
                CODE,
                "The path is not a plain path below basePath.",
                fix,
            ));
        } else if !paths.insert(path) {
            let message = "An earlier file has this path too.";
            report.error(file.path.place.fault(CODE, message, "Give each file its own path."));
        }
        let FileContent::From(from) = &file.content else { continue };
        let Some(global) = workflow.registry.get(from) else {
            report
                .add(Severity::Error, || undeclared_global(from, &from.place, &workflow.registry));
            continue;
        };
        match global.default.as_ref().and_then(|default| default.node().as_str()) {
            Some(text) => sizes.push(text.len()),
            None => report.error(from.place.fault(
                CODE,
                format!("\"{}\" has no text as its default.", from.item),
                "Give the global the type string, and the file's text as its default.",
            )),
        }
    }
    let is_too_much = materialize.files.len() > MAX_FILES
        || sizes.iter().any(|size| *size > MAX_FILE_BYTES)
        || sizes.iter().sum::<usize>() > MAX_TOTAL_FILE_BYTES;
    if is_too_much && !workflow.is_current() {
        let message =
            format!("The limits are {MAX_FILES} files, 1 MiB for each and 10 MiB in all.");
        let fix = "Split the node, or set metadata.schemaVersion to 1, which has no such limits.";
        report.error(node.place.at("files").fault(CODE, message, fix).on_key());
    }
}

fn check_notification(
    workflow: &Workflow,
    node: &Node,
    notification: &Notification,
    report: &mut Report,
) {
    let next = node.connections.get(node.main_output()).and_then(|c| workflow.graph.target(c));
    if let Some(next) = next.filter(|next| next.gate().is_some_and(|gate| gate.settings.notify)) {
        report.warn(node.place.at("id").fault(
            "double-notification",
            format!("The gate of \"{}\" sends its own message right after this one.", next.id),
            "Remove this node, or set the gate's notify to \"off\".",
        ));
    }
    if !workflow.is_current() && matches!(notification.channel, Channel::Telegram { .. }) {
        return;
    }
    let message = &notification.message;
    for used in message.uses().into_iter().filter(|used| used.is_printed && !used.in_each) {
        if let Some(what) = internal_detail(workflow, used.path) {
            let text = format!("The message shows {what}, which tells its reader little.");
            let fault = message.place.fault(
                "internal-detail",
                text,
                "Say what happened in words, and link {{runUrl}}.",
            );
            report.warn(fault.within(used.bytes));
        }
    }
}

fn internal_detail(workflow: &Workflow, path: &Path) -> Option<&'static str> {
    let is_named = |words: &[&str]| ends_with_word(path.as_str(), words);
    let global = workflow.registry.get(path.root());
    let kind = global.and_then(|global| global.entry.get("type")?.as_str());
    if is_named(&["path", "dir", "directory", "folder", "file"]) {
        Some("a file path")
    } else if matches!(kind, Some("number" | "integer"))
        && is_named(&["counter", "index", "cursor", "iteration", "attempt", "round", "step"])
    {
        Some("a bare counter")
    } else if global.is_none() && path.is_bare() && workflow.graph.find(path.root()).is_some() {
        Some("a node's raw result")
    } else {
        None
    }
}

fn check_external_writes(workflow: &Workflow, report: &mut Report) {
    for write in &workflow.external_writes {
        let (global, registry) = (&write.global, &workflow.registry);
        if registry.get(global).is_none() {
            report.add(Severity::Error, || {
                undeclared_global(global, &global.place, registry).on_key()
            });
        }
        for id in &write.nodes {
            if workflow
                .graph
                .find(id)
                .is_none_or(|node| node.directive().is_none() || node.hint().is_some())
            {
                let message = format!("\"{}\" is not an agent-directive node.", id.item);
                report.error(id.place.fault(
                    "invalid-write-policy",
                    message,
                    "List only agent-directive nodes.",
                ));
            }
        }
    }
}
