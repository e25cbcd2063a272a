//! Queued one-step workflows on DBOS, in a database of its own on a server's PostgreSQL.

use std::{env, process::Command, time::Duration};

use anyhow::{Context, Result};

use crate::{database::Database, process};

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/dbos/queued.py");

pub(crate) async fn workflows_per_second(database: &Database, duration: Duration) -> Result<f64> {
    let python = env::var_os("DBOS_PYTHON").context("DBOS_PYTHON is not set; run `./dev bench`")?;
    database.execute("create database dbos").await?;
    let mut script = Command::new(python);
    script.arg(SCRIPT).arg(database.url("dbos")).arg(duration.as_secs().to_string());
    let printed = process::output(script).await?;
    printed.trim().parse().with_context(|| format!("the DBOS script printed \"{printed}\""))
}
