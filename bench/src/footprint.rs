//! The resident memory of `clew up`, without its PostgreSQL and Redis, and its time to start.

use std::{pin::pin, time::Duration};

use anyhow::Result;
use clew_load::{Agent, Player, closed_loop, open_loop, players};
use tokio::time::sleep;

use crate::{
    Args,
    report::{Report, Target, median, progress},
    server::{Layout, Server},
};

const STARTS: usize = 5;
const CONNECTIONS: usize = 10_000;
const SOAK_MINUTES: usize = 30;
/// At full speed, half an hour would fill most disks.
const SOAK_STEPS_PER_SECOND: f64 = 1_000.0;
/// How many minutes each end of the soak is the median of. The first such span is a warm-up.
const SOAK_SPAN: usize = 5;

pub(crate) async fn measure(args: &Args, report: &mut Report) -> Result<()> {
    progress("Starting and stopping");
    #[cfg(target_os = "linux")]
    uncache_program()?;
    let (mut server, mut seconds) = (Server::start(Layout::OneProcess)?, Vec::new());
    for _ in 0..STARTS {
        let took;
        (server, took) = server.restart()?;
        seconds.push(took.as_secs_f64());
    }

    progress("Memory when idle, and under load");
    sleep(args.duration()).await;
    report.judge("Memory when idle, MB", &[server.resident_megabytes()?], Target::Under(50.0));
    let tenants = server.tenants(args.tenants).await?;
    let mut agents = players(&tenants, args.agents.get().into()).await?;
    let most = most_memory(&server, &mut agents, 2 * args.duration()).await?;
    report.judge(&format!("- at {} agents", args.agents), &[most], Target::Under(200.0));

    progress("Memory with 10,000 connections");
    let mut others = players(&tenants, CONNECTIONS.saturating_sub(agents.len())).await?;
    let most = most_memory(&server, &mut agents, args.duration()).await?;
    // They were all open, since each can still be used.
    for other in &mut others {
        other.advance(1).await?;
    }
    let most = most.max(server.resident_megabytes()?);
    report.judge("- with 10,000 open connections", &[most], Target::Under(500.0));
    report.judge(
        "Start to ready, with PostgreSQL's own start, seconds",
        &seconds,
        Target::Under(1.0),
    );
    Ok(())
}

/// A file that was just written is cached in larger pieces than one that is read from disk. Each
/// counts as resident in whole, which would add 9 MB to some runs and not to others.
#[cfg(target_os = "linux")]
fn uncache_program() -> Result<()> {
    let program = std::fs::File::open(Server::program()?)?;
    program.sync_all()?;
    Ok(rustix::fs::fadvise(program, 0, None, rustix::fs::Advice::DontNeed)?)
}

async fn most_memory(server: &Server, agents: &mut [Player], duration: Duration) -> Result<f64> {
    let (mut load, mut most) = (pin!(closed_loop(agents, Duration::ZERO, duration)), 0_f64);
    loop {
        tokio::select! {
            ended = &mut load => return ended.map(|_| most),
            () = sleep(Duration::from_millis(100)) => most = most.max(server.resident_megabytes()?),
        }
    }
}

pub(crate) async fn soak(args: &Args, report: &mut Report) -> Result<()> {
    let server = Server::start(Layout::OneProcess)?;
    let tenants = server.tenants(args.tenants).await?;
    let mut agents = players(&tenants, args.agents.get().into()).await?;
    let mut megabytes = Vec::new();
    for minute in 1..=SOAK_MINUTES {
        open_loop(&mut agents, SOAK_STEPS_PER_SECOND, Duration::from_secs(60)).await?;
        let resident = server.resident_megabytes()?;
        progress(format_args!("Minute {minute} of {SOAK_MINUTES}: {resident:.1} MB"));
        megabytes.push(resident);
    }
    let mut spans = megabytes.chunks(SOAK_SPAN).skip(1);
    let (early, late) = (spans.next().unwrap_or_default(), spans.last().unwrap_or_default());
    report.note("Memory at 1,000 steps a second, minutes 6 to 10, MB", early);
    report.note("- minutes 26 to 30, MB", late);
    report.judge("- times the earlier", &[median(late) / median(early)], Target::AtMost(1.1));
    Ok(())
}
