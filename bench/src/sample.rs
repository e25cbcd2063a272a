//! One measurement of a server under the loop's load.

use std::time::Duration;

use anyhow::Result;
use clew_load::{Tally, Tenant, Waiters, closed_loop};

use crate::{Args, process::Usage, server::Server};

const UNSEALED_SECONDS: &str = "
    select coalesce(extract(epoch from now() - min(oldest.at)), 0) from tenants t, lateral (
        select at from history
        where tenant_id = t.tenant_id and written_in >= (
            select coalesce(max(ends_before), 0) from audit_seals where tenant_id = t.tenant_id)
        order by written_in limit 1
    ) oldest";
const STORED_BYTES: &str = "select pg_database_size('clew')";

/// Its costs are for one step.
pub(crate) struct Sample {
    pub(crate) rate: f64,
    pub(crate) tally: Tally,
    pub(crate) clew_micros: f64,
    pub(crate) postgres_micros: f64,
    pub(crate) generator_micros: f64,
    pub(crate) stored_bytes: f64,
    pub(crate) logged_bytes: f64,
    /// The age of the oldest record that was not sealed at the end.
    pub(crate) unsealed_seconds: f64,
}

impl Sample {
    pub(crate) fn server_micros(&self) -> f64 {
        self.clew_micros + self.postgres_micros
    }
}

/// The warm-up leaves records to seal, so that the measurement pays for as much sealing as it causes.
pub(crate) async fn sample(args: &Args, server: &Server, tenants: &[Tenant]) -> Result<Sample> {
    let database = server.database();
    let waiters = Waiters::seat(tenants, args.waiting.into()).await?;
    let mut agents = Vec::new();
    for tenant in tenants.iter().cycle().take(args.agents.get().into()) {
        agents.push(tenant.rationed_player().await?);
    }
    closed_loop(&mut agents, Duration::ZERO, args.duration()).await?;

    let (stored, logged) = (database.number(STORED_BYTES).await?, database.logged_bytes().await?);
    let before = Usage::now()?;
    let tally = closed_loop(&mut agents, Duration::ZERO, args.duration()).await?;
    let after = Usage::now()?;
    waiters.dismiss()?;

    let steps = tally.steps() as f64;
    let micros = |time: Duration| time.as_secs_f64() * 1e6 / steps;
    Ok(Sample {
        rate: tally.per_second(args.duration()),
        tally,
        clew_micros: micros(after.time_of(server.id(), &before)),
        postgres_micros: micros(after.time_of_children(database.postmaster()?, &before)),
        generator_micros: micros(after.time_of(std::process::id(), &before)),
        unsealed_seconds: database.number(UNSEALED_SECONDS).await?,
        stored_bytes: (database.number(STORED_BYTES).await? - stored) / steps,
        logged_bytes: (database.logged_bytes().await? - logged) / steps,
    })
}
