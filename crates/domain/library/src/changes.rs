//! A partial edit of a definition.

use clew_json::keeping_null;
use clew_protocol::{Problem, Result, excerpt};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::definition::{Object, nodes_mut};

/// Applied in the order of these fields. Wherever a field is merged or replaced, `null` removes it.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Changes {
    metadata: Object,
    #[serde(deserialize_with = "keeping_null")]
    system_reminder: Option<Value>,
    #[serde(deserialize_with = "keeping_null")]
    variable_registry: Option<Value>,
    #[serde(deserialize_with = "keeping_null")]
    runtime_policy: Option<Value>,
    #[serde(deserialize_with = "keeping_null")]
    progress: Option<Value>,
    #[serde(deserialize_with = "keeping_null")]
    prompts: Option<Value>,
    #[serde(deserialize_with = "keeping_null")]
    roles: Option<Value>,
    #[serde(deserialize_with = "keeping_null")]
    budget: Option<Value>,
    #[serde(deserialize_with = "keeping_null")]
    knowledge: Option<Value>,
    #[serde(deserialize_with = "keeping_null")]
    redact_answers: Option<Value>,
    remove_nodes: Vec<String>,
    update_nodes: Vec<NodeUpdate>,
    add_nodes: Vec<Value>,
    remove_connections: Vec<Connection>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct NodeUpdate {
    node_id: String,
    changes: Object,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Connection {
    node_id: String,
    connection_key: String,
}

#[derive(Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ChangeCounts {
    fields_changed: usize,
    nodes_removed: usize,
    nodes_updated: usize,
    nodes_added: usize,
    connections_removed: usize,
}

impl Changes {
    pub(crate) fn apply(self, definition: &mut Object) -> Result<ChangeCounts> {
        let replacements = [
            ("systemReminder", self.system_reminder),
            ("variableRegistry", self.variable_registry),
            ("runtimePolicy", self.runtime_policy),
            ("progress", self.progress),
            ("prompts", self.prompts),
            ("roles", self.roles),
            ("budget", self.budget),
            ("knowledge", self.knowledge),
            ("redactAnswers", self.redact_answers),
        ];
        let replacements: Object = replacements
            .into_iter()
            .filter_map(|(key, value)| Some((key.into(), value?)))
            .collect();
        let counts = ChangeCounts {
            fields_changed: self.metadata.len() + replacements.len(),
            nodes_removed: self.remove_nodes.len(),
            nodes_updated: self.update_nodes.len(),
            nodes_added: self.add_nodes.len(),
            connections_removed: self.remove_connections.len(),
        };
        if counts == ChangeCounts::default() {
            return Err(Problem::invalid("`changes` is empty. Name at least one change."));
        }

        if let Some(Value::Object(metadata)) = definition.get_mut("metadata") {
            merge(metadata, self.metadata);
        }
        merge(definition, replacements);
        let nodes = nodes_mut(definition)?;
        for id in &self.remove_nodes {
            node(nodes, "removeNodes", id)?;
            nodes.retain(|node| !has_id(node, id));
        }
        for update in self.update_nodes {
            update_node(node(nodes, "updateNodes", &update.node_id)?, update.changes);
        }
        nodes.extend(self.add_nodes);
        for connection in &self.remove_connections {
            disconnect(node(nodes, "removeConnections", &connection.node_id)?, connection)?;
        }
        Ok(counts)
    }
}

fn merge(target: &mut Object, changes: Object) {
    for (key, value) in changes {
        match value {
            Value::Null => target.shift_remove(&key),
            value => target.insert(key, value),
        };
    }
}

/// Connections merge one by one, so that rerouting one output does not drop the others.
fn update_node(node: &mut Object, mut changes: Object) {
    if let (Some(Value::Object(current)), Some(Value::Object(new))) =
        (node.get_mut("connections"), changes.get("connections"))
    {
        merge(current, new.clone());
        changes.shift_remove("connections");
    }
    merge(node, changes);
}

fn disconnect(node: &mut Object, connection: &Connection) -> Result<()> {
    let mut remove_from = |field: &str| {
        node.get_mut(field)?.as_object_mut()?.shift_remove(&connection.connection_key)
    };
    remove_from("connectionLabels");
    remove_from("connections").map(drop).ok_or_else(|| {
        Problem::invalid(format!(
            "`changes.removeConnections`: node '{}' has no connection '{}'.",
            excerpt(&connection.node_id, 100),
            excerpt(&connection.connection_key, 100),
        ))
    })
}

fn has_id(node: &Value, id: &str) -> bool {
    node.get("id").is_some_and(|found| found == id)
}

fn node<'a>(nodes: &'a mut [Value], change: &str, id: &str) -> Result<&'a mut Object> {
    nodes.iter_mut().find(|node| has_id(node, id)).and_then(Value::as_object_mut).ok_or_else(|| {
        Problem::invalid(format!(
            "`changes.{change}`: the workflow has no node '{}'. Read its nodes with `get`.",
            excerpt(id, 100),
        ))
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn edited(changes: Value) -> Result<Value, String> {
        let mut definition = json!({
            "metadata": {"name": "Old", "version": "1.0.0"},
            "systemReminder": "Be brief.",
            "nodes": [
                {"id": "ask", "directive": "Ask.", "hint": "x", "connections": {"a": "b", "c": "d"}},
                {"id": "end"},
            ],
        });
        let changes: Changes = serde_json::from_value(changes).unwrap();
        changes.apply(definition.as_object_mut().unwrap()).map_err(|problem| problem.message)?;
        Ok(definition)
    }

    #[test]
    fn an_update_keeps_what_it_does_not_mention() {
        let changes = json!({
            "metadata": {"name": "New"},
            "systemReminder": null,
            "updateNodes": [{"nodeId": "ask", "changes": {"hint": null, "connections": {"a": "z"}}}],
        });
        let expected = json!({
            "metadata": {"name": "New", "version": "1.0.0"},
            "nodes": [
                {"id": "ask", "directive": "Ask.", "connections": {"a": "z", "c": "d"}},
                {"id": "end"},
            ],
        });
        assert_eq!(edited(changes), Ok(expected));
    }

    #[test]
    fn a_node_is_replaced_by_removing_and_adding_it_at_once() {
        let changes = json!({
            "removeConnections": [{"nodeId": "ask", "connectionKey": "old"}],
            "addNodes": [{"id": "ask", "connections": {"old": "x", "new": "end"}}],
            "removeNodes": ["ask"],
        });
        let nodes = json!([{"id": "end"}, {"id": "ask", "connections": {"new": "end"}}]);
        assert_eq!(edited(changes).unwrap()["nodes"], nodes);
    }

    #[test]
    fn a_change_that_would_do_nothing_is_refused() {
        assert!(edited(json!({})).unwrap_err().contains("empty"));
        assert!(edited(json!({"removeNodes": ["nope"]})).unwrap_err().contains("no node 'nope'"));
        let connection = json!({"removeConnections": [{"nodeId": "ask", "connectionKey": "q"}]});
        assert!(edited(connection).unwrap_err().contains("no connection 'q'"));
    }
}
