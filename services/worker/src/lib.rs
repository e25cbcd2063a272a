//! Work that no caller waits for. Any number of workers may run at once.

mod backlog;
mod backoff;
mod jobs;
mod leases;
mod outbox;
mod pools;
mod tenants;
mod upkeep;
mod worker;

pub use self::worker::Worker;

use clew_delivery::Courier;
use clew_runtime::{Args, Process, Program};
use clew_store::Store;
use tokio_util::sync::CancellationToken;

pub const PROGRAM: Program = Program {
    name: "clew-worker",
    about: "Does Clew's background work",
    port: 8420,
    is_public: false,
};

/// As a process of its own, which serves only the probes.
pub async fn run(args: Args) -> anyhow::Result<()> {
    let process = Process::start(PROGRAM, args).await?;
    let opened = Store::open_for(&process, async |store| {
        let courier = Courier::open(&process.settings, store.clone()).await?;
        Worker::open(&process.settings, store, courier)
    });
    let Some((store, worker)) = opened.await? else { return Ok(()) };
    clew_runtime::announce(process.address);
    process.serve(store, Default::default(), async |stop| worker.run(stop).await).await;
    Ok(())
}

impl Worker {
    /// Works until `stop`, then finishes what it has.
    pub async fn run(self, stop: CancellationToken) {
        tokio::join!(
            outbox::run(&self, &stop),
            leases::reap(&self.store, self.lease, &stop),
            stop.run_until_cancelled(backlog::watch(&self)),
            stop.run_until_cancelled(pools::watch(&self.store)),
            stop.run_until_cancelled(upkeep::run(&self)),
            stop.run_until_cancelled(tenants::run(&self)),
        );
    }
}
