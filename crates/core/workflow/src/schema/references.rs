//! Finds what a reference points at. It looks only in the schema itself, never on a network or a disk.

use std::collections::HashMap;

use jsonschema::{Uri, uri};
use percent_encoding::percent_decode_str;
use serde_json::Value;

use super::structure::children;

pub(super) const REFERENCES: [&str; 3] = ["$ref", "$dynamicRef", "$recursiveRef"];
/// The address of a schema that has no `$id`.
const NO_ADDRESS: &str = "json-schema:///";
const MAX_ADDRESS_BYTES: usize = 2_048;
/// Stands for `$recursiveAnchor`, which has no name. No fragment can spell it.
const RECURSIVE_ANCHOR: &str = "";

/// A schema within a schema, with what it takes from those around it.
#[derive(Clone, Copy)]
pub(super) struct Site<'a> {
    pub(super) schema: &'a Value,
    /// What `#` means here: the nearest schema that has an `$id`, or else the root.
    pub(super) resource: &'a Value,
    pub(super) is_draft_7: bool,
}

impl<'a> Site<'a> {
    pub(super) fn root(schema: &'a Value) -> Self {
        Self { schema, resource: schema, is_draft_7: false }.enter(schema)
    }

    pub(super) fn enter(self, schema: &'a Value) -> Self {
        Self {
            schema,
            resource: if own_address(schema).is_some() { schema } else { self.resource },
            is_draft_7: text(schema, "$schema")
                .map_or(self.is_draft_7, |draft| draft.contains("/draft-0")),
        }
    }

    /// Draft 7 heeds nothing beside a `$ref`. A root is the exception, since globals are added there.
    pub(super) fn is_only_a_reference(self) -> bool {
        self.is_draft_7
            && text(self.schema, "$ref").is_some()
            && self.schema.get("$schema").is_none()
    }

    /// Each keyword that refers, with its text.
    pub(super) fn references(self) -> impl Iterator<Item = (&'static str, &'a str)> {
        let known = REFERENCES.into_iter().filter(move |it| *it == "$ref" || !self.is_draft_7);
        known.filter_map(move |keyword| Some((keyword, text(self.schema, keyword)?)))
    }
}

/// Tells one part of a schema from an equal one elsewhere.
pub(super) fn identity(schema: &Value) -> usize {
    std::ptr::from_ref(schema).addr()
}

/// The `$id`, unless that is only an anchor.
pub(super) fn own_address(schema: &Value) -> Option<&str> {
    text(schema, "$id")?.split('#').next().filter(|address| !address.is_empty())
}

fn text<'a>(schema: &'a Value, keyword: &str) -> Option<&'a str> {
    schema.get(keyword)?.as_str()
}

/// The names that a schema gives to its parts.
pub(super) struct Names<'a> {
    pub(super) root: Site<'a>,
    /// By the identity of a resource.
    addresses: HashMap<usize, Uri<String>>,
    /// `None` for an address that two different schemas claim.
    resources: HashMap<String, Option<Site<'a>>>,
    anchors: HashMap<(usize, &'a str), Site<'a>>,
    /// The resources that have a dynamic anchor of each name.
    dynamic: HashMap<&'a str, Vec<Site<'a>>>,
}

impl<'a> Names<'a> {
    pub(super) fn of(schema: &'a Value) -> Self {
        let root = Site::root(schema);
        let mut names = Self {
            root,
            addresses: HashMap::new(),
            resources: HashMap::new(),
            anchors: HashMap::new(),
            dynamic: HashMap::new(),
        };
        names.collect(root, uri::from_str(NO_ADDRESS).ok().as_ref());
        names
    }

