//! The schema of a directive's answer: the one that is shown, and the stricter one enforced.

use std::sync::{Arc, OnceLock};

use clew_json::{Json, Node};
use serde_json::{Map, Value, json};

use super::{InvalidSchema, Schema, abridge, context_rules::ContextRules, explain};
use crate::{
    definition::Registry,
    fault::{Located, Place},
    scope::Scope,
};

const MAX_EXPECTED_FIELDS: usize = 100;

/// The schema that an agent sees.
#[derive(Debug, PartialEq, Eq)]
pub struct ShownSchema {
    pub value: Value,
    /// `value` as JSON on one line, since an agent pays for each space.
    pub text: Arc<str>,
}

/// A node's `inputSchema`. Its derived forms are built when a run first needs them.
#[derive(Debug)]
pub(crate) struct AnswerSchema {
    pub(crate) place: Place,
    /// As written, less `globalInputs`.
    pub(crate) written: Value,
    pub(crate) global_inputs: Vec<Located<Arc<str>>>,
    shown: OnceLock<Arc<ShownSchema>>,
    enforced: OnceLock<Result<Enforced, InvalidSchema>>,
}

#[derive(Debug)]
pub(crate) struct Enforced {
    shown: Arc<ShownSchema>,
    schema: Schema,
    context_rules: ContextRules,
}

impl AnswerSchema {
    pub(crate) fn new(
        place: Place,
        mut written: Map<String, Value>,
        global_inputs: Vec<Located<Arc<str>>>,
    ) -> Self {
        written.shift_remove("globalInputs");
        let written = written.into();
        Self { place, written, global_inputs, shown: OnceLock::new(), enforced: OnceLock::new() }
    }

    /// The fields that the schema itself declares, without the globals.
    pub(crate) fn own_fields(&self) -> impl Iterator<Item = &str> {
        properties(&self.written).into_iter().flatten().map(|(name, _)| name.as_str())
    }

    pub(crate) fn has_own_field(&self, name: &str) -> bool {
        properties(&self.written).is_some_and(|fields| fields.contains_key(name))
    }

    pub(crate) fn shown(&self, registry: &Registry) -> &Arc<ShownSchema> {
        self.shown.get_or_init(|| {
            let mut schema = self.written.as_object().cloned().unwrap_or_default();
            for name in &self.global_inputs {
                if let Value::Object(fields) = schema.entry("properties").or_insert(json!({})) {
                    let entry = || registry.get(name).map_or(json!({}), |g| g.entry.clone());
                    fields.entry(&*name.item).or_insert_with(entry);
                }
            }
            schema.entry("type").or_insert("object".into());
            let value = Value::Object(schema);
            Arc::new(ShownSchema { text: value.to_string().into(), value })
        })
    }

    pub(crate) fn enforced(&self, registry: &Registry) -> Result<&Enforced, &InvalidSchema> {
        let compile = || {
            let shown = Arc::clone(self.shown(registry));
            let mut closed = shown.value.clone();
            close_objects(&mut closed);
            let context_rules = ContextRules::read(&closed)?;
            Ok(Enforced { shown, schema: Schema::compile(closed)?, context_rules })
        };
        self.enforced.get_or_init(compile).as_ref()
    }
}

impl Enforced {
    /// The answer as it is stored, or what is wrong with it.
    pub(crate) fn check(&self, input: Json, scope: &Scope<'_>) -> Result<Json, Vec<String>> {
        let answer =
            if input.node().is_null() { Json::empty_object() } else { self.unquote(input) };
        let errors = self.errors(answer.node(), scope);
        if errors.is_empty() {
            return Ok(answer);
        }
        if !answer.node().is_scalar() || !self.declares("value") {
            return Err(errors);
        }
        let wrapped = Json::object([("value", answer)]);
        let errors = self.errors(wrapped.node(), scope);
        if errors.is_empty() { Ok(wrapped) } else { Err(errors) }
    }

    /// One line for each field of the answer.
    pub(crate) fn expected(&self) -> Vec<String> {
        let schema = &self.shown.value;
        if !has_type(schema, "object") {
            return vec![explain::expected_field("input", schema, true)];
        }
        let required = schema.get("required").and_then(Value::as_array);
        let fields = properties(schema).into_iter().flatten().take(MAX_EXPECTED_FIELDS);
        fields
            .map(|(name, field)| {
                let is_required = required.into_iter().flatten().any(|listed| listed == name);
                explain::expected_field(name, field, is_required)
            })
            .collect()
    }

    /// Some clients send `8` as `"8"`. A whole answer like that is decoded if no text can fit.
    fn unquote(&self, input: Json) -> Json {
        let Node::String(text) = input.node() else { return input };
        let root = &self.shown.value;
        let wrapped = properties(root).and_then(|fields| fields.get("value"));
        let takes_text =
            |schema: &Value| schema.get("type").is_none() || has_type(schema, "string");
        if takes_text(root) || wrapped.is_some_and(takes_text) {
            return input;
        }
        let decoded = text.parse().map(Value::Number).ok();
        let decoded = decoded.or_else(|| text.parse().map(Value::Bool).ok());
        decoded.map_or(input, Json::from)
    }

    fn declares(&self, field: &str) -> bool {
        properties(&self.shown.value).is_some_and(|fields| fields.contains_key(field))
    }

    fn errors(&self, answer: Node<'_>, scope: &Scope<'_>) -> Vec<String> {
        // An undeclared top-level key is refused even where the schema lets it through.
        let keys = answer.fields().map(|(key, _)| key);
        let undeclared = keys.filter(|key| !self.declares(key)).map(explain::undeclared);
        let errors = abridge(self.schema.errors("", answer).into_iter().chain(undeclared));
        if errors.is_empty() { abridge(self.context_rules.errors(answer, scope)) } else { errors }
    }
}

/// The check for a node that has no schema.
pub(crate) fn check_empty_answer(input: Node<'_>) -> Result<Json, Vec<String>> {
    if input.is_null() || input.as_object().is_some_and(|fields| fields.is_empty()) {
        Ok(Json::empty_object())
    } else {
        Err(vec!["input: must be empty, since this step takes no data. Send {}.".to_owned()])
    }
}

fn properties(schema: &Value) -> Option<&Map<String, Value>> {
    schema.get("properties")?.as_object()
}

fn has_type(schema: &Value, wanted: &str) -> bool {
    match schema.get("type") {
        Some(Value::Array(types)) => types.iter().any(|name| name == wanted),
        name => name.is_some_and(|name| name == wanted),
    }
}

/// Forbids unlisted properties in each object that lists some and does not say otherwise.
fn close_objects(schema: &mut Value) {
    let is_listed_object = has_type(schema, "object") && properties(schema).is_some();
    let Value::Object(keywords) = schema else { return };
    if is_listed_object {
        keywords.entry("additionalProperties").or_insert(false.into());
    }
    if let Some(Value::Object(fields)) = keywords.get_mut("properties") {
        fields.values_mut().for_each(close_objects);
    }
    if let Some(items) = keywords.get_mut("items") {
        close_objects(items);
    }
}
