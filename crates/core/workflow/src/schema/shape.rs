//! What a schema says of a value's type and fields, wherever its references and its parts put that.

use std::{collections::HashSet, iter};

use indexmap::{IndexMap, IndexSet};
use serde_json::{Map, Value};

use super::{link::Linked, references::identity};

/// How many wrappers are looked through, and how many alternatives are looked at.
const MAX_WRAPPERS: usize = 16;
const MAX_ALTERNATIVES: usize = 64;
const MAX_TYPES: usize = 7;
const MAX_COPIED_BYTES: usize = 4 << 20;
/// With any of these, `properties` is not all that a schema says about its fields.
const OPENING: [&str; 6] = ["$ref", "allOf", "anyOf", "oneOf", "if", "patternProperties"];

/// A part of a linked schema.
#[derive(Clone, Copy)]
pub(crate) struct Shape<'a> {
    root: &'a Value,
    schema: &'a Value,
}

/// A value that a schema asks for, as a form or a list of expected fields shows it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Wanted {
    /// Empty if the schema does not say.
    pub types: Vec<String>,
    /// The only values that it may have.
    pub choices: Option<Vec<Value>>,
    pub description: Option<String>,
    pub is_required: bool,
}

impl Wanted {
    /// The whole value that `schema` describes.
    pub fn whole(schema: &Value) -> Self {
        Linked::of(schema, None)
            .map(|linked| wanted_of(&[linked.shape()], true))
            .unwrap_or_default()
    }

    /// Each field of that value. `None` if `schema` does not describe it field by field.
    pub fn fields(schema: &Value) -> Option<Vec<(String, Self)>> {
        let linked = Linked::of(schema, None).ok()?;
        // Many fields may refer to one long list of choices, and each would get a copy.
        let mut room = MAX_COPIED_BYTES;
        let within_room = |(name, shapes, is_required): (&str, Vec<Shape<'_>>, bool)| {
            let wanted = wanted_of(if room > 0 { &shapes } else { &[] }, is_required);
            let choices = wanted.choices.iter().flatten();
            let bytes = choices.map(|it| size_of::<Value>() + it.to_string().len()).sum::<usize>();
            room = room.saturating_sub(bytes + wanted.description.as_ref().map_or(0, String::len));
            (name.to_owned(), wanted)
        };
        let fields: Vec<_> = linked.shape().asked_fields().map(within_room).collect();
        Some(fields).filter(|fields| !fields.is_empty() || schema.get("properties").is_some())
    }
}

impl<'a> Shape<'a> {
    pub(crate) fn of(linked: &'a Value) -> Self {
        Self { root: linked, schema: linked }
    }

    fn at(self, schema: &'a Value) -> Self {
        Self { schema, ..self }
    }

    fn target(self) -> Option<Self> {
        let pointer = self.schema.get("$ref")?.as_str()?.strip_prefix('#')?;
        Some(self.at(self.root.pointer(pointer)?))
    }

