//! Reads roles, outcomes, inputs, limits and prompt overrides.

use serde_json::{Map, Value, json};

use super::field::{Field, Object, delay};
use crate::{
    definition::{Guidance, Input, Limits, OK, OnLimit, Override, Tuning},
    text::is_key,
};

const NODE_FIELDS: [&str; 13] = [
    "role",
    "outcomes",
    "inputs",
    "skills",
    "diffField",
    "limits",
    "maxRepairs",
    "onLimit",
    "reasoningEffort",
    "models",
    "prompts",
    "budget",
    "knowledge",
];
const MAX_LISTED: usize = 20;
const MAX_TEXT_BYTES: usize = 16_000;

/// `None` for a node that has none of the fields.
pub(super) fn of_node(node: &Object<'_>) -> Option<Guidance> {
    let few = |key| node.read(key, |list| list.items_within(0..=MAX_LISTED)).unwrap_or_default();
    let words = |key| few(key).iter().map(|word| word.filled_string().to_owned()).collect();
    let effort = |field: &Field<'_>| field.one_of(&["none", "low", "medium", "high"]).to_owned();
    let mut outcomes: Vec<_> = few("outcomes").iter().map(Field::name).collect();
    outcomes.retain(|outcome| outcome.as_str() != OK);
    let guidance = Guidance {
        role: node.read("role", |role| role.string_that(is_key, "a role's id").to_owned()),
        outcomes,
        inputs: few("inputs").iter().map(|input| input.closed_object(self::input)).collect(),
        skills: words("skills"),
        diff_field: node.read("diffField", |field| field.filled_string().to_owned()),
        limits: node.read("limits", |field| field.closed_object(limits)),
        max_repairs: node.read("maxRepairs", |count| count.integer(0..=100)),
        on_limit: match node.read("onLimit", |mode| mode.one_of(&["finish", "ask"])) {
            Some("ask") => OnLimit::Ask,
            _ => OnLimit::Finish,
        },
        reasoning_effort: node.read("reasoningEffort", effort),
        models: words("models"),
        tuning: tuning(node),
    };
    NODE_FIELDS.iter().any(|key| node.has(key)).then_some(guidance)
}

/// A role's instructions are an override of the block `role.ID`.
pub(super) fn of_workflow(top: &Object<'_>) -> Tuning {
    let mut tuning = tuning(top);
    for (id, role) in top.read("roles", Field::entries).unwrap_or_default() {
        role.ensure(is_key(id), "named with letters, digits, _ and -");
        let replace = role.closed_object(|role| role.read("instructions", text)).flatten();
        tuning.prompts.entry(format!("role.{id}")).or_default().replace = replace;
    }
    tuning
}

/// Adds the fields in which an answer gives its outcome.
pub(super) fn ask_for_outcome(schema: &mut Map<String, Value>, guidance: &Guidance) {
    if guidance.outcomes.is_empty() {
        return;
    }
    schema.entry("type").or_insert("object".into());
    if let Value::Object(fields) = schema.entry("properties").or_insert(json!({})) {
        let outcomes: Vec<_> = [OK].into_iter().chain(guidance.outcomes()).collect();
        let text = |limit: u32| json!({"type": "string", "minLength": 1, "maxLength": limit});
        let reason = json!({
            "type": "object",
            "properties": {"kind": text(60), "summary": text(500)},
            "required": ["kind", "summary"],
        });
        fields.insert("outcome".into(), json!({"type": "string", "enum": outcomes}));
        fields.insert("reasons".into(), json!({"type": "array", "maxItems": 20, "items": reason}));
    }
    if let Value::Array(required) = schema.entry("required").or_insert(json!([]))
        && !required.contains(&"outcome".into())
    {
        required.push("outcome".into());
    }
}

fn input(input: &Object<'_>) -> Input {
    Input {
        from: input.required("from").name(),
        is_by_reference: input.read("mode", |mode| mode.one_of(&["full", "ref"])) == Some("ref"),
    }
}

fn limits(limits: &Object<'_>) -> Limits {
    let count = |key| limits.read(key, |count| count.integer(1..=1_000_000));
    Limits {
        max_server_calls: count("maxServerCalls"),
        max_visits: limits.read("maxVisits", |most| match most.value.and_then(|it| it.as_str()) {
            Some(_) => {
                most.one_of(&["unlimited"]);
                Limits::UNLIMITED
            }
            None => most.integer(1..=1_000_000),
        }),
        max_duration: limits.read("maxDuration", delay).flatten(),
        max_tool_calls: count("maxToolCalls"),
        max_model_calls: count("maxModelCalls"),
    }
}

fn tuning(owner: &Object<'_>) -> Tuning {
    let mut tuning = Tuning::default();
    for (id, field) in owner.read("prompts", Field::entries).unwrap_or_default() {
        let change = field.closed_object(|change| Override {
            replace: change.read("replace", text).flatten(),
            append: change.read("append", text).flatten(),
            disabled: change.read("disabled", Field::boolean).unwrap_or_default(),
        });
        match change.objection(id) {
            Some(why) => field.error("invalid-override", &why, "Correct it, or remove it."),
            None => drop(tuning.prompts.insert(id.to_owned(), change)),
        }
    }
    owner.read("budget", |budget| {
        budget.closed_object(|budget| {
            tuning.step_bytes = budget.read("stepBytes", |bytes| bytes.integer(1_000..=1_000_000));
        });
    });
    owner.read("knowledge", |knowledge| {
        knowledge.closed_object(|knowledge| {
            tuning.max_skills = knowledge.read("maxSkills", |count| count.integer(0..=20));
            tuning.rank_above = knowledge.read("rankAbove", |count| count.integer(0..=10_000));
            tuning.split = knowledge.read("split", |field| field.closed_object(split));
        });
    });
    tuning
}

fn split(split: &Object<'_>) -> [f64; 3] {
    ["skills", "standards", "docs"].map(|key| {
        let field = split.required(key);
        let share = field.value.and_then(Value::as_f64).filter(|n| (0.0..=1.0).contains(n));
        field.ensure(share.is_some(), "a number from 0 to 1");
        share.unwrap_or_default()
    })
}

/// `None` if it is blank, so that it falls through to the next level.
fn text(field: &Field<'_>) -> Option<String> {
    let text = field.string_that(|text| text.len() <= MAX_TEXT_BYTES, "at most 16,000 bytes");
    Some(text.trim().to_owned()).filter(|text| !text.is_empty())
}
