//! The calls to Clew. Each is safe to repeat, and is made once here.

use std::time::Duration;

use anyhow::{Context, Result};
use clew_protocol::{
    Claim, ClaimId, ClaimRequest, ExecutionId, Heartbeat, OutputPiece, Presented, TokenUsage,
};
use clew_rest::Client;
use reqwest::{Method, RequestBuilder, StatusCode};
use uuid::Uuid;

/// For a call that the server answers at once. A connection that has gone dead says nothing.
const PATIENCE: Duration = Duration::from_secs(10);

/// With the token of the pool's member, or of a claim.
#[derive(Clone)]
pub(crate) struct Server(pub(crate) Client);

impl Server {
    pub(crate) fn url(&self) -> &str {
        self.0.server().as_str().trim_end_matches('/')
    }

    pub(crate) async fn claim(
        &self,
        pool: &str,
        runner: &str,
        key: Uuid,
        wait: Duration,
    ) -> Result<Option<Claim>> {
        // It lingers so that `--after` has pushed the work before the next `--before` fetches it.
        let body =
            ClaimRequest { runner: runner.into(), wait_seconds: wait.as_secs(), lingers: true };
        let request = self.request(Method::POST, &["pools", pool, "claims"]).json(&body);
        let request = request.header("idempotency-key", key.to_string()).timeout(wait + PATIENCE);
        match self.0.send(request).await? {
            answer if answer.status() == StatusCode::NO_CONTENT => Ok(None),
            answer => serde_json::from_slice(&answer.bytes().await?)
                .with_context(|| format!("the answer from {} is not one of Clew's", self.url())),
        }
    }

    pub(crate) async fn heartbeat(&self, claim: ClaimId, patience: Duration) -> Result<Heartbeat> {
        let request = self.request(Method::POST, &["claims", &claim.to_string(), "heartbeat"]);
        self.0.json(request.timeout(patience)).await
    }

    pub(crate) async fn release(&self, claim: ClaimId) -> Result<()> {
        self.0.send(self.request(Method::DELETE, &["claims", &claim.to_string()])).await.map(drop)
    }

    pub(crate) async fn add_output(&self, claim: ClaimId, piece: &OutputPiece) -> Result<()> {
        let request = self.request(Method::POST, &["claims", &claim.to_string(), "output"]);
        self.0.send(request.json(piece)).await.map(drop)
    }

    pub(crate) async fn step(&self, run: ExecutionId) -> Result<Presented> {
        self.0.json(self.request(Method::GET, &["runs", &run.to_string(), "step"])).await
    }

    pub(crate) async fn report(
        &self,
        run: ExecutionId,
        key: Uuid,
        usage: &TokenUsage,
    ) -> Result<()> {
        let request = self.request(Method::POST, &["runs", &run.to_string(), "usage"]);
        self.0.send(request.header("idempotency-key", key.to_string()).json(usage)).await.map(drop)
    }

    fn request(&self, method: Method, path: &[&str]) -> RequestBuilder {
        self.0.request(method, path).timeout(PATIENCE)
    }
}
