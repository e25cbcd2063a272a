//! A run's variables: one map of globals by name and of node results by node id.

use std::{collections::HashSet, sync::Arc};

use clew_json::{Json, Node, js};
use indexmap::IndexMap;
use serde_json::{Map, Value};

use crate::template::Template;

/// An immutable value that knows its size and its origin.
#[derive(Debug)]
pub(crate) struct Datum {
    pub(crate) value: Json,
    pub(crate) size: usize,
    /// Present only for text with tags that the workflow's author wrote. Nothing else is ever
    /// parsed, which is what keeps an agent's data from being evaluated.
    pub(crate) template: Option<Template>,
    pub(crate) left_over: Option<Box<LeftOver>>,
}

/// What an earlier visit to a node wrote, and its latest visit did not. A text may still print it,
/// but nothing is decided on it.
#[derive(Debug)]
pub(crate) struct LeftOver {
    /// Empty if the whole value is left over.
    pub(crate) fields: Vec<String>,
    rest: Option<Json>,
}

impl Datum {
    /// A value from outside the workflow, or computed from one.
    pub(crate) fn inert(value: impl Into<Json>) -> Arc<Self> {
        Arc::new(Self::plain(value.into()))
    }

    /// A default, an initial value or an expression's literal.
    pub(crate) fn authored(value: impl Into<Json>) -> Arc<Self> {
        let datum = Self::plain(value.into());
        let text = datum.node().as_str().filter(|text| text.contains("{{"));
        Arc::new(Self { template: text.map(Template::parse), ..datum })
    }

    /// A value of which these fields are left over or, with none, the whole.
    pub(crate) fn left_over(value: Json, fields: Vec<String>) -> Arc<Self> {
        let rest = value.node().as_object().filter(|_| !fields.is_empty()).map(|all| {
            let old: HashSet<_> = fields.iter().map(String::as_str).collect();
            Json::object(all.iter().filter(|(key, _)| !old.contains(key)))
        });
        let left_over = Some(Box::new(LeftOver { fields, rest }));
        Arc::new(Self { left_over, ..Self::plain(value) })
    }

    /// A node's entry after a visit that keeps, as left over, the fields that `result` lacks.
    pub(crate) fn merged(entry: Option<Node<'_>>, result: Json) -> Arc<Self> {
        let earlier = entry.filter(|_| result.node().as_object().is_some()).unwrap_or_default();
        let lacking = earlier.fields().filter(|(key, _)| result.get(key).is_none());
        match Vec::from_iter(lacking.map(|(key, _)| key.to_owned())) {
            fields if fields.is_empty() => Self::inert(merge_entry(entry, result)),
            fields => Self::left_over(merge_entry(entry, result), fields),
        }
    }

    fn plain(value: Json) -> Self {
        Self { size: js::size(value.node()), template: None, left_over: None, value }
    }

    pub(crate) fn node(&self) -> Node<'_> {
        self.value.node()
    }

    /// The value without what is left over.
    pub(crate) fn latest(&self) -> Option<&Json> {
        self.left_over.as_ref().map_or(Some(&self.value), |it| it.rest.as_ref())
    }

    pub(crate) fn left_over_fields(&self) -> Option<&[String]> {
        self.left_over.as_ref().map(|it| it.fields.as_slice())
    }

    fn is_same(&self, other: &Self) -> bool {
        self.template.is_some() == other.template.is_some()
            && self.left_over_fields() == other.left_over_fields()
            && self.value == other.value
    }
}

/// Named values, in order of first arrival.
pub(crate) type Bindings = IndexMap<Arc<str>, Arc<Datum>>;

pub(crate) fn to_object(bindings: &Bindings) -> Json {
    Json::object(bindings.iter().map(|(name, datum)| (name, datum.node())))
}

/// A variable that the run has written.
#[derive(Debug, Clone)]
pub(crate) struct Slot {
    /// `None` hides a default that was removed.
    pub(crate) datum: Option<Arc<Datum>>,
    /// The stored page that holds this value, once there is one.
    pub(crate) page: Option<i64>,
}

impl Slot {
    pub(crate) fn size(&self, name: &str) -> usize {
        name.len() + self.datum.as_ref().map_or(0, |datum| datum.size)
    }

    fn footprint(&self) -> usize {
        let of = |datum: &Arc<Datum>| {
            let rest = datum.left_over.as_ref().and_then(|it| it.rest.as_ref());
            size_of::<Datum>() + datum.value.footprint() + rest.map_or(0, Json::footprint)
        };
        size_of::<Self>() + self.datum.as_ref().map_or(0, of)
    }
}

