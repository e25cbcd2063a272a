//! What one tenant's flood costs another: a steady tenant's latency alone, and then beside a
//! tenant that keeps calling after it has been refused.

use std::{
    convert::Infallible,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use clew_load::{Agent, Player, RateLimited, Tally, Tenant, closed_loop, players};
use clew_runtime::PublicUrl;
use tokio::{runtime, sync::watch, task::JoinSet, time::timeout};
use url::Url;

use super::Args;

const STEADY_AGENTS: usize = 8;
/// Between a steady agent's steps. Together they make under 22,000 calls a minute.
const STEADY_PAUSE: Duration = Duration::from_millis(25);
const WARM_UP: Duration = Duration::from_secs(1);
/// The flood has one window of the limit in which to pass it.
const LONGEST_RUN_UP: Duration = Duration::from_secs(60);

pub(super) fn check_target(url: &Url) -> Result<()> {
    let is_local = url.as_str().parse().is_ok_and(|url: PublicUrl| url.is_loopback());
    ensure!(is_local, "--flood aims only at this machine; give --url a loopback address");
    Ok(())
}

pub(super) async fn run(args: &Args, steady: Tenant, flooding: Tenant) -> Result<()> {
    let mut steady = players(&[steady], STEADY_AGENTS).await?;
    let mut work_steadily = async |duration| closed_loop(&mut steady, STEADY_PAUSE, duration).await;
    work_steadily(WARM_UP).await?;
    let quiet = work_steadily(args.duration()).await?;

    let (count, mut refusals) = watch::channel(0);
    let agents = args.agents.get().into();
    // On a thread of its own, so that the steady agents do not queue behind it in this process.
    let flood = tokio::task::spawn_blocking(move || {
        let runtime = runtime::Builder::new_current_thread().enable_all().build()?;
        runtime.block_on(flood(flooding, agents, count))
    });
    // It owns `refusals`, so that the flood ends with it, whether or not it fails.
    let beside_flood = async move {
        timeout(LONGEST_RUN_UP, refusals.changed()).await.context(
            "the flood never reached a rate limit; lower CLEW_RATE_LIMIT_PER_MINUTE, or run \
             `./dev bench --flood`",
        )??;
        let (before, began) = (*refusals.borrow(), Instant::now());
        let tally = work_steadily(args.duration()).await?;
        anyhow::Ok((tally, (*refusals.borrow() - before) as f64 / began.elapsed().as_secs_f64()))
    };
    let beside_flood = beside_flood.await;
    flood.await??;
    let (flooded, refusal_rate) = beside_flood?;
    report(args, &quiet, &flooded, refusal_rate);
    Ok(())
}

/// Goes on for as long as anyone reads its count of refusals.
async fn flood(tenant: Tenant, agents: usize, refusals: watch::Sender<u64>) -> Result<()> {
    let mut flooders = JoinSet::new();
    for player in players(&[tenant], agents).await? {
        flooders.spawn(never_wait(player, refusals.clone()));
    }
    tokio::select! {
        Some(ended) = flooders.join_next() => ended?.map(|never| match never {}),
        () = refusals.closed() => Ok(()),
    }
}

/// Works at full speed, and answers each refusal with another call at once.
async fn never_wait(mut player: Player, refusals: watch::Sender<u64>) -> Result<Infallible> {
    loop {
        match player.advance(1).await {
            Err(error) if error.is::<RateLimited>() => refusals.send_modify(|count| *count += 1),
            stepped => stepped?,
        }
    }
}

fn report(args: &Args, quiet: &Tally, flooded: &Tally, refusal_rate: f64) {
    let (quiet_p99, flooded_p99) = (quiet.millis_at(0.99), flooded.millis_at(0.99));
    println!(
        "{} steps alone, then {} beside a flood from {} connection(s)",
        quiet.steps(),
        flooded.steps(),
        args.agents,
    );
    println!("refusals/s: {refusal_rate:.0}");
    println!("quiet p99: {quiet_p99:.2} ms");
    println!("flooded p99: {flooded_p99:.2} ms");
    println!("ratio: {:.2}", flooded_p99 / quiet_p99);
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
