//! The schema of a directive's answer: the one that is shown, and the stricter one enforced.

use std::{
    collections::HashSet,
    sync::{Arc, OnceLock},
};

use clew_json::{Json, Node};
use indexmap::IndexSet;
use serde::de::IgnoredAny;
use serde_json::{Map, Value, json};

use super::{
    InvalidSchema, Linked, Schema, Shape, abridge,
    context_rules::ContextRules,
    explain,
    lift::lift,
    link::Answer,
    references::{REFERENCES, own_address},
    shape::wanted_of,
    structure::has_reference,
};
use crate::{
    definition::Registry,
    fault::{Located, Place},
    scope::Scope,
};

const MAX_EXPECTED_FIELDS: usize = 100;
const COMBINERS: [&str; 3] = ["allOf", "anyOf", "oneOf"];
const LATEST_DRAFT: &str = "https://json-schema.org/draft/2020-12/schema";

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
    /// As written, less `globalInputs`, with an outcome's fields, and with a root `$ref` replaced by
    /// its target.
    pub(crate) written: Value,
    /// What faults point into, if `written` has another layout.
    authored: Option<Value>,
    pub(crate) global_inputs: Vec<Located<Arc<str>>>,
    /// Those that `written` has for an outcome.
    outcome_fields: Vec<String>,
    /// Whether the root leaves it to its parts to list the fields, as a union does.
    is_composed: bool,
    own_fields: Arc<IndexSet<String>>,
    shown: OnceLock<Arc<ShownSchema>>,
    linked: OnceLock<Result<Arc<Linked>, InvalidSchema>>,
    enforced: OnceLock<Result<Enforced, InvalidSchema>>,
}

#[derive(Debug)]
pub(crate) struct Enforced {
    shown: Arc<ShownSchema>,
    own_fields: Arc<IndexSet<String>>,
    schema: Schema,
    context_rules: ContextRules,
}

impl AnswerSchema {
    pub(crate) fn new(
        place: Place,
        mut written: Map<String, Value>,
        global_inputs: Vec<Located<Arc<str>>>,
        add_outcome: impl FnOnce(&mut Map<String, Value>),
    ) -> Self {
        written.shift_remove("globalInputs");
        let mut written = Value::Object(written);
        let authored = lift(&written).map(|lifted| std::mem::replace(&mut written, lifted));
        let is_composed = is_composed(&written);
        let names = |schema: &Value| -> IndexSet<String> {
            properties(schema).into_iter().flat_map(Map::keys).cloned().collect()
        };
        let listed = names(&written);
        written.as_object_mut().map(add_outcome);
        let mut own_fields = names(&written);
        let outcome_fields = own_fields.difference(&listed).cloned().collect();
        if is_composed && let Ok(linked) = Linked::of(&written, None) {
            // A part may say more of a global, which does not make that its own field.
            let globals: HashSet<_> = global_inputs.iter().map(|name| &*name.item).collect();
            let fields = linked.shape().fields().into_keys();
            own_fields.extend(fields.filter(|name| !globals.contains(name)).map(Into::into));
        }
        Self {
            place,
            written,
            authored,
            global_inputs,
            outcome_fields,
            is_composed,
            own_fields: own_fields.into(),
            shown: OnceLock::new(),
            linked: OnceLock::new(),
            enforced: OnceLock::new(),
        }
    }

    /// The schema with its parts where the definition has them.
    pub(crate) fn authored(&self) -> &Value {
        self.authored.as_ref().unwrap_or(&self.written)
    }

    /// The fields that the schema itself declares, without the globals.
    pub(crate) fn own_fields(&self) -> impl Iterator<Item = &str> {
        self.own_fields.iter().map(String::as_str)
    }

    pub(crate) fn has_own_field(&self, name: &str) -> bool {
        self.own_fields.contains(name)
    }

    pub(crate) fn shown(&self, registry: &Registry) -> &Arc<ShownSchema> {
        self.shown.get_or_init(|| {
            let mut schema = self.written.as_object().cloned().unwrap_or_default();
            for (index, name) in self.global_inputs.iter().enumerate() {
                if let Value::Object(fields) = schema.entry("properties").or_insert(json!({})) {
                    let entry = || registry.get(name).map_or(json!({}), |g| embed(&g.entry, index));
                    fields.entry(&*name.item).or_insert_with(entry);
                }
            }
            if !schema.contains_key("type") && !self.has_parts_of_other_types() {
                schema.insert("type".into(), "object".into());
            }
            let value = Value::Object(schema);
            Arc::new(ShownSchema { text: value.to_string().into(), value })
        })
    }

    fn has_parts_of_other_types(&self) -> bool {
        let has_others = |linked: Linked| linked.shape().types().iter().any(|it| *it != "object");
        self.is_composed && Linked::of(&self.written, None).is_ok_and(has_others)
    }

    fn linked(&self, registry: &Registry) -> Result<&Arc<Linked>, &InvalidSchema> {
        let link = || {
            let globals = self.global_inputs.iter().map(|name| &*name.item);
            let added = globals.clone().chain(self.outcome_fields.iter().map(String::as_str));
            let answer = Answer { is_composed: self.is_composed, added: &added.collect() };
            // A global keeps its own draft, whichever the answer declares.
            let mut schema = self.shown(registry).value.clone();
            for name in globals {
                let entry = schema.get_mut("properties").and_then(|all| all.get_mut(name));
                if let Some(Value::Object(entry)) = entry {
                    entry.entry("$schema").or_insert(LATEST_DRAFT.into());
                }
            }
            Linked::of(&schema, Some(answer)).map(Arc::new)
        };
        self.linked.get_or_init(link).as_ref()
    }

