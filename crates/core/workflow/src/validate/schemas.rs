//! Rules for the registry and for the schemas of answers.

use std::collections::HashMap;

use clew_json::{Node, js};
use serde_json::Value;

use crate::{
    definition::{Global, Registry, Workflow},
    fault::{Fault, Place, Report, Severity},
    limits::{MAX_DEFINITION_BYTES, MAX_RENDERED_BYTES},
    schema::{self, AnswerSchema, InvalidSchema},
    scope::is_reserved,
    text::suggest,
};

const MAX_PATTERN_ATOMS: usize = 100_000;

pub(super) fn check(workflow: &Workflow, report: &mut Report) {
    if let Some(fault) = oversize(workflow) {
        return report.error(fault);
    }
    let registry = &workflow.registry;
    // The older format never checked values against their schemas, and its workflows rely on that.
    let severity = if workflow.is_current() { Severity::Error } else { Severity::Warning };
    for (name, global) in registry.iter() {
        schema::lint(&global.entry, &global.place, &["parameter"], report);
        if let Err(invalid) = global.schema() {
            report.error(invalid_schema(&global.entry, &global.place, invalid));
        }
        if let Some(default) = &global.default {
            check_value(
                name,
                global,
                default.node(),
                &global.place.at("default"),
                severity,
                report,
            );
        }
        if is_reserved(name, registry) {
            let message = format!("The system name \"{name}\" hides this global.");
            report.warn(global.place.fault("system-name", message, "Rename the global.").on_key());
        }
    }
    for (name, datum) in workflow.graph.entry.initial_data() {
        if let Some(global) = registry.get(name) {
            check_value(name, global, datum.node(), &datum.place, severity, report);
        }
    }

    for answer in answers(workflow) {
        check_answer(answer, registry, report);
    }
}

fn answers(workflow: &Workflow) -> impl Iterator<Item = &AnswerSchema> {
    workflow.graph.nodes.iter().filter_map(|node| node.schema())
}

/// Finds schemas that are too large to compile. Each answer's schema repeats the entries of its
/// globals, so together they can far outgrow the definition.
pub(super) fn oversize(workflow: &Workflow) -> Option<Fault> {
    let weigh = |schema| (js::of_tree(schema, js::size), schema::pattern_atoms(schema));
    let add = |a: (usize, usize), b: (usize, usize)| (a.0 + b.0, a.1.saturating_add(b.1));
    let weights: HashMap<_, _> =
        workflow.registry.iter().map(|(name, g)| (name, weigh(&g.entry))).collect();
    // The registry's bytes are part of the definition, and were counted with it.
    let of_registry =
        workflow.registry.iter().map(|(_, g)| (&g.place, (0, schema::pattern_atoms(&g.entry))));
    let of_answers = answers(workflow).map(|answer| {
        let globals =
            answer.global_inputs.iter().filter_map(|name| weights.get(&name.item).copied());
        (&answer.place, globals.fold(weigh(&answer.written), add))
    });
    let mut total = (0, 0);
    of_registry.chain(of_answers).find_map(|(place, weight)| {
        total = add(total, weight);
        let (bytes, atoms) = total;
        if weight.0 > MAX_RENDERED_BYTES || bytes > MAX_DEFINITION_BYTES {
            let message =
                "With its globalInputs filled in, a schema may take 1 MiB, and all of them 5 MiB.";
            Some(place.fault(
                "too-large",
                message,
                "Shorten the schemas, or the registry entries that they name.",
            ))
        } else if atoms > MAX_PATTERN_ATOMS {
            let message = format!(
                "With their repeats written out, the patterns pass the limit of \
                 {MAX_PATTERN_ATOMS} characters."
            );
            Some(place.fault(
                "too-large",
                message,
                "Bound a length with maxLength, not with a repeat such as {1,5000}.",
            ))
        } else {
            None
        }
    })
}

fn check_value(
    name: &str,
    global: &Global,
    value: Node<'_>,
    place: &Place,
    severity: Severity,
    report: &mut Report,
) {
    let errors = global.schema().map(|schema| schema.errors(name, value)).unwrap_or_default();
    if let Some(error) = errors.first() {
        let message = format!("The value breaks its variable's schema. {error}");
        report.add(severity, || {
            place.fault("value-breaks-schema", message, "Change the value or the schema.")
        });
    }
}

fn check_answer(answer: &AnswerSchema, registry: &Registry, report: &mut Report) {
    schema::lint(answer.authored(), &answer.place, &[], report);
    let mut has_invalid_global = false;
    for input in &answer.global_inputs {
        let name = &*input.item;
        match registry.get(name) {
            Some(global) => has_invalid_global |= global.schema().is_err(),
            None => report.add(Severity::Error, || {
                super::names::undeclared_global(name, &input.place, registry)
            }),
        }
        if answer.has_own_field(name) {
            let message = format!("\"{name}\" is in both globalInputs and properties.");
            let fix = "Remove it from properties: its registry entry is its schema.";
            report.error(input.place.fault("global-in-properties", message, fix));
        }
    }
    if !has_invalid_global && let Err(invalid) = answer.enforced(registry) {
        report.error(invalid_schema(answer.authored(), &answer.place, invalid));
    }
    check_required(answer, registry, report);
    let is_dictionary = answer.written.get("additionalProperties").is_some_and(Value::is_object);
    if is_dictionary && answer.global_inputs.is_empty() && answer.own_fields().next().is_none() {
        let message =
            "An answer takes only the keys that it declares, so this one can only be empty.";
        let fix = "Put the dictionary in a field of the answer.";
        report.warn(answer.place.fault("root-dictionary", message, fix));
    }
}

/// A required field that is not declared is refused both when it is sent and when it is not.
fn check_required(answer: &AnswerSchema, registry: &Registry, report: &mut Report) {
    let shown = &answer.shown(registry).value;
    let declared = shown.get("properties").and_then(Value::as_object);
    let required = shown.get("required").and_then(Value::as_array).into_iter().flatten();
    for (index, name) in required.enumerate().filter_map(|(i, name)| Some((i, name.as_str()?))) {
        if !answer.has_own_field(name) && !declared.is_some_and(|fields| fields.contains_key(name))
        {
            report.add(Severity::Warning, || {
                let known = declared.into_iter().flatten().map(|(name, _)| name.as_str());
                answer.place.at("required").at(index).fault(
                    "required-undeclared",
                    format!("\"{name}\" is required but not declared, so no answer can pass."),
                    suggest(name, known, "Add it to properties or to globalInputs."),
                )
            });
        }
    }
}

/// Points as far into the schema as the error's path exists in what was written.
fn invalid_schema(written: &Value, place: &Place, invalid: &InvalidSchema) -> Fault {
    let (mut value, mut place) = (written, place.clone());
    for key in &invalid.keys {
        let Some(child) = value.get(key).or_else(|| value.get(key.parse::<usize>().ok()?)) else {
            break;
        };
        (value, place) = (child, place.at(key));
    }
    let message = format!("The schema is invalid: {invalid}.");
    place.fault("invalid-schema", message, "Correct it to follow JSON Schema.")
}
