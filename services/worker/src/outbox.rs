//! Keeps a worker supplied with jobs, and their leases alive.
//!
//! Each job is a task of its own, so a slow one holds up nothing else. Whatever has finished is
//! settled in one statement, and the room that it leaves is filled by another.

use std::{collections::HashMap, time::Duration};

use clew_store::{JobLease, JobLimits, JobOutcome, StoreError};
use tokio::{
    task::{Id, JoinError, JoinSet},
    time::{Instant, sleep},
};
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use crate::Worker;

/// A receiver that hangs takes a quarter of its tenant's share, and a tenant an eighth of all.
const LIMITS: JobLimits = JobLimits { in_all: 256, per_tenant: 32, per_receiver: 8 };
const POLL_PERIOD: Duration = Duration::from_millis(200);
const RENEWALS_PER_LEASE: u32 = 3;

/// `None` leaves the job to come due again when its lease ends.
type Finished = Option<JobOutcome>;

struct Outbox<'a> {
    worker: &'a Worker,
    tasks: JoinSet<Finished>,
    /// Each task's lease and receiver.
    held: HashMap<Id, (JobLease, Uuid)>,
    unsettled: Vec<(JobLease, JobOutcome)>,
    renewed_at: Instant,
}

pub(crate) async fn run(worker: &Worker, stop: &CancellationToken) {
    let mut outbox = Outbox {
        worker,
        tasks: JoinSet::new(),
        held: HashMap::new(),
        unsettled: Vec::new(),
        renewed_at: Instant::now(),
    };
    let mut was_failing = false;
    loop {
        let round = outbox.round(stop).await;
        if let (Err(error), false) = (&round, was_failing) {
            tracing::warn!(%error, "the outbox cannot be reached, and will be tried again");
        }
        was_failing = round.is_err();
        if stop.is_cancelled() && outbox.tasks.is_empty() {
            return;
        }
        outbox.wait().await;
    }
}

impl Outbox<'_> {
    async fn round(&mut self, stop: &CancellationToken) -> Result<(), StoreError> {
        self.settle().await?;
        self.renew().await?;
        // A call that is cut short here only leaves its jobs to wait out their lease.
        stop.run_until_cancelled(self.lease()).await.unwrap_or(Ok(()))
    }

    async fn settle(&mut self) -> Result<(), StoreError> {
        if !self.unsettled.is_empty() {
            self.worker.store.settle_jobs(&self.unsettled).await?;
            self.unsettled.clear();
        }
        Ok(())
    }

    async fn renew(&mut self) -> Result<(), StoreError> {
        let Worker { store, lease, .. } = self.worker;
        let now = Instant::now();
        if self.held.is_empty() {
            self.renewed_at = now;
        } else if now >= self.renewed_at + *lease / RENEWALS_PER_LEASE {
            let leases: Vec<_> = self.held.values().map(|(lease, _)| *lease).collect();
            store.renew_job_leases(&leases, *lease).await?;
            self.renewed_at = now;
        }
        Ok(())
    }

    async fn lease(&mut self) -> Result<(), StoreError> {
        let held = self.held.values().map(|(lease, receiver)| (lease.tenant, *receiver));
        for job in self.worker.store.lease_jobs(self.worker.lease, LIMITS, held).await? {
            let (worker, hold) = (self.worker.clone(), (job.lease, job.receiver));
            let task = self.tasks.spawn(async move { worker.perform(job).await });
            self.held.insert(task.id(), hold);
        }
        Ok(())
    }

    /// Until a job finishes, or it is time to look for more.
    async fn wait(&mut self) {
        tokio::select! {
            Some(joined) = self.tasks.join_next_with_id() => self.collect(joined),
            () = sleep(POLL_PERIOD) => {}
        }
        while let Some(joined) = self.tasks.try_join_next_with_id() {
            self.collect(joined);
        }
    }

    fn collect(&mut self, joined: Result<(Id, Finished), JoinError>) {
        let (task, outcome) = joined.unwrap_or_else(|error| {
            tracing::error!(%error, "a job failed unexpectedly");
            (error.id(), None)
        });
        let lease = self.held.remove(&task).map(|(lease, _)| lease);
        self.unsettled.extend(lease.zip(outcome));
    }
}
