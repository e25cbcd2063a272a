//! The calls to Clew.

use anyhow::Result;
use clew_protocol::{
    AttemptId, Code, Consulted, ExecutionId, Prepared, Presented, PresentedStep, RunDecisions,
    RunDetail, StartAttemptId, TokenUsage,
};
use clew_rest::{Client, Refusal};
use reqwest::Method;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::backoff;

/// About three minutes, which outlasts a restart of the server.
const MAX_TRIES: u32 = 10;

pub struct Server(Client);

pub(crate) fn refusal_code(error: &anyhow::Error) -> Option<Code> {
    serde_json::from_value(error.downcast_ref::<Refusal>()?.code.as_deref().into()).ok()
}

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

    /// It is sent once, since a second report would count too.
    pub(crate) async fn report(&self, run: ExecutionId, usage: &TokenUsage) -> Result<Value> {
        self.call(Method::POST, &format!("runs/{run}/usage"), Some(&json!(usage)), 1).await
    }

    async fn call<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &str,
        body: Option<&Value>,
        max_tries: u32,
    ) -> Result<T> {
        let (path, mut tries): (Vec<_>, _) = (path.split('/').collect(), 0);
        loop {
            tries += 1;
            let request = self.0.request(method.clone(), &path);
            let request = body.into_iter().fold(request, |request, body| request.json(body));
            let error = match self.0.json(request).await {
                Ok(answer) => return Ok(answer),
                Err(error) => error,
            };
            let refusal = error.downcast_ref::<Refusal>();
            let is_passing = error.is::<reqwest::Error>()
                || refusal.is_some_and(|it| matches!(it.status, 429 | 502..=504))
                || refusal_code(&error) == Some(Code::AttemptProcessing);
            if !is_passing || tries >= max_tries {
                return Err(error);
            }
            backoff::pause(tries, refusal.and_then(|it| it.retry_after)).await;
        }
    }
}
