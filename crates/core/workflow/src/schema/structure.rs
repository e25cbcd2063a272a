//! Checks on how a schema is put together: its keywords and its references.

use std::collections::HashMap;

use serde_json::{Map, Value};

use super::references::{REFERENCES, Site};
use crate::{
    fault::{Place, Report, Severity},
    limits::MAX_JSON_DEPTH,
    text::{clip, suggest},
};

/// How many schemas may apply inside one another to the deepest value. Validation recurses this
/// far, so the limit protects the stack.
const MAX_APPLIED_DEPTH: usize = 5 * MAX_JSON_DEPTH;
const MAX_VISITS: usize = 200_000;
pub(super) const UNEVALUATED: [&str; 2] = ["unevaluatedItems", "unevaluatedProperties"];

#[rustfmt::skip]
const KEYWORDS: [&str; 54] = [
    "$comment", "$defs", "$id", "$ref", "$schema", "additionalItems", "additionalProperties",
    "allOf", "anyOf", "const", "contains", "contentEncoding", "contentMediaType", "default",
    "definitions", "dependencies", "description", "else", "enum", "examples", "exclusiveMaximum",
    "exclusiveMinimum", "format", "if", "items", "maxItems", "maxLength", "maxProperties",
    "maximum", "minItems", "minLength", "minProperties", "minimum", "multipleOf", "not", "oneOf",
    "pattern", "patternProperties", "properties", "propertyNames", "readOnly", "required", "then",
    "title", "type", "uniqueItems", "writeOnly", "deprecated", "xOrderedUniqueReferences",
    "xContextPathSuffixes", "xPreservePlanPrefix", "xEvidenceBoundary", "xCovers", "nullable",
];

/// Those of 2019-09 and 2020-12, and the one that Pydantic takes from OpenAPI.
#[rustfmt::skip]
const LATER_KEYWORDS: [&str; 15] = [
    "$anchor", "$dynamicAnchor", "$dynamicRef", "$recursiveAnchor", "$recursiveRef", "$vocabulary",
    "contentSchema", "dependentRequired", "dependentSchemas", "discriminator", "maxContains",
    "minContains", "prefixItems", "unevaluatedItems", "unevaluatedProperties",
];
/// What loses nothing by standing beside a `$ref` in draft 7.
#[rustfmt::skip]
const BESIDE_A_REFERENCE: [&str; 11] = [
    "$comment", "$defs", "$id", "$ref", "default", "definitions", "deprecated", "description",
    "examples", "readOnly", "title",
];

pub(super) fn has_effect(keyword: &str, site: Site<'_>) -> bool {
    KEYWORDS.contains(&keyword) || (!site.is_draft_7 && LATER_KEYWORDS.contains(&keyword))
}

/// What a schema within a schema applies to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Target {
    SameValue,
    Member,
    /// A definition, which applies only where it is referenced.
    Nothing,
}

pub(super) struct Child<'a> {
    keyword: &'a str,
    key: Option<String>,
    pub(super) schema: &'a Value,
    pub(super) target: Target,
}

/// What the schemas under a keyword apply to, and whether they stand in a map.
pub(super) fn holds_schemas(keyword: &str) -> Option<(Target, bool)> {
    Some(match keyword {
        "allOf" | "anyOf" | "oneOf" | "not" | "if" | "then" | "else" => (Target::SameValue, false),
        "dependencies" | "dependentSchemas" => (Target::SameValue, true),
        "items"
        | "prefixItems"
        | "additionalItems"
        | "unevaluatedItems"
        | "contains"
        | "additionalProperties"
        | "unevaluatedProperties"
        | "propertyNames" => (Target::Member, false),
        "properties" | "patternProperties" => (Target::Member, true),
        "definitions" | "$defs" => (Target::Nothing, true),
        _ => return None,
    })
}

pub(super) fn children(schema: &Value) -> Vec<Child<'_>> {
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
    lint_at(Site::root(schema), place, root_keywords, report);
}

fn lint_at(site: Site<'_>, place: &Place, root_keywords: &[&str], report: &mut Report) {
    const DECLARE: &str = "Set $schema to \"https://json-schema.org/draft/2020-12/schema\".";
    let schema = site.schema;
    let keywords = schema.as_object().into_iter().flatten().map(|(key, _)| key.as_str());
    for keyword in keywords.filter(|keyword| !root_keywords.contains(keyword)) {
        let mut warn = |code, why: &str, fix: &dyn Fn() -> String| {
            report.add(Severity::Warning, || {
                let message = format!("\"{}\" {why}.", clip(keyword, 64));
                place.at(keyword).fault(code, message, fix()).on_key()
            });
        };
        if !KEYWORDS.contains(&keyword) && !LATER_KEYWORDS.contains(&keyword) {
            warn("unknown-keyword", "is not a schema keyword, so it has no effect", &|| {
                let known = KEYWORDS.into_iter().chain(LATER_KEYWORDS);
                suggest(keyword, known, "Use a keyword of JSON Schema, or remove it.")
            });
        } else if !has_effect(keyword, site) {
            warn("unknown-keyword", "has no effect in draft 7", &|| DECLARE.into());
        } else if site.is_only_a_reference() && !BESIDE_A_REFERENCE.contains(&keyword) {
            warn("unknown-keyword", "has no effect beside a $ref in draft 7", &|| DECLARE.into());
        } else if keyword == "format" && schema.get("pattern").is_none() {
            warn("unchecked-format", "is shown but not checked", &|| {
                "Add a \"pattern\" to enforce it.".into()
            });
        }
    }
    for child in children(schema) {
        let below = place.at(child.keyword);
        let below = child.key.map_or(below.clone(), |key| below.at(key));
        lint_at(site.enter(child.schema), &below, &[], report);
    }
}

/// Refuses a linked schema whose references go round in a circle, or nest without bound.
pub(super) fn check_depth(schema: &Value) -> Result<(), InvalidSchema> {
    Walk { root: schema, heights: HashMap::new(), visits: 0 }.height(schema, MAX_JSON_DEPTH, 0)?;
    Ok(())
}

pub(crate) fn has_reference(schema: &Value) -> bool {
    REFERENCES.iter().any(|keyword| has_keyword(schema, keyword, Value::is_string))
}

/// Whether finding the errors costs no more than finding that there is one. The error for a
/// set of alternatives holds every error of each of them, and references multiply the search.
pub(super) fn is_plain(schema: &Value) -> bool {
    !has_keyword(schema, "$ref", Value::is_string)
        && !UNEVALUATED.iter().any(|keyword| has_keyword(schema, keyword, |_| true))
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
        let target = reference.strip_prefix('#').and_then(|pointer| self.root.pointer(pointer));
        let Some(target) = target else { return Ok(0) };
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
    pub(super) fn at_root(message: impl Into<String>) -> Self {
        Self { keys: Vec::new(), message: message.into() }
    }
}
