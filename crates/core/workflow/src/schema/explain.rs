//! Words schema errors so that each names a field and says what to do about it.

use clew_json::{Node, js};
use jsonschema::{
    ValidationError,
    error::{TypeKind, ValidationErrorKind as Kind},
    paths::LocationSegment,
};
use serde_json::Value;

use super::pattern::Originals;
use crate::text::clip;

const MAX_QUOTED_CHARS: usize = 240;

pub(super) fn schema_error(error: &ValidationError<'_>, patterns: &Originals) -> String {
    let written = quote(error.instance());
    match error.instance_path().segments().last() {
        Some(LocationSegment::Property(keyword)) if keyword == "type" => format!(
            "{written} is not a type (string, number, integer, boolean, object, array or null)"
        ),
        Some(LocationSegment::Property(keyword)) if keyword == "pattern" => {
            let pattern = error.instance().as_str().map(|text| quote(&patterns.of(text).into()));
            error.masked_with(pattern.unwrap_or(written)).to_string()
        }
        _ => error.masked_with(written).to_string(),
    }
}

/// One message for each field that the error is about.
pub(super) fn value_error(
    name: &str,
    whole: Node<'_>,
    error: &ValidationError<'_>,
    patterns: &Originals,
) -> Vec<String> {
    let (path, value) = locate(name, whole, error.instance_path().as_str());
    match error.kind() {
        Kind::AdditionalProperties { unexpected } => unexpected
            .iter()
            .take(MAX_ERRORS + 1)
            .map(|key| undeclared(&join(&path, key)))
            .collect(),
        Kind::Required { property } => {
            vec![format!(
                "{}: is required. Add it.",
                join(&path, property.as_str().unwrap_or_default())
            )]
        }
        _ if path.is_empty() => vec![format!("input: {}.", demand(value, error, patterns))],
        _ => vec![format!("{path}: {}.", demand(value, error, patterns))],
    }
}

/// What a JSON pointer leads to, and its name in a message. Only the value tells an index from a key.
fn locate<'a>(name: &str, whole: Node<'a>, pointer: &str) -> (String, Node<'a>) {
    pointer.split('/').skip(1).fold((name.to_owned(), whole), |(path, value), step| {
        let step = step.replace("~1", "/").replace("~0", "~");
        let (path, part) = match value {
            Node::Array(items) => {
                (format!("{path}[{step}]"), step.parse().ok().and_then(|index| items.get(index)))
            }
            _ => (join(&path, &step), value.get(&step)),
        };
        (path, part.unwrap_or_default())
    })
}

pub(super) fn undeclared(field: &str) -> String {
    format!("{}: is not an expected field. Remove it.", clip(field, MAX_QUOTED_CHARS))
}

fn join(path: &str, key: &str) -> String {
    if path.is_empty() { key.to_owned() } else { format!("{path}.{key}") }
}

fn quote(value: &Value) -> String {
    clip(&value.to_string(), MAX_QUOTED_CHARS).into_owned()
}

fn demand(value: Node<'_>, error: &ValidationError<'_>, patterns: &Originals) -> String {
    let length = || value.as_str().map_or(0, |text| text.chars().count());
    let count = value.as_array().map_or(0, |items| items.len());
    match error.kind() {
        Kind::Type { kind } => {
            let types: Vec<_> = match kind {
                TypeKind::Single(one) => vec![one.to_string()],
                TypeKind::Multiple(set) => set.iter().map(|one| one.to_string()).collect(),
            };
            format!("must be of type {}, and is {}", types.join(" or "), js::kind(value))
        }
        Kind::Enum { options } => format!("must be one of {}", quote(options)),
        Kind::Constant { expected_value } => format!("must be {}", quote(expected_value)),
        Kind::MinLength { limit } => {
            format!("needs at least {limit} characters, and has {}", length())
        }
        Kind::MaxLength { limit } => {
            format!("may have at most {limit} characters, and has {}", length())
        }
        Kind::MinItems { limit } => format!("needs at least {limit} items, and has {count}"),
        Kind::MaxItems { limit } => format!("may have at most {limit} items, and has {count}"),
        Kind::AdditionalItems { limit } => {
            format!("may have at most {limit} items, and has {count}")
        }
        Kind::Minimum { limit } => format!("must be at least {limit}"),
        Kind::Maximum { limit } => format!("must be at most {limit}"),
        Kind::ExclusiveMinimum { limit } => format!("must be greater than {limit}"),
        Kind::ExclusiveMaximum { limit } => format!("must be less than {limit}"),
        Kind::Pattern { pattern } => format!("must match the pattern {}", patterns.of(pattern)),
        Kind::BacktrackLimitExceeded { .. } => "reached the backtracking limit of its pattern. \
                                                Send a shorter or simpler text"
            .to_owned(),
        Kind::UniqueItems => "must not repeat an item".to_owned(),
        Kind::AnyOf { .. } | Kind::OneOfNotValid { .. } => {
            "must fit one of the schema's alternatives, and fits none".to_owned()
        }
        Kind::Custom { message, .. } => message.clone(),
        _ => error.masked_with("the value").to_string(),
    }
}

/// One line about a field of an answer, such as `score (number, required): How sure you are`.
pub(super) fn expected_field(name: &str, schema: &Value, is_required: bool) -> String {
    let mut traits = vec![match schema.get("type") {
        Some(types) => js::of_tree(types, |types| js::to_text(types).replace(',', " or ")),
        None => "any type".to_owned(),
    }];
    traits.push(if is_required { "required" } else { "optional" }.to_owned());
    traits.extend(schema.get("enum").map(|options| format!("one of {}", quote(options))));
    let heading = format!("{} ({})", clip(name, MAX_QUOTED_CHARS), traits.join(", "));
    match schema.get("description").and_then(Value::as_str) {
        Some(description) => {
            format!("{heading}: {}", clip(description, MAX_QUOTED_CHARS).replace(['\r', '\n'], " "))
        }
        None => heading,
    }
}

pub(super) const MAX_ERRORS: usize = 20;
