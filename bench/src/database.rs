//! A server's private PostgreSQL, as its superuser, and the floor that it sets.

use std::{env, fs, path::PathBuf, process::Command, time::Duration};

use anyhow::{Context, Result};
use tokio::time::{sleep, timeout};

use crate::process;

const LONGEST_SEALING: Duration = Duration::from_secs(300);

pub(crate) struct Database {
    folder: PathBuf,
}

impl Database {
    pub(crate) fn new(folder: PathBuf) -> Self {
        Self { folder }
    }

    /// The process that all its others are children of.
    pub(crate) fn postmaster(&self) -> Result<u32> {
        let file = fs::read_to_string(self.folder.join("data/postmaster.pid"))?;
        Ok(file.lines().next().unwrap_or_default().parse()?)
    }

    pub(crate) async fn execute(&self, sql: &str) -> Result<()> {
        self.psql("clew", sql).await.map(drop)
    }

    pub(crate) async fn number(&self, query: &str) -> Result<f64> {
        let answer = self.psql("clew", query).await?;
        answer.trim().parse().with_context(|| format!("`{query}` gave \"{answer}\""))
    }

    pub(crate) fn url(&self, database: &str) -> String {
        format!("postgresql://postgres@/{database}?host={}&port=5432", self.folder.display())
    }

    /// Returns once its server has no work left that another measurement would pay for.
    pub(crate) async fn settle(&self) -> Result<()> {
        self.sealed().await?;
        self.execute("vacuum analyze").await?;
        self.execute("checkpoint").await
    }

    pub(crate) async fn sealed(&self) -> Result<()> {
        let sealed = async {
            while self.number("select count(*) from find_unsealed_tenants()").await? > 0.0 {
                sleep(Duration::from_secs(1)).await;
            }
            Ok(())
        };
        timeout(LONGEST_SEALING, sealed).await.context("the sealing has not caught up")?
    }

    /// How much has ever been written to the write-ahead log.
    pub(crate) async fn logged_bytes(&self) -> Result<f64> {
        self.number("select pg_current_wal_insert_lsn() - '0/0'").await
    }

    /// Steps a second, when a step is one durable statement and nothing else runs.
    pub(crate) async fn floor(&self, clients: u8, duration: Duration) -> Result<f64> {
        self.execute("create database floor").await?;
        self.psql("floor", include_str!("../floor-schema.sql")).await?;
        self.execute("checkpoint").await?;
        let script = self.folder.with_file_name("floor-step.sql");
        fs::write(&script, include_str!("../floor-step.sql"))?;

        let mut pgbench = self.program("pgbench");
        pgbench.args(["-n", "-M", "prepared", "-j", "1", "-c", &clients.to_string()]);
        pgbench.args(["-T", &duration.as_secs().to_string(), "-f"]).arg(script).arg("floor");
        let printed = process::output(pgbench).await?;
        let rate = printed.lines().find_map(|line| line.strip_prefix("tps = ")?.split(' ').next());

        // Leave no vacuuming or dirty pages for the next measurement to pay for.
        self.execute("drop database floor").await?;
        self.execute("checkpoint").await?;
        Ok(rate.context("pgbench printed no rate")?.parse()?)
    }

    async fn psql(&self, database: &str, sql: &str) -> Result<String> {
        let mut psql = self.program("psql");
        psql.args(["--no-psqlrc", "--quiet", "--tuples-only", "--command", sql, database]);
        process::output(psql).await
    }

    fn program(&self, name: &str) -> Command {
        let folder = PathBuf::from(env::var_os("CLEW_POSTGRES_BIN_DIR").unwrap_or_default());
        let mut command = Command::new(folder.join(name));
        command.arg("--host").arg(&self.folder).args(["--port=5432", "--username=postgres"]);
        command
    }
}
