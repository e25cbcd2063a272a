//! Rules for what follows a name: the fields that a value has, and the type that it is compared with.

use std::collections::HashMap;

use clew_json::js;
use serde_json::{Map, Value, json};

use super::names::Read;
use crate::{
    definition::{Action, HoldKind, Node, Parallel, REPLY, Workflow},
    fault::{Fault, Located, Report, Severity},
    flow::written_by,
    path::Path,
    text::{clip, list, suggest},
};

/// With any of these, `properties` is not all that a schema says about its fields.
const OPENING_KEYWORDS: [&str; 6] = ["$ref", "allOf", "anyOf", "oneOf", "if", "patternProperties"];
const EXPRESSION_FAILURE: [(&str, &str); 4] = [
    ("expressionFailed", "boolean"),
    ("expressionError", "string"),
    ("failedIndex", "integer"),
    ("failedExpression", "string"),
];

pub(super) struct Fields<'a> {
    workflow: &'a Workflow,
    /// A schema of each node's result, unless a global has the same name.
    results: HashMap<&'a str, Value>,
}

/// A field that the schema before it does not have.
struct Unknown<'s> {
    field: &'s str,
    known: &'s Map<String, Value>,
}

impl<'a> Fields<'a> {
    pub(super) fn of(workflow: &'a Workflow) -> Self {
        let nodes = workflow.graph.nodes.iter();
        let mut results: HashMap<_, _> = nodes
            .clone()
            .filter_map(|node| Some((&*node.id, result_of(node, workflow)?)))
            .collect();
        for name in
            nodes.flat_map(|it| written_by(it, &workflow.registry)).chain(workflow.registry.names())
        {
            results.remove(name);
        }
        Self { workflow, results }
    }

    /// `answering` is the node whose answer the path may also name by its bare fields.
    pub(super) fn check_path(
        &self,
        path: &Path,
        answering: Option<&Node>,
        at: &Read<'_, '_>,
        severity: Severity,
        report: &mut Report,
    ) {
        if let Err(unknown) = self.schema_at(path, answering) {
            report.add(self.at_most(severity), || unknown.fault(path.as_str(), at));
        }
    }

    /// A path of `xCovers`, which starts at a variable.
    pub(super) fn check_covered(&self, path: &str, at: &Read<'_, '_>, report: &mut Report) {
        let global = || Some((&self.workflow.registry.get(at.name)?.entry, false));
        let start = self.results.get(at.name).map(|schema| (schema, true)).or_else(global);
        if let Some((schema, is_answer)) = start
            && let Some(unknown) = unknown_through_lists(schema, path.split('.').skip(1), is_answer)
        {
            report.error(unknown.fault(path, at));
        }
    }

    /// A path of `xCovers`, which starts at a field of the answer.
    pub(super) fn check_covering(
        path: &str,
        answer: &Value,
        at: &Read<'_, '_>,
        report: &mut Report,
    ) {
        if let Some(unknown) = unknown_through_lists(answer, path.split('.'), true) {
            report.error(unknown.fault(path, at));
        }
    }

    pub(super) fn check_literal(
        &self,
        path: &Located<Path>,
        answering: Option<&Node>,
        literal: clew_json::Node<'_>,
        report: &mut Report,
    ) {
        let Ok(Some(schema)) = self.schema_at(path, answering) else { return };
        let fix = match (
            schema.get("type").and_then(Value::as_str),
            schema.get("enum"),
            literal.to_value(),
        ) {
            (_, _, Value::Null) => return,
            (Some("boolean"), _, it) if !it.is_boolean() => {
                "Write true or false, without quotes.".into()
            }
            (Some("number" | "integer"), _, it) if !it.is_number() => {
                "Write a number, without quotes.".into()
            }
            (Some("string"), _, it) if !it.is_string() => "Write a string, in quotes.".into(),
            // A default or an expression may give a global a value that no answer could.
            (_, Some(Value::Array(all)), _)
                if !self.workflow.has_global(path.root())
                    && !all.iter().any(|it| js::equals_tree(literal, it)) =>
            {
                format!("Write one of: {}.", clip(&Value::from(all.as_slice()).to_string(), 300))
            }
            _ => return,
        };
        report.add(self.at_most(Severity::Error), || {
            let message =
                format!("`{}` never equals {}.", path.item, clip(&literal.to_string(), 64));
            path.place.fault("never-equal", message, fix)
        });
    }

    /// Real workflows of the older format have these faults, and must still load.
    fn at_most(&self, severity: Severity) -> Severity {
        if self.workflow.is_current() { severity } else { Severity::Warning }
    }

    /// `None` where the definition does not say.
    fn schema_at<'s>(
        &'s self,
        path: &'s Path,
        answering: Option<&Node>,
    ) -> Result<Option<&'s Value>, Unknown<'s>> {
        let root = path.root();
        let result = self.results.get(root).map(|schema| (schema, true));
        let start = match answering {
            Some(node) if node.hold().is_some() && root == REPLY => None,
            Some(node) if node.schema().is_some_and(|it| it.has_own_field(root)) => {
                let field =
                    self.results.get(&*node.id).and_then(|it| it.get("properties")?.get(root));
                field.map(|schema| (schema, true))
            }
            _ => result.or_else(|| Some((&self.workflow.registry.get(root)?.entry, false))),
        };
        // An answer's objects are closed unless they say otherwise. A global's are open.
        let Some((mut schema, is_answer)) = start else { return Ok(None) };
        for field in path.fields() {
            let next = match (field, schema.get("properties").and_then(Value::as_object)) {
                (Some(field), Some(known)) if is_closed(schema, is_answer) => {
                    Some(known.get(field).ok_or(Unknown { field, known })?)
                }
                (Some(field), known) => known.and_then(|known| known.get(field)),
                (None, _) => schema.get("items"),
            };
            let Some(next) = next else { return Ok(None) };
            schema = next;
        }
        Ok(Some(schema))
    }
}