    /// Of the enforced schema, without compiling that. `None` if it is invalid.
    pub(crate) fn shape(&self, registry: &Registry) -> Option<Shape<'_>> {
        Some(self.linked(registry).ok()?.shape())
    }

    pub(crate) fn enforced(&self, registry: &Registry) -> Result<&Enforced, &InvalidSchema> {
        let compile = || {
            let shown = Arc::clone(self.shown(registry));
            let context_rules = ContextRules::read(&shown.value)?;
            let linked = self.linked(registry).cloned().map_err(Clone::clone);
            let schema = linked.and_then(Schema::compile).map_err(|it| self.locate(it))?;
            Ok(Enforced { shown, own_fields: Arc::clone(&self.own_fields), schema, context_rules })
        };
        self.enforced.get_or_init(compile).as_ref()
    }

    /// The same fault with the keys that lead to it in the definition, if it is there too.
    fn locate(&self, invalid: InvalidSchema) -> InvalidSchema {
        Schema::of(self.authored()).err().unwrap_or(invalid)
    }

    /// Whether text that holds `decoded` is meant as it stands: the answer may be a string, or the
    /// text would go into a `value` field that may.
    pub(crate) fn takes_text(&self, decoded: Node<'_>, registry: &Registry) -> bool {
        let Some(root) = self.shape(registry) else { return false };
        let is_string = |shape: Shape<'_>| shape.types().contains(&"string");
        let is_declared = |name: &str| root.field(name).is_some() || self.has_own_field(name);
        let is_no_answer = match decoded {
            Node::Null | Node::String(_) => false,
            Node::Object(fields) => {
                !fields.is_empty() && !fields.iter().any(|(name, _)| is_declared(name))
            }
            _ => true,
        };
        is_string(root) || (root.field("value").is_some_and(is_string) && is_no_answer)
    }
}

fn is_composed(schema: &Value) -> bool {
    let has = |keyword: &str| schema.get(keyword).is_some();
    REFERENCES.into_iter().any(has)
        || has("unevaluatedProperties")
        || (!has("properties") && COMBINERS.into_iter().any(has))
}

/// A global's entry as a part of another schema. With an `$id`, its references stay its own.
fn embed(entry: &Value, index: usize) -> Value {
    let mut entry = entry.clone();
    if has_reference(&entry)
        && own_address(&entry).is_none()
        && let Value::Object(keywords) = &mut entry
    {
        keywords.insert("$id".into(), format!("global-{index}/").into());
    }
    entry
}

impl Enforced {
    /// The answer as it is stored, or what is wrong with it.
    pub(crate) fn check(&self, input: Json, scope: &Scope<'_>) -> Result<Json, Vec<String>> {
        let answer =
            if input.node().is_null() { Json::empty_object() } else { self.unquote(input) };
        let mut errors = self.errors(answer.node(), scope);
        if errors.is_empty() {
            return Ok(answer);
        }
        errors.extend(answer.node().as_str().and_then(why_no_json));
        if !answer.node().is_scalar() || !self.declares("value") {
            return Err(errors);
        }
        let wrapped = Json::object([("value", answer)]);
        let errors = self.errors(wrapped.node(), scope);
        if errors.is_empty() { Ok(wrapped) } else { Err(errors) }
    }

    /// One line for each field of the answer.
    pub(crate) fn expected(&self) -> Vec<String> {
        let root = self.schema.linked.shape();
        if !root.types().contains(&"object") {
            return vec![explain::expected_field("input", wanted_of(&[root], true))];
        }
        let fields = root.asked_fields().filter(|(name, ..)| self.declares(name));
        let line = |(name, shapes, is_required): (_, Vec<_>, _)| {
            explain::expected_field(name, wanted_of(&shapes, is_required))
        };
        fields.take(MAX_EXPECTED_FIELDS).map(line).collect()
    }

    /// Some clients send `8` as `"8"`. A whole answer like that is decoded if no text can fit.
    fn unquote(&self, input: Json) -> Json {
        let Node::String(text) = input.node() else { return input };
        let root = self.schema.linked.shape();
        let takes_text = |shape: Shape<'_>| {
            let types = shape.types();
            types.is_empty() || types.contains(&"string")
        };
        if takes_text(root) || root.field("value").is_some_and(takes_text) {
            return input;
        }
        let decoded = text.parse().map(Value::Number).ok();
        let decoded = decoded.or_else(|| text.parse().map(Value::Bool).ok());
        decoded.map_or(input, Json::from)
    }

    fn declares(&self, field: &str) -> bool {
        self.own_fields.contains(field)
            || properties(&self.shown.value).is_some_and(|fields| fields.contains_key(field))
    }

    fn errors(&self, answer: Node<'_>, scope: &Scope<'_>) -> Vec<String> {
        // An undeclared top-level key is refused even where the schema lets it through.
        let keys = answer.fields().map(|(key, _)| key);
        let undeclared = keys.filter(|key| !self.declares(key)).map(explain::undeclared);
        let errors = abridge(self.schema.errors("", answer).into_iter().chain(undeclared));
        if errors.is_empty() { abridge(self.context_rules.errors(answer, scope)) } else { errors }
    }
}

/// For a text that seems to have been meant as JSON.
fn why_no_json(text: &str) -> Option<String> {
    let json = text.get(text.find('{')?..)?;
    let cause = match serde_json::from_str::<IgnoredAny>(json) {
        Err(error) if text.trim_start().starts_with('{') => error.to_string(),
        _ => "there is other text around it".into(),
    };
    Some(format!(
        "input: this text was not read as JSON: {cause}. Send the object itself, with each backslash \
         in a string doubled."
    ))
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
