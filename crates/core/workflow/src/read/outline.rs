//! Reads the `progress` section, and the fields that tie a node to it.

use indexmap::IndexMap;
use serde_json::Value;

use super::field::{Field, Object};
use crate::{
    definition::{
        Action, Block, Connection, Content, Fact, Label, NodeOutline, Outline, PlanPaths,
    },
    fault::Severity,
    path::{Dialect, Path},
    text::clip,
};

const MAX_FACTS: usize = 8;
const MAX_BLOCKS: usize = 18;

pub(super) fn read(progress: &Object<'_>) -> Outline {
    let [title, goal] = ["title", "goal"].map(|key| progress.read(key, Field::template));
    let facts = progress.read("facts", |facts| facts.items_within(0..=MAX_FACTS));
    let facts = facts.iter().flatten().map(|field| field.open_object(fact)).collect();
    let blocks = progress.required("nodes").items_within(1..=MAX_BLOCKS);
    let blocks = blocks.iter().map(|field| field.open_object(block)).collect();
    Outline { title, goal, facts, blocks }
}

fn fact(fact: &Object<'_>) -> Fact {
    let [label, value] = ["label", "value"].map(|key| fact.required(key).template());
    Fact { label, value, tone: fact.read("tone", Field::string).map(str::to_owned) }
}

fn block(block: &Object<'_>) -> Block {
    let id = block.required("id").name();
    let label = block.required("label").template();
    let content = block.optional("content");
    let summary = content.as_ref().and_then(|content| content.value?.get("summary")?.as_str());
    let content = content.as_ref().map(self::content).unwrap_or_default();
    let list = block.read("list", |field| field.open_object(list));
    let next =
        block.read("connections", |field| field.open_object(|c| c.read("default", Field::name)));
    let has_summary = summary.is_some_and(|text| !text.trim().is_empty());
    Block { id, label, has_summary, content, list, next: next.flatten() }
}

fn content(field: &Field<'_>) -> Content {
    field.open_object(|content| {
        let [summary, outcome, next] =
            ["summary", "outcome", "next"].map(|key| content.read(key, Field::template));
        Content { summary, outcome, next, details: content.list("details", Field::template) }
    })
}

fn list(list: &Object<'_>) -> PlanPaths {
    let path = |key| list.read(key, |path| Path::split(path.filled_string(), Dialect::Mapping));
    let [items, current, done, total, title] =
        ["items", "current", "done", "total", "title"].map(path);
    let index_base = list.read("indexBase", |base| base.integer(0..=1)).unwrap_or(1) as usize;
    PlanPaths { items, current, done, total, title, index_base }
}

/// Reads a node's progress fields, and gives its connections their labels.
pub(super) fn read_node(
    node: &Object<'_>,
    action: &Action,
    connections: &mut IndexMap<String, Connection>,
) -> NodeOutline {
    let mut outline = NodeOutline::default();
    let mut field = |key| {
        let field = node.optional(key)?;
        outline.first_field.get_or_insert_with(|| field.place.clone());
        Some(field)
    };
    let (block, labels) = (field("progressNodeId"), field("connectionLabels"));
    let can_pause = matches!(
        action,
        Action::Directive(_)
            | Action::Lock { .. }
            | Action::Materialize(_)
            | Action::Subgraph(_)
            | Action::Parallel(_)
            | Action::Hold(_)
    );
    if can_pause {
        let (label, details) = (field("progressActiveLabel"), field("progressActiveContent"));
        outline.active_label = label.as_ref().map(Field::template);
        outline.active_content = details.as_ref().map(content).unwrap_or_default();
    }
    outline.block = block.as_ref().map(Field::name);
    for (output, field) in labels.iter().flat_map(Field::entries) {
        let label = Some(label(&field));
        match connections.get_mut(output) {
            Some(connection) => connection.label = label,
            None => field.report(Severity::Warning, || {
                let message =
                    format!("The node has no connection \"{}\" to label.", clip(output, 64));
                field.place.fault("unused-label", message, "Remove the label.").on_key()
            }),
        }
    }
    outline
}

fn label(field: &Field<'_>) -> Label {
    if !field.value.is_some_and(Value::is_object) {
        field.filled_string();
        return Label::Plain;
    }
    let cycle = |cycle: &Object<'_>| {
        cycle.required("cause").filled_string();
        cycle.required("exit").filled_string();
    };
    field.open_object(|label| {
        label.required("label").filled_string();
        label
            .read("cycle", |field| field.open_object(cycle))
            .map_or(Label::Plain, |()| Label::Cycle)
    })
}
