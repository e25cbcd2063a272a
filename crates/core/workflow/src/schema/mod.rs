//! JSON Schema draft 7, set up for schemas and values that nobody vouches for.

mod answer;
mod context_rules;
mod cost;
mod covers;
mod explain;
mod pattern;
mod structure;

use clew_json::{Node, js};
use clew_schema::Validator;
use serde_json::Value;

pub use answer::ShownSchema;
pub(crate) use answer::{AnswerSchema, check_empty_answer};
pub(crate) use cost::{may_be_costly, pattern_atoms};
pub(crate) use covers::Covers;
pub(crate) use structure::{InvalidSchema, lint};

use self::{cost::Visits, explain::MAX_ERRORS};
use crate::text::clip;

/// The most that checking one value may cost.
const MAX_CHECK_COST: usize = 5_000_000;
const USUAL_COST_PER_BYTE: usize = 16;
/// References and alternatives multiply the search for errors, so it is made only up to this cost.
const MAX_EXHAUSTIVE_COST: usize = 100_000;
const MAX_ERROR_CHARS: usize = 400;

#[derive(Debug)]
pub(crate) struct Schema {
    source: Value,
    validator: Validator,
    patterns: pattern::Originals,
}

impl Schema {
    pub(crate) fn compile(mut schema: Value) -> Result<Self, InvalidSchema> {
        structure::check_references(&schema)?;
        drop_draft_markers(&mut schema);
        let patterns = pattern::rewrite_all(&mut schema);
        let validator = clew_schema::compile(&schema).map_err(|error| InvalidSchema {
            keys: error.instance_path().segments().map(|key| key.to_string()).collect(),
            message: explain::schema_error(&error, &patterns),
        })?;
        Ok(Self { source: schema, validator, patterns })
    }

    /// What is wrong with `value`, which messages call `name`. An answer has no name.
    pub(crate) fn errors(&self, name: &str, value: Node<'_>) -> Vec<String> {
        let subject = if name.is_empty() { "input" } else { name };
        if !self.is_affordable(value) {
            return vec![format!(
                "{subject}: passes the limit of what its schema can check. Send less."
            )];
        }
        if self.validator.is_valid(value) {
            return Vec::new();
        }
        let can_say_where = structure::is_plain(&self.source)
            || cost::of_check(&self.source, value, Visits::EveryTime, MAX_EXHAUSTIVE_COST)
                .is_some();
        let errors = if can_say_where {
            clew_schema::first_errors(&self.validator, value)
        } else {
            Vec::new()
        };
        if errors.is_empty() {
            let fix = "Compare it with the schema, or send less.";
            return vec![format!(
                "{subject}: does not fit its schema, and is too large to say where. {fix}"
            )];
        }
        abridge(errors.iter().flat_map(|it| explain::value_error(name, value, it, &self.patterns)))
    }

    /// Working out the exact cost takes memory for each array and object, which few schemas need.
    fn is_affordable(&self, value: Node<'_>) -> bool {
        let usual = (USUAL_COST_PER_BYTE * js::size(value)).min(MAX_CHECK_COST);
        cost::of_check(&self.source, value, Visits::EveryTime, usual).is_some()
            || self.cost(value).is_some()
    }

    /// The work of checking `value`, unless it is over the limit and the check will not be made.
    pub(crate) fn cost(&self, value: Node<'_>) -> Option<usize> {
        cost::of_check(&self.source, value, Visits::Once, MAX_CHECK_COST)
    }
}

/// Keeps a list of errors short, without repeats.
pub(crate) fn abridge(errors: impl IntoIterator<Item = String>) -> Vec<String> {
    let mut kept = Vec::new();
    for error in errors {
        let error = clip(&error, MAX_ERROR_CHARS).into_owned();
        if kept.len() == MAX_ERRORS {
            kept.push("There may be more errors. Fix these first.".to_owned());
            break;
        } else if !kept.contains(&error) {
            kept.push(error);
        }
    }
    kept
}

/// Every schema is read as draft 7, whichever draft it names.
fn drop_draft_markers(schema: &mut Value) {
    match schema {
        Value::Object(fields) => {
            fields.retain(|key, value| key != "$schema" || !value.is_string());
            fields.values_mut().for_each(drop_draft_markers);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_draft_markers),
        _ => {}
    }
}
