//! Agents that only wait, beside those that are measured.

use std::convert::Infallible;

use anyhow::{Result, ensure};
use serde_json::json;
use tokio::task::JoinSet;

use crate::{Client, Tenant, client::field};

const WAIT: &str = include_str!("../../../../bench/wait.json");
/// As an agent's is by default.
const TIMEOUT_SECONDS: usize = 50;

/// They wait until this is dropped, and their runs end by themselves within the hour.
pub struct Waiters(JoinSet<Result<Infallible>>);

impl Waiters {
    /// Returns once each has its run.
    pub async fn seat(tenants: &[Tenant], count: usize) -> Result<Self> {
        let mut workflows = Vec::new();
        for tenant in tenants.iter().take(count) {
            workflows.push((tenant, tenant.install(WAIT).await?));
        }
        let mut waiters = JoinSet::new();
        for (place, (tenant, workflow)) in workflows.iter().cycle().take(count).enumerate() {
            let mut client = tenant.client().await?;
            let shown = client.start(workflow).await?;
            // The first timeouts differ, so that calls are renewed all along, as real agents' are.
            waiters.spawn(wait(client, shown, place % TIMEOUT_SECONDS));
        }
        Ok(Self(waiters))
    }

    /// Fails if any of them has stopped waiting.
    pub fn dismiss(mut self) -> Result<()> {
        self.0.try_join_next().map_or(Ok(()), |ended| ended?.map(|never| match never {}))
    }
}

async fn wait(mut client: Client, shown: String, mut seconds: usize) -> Result<Infallible> {
    let (run, attempt) = (field(&shown, "Process ID: ")?, field(&shown, "Step attempt ID: ")?);
    loop {
        let wait = json!({"action": "wait", "executionId": run, "attemptId": attempt, "timeoutSeconds": seconds});
        let answer = client.call("session", &wait.to_string()).await?;
        ensure!(
            answer.contains("STILL WAITING"),
            "run {run} should still wait, but said:\n{answer}"
        );
        seconds = TIMEOUT_SECONDS;
    }
}
