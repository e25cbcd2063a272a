//! A pool, with runners that claim its runs over REST.

use std::{convert::Infallible, sync::Arc, time::Duration};

use anyhow::{Context, Result, ensure};
use futures_util::future::try_join_all;
use hyper::Method;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::{task::JoinSet, time::sleep};

use crate::{Agent, Client, Tenant};

const ONE_STEP: &str = include_str!("../../../../bench/one-step.json");
const FAN_OUT: &str = include_str!("../../../../bench/fan-out.json");
const POOL: &str = "/api/v1/pools/bench";
const SAVERS: usize = 4;
const LONGEST_WAIT_SECONDS: usize = 50;

/// The pool of one tenant, whose owner is its member.
#[derive(Clone)]
pub struct Fleet {
    tenant: Tenant,
    start: Arc<str>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Claim {
    pub execution_id: String,
    step: Step,
    token: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Step {
    attempt_id: String,
}

impl Fleet {
    pub async fn of(tenant: &Tenant) -> Result<Self> {
        let settings = json!({"members": ["bench"], "leaseSeconds": 3600}).to_string();
        tenant.client().await?.rest(Method::PUT, POOL, None, settings).await?;
        let start = json!({"workflowId": tenant.install(ONE_STEP).await?, "pool": "bench"});
        Ok(Self { tenant: tenant.clone(), start: start.to_string().into() })
    }

    /// Makes so many schedules, each of which starts a run in the pool.
    pub async fn schedule(&self, count: usize, cron: &str) -> Result<()> {
        let mut workflow: Value = serde_json::from_str(ONE_STEP)?;
        workflow.as_object_mut().map(|it| it.insert("visibility".into(), "public".into()));
        let workflow = self.tenant.install(&workflow.to_string()).await?;
        let mut client = self.tenant.client().await?;
        client.post("/api/v1/service-accounts", r#"{"name":"clock"}"#).await?;
        let settings = json!({
            "on": {"cron": cron, "timezone": "Etc/GMT"}, "workflowId": workflow, "runAs": "clock",
            "pool": "bench", "task": "The audit of {{event.date}}",
        });
        let save = async |first: usize| {
            let mut client = self.tenant.client().await?;
            for number in (first..count).step_by(SAVERS) {
                let path = format!("/api/v1/triggers/schedule-{number}");
                client.rest(Method::PUT, &path, None, settings.to_string()).await?;
            }
            anyhow::Ok(())
        };
        try_join_all((0..SAVERS).map(save)).await?;
        Ok(())
    }

    /// What starts runs in the pool whose branches have one step each.
    pub async fn fanner(&self) -> Result<Fanner> {
        Ok(Fanner { workflow: self.tenant.install(FAN_OUT).await?, tenant: self.tenant.clone() })
    }

    pub async fn runners(&self, count: usize) -> Result<Vec<Runner>> {
        let mut runners = Vec::new();
        for number in 0..count {
            let (client, start) = (self.tenant.client().await?, Arc::clone(&self.start));
            runners.push(Runner { client, start, name: format!("runner-{number}") });
        }
        Ok(runners)
    }
}

pub struct Fanner {
    tenant: Tenant,
    workflow: String,
}

impl Fanner {
    /// Returns the run's id.
    pub async fn start(&self, branches: usize) -> Result<String> {
        let items = Value::from_iter((0..branches).map(|it| format!("acme/repository-{it:05}")));
        let start =
            json!({"workflowId": self.workflow, "pool": "bench", "variables": {"items": items}});
        let (client, start) = (self.tenant.client().await?, start.to_string().into());
        Runner { client, start, name: String::new() }.start_run().await
    }

    pub async fn wait_for(&self, run: &str) -> Result<()> {
        let path = format!("/api/v1/runs/{run}/result?waitSeconds={LONGEST_WAIT_SECONDS}");
        let mut client = self.tenant.client().await?;
        loop {
            let result = client.get(&path).await?;
            if let Some(end) = result.get("endNodeId") {
                ensure!(end == "end", "run {run} should have completed: {result}");
                return Ok(());
            }
        }
    }
}

pub struct Runner {
    client: Client,
    start: Arc<str>,
    name: String,
}

impl Runner {
    /// Returns the run's id.
    pub async fn start_run(&mut self) -> Result<String> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Started {
            execution_id: String,
        }
        let body =
            self.client.rest(Method::POST, "/api/v1/runs", None, self.start.to_string()).await?;
        Ok(serde_json::from_slice::<Started>(&body)?.execution_id)
    }

    pub async fn claim(&mut self, wait_seconds: usize) -> Result<Option<Claim>> {
        let request = format!(r#"{{"runner":"{}","waitSeconds":{wait_seconds}}}"#, self.name);
        let body = self.client.rest(Method::POST, &format!("{POOL}/claims"), None, request).await?;
        Ok((!body.is_empty()).then(|| serde_json::from_slice(&body)).transpose()?)
    }

    /// Takes one run after another, and thinks for so long before each answer.
    pub async fn work(&mut self, thought: Duration) -> Result<Infallible> {
        loop {
            let Some(claim) = self.claim(LONGEST_WAIT_SECONDS).await? else { continue };
            if !thought.is_zero() {
                sleep(thought).await;
            }
            self.answer(&claim).await?;
        }
    }

    /// With the claim's own token. Returns the reply's size.
    pub async fn answer(
        &mut self,
        Claim { execution_id: run, step, token }: &Claim,
    ) -> Result<usize> {
        let path = format!("/api/v1/runs/{run}/attempts/{}", step.attempt_id);
        let answer = r#"{"input":{"text":"done"}}"#.to_owned();
        let body = self.client.rest(Method::PUT, &path, Some(token), answer).await?;
        let reply = String::from_utf8_lossy(&body);
        ensure!(reply.contains(r#""status":"completed""#), "run {run} should have ended: {reply}");
        Ok(body.len())
    }
}

/// Its one step is a whole run: a start, a claim and an answer.
impl Agent for Runner {
    fn answered(&self) -> Option<usize> {
        None
    }

    async fn start(&mut self) -> Result<()> {
        Ok(())
    }

    async fn step(&mut self) -> Result<usize> {
        self.start_run().await?;
        let claim = self.claim(LONGEST_WAIT_SECONDS).await?.context("a run was never offered")?;
        self.answer(&claim).await
    }
}

/// Runners that wait for work which never comes, until this is dropped.
pub struct IdleRunners(JoinSet<Result<Infallible>>);

impl IdleRunners {
    pub async fn seat(fleets: &[Fleet], count: usize) -> Result<Self> {
        let mut idle = JoinSet::new();
        for (place, fleet) in fleets.iter().enumerate() {
            let share = (place..count).step_by(fleets.len()).count();
            for runner in fleet.runners(share).await? {
                // The first waits differ, so that calls are renewed all along, as real runners' are.
                idle.spawn(wait(runner, idle.len() % LONGEST_WAIT_SECONDS));
            }
        }
        Ok(Self(idle))
    }

    /// Fails if any of them has stopped waiting.
    pub fn dismiss(mut self) -> Result<()> {
        self.0.try_join_next().map_or(Ok(()), |ended| ended?.map(|never| match never {}))
    }
}

async fn wait(mut runner: Runner, mut seconds: usize) -> Result<Infallible> {
    loop {
        ensure!(runner.claim(seconds).await?.is_none(), "an idle runner was given work");
        seconds = LONGEST_WAIT_SECONDS;
    }
}