impl Unknown<'_> {
    fn fault(&self, path: &str, at: &Read<'_, '_>) -> Fault {
        let names = self.known.keys().map(String::as_str);
        let fix = suggest(self.field, names.clone(), &format!("Its fields are: {}.", list(names)));
        let (path, field) = (clip(path, 200), clip(self.field, 64));
        let message = format!("`{path}` never has a value: there is no field \"{field}\".");
        at.fault("no-such-field", message, &fix)
    }
}

fn is_closed(schema: &Value, is_answer: bool) -> bool {
    schema.get("additionalProperties").map_or(is_answer, |it| it == false)
        && schema.get("type").is_some_and(|it| it == "object")
        && OPENING_KEYWORDS.iter().all(|keyword| schema.get(keyword).is_none())
}

/// The first of `fields` that is not there, where a list stands for its items.
fn unknown_through_lists<'s>(
    mut schema: &'s Value,
    fields: impl Iterator<Item = &'s str>,
    is_answer: bool,
) -> Option<Unknown<'s>> {
    for field in fields {
        while let Some(items) = schema.get("items") {
            schema = items;
        }
        let known = schema.get("properties")?.as_object()?;
        match known.get(field) {
            Some(next) => schema = next,
            None => return is_closed(schema, is_answer).then_some(Unknown { field, known }),
        }
    }
    None
}

/// `None` for a node whose result is not known field by field.
fn result_of(node: &Node, workflow: &Workflow) -> Option<Value> {
    let mut fields = Map::new();
    let mut add = |typed: &[(&str, &str)]| {
        let schema = |kind: &str| if kind.is_empty() { json!({}) } else { json!({"type": kind}) };
        fields.extend(typed.iter().map(|(name, kind)| ((*name).to_owned(), schema(kind))));
    };
    match &node.action {
        Action::Directive(directive) => {
            add(&EXPRESSION_FAILURE);
            if directive.guidance.is_some() || workflow.is_guided {
                add(&[("incomplete", "boolean")]);
            }
            if let Some(schema) = &directive.schema {
                let shown = &schema.shown(&workflow.registry).value;
                shown.get("type").filter(|kind| *kind == "object")?;
                fields.extend(
                    shown.get("properties").and_then(Value::as_object).cloned().unwrap_or_default(),
                );
            }
        }
        Action::Expression(expressions) => {
            add(&EXPRESSION_FAILURE);
            expressions.iter().flat_map(|it| it.targets()).for_each(|name| add(&[(name, "")]));
        }
        Action::Condition { .. } => {
            add(&EXPRESSION_FAILURE);
            add(&[
                ("conditionResult", "boolean"),
                ("output", "string"),
                ("matchedCase", "integer"),
            ]);
            add(&[("evaluatedValues", "")]);
        }
        Action::ReadFacts { subject, .. } => {
            for (name, blank) in subject.blank_result() {
                let kind = match blank {
                    Value::Bool(_) => "boolean",
                    Value::Number(_) => "integer",
                    _ => "string",
                };
                add(&[(&name, kind)]);
            }
        }
        Action::ReadNote(read) => add(&[(&read.output_variable, ""), ("readNoteError", "string")]),
        Action::WriteNote(_) => add(&[("writeNoteResults", ""), ("writeNoteError", "string")]),
        Action::UpsertNote(upsert) => {
            add(&[("upsertNoteResult", ""), ("upsertNoteError", "string")]);
            upsert.output_variable.iter().for_each(|name| add(&[(name, "")]));
        }
        Action::Hold(hold) => {
            let own: &[&str] = match hold.kind {
                HoldKind::Approval { .. } => &["by", "comment", "subjectHash", "subject"],
                HoldKind::Check(_) => &["by", "evaluatedValues", "error"],
                HoldKind::Attestation { .. } => {
                    &["by", "summary", "commit", "repository", "definition", "job"]
                }
                HoldKind::Time | HoldKind::Signal { .. } => &["payload"],
            };
            add(&[("result", "string")]);
            own.iter().for_each(|name| add(&[(name, "")]));
        }
        Action::Parallel(parallel) => {
            add(&[("succeeded", "integer"), ("failed", "integer"), ("error", "string")]);
            fields.insert("results".into(), results_of(parallel));
        }
        _ => return None,
    }
    Some(json!({"type": "object", "properties": fields}))
}

fn results_of(parallel: &Parallel) -> Value {
    let status = json!({"type": "string", "enum": ["completed", "failed", "stopped"]});
    let fields =
        json!({"executionId": {}, "status": status, "output": {}, "omitted": {}, "error": {}});
    let one = json!({"type": "object", "properties": fields});
    let names = parallel.callees.iter().filter_map(|callee| callee.name.clone());
    match parallel.list {
        Some(_) => json!({"type": "array", "items": one}),
        None => {
            let each: Map<_, _> = names.map(|name| (name, one.clone())).collect();
            json!({"type": "object", "properties": each})
        }
    }
}
