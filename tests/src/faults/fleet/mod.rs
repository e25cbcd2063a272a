//! A pool with real runners, whose agents are real processes.

mod check;
mod evidence;
mod witness;

use std::{sync::Arc, time::Duration};

use rand::rngs::StdRng;
use reqwest::Method;
use rustix::process::Signal;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::time::{Instant, sleep};
use uuid::Uuid;

use self::witness::Witness;
pub use self::{check::check, evidence::Evidence};
use super::{journal::Journal, plan::LEASE};
use crate::support::{
    Http, clew,
    cluster::{Cluster, Process, Relay, Service},
    pools,
    workflows::{self, ask},
};

pub const RUNNERS: usize = 2;
/// A few more than the runners can hold, so that each fault finds agents at work.
const WAITING_RUNS: i64 = 3;
const POLLING_PERIOD: Duration = Duration::from_millis(200);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum RunnerFault {
    /// SIGKILL, and a new process.
    Kill,
    /// SIGSTOP, for more than a lease. Its agents go on.
    Freeze,
    /// It and its agents hear nothing for more than a lease. What they have sent arrives late.
    CutOff,
}

pub struct Fleet {
    runners: Vec<(Process, Relay)>,
    witness: Witness,
    owner: Http,
    token: String,
    workflow: String,
    folder: TempDir,
}

impl Fleet {
    pub async fn launch(cluster: &Cluster, journal: Arc<Journal>, rng: StdRng) -> Self {
        let owner = cluster.tenant("hosted").await;
        let token =
            pools::with_member(&owner.http, "fleet", json!({"leaseSeconds": LEASE.as_secs()}))
                .await;
        let mut runners = Vec::new();
        for number in 0..RUNNERS {
            runners.push((Process::new(), Relay::to(&cluster.url(Service::Gateway(number))).await));
        }
        let fleet = Self {
            runners,
            witness: Witness::start(cluster, journal, rng).await,
            workflow: owner.create(workflow()).await,
            owner: owner.http,
            token,
            folder: TempDir::new().unwrap(),
        };
        (0..RUNNERS).for_each(|number| fleet.spawn(number));
        fleet
    }

    fn spawn(&self, number: usize) {
        let ((process, relay), mut command) = (&self.runners[number], clew());
        command.args(["runner", "--pool", "fleet", "--concurrency", "3", "--workspaces"]);
        command.arg(self.folder.path().join(number.to_string()));
        // A tree is ended in one way with namespaces, and in another without.
        command.args((number == 1).then_some("--isolation=none"));
        command.args(["--", "bash", "-c", &self.witness.agent(number)]);
        command.env("CLEW_SERVER", &relay.url).env("CLEW_TOKEN", &self.token);
        process.spawn(command);
    }

    pub async fn strike_and_heal(&self, fault: RunnerFault, number: usize, length: Duration) {
        let (process, relay) = &self.runners[number];
        assert!(process.exit_status().is_none(), "a runner has ended:\n{}", process.output());
        let hang = self.witness.hang_agents_of(number);
        match fault {
            RunnerFault::Kill => process.end(Signal::KILL),
            RunnerFault::Freeze => process.signal(Signal::STOP),
            RunnerFault::CutOff => relay.cut(),
        }
        sleep(length).await;
        drop(hang);
        match fault {
            RunnerFault::Kill => self.spawn(number),
            RunnerFault::Freeze => process.signal(Signal::CONT),
            RunnerFault::CutOff => relay.mend(),
        }
    }

    /// Keeps work waiting until the trial winds down, and returns the runs that it was told of.
    pub async fn feed(&self, journal: &Journal) -> Vec<Uuid> {
        let (mut started, mut key) = (Vec::new(), Uuid::new_v4());
        let ask = async |request: reqwest::RequestBuilder| {
            let answer = Http::try_send(request.timeout(LEASE)).await.ok()?;
            (answer.status < 300).then(|| answer.json())
        };
        while !journal.is_winding_down() {
            let pool = ask(self.owner.request(Method::GET, "/api/v1/pools/fleet")).await;
            if pool.is_some_and(|pool| pool["waiting"].as_i64() < Some(WAITING_RUNS)) {
                let start = self.owner.request(Method::POST, "/api/v1/runs");
                let start = start.json(&json!({"workflowId": self.workflow, "pool": "fleet"}));
                if let Some(run) = ask(start.header("idempotency-key", key.to_string())).await {
                    started.push(run["executionId"].as_str().unwrap().parse().unwrap());
                    key = Uuid::new_v4();
                    continue;
                }
            }
            sleep(POLLING_PERIOD).await;
        }
        started
    }

    /// With all faults healed, once the work is done or the time is up.
    pub async fn gather(&self, cluster: &Cluster, started: Vec<Uuid>, time: Duration) -> Evidence {
        let (mut database, deadline) = (cluster.database().await, Instant::now() + time);
        loop {
            let mut evidence = Evidence::read(&mut database).await;
            evidence.agents = self.witness.agents();
            if evidence.is_at_rest() || Instant::now() > deadline {
                return Evidence { started, ..evidence };
            }
            sleep(POLLING_PERIOD).await;
        }
    }
}

/// Each step is passed once. Between them a claim goes on, ends for a timer, and ends for another.
fn workflow() -> Value {
    let wait =
        json!({"id": "wait", "type": "wait", "duration": "1s", "connections": {"default": "mend"}});
    let mut review = ask("review", "Review", "end");
    review["freshAgent"] = json!(true);
    let nodes = [
        ask("plan", "Plan", "work"),
        ask("work", "Work", "wait"),
        wait,
        ask("mend", "Mend", "review"),
        review,
    ];
    workflows::of("Hosted", &nodes)
}
