//! The right to act for a locked attempt. PostgreSQL holds it; Redis only tells others of it.

use std::{convert::Infallible, time::Duration};

use clew_protocol::{Code, Problem, Result};
use clew_redis::{AttemptLock, Redis};
use clew_store::Store;
use tokio::time::{Instant, sleep};

const HEARTBEATS_PER_LEASE: u32 = 6;
const RETRY_PAUSE: Duration = Duration::from_millis(100);

pub(crate) struct Lease {
    pub(crate) store: Store,
    pub(crate) redis: Redis,
    pub(crate) lock: AttemptLock,
    pub(crate) length: Duration,
}

impl Lease {
    /// Renews the lease, or fails if it is lost. An effect comes only straight after this.
    pub(crate) async fn confirm(&self) -> Result<()> {
        if self.persist(|| self.renew(self.length)).await? {
            return Ok(());
        }
        Err(Problem::new(Code::AttemptOutcomeUnknown, "The attempt's lease ran out."))
    }

    /// Keeps the lease alive for as long as it is polled. A missed beat is made up by the next.
    pub(crate) async fn heartbeat(&self) -> Infallible {
        self.redis.hold(&self.lock, self.length).await;
        loop {
            sleep(self.length / HEARTBEATS_PER_LEASE).await;
            if self.renew(self.length).await == Ok(true) {
                self.redis.hold(&self.lock, self.length).await;
            }
        }
    }

    /// Ends the lease now, so that nobody waits for a result that is not coming.
    pub(crate) async fn abandon(&self) {
        // Failing that, it runs out by itself.
        let _ = self.renew(Duration::ZERO).await;
    }

    /// Rides out a database that is briefly away. Giving up would leave the outcome unknown, so it
    /// tries for as long as the lease could still be there.
    pub(crate) async fn persist<T, F>(&self, mut work: impl FnMut() -> F) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        let deadline = Instant::now() + self.length;
        loop {
            match work().await {
                Err(problem) if problem.code == Code::Unavailable && Instant::now() < deadline => {
                    sleep(RETRY_PAUSE).await;
                }
                result => return result,
            }
        }
    }

    async fn renew(&self, length: Duration) -> Result<bool> {
        let AttemptLock { tenant, run, owner, .. } = self.lock;
        Ok(self.store.renew_attempt_lock(tenant, run, owner, length).await?)
    }
}
