//! Parallel branches: what one costs as their number grows, and what more runners gain.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use clew_load::{Fanner, Fleet};
use futures_util::future::try_join_all;
use tokio::time::sleep;

use crate::{
    Args,
    report::{Report, Target, progress},
    server::{Layout, Server},
};

const FEW: usize = 100;
const MANY: usize = 10_000;
const RUNNERS: usize = 20;
const SLOW_BRANCHES: usize = 200;
const THOUGHT: Duration = Duration::from_millis(200);
const SAMPLING_PERIOD: Duration = Duration::from_millis(100);

/// Of one branch, but for the memory, which is the server's peak.
#[derive(Clone, Copy)]
struct Cost {
    millis: f64,
    logged_bytes: f64,
    megabytes: f64,
}

type Figure = fn(Cost) -> f64;

pub(crate) async fn measure(args: &Args, report: &mut Report) -> Result<()> {
    let (mut costs, mut gains, mut places) = (Vec::new(), Vec::new(), Vec::new());
    for number in 1..=args.rounds.get() {
        progress(format_args!("Branches, round {number} of {}", args.rounds));
        costs.push((cost(FEW).await?, cost(MANY).await?));
        let server = Server::start(Layout::OneProcess)?;
        gains.push(slow_seconds(&server, 1).await? / slow_seconds(&server, RUNNERS).await?);
        places.push(place_of_a_newcomer(&server).await?);
    }
    let figures: [(_, Figure); 3] = [
        ("One branch of 10,000, ms", |it| it.millis),
        ("Its WAL, bytes", |it| it.logged_bytes),
        ("The server's peak memory meanwhile, MB", |it| it.megabytes),
    ];
    for (measure, figure) in figures {
        report.note(measure, &Vec::from_iter(costs.iter().map(|(_, many)| figure(*many))));
        let ratios = Vec::from_iter(costs.iter().map(|(few, many)| figure(*many) / figure(*few)));
        report.judge("- times that in fan-outs of 100", &ratios, Target::AtMost(1.2));
    }
    report.judge(
        "200 branches of 200 ms: 20 runners' speed, times one's",
        &gains,
        Target::AtLeast(15.0),
    );
    report.judge(
        "Claims until a run that arrives in a fan-out of 10,000",
        &places,
        Target::AtMost(1.0),
    );
    Ok(())
}

/// The same number of branches whatever the size, each time on a new server, so that only the size differs.
async fn cost(size: usize) -> Result<Cost> {
    let server = Server::start(Layout::OneProcess)?;
    let (fleet, database) = (Fleet::of(&server.tenant().await?).await?, server.database());
    let fanner = fleet.fanner().await?;
    seconds(&fleet, &fanner, (RUNNERS, Duration::ZERO), (10, FEW)).await?;
    database.settle().await?;

    let (logged_before, mut megabytes) = (database.logged_bytes().await?, 0_f64);
    let sample = async {
        loop {
            megabytes = megabytes.max(server.resident_megabytes()?);
            sleep(SAMPLING_PERIOD).await;
        }
    };
    let seconds = tokio::select! {
        seconds = seconds(&fleet, &fanner, (RUNNERS, Duration::ZERO), (MANY / size, size)) => seconds?,
        failed = sample => return failed,
    };
    megabytes = megabytes.max(server.resident_megabytes()?);
    database.sealed().await?;
    let logged_bytes = (database.logged_bytes().await? - logged_before) / MANY as f64;
    let millis = seconds * 1e3 / MANY as f64;
    progress(format_args!(
        "  of {size}: {millis:.2} ms, {logged_bytes:.0} bytes, {megabytes:.0} MB"
    ));
    Ok(Cost { millis, logged_bytes, megabytes })
}

async fn slow_seconds(server: &Server, runners: usize) -> Result<f64> {
    let fleet = Fleet::of(&server.tenant().await?).await?;
    let seconds =
        seconds(&fleet, &fleet.fanner().await?, (runners, THOUGHT), (1, SLOW_BRANCHES)).await?;
    progress(format_args!("  {runners} at work: {seconds:.2} s"));
    Ok(seconds)
}

/// From the start of the first of `runs`, one after another, to the result of the last.
async fn seconds(
    fleet: &Fleet,
    fanner: &Fanner,
    (runners, thought): (usize, Duration),
    (runs, size): (usize, usize),
) -> Result<f64> {
    let (mut runners, began) = (fleet.runners(runners).await?, Instant::now());
    let fan_out = async {
        for _ in 0..runs {
            fanner.wait_for(&fanner.start(size).await?).await?;
        }
        Ok(began.elapsed().as_secs_f64())
    };
    tokio::select! {
        seconds = fan_out => seconds,
        failed = try_join_all(runners.iter_mut().map(|it| it.work(thought))) => failed.map(|_| f64::NAN),
    }
}

/// 1 if it is claimed next.
async fn place_of_a_newcomer(server: &Server) -> Result<f64> {
    let fleet = Fleet::of(&server.tenant().await?).await?;
    fleet.fanner().await?.start(MANY).await?;
    let mut runner = fleet.runners(1).await?.pop().context("there is no runner")?;
    let (mut newcomer, mut place) = (None, 0.0);
    for taken in 0.. {
        if taken == FEW {
            newcomer = Some(runner.start_run().await?);
        }
        let claim = runner.claim(10).await?.context("no branch was offered")?;
        runner.answer(&claim).await?;
        place += f64::from(newcomer.is_some());
        if newcomer.as_ref() == Some(&claim.execution_id) {
            break;
        }
    }
    Ok(place)
}
