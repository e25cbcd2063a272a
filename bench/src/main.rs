//! Measures release builds of Clew against their targets, on servers of its own.

mod branches;
mod curve;
mod database;
mod dbos;
mod footprint;
mod latency;
mod pools;
mod process;
mod report;
mod restate;
mod sample;
mod server;
mod sizes;
mod stored;
mod throughput;
mod triggers;

use std::{
    num::{NonZeroU16, NonZeroU32},
    path::PathBuf,
    time::Duration,
};

use anyhow::{Result, bail};
use clap::{Parser, ValueEnum};
use tokio::signal::unix::{SignalKind, signal};

use self::report::Report;

/// Measures Clew against its targets. docs/performance.md gives the method.
#[derive(Debug, Parser)]
#[command(name = "./dev bench", bin_name = "./dev bench")]
#[command(after_help = "--assembly, --console and --flood each run a benchmark of their own.")]
struct Args {
    /// What to measure [default: all but soak]
    parts: Vec<Part>,
    /// How many agents work at once, each on its own connection
    #[arg(long, default_value = "64")]
    agents: NonZeroU16,
    /// How many tenants they are spread over
    #[arg(long, default_value = "16")]
    tenants: NonZeroU16,
    /// How many further agents only wait for their runs to move
    #[arg(long, default_value_t = 0)]
    waiting: u16,
    /// How long each rate is measured, after a warm-up of the same length
    #[arg(long, default_value = "10")]
    seconds: NonZeroU32,
    /// How often each rate is measured
    #[arg(long, default_value = "3")]
    rounds: NonZeroU16,
    /// Another build of `clew`, which `steps` measures too, in alternating pairs
    #[arg(long, value_name = "PROGRAM")]
    against: Option<PathBuf>,
    /// Where the curve is drawn
    #[arg(long, value_name = "FILE", default_value = ".dev/latency.svg")]
    curve: PathBuf,
    /// The folder of outside workflows and their traces. The largest is measured
    #[arg(long, value_name = "DIR", env = "CLEW_COMPAT_DIR")]
    compat: Option<PathBuf>,
    /// How this program calls itself in Restate's network namespace
    #[arg(long, hide = true)]
    in_namespace: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
enum Part {
    /// `clew up` beside the floor, and what a step costs
    Steps,
    /// A gateway, an engine and a worker as separate processes
    Services,
    /// The same loop with a role, 5,000 items of knowledge and a filled budget
    Knowledge,
    /// The same loop on Restate
    Restate,
    /// A database with a million runs
    Stored,
    /// One agent, with a long run, a large run and a large workflow
    Latency,
    /// Runs that hosted agents claim, beside DBOS
    Pools,
    /// 10,000 schedules that are due at once, beside another tenant
    Triggers,
    /// Fan-outs of 100 and of 10,000, and one runner against 20
    Branches,
    /// The bytes that an agent reads
    Sizes,
    /// Memory, and the time to start
    Footprint,
    /// Latency against offered load
    Curve,
    /// Memory over half an hour
    Soak,
}

impl Args {
    fn has(&self, part: Part) -> bool {
        self.parts.contains(&part) || self.parts.is_empty() && part != Part::Soak
    }

    fn duration(&self) -> Duration {
        Duration::from_secs(self.seconds.get().into())
    }
}

// One thread, as the load generator should take as little from the server as it can.
#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let (args, mut report) = (Args::parse(), Report::default());
    if args.in_namespace {
        return until_stopped(restate::measure_in_namespace(&args)).await;
    }
    let measured = until_stopped(measure(&args, &mut report)).await;
    print!("{report}");
    measured
}

async fn measure(args: &Args, report: &mut Report) -> Result<()> {
    process::allow_many_connections()?;
    let compared = [Part::Steps, Part::Services, Part::Knowledge, Part::Restate, Part::Stored];
    if compared.into_iter().any(|part| args.has(part)) {
        throughput::measure(args, report).await?;
    }
    if args.has(Part::Latency) {
        latency::measure(args, report).await?;
    }
    if args.has(Part::Pools) {
        pools::measure(args, report).await?;
    }
    if args.has(Part::Triggers) {
        triggers::measure(args, report).await?;
    }
    if args.has(Part::Branches) {
        branches::measure(args, report).await?;
    }
    if args.has(Part::Sizes) {
        sizes::measure(report).await?;
    }
    if args.has(Part::Footprint) {
        footprint::measure(args, report).await?;
    }
    if args.has(Part::Curve) {
        curve::draw(args, report).await?;
    }
    if args.has(Part::Soak) {
        footprint::soak(args, report).await?;
    }
    Ok(())
}

/// A signal drops `work`, which stops its servers and removes their data.
async fn until_stopped(work: impl Future<Output = Result<()>>) -> Result<()> {
    let mut interrupted = signal(SignalKind::interrupt())?;
    let mut terminated = signal(SignalKind::terminate())?;
    tokio::select! {
        biased;
        _ = interrupted.recv() => bail!("interrupted"),
        _ = terminated.recv() => bail!("terminated"),
        done = work => done,
    }
}
