//! `clew bench`: drives a looping workflow over real MCP, and checks every answer.

mod args;
mod assembly;
mod flood;
mod loads;

pub(crate) use self::args::Args;

use std::{num::NonZeroU16, process::ExitCode, time::Duration};

use anyhow::Result;
use clew_load::{Waiters, closed_loop, players};

use self::args::tenant;

// One thread, as the load generator should take as little from the server as it can.
#[tokio::main(flavor = "current_thread")]
pub(crate) async fn run(args: Args) -> Result<ExitCode> {
    if args.assembly {
        return assembly::run(args.duration()).map(|()| ExitCode::SUCCESS);
    }
    if args.flood {
        flood::check_target(&args.url)?;
        flood::run(&args).await?;
        return Ok(ExitCode::SUCCESS);
    }
    let mut tenants = Vec::new();
    for _ in 0..args.tenants.map_or(1, NonZeroU16::get) {
        tenants.push(tenant(&args).await?);
    }
    let waiters = Waiters::seat(&tenants, args.waiting.into()).await?;
    let mut agents = players(&tenants, args.agents.get().into()).await?;
    let duration = args.duration();
    let total = closed_loop(&mut agents, Duration::ZERO, duration).await?;
    waiters.dismiss()?;

    let steps = total.steps();
    println!(
        "{steps} steps by {} agent(s) in {} tenant(s), over {duration:?}",
        args.agents,
        tenants.len()
    );
    println!("steps/s: {:.0}", total.per_second(duration));
    println!("p50: {:.2} ms", total.millis_at(0.5));
    println!("p99: {:.2} ms", total.millis_at(0.99));
    println!("largest answer: {} bytes", total.largest_answer_bytes);
    Ok(ExitCode::SUCCESS)
}
