//! Reads what all nodes have, and the node types that steer a run.

use std::sync::Arc;

use indexmap::IndexMap;
use serde_json::Value;
use sha2::{Digest as _, Sha256};

use super::{
    field::{Field, Object, delay},
    guidance, holds, outline, parallel, routing, service_nodes,
};
use crate::{
    definition::{
        Action, Assignment, Connection, Digest, Directive, Gate, Guidance, HumanGate, Mapping,
        Node, Subgraph,
    },
    fault::Severity,
    path::{Dialect, Path},
    schema::AnswerSchema,
    template::Template,
    text::{clip, list, suggest},
    variables::Datum,
};

const RETRY_FIELDS: [&str; 3] = ["maxRetries", "retryMessage", "currentRetries"];
const STEERING_FIELDS: [&str; 7] =
    ["type", "condition", "cases", "expressions", "graphId", "inputMapping", "outputMapping"];
/// The fields of a parallel node that say who does its work and how fast, and not what it is.
const PACING_FIELDS: [&str; 2] = ["pool", "maxActive"];
/// The fields of a gate that can change without weakening it. Versions compare them one by one.
const GRADED_FIELDS: [&str; 6] =
    ["approvers", "quorum", "notStarter", "bypassable", "pollEvery", "expiresAfter"];

struct NodeType {
    name: &'static str,
    read: fn(&Object<'_>) -> Action,
    /// How serious a field is that the type does not have.
    unknown_field: Severity,
}

const fn strict(name: &'static str, read: fn(&Object<'_>) -> Action) -> NodeType {
    NodeType { name, read, unknown_field: Severity::Error }
}

const fn tolerant(name: &'static str, read: fn(&Object<'_>) -> Action) -> NodeType {
    NodeType { name, read, unknown_field: Severity::Warning }
}

const NODE_TYPES: [NodeType; 20] = [
    tolerant("start", start),
    tolerant("end", end),
    tolerant("agent-directive", agent_directive),
    tolerant("condition", routing::condition_node),
    strict("expression", routing::expression_node),
    strict("teleport", teleport),
    strict("subgraph", subgraph),
    strict("parallel", parallel::read),
    strict("lock", service_nodes::lock),
    strict("user-notification", service_nodes::user_notification),
    strict("telegram-notification", service_nodes::telegram_notification),
    strict("read-note", service_nodes::read_note),
    strict("write-note", service_nodes::write_note),
    strict("upsert-note", service_nodes::upsert_note),
    strict("read-run", service_nodes::read_run),
    strict("read-workflow", service_nodes::read_workflow),
    strict("materialize", service_nodes::materialize),
    strict("approval", holds::approval),
    strict("evidence", holds::evidence),
    strict("wait", holds::wait),
];

pub(super) fn read(field: &Field<'_>) -> Option<Node> {
    let mut node = field.object();
    let id: Arc<str> = node.required("id").filled_string().into();
    if !id.is_empty() {
        node.field.place = field.place.clone().in_node(Arc::clone(&id));
    }
    let node_type = node_type(&node.required("type"))?;
    let action = (node_type.read)(&node);
    let connections = match action {
        Action::End { .. } => node.optional("connections"),
        _ => Some(node.required("connections")),
    };
    let mut connections = connections.as_ref().map(self::connections).unwrap_or_default();
    let outline = outline::read_node(&node, &action, &mut connections);
    node.read("metadata", Field::object);
    // Only those that are there are asked for, so that no fix suggests the others.
    for key in RETRY_FIELDS.into_iter().filter(|key| node.has(key)) {
        node.read(key, warn_of_retry_field);
    }
    node.report_unknown_fields(node_type.unknown_field);
    let terms = digest(&node, |key| match action {
        Action::Hold(_) => is_content(key) && !GRADED_FIELDS.contains(&key),
        Action::Parallel(_) => is_content(key) && !PACING_FIELDS.contains(&key),
        Action::ReadFacts { .. } => is_content(key),
        _ => STEERING_FIELDS.contains(&key),
    });
    let (content, guarded) = (digest(&node, is_content), Default::default());
    Some(Node {
        id,
        place: node.field.place,
        action,
        connections,
        outline,
        terms,
        content,
        guarded,
    })
}

fn is_content(key: &str) -> bool {
    !["id", "metadata"].contains(&key)
        && !["connection", "progress"].iter().any(|prefix| key.starts_with(prefix))
}

fn digest(node: &Object<'_>, counts: impl Fn(&str) -> bool) -> Digest {
    let fields = node.fields.into_iter().flatten().filter(|(key, _)| counts(key));
    let mut fields: Value = fields.map(|(key, value)| (key, value.clone())).collect();
    fields.sort_all_objects();
    Sha256::digest(fields.to_string()).into()
}

