//! Rules for what follows a name: the fields that a value has, and the type that it is compared with.

use std::{collections::HashMap, iter::successors};

use clew_json::js;
use indexmap::IndexMap;
use serde_json::{Map, Value, json};

use super::names::Read;
use crate::{
    definition::{Action, HoldKind, Node, Parallel, REPLY, Workflow},
    fault::{Fault, Located, Report, Severity},
    flow::written_by,
    path::Path,
    schema::{Linked, Shape},
    text::{clip, list, suggest},
};

const MAX_NESTED_LISTS: usize = 8;
const EXPRESSION_FAILURE: [(&str, &str); 4] = [
    ("expressionFailed", "boolean"),
    ("expressionError", "string"),
    ("failedIndex", "integer"),
    ("failedExpression", "string"),
];

pub(super) struct Fields<'a> {
    workflow: &'a Workflow,
    /// Of each node, unless a global has the same name.
    results: HashMap<&'a str, NodeResult<'a>>,
    globals: HashMap<&'a str, Linked>,
}

/// The fields of a node's result.
struct NodeResult<'a> {
    /// A schema of each that the node writes itself.
    own: Map<String, Value>,
    /// Those of its answer, each with the shapes that it may have.
    answered: IndexMap<&'a str, Vec<Shape<'a>>>,
}

impl NodeResult<'_> {
    /// `None` for a field whose shape depends on which alternative the answer takes.
    fn field<'s>(&'s self, field: &'s str) -> Result<Option<Shape<'s>>, Unknown<'s>> {
        match (self.answered.get(field).map(Vec::as_slice), self.own.get(field)) {
            (Some([shape]), _) => Ok(Some(*shape)),
            (Some(_), _) => Ok(None),
            (None, Some(schema)) => Ok(Some(Shape::of(schema))),
            (None, None) => {
                let own = self.own.keys().map(String::as_str);
                let own = own.filter(|name| !self.answered.contains_key(name));
                Err(Unknown { field, known: Box::new(own.chain(self.answered.keys().copied())) })
            }
        }
    }
}

/// A field that the schema before it does not have.
struct Unknown<'s> {
    field: &'s str,
    known: Box<dyn Iterator<Item = &'s str> + 's>,
}

impl<'a> Fields<'a> {
    pub(super) fn of(workflow: &'a Workflow) -> Self {
        let nodes = workflow.graph.nodes.iter();
        // Schemas that are too large with their globals filled in are never put together.
        let are_readable = super::schemas::oversize(workflow).is_none();
        let mut results: HashMap<_, _> = nodes
            .clone()
            .filter(|node| are_readable || node.schema().is_none())
            .filter_map(|node| Some((&*node.id, result_of(node, workflow)?)))
            .collect();
        for name in
            nodes.flat_map(|it| written_by(it, &workflow.registry)).chain(workflow.registry.names())
        {
            results.remove(name);
        }
        let globals = workflow.registry.iter();
        let globals =
            globals.filter_map(|(name, it)| Some((&**name, Linked::of_variable(&it.entry)?)));
        Self { workflow, results, globals: globals.collect() }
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
        let mut fields = path.split('.').skip(1);
        let start = match self.results.get(at.name) {
            Some(result) => fields.next().map_or(Ok(None), |field| result.field(field)),
            None => Ok(self.globals.get(at.name).map(Linked::shape)),
        };
        if let Err(unknown) = start.and_then(|start| follow_through_lists(start, fields)) {
            report.error(unknown.fault(path, at));
        }
    }

    /// A path of `xCovers`, which starts at a field of the answer.
    pub(super) fn check_covering(
        path: &str,
        answer: Option<Shape<'_>>,
        at: &Read<'_, '_>,
        report: &mut Report,
    ) {
        if let Err(unknown) = follow_through_lists(answer, path.split('.')) {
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
            schema.keyword("type").and_then(Value::as_str),
            schema.keyword("enum"),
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
    ) -> Result<Option<Shape<'s>>, Unknown<'s>> {
        let (root, mut fields) = (path.root(), path.fields());
        let start = match (answering, self.results.get(root)) {
            (Some(node), _) if node.hold().is_some() && root == REPLY => None,
            (Some(node), _) if node.schema().is_some_and(|it| it.has_own_field(root)) => {
                self.results.get(&*node.id).and_then(|result| result.field(root).ok()?)
            }
            (_, Some(result)) => match fields.next() {
                Some(Some(field)) => result.field(field)?,
                _ => None,
            },
            _ => self.globals.get(root).map(Linked::shape),
        };
        let Some(mut shape) = start else { return Ok(None) };
        for field in fields {
            let next = match field {
                Some(field) => field_of(shape, field)?,
                None => shape.items(),
            };
            let Some(next) = next else { return Ok(None) };
            shape = next;
        }
        Ok(Some(shape))
    }
}

impl Unknown<'_> {
    fn fault(self, path: &str, at: &Read<'_, '_>) -> Fault {
        let known: Vec<_> = self.known.collect();
        let names = known.iter().copied();
        let fix = suggest(self.field, names.clone(), &format!("Its fields are: {}.", list(names)));
        let (path, field) = (clip(path, 200), clip(self.field, 64));
        let message = format!("`{path}` never has a value: there is no field \"{field}\".");
        at.fault("no-such-field", message, &fix)
    }
}

fn field_of<'s>(shape: Shape<'s>, field: &'s str) -> Result<Option<Shape<'s>>, Unknown<'s>> {
    match shape.only_fields() {
        Some(known) if !known.contains_key(field) => {
            Err(Unknown { field, known: Box::new(known.keys().map(String::as_str)) })
        }
        _ => Ok(shape.field(field)),
    }
}

/// A list stands for its items.
fn follow_through_lists<'s>(
    mut shape: Option<Shape<'s>>,
    fields: impl Iterator<Item = &'s str>,
) -> Result<(), Unknown<'s>> {
    for field in fields {
        // A list may be its own item, by a reference.
        let Some(item) = successors(shape, |it| it.items()).take(MAX_NESTED_LISTS).last() else {
            break;
        };
        shape = field_of(item, field)?;
    }
    Ok(())
}

/// `None` for a node whose result is not known field by field.
fn result_of<'a>(node: &'a Node, workflow: &Workflow) -> Option<NodeResult<'a>> {
    let mut answered = IndexMap::new();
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
                let shape = schema.shape(&workflow.registry)?;
                answered = Some(shape).filter(|it| it.types() == ["object"])?.fields();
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
    Some(NodeResult { own: fields, answered })
}

fn results_of(parallel: &Parallel) -> Value {
    let status = json!({"type": "string", "enum": ["completed", "failed", "stopped"]});
    let fields =
        json!({"executionId": {}, "status": status, "output": {}, "omitted": {}, "error": {}});
    let one = closed(fields);
    let names = parallel.callees.iter().filter_map(|callee| callee.name.clone());
    match parallel.list {
        Some(_) => json!({"type": "array", "items": one}),
        None => {
            let each: Map<_, _> = names.map(|name| (name, one.clone())).collect();
            closed(each.into())
        }
    }
}

fn closed(fields: Value) -> Value {
    json!({"type": "object", "properties": fields, "additionalProperties": false})
}
