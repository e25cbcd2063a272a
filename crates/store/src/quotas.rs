//! A tenant's quotas: the installation's, except those that the operator has changed for it.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use clew_protocol::{Quotas, TenantId};
use moka::sync::Cache;

use crate::{Result, Store, TenantTx};

/// About the longest that a process goes on with a quota after it has been changed.
const FRESH_FOR: Duration = Duration::from_secs(5);
const FORGOTTEN_AFTER: Duration = Duration::from_secs(30);

#[derive(Debug)]
pub(crate) struct QuotaCache {
    defaults: Quotas,
    known: Cache<TenantId, (Quotas, Instant)>,
}

impl QuotaCache {
    pub(crate) fn new(defaults: Quotas) -> Self {
        Self { defaults, known: Cache::builder().time_to_live(FORGOTTEN_AFTER).build() }
    }

    /// `None` tells the caller to read them. The others go on with the old ones meanwhile, so that
    /// a busy tenant's calls do not all go to the database at once.
    pub(crate) fn get(&self, tenant: TenantId) -> Option<Quotas> {
        let (quotas, read_at) = self.known.get(&tenant)?;
        if read_at.elapsed() < FRESH_FOR {
            return Some(quotas);
        }
        self.put(tenant, quotas);
        None
    }

    fn put(&self, tenant: TenantId, quotas: Quotas) {
        self.known.insert(tenant, (quotas, Instant::now()));
    }
}

impl Store {
    /// Cached. Inside a transaction use [`TenantTx::quotas`], which takes no second connection.
    pub async fn quotas(&self, tenant: TenantId) -> Result<Quotas> {
        match self.quotas.get(tenant) {
            Some(quotas) => Ok(quotas),
            // Boxed, so that the future of every call need not have room for a transaction.
            None => Box::pin(async { self.tenant(tenant).await?.fresh_quotas().await }).await,
        }
    }
}

impl TenantTx {
    /// Cached.
    pub async fn quotas(&mut self) -> Result<Quotas> {
        match self.quotas.get(self.id) {
            Some(quotas) => Ok(quotas),
            None => self.fresh_quotas().await,
        }
    }

    /// As the database has them now.
    pub async fn fresh_quotas(&mut self) -> Result<Quotas> {
        let mut quotas = self.quotas.defaults;
        for (name, value) in self.changed_quotas().await? {
            // A newer release beside this one may know quotas that this one does not.
            let _ = quotas.set(&name, value);
        }
        self.quotas.put(self.id, quotas);
        Ok(quotas)
    }

    /// Those that the operator has set.
    pub async fn changed_quotas(&mut self) -> Result<BTreeMap<String, u64>> {
        let rows =
            sqlx::query!("select name, value from quotas where tenant_id = $1", self.id.uuid())
                .fetch_all(&mut *self.tx)
                .await?;
        Ok(rows.into_iter().map(|row| (row.name, row.value.cast_unsigned())).collect())
    }

    /// `None` goes back to the installation's.
    pub async fn change_quota(&mut self, name: &str, value: Option<u64>) -> Result<()> {
        let change = match value {
            Some(value) => sqlx::query!(
                "insert into quotas (tenant_id, name, value) values ($1, $2, $3)
                 on conflict (tenant_id, name) do update set value = $3",
                self.id.uuid(),
                name,
                value.cast_signed(),
            ),
            None => sqlx::query!(
                "delete from quotas where tenant_id = $1 and name = $2",
                self.id.uuid(),
                name
            ),
        };
        change.execute(&mut *self.tx).await?;
        Ok(())
    }
}
