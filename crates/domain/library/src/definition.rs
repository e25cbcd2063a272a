//! Finding one's way around a definition as it was written.

use clew_protocol::{Code, Problem, Recovery, Result, excerpt};
use serde_json::{Map, Value};

pub(crate) type Object = Map<String, Value>;

pub(crate) fn nodes(definition: &Object) -> &[Value] {
    definition.get("nodes").and_then(Value::as_array).map_or(&[], Vec::as_slice)
}

pub(crate) fn nodes_mut(definition: &mut Object) -> Result<&mut Vec<Value>> {
    let nodes = definition.get_mut("nodes").and_then(Value::as_array_mut);
    nodes.ok_or_else(|| Problem::internal("a stored workflow has no nodes"))
}

/// A field that holds text, or nothing.
pub(crate) fn text<'a>(value: &'a Value, field: &str) -> &'a str {
    value.get(field).and_then(Value::as_str).unwrap_or_default()
}

/// The node with this id, and its position.
pub(crate) fn find_node<'a>(nodes: &'a [Value], id: &str) -> Result<(usize, &'a Value)> {
    nodes.iter().enumerate().find(|(_, node)| text(node, "id") == id).ok_or_else(|| {
        missing(format!("The workflow has no node '{}'. See `list-nodes`.", excerpt(id, 100)))
    })
}

pub(crate) fn no_such_variable(name: &str) -> Problem {
    missing(format!("The workflow has no variable '{}'. See `list-variables`.", excerpt(name, 100)))
}

fn missing(message: String) -> Problem {
    Problem::new(Code::NotFound, message).recover_by(Recovery::FixInput)
}

pub(crate) fn registry(definition: &Object) -> Option<&Object> {
    definition.get("variableRegistry")?.as_object()
}

/// The start node's initial data, which outranks the registry's defaults.
pub(crate) struct InitialData<T> {
    pub(crate) entries: T,
    /// Whether each entry is `{description, value}`, and not the value itself.
    pub(crate) is_structured: bool,
}

fn is_start(node: &Value) -> bool {
    text(node, "type") == "start"
}

fn initial_pointer(start: &Value) -> (&'static str, bool) {
    match start.pointer("/initialData/variables").is_some_and(Value::is_object) {
        true => ("/initialData/variables", true),
        false => ("/initialData", false),
    }
}

pub(crate) fn initial_data(definition: &Object) -> Option<InitialData<&Object>> {
    let start = nodes(definition).iter().find(|node| is_start(node))?;
    let (pointer, is_structured) = initial_pointer(start);
    Some(InitialData { entries: start.pointer(pointer)?.as_object()?, is_structured })
}

pub(crate) fn start_mut(definition: &mut Object) -> Option<&mut Value> {
    definition.get_mut("nodes")?.as_array_mut()?.iter_mut().find(|node| is_start(node))
}

pub(crate) fn initial_data_mut(definition: &mut Object) -> Option<InitialData<&mut Object>> {
    let start = start_mut(definition)?;
    let (pointer, is_structured) = initial_pointer(start);
    Some(InitialData { entries: start.pointer_mut(pointer)?.as_object_mut()?, is_structured })
}

/// What a run starts with. The outer `None` means that there is no such variable.
pub(crate) fn starting_value<'a>(definition: &'a Object, name: &str) -> Option<Option<&'a Value>> {
    let initial = initial_data(definition).and_then(|InitialData { entries, is_structured }| {
        let entry = entries.get(name)?;
        let is_wrapped = is_structured && entry.is_object();
        Some(if is_wrapped { entry.get("value").unwrap_or(&Value::Null) } else { entry })
    });
    initial.map(Some).or_else(|| Some(registry(definition)?.get(name)?.get("default")))
}

pub(crate) fn type_of(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(_) => "number",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    }
}
