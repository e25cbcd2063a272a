//! Causes the faults, in rounds of up to three that overlap, and heals each one.

use std::time::Duration;

use futures_util::future::join_all;
use rand::{RngExt, rngs::StdRng, seq::SliceRandom};
use tokio::time::sleep;

use super::{
    fleet::{Fleet, RunnerFault},
    journal::Journal,
    plan::{LEASE, Plan},
    tally::Count,
};
use crate::support::{
    Receiver,
    cluster::{Cluster, Service},
};

/// The faults of a round all begin within this time.
const ONSET: Duration = Duration::from_millis(300);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    /// SIGKILL, and a new process.
    Kill(Role),
    /// SIGSTOP, for less than a lease.
    Pause(Role),
    /// SIGSTOP, for more than a lease.
    Freeze(Role),
    CrashPostgres,
    FlushRedis,
    StopRedis,
    Runner(RunnerFault),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    Gateway,
    Engine,
    Worker,
}

impl Fault {
    pub fn all() -> Vec<Self> {
        [Role::Gateway, Role::Engine, Role::Worker]
            .into_iter()
            .flat_map(|role| [Self::Kill(role), Self::Pause(role), Self::Freeze(role)])
            .chain([Self::CrashPostgres, Self::FlushRedis, Self::StopRedis])
            .chain([RunnerFault::Kill, RunnerFault::Freeze, RunnerFault::CutOff].map(Self::Runner))
            .collect()
    }
}

impl Role {
    fn replica(self, number: usize) -> Service {
        match self {
            Self::Gateway => Service::Gateway(number),
            Self::Engine => Service::Engine(number),
            Self::Worker => Service::Worker(number),
        }
    }
}

/// A fault with its time and place.
struct Blow {
    fault: Fault,
    replica: usize,
    delay: Duration,
    length: Duration,
}

#[derive(PartialEq)]
enum Target {
    Service(Service),
    Postgres,
    Redis,
    Runner(usize),
}

impl Blow {
    fn draw(fault: Fault, rng: &mut StdRng) -> Self {
        let leases = match fault {
            Fault::Freeze(_) | Fault::Runner(_) => 1.5..2.0,
            _ => 0.0..0.6,
        };
        Self {
            fault,
            replica: rng.random_range(0..2),
            delay: ONSET.mul_f64(rng.random()),
            length: LEASE.mul_f64(rng.random_range(leases)),
        }
    }

    fn target(&self) -> Target {
        match self.fault {
            Fault::Kill(role) | Fault::Pause(role) | Fault::Freeze(role) => {
                Target::Service(role.replica(self.replica))
            }
            Fault::CrashPostgres => Target::Postgres,
            Fault::FlushRedis | Fault::StopRedis => Target::Redis,
            Fault::Runner(_) => Target::Runner(self.replica),
        }
    }

    async fn strike_and_heal(&self, cluster: &Cluster, fleet: Option<&Fleet>) {
        sleep(self.delay).await;
        match self.fault {
            Fault::Kill(role) => {
                cluster.kill(role.replica(self.replica));
                sleep(self.length).await;
                cluster.launch(role.replica(self.replica)).await;
            }
            Fault::Pause(role) | Fault::Freeze(role) => {
                cluster.pause(role.replica(self.replica));
                sleep(self.length).await;
                cluster.resume(role.replica(self.replica));
            }
            Fault::CrashPostgres => {
                cluster.postgres.stop();
                sleep(self.length).await;
                cluster.postgres.start().await;
            }
            Fault::FlushRedis => cluster.redis.flush(),
            Fault::StopRedis => {
                cluster.redis.stop();
                sleep(self.length).await;
                cluster.redis.start().await;
            }
            Fault::Runner(fault) => {
                fleet.unwrap().strike_and_heal(fault, self.replica, self.length).await
            }
        }
    }
}

pub struct Nemesis<'a> {
    plan: &'a Plan,
    fleet: Option<&'a Fleet>,
    /// Shuffled anew only when it is used up, so that even a short trial has every kind.
    deck: Vec<Fault>,
    rng: StdRng,
}

impl<'a> Nemesis<'a> {
    pub fn new(plan: &'a Plan, fleet: Option<&'a Fleet>, rng: StdRng) -> Self {
        Self { plan, fleet, deck: Vec::new(), rng }
    }

    /// Every process is running again when this returns.
    pub async fn round(&mut self, cluster: &Cluster, receiver: &Receiver, journal: &Journal) {
        let blows = self.draw_round();
        if self.rng.random_bool(self.plan.slow_receiver_chance) {
            receiver.hold();
            sleep(LEASE / 2).await;
        }
        let release = async {
            sleep(ONSET).await;
            receiver.release();
        };
        tokio::join!(
            join_all(blows.iter().map(|blow| blow.strike_and_heal(cluster, self.fleet))),
            release
        );
        for blow in blows {
            journal.count(Count::Faults);
            journal.count(Count::Fault(blow.fault));
        }
    }

    fn draw_round(&mut self) -> Vec<Blow> {
        if self.deck.is_empty() {
            self.deck.clone_from(&self.plan.faults);
            self.deck.shuffle(&mut self.rng);
        }
        let mut blows: Vec<Blow> = Vec::new();
        for _ in 0..self.rng.random_range(2..=3) {
            let Some(&fault) = self.deck.last() else { break };
            let blow = Blow::draw(fault, &mut self.rng);
            if blows.iter().all(|other| other.target() != blow.target()) {
                self.deck.pop();
                blows.push(blow);
            }
        }
        blows
    }
}