/// What a run has written, laid over the values that all runs of its workflow start with.
#[derive(Debug, Clone)]
pub(crate) struct Variables {
    baseline: Arc<Bindings>,
    /// Slots never move or leave, so a slot's position identifies it in storage.
    written: IndexMap<Arc<str>, Slot>,
    size: usize,
    footprint: usize,
}

impl Variables {
    pub(crate) fn new(baseline: Arc<Bindings>) -> Self {
        Self { baseline, written: IndexMap::new(), size: 0, footprint: 0 }
    }

    /// Lays what the run has written over another version's values.
    pub(crate) fn rebase(&mut self, baseline: Arc<Bindings>) {
        self.baseline = baseline;
    }

    pub(crate) fn datum(&self, name: &str) -> Option<&Arc<Datum>> {
        match self.written.get(name) {
            Some(slot) => slot.datum.as_ref(),
            None => self.baseline.get(name),
        }
    }

    pub(crate) fn get(&self, name: &str) -> Option<Node<'_>> {
        self.datum(name).map(|datum| datum.node())
    }

    /// Forgets what is left over of a variable.
    pub(crate) fn drop_left_over(&mut self, name: &Arc<str>) {
        if let Some(datum) = self.datum(name).filter(|datum| datum.left_over.is_some()) {
            let latest = datum.latest().cloned().map(Datum::inert);
            self.set(Arc::clone(name), latest);
        }
    }

    /// Sets a variable, or removes it. Writing the value that it has already changes nothing,
    /// and so stores nothing.
    pub(crate) fn set(&mut self, name: Arc<str>, datum: Option<Arc<Datum>>) {
        let unchanged = match (self.datum(&name), &datum) {
            (Some(old), Some(new)) => old.is_same(new),
            (old, new) => old.is_none() && new.is_none(),
        };
        if !unchanged {
            self.put(name, Slot { datum, page: None });
        }
    }

    pub(crate) fn put(&mut self, name: Arc<str>, slot: Slot) {
        self.size += slot.size(&name);
        self.footprint += slot.footprint();
        if let Some(old) = self.written.insert(Arc::clone(&name), slot) {
            self.size -= old.size(&name);
            self.footprint -= old.footprint();
        }
    }

    /// About how many bytes the run has written.
    pub(crate) fn size(&self) -> usize {
        self.size
    }

    /// About how much memory that takes.
    pub(crate) fn footprint(&self) -> usize {
        self.footprint
    }

    /// What the run has written. `None` is a default that it has removed.
    pub(crate) fn written(&self) -> impl Iterator<Item = (&str, Option<&Arc<Datum>>)> {
        self.written.iter().map(|(name, slot)| (&**name, slot.datum.as_ref()))
    }

    /// The variables that have another value in `other`, or are in only one of the two.
    pub(crate) fn differences<'a>(&'a self, other: &'a Self) -> Vec<&'a str> {
        let differs = |name: &&str| match (self.datum(name), other.datum(name)) {
            (Some(ours), Some(theirs)) => !Arc::ptr_eq(ours, theirs) && !ours.is_same(theirs),
            _ => true,
        };
        self.iter().chain(other.iter()).map(|(name, _)| name).filter(differs).collect()
    }

    pub(crate) fn slots_mut(&mut self) -> impl Iterator<Item = (&Arc<str>, &mut Slot)> {
        self.written.iter_mut()
    }

    /// Every variable, in order of first arrival.
    pub(crate) fn iter(&self) -> impl Iterator<Item = (&str, Node<'_>)> + Clone {
        let added = self.written.keys().filter(|name| !self.baseline.contains_key(*name));
        self.baseline.keys().chain(added).filter_map(|name| Some((&**name, self.get(name)?)))
    }

    pub(crate) fn to_map(&self) -> Map<String, Value> {
        self.iter().map(|(name, value)| (name.to_owned(), value.to_value())).collect()
    }
}

/// A node's entry after a visit. An object result is merged into an object entry one level deep,
/// and any other result replaces the entry.
pub(crate) fn merge_entry(entry: Option<Node<'_>>, result: Json) -> Json {
    let (Some(Node::Object(earlier)), Node::Object(latest)) = (entry, result.node()) else {
        return result;
    };
    // The usual case, which copies nothing.
    if earlier.iter().map(|(key, _)| key).eq(latest.iter().take(earlier.len()).map(|(key, _)| key))
    {
        return result;
    }
    let kept = earlier.iter().map(|(key, value)| (key, latest.get(key).unwrap_or(value)));
    Json::object(kept.chain(latest.iter().filter(|(key, _)| earlier.get(key).is_none())))
}
