//! Puts a schema of any draft into the one form that checks, costs and shapes are read from.
//!
//! A linked schema is of draft 2020-12. It has no ids and no anchors, and each of its references is
//! `#/$defs/N`. So the validator resolves nothing that an author wrote.

use std::collections::HashSet;

use indexmap::IndexMap;
use serde_json::{Map, Value, json};

use super::{
    InvalidSchema,
    pattern::{self, Originals},
    references::{Names, REFERENCES, Site, identity, keys_to},
    shape::Shape,
    structure::{self, Target, children, has_effect, holds_schemas},
};
use crate::text::clip;

const TABLE: &str = "$defs";
/// They name a schema or describe it, and play no part in a check.
#[rustfmt::skip]
const LEFT_OUT: [&str; 13] = [
    "$anchor", "$defs", "$dynamicAnchor", "$id", "$recursiveAnchor", "$schema", "$vocabulary",
    "contentSchema", "default", "definitions", "deprecated", "discriminator", "examples",
];
/// Beside a `$ref`, these add to the fields that its target lists.
#[rustfmt::skip]
const EXTENDING: [&str; 9] = [
    "additionalProperties", "allOf", "anyOf", "dependentSchemas", "if", "oneOf",
    "patternProperties", "properties", "unevaluatedProperties",
];
/// A definition is copied once for each [`Mode`], and a root once more.
const MAX_GROWTH: usize = 4;
const SPARE_WEIGHT: usize = 16 * 1024;

#[derive(Debug)]
pub(crate) struct Linked {
    pub(super) schema: Value,
    pub(super) patterns: Originals,
    /// The identity that each definition has in the schema as it is written.
    origins: Vec<usize>,
}

/// How an answer's schema is stricter, or laxer, than it is written.
#[derive(Clone, Copy)]
pub(super) struct Answer<'a> {
    /// Whether the root leaves it to its parts to list the fields.
    pub(super) is_composed: bool,
    /// The fields that were added to the root: globals, and those of an outcome.
    pub(super) added: &'a HashSet<&'a str>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Mode {
    AsWritten,
    /// An object that lists its properties has no others, unless it says so.
    Closed,
    /// It applies to the whole answer, so it must let the added fields through.
    PartOfRoot,
}

impl Linked {
    /// Of a variable, without compiling it. `None` if it is invalid.
    pub(crate) fn of_variable(written: &Value) -> Option<Self> {
        Self::of(written, None).ok()
    }

    pub(super) fn of(written: &Value, answer: Option<Answer<'_>>) -> Result<Self, InvalidSchema> {
        let names = Names::of(written);
        let mut linker = Linker {
            targets: targets(&names),
            names: &names,
            answer,
            table: IndexMap::new(),
            weight_left: MAX_GROWTH * weight(written) + SPARE_WEIGHT,
        };
        let mode = if answer.is_some() { Mode::Closed } else { Mode::AsWritten };
        let mut schema = linker.copy(names.root, mode, true)?;
        let mut definitions = Map::new();
        while let Some((&(_, mode), &site)) = linker.table.get_index(definitions.len()) {
            definitions.insert(definitions.len().to_string(), linker.copy(site, mode, false)?);
        }
        if let Some(keywords) = schema.as_object_mut().filter(|_| !definitions.is_empty()) {
            keywords.insert(TABLE.into(), definitions.into());
            structure::check_depth(&schema)?;
        }
        let patterns = pattern::rewrite_all(&mut schema);
        Ok(Self { schema, patterns, origins: linker.table.keys().map(|key| key.0).collect() })
    }

    pub(crate) fn shape(&self) -> Shape<'_> {
        Shape::of(&self.schema)
    }

    /// Where `keys`, which lead into this, lead in the very value that it was made from.
    pub(super) fn keys_in(&self, written: &Value, keys: Vec<String>) -> Vec<String> {
        let [table, index, rest @ ..] = keys.as_slice() else { return keys };
        let origin = index.parse().ok().and_then(|index: usize| self.origins.get(index));
        match origin.filter(|_| table == TABLE).and_then(|origin| keys_to(written, *origin)) {
            Some(found) => [&found, rest].concat(),
            None => keys,
        }
    }
}

/// The identities of all that a reference points at.
fn targets(names: &Names<'_>) -> HashSet<usize> {
    let (mut targets, mut seen, mut open) = (HashSet::new(), HashSet::new(), vec![names.root]);
    while let Some(site) = open.pop() {
        if !seen.insert(identity(site.schema)) {
            continue;
        }
        for target in site.references().filter_map(|(key, text)| names.resolve(site, key, text)) {
            targets.insert(identity(target.schema));
            open.push(target);
        }
        open.extend(children(site.schema).iter().map(|child| site.enter(child.schema)));
    }
    targets
}

