//! How two workflows differ, field by field. Nodes are paired by id, wherever they stand.

use std::collections::HashMap;

use serde::Serialize;
use serde_json::{Value, json};

use crate::{
    claimed::PLACEMENT,
    definition::{Object, nodes, text},
};

#[derive(Serialize)]
struct Change<'a> {
    field: String,
    from: Option<&'a Value>,
    to: Option<&'a Value>,
}

pub(super) fn between(from: &Object, to: &Object) -> Value {
    let mut fields = changes(from, to, |key| key != "nodes" && !PLACEMENT.contains(&key));
    fields = fields.into_iter().flat_map(one_level_down).collect();
    let (old, new) = (by_id(from), by_id(to));
    let ids = |definition| nodes(definition).iter().map(|node| text(node, "id"));
    let added: Vec<_> = ids(to).filter(|id| !old.contains_key(id)).collect();
    let removed: Vec<_> = ids(from).filter(|id| !new.contains_key(id)).collect();
    let changed = ids(from).filter_map(|id| {
        let changes = changes(old.get(id)?, new.get(id)?, |_| true);
        (!changes.is_empty()).then(|| json!({"nodeId": id, "changes": changes}))
    });
    let changed: Vec<_> = changed.collect();

    let summary = json!({
        "fieldsChanged": fields.len(),
        "nodesAdded": added.len(),
        "nodesRemoved": removed.len(),
        "nodesChanged": changed.len(),
    });
    if fields.is_empty() && added.is_empty() && removed.is_empty() && changed.is_empty() {
        return json!({"identical": true, "summary": summary});
    }
    let details = json!({
        "fieldsChanged": fields,
        "nodesAdded": added,
        "nodesRemoved": removed,
        "nodesChanged": changed,
    });
    json!({"identical": false, "summary": summary, "details": details})
}

fn by_id(definition: &Object) -> HashMap<&str, &Object> {
    let nodes = nodes(definition).iter();
    nodes.filter_map(|node| Some((text(node, "id"), node.as_object()?))).collect()
}

fn changes<'a>(from: &'a Object, to: &'a Object, counts: impl Fn(&str) -> bool) -> Vec<Change<'a>> {
    let keys = from.keys().chain(to.keys().filter(|key| !from.contains_key(*key)));
    let all = keys.filter(|key| counts(key)).map(|key| Change {
        field: key.clone(),
        from: from.get(key),
        to: to.get(key),
    });
    all.filter(|change| change.from != change.to).collect()
}

/// One changed default should not show two whole registries.
fn one_level_down(change: Change<'_>) -> Vec<Change<'_>> {
    let (Some(Value::Object(from)), Some(Value::Object(to))) = (change.from, change.to) else {
        return vec![change];
    };
    let mut inner = changes(from, to, |_| true);
    inner.iter_mut().for_each(|inner| inner.field = format!("{}.{}", change.field, inner.field));
    inner
}