    fn listed(self, keyword: &str) -> &'a [Value] {
        self.schema.get(keyword).and_then(Value::as_array).map_or(&[], Vec::as_slice)
    }

    fn alternatives(self) -> &'a [Value] {
        Some(self.listed("anyOf")).filter(|any| !any.is_empty()).unwrap_or(self.listed("oneOf"))
    }

    /// Itself, and each schema that it only wraps: by a reference, in an `allOf` of one, or as
    /// the alternative to null.
    fn layers(self) -> impl Iterator<Item = Self> {
        let is_null = |schema: &Value| schema.get("type").is_some_and(|name| name == "null");
        let inner = move |outer: &Self| {
            outer.target().or_else(|| match (outer.listed("allOf"), outer.alternatives()) {
                ([only], _) | (_, [only]) => Some(outer.at(only)),
                (_, [it, null] | [null, it]) if is_null(null) => Some(outer.at(it)),
                _ => None,
            })
        };
        iter::successors(Some(self), inner).take(MAX_WRAPPERS)
    }

    pub(crate) fn keyword(self, name: &str) -> Option<&'a Value> {
        self.layers().find_map(|layer| layer.schema.get(name))
    }

    pub(crate) fn items(self) -> Option<Self> {
        let is_tuple = self.keyword("prefixItems").is_some();
        Some(self.at(self.keyword("items").filter(|_| !is_tuple)?))
    }

    pub(crate) fn field(self, name: &str) -> Option<Self> {
        self.layers().find_map(|it| Some(self.at(it.schema.get("properties")?.get(name)?)))
    }

    /// The properties of an object that can have no others.
    pub(crate) fn only_fields(self) -> Option<&'a Map<String, Value>> {
        let object = self.layers().map(|it| it.schema).find(|it| it.get("properties").is_some())?;
        let is_closed = object.get("additionalProperties").is_some_and(|it| it == false)
            && object.get("type").is_some_and(|it| it == "object")
            && OPENING.iter().all(|keyword| object.get(keyword).is_none());
        object.get("properties")?.as_object().filter(|_| is_closed)
    }

    /// Empty if the schema does not say.
    pub(crate) fn types(self) -> Vec<&'a str> {
        let (mut types, mut open, mut next) = (IndexSet::new(), vec![self], 0);
        while let Some(shape) = open.get(next) {
            let says = |it: &Self| it.schema.get("type").is_some() || !it.alternatives().is_empty();
            let Some(layer) = shape.layers().find(says) else { return Vec::new() };
            let (names, alternatives) = (layer.listed("type"), layer.alternatives());
            match layer.schema.get("type") {
                Some(Value::String(name)) => types.extend([name.as_str()]),
                Some(_) => types.extend(names.iter().take(MAX_TYPES).filter_map(Value::as_str)),
                None if open.len() + alternatives.len() > MAX_ALTERNATIVES => return Vec::new(),
                None => open.extend(alternatives.iter().map(|it| self.at(it))),
            }
            next += 1;
        }
        types.into_iter().collect()
    }

    /// Itself and each schema that says more of the same value, with whether that always applies.
    fn parts(self) -> Vec<(Self, bool)> {
        let (mut parts, mut seen, mut next) = (vec![(self, true)], HashSet::new(), 0);
        while let Some(&(part, is_sure)) = parts.get(next) {
            let all = part.listed("allOf").iter().chain(part.target().map(|it| it.schema));
            let branches = ["then", "else"].into_iter().filter_map(|it| part.schema.get(it));
            let dependent = ["dependentSchemas", "dependencies"].into_iter();
            let dependent = dependent.filter_map(|it| part.schema.get(it)?.as_object());
            let some = part.listed("anyOf").iter().chain(part.listed("oneOf"));
            let some = some.chain(branches).chain(dependent.flat_map(Map::values));
            let found = all.map(|it| (it, is_sure)).chain(some.map(|it| (it, false)));
            let new = found.filter(|(it, _)| seen.insert(identity(it)));
            parts.extend(new.map(|(it, is_sure)| (self.at(it), is_sure)));
            next += 1;
        }
        parts
    }

    /// The fields that any of its parts lists. One that only alternatives list has a shape for each.
    pub(crate) fn fields(self) -> IndexMap<&'a str, Vec<Self>> {
        let (mut fields, mut settled) = (IndexMap::<_, Vec<_>>::new(), HashSet::new());
        for (part, is_sure) in self.parts() {
            let listed = part.schema.get("properties").and_then(Value::as_object);
            for (name, field) in listed.into_iter().flatten() {
                if !settled.contains(name) {
                    fields.entry(name.as_str()).or_default().push(self.at(field));
                    settled.extend(is_sure.then_some(name));
                }
            }
        }
        fields
    }

    /// With whether each is required.
    pub(super) fn asked_fields(self) -> impl Iterator<Item = (&'a str, Vec<Self>, bool)> {
        let sure = self.parts().into_iter().filter(|(_, is_sure)| *is_sure);
        let required: HashSet<_> =
            sure.flat_map(|(part, _)| part.listed("required")).filter_map(Value::as_str).collect();
        self.fields().into_iter().map(move |(name, all)| (name, all, required.contains(name)))
    }

    fn choices(self) -> Option<&'a [Value]> {
        let listed = self.keyword("enum").and_then(Value::as_array).map(Vec::as_slice);
        listed.or_else(|| self.keyword("const").map(std::slice::from_ref))
    }
}

/// What fits any of `shapes`.
pub(super) fn wanted_of(shapes: &[Shape<'_>], is_required: bool) -> Wanted {
    if !(1..=MAX_ALTERNATIVES).contains(&shapes.len()) {
        return Wanted { is_required, ..Wanted::default() };
    }
    let types = shapes.iter().map(|it| Some(it.types()).filter(|types| !types.is_empty()));
    let types = types.collect::<Option<Vec<_>>>().unwrap_or_default();
    let choices = shapes.iter().map(|it| it.choices()).collect::<Option<Vec<_>>>();
    let distinct = |mut lists: Vec<&[Value]>| {
        let mut seen = HashSet::new();
        lists.retain(|list| seen.insert(list.as_ptr()));
        IndexSet::<_>::from_iter(lists.into_iter().flatten()).into_iter().cloned().collect()
    };
    Wanted {
        types: IndexSet::<_>::from_iter(types.concat()).into_iter().map(Into::into).collect(),
        choices: choices.map(distinct),
        description: shapes
            .iter()
            .find_map(|it| it.keyword("description")?.as_str())
            .map(Into::into),
        is_required,
    }
}
