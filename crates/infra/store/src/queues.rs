//! Making the writers of one person's things go one at a time, so that limits hold and none deadlocks.

use clew_protocol::UserId;

use crate::{Result, TenantTx};

/// Two releases run side by side, so a number keeps its meaning.
#[derive(Clone, Copy, Debug)]
pub enum Queue {
    Notes = 1,
    Playbooks = 101,
    Artifacts = 102,
    Parents = 103,
    Memory = 120,
}

impl TenantTx {
    /// Waits for those ahead. Those behind wait until the transaction ends.
    pub async fn join_queue(&mut self, user: UserId, at: Queue) -> Result<()> {
        let change = sqlx::query!(
            "select pg_advisory_xact_lock(uuid_hash_extended($1, $2))",
            user.uuid(),
            at as i64,
        );
        self.execute(change).await.map(drop)
    }
}
