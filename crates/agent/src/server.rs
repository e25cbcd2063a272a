//! The calls to Clew.

use anyhow::{Context, Result};
use clew_protocol::{
    AttemptId, Code, Consulted, ExecutionId, Prepared, Presented, PresentedStep, RunDecisions,
    RunDetail, StartAttemptId, TokenUsage,
};
use reqwest::{Method, Url};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};

use crate::backoff;

/// About three minutes, which outlasts a restart of the server.
const MAX_TRIES: u32 = 10;

pub struct Server {
    http: reqwest::Client,
    url: Url,
    token: String,
}

/// A problem document.
#[derive(Debug, Deserialize, thiserror::Error)]
#[error("{detail} ({code})")]
pub struct Refusal {
    pub status: u16,
    /// Text, since a newer server may have codes of its own.
    code: String,
    detail: String,
}

pub(crate) fn refusal_code(error: &anyhow::Error) -> Option<Code> {
    serde_json::from_value(error.downcast_ref::<Refusal>()?.code.as_str().into()).ok()
}

impl Server {
    pub fn new(http: reqwest::Client, url: Url, token: String) -> Self {
        Self { http, url, token }
    }

    pub(crate) fn page(&self, path: &str) -> String {
        format!("{}/{path}", self.url.as_str().trim_end_matches('/'))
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
        let mut tries = 0;
        loop {
            tries += 1;
            let request = self.http.request(method.clone(), self.page(&format!("api/v1/{path}")));
            let request = body.into_iter().fold(request, |request, body| request.json(body));
            let exchange = async {
                let response = request.bearer_auth(&self.token).send().await?;
                let (status, asked) = (response.status(), backoff::asked_in(response.headers()));
                reqwest::Result::Ok((status, asked, response.bytes().await?))
            };
            let (error, asked) = match exchange.await {
                Ok((status, _, body)) if status.is_success() => {
                    let strange = || format!("the answer from {} is not one of Clew's", self.url);
                    return serde_json::from_slice(&body).with_context(strange);
                }
                Ok((status, asked, body)) => {
                    let detail = "The answer is not from Clew. Check --server.".into();
                    let foreign =
                        Refusal { status: status.as_u16(), code: status.to_string(), detail };
                    let error = serde_json::from_slice(&body).unwrap_or(foreign).into();
                    let is_passing = matches!(status.as_u16(), 429 | 502..=504)
                        || refusal_code(&error) == Some(Code::AttemptProcessing);
                    if !is_passing {
                        return Err(error);
                    }
                    (error, asked)
                }
                Err(error) => {
                    let context = format!("no answer from {}; check that it runs", self.url);
                    (anyhow::Error::new(error.without_url()).context(context), None)
                }
            };
            if tries >= max_tries {
                return Err(error);
            }
            backoff::pause(tries, asked).await;
        }
    }
}
