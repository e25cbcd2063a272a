//! A server that has stored a million runs in a thousand tenants.

use std::{num::NonZeroU16, time::Duration};

use anyhow::{Context, Result, ensure};
use clew_load::{Agent, Client, LOOP_STEPS, Tenant};
use serde_json::{Value, json};
use tokio::time::sleep;

use crate::{
    report::{Report, Target, progress},
    server::{Layout, Server},
};

const TENANTS: u16 = 1_000;
const RUNS: f64 = 1e6;
const PAGE: usize = 20;
/// How far a list over MCP counts.
const COUNTED: usize = 1_000;
const CALLS: u32 = 100;
/// An idle connection hands in its statistics within ten seconds.
const STATISTICS_DELAY: Duration = Duration::from_secs(11);
const RUNS_READ: &str =
    "select seq_tup_read + idx_tup_fetch from pg_stat_user_tables where relname = 'executions'";

pub(crate) struct Stored {
    pub(crate) server: Server,
    tenants: Vec<Tenant>,
}

impl Stored {
    pub(crate) async fn fill() -> Result<Self> {
        progress("Making 1,000 tenants, with a run each");
        let server = Server::with_limits(&Server::program()?, Layout::OneProcess)?;
        let stored = Self { tenants: server.tenants(TENANTS).await?, server };
        for tenant in &stored.tenants {
            tenant.player().await?.advance(LOOP_STEPS).await?;
        }
        // The copies take their originals' places in the audit history, and so count as sealed.
        stored.server.database().settle().await?;

        progress("Copying their runs, up to 1,000,000, which takes 20 GB");
        let database = stored.server.database();
        database.execute(include_str!("../copy-runs.sql")).await?;
        let runs = database.number("select count(*) from executions").await?;
        ensure!(runs == RUNS, "there are {runs} runs, and not {RUNS}");
        let rows = database.number("select count(*) from history").await?;
        ensure!(rows == RUNS * (LOOP_STEPS + 1) as f64, "their histories have {rows} rows");
        stored.server.database().settle().await?;
        Ok(stored)
    }

    pub(crate) fn tenants(&self, count: NonZeroU16) -> &[Tenant] {
        self.tenants.get(..count.get().into()).unwrap_or(&self.tenants)
    }

    pub(crate) async fn measure_lists(&self, report: &mut Report) -> Result<()> {
        progress("Counting the rows that lists read");
        let mut client = self.tenants.first().context("there is no tenant")?.client().await?;
        let over_rest = async |client: &mut Client| {
            Ok(client.get(&format!("/api/v1/runs?limit={PAGE}")).await?.get("items").cloned())
        };
        let over_mcp = async |client: &mut Client| {
            let list = json!({"action": "executions", "status": ["completed"], "limit": PAGE});
            let page: Value =
                serde_json::from_str(&client.call("session", &list.to_string()).await?)?;
            Ok(page.get("executions").cloned())
        };
        // A run is read once to find it and once to show it, and one more says whether more follow.
        let page = Target::AtMost((2 * PAGE + 1) as f64);
        sleep(STATISTICS_DELAY).await;
        let rows = self.rows_read(&mut client, over_rest).await?;
        report.judge("- rows read for a page of 20 runs, over REST", &[rows], page);
        let rows = self.rows_read(&mut client, over_mcp).await?;
        let counted = Target::AtMost((2 * PAGE + 1 + COUNTED + 1) as f64);
        report.judge("- over MCP", &[rows], counted);
        Ok(())
    }

    async fn rows_read(
        &self,
        client: &mut Client,
        list: impl AsyncFn(&mut Client) -> Result<Option<Value>>,
    ) -> Result<f64> {
        let before = self.server.database().number(RUNS_READ).await?;
        for _ in 0..CALLS {
            let listed = list(client).await?.as_ref().and_then(Value::as_array).map(Vec::len);
            ensure!(listed == Some(PAGE), "a list had {listed:?} runs, and not {PAGE}");
        }
        sleep(STATISTICS_DELAY).await;
        let rows = self.server.database().number(RUNS_READ).await? - before;
        Ok((rows / f64::from(CALLS)).round())
    }
}