    fn collect(&mut self, site: Site<'a>, base: Option<&Uri<String>>) {
        let (schema, resource) = (site.schema, identity(site.resource));
        let mut own = None;
        if identity(schema) == resource {
            own = base.and_then(|base| join(base, own_address(schema).unwrap_or_default()));
        }
        if let Some(address) = &own {
            self.addresses.insert(resource, address.clone());
            let known = self.resources.entry(address.as_str().into()).or_insert(Some(site));
            known.take_if(|known| identity(known.schema) != resource && known.schema != schema);
        }
        let is_recursive = schema.get("$recursiveAnchor").is_some_and(|it| it == true);
        let dynamic = text(schema, "$dynamicAnchor").or(is_recursive.then_some(RECURSIVE_ANCHOR));
        if let Some(name) = dynamic {
            self.dynamic.entry(name).or_default().push(site);
        }
        let in_id = text(schema, "$id").and_then(|id| Some(id.split_once('#')?.1));
        let plain = [text(schema, "$anchor"), in_id].into_iter().flatten();
        for name in plain.filter(|name| *name != RECURSIVE_ANCHOR).chain(dynamic) {
            self.anchors.entry((resource, name)).or_insert(site);
        }
        for child in children(schema) {
            self.collect(site.enter(child.schema), own.as_ref().or(base));
        }
    }

    /// What the `reference` under `keyword` at `from` points at.
    pub(super) fn resolve(
        &self,
        from: Site<'a>,
        keyword: &str,
        reference: &str,
    ) -> Option<Site<'a>> {
        let (address, fragment) = reference.split_once('#').unwrap_or((reference, ""));
        let start = self.resource(from, address)?;
        let fragment = percent_decode_str(fragment).decode_utf8().ok()?;
        let target = match fragment.strip_prefix('/') {
            Some(pointer) => pointer.split('/').try_fold(start, |site, key| {
                let key = key.replace("~1", "/").replace("~0", "~");
                let part = match site.schema {
                    Value::Array(items) => items.get(key.parse::<usize>().ok()?),
                    schema => schema.get(key),
                };
                Some(site.enter(part?))
            })?,
            None if fragment.is_empty() => start,
            None => self.anchor(start, &fragment)?,
        };
        let is_dynamic = match keyword {
            "$dynamicRef" => text(target.schema, "$dynamicAnchor") == Some(&fragment),
            "$recursiveRef" => target.schema.get("$recursiveAnchor").is_some_and(|it| it == true),
            _ => false,
        };
        if is_dynamic { self.outermost(&fragment) } else { Some(target) }
    }

    fn resource(&self, from: Site<'a>, address: &str) -> Option<Site<'a>> {
        let own = from.enter(from.resource);
        if address.is_empty() {
            return Some(own);
        }
        let base = self.addresses.get(&identity(from.resource))?;
        let address = join(base, address)?;
        if address == *base { Some(own) } else { *self.resources.get(address.as_str())? }
    }

    fn anchor(&self, within: Site<'a>, name: &str) -> Option<Site<'a>> {
        let anchors: &HashMap<(usize, &str), Site<'a>> = &self.anchors;
        anchors.get(&(identity(within.resource), name)).copied()
    }

    /// A dynamic reference means the first anchor of its name that a check has come by. That is
    /// known beforehand only if the root has one, or there is just one.
    fn outermost(&self, name: &str) -> Option<Site<'a>> {
        match self.dynamic.get(name)?.as_slice() {
            [only] => Some(*only),
            _ => self.anchor(self.root, name),
        }
    }
}

fn join(base: &Uri<String>, address: &str) -> Option<Uri<String>> {
    let joined = uri::resolve_against(&base.borrow(), address).ok()?;
    Some(joined).filter(|joined| joined.as_str().len() <= MAX_ADDRESS_BYTES)
}

/// The keys that lead from `whole` to the part of it that has this identity.
pub(super) fn keys_to(whole: &Value, part: usize) -> Option<Vec<String>> {
    let below = |key: &dyn ToString, child| {
        keys_to(child, part).map(|keys| [vec![key.to_string()], keys].concat())
    };
    match whole {
        _ if identity(whole) == part => Some(Vec::new()),
        Value::Object(fields) => fields.iter().find_map(|(key, field)| below(key, field)),
        Value::Array(items) => items.iter().enumerate().find_map(|(at, item)| below(&at, item)),
        _ => None,
    }
}
