//! Pools, claims and spend, as a runner and a backend meet them over REST.

mod branches;
mod claims;
mod detours;
mod handover;
mod order;
mod people;
mod privacy;
mod readme;
mod spend;
mod starts;

use reqwest::Method;
use serde_json::{Value, json};

use crate::support::{
    Agent, Http, Response, Server, Step, assert_contains, browser::Browser, eventually,
    workflows::text,
};

/// A tenant whose owner starts runs, and the pool `coders` with the service account `coder` in it.
struct Fleet {
    owner: Browser,
    boss: Agent,
    coder: Http,
    server: Server,
}

#[derive(Clone)]
struct Claim {
    body: Value,
    runner: Http,
    /// Has the claim's token.
    agent: Agent,
}

#[track_caller]
fn expect(response: Response, status: u16) -> Value {
    assert_eq!(response.status, status, "{}", response.text);
    serde_json::from_str(&response.text).unwrap_or_default()
}

#[track_caller]
fn refused(response: Response, status: u16, code: &str, words: &[&str]) {
    assert_contains(&response.text, words);
    assert_eq!(expect(response, status)["code"], code);
}

async fn keyed(http: &Http, path: &str, key: &str, body: Value) -> Response {
    let request = http.request(Method::POST, &format!("/api/v1{path}"));
    Http::send(request.header("Idempotency-Key", key).json(&body)).await
}

impl Fleet {
    /// With these settings for the pool, beside its member.
    async fn start(settings: Value) -> Self {
        Self::on(Server::start().await, settings).await
    }

    async fn on(server: Server, settings: Value) -> Self {
        let owner = server.owner_of("home").await;
        let boss = owner.token(&["runs", "workflows", "admin"]).await;
        let mut fleet = Self { coder: boss.http.clone(), owner, boss, server };
        fleet.coder = fleet.account("coder").await;
        expect(fleet.set_pool("coders", settings).await, 201);
        fleet
    }

    async fn account(&self, name: &str) -> Http {
        expect(self.post("/service-accounts", json!({"name": name})).await, 201);
        let path = format!("/service-accounts/{name}/tokens");
        let made = expect(self.post(&path, json!({"name": "runner"})).await, 201);
        self.server.http(made["token"].as_str().unwrap())
    }

    async fn set_pool(&self, name: &str, mut settings: Value) -> Response {
        settings.as_object_mut().unwrap().entry("members").or_insert(json!(["coder"]));
        self.boss.http.put(&format!("/api/v1/pools/{name}"), settings).await
    }

    async fn post(&self, path: &str, body: Value) -> Response {
        self.boss.http.post(&format!("/api/v1{path}"), body).await
    }

    async fn get(&self, path: &str) -> Value {
        expect(self.boss.http.get(&format!("/api/v1{path}")).await, 200)
    }

    /// In `coders`, unless `more` says otherwise. Returns the run's id.
    async fn run(&self, workflow: &str, mut more: Value) -> String {
        more["workflowId"] = workflow.into();
        more.as_object_mut().unwrap().entry("pool").or_insert("coders".into());
        expect(self.post("/runs", more).await, 201)["executionId"].as_str().unwrap().into()
    }

    async fn hosting(&self, run: &str) -> Value {
        self.get(&format!("/runs/{run}/claims")).await
    }

    async fn status(&self, run: &str) -> Value {
        self.get(&format!("/runs/{run}")).await["displayStatus"].clone()
    }

    async fn until_parked(&self, run: &str) -> String {
        let parked = async || self.hosting(run).await["parked"].as_str().map(String::from);
        eventually("the run is parked", parked).await
    }

    /// By `coder`, who waits for it.
    async fn claim(&self) -> Claim {
        ask(&self.coder, "coders", json!({"waitSeconds": 30})).await.expect("there was no work")
    }

    async fn has_no_work(&self) -> bool {
        ask(&self.coder, "coders", json!({})).await.is_none()
    }
}

async fn ask(runner: &Http, pool: &str, mut request: Value) -> Option<Claim> {
    request.as_object_mut().unwrap().entry("runner").or_insert("host-1".into());
    let answer = runner.post(&format!("/api/v1/pools/{pool}/claims"), request).await;
    (answer.status != 204).then(|| Claim::new(runner, expect(answer, 201)))
}

impl Claim {
    fn new(runner: &Http, body: Value) -> Self {
        let agent = Agent { http: Http::new(&runner.url, body["token"].as_str().unwrap()) };
        Self { body, runner: runner.clone(), agent }
    }

    fn run(&self) -> &str {
        self.body["executionId"].as_str().unwrap()
    }

    fn path(&self) -> String {
        format!("/api/v1/claims/{}", self.body["claimId"].as_str().unwrap())
    }

    fn step(&self) -> Step {
        Step(self.body["text"].as_str().unwrap().into())
    }

    /// `at` has the `step`: the claim itself, or the reply to an answer.
    async fn send(&self, at: &Value, input: Value) -> Response {
        let attempt = at["step"]["attemptId"].as_str().unwrap();
        let path = format!("/api/v1/runs/{}/attempts/{attempt}", self.run());
        self.agent.http.put(&path, json!({"input": input})).await
    }

    /// Answers the step with which it began.
    async fn answer(&self, words: &str) -> Value {
        expect(self.send(&self.body, text(words)).await, 200)
    }

    async fn heartbeat(&self) -> Response {
        self.runner.bodiless(Method::POST, &format!("{}/heartbeat", self.path())).await
    }

    async fn release(&self) {
        expect(self.runner.bodiless(Method::DELETE, &self.path()).await, 204);
    }

    async fn report(&self, key: &str, tokens: u64, usd: Option<f64>) {
        let usage =
            json!({"model": "m", "calls": 1, "inputTokens": tokens, "outputTokens": 0, "usd": usd});
        expect(
            keyed(&self.agent.http, &format!("/runs/{}/usage", self.run()), key, usage).await,
            200,
        );
    }
}

#[track_caller]
fn assert_lost(response: Response) {
    refused(response, 409, "CLAIM_LOST", &[]);
}

#[track_caller]
fn assert_released(reply: &Value) {
    assert_eq!((&reply["step"], &reply["released"]), (&Value::Null, &json!(true)), "{reply}");
    assert_contains(reply["text"].as_str().unwrap(), &["RELEASED", "Stop now"]);
}
