//! Many schedules that are due at once: how soon their runs start, and what that costs another tenant.

use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, ensure};
use clew_load::{Fleet, open_loop, players};
use tokio::time::sleep;

use crate::{
    Args,
    report::{Report, Target, progress},
    server::{Layout, Server},
};

const SCHEDULES: usize = 10_000;
const STEADY_AGENTS: usize = 8;
const STEPS_PER_SECOND: f64 = 200.0;
/// Of each measure of the steady tenant. All of it must fall within the burst.
const WINDOW: Duration = Duration::from_secs(20);
const WARM_UP: Duration = Duration::from_secs(2);
/// To save the schedules, and to measure the quiet.
const LEAD: Duration = Duration::from_secs(120);
const LONGEST_BURST: Duration = Duration::from_secs(180);

pub(crate) async fn measure(args: &Args, report: &mut Report) -> Result<()> {
    let mut rounds = Vec::new();
    for number in 1..=args.rounds.get() {
        progress(format_args!("Schedules, round {number} of {}", args.rounds));
        rounds.push(round().await?);
    }
    let each = |figure: fn([f64; 3]) -> f64| Vec::from_iter(rounds.iter().copied().map(figure));
    let measure = "From the due time of 10,000 schedules to the last one's run, s";
    report.judge(measure, &each(|[seconds, ..]| seconds), Target::Under(60.0));
    report.note("- another tenant's steps before it: p99, ms", &each(|[_, quiet, _]| quiet));
    report.judge(
        "- meanwhile, times that",
        &each(|[_, quiet, busy]| busy / quiet),
        Target::AtMost(2.0),
    );
    Ok(())
}

/// The burst's length in seconds, and the p99 before it and during it.
async fn round() -> Result<[f64; 3]> {
    let server = Server::start(Layout::OneProcess)?;
    let (fleet, database) = (Fleet::of(&server.tenant().await?).await?, server.database());
    let due = (SystemTime::UNIX_EPOCH.elapsed()? + LEAD).as_secs();
    fleet.schedule(SCHEDULES, &format!("{} {} * * * *", due % 60, due / 60 % 60)).await?;
    database.settle().await?;

    let until = |before: Duration| {
        let left = Duration::from_secs(due).checked_sub(SystemTime::UNIX_EPOCH.elapsed()? + before);
        left.context("the schedules were due before the quiet was measured")
    };
    sleep(until(WINDOW + WARM_UP * 2)?).await;
    let mut steady = players(&[server.tenant().await?], STEADY_AGENTS).await?;
    open_loop(&mut steady, STEPS_PER_SECOND, WARM_UP).await?;
    let quiet = open_loop(&mut steady, STEPS_PER_SECOND, WINDOW).await?.millis_at(0.99);
    sleep(until(Duration::ZERO)?).await;
    let busy = open_loop(&mut steady, STEPS_PER_SECOND, WINDOW).await?.millis_at(0.99);

    let started = "select count(*) from firings where outcome = 'started'";
    while database.number(started).await? < SCHEDULES as f64 {
        let waited = SystemTime::UNIX_EPOCH.elapsed()? - Duration::from_secs(due);
        ensure!(waited < LONGEST_BURST, "some schedules have started no run");
        sleep(Duration::from_secs(2)).await;
    }
    let last = "select extract(epoch from max(e.created_at - f.at))
                from firings f join executions e on e.id = f.execution_id";
    let seconds = database.number(last).await?;
    ensure!(seconds >= WINDOW.as_secs_f64(), "the burst was over in {seconds} s; shorten WINDOW");
    progress(format_args!("  {seconds:.1} s; p99 {quiet:.2} ms before, and {busy:.2} meanwhile"));
    Ok([seconds, quiet, busy])
}
