//! Approvals, evidence and waits, and runs that survive change.

mod approvals;
mod attested;
mod change;
mod checked;
mod clients;
mod comments;
mod guarded;
mod no_way_round;
mod owners;
mod results;
mod starts;
mod waits;

use std::process::Output;

use serde_json::{Value, json};

use crate::support::{
    ALLOW_LOOPBACK, Agent, Response, Server, Step,
    browser::Browser,
    call, clew,
    workflows::{ask, of, text},
};

/// A tenant whose owner is signed in, and an agent of theirs with every scope.
struct Team {
    owner: Browser,
    agent: Agent,
    server: Server,
}

impl Team {
    async fn start() -> Self {
        Self::on(Server::with(&[ALLOW_LOOPBACK]).await).await
    }

    async fn on(server: Server) -> Self {
        let owner = server.owner_of("home").await;
        Self { agent: owner.token(&["runs", "workflows", "admin"]).await, owner, server }
    }

    async fn member(&self, handle: &str, role: &str) -> Browser {
        self.server.joined(&self.owner, &format!("{handle}@home.example"), role).await
    }

    /// Starts a run, and answers its first step.
    async fn submit(&self, workflow: &str, work: &str) -> Step {
        self.agent.answer(&self.agent.start(workflow).await, text(work)).await
    }

    async fn wait(&self, at: &Step) -> Step {
        wait(&self.agent, at).await
    }

    async fn node(&self, run: &Step) -> Value {
        self.agent.context(run).await["currentNodeId"].clone()
    }

    async fn edit(&self, workflow: &str, changes: Value) -> Value {
        self.agent
            .json("manage", call("edit", json!({"workflowId": workflow, "changes": changes})))
            .await
    }

    async fn post(&self, path: &str, body: Value) -> Value {
        let answer = self.agent.http.post(&format!("/api/v1{path}"), body).await;
        assert_eq!(answer.status, 200, "{}", answer.text);
        answer.json()
    }

    /// Whether `clew` succeeded with the agent's token, and all that it printed.
    fn clew(&self, words: &str) -> (bool, String) {
        let mut command = clew();
        command.args(words.split(' ')).current_dir(&self.server.data_dir);
        told(
            command
                .env("CLEW_SERVER", &self.server.url)
                .env("CLEW_TOKEN", &self.agent.http.token)
                .output()
                .unwrap(),
        )
    }
}

fn told(Output { status, stdout, stderr }: Output) -> (bool, String) {
    (status.success(), String::from_utf8([stdout, stderr].concat()).unwrap())
}

async fn wait(agent: &Agent, at: &Step) -> Step {
    let arguments = json!({"executionId": at.run(), "attemptId": at.attempt()});
    Step(agent.call("session", call("wait", arguments)).await)
}

/// A node with these further fields.
fn with(mut node: Value, fields: Value) -> Value {
    node.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    node
}

fn review(fields: Value) -> Value {
    let connections = json!({"approved": "ship", "returned": "work"});
    with(
        json!({"id": "review", "type": "approval", "subject": "Ship {{work.text}}", "connections": connections}),
        fields,
    )
}

/// `work`, then this gate, then `ship`.
fn guarded(gate: Value, more: &[Value]) -> Value {
    let main = [
        ask("work", "Do the work", gate["id"].as_str().unwrap()),
        gate,
        ask("ship", "Ship it", "end"),
    ];
    with(of("Guarded", &[&main, more].concat()), json!({"slug": "guarded"}))
}

/// Opens the page, and sends its form.
async fn decide(person: &Browser, at: &Step, decision: &str, comment: &str) -> Response {
    let link = at.field("Approval link");
    let page = person.get(link).await;
    person
        .submit(
            link,
            &[
                ("subjectHash", page.field("subjectHash")),
                ("decision", decision),
                ("comment", comment),
            ],
        )
        .await
}

/// The `basis` and `by` of each entry that has them.
async fn labels(agent: &Agent, run: &Step) -> Vec<String> {
    let label =
        |entry: &Value| Some(format!("{} by {}", entry["basis"].as_str()?, entry["by"].as_str()?));
    agent.history(run).await.iter().filter_map(label).collect()
}
