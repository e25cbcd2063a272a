//! Words schema errors so that each names a field and says what to do about it.

use clew_json::{Node, js};
use indexmap::IndexSet;
use jsonschema::{
    ValidationError,
    error::{TypeKind, ValidationErrorKind as Kind},
    paths::LocationSegment,
};
use serde_json::Value;

use super::{Wanted, pattern::Originals};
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

/// Words the errors of one value.
pub(super) struct Explainer<'a> {
    /// What messages call the value. An answer has no name.
    pub(super) name: &'a str,
    pub(super) whole: Node<'a>,
    pub(super) patterns: &'a Originals,
    /// Whether the errors of each alternative are all there, and true.
    pub(super) trusts_alternatives: bool,
}

impl Explainer<'_> {
    pub(super) fn messages(&self, errors: &[ValidationError<'_>]) -> Vec<String> {
        // A part that fails evaluates nothing, so its own fields look unexpected.
        let is_echo = |error: &ValidationError<'_>| {
            let is_cause = |other: &ValidationError<'_>| {
                !is_about_leftovers(other) && steps_between(error, other).is_some()
            };
            is_about_leftovers(error) && errors.iter().any(is_cause)
        };
        let messages = errors.iter().filter(|it| !is_echo(it)).flat_map(|it| self.of_one(it));
        IndexSet::<_>::from_iter(messages).into_iter().take(MAX_ERRORS + 1).collect()
    }

    /// One message for each field that the error is about.
    fn of_one(&self, error: &ValidationError<'_>) -> Vec<String> {
        let (path, value) = locate(self.name, self.whole, error.instance_path().as_str());
        let precise = match error.kind() {
            Kind::AdditionalProperties { unexpected }
            | Kind::UnevaluatedProperties { unexpected } => unexpected
                .iter()
                .take(MAX_ERRORS + 1)
                .map(|key| undeclared(&join(&path, key)))
                .collect(),
            Kind::Required { property } => {
                let field = join(&path, property.as_str().unwrap_or_default());
                vec![format!("{field}: is required. Add it.")]
            }
            Kind::AnyOf { context } | Kind::OneOfNotValid { context }
                if self.trusts_alternatives =>
            {
                self.of_alternatives(error, context)
            }
            _ => Vec::new(),
        };
        match precise.is_empty() {
            true => vec![about(&path, &demand(value, error, self.patterns))],
            false => precise,
        }
    }

    /// A value's type and its tag say which alternatives were meant. What all of those object to
    /// is wrong for certain.
    fn of_alternatives(
        &self,
        error: &ValidationError<'_>,
        alternatives: &[Vec<ValidationError<'static>>],
    ) -> Vec<String> {
        let is_type = |it: &&ValidationError<'_>| {
            matches!(it.kind(), Kind::Type { .. }) && steps_between(error, it) == Some(0)
        };
        let is_tag = |it: &&ValidationError<'_>| {
            matches!(it.kind(), Kind::Constant { .. }) && steps_between(error, it) <= Some(1)
        };
        let typed: Vec<_> =
            alternatives.iter().filter(|it| !it.iter().any(|it| is_type(&it))).collect();
        if typed.is_empty() {
            let (path, value) = locate(self.name, self.whole, error.instance_path().as_str());
            let types = alternatives.iter().flatten().filter(is_type).flat_map(wanted_types);
            return vec![about(&path, &wrong_type(types, value))];
        }
        let mut meant =
            typed.iter().filter(|it| !it.iter().any(|it| is_tag(&it))).map(|it| self.messages(it));
        if let Some(mut common) = meant.next() {
            meant.for_each(|messages| common.retain(|message| messages.contains(message)));
            return common;
        }
        let tags: Vec<_> = typed.iter().filter_map(|errors| errors.iter().find(is_tag)).collect();
        let places = IndexSet::<_>::from_iter(tags.iter().map(|tag| tag.instance_path().as_str()));
        let Some(place) = places.first().filter(|_| places.len() == 1) else { return Vec::new() };
        let options = tags.iter().filter_map(|tag| match tag.kind() {
            Kind::Constant { expected_value } => Some(Value::clone(expected_value)),
            _ => None,
        });
        let (path, _) = locate(self.name, self.whole, place);
        vec![about(&path, &format!("must be one of {}", quote(&options.collect())))]
    }
}

fn is_about_leftovers(error: &ValidationError<'_>) -> bool {
    matches!(error.kind(), Kind::UnevaluatedProperties { .. } | Kind::UnevaluatedItems { .. })
}

/// How far within the value of `outer` that of `inner` lies, if it does.
fn steps_between(outer: &ValidationError<'_>, inner: &ValidationError<'_>) -> Option<usize> {
    let rest = inner.instance_path().as_str().strip_prefix(outer.instance_path().as_str())?;
    (rest.is_empty() || rest.starts_with('/')).then(|| rest.matches('/').count())
}

fn about(path: &str, demand: &str) -> String {
    format!("{}: {demand}.", if path.is_empty() { "input" } else { path })
}

fn wanted_types(error: &ValidationError<'_>) -> Vec<String> {
    match error.kind() {
        Kind::Type { kind: TypeKind::Single(one) } => vec![one.to_string()],
        Kind::Type { kind: TypeKind::Multiple(set) } => {
            set.iter().map(|one| one.to_string()).collect()
        }
        _ => Vec::new(),
    }
}

fn wrong_type(types: impl IntoIterator<Item = String>, value: Node<'_>) -> String {
    let types = Vec::from_iter(IndexSet::<_>::from_iter(types));
    format!("must be of type {}, and is {}", types.join(" or "), js::kind(value))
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
        Kind::Type { .. } => wrong_type(wanted_types(error), value),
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
        Kind::UnevaluatedItems { unexpected } => {
            format!("has {} more items than its schema lists", unexpected.len())
        }
        Kind::FalseSchema => "is not allowed. Remove it".to_owned(),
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
pub(super) fn expected_field(name: &str, wanted: Wanted) -> String {
    let mut traits = vec![if wanted.types.is_empty() {
        "any type".to_owned()
    } else {
        wanted.types.join(" or ")
    }];
    traits.push(if wanted.is_required { "required" } else { "optional" }.to_owned());
    traits.extend(wanted.choices.map(|options| format!("one of {}", quote(&options.into()))));
    let heading = format!("{} ({})", clip(name, MAX_QUOTED_CHARS), traits.join(", "));
    match &wanted.description {
        Some(description) => {
            format!("{heading}: {}", clip(description, MAX_QUOTED_CHARS).replace(['\r', '\n'], " "))
        }
        None => heading,
    }
}

pub(super) const MAX_ERRORS: usize = 20;
