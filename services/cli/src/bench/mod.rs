//! `clew bench`: drives a looping workflow over real MCP, and checks every answer.

mod assembly;
mod flood;
mod loads;

use std::{
    fs,
    num::{NonZeroU16, NonZeroU32},
    path::{Path, PathBuf},
    process::ExitCode,
    time::Duration,
};

use anyhow::{Context, Result};
use clew_load::{Tenant, Waiters, closed_loop, players};
use url::Url;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// The server to measure
    #[arg(long, default_value = "http://127.0.0.1:8400")]
    url: Url,
    /// A file with the token that all agents use, unless --operator-token-file is given
    #[arg(long, value_name = "FILE", default_value = ".clew/agent-token")]
    token_file: PathBuf,
    /// A file with the operator's token, to spread the agents over new tenants
    #[arg(long, value_name = "FILE")]
    operator_token_file: Option<PathBuf>,
    /// How many tenants to create [default: 1]
    #[arg(long, requires = "operator_token_file")]
    tenants: Option<NonZeroU16>,
    /// How many agents work at once, each on its own connection
    #[arg(long, default_value = "64")]
    agents: NonZeroU16,
    /// How long to measure
    #[arg(long, default_value = "10")]
    seconds: NonZeroU32,
    /// Measure one tenant while another floods the server, with each load in turn
    #[arg(long, requires = "operator_token_file", conflicts_with = "tenants")]
    flood: bool,
    /// Flood with only these loads
    #[arg(long, requires = "flood", value_delimiter = ',')]
    load: Vec<loads::Load>,
    /// How many further agents only wait for their runs to move, each on its own connection
    #[arg(long, default_value_t = 0, conflicts_with = "flood")]
    waiting: u16,
    /// Measure how long a step's context takes to assemble from 5,000 items, with no server
    #[arg(long, conflicts_with = "flood")]
    assembly: bool,
}

impl Args {
    fn duration(&self) -> Duration {
        Duration::from_secs(self.seconds.get().into())
    }
}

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

/// A new tenant if we have the operator's token, else that of `--token-file`.
async fn tenant(args: &Args) -> Result<Tenant> {
    match &args.operator_token_file {
        Some(file) => Tenant::create(&args.url, &read_token(file)?).await,
        None => Tenant::of_token(&args.url, &read_token(&args.token_file)?).await,
    }
}

fn read_token(path: &Path) -> Result<String> {
    let missing = || {
        format!(
            "cannot read a token from {}; `clew up` writes them in its --data-dir",
            path.display()
        )
    };
    Ok(fs::read_to_string(path).with_context(missing)?.trim().into())
}
