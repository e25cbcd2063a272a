//! Each tenant's share of the pool, so that one tenant's slow queries leave the others a connection.

use clew_protocol::TenantId;
use clew_runtime::{Share, Shares};
use tokio::time::timeout;

use crate::{Result, StoreError, connection::ACQUIRE_TIMEOUT};

/// A list keeps a processor busy for as long as it has its connection, the database's or this
/// one's. So a tenant's lists get one connection in this many.
const CONNECTIONS_PER_LIST: usize = 8;

#[derive(Clone, Debug)]
pub(crate) struct PoolShares {
    connections: Shares,
    lists: Shares,
}

impl PoolShares {
    pub(crate) fn new(connections: u32) -> Self {
        let connections = connections as usize;
        Self {
            connections: Shares::new(connections),
            lists: Shares::capped(connections, connections.div_ceil(CONNECTIONS_PER_LIST)),
        }
    }

    /// The right to take one connection from the pool, to be kept for as long as the connection is.
    pub(crate) async fn take(&self, tenant: TenantId) -> Result<Share> {
        wait(&self.connections, tenant).await
    }

    pub(crate) async fn take_for_list(&self, tenant: TenantId) -> Result<Share> {
        wait(&self.lists, tenant).await
    }
}

async fn wait(shares: &Shares, tenant: TenantId) -> Result<Share> {
    timeout(ACQUIRE_TIMEOUT, shares.take(tenant, 1)).await.map_err(|_| StoreError::Busy)
}
