//! The calls to Clew.

use anyhow::Result;
use clew_protocol::{
    AttemptId, Consulted, ExecutionId, Prepared, Presented, PresentedStep, RunDecisions, RunDetail,
    StartAttemptId, TokenUsage,
};
use clew_rest::{Client, backoff};
use reqwest::Method;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use uuid::Uuid;

/// About three minutes, which outlasts a restart of the server.
const MAX_TRIES: u32 = 10;

pub struct Server(Client);

impl Server {
    pub fn new(client: Client) -> Self {
        Self(client)
    }

    pub(crate) fn page(&self, path: &str) -> String {
        format!("{}/{path}", self.0.server().as_str().trim_end_matches('/'))
    }

    pub(crate) async fn prepare(&self, request: &Value) -> Result<Prepared> {
        // Few tries, since at the first call the likelier cause of silence is a wrong address.
        self.call(Method::POST, "starts", Some(request), 3).await
    }

    pub(crate) async fn execute(&self, start: StartAttemptId) -> Result<Presented> {
        self.call(Method::POST, &format!("starts/{start}/execute"), None, MAX_TRIES).await
    }

    pub(crate) async fn current_step(&self, run: ExecutionId) -> Result<Option<PresentedStep>> {
        let path = format!("runs/{run}/step");
        Ok(self.call::<Presented>(Method::GET, &path, None, MAX_TRIES).await?.step)
    }

    pub(crate) async fn run(&self, run: ExecutionId) -> Result<RunDetail> {
        self.call(Method::GET, &format!("runs/{run}"), None, MAX_TRIES).await
    }

    pub(crate) async fn decisions(&self, run: ExecutionId) -> Result<RunDecisions> {
        self.call(Method::GET, &format!("runs/{run}/decisions"), None, MAX_TRIES).await
    }

    /// The identical call is safe to repeat, whatever became of the first.
    pub(crate) async fn answer(
        &self,
        run: ExecutionId,
        attempt: AttemptId,
        input: &Value,
    ) -> Result<Option<PresentedStep>> {
        let (path, body) = (format!("runs/{run}/attempts/{attempt}"), json!({"input": input}));
        Ok(self.call::<Presented>(Method::PUT, &path, Some(&body), MAX_TRIES).await?.step)
    }

    pub(crate) async fn consult(&self, run: ExecutionId, request: &Value) -> Result<String> {
        let path = format!("runs/{run}/context");
        Ok(self.call::<Consulted>(Method::POST, &path, Some(request), 1).await?.text)
    }

    /// However often it is sent under one key, it counts once.
    pub(crate) async fn report(
        &self,
        run: ExecutionId,
        key: Uuid,
        usage: &TokenUsage,
    ) -> Result<()> {
        let report = || {
            let request = self.0.request(Method::POST, &["runs", &run.to_string(), "usage"]);
            self.0.send(request.header("idempotency-key", key.to_string()).json(usage))
        };
        backoff::repeat(MAX_TRIES, report).await.map(drop)
    }

    async fn call<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &str,
        body: Option<&Value>,
        max_tries: u32,
    ) -> Result<T> {
        let path: Vec<_> = path.split('/').collect();
        backoff::repeat(max_tries, || {
            let request = self.0.request(method.clone(), &path);
            self.0.json(body.into_iter().fold(request, |request, body| request.json(body)))
        })
        .await
    }
}
