//! Work that no caller waits for. Any number of workers may run at once.

mod backlog;
mod backoff;
mod jobs;
mod leases;
mod outbox;
mod tenants;
mod upkeep;

use std::time::Duration;

use clew_audit::Audit;
use clew_delivery::Courier;
use clew_privacy::Privacy;
use clew_runtime::Settings;
use clew_store::Store;
use tokio_util::sync::CancellationToken;

use crate::backoff::Backoff;

#[derive(Clone)]
pub struct Worker {
    store: Store,
    courier: Courier,
    audit: Audit,
    privacy: Privacy,
    seal_period: Duration,
    lease: Duration,
    backoff: Backoff,
}

impl Worker {
    pub fn open(settings: &Settings, store: Store) -> anyhow::Result<Self> {
        Ok(Self {
            courier: Courier::open(settings, store.clone())?,
            audit: Audit::open(settings, store.clone())?,
            privacy: Privacy::new(settings, store.clone()),
            seal_period: settings.audit_seal_period,
            lease: settings.lease,
            backoff: Backoff::new(&settings.webhook_retries),
            store,
        })
    }

    /// Works until `stop`, then finishes what it has.
    pub async fn run(self, stop: CancellationToken) {
        tokio::join!(
            outbox::run(&self, &stop),
            leases::reap(&self.store, self.lease, &stop),
            stop.run_until_cancelled(backlog::watch(&self)),
            stop.run_until_cancelled(upkeep::run(&self)),
            stop.run_until_cancelled(tenants::run(&self)),
        );
    }
}
