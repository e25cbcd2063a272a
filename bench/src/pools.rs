//! Hosted agents: how soon a run is claimed, how many a second are, and what idle runners cost.

use std::{
    cell::RefCell,
    collections::HashMap,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use clew_load::{Fleet, IdleRunners, Runner, Tally, closed_loop, players};
use futures_util::future::try_join_all;
use tokio::time::{interval, sleep};

use crate::{
    Args, dbos,
    process::Usage,
    report::{Report, Target, progress},
    server::{Layout, Server},
};

const IDLE_RUNNERS: usize = 1_000;
const STARTS_PER_SECOND: u32 = 100;
const LONG_QUEUE: usize = 1_000_000;
/// In each round. The short queue has only what its rounds take.
const CLAIMS_TIMED: usize = 20_000;

struct Round {
    steps: f64,
    steps_beside_idle: f64,
    whole_runs: f64,
    /// In Clew, and in PostgreSQL.
    run_micros: [f64; 2],
    dbos: f64,
}

pub(crate) async fn measure(args: &Args, report: &mut Report) -> Result<()> {
    // First, while the disk is not yet writing what the rounds at full load leave behind.
    delays(args, report).await?;
    let mut rounds = Vec::new();
    for number in 1..=args.rounds.get() {
        progress(format_args!("Pools, round {number} of {}", args.rounds));
        rounds.push(round(args).await?);
    }
    let each = |figure: fn(&Round) -> f64| Vec::from_iter(rounds.iter().map(figure));
    report.note("Whole one-step runs in a pool, a second", &each(|it| it.whole_runs));
    report.judge(
        "- times the plain step rate",
        &each(|it| it.whole_runs / it.steps),
        Target::AtLeast(0.3),
    );
    report.note("- processor time of one in Clew, µs", &each(|it| it.run_micros[0]));
    report.note("- in PostgreSQL, µs", &each(|it| it.run_micros[1]));
    report.note("DBOS, queued one-step workflows a second", &each(|it| it.dbos));
    report.judge("- Clew, times that", &each(|it| it.whole_runs / it.dbos), Target::AtLeast(10.0));
    let cost = each(|it| 100.0 * (1.0 - it.steps_beside_idle / it.steps));
    report.judge("What 1,000 idle runners cost the step rate, %", &cost, Target::Under(10.0));

    long_queue(args, report).await
}

async fn delays(args: &Args, report: &mut Report) -> Result<()> {
    for (layout, name) in
        [(Layout::OneProcess, "`clew up`"), (Layout::Services, "separate services")]
    {
        progress(format_args!("From a start to a claim, on {name}"));
        let (mut p50, mut p99) = (Vec::new(), Vec::new());
        for _ in 0..args.rounds.get() {
            let tally = start_to_claim(args, layout).await?;
            let (usual, slow) = (tally.millis_at(0.5), tally.millis_at(0.99));
            progress(format_args!("  p50 {usual:.1} ms, p99 {slow:.1} ms"));
            p50.push(usual);
            p99.push(slow);
        }
        let measure = format!("From sending a start to a waiting runner's claim, {name}: p99, ms");
        report.judge(&measure, &p99, Target::Under(50.0));
        report.note("- p50, ms", &p50);
    }
    Ok(())
}

async fn round(args: &Args) -> Result<Round> {
    let (server, duration) = (Server::start(Layout::OneProcess)?, args.duration());
    let (tenants, agents) = (server.tenants(args.tenants).await?, args.agents.get().into());
    let mut fleets = Vec::new();
    for tenant in &tenants {
        fleets.push(Fleet::of(tenant).await?);
    }
    let mut players = players(&tenants, agents).await?;
    let mut rate = async || {
        anyhow::Ok(closed_loop(&mut players, Duration::ZERO, duration).await?.per_second(duration))
    };
    rate().await?;
    // Before and after, since a machine's speed drifts.
    let before = rate().await?;
    let idle = IdleRunners::seat(&fleets, IDLE_RUNNERS).await?;
    let steps_beside_idle = rate().await?;
    idle.dismiss()?;
    let steps = before.midpoint(rate().await?);
    progress(format_args!("  {steps:.0} steps/s, and {steps_beside_idle:.0} beside idle runners"));

    let mut runners = fleets.first().context("there is no tenant")?.runners(agents).await?;
    closed_loop(&mut runners, Duration::ZERO, duration).await?;
    let before = Usage::now()?;
    let tally = closed_loop(&mut runners, Duration::ZERO, duration).await?;
    let (after, database) = (Usage::now()?, server.database());
    let times = [
        after.time_of(server.id(), &before),
        after.time_of_children(database.postmaster()?, &before),
    ];
    let run_micros = times.map(|time| time.as_secs_f64() * 1e6 / tally.steps() as f64);
    let whole_runs = tally.per_second(duration);

    database.settle().await?;
    let dbos = dbos::workflows_per_second(&database, duration).await?;
    progress(format_args!("  {whole_runs:.0} whole runs/s, and DBOS {dbos:.0}"));
    Ok(Round { steps, steps_beside_idle, whole_runs, run_micros, dbos })
}

/// The clock starts before the start's commit, so this is more than the time from the commit.
async fn start_to_claim(args: &Args, layout: Layout) -> Result<Tally> {
    let server = Server::start(layout)?;
    let mut runners = Fleet::of(&server.tenant().await?)
        .await?
        .runners(usize::from(args.agents.get()) + 1)
        .await?;
    let mut starter = runners.pop().context("there is no runner")?;
    let (claimed, mut sent) = (RefCell::new(HashMap::new()), Vec::new());
    let work = async |runner: &mut Runner| {
        while let Some(claim) = runner.claim(50).await? {
            claimed.borrow_mut().insert(claim.execution_id.clone(), Instant::now());
            runner.answer(&claim).await?;
        }
        anyhow::Ok(())
    };
    let start = async {
        let mut ticks = interval(Duration::from_secs(1) / STARTS_PER_SECOND);
        for _ in 0..2 * STARTS_PER_SECOND * args.seconds.get() {
            ticks.tick().await;
            sent.push((Instant::now(), starter.start_run().await?));
        }
        sleep(Duration::from_secs(2)).await;
        anyhow::Ok(())
    };
    tokio::select! {
        ended = try_join_all(runners.iter_mut().map(&work)) => drop(ended?),
        started = start => started?,
    }
    let (mut tally, claimed) = (Tally::new()?, claimed.into_inner());
    // The first half is the warm-up.
    for (at, run) in sent.split_off(sent.len() / 2) {
        tally.record(*claimed.get(&run).context("a run was never claimed")? - at, 0)?;
    }
    Ok(tally)
}

async fn long_queue(args: &Args, report: &mut Report) -> Result<()> {
    progress("Making 1,000,000 runs wait");
    let taken = CLAIMS_TIMED * (usize::from(args.rounds.get()) + 1);
    let short = Queue::fill(taken).await?;
    let long = Queue::fill(LONG_QUEUE + taken).await?;
    let (mut rates, mut ratios) = (Vec::new(), Vec::new());
    for round in 0..=args.rounds.get() {
        let (usual, rate) =
            (short.claims_per_second(args).await?, long.claims_per_second(args).await?);
        progress(format_args!("  {usual:.0} claims/s, and {rate:.0} from the long queue"));
        // The first is the warm-up.
        if round > 0 {
            rates.push(usual);
            ratios.push(rate / usual);
        }
    }
    report.note("Claims a second", &rates);
    report.judge("- with 1,000,000 runs waiting, times that", &ratios, Target::AtLeast(0.8));
    Ok(())
}

struct Queue {
    fleet: Fleet,
    server: Server,
}

impl Queue {
    async fn fill(count: usize) -> Result<Self> {
        let server = Server::start(Layout::OneProcess)?;
        let fleet = Fleet::of(&server.tenant().await?).await?;
        fleet.runners(1).await?.first_mut().context("there is no runner")?.start_run().await?;
        // The copies take their original's place in the audit history, and so count as sealed.
        let database = server.database();
        database.settle().await?;
        database
            .execute(&include_str!("../copy-waiting.sql").replace(":count", &count.to_string()))
            .await?;
        let waiting = database.number("select count(*) from offers").await?;
        ensure!(waiting == count as f64, "{waiting} runs wait, and not {count}");
        database.settle().await?;
        Ok(Self { fleet, server })
    }

    async fn claims_per_second(&self, args: &Args) -> Result<f64> {
        // New each time, since the server closes a connection that has been idle for long.
        let mut runners = self.fleet.runners(args.agents.get().into()).await?;
        let (each, began) = (CLAIMS_TIMED / runners.len(), Instant::now());
        let claim = async |runner: &mut Runner| {
            for _ in 0..each {
                runner.claim(5).await?.context("the queue is empty")?;
            }
            anyhow::Ok(())
        };
        try_join_all(runners.iter_mut().map(&claim)).await?;
        let rate = (each * runners.len()) as f64 / began.elapsed().as_secs_f64();
        self.server.database().sealed().await?;
        Ok(rate)
    }
}
