//! Triggers, as their providers and an administrator meet them.

mod concurrency;
mod console;
mod failures;
mod files;
mod inbound;
mod providers;
mod recipe;
mod schedules;

use reqwest::Method;
use serde_json::{Value, json};

use crate::support::{
    ALLOW_LOOPBACK, Agent, Http, Response, Server, Step,
    browser::Browser,
    eventually,
    hooks::{Delivery, SECRET},
    workflows::{self, ask, column},
};

/// A tenant with the service account `robot`, and a public workflow `mend`.
struct Shop {
    owner: Browser,
    admin: Agent,
    /// Drives the runs that triggers start.
    bot: Agent,
    server: Server,
}

#[track_caller]
fn expect(response: Response, status: u16) -> Value {
    assert_eq!(response.status, status, "{}", response.text);
    serde_json::from_str(&response.text).unwrap_or_default()
}

/// Works, waits for the signal `comment`, and quotes that.
fn mend() -> Value {
    let wait = json!({"id": "wait", "type": "wait", "signal": "comment", "connections": {"default": "reply"}});
    let reply = ask("reply", "Reply to: {{wait.payload.comment.body}}", "end");
    let mut workflow =
        workflows::of("Mend", &[ask("work", "Do {{number}}: {{task}}", "wait"), wait, reply]);
    let number =
        json!({"type": "number", "description": "The issue", "default": 0, "parameter": true});
    (workflow["visibility"], workflow["variableRegistry"]) =
        (json!("public"), json!({"number": number}));
    workflow
}

/// GitHub's `issues` event, of a label that a maintainer has put on an outsider's issue.
fn labelled(number: u32, title: &str) -> Value {
    json!({
        "action": "labeled",
        "label": {"name": "agent"},
        "issue": {
            "id": 9_000 + number, "number": number, "title": title, "body": null,
            "user": {"login": "reporter", "type": "User"}, "author_association": "NONE",
        },
        "repository": {"full_name": "acme/shop"},
        "sender": {"login": "maintainer", "type": "User"},
    })
}

/// The settings of a trigger for [`labelled`], but for these fields.
fn on_labels(fields: Value) -> Value {
    let mut settings = json!({
        "workflowId": "mend", "runAs": "robot", "on": {"webhook": "github", "secret": SECRET},
        "task": "Fix this: {{event.issue.title}}", "variables": {"number": "{{event.issue.number}}"},
    });
    settings.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    settings
}

/// Returns its firing.
async fn deliver(url: &str, event: Value) -> Value {
    let firing = expect(Http::send(Delivery::new("github", event).to(url)).await, 200);
    assert!(firing["outcome"].is_string(), "{firing}");
    firing
}

fn text_of<'a>(value: &'a Value, field: &str) -> &'a str {
    value[field].as_str().unwrap_or_else(|| panic!("there is no {field} in {value}"))
}

impl Shop {
    async fn open() -> Self {
        Self::with(&[]).await
    }

    async fn with(settings: &[(&str, &str)]) -> Self {
        let server = Server::with(&[&[ALLOW_LOOPBACK], settings].concat()).await;
        let owner = server.owner_of("home").await;
        let admin = owner.token(&["runs", "workflows", "admin"]).await;
        admin.create(mend()).await;
        expect(admin.http.post("/api/v1/service-accounts", json!({"name": "robot"})).await, 201);
        let token =
            admin.http.post("/api/v1/service-accounts/robot/tokens", json!({"name": "test"}));
        let bot = Agent::connect(server.http(text_of(&expect(token.await, 201), "token"))).await;
        Self { owner, admin, bot, server }
    }

    async fn put(&self, name: &str, settings: Value) -> Response {
        self.admin.http.put(&format!("/api/v1/triggers/{name}"), settings).await
    }

    /// Makes a trigger for [`labelled`], and returns its URL.
    async fn hook(&self, name: &str, fields: Value) -> String {
        text_of(&expect(self.put(name, on_labels(fields)).await, 201), "url").into()
    }

    async fn get(&self, path: &str) -> Value {
        expect(self.admin.http.get(&format!("/api/v1{path}")).await, 200)
    }

    async fn delete(&self, path: &str) {
        let deleted = self.admin.http.bodiless(Method::DELETE, &format!("/api/v1{path}")).await;
        assert!(deleted.status < 300, "{}", deleted.text);
    }

    async fn pause(&self, name: &str, paused: bool) -> Value {
        expect(self.put(&format!("{name}/paused"), json!({"paused": paused})).await, 200)
    }

    /// Oldest first.
    async fn firings(&self, name: &str) -> Vec<Value> {
        let firings = self.admin.http.items(&format!("/api/v1/triggers/{name}/firings")).await;
        firings.into_iter().rev().collect()
    }

    /// Waits until its firings, oldest first, begin with these.
    async fn until(&self, name: &str, outcomes: &[&str]) -> Vec<Value> {
        eventually(&format!("{name} has {outcomes:?}"), async || {
            let firings = self.firings(name).await;
            (column(firings.get(..outcomes.len())?, "outcome") == json!(outcomes))
                .then_some(firings)
        })
        .await
    }

    /// Returns the firing, once it has an outcome that is no longer for the server to find.
    async fn fire(&self, name: &str, url: &str, event: Value) -> Value {
        let id = deliver(url, event).await["id"].clone();
        eventually("the firing has been looked at", async || {
            let firing = self.firings(name).await.into_iter().find(|it| it["id"] == id)?;
            (firing["reason"] != "It is stored, and waits its turn.").then_some(firing)
        })
        .await
    }

    async fn run_of(&self, firing: &Value) -> Value {
        self.get(&format!("/runs/{}", text_of(firing, "executionId"))).await
    }

    async fn step_of(&self, firing: &Value) -> Step {
        self.bot
            .current_step(&Step(format!("Process ID: {}", text_of(firing, "executionId"))))
            .await
    }

    async fn stop(&self, firing: &Value) {
        let path = format!("/api/v1/runs/{}/stop", text_of(firing, "executionId"));
        expect(self.admin.http.post(&path, json!({"reason": "Enough"})).await, 200);
    }

    async fn runs(&self) -> i64 {
        self.server.number("select count(*) from executions").await
    }
}
