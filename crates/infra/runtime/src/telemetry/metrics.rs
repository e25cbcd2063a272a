//! Every metric. `docs/monitoring.md` describes them.
//!
//! A label's values come from the program's own text, or name a tenant's pool, of which it has few.
//! So the number of series has a bound.

use std::{
    borrow::Cow,
    fmt,
    hash::Hash,
    sync::{LazyLock, atomic::AtomicU64},
    time::Duration,
};

use clew_protocol::{ClaimEnding, Code, FiringOutcome};
use prometheus_client::{
    encoding::text::encode,
    metrics::{counter::Counter, family::Family, gauge::Gauge, histogram::Histogram},
    registry::{Metric, Registry},
};

pub static METRICS: LazyLock<Metrics> = LazyLock::new(Metrics::new);

const SECONDS: [f64; 14] =
    [0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0];
const BATCH_SIZES: [f64; 8] = [1.0, 2.0, 4.0, 8.0, 16.0, 32.0, 64.0, 128.0];

type Labels<const N: usize> = [(&'static str, Cow<'static, str>); N];
type Status = [(&'static str, u16); 1];
type Seconds = Gauge<f64, AtomicU64>;

/// What became of a start or a step that reached its run.
#[derive(Clone, Copy, Debug)]
pub enum AttemptOutcome {
    Accepted,
    Refused,
    Failed,
    Replayed,
    Unknown,
}

impl AttemptOutcome {
    const NAMES: [&str; 5] = ["accepted", "refused", "failed", "replayed", "unknown"];
}

#[derive(Debug)]
pub struct Metrics {
    http_requests: Family<(Labels<1>, Status), Counter>,
    http_seconds: Family<Labels<1>, Histogram>,
    tool_calls: Family<Labels<2>, Counter>,
    tool_seconds: Family<Labels<1>, Histogram>,
    attempts: [Counter; AttemptOutcome::NAMES.len()],
    commit_seconds: Histogram,
    commit_writes: Histogram,
    connections: Family<Labels<1>, Gauge>,
    jobs: Family<Labels<2>, Counter>,
    builds: Family<Labels<2>, Gauge>,
    claims: Family<Labels<1>, Counter>,
    firings: Family<Labels<1>, Counter>,
    /// Waiting steps, claims, the oldest wait and runners.
    pools: [Family<Labels<2>, Gauge>; 4],
    pub upgrades_required: Counter,
    pub engines_connected: Gauge,
    pub database_up: Gauge,
    pub redis_links_down: Gauge,
    pub outbox_age: Seconds,
    pub seal_lag: Seconds,
    registry: Registry,
}

fn add<M: Metric + Clone>(registry: &mut Registry, name: &str, help: &str, metric: M) -> M {
    registry.register(name, help, metric.clone());
    metric
}

fn timings<L: Clone + Hash + Eq>() -> Family<L, Histogram> {
    Family::new_with_constructor(|| Histogram::new(SECONDS))
}

impl Metrics {
    fn new() -> Self {
        let mut registry = Registry::with_prefix("clew");
        macro_rules! metric {
            ($name:literal, $help:literal) => {
                metric!($name, $help, Default::default())
            };
            ($name:literal, $help:literal, $metric:expr) => {
                add(&mut registry, $name, $help, $metric)
            };
        }
        // All outcomes exist from the start, so that an alert sees the first of a rare one.
        let attempts: Family<_, Counter> = metric!("attempts", "Starts and steps, by outcome");
        let claims: Family<_, Counter> = metric!("claims", "Claims that have ended, by how");
        drop(claims.get_or_create(&[("ending", ClaimEnding::Lapsed.to_string().into())]));
        let firings: Family<_, Counter> = metric!("firings", "Firings of triggers, by outcome");
        drop(firings.get_or_create(&[("outcome", FiringOutcome::Failed.to_string().into())]));
        Self {
            claims,
            firings,
            pools: [
                metric!("pool_waiting", "Steps that wait for a runner"),
                metric!("pool_active", "Claims that are held"),
                metric!("pool_oldest_wait_seconds", "How long the oldest step has waited"),
                metric!("pool_runners", "Runners that hold a claim or ask for one"),
            ],
            attempts: AttemptOutcome::NAMES
                .map(|name| attempts.get_or_create_owned(&[("outcome", name)])),
            http_requests: metric!("http_requests", "Requests that a gateway has answered"),
            http_seconds: metric!("http_request_duration_seconds", "Until the headers", timings()),
            tool_calls: metric!("tool_calls", "MCP tool calls, by tool and error code"),
            tool_seconds: metric!("tool_call_duration_seconds", "Of an MCP tool call", timings()),
            upgrades_required: metric!("upgrades_required", "Calls refused with status 426"),
            engines_connected: metric!("engines_connected", "Engines that this gateway reaches"),
            commit_seconds: metric!(
                "commit_duration_seconds",
                "Of one group commit",
                Histogram::new(SECONDS)
            ),
            commit_writes: metric!(
                "commit_writes",
                "Writes in one group commit",
                Histogram::new(BATCH_SIZES)
            ),
            connections: metric!("database_connections", "The pool: busy, idle and unopened"),
            database_up: metric!("database_up", "Whether PostgreSQL answered during this scrape"),
            redis_links_down: metric!("redis_links_down", "Connections to Redis that are lost"),
            jobs: metric!("jobs", "Tries at the outbox's jobs, by kind and outcome"),
            outbox_age: metric!("outbox_age_seconds", "How long the oldest due job has waited"),
            seal_lag: metric!("audit_seal_lag_seconds", "The age of the oldest unsealed record"),
            builds: metric!("build_info", "The program and its version"),
            registry,
        }
    }

    pub fn identify(&self, program: &'static str, version: &'static str) {
        self.builds
            .get_or_create(&[("program", program.into()), ("version", version.into())])
            .set(1);
    }

    /// `route` is the pattern that matched, not the path.
    pub fn http_request(&self, route: String, status: u16, took: Duration) {
        let route = [("route", route.into())];
        self.http_seconds.get_or_create(&route).observe(took.as_secs_f64());
        self.http_requests.get_or_create(&(route, [("status", status)])).inc();
    }

    /// `tool` is one of the catalog's.
    pub fn tool_call(&self, tool: &'static str, error: Option<Code>, took: Duration) {
        let outcome = error.map_or("ok".into(), |code| code.to_string().into());
        self.tool_seconds.get_or_create(&[("tool", tool.into())]).observe(took.as_secs_f64());
        self.tool_calls.get_or_create(&[("tool", tool.into()), ("outcome", outcome)]).inc();
    }

    pub fn attempt(&self, outcome: AttemptOutcome) {
        if let Some(counter) = self.attempts.get(outcome as usize) {
            counter.inc();
        }
    }

    pub fn group_commit(&self, writes: usize, took: Duration) {
        self.commit_writes.observe(writes as f64);
        self.commit_seconds.observe(took.as_secs_f64());
    }

    pub fn connections(&self, state: &'static str, count: u32) {
        self.connections.get_or_create(&[("state", state.into())]).set(count.into());
    }

    pub fn claim_ended(&self, ending: ClaimEnding) {
        self.claims.get_or_create(&[("ending", ending.to_string().into())]).inc();
    }

    pub fn firing(&self, outcome: FiringOutcome) {
        self.firings.get_or_create(&[("outcome", outcome.to_string().into())]).inc();
    }

    /// Each pool with its tenant, and its figures in the order of the gauges. Any other is forgotten.
    pub fn pools(&self, pools: impl IntoIterator<Item = (String, String, [i64; 4])>) {
        self.pools.iter().for_each(Family::clear);
        for (tenant, pool, figures) in pools {
            let labels = [("tenant", tenant.into()), ("pool", pool.into())];
            for (gauge, figure) in self.pools.iter().zip(figures) {
                gauge.get_or_create(&labels).set(figure);
            }
        }
    }

    pub fn job(&self, kind: &'static str, outcome: &'static str) {
        self.jobs.get_or_create(&[("kind", kind.into()), ("outcome", outcome.into())]).inc();
    }
}

/// Adds one to a gauge for as long as it is kept.
#[derive(Debug)]
pub struct Counted(&'static Gauge);

impl Counted {
    pub fn among(gauge: &'static Gauge) -> Self {
        gauge.inc();
        Self(gauge)
    }
}

impl Drop for Counted {
    fn drop(&mut self) {
        self.0.dec();
    }
}

/// In the OpenMetrics text format.
impl fmt::Display for Metrics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        encode(f, &self.registry)
    }
}
