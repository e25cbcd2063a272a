//! `clew migrate`: brings the database's schema up to this release.

use std::{path::PathBuf, process::ExitCode, time::Duration};

use anyhow::{Context, Result};
use clew_runtime::Settings;
use clew_store::StoreError;
use tokio::time::{Instant, sleep};

const RETRY_PAUSE: Duration = Duration::from_millis(500);

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// A TOML file of settings, which CLEW_ variables override
    #[arg(long, value_name = "FILE", env = "CLEW_CONFIG")]
    config: Option<PathBuf>,
    /// Keep trying for this long if the database is still starting
    #[arg(long, value_name = "SECONDS", default_value_t = 0)]
    wait: u32,
}

#[tokio::main(flavor = "current_thread")]
pub(crate) async fn run(args: Args) -> Result<ExitCode> {
    let settings = Settings::load(args.config.as_deref())?;
    let give_up = Instant::now() + Duration::from_secs(args.wait.into());
    while let Err(error) = migrate(&settings).await {
        if Instant::now() >= give_up || !error.downcast_ref().is_some_and(StoreError::is_transient)
        {
            return Err(error);
        }
        sleep(RETRY_PAUSE).await;
    }
    println!("The database is up to date.");
    Ok(ExitCode::SUCCESS)
}

pub(crate) async fn migrate(settings: &Settings) -> Result<()> {
    let (name, url) = match &settings.migration_database_url {
        Some(url) => ("CLEW_MIGRATION_DATABASE_URL", url),
        None => ("CLEW_DATABASE_URL", clew_store::database_url(settings)?),
    };
    let migrated = clew_store::migrate(url.expose()).await;
    migrated.with_context(|| format!("cannot migrate the database; check {name}"))
}
