//! Which variables a workflow declares and writes, and the rules for reading one.

use std::{collections::HashSet, ops::Range};

use crate::{
    definition::{Registry, Workflow},
    fault::{Fault, Place, Report, Severity},
    flow::written_by,
    scope::{SYSTEM_NAMES, TASK},
    text::{clip, suggest},
};

pub(super) struct Names<'a> {
    workflow: &'a Workflow,
    /// The globals that get a value other than from a default.
    written: HashSet<&'a str>,
    /// The globals already reported as never having a value.
    reported: HashSet<&'a str>,
}

/// One mention of a variable.
pub(super) struct Read<'a, 'p> {
    pub(super) name: &'a str,
    pub(super) place: &'p Place,
    /// Where it stands in the string at `place`.
    pub(super) bytes: Option<Range<usize>>,
}

impl Read<'_, '_> {
    pub(super) fn fault(&self, code: &'static str, message: String, fix: &str) -> Fault {
        let fault = self.place.fault(code, message, fix);
        match self.bytes.clone() {
            Some(bytes) => fault.within(bytes),
            None => fault,
        }
    }
}

impl<'a> Names<'a> {
    pub(super) fn of(workflow: &'a Workflow) -> Self {
        let by_nodes =
            workflow.graph.nodes.iter().flat_map(|node| written_by(node, &workflow.registry));
        let parameters = workflow.parameters().map(|(name, _)| name);
        let external = workflow.external_writes.iter().map(|write| write.global.as_str());
        let written = by_nodes.chain(parameters).chain(external).collect();
        Self { workflow, written, reported: HashSet::new() }
    }

    /// Whether something gives the name a value, declared or not.
    pub(super) fn is_written(&self, name: &str) -> bool {
        self.written.contains(name)
    }

    /// Checks a mention. An unknown name is an error only if `severity` says so and the workflow
    /// has a registry to declare it in.
    pub(super) fn check(&mut self, read: Read<'a, '_>, severity: Severity, report: &mut Report) {
        let Workflow { registry, graph, baseline, .. } = self.workflow;
        let name = read.name;
        if SYSTEM_NAMES.contains(&name) || baseline.contains_key(name) || graph.find(name).is_some()
        {
            return;
        }
        if registry.get(name).is_some() {
            if !self.is_written(name) && self.reported.insert(name) {
                let message =
                    format!("\"{name}\" is read, but has no default and nothing writes it.");
                let fix =
                    "Give it a default, make it a parameter, or list it in a node's globalInputs.";
                report.warn(read.fault("never-written", message, fix));
            }
        } else if name != TASK && (registry.is_declared() || !self.is_written(name)) {
            let severity = if registry.is_declared() { severity } else { Severity::Warning };
            report.add(severity, || self.unknown(&read));
        }
    }

    fn unknown(&self, read: &Read<'_, '_>) -> Fault {
        let Workflow { registry, graph, .. } = self.workflow;
        let name = read.name;
        let owner =
            graph.nodes.iter().find(|node| node.schema().is_some_and(|s| s.has_own_field(name)));
        let fix = match owner {
            Some(node) => format!("It is a field of an answer: read it as {}.{name}.", node.id),
            None => {
                let known = registry.names().chain(graph.ids()).chain(SYSTEM_NAMES);
                suggest(
                    name,
                    known,
                    "Declare it in variableRegistry, or name a node's result as node-id.field.",
                )
            }
        };
        let message =
            format!("\"{}\" is not a global, a node id or a system name.", clip(name, 64));
        read.fault("unknown-variable", message, &fix)
    }
}

pub(super) fn undeclared_global(name: &str, place: &Place, registry: &Registry) -> Fault {
    let message = format!("\"{}\" is not declared in variableRegistry.", clip(name, 64));
    let fix = suggest(name, registry.names(), "Declare it there, with a type and a description.");
    place.fault("undeclared-global", message, fix)
}
