//! Parallel branches, in a pool and outside one.

mod change;
mod gates;
mod joins;
mod limits;
mod own_agent;
mod rerun;

use serde_json::{Value, json};

use super::*;
use crate::support::{
    call, clew,
    workflows::{self, column},
};

fn with(mut object: Value, fields: Value) -> Value {
    object.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    object
}

/// Its output is its answer. It ends as failed if that is "bad".
fn part() -> Value {
    let is_bad = json!({"operator": "eq", "left": {"contextPath": "text"}, "right": "bad"});
    let routes = json!({
        "cases": [{"when": is_bad, "output": "bad"}],
        "connections": {"success": "done", "bad": "broken"},
    });
    let nodes = [
        with(workflows::ask("work", "Do {{item}}", "done"), routes),
        json!({"id": "done", "type": "end", "finalOutput": ["work"]}),
        json!({"id": "broken", "type": "end", "outcome": "failed"}),
    ];
    taking_any_item(workflows::of("Part", &nodes))
}

/// With no registry, it takes an item of any type.
fn taking_any_item(mut workflow: Value) -> Value {
    workflow["nodes"][0]["initialData"] = json!({"item": null});
    workflow
}

/// Fans out over its parameter `items`. Then it asks at `report` or `escalate`, in no pool of its own.
fn whole(name: &str, fields: Value) -> Value {
    let node = json!({
        "id": "fan", "type": "parallel", "items": "items", "as": "item", "graphId": "part",
        "pool": "coders", "connections": {"success": "report", "failed": "escalate"},
    });
    let nodes = [
        with(node, fields),
        workflows::ask("report", "{{#each fan.results}}{{this.output.work.text}} {{/each}}", "end"),
        workflows::ask("escalate", "{{fan.failed}} lost", "end"),
    ];
    let items = json!({"items": {"type": "array", "description": "Any", "parameter": true}});
    with(workflows::of(name, &nodes), json!({"variableRegistry": items}))
}

impl Fleet {
    async fn with_parts() -> Self {
        let fleet = Self::start(json!({})).await;
        fleet.boss.create(part()).await;
        fleet
    }

    /// Saves `whole` with these fields, and starts it.
    async fn fan_out(&self, fields: Value, items: Value) -> String {
        let workflow =
            self.boss.create(whole(&format!("Whole {}", rand::random::<u32>()), fields)).await;
        self.run(&workflow, json!({"pool": null, "variables": {"items": items}})).await
    }

    async fn branches(&self, run: &str) -> Vec<Value> {
        self.boss.http.items(&format!("/api/v1/runs/{run}/branches?limit=100")).await
    }

    async fn statuses(&self, run: &str) -> Value {
        column(&self.branches(run).await, "status")
    }

    /// Waits until the run is at this node, and returns what the parallel node has come to.
    async fn until_at(&self, run: &str, node: &str) -> Value {
        let is_there = async || {
            let detail = self.get(&format!("/runs/{run}")).await;
            (detail["currentNodeId"] == node).then(|| detail["context"]["variables"]["fan"].clone())
        };
        eventually(&format!("the run is at {node}"), is_there).await
    }

    async fn result(&self, run: &str) -> Value {
        self.get(&format!("/runs/{run}/result?waitSeconds=30")).await
    }

    /// In the order of their tasks.
    async fn claims(&self, count: usize) -> Vec<Claim> {
        let mut claims = Vec::new();
        for _ in 0..count {
            claims.push(self.claim().await);
        }
        claims.sort_by_key(|claim| claim.step().task().to_owned());
        claims
    }

    /// Answers the step of a run that is in no pool.
    async fn answer(&self, run: &str, input: Value) -> Step {
        self.boss.answer(&self.step_of(run).await, input).await
    }

    async fn step_of(&self, run: &str) -> Step {
        Step(self.boss.call("session", call("current_step", json!({"executionId": run}))).await)
    }

    async fn live_runs(&self) -> i64 {
        self.server.number("select count(*) from executions where completed_at is null").await
    }

    fn command(&self, words: &str) -> std::process::Command {
        let mut command = clew();
        command.args(words.split(' ')).current_dir(&self.server.data_dir);
        command.env("CLEW_SERVER", &self.server.url).env("CLEW_TOKEN", &self.boss.http.token);
        command
    }

    /// What `clew` has printed, once it has succeeded.
    #[track_caller]
    fn printed(&self, words: &str) -> String {
        let output = self.command(words).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    }
}

fn id(branch: &Value) -> &str {
    branch["executionId"].as_str().unwrap()
}

fn results(fan: &Value) -> &[Value] {
    fan["results"].as_array().unwrap()
}
