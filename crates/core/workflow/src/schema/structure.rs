//! Checks on how a schema is put together: its keywords and its references.

use std::collections::HashMap;

use serde_json::{Map, Value};

use crate::{
    fault::{Place, Report, Severity},
    limits::MAX_JSON_DEPTH,
    text::{clip, suggest},
};

/// How many schemas may apply inside one another to the deepest value. Validation recurses this
/// far, so the limit protects the stack.
const MAX_APPLIED_DEPTH: usize = 5 * MAX_JSON_DEPTH;
const MAX_VISITS: usize = 200_000;

#[rustfmt::skip]
const KEYWORDS: [&str; 53] = [
    "$comment", "$defs", "$id", "$ref", "$schema", "additionalItems", "additionalProperties",
    "allOf", "anyOf", "const", "contains", "contentEncoding", "contentMediaType", "default",
    "definitions", "dependencies", "description", "else", "enum", "examples", "exclusiveMaximum",
    "exclusiveMinimum", "format", "if", "items", "maxItems", "maxLength", "maxProperties",
    "maximum", "minItems", "minLength", "minProperties", "minimum", "multipleOf", "not", "oneOf",
    "pattern", "patternProperties", "properties", "propertyNames", "readOnly", "required", "then",
    "title", "type", "uniqueItems", "writeOnly", "deprecated", "xOrderedUniqueReferences",
    "xContextPathSuffixes", "xPreservePlanPrefix", "xEvidenceBoundary", "xCovers",
];

/// What a schema within a schema applies to.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Target {
    SameValue,
    Member,
    /// A definition, which applies only where it is referenced.
    Nothing,
}

struct Child<'a> {
    keyword: &'a str,
    key: Option<String>,
    schema: &'a Value,
    target: Target,
}

/// What the schemas under a keyword apply to, and whether they stand in a map.
fn holds_schemas(keyword: &str) -> Option<(Target, bool)> {
    Some(match keyword {
        "allOf" | "anyOf" | "oneOf" | "not" | "if" | "then" | "else" => (Target::SameValue, false),
        "dependencies" => (Target::SameValue, true),
        "items" | "additionalItems" | "contains" | "additionalProperties" | "propertyNames" => {
            (Target::Member, false)
        }
        "properties" | "patternProperties" => (Target::Member, true),
        "definitions" | "$defs" => (Target::Nothing, true),
        _ => return None,
    })
}

fn children(schema: &Value) -> Vec<Child<'_>> {
    let mut children = Vec::new();
    for (keyword, value) in schema.as_object().into_iter().flatten() {
        let Some((target, is_map)) = holds_schemas(keyword) else { continue };
        let child = |key, schema| Child { keyword, key, schema, target };
        match value {
            Value::Object(named) if is_map => {
                children.extend(named.iter().map(|(key, schema)| child(Some(key.clone()), schema)));
            }
            Value::Array(listed) => children.extend(
                listed.iter().enumerate().map(|(i, schema)| child(Some(i.to_string()), schema)),
            ),
            single => children.push(child(None, single)),
        }
    }
    children
}

/// Visits a schema and each schema within it, but no value such as a `const`.
pub(super) fn for_each_mut(schema: &mut Value, visit: &mut impl FnMut(&mut Map<String, Value>)) {
    let Value::Object(keywords) = schema else { return };
    visit(keywords);
    for (keyword, value) in keywords {
        let Some((_, is_map)) = holds_schemas(keyword) else { continue };
        match value {
            Value::Object(named) if is_map => {
                named.values_mut().for_each(|part| for_each_mut(part, visit));
            }
            Value::Array(listed) => listed.iter_mut().for_each(|part| for_each_mut(part, visit)),
            single => for_each_mut(single, visit),
        }
    }
}

/// Warns of keywords that have no effect. `root_keywords` are known at the root alone.
pub(crate) fn lint(schema: &Value, place: &Place, root_keywords: &[&str], report: &mut Report) {
    for keyword in schema.as_object().into_iter().flatten().map(|(key, _)| key.as_str()) {
        let fault =
            |code, message: &str, fix: &str| place.at(keyword).fault(code, message, fix).on_key();
        if keyword == "format" {
            report.add(Severity::Warning, || {
                fault(
                    "unchecked-format",
                    "\"format\" is shown but not checked.",
                    "Add a \"pattern\" to enforce it.",
                )
            });
        } else if !KEYWORDS.contains(&keyword) && !root_keywords.contains(&keyword) {
            report.add(Severity::Warning, || {
                fault(
                    "unknown-keyword",
                    &format!(
                        "\"{}\" is not a schema keyword, so it has no effect.",
                        clip(keyword, 64)
                    ),
                    &suggest(
                        keyword,
                        KEYWORDS,
                        "Use a keyword of JSON Schema draft 7, or remove it.",
                    ),
                )
            });
        }
    }
    for child in children(schema) {
        let below = place.at(child.keyword);
        lint(child.schema, &child.key.map_or(below.clone(), |key| below.at(key)), &[], report);
    }
}