/// About the memory that a copy takes, in values.
fn weight(value: &Value) -> usize {
    1 + match value {
        Value::String(text) => weight_of_text(text),
        Value::Array(items) => items.iter().map(weight).sum(),
        Value::Object(fields) => {
            fields.iter().map(|(key, field)| weight_of_text(key) + weight(field)).sum()
        }
        _ => 0,
    }
}

fn weight_of_text(text: &str) -> usize {
    text.len() / size_of::<Value>()
}

struct Linker<'a> {
    names: &'a Names<'a>,
    targets: HashSet<usize>,
    answer: Option<Answer<'a>>,
    /// The definitions of the linked schema, by identity and mode.
    table: IndexMap<(usize, Mode), Site<'a>>,
    weight_left: usize,
}

impl<'a> Linker<'a> {
    fn spend(&mut self, weight: usize) -> Result<(), InvalidSchema> {
        self.weight_left = self.weight_left.checked_sub(weight).ok_or_else(|| {
            InvalidSchema::at_root("its parts would be repeated too often to be checked")
        })?;
        Ok(())
    }

    fn refer(&mut self, site: Site<'a>, mode: Mode) -> Value {
        let (index, _) = self.table.insert_full((identity(site.schema), mode), site);
        format!("#/{TABLE}/{index}").into()
    }

    /// What is also referred to from elsewhere is kept once, in the table.
    fn part(&mut self, site: Site<'a>, mode: Mode) -> Result<Value, InvalidSchema> {
        match site.schema.is_object() && self.targets.contains(&identity(site.schema)) {
            true => Ok(json!({"$ref": self.refer(site, mode)})),
            false => self.copy(site, mode, false),
        }
    }

    /// Whatever is no schema is copied as it is, for the validator to say so.
    fn copy(&mut self, site: Site<'a>, mode: Mode, is_top: bool) -> Result<Value, InvalidSchema> {
        let Value::Object(written) = site.schema else {
            self.spend(weight(site.schema))?;
            return Ok(site.schema.clone());
        };
        let root =
            self.answer.filter(|_| identity(site.schema) == identity(self.names.root.schema));
        let is_composed = root.is_some_and(|root| root.is_composed);
        let of_parts = match mode == Mode::PartOfRoot || (is_top && is_composed) {
            true => Mode::PartOfRoot,
            false => Mode::AsWritten,
        };
        let mut copy = Map::new();
        let is_kept = |keyword: &str| {
            has_effect(keyword, site) && !LEFT_OUT.contains(&keyword) && !site.is_only_a_reference()
        };
        for (keyword, value) in written.iter().filter(|(keyword, _)| is_kept(keyword)) {
            let mode = match (keyword.as_str(), holds_schemas(keyword)) {
                (name, _) if REFERENCES.contains(&name) && value.is_string() => continue,
                ("properties" | "items", _) if mode == Mode::Closed && !value.is_array() => mode,
                ("if" | "not", _) => Mode::AsWritten,
                (_, Some((Target::SameValue, _))) => of_parts,
                _ => Mode::AsWritten,
            };
            copy.insert(keyword.clone(), self.argument(site, keyword, value, mode)?);
        }

        let is_extended = EXTENDING.iter().any(|keyword| copy.contains_key(*keyword));
        let of_target = if mode == Mode::Closed && !is_extended { mode } else { of_parts };
        let has_reference = self.link_references(site, of_target, &mut copy)?;
        match (mode, self.answer) {
            (Mode::Closed, _) if !has_reference && !is_composed => close(&mut copy),
            (Mode::PartOfRoot, Some(answer)) => self.admit(answer.added, &mut copy)?,
            _ => {}
        }
        // Where the answer's schema recurs, as in a tree, only the top must have an outcome.
        if let (Some(root), false, Some(Value::Array(required))) =
            (root, is_top, copy.get_mut("required"))
        {
            required.retain(|name| name.as_str().is_none_or(|name| !root.added.contains(name)));
        }
        respell_tuple(&mut copy);
        respell_bounds(&mut copy);
        respell_nullable(&mut copy);
        Ok(copy.into())
    }

