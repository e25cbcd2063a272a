//! Edits of one variable or one node. Each makes a revision, like any other.

use clew_identity::{Permit, action::Author};
use clew_protocol::{Problem, Result};
use clew_store::AuditKind;
use serde::Serialize;
use serde_json::{Value, json};

use crate::{
    Library, Reference, Saved,
    definition::{
        self, InitialData, Object, find_node, initial_data_mut, no_such_variable, nodes_mut,
        starting_value, type_of,
    },
};

#[derive(Debug)]
pub enum Edit {
    /// Changes what a run starts with, and declares the variable if need be.
    SetVariable {
        name: String,
        value: Value,
        /// What `value` holds if it is text, for a variable of another type.
        decoded: Option<Value>,
    },
    DeleteVariable(String),
    CloneNode {
        id: String,
        new_id: Option<String>,
    },
    MoveNode {
        id: String,
        to: Position,
    },
}

#[derive(Debug)]
pub enum Position {
    Index(usize),
    After(String),
}

#[derive(Debug, Serialize)]
pub struct Edited {
    #[serde(flatten)]
    pub saved: Saved,
    #[serde(flatten)]
    pub effect: Effect,
}

#[derive(Debug, PartialEq, Eq, Serialize)]
#[serde(untagged, rename_all_fields = "camelCase")]
pub enum Effect {
    VariableSet { variable_name: String, old_value: Option<Value>, new_value: Value },
    VariableDeleted { variable_name: String, deleted_value: Option<Value> },
    NodeCloned { cloned_node_id: String },
    NodeMoved { from_index: usize, to_index: usize },
}

impl Library {
    pub async fn apply(
        &self,
        by: &Permit<Author>,
        reference: &Reference,
        edit: Edit,
        expected_revision: Option<i32>,
    ) -> Result<Edited> {
        let change = move |definition: &mut _| edit.apply(definition);
        let (saved, effect) =
            self.revise(by, reference, expected_revision, AuditKind::WorkflowEdit, change).await?;
        Ok(Edited { saved, effect })
    }
}

impl Edit {
    fn apply(&self, definition: &mut Object) -> Result<Effect> {
        match self {
            Self::SetVariable { name, value, decoded } => {
                Ok(set_variable(definition, name, value, decoded.as_ref()))
            }
            Self::DeleteVariable(name) => delete_variable(definition, name),
            Self::CloneNode { id, new_id } => {
                clone_node(nodes_mut(definition)?, id, new_id.clone())
            }
            Self::MoveNode { id, to } => move_node(nodes_mut(definition)?, id, to),
        }
    }
}

fn set_variable(
    definition: &mut Object,
    name: &str,
    value: &Value,
    decoded: Option<&Value>,
) -> Effect {
    let old_value = starting_value(definition, name).flatten().cloned();
    let declared = definition::registry(definition).and_then(|globals| globals.get(name));
    let kind = declared.map(|entry| definition::text(entry, "type"));
    let takes_text = kind.or(old_value.as_ref().map(type_of)).is_none_or(|kind| kind == "string");
    let new_value = decoded.filter(|_| !takes_text).unwrap_or(value).clone();
    put(definition, name, new_value.clone());
    Effect::VariableSet { variable_name: name.into(), old_value, new_value }
}

/// Writes where a run takes the value from. A workflow with no registry is given none, since that
/// would change what its answers do.
fn put(definition: &mut Object, name: &str, value: Value) {
    let has_registry = definition::registry(definition).is_some();
    let initial = initial_data_mut(definition)
        .filter(|data| !has_registry || data.entries.contains_key(name));
    if let Some(InitialData { entries, is_structured }) = initial {
        let entry = entries.entry(name).or_insert_with(|| json!({"description": name}));
        match entry.as_object_mut().filter(|_| is_structured) {
            Some(entry) => drop(entry.insert("value".into(), value)),
            None => *entry = value,
        }
    } else if let Some(Value::Object(globals)) = definition.get_mut("variableRegistry") {
        let declare = || json!({"type": type_of(&value), "description": name});
        if let Value::Object(entry) = globals.entry(name).or_insert_with(declare) {
            entry.insert("default".into(), value);
        }
    } else if let Some(Value::Object(start)) = definition::start_mut(definition) {
        let variables = json!({"variables": {name: {"description": name, "value": value}}});
        start.insert("initialData".into(), variables);
    }
}