/// Refuses references that leave the schema, go round in a circle, or nest without bound.
pub(super) fn check_references(schema: &Value) -> Result<(), InvalidSchema> {
    if !has_keyword(schema, "$ref", Value::is_string) {
        return Ok(());
    }
    let mut members = schema.as_object().into_iter().flatten();
    if members.any(|(_, member)| has_keyword(member, "$id", Value::is_string)) {
        return Err(InvalidSchema::at_root(
            "a schema that uses $ref can have an $id only at its root",
        ));
    }
    Walk { root: schema, heights: HashMap::new(), visits: 0 }.height(schema, MAX_JSON_DEPTH, 0)?;
    Ok(())
}

/// Whether finding the errors costs no more than finding that there is one. The error for a
/// set of alternatives holds every error of each of them, and references multiply the search.
pub(super) fn is_plain(schema: &Value) -> bool {
    !has_keyword(schema, "$ref", Value::is_string)
        && !["anyOf", "oneOf"].iter().any(|keyword| has_keyword(schema, keyword, Value::is_array))
}

/// `fits` tells the keyword from a property of the same name.
fn has_keyword(value: &Value, keyword: &str, fits: fn(&Value) -> bool) -> bool {
    match value {
        Value::Object(fields) => {
            fields.get(keyword).is_some_and(fits)
                || fields.values().any(|field| has_keyword(field, keyword, fits))
        }
        Value::Array(items) => items.iter().any(|item| has_keyword(item, keyword, fits)),
        _ => false,
    }
}

/// Follows a schema as validation would, on the most deeply nested value that is allowed.
struct Walk<'a> {
    root: &'a Value,
    /// By reference and by the levels of the value that are left.
    heights: HashMap<(&'a str, usize), usize>,
    visits: usize,
}

impl<'a> Walk<'a> {
    /// How many schemas apply inside one another from `schema` on, itself at `depth`.
    fn height(
        &mut self,
        schema: &'a Value,
        levels: usize,
        depth: usize,
    ) -> Result<usize, InvalidSchema> {
        self.visits += 1;
        self.check(depth)?;
        let mut below = match schema.get("$ref").and_then(Value::as_str) {
            Some(reference) => self.follow(reference, levels, depth + 1)?,
            None => 0,
        };
        for child in children(schema) {
            let levels = match child.target {
                Target::SameValue => Some(levels),
                Target::Member => levels.checked_sub(1),
                Target::Nothing => None,
            };
            match levels {
                Some(levels) => below = below.max(self.height(child.schema, levels, depth + 1)?),
                None => self.visits += 1,
            }
        }
        self.check(depth + below)?;
        Ok(below + 1)
    }

    fn follow(
        &mut self,
        reference: &'a str,
        levels: usize,
        depth: usize,
    ) -> Result<usize, InvalidSchema> {
        if let Some(height) = self.heights.get(&(reference, levels)) {
            return Ok(*height);
        }
        let pointer = reference.strip_prefix('#').filter(|pointer| !pointer.contains('%'));
        let target = pointer.and_then(|pointer| self.root.pointer(pointer)).ok_or_else(|| {
            InvalidSchema::at_root(format!(
                "$ref \"{}\" does not point into this schema, as \"#/definitions/name\" would",
                clip(reference, 120)
            ))
        })?;
        let height = self.height(target, levels, depth)?;
        self.heights.insert((reference, levels), height);
        Ok(height)
    }

    fn check(&self, depth: usize) -> Result<(), InvalidSchema> {
        if depth > MAX_APPLIED_DEPTH || self.visits > MAX_VISITS {
            return Err(InvalidSchema::at_root(
                "its $ref keywords go round in a circle, or nest too deeply to be checked",
            ));
        }
        Ok(())
    }
}

/// Why a schema cannot be used.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{message}")]
pub(crate) struct InvalidSchema {
    /// The keys that lead from the schema's root to the fault.
    pub(crate) keys: Vec<String>,
    pub(crate) message: String,
}

impl InvalidSchema {
    fn at_root(message: impl Into<String>) -> Self {
        Self { keys: Vec::new(), message: message.into() }
    }
}
