//! What a workflow file says of its own name and place.

use clew_protocol::{WorkflowId, slugify};
use clew_store::Visibility;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::check::SLUG_LENGTH;

/// What a file calls its workflow: its `slug`, else a UUID in its `id`, else a slug made for it.
pub fn claimed_name(definition: &Value) -> String {
    let id = claimed_id(definition).filter(|_| field(definition, "/slug").is_none());
    id.map_or_else(|| slug_of(definition), |id| id.to_string())
}

/// Its `slug`, else an `id` that is no UUID, else its name.
pub(crate) fn slug_of(definition: &Value) -> String {
    let named_id = field(definition, "/id").filter(|_| claimed_id(definition).is_none());
    let name = named_id.or(field(definition, "/metadata/name")).unwrap_or_default();
    field(definition, "/slug").map_or_else(|| slugify(name, SLUG_LENGTH, "workflow"), Into::into)
}

/// All that has a bearing on runs. Below the top level, so does the order of keys.
pub fn content_of(definition: &Value) -> Map<String, Value> {
    let mut content = definition.as_object().cloned().unwrap_or_default();
    content.retain(|key, _| key != "$schema" && !PLACEMENT.contains(&key.as_str()));
    content.sort_keys();
    content
}

pub(crate) fn field<'a>(definition: &'a Value, pointer: &str) -> Option<&'a str> {
    definition.pointer(pointer)?.as_str()
}

fn claimed_id(definition: &Value) -> Option<WorkflowId> {
    field(definition, "/id")?.parse().ok()
}

pub(crate) fn claimed_visibility(definition: &Value) -> Option<Visibility> {
    Visibility::deserialize(definition.get("visibility")?).ok()
}

/// `None` leaves them as they are.
pub(crate) fn claimed_maintainers(definition: &Value) -> Option<Vec<String>> {
    Vec::deserialize(definition.get("maintainers")?).ok()
}

/// The fields by which a definition says where it belongs.
pub(crate) const PLACEMENT: [&str; 5] = ["id", "slug", "owner", "visibility", "maintainers"];
