//! Each tenant's share of the pool, so that one tenant's slow queries leave the others a connection.

use clew_protocol::TenantId;
use clew_runtime::{Share, Shares};
use tokio::time::timeout;

use crate::{Result, StoreError, connection::ACQUIRE_TIMEOUT};

#[derive(Clone, Debug)]
pub(crate) struct PoolShares(Shares);

impl PoolShares {
    pub(crate) fn new(count: u32) -> Self {
        Self(Shares::new(count as usize))
    }

    /// The right to take one connection from the pool, to be kept for as long as the connection is.
    pub(crate) async fn take(&self, tenant: TenantId) -> Result<Share> {
        timeout(ACQUIRE_TIMEOUT, self.0.take(tenant, 1)).await.map_err(|_| StoreError::Busy)
    }
}
