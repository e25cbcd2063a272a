//! A definition's globals: those of its registry, and those of its initial data.

use clew_protocol::{Problem, Result, excerpt};
use clew_workflow::{Usage, Workflow};
use serde::Serialize;
use serde_json::{Value, json};

use crate::definition::{
    Object, initial_data, no_such_variable, registry, starting_value, text, type_of,
};

const PREVIEW_CHARS: usize = 200;

/// An empty list, like `None`, lets every variable through.
#[derive(Debug)]
pub struct VariableFilter {
    pub names: Vec<String>,
    /// Text in the name or the description.
    pub query: Option<String>,
    pub types: Vec<String>,
    pub has_default: Option<bool>,
    pub externally_writable: Option<bool>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Variable<'a> {
    name: &'a str,
    #[serde(rename = "type")]
    kind: &'a str,
    description: &'a str,
    has_default: bool,
    /// The start of the value that a run starts with.
    preview: Option<String>,
    externally_writable: bool,
}

impl VariableFilter {
    fn admits(&self, variable: &Variable<'_>, query: &str) -> bool {
        let is_in = |list: &[String], item| list.is_empty() || list.iter().any(|one| one == item);
        is_in(&self.names, variable.name)
            && is_in(&self.types, variable.kind)
            && [variable.name, variable.description]
                .iter()
                .any(|t| t.to_lowercase().contains(query))
            && self.has_default.is_none_or(|wanted| wanted == variable.has_default)
            && self.externally_writable.is_none_or(|wanted| wanted == variable.externally_writable)
    }
}

pub(super) fn list(definition: &Object, filter: &VariableFilter) -> Value {
    let globals = registry(definition);
    let initial = initial_data(definition).into_iter().flat_map(|data| {
        let entry = move |entry| if data.is_structured { entry } else { &Value::Null };
        data.entries.iter().map(move |(name, value)| (name, entry(value)))
    });
    let undeclared = initial.filter(|(name, _)| globals.is_none_or(|all| !all.contains_key(*name)));
    let writable = definition.get("runtimePolicy").and_then(|p| p.get("externalVariableWrites"));
    let variables = globals.into_iter().flatten().chain(undeclared).map(|(name, entry)| {
        let value = starting_value(definition, name).flatten();
        let declared_type = entry.get("type").and_then(Value::as_str);
        Variable {
            name,
            kind: declared_type.or(value.map(type_of)).unwrap_or_default(),
            description: text(entry, "description"),
            has_default: value.is_some(),
            preview: value.map(preview),
            externally_writable: writable.is_some_and(|globals| globals.get(name).is_some()),
        }
    });
    let query = filter.query.as_deref().unwrap_or_default().trim().to_lowercase();
    let variables: Vec<_> = variables.filter(|variable| filter.admits(variable, &query)).collect();
    json!({"variableCount": variables.len(), "variables": variables})
}

fn preview(value: &Value) -> String {
    match value {
        Value::String(text) => excerpt(text, PREVIEW_CHARS).into(),
        other => excerpt(&other.to_string(), PREVIEW_CHARS).into(),
    }
}

pub(super) fn get(definition: &Object, name: &str) -> Result<Value> {
    let value = starting_value(definition, name).ok_or_else(|| no_such_variable(name))?;
    Ok(json!({"variableName": name, "hasDefault": value.is_some(), "value": value}))
}

pub(super) fn analyze(definition: &Object) -> Result<Value> {
    let workflow = Workflow::compile(&definition.clone().into()).map_err(Problem::internal)?;
    let usage = workflow.variable_usage();
    let those = |is: fn(&Usage) -> bool| -> Vec<_> {
        usage.iter().filter(|(_, usage)| is(usage)).map(|(name, _)| name).collect()
    };
    Ok(json!({"analysis": {
        "variables": usage,
        "unused": those(|usage| usage.read_by.is_empty()),
        "undeclared": those(|usage| !usage.declared),
    }}))
}
