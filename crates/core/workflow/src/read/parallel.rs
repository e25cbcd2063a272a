//! Reads a parallel node.

use super::{
    field::{Field, Object},
    holds::length,
    node::{mappings, pool},
};
use crate::{
    definition::{Action, Callee, List, Parallel},
    limits::{MAX_BRANCHES, MAX_NAMED_BRANCHES},
    path::{Dialect, Path},
    scope::SYSTEM_NAMES,
    text::{clip, is_key},
};

const DEFAULT_MAX_ACTIVE: u32 = 20;
const MAX_NAME_BYTES: usize = 64;
const LIST_FIELDS: [&str; 3] = ["items", "as", "graphId"];

pub(super) fn read(node: &Object<'_>) -> Action {
    let shared_pool = node.read("pool", pool);
    let callee = |own: &Object<'_>, name: Option<&str>| {
        let mut inputs = mappings(node, "inputMapping");
        inputs.extend(name.map(|_| mappings(own, "inputMapping")).unwrap_or_default());
        Callee {
            name: name.map(Into::into),
            graph_id: own.required("graphId").name(),
            inputs,
            pool: name.and_then(|_| own.read("pool", pool)).or_else(|| shared_pool.clone()),
        }
    };
    let (list, callees) = match node.optional("branches") {
        None => (Some(list(node)), vec![callee(node, None)]),
        Some(branches) => {
            refuse_list_fields(node);
            let read = |(name, field): (&str, Field<'_>)| {
                field.closed_object(|own| callee(own, Some(name)))
            };
            (None, named(&branches).into_iter().map(read).collect())
        }
    };
    let most = MAX_BRANCHES as u32;
    Action::Parallel(Box::new(Parallel {
        list,
        callees,
        max_active: node.read("maxActive", |it| it.integer(1..=most)).unwrap_or(DEFAULT_MAX_ACTIVE),
        tolerate: node.read("tolerate", |it| it.integer(0..=most)).unwrap_or(0),
        expires_after: node.read("expiresAfter", length),
    }))
}

fn list(node: &Object<'_>) -> List {
    let (items, variable) = (node.required("items"), node.required("as"));
    let is_path = |text: &str| !text.trim().is_empty() && !text.contains("{{");
    let path =
        items.string_that(is_path, "the path of an array, with no braces, such as \"repos\"");
    let is_free = |name: &str| is_key(name) && !SYSTEM_NAMES.contains(&name);
    let name = variable.string_that(is_free, "the name of a variable, such as \"repo\"");
    List {
        items: items.located(Path::split(path.trim(), Dialect::Mapping)),
        variable: variable.located(name.to_owned()),
    }
}

fn refuse_list_fields(node: &Object<'_>) {
    for field in LIST_FIELDS.into_iter().filter_map(|key| node.optional(key)) {
        field.error(
            "invalid-parallel",
            "A parallel node has either \"branches\", or \"items\", \"as\" and \"graphId\".",
            "Remove this field, or \"branches\".",
        );
    }
}

fn named<'a>(branches: &Field<'a>) -> Vec<(&'a str, Field<'a>)> {
    let mut entries = branches.entries();
    let is_counted = (1..=MAX_NAMED_BRANCHES).contains(&entries.len());
    branches.ensure(is_counted, &format!("an object of 1 to {MAX_NAMED_BRANCHES} branches"));
    entries.truncate(MAX_NAMED_BRANCHES);
    for (name, field) in entries.iter().filter(|(it, _)| !is_key(it) || it.len() > MAX_NAME_BYTES) {
        field.error(
            "invalid-parallel",
            &format!("\"{}\" is not a branch's name.", clip(name, MAX_NAME_BYTES)),
            "Use up to 64 letters, digits, _ and -.",
        );
    }
    entries
}
