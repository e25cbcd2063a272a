//! What each step is given: knowledge, decisions, memory, and the record of it.

mod folders;
mod memory;
mod secrets;
mod steering;
mod steps;

use serde_json::{Value, json};

use crate::support::{Agent, Step, call, workflows};

/// `place` is a query, such as `project=shop`.
pub async fn push(agent: &Agent, place: &str, files: &[(&str, &str)]) -> Value {
    let files: Vec<_> =
        files.iter().map(|(path, text)| json!({"path": path, "text": text})).collect();
    let synced =
        agent.http.post(&format!("/api/v1/knowledge?{place}"), json!({"files": files})).await;
    assert_eq!(synced.status, 200, "{}", synced.text);
    synced.json()
}

/// The arguments of the `context` tool, for the run of this step.
fn about(step: &Step, action: &str, mut arguments: Value) -> Value {
    arguments["executionId"] = step.run().into();
    call(action, arguments)
}

async fn read(agent: &Agent, step: &Step, reference: &str) -> String {
    agent.call("context", about(step, "read", json!({"ref": reference}))).await
}

/// A task that takes `{text}`, with these fields besides.
fn task(id: &str, next: &str, fields: Value) -> Value {
    let mut node = workflows::ask(id, &format!("Do {id}"), next);
    for (key, value) in fields.as_object().unwrap() {
        node[key] = value.clone();
    }
    node
}

/// From the title of the brief's first section to that of the role.
fn brief(step: &Step) -> &str {
    let (_, rest) = step.0.split_once("## What comes first").expect(&step.0);
    rest.split_once("## Your role").expect(&step.0).0
}
