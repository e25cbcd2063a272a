//! What one tenant's flood costs another: a steady tenant's latency alone, and then beside a
//! tenant that calls without a pause.

use std::{
    convert::Infallible,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use clew_load::{Agent, Overloaded, Player, RateLimited, Tally, Tenant, closed_loop, players};
use clew_runtime::PublicUrl;
use tokio::{runtime, sync::watch, task::JoinSet, time::timeout};
use url::Url;

use super::{
    Args,
    args::tenant,
    loads::{Caller, Load},
};

/// This many take steps, and as many read.
const STEADY_AGENTS: usize = 4;
/// Between a steady agent's calls. Together they make under 22,000 a minute.
const STEADY_PAUSE: Duration = Duration::from_millis(25);
const READ: &str = r#"{"action":"executions","limit":5}"#;
const WARM_UP: Duration = Duration::from_secs(1);
/// The flood has one window of the limit in which to pass it.
const LONGEST_RUN_UP: Duration = Duration::from_secs(60);
/// How many times its own p99 a flood may cost the steady tenant.
const TARGET_RATIO: f64 = 3.0;

/// A warm step needs no connection of the pool's, and a read does, so both are measured.
struct Steady {
    players: Vec<Player>,
    readers: Vec<Caller>,
}

#[derive(Clone, Copy, Default)]
struct Calls {
    served: u64,
    refused: u64,
}

pub(super) fn check_target(url: &Url) -> Result<()> {
    let is_local = url.as_str().parse().is_ok_and(|url: PublicUrl| url.is_loopback());
    ensure!(is_local, "--flood aims only at this machine; give --url a loopback address");
    Ok(())
}

pub(super) async fn run(args: &Args) -> Result<()> {
    let loads = if args.load.is_empty() { Load::value_variants() } else { &args.load };
    for &load in loads {
        measure(args, load).await?;
    }
    Ok(())
}

async fn measure(args: &Args, load: Load) -> Result<()> {
    let (flooding, agents) = (tenant(args).await?, args.agents.get().into());
    load.prepare(&flooding).await?;
    let mut steady = Steady::of(tenant(args).await?).await?;
    steady.work(WARM_UP).await?;
    let quiet = steady.work(args.duration()).await?;

    let (count, mut calls) = watch::channel(Calls::default());
    // On a thread of its own, so that the steady agents do not queue behind it in this process.
    let flood = tokio::task::spawn_blocking(move || {
        let runtime = runtime::Builder::new_current_thread().enable_all().build()?;
        runtime.block_on(async { flood(load.callers(flooding, agents).await?, count).await })
    });
    // It owns `calls`, so that the flood ends with it, whether or not it fails.
    let beside_flood = async move {
        let has_begun = |calls: &Calls| match load {
            Load::RateLimit => calls.refused > 0,
            _ => calls.served > 0,
        };
        let before = *timeout(LONGEST_RUN_UP, calls.wait_for(has_begun)).await.context(
            "the flood never got going, or never reached a rate limit; lower \
             CLEW_RATE_LIMIT_PER_MINUTE, or run `./dev bench --flood`",
        )??;
        let began = Instant::now();
        let tallies = steady.work(args.duration()).await?;
        let (after, seconds) = (*calls.borrow(), began.elapsed().as_secs_f64());
        let counts = [after.served - before.served, after.refused - before.refused];
        anyhow::Ok((tallies, counts.map(|count| count as f64 / seconds)))
    };
    let beside_flood = beside_flood.await;
    flood.await??;
    let (flooded, rates) = beside_flood?;
    report(load, &quiet, &flooded, rates);
    Ok(())
}

impl Steady {
    async fn of(tenant: Tenant) -> Result<Self> {
        let mut readers = Vec::new();
        for _ in 0..STEADY_AGENTS {
            readers.push(Caller::tool(&tenant, "session", READ).await?);
        }
        Ok(Self { players: players(&[tenant], STEADY_AGENTS).await?, readers })
    }

    /// Its steps, and its reads.
    async fn work(&mut self, duration: Duration) -> Result<[Tally; 2]> {
        let steps = closed_loop(&mut self.players, STEADY_PAUSE, duration);
        let reads = closed_loop(&mut self.readers, STEADY_PAUSE, duration);
        Ok(tokio::try_join!(steps, reads)?.into())
    }
}

/// Goes on for as long as anyone reads its count.
async fn flood(callers: Vec<Caller>, count: watch::Sender<Calls>) -> Result<()> {
    let mut flooders = JoinSet::new();
    for caller in callers {
        flooders.spawn(never_wait(caller, count.clone()));
    }
    tokio::select! {
        Some(ended) = flooders.join_next() => ended?.map(|never| match never {}),
        () = count.closed() => Ok(()),
    }
}

/// Works at full speed, and answers each refusal with another call at once.
async fn never_wait(mut caller: Caller, count: watch::Sender<Calls>) -> Result<Infallible> {
    loop {
        match caller.advance(1).await {
            Ok(()) => count.send_modify(|calls| calls.served += 1),
            Err(error) if error.is::<RateLimited>() || error.is::<Overloaded>() => {
                count.send_modify(|calls| calls.refused += 1);
            }
            Err(error) => return Err(error),
        }
    }
}

fn report(load: Load, quiet: &[Tally; 2], flooded: &[Tally; 2], [served, refused]: [f64; 2]) {
    let name = load.to_possible_value().map(|value| value.get_name().to_owned());
    println!("{}: served/s: {served:.0}, refusals/s: {refused:.0}", name.unwrap_or_default());
    for ((calls, quiet), flooded) in ["steps", "reads"].into_iter().zip(quiet).zip(flooded) {
        let (quiet_p99, flooded_p99) = (quiet.millis_at(0.99), flooded.millis_at(0.99));
        let ratio = flooded_p99 / quiet_p99;
        // With no call answered in time, there is no p99 to go by.
        let verdict = if flooded.steps() > 0 && ratio <= TARGET_RATIO { "met" } else { "MISSED" };
        println!(
            "  {calls}: {} alone, {} beside it; quiet p99: {quiet_p99:.2} ms, flooded p99: \
             {flooded_p99:.2} ms, ratio: {ratio:.2} (at most {TARGET_RATIO}: {verdict})",
            quiet.steps(),
            flooded.steps(),
        );
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_loopback_may_be_flooded() {
        let is_allowed = |url: &str| check_target(&url.parse().unwrap()).is_ok();
        assert!(is_allowed("http://127.0.0.1:8400") && is_allowed("http://[::1]:8400"));
        assert!(!is_allowed("http://clew.invalid") && !is_allowed("http://localhost@clew.invalid"));
    }
}