fn delete_variable(definition: &mut Object, name: &str) -> Result<Effect> {
    let deleted_value =
        starting_value(definition, name).ok_or_else(|| no_such_variable(name))?.cloned();
    if let Some(initial) = initial_data_mut(definition) {
        initial.entries.shift_remove(name);
    }
    if let Some(Value::Object(globals)) = definition.get_mut("variableRegistry") {
        globals.shift_remove(name);
    }
    Ok(Effect::VariableDeleted { variable_name: name.into(), deleted_value })
}

/// The copy comes right after the original. Nothing leads to it yet.
fn clone_node(nodes: &mut Vec<Value>, id: &str, new_id: Option<String>) -> Result<Effect> {
    let (index, node) = find_node(nodes, id)?;
    let mut copy = node.clone();
    let numbered = (2..).map(|number| format!("{id}-copy-{number}"));
    let mut names = [format!("{id}-copy")].into_iter().chain(numbered);
    let free = || names.find(|name| find_node(nodes, name).is_err()).unwrap_or_default();
    let cloned_node_id = new_id.unwrap_or_else(free);
    if let Some(id) = copy.get_mut("id") {
        *id = cloned_node_id.as_str().into();
    }
    nodes.insert(index + 1, copy);
    Ok(Effect::NodeCloned { cloned_node_id })
}

fn move_node(nodes: &mut Vec<Value>, id: &str, to: &Position) -> Result<Effect> {
    let (from_index, _) = find_node(nodes, id)?;
    let to_index = match to {
        Position::Index(index) if *index < nodes.len() => *index,
        Position::Index(_) => {
            let last = nodes.len() - 1;
            return Err(Problem::invalid(format!("`targetIndex` must be from 0 to {last}.")));
        }
        Position::After(other) => {
            let (index, _) = find_node(nodes, other)?;
            index + usize::from(index < from_index)
        }
    };
    let node = nodes.remove(from_index);
    nodes.insert(to_index, node);
    Ok(Effect::NodeMoved { from_index, to_index })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn set(mut definition: Value, text: &str) -> Value {
        let (value, decoded) = (text.into(), text.parse().ok());
        let edit = Edit::SetVariable { name: "x".into(), value, decoded };
        edit.apply(definition.as_object_mut().unwrap()).unwrap();
        definition
    }

    #[test]
    fn a_value_is_written_where_a_run_takes_it_from() {
        let with = |initial: Value| json!({"nodes": [{"type": "start", "initialData": initial}]});
        let structured =
            |value: Value| json!({"variables": {"x": {"description": "x", "value": value}}});
        assert_eq!(set(with(json!({"x": 1})), "2"), with(json!({"x": 2})));
        assert_eq!(set(with(json!({"x": "1"})), "2"), with(json!({"x": "2"})));
        assert_eq!(set(with(structured(1.into())), "2"), with(structured(2.into())));
        assert_eq!(set(with(Value::Null), "a"), with(structured("a".into())));

        let mut declared = with(json!({"y": 1}));
        declared["variableRegistry"] = json!({"x": {"type": "array"}});
        let edited = set(declared, "[1]");
        assert_eq!(edited["variableRegistry"], json!({"x": {"type": "array", "default": [1]}}));
        assert_eq!(edited["nodes"][0]["initialData"], json!({"y": 1}));
    }

    #[test]
    fn a_node_moves_to_just_after_another_from_either_side() {
        for (id, after, order) in [("a", "b", "bac"), ("c", "a", "acb"), ("b", "b", "abc")] {
            let mut nodes = ["a", "b", "c"].map(|id| json!({"id": id})).to_vec();
            move_node(&mut nodes, id, &Position::After(after.into())).unwrap();
            let ids: String = nodes.iter().map(|node| definition::text(node, "id")).collect();
            assert_eq!(ids, order);
        }
    }
}
