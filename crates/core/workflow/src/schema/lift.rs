//! A schema whose root is a `$ref` becomes what that points at. Agents, forms and model APIs look for
//! an answer's fields at the root, and globals are added there.

use serde_json::{Map, Value};

use super::{
    link::Linked,
    references::{Names, Site, identity},
};

const MAX_LIFTS: usize = 8;
const TABLES: [&str; 2] = ["$defs", "definitions"];
/// These stay with the definition.
#[rustfmt::skip]
const NOT_LIFTED: [&str; 7] = [
    "$anchor", "$defs", "$dynamicAnchor", "$id", "$recursiveAnchor", "$schema", "definitions",
];
/// Of these, the root's own win.
const WORDS: [&str; 5] = ["$comment", "default", "description", "examples", "title"];
/// Each means something else once it stands beside the target's keywords.
#[rustfmt::skip]
const ENTANGLED: [&str; 12] = [
    "additionalItems", "additionalProperties", "contains", "else", "if", "items", "maxContains",
    "minContains", "patternProperties", "prefixItems", "properties", "then",
];

/// `None` if the root is no reference, or says something that cannot be merged with its target.
pub(super) fn lift(schema: &Value) -> Option<Value> {
    std::iter::successors(lift_once(schema), lift_once).take(MAX_LIFTS).last()
}

fn lift_once(schema: &Value) -> Option<Value> {
    let reference = schema.get("$ref")?.as_str()?;
    let root = Site::root(schema);
    let target = Names::of(schema).resolve(root, "$ref", reference)?;
    let is_alike = identity(target.resource) == identity(schema)
        && target.is_draft_7 == root.is_draft_7
        && !target.is_only_a_reference();
    let mut own = schema.as_object()?.clone();
    own.shift_remove("$ref");
    if !is_alike || ENTANGLED.iter().any(|keyword| own.contains_key(*keyword)) {
        return None;
    }

    let keywords = target.schema.as_object()?.iter();
    let keywords = keywords.filter(|(keyword, _)| !NOT_LIFTED.contains(&keyword.as_str()));
    let mut lifted: Map<_, _> = keywords.map(|(key, value)| (key.clone(), value.clone())).collect();
    for (keyword, value) in own {
        match (lifted.get_mut(&keyword), value) {
            (Some(Value::Array(required)), Value::Array(mut more)) if keyword == "required" => {
                required.append(&mut more);
                let mut seen = std::collections::HashSet::new();
                required.retain(|name| seen.insert(name.to_string()));
            }
            (Some(other), value) if *other != value && !WORDS.contains(&&*keyword) => return None,
            (_, value) => drop(lifted.insert(keyword, value)),
        }
    }

    // The definition is shown a second time only if something else refers to it.
    let mut short = lifted.clone();
    for table in TABLES {
        let Some(Value::Object(definitions)) = schema.get(table) else { continue };
        let others = definitions.iter().filter(|(_, it)| identity(it) != identity(target.schema));
        let others: Map<_, _> = others.map(|(name, it)| (name.clone(), it.clone())).collect();
        match others.is_empty() {
            true => short.shift_remove(table),
            false => short.insert(table.into(), others.into()),
        };
    }
    let short = Value::Object(short);
    Some(if Linked::of(&short, None).is_ok() { short } else { lifted.into() })
}
