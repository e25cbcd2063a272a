//! Runs that fan out, and whose last branches end at once, at the deadline, or as the run is stopped.

mod check;
mod evidence;

use std::time::Duration;

use futures_util::future::join_all;
use rand::{RngExt, SeedableRng, rngs::StdRng};
use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep, sleep_until};
use uuid::Uuid;

pub use self::{check::check, evidence::Evidence};
use super::{journal::Journal, plan::LEASE, tally::Count};
use crate::support::{
    Http,
    cluster::{Cluster, Service},
    workflows::{self, ask, text},
};

const PAUSE: Duration = Duration::from_millis(50);
const ITEMS: usize = 6;
const MAX_ACTIVE: usize = 4;
const DEADLINE: Duration = Duration::from_secs(2);

/// What meets the end of a run's last branches.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Race {
    /// Only one another, through different gateways and so mostly on different engines.
    Together,
    Deadline,
    Stop,
    /// A stop, while the branches are left unanswered. So only the stop can end them.
    Abandon,
}

pub struct Branches {
    gateways: [Http; 2],
    seed: u64,
}

impl Branches {
    pub async fn set_up(cluster: &Cluster, seed: u64) -> Self {
        let owner = cluster.tenant("branched").await;
        owner.create(workflows::of("Part", &[ask("work", "{{item}}", "end")])).await;
        for (name, deadline) in
            [("Whole", None), ("Hurried", Some(format!("{}s", DEADLINE.as_secs())))]
        {
            let node = json!({
                "id": "fan", "type": "parallel", "items": "items", "as": "item", "graphId": "part",
                "maxActive": MAX_ACTIVE, "expiresAfter": deadline,
                "connections": {"success": "end", "failed": "lost"},
            });
            let mut workflow = workflows::of(name, &[node, json!({"id": "lost", "type": "end"})]);
            workflow["variableRegistry"] =
                json!({"items": {"type": "array", "description": "Numbers", "parameter": true}});
            owner.create(workflow).await;
        }
        let gateways = [0, 1].map(|it| cluster.http(Service::Gateway(it), &owner.http.token));
        Self { gateways, seed }
    }

    /// One run after another for each kind of race, until the trial winds down. Returns the runs.
    pub async fn feed(&self, journal: &Journal) -> Vec<Uuid> {
        let lane = async |race: Race| {
            let (mut rng, mut runs) = (StdRng::seed_from_u64(self.seed + race as u64), Vec::new());
            while !journal.is_winding_down() {
                runs.push(self.fan_out(race, &mut rng).await);
                journal.count(Count::FanOuts);
                sleep(PAUSE * 4).await;
            }
            runs
        };
        join_all([Race::Together, Race::Deadline, Race::Stop, Race::Abandon].map(lane))
            .await
            .concat()
    }

    async fn fan_out(&self, race: Race, rng: &mut StdRng) -> Uuid {
        let workflow = if race == Race::Deadline { "hurried" } else { "whole" };
        let start =
            json!({"workflowId": workflow, "variables": {"items": Vec::from_iter(0..ITEMS)}});
        let key = Uuid::new_v4().to_string();
        let post = |http: &Http| http.request(Method::POST, "/api/v1/runs").json(&start);
        let started = self.until_heard(0, |http| post(http).header("idempotency-key", &key)).await;
        let (run, began) = (started["executionId"].as_str().unwrap(), Instant::now());

        let mut last = Vec::new();
        while let Some((live, pending)) = self.live(run).await {
            // In any order, so that only the server can put the results into that of the items.
            match live.get(rng.random_range(0..MAX_ACTIVE)) {
                _ if pending == 0 => {
                    last = live;
                    break;
                }
                Some(branch) if live.len() == MAX_ACTIVE => self.answer(0, branch).await,
                _ => sleep(PAUSE).await,
            }
        }
        let jitter = Duration::from_millis(rng.random_range(0..60));
        if race == Race::Deadline {
            sleep_until(began + DEADLINE - 2 * jitter).await;
        }
        last.retain(|_| race != Race::Abandon);
        let answers = last.iter().enumerate().map(|(place, it)| self.answer(place % 2, it));
        let stop = async {
            if matches!(race, Race::Stop | Race::Abandon) {
                sleep(jitter).await;
                let (path, reason) =
                    (format!("/api/v1/runs/{run}/stop"), json!({"reason": "A race"}));
                self.until_heard(1, |http| http.request(Method::POST, &path).json(&reason)).await;
            }
        };
        tokio::join!(join_all(answers), stop);
        run.parse().unwrap()
    }

    /// The steps of the running branches, and how many are still to start. `None` once the node is over.
    async fn live(&self, run: &str) -> Option<(Vec<Value>, usize)> {
        let page = self.get(&format!("/runs/{run}/branches")).await;
        let with = |status| {
            page["items"].as_array().unwrap().iter().filter(move |it| it["status"] == status)
        };
        let mut steps = Vec::new();
        for branch in with("running") {
            let step =
                self.get(&format!("/runs/{}/step", branch["executionId"].as_str().unwrap())).await;
            steps.extend(step["step"].is_object().then_some(step));
        }
        (page["fanOut"]["status"] == "running").then(|| (steps, with("pending").count()))
    }

    /// With its own task, which is its item.
    async fn answer(&self, gateway: usize, at: &Value) {
        let [run, attempt, item] =
            [&at["executionId"], &at["step"]["attemptId"], &at["step"]["directive"]]
                .map(|field| field.as_str().unwrap());
        let (path, body) =
            (format!("/api/v1/runs/{run}/attempts/{attempt}"), json!({"input": text(item)}));
        self.until_heard(gateway, |http| http.request(Method::PUT, &path).json(&body)).await;
    }

    async fn get(&self, path: &str) -> Value {
        self.until_heard(0, |http| http.request(Method::GET, &format!("/api/v1{path}"))).await
    }

    /// Repeats a call, at each gateway in turn, until it is answered or refused for good.
    async fn until_heard(&self, first: usize, request: impl Fn(&Http) -> RequestBuilder) -> Value {
        let mut gateways = self.gateways.iter().cycle().skip(first);
        loop {
            match Http::try_send(request(gateways.next().unwrap()).timeout(LEASE)).await {
                Ok(answer) if answer.status < 429 => return answer.json(),
                _ => sleep(PAUSE).await,
            }
        }
    }

    /// With all faults healed, once the work is done or the time is up.
    pub async fn gather(&self, cluster: &Cluster, started: Vec<Uuid>, time: Duration) -> Evidence {
        let (mut database, deadline) = (cluster.database().await, Instant::now() + time);
        let mut evidence = Evidence::read(&mut database, &started).await;
        while !evidence.is_at_rest() && Instant::now() < deadline {
            sleep(PAUSE * 4).await;
            evidence = Evidence::read(&mut database, &started).await;
        }
        for parent in evidence.parents.iter_mut().filter(|parent| parent.joins.len() == 1) {
            parent.result = self.get(&format!("/runs/{}/result", parent.id)).await;
        }
        evidence
    }
}