    fn argument(
        &mut self,
        site: Site<'a>,
        keyword: &str,
        value: &'a Value,
        mode: Mode,
    ) -> Result<Value, InvalidSchema> {
        self.spend(1)?;
        match (holds_schemas(keyword), value) {
            (Some((_, true)), Value::Object(named)) => {
                self.spend(named.keys().map(|name| weight_of_text(name)).sum())?;
                let each = named
                    .iter()
                    .map(|(name, part)| Ok((name.clone(), self.part(site.enter(part), mode)?)));
                each.collect()
            }
            (Some((_, false)), Value::Array(listed)) => {
                listed.iter().map(|part| self.part(site.enter(part), mode)).collect()
            }
            (Some((_, false)), single) => self.part(site.enter(single), mode),
            _ => self.spend(weight(value)).map(|()| value.clone()),
        }
    }

    /// Says whether there were any.
    fn link_references(
        &mut self,
        site: Site<'a>,
        mode: Mode,
        copy: &mut Map<String, Value>,
    ) -> Result<bool, InvalidSchema> {
        for (keyword, reference) in site.references() {
            let target = self.names.resolve(site, keyword, reference).ok_or_else(|| {
                let keys = keys_to(self.names.root.schema, identity(site.schema));
                InvalidSchema {
                    keys: [keys.unwrap_or_default(), vec![keyword.into()]].concat(),
                    message: format!(
                        "{keyword} \"{}\" does not point into this schema, at one part of it, as \
                         \"#/$defs/name\" would",
                        clip(reference, 120)
                    ),
                }
            })?;
            let reference = self.refer(target, mode);
            if !copy.contains_key("$ref") {
                copy.insert("$ref".into(), reference);
            } else if let Value::Array(parts) = copy.entry("allOf").or_insert(json!([])) {
                parts.push(json!({"$ref": reference}));
            }
        }
        Ok(site.references().next().is_some())
    }

    /// The root checks the added fields, so a part that forbids unlisted ones lists them too.
    fn admit(
        &mut self,
        added: &HashSet<&str>,
        part: &mut Map<String, Value>,
    ) -> Result<(), InvalidSchema> {
        if says_what_else(part)
            && let Value::Object(fields) = part.entry("properties").or_insert(json!({}))
        {
            self.spend(added.iter().map(|name| 1 + weight_of_text(name)).sum())?;
            for name in added {
                fields.entry(*name).or_insert(true.into());
            }
        }
        Ok(())
    }
}

fn says_what_else(object: &Map<String, Value>) -> bool {
    object.contains_key("additionalProperties") || object.contains_key("unevaluatedProperties")
}

fn close(schema: &mut Map<String, Value>) {
    let is_object = match schema.get("type") {
        Some(Value::Array(types)) => types.iter().any(|name| name == "object"),
        name => name.is_some_and(|name| name == "object"),
    };
    if is_object
        && schema.get("properties").is_some_and(Value::is_object)
        && !says_what_else(schema)
    {
        schema.insert("additionalProperties".into(), false.into());
    }
}

/// Before 2020-12, a tuple's parts were in `items` and its rest in `additionalItems`.
fn respell_tuple(schema: &mut Map<String, Value>) {
    let rest = schema.shift_remove("additionalItems");
    if schema.get("items").is_some_and(Value::is_array) {
        let parts = schema.shift_remove("items");
        schema.extend(parts.map(|parts| ("prefixItems".into(), parts)));
        schema.extend(rest.map(|rest| ("items".into(), rest)));
    }
    let Some(length) = schema.get("prefixItems").and_then(Value::as_array).map(Vec::len) else {
        return;
    };
    if length == 0 {
        schema.shift_remove("prefixItems");
    }
    // A limit on the length gives one error, and a better one than each spare item would.
    if schema.get("items").is_some_and(|rest| rest == false) && !schema.contains_key("maxItems") {
        schema.shift_remove("items");
        schema.insert("maxItems".into(), length.into());
    }
}

/// OpenAPI 3.0, which Zod can write, has a flag for the type null. As there, an `enum` must list it.
fn respell_nullable(schema: &mut Map<String, Value>) {
    if schema.shift_remove("nullable").is_some_and(|flag| flag == true)
        && let Some(kind) = schema.get_mut("type").filter(|it| it.is_string() && *it != "null")
    {
        *kind = vec![kind.take(), "null".into()].into();
    }
}

/// Zod 3 marks a bound as exclusive with a flag, as draft 4 did.
fn respell_bounds(schema: &mut Map<String, Value>) {
    for (flag, bound) in [("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")] {
        if let (Some(&Value::Bool(is_exclusive)), Some(limit)) =
            (schema.get(flag), schema.get(bound).cloned())
        {
            schema.shift_remove(flag);
            schema.extend(is_exclusive.then(|| (flag.into(), limit)));
        }
    }
}
