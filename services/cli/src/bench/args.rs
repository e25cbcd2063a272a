//! What to measure, and where.

use std::{
    fs,
    num::{NonZeroU16, NonZeroU32},
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result};
use clew_load::Tenant;
use url::Url;

use super::loads;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// The server to measure
    #[arg(long, default_value = "http://127.0.0.1:8400")]
    pub(super) url: Url,
    /// A file with the token that all agents use, unless --operator-token-file is given
    #[arg(long, value_name = "FILE", default_value = ".clew/agent-token")]
    token_file: PathBuf,
    /// A file with the operator's token, to spread the agents over new tenants
    #[arg(long, value_name = "FILE")]
    operator_token_file: Option<PathBuf>,
    /// How many tenants to create [default: 1]
    #[arg(long, requires = "operator_token_file")]
    pub(super) tenants: Option<NonZeroU16>,
    /// How many agents work at once, each on its own connection
    #[arg(long, default_value = "64")]
    pub(crate) agents: NonZeroU16,
    /// How long to measure
    #[arg(long, default_value = "10")]
    seconds: NonZeroU32,
    /// Measure one tenant while another floods the server, with each load in turn
    #[arg(long, requires = "operator_token_file", conflicts_with = "tenants")]
    pub(super) flood: bool,
    /// Flood with only these loads
    #[arg(long, requires = "flood", value_delimiter = ',')]
    pub(crate) load: Vec<loads::Load>,
    /// How many further agents only wait for their runs to move, each on its own connection
    #[arg(long, default_value_t = 0, conflicts_with = "flood")]
    pub(super) waiting: u16,
    /// Measure how long a step's context takes to assemble from 5,000 items, with no server
    #[arg(long, conflicts_with = "flood")]
    pub(super) assembly: bool,
}

impl Args {
    pub(crate) fn duration(&self) -> Duration {
        Duration::from_secs(self.seconds.get().into())
    }
}

/// A new tenant if we have the operator's token, else that of `--token-file`.
pub(super) async fn tenant(args: &Args) -> Result<Tenant> {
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
