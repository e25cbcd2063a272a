//! Telling every replica that a run has moved, for the agents that wait on it.

use std::sync::LazyLock;

use clew_protocol::ExecutionId;
use redis::Script;
use tokio::sync::broadcast;

use crate::{Redis, link::RELEASES};

static ANNOUNCE: LazyLock<Script> =
    LazyLock::new(|| Script::new("redis.call('PUBLISH', ARGV[1], ARGV[2])"));

impl Redis {
    pub async fn wake_waiters(&self, run: ExecutionId) {
        self.link.run::<()>(ANNOUNCE.arg(RELEASES).arg(run.to_string())).await;
    }

    /// Runs that are worth reading again. Any may be missed, so a waiter polls as well.
    pub fn wake_ups(&self) -> broadcast::Receiver<ExecutionId> {
        self.link.releases()
    }
}