fn node_type(field: &Field<'_>) -> Option<&'static NodeType> {
    let name = field.string();
    let found = NODE_TYPES.iter().find(|node_type| node_type.name == name);
    if found.is_none() && field.value?.is_string() {
        let names = NODE_TYPES.iter().map(|node_type| node_type.name);
        let advice = format!("Use one of: {}.", list(names.clone()));
        let shown = clip(name, 64);
        if name.contains('.') {
            let message = format!("The extension node type \"{shown}\" is not installed.");
            field.misshapen("extension-not-installed", &message, &advice);
        } else {
            let message = format!("\"{shown}\" is not a node type.");
            field.misshapen("unknown-node-type", &message, &suggest(name, names, &advice));
        }
    }
    found
}

fn connections(field: &Field<'_>) -> IndexMap<String, Connection> {
    let mut connections = IndexMap::new();
    for (output, target) in field.entries() {
        if output == "maxRetriesExceeded" {
            warn_of_retry_field(&target);
        } else {
            let target = target.located(target.string().to_owned());
            connections.insert(output.to_owned(), Connection { target, index: None, label: None });
        }
    }
    connections
}

fn warn_of_retry_field(field: &Field<'_>) {
    field.report(Severity::Warning, || {
        let message = format!(
            "{} has no effect: a refused answer can always be sent again.",
            field.place.name()
        );
        let fix = "Remove it. To bound a loop, count with an expression and test the count.";
        field.place.fault("retry-field", message, fix).on_key()
    });
}

fn start(node: &Object<'_>) -> Action {
    let mut initial_data = IndexMap::new();
    let mut add = |name: &str, field: &Field<'_>| {
        let datum = Datum::authored(field.value.cloned().unwrap_or_default());
        initial_data.insert(name.into(), field.located(datum));
    };
    let is_object = |field: &Field<'_>| field.value.is_some_and(Value::is_object);
    for (name, field) in node.read("initialData", Field::entries).unwrap_or_default() {
        if name != "variables" || !is_object(&field) {
            add(name, &field);
            continue;
        }
        for (name, mut variable) in field.entries() {
            if is_object(&variable) {
                let value = variable.object().present("value");
                variable.value = None;
                variable = value.unwrap_or(variable);
            }
            add(name, &variable);
        }
    }
    Action::Start { initial_data }
}

fn end(node: &Object<'_>) -> Action {
    let outcome = node.read("outcome", |outcome| outcome.one_of(&["completed", "failed"]));
    Action::End {
        final_output: node.list("finalOutput", |name| name.string().to_owned()),
        is_failure: outcome == Some("failed"),
    }
}

fn agent_directive(node: &Object<'_>) -> Action {
    Action::Directive(Box::new(Directive {
        routing: routing::of_directive(node),
        gate: node.read("humanGate", |field| field.closed_object(gate)),
        ..directive(node, guidance::of_node(node))
    }))
}

fn teleport(node: &Object<'_>) -> Action {
    let hint = Some(node.required("hint").filled_string().to_owned());
    Action::Directive(Box::new(Directive { hint, ..directive(node, None) }))
}

fn directive(node: &Object<'_>, guidance: Option<Guidance>) -> Directive {
    Directive {
        text: node.required("directive").template(),
        completion_condition: node
            .read("completionCondition", Field::template)
            .unwrap_or_else(|| node.field.located(Template::parse(""))),
        schema: answer_schema(node, guidance.as_ref()),
        hint: None,
        routing: Default::default(),
        gate: None,
        guidance,
        assignment: assignment(node),
    }
}

pub(super) fn pool(name: &Field<'_>) -> String {
    let is_name = |text: &str| {
        let is_allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
        (1..=40).contains(&text.len())
            && text.chars().all(is_allowed)
            && text.trim_matches('-') == text
    };
    let expected = "a pool's name: up to 40 lowercase letters, digits and inner hyphens";
    name.string_that(is_name, expected).to_owned()
}

fn assignment(node: &Object<'_>) -> Assignment {
    Assignment {
        pool: node.read("pool", pool),
        not_by: node.list("notBy", Field::name),
        fresh_agent: node.read("freshAgent", Field::boolean).unwrap_or_default(),
    }
}

/// A node with outcomes has a schema, even if it writes none.
fn answer_schema(node: &Object<'_>, guidance: Option<&Guidance>) -> Option<AnswerSchema> {
    let schema = node.read("inputSchema", Field::object);
    let written = schema.as_ref().and_then(|schema| schema.fields).cloned().unwrap_or_default();
    if schema.is_none() && guidance.is_none_or(|guidance| guidance.outcomes.is_empty()) {
        return None;
    }
    let global_inputs =
        schema.map(|schema| schema.list("globalInputs", |name| name.located(name.string().into())));
    let place = node.field.place.at("inputSchema");
    Some(AnswerSchema::new(place, written, global_inputs.unwrap_or_default(), |written| {
        guidance.into_iter().for_each(|guidance| guidance::ask_for_outcome(written, guidance));
    }))
}

fn gate(gate: &Object<'_>) -> Gate {
    let remind_after = gate.read("remindAfter", delay);
    let settings = HumanGate {
        label: gate.read("label", |label| label.filled_string().to_owned()),
        notify: gate.read("notify", |mode| mode.one_of(&["auto", "off"])) != Some("off"),
        remind_after: remind_after.flatten(),
    };
    let answer = |(label, fields): (&str, Field<'_>)| {
        fields.ensure(!label.trim().is_empty(), "under the words for its button");
        (label.to_owned(), fields.object().fields.cloned().unwrap_or_default())
    };
    let answers = gate.read("answers", Field::entries).unwrap_or_default();
    Gate {
        when: gate.read("when", routing::condition),
        message: gate.read("message", Field::template),
        answers: answers.into_iter().map(answer).collect(),
        comment: gate.read("comment", |name| name.filled_string().to_owned()),
        settings,
    }
}

fn subgraph(node: &Object<'_>) -> Action {
    Action::Subgraph(Subgraph {
        graph_id: node.required("graphId").name(),
        inputs: mappings(node, "inputMapping"),
        outputs: mappings(node, "outputMapping"),
    })
}

pub(super) fn mappings(node: &Object<'_>, key: &'static str) -> Vec<Mapping> {
    let entries = node.read(key, Field::entries).unwrap_or_default();
    let mapping = |(from, to): &(&str, Field<'_>)| Mapping {
        from: Path::split(from, Dialect::Mapping),
        to: Path::split(to.filled_string(), Dialect::Mapping),
    };
    entries.iter().map(mapping).collect()
}
