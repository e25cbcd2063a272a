//! What the operator does with whole tenants, once they exist. Each is named by its id or its slug.

mod erase;
mod export;
mod quotas;
mod receipts;
mod redact;
mod state;
mod usage;

use clew_identity::Operator;
use clew_protocol::{Code, Problem, Result, excerpt, is_slug};
use clew_store::{TenantRow, TenantTx};

pub use self::{
    erase::Erasure,
    quotas::{QuotaChanges, TenantQuotas},
    state::{Tenant, TenantState},
    usage::{Period, Storage, Usage, UsageDay, Weigh},
};
use crate::Accounts;

impl Accounts {
    /// A transaction in the tenant, whose state nobody else changes meanwhile.
    async fn enter(&self, _: &Operator, name: &str) -> Result<(TenantTx, TenantRow)> {
        let not_found = || {
            let message = format!("No tenant has the id or slug '{}'.", excerpt(name, 100));
            Problem::new(Code::NotFound, message)
        };
        // A slug may look like an id, and must not stand in for the tenant that has that id.
        let id = match name.parse() {
            Ok(id) => id,
            Err(_) if is_slug(name) => self.store.find_tenant(name).await?.ok_or_else(not_found)?,
            Err(_) => return Err(not_found()),
        };
        let mut tenant = self.store.tenant(id).await?;
        let row = tenant.lock_tenant().await?.ok_or_else(not_found)?;
        Ok((tenant, row))
    }

    /// The same, for what cannot be done with a tenant that is being erased.
    async fn enter_whole(&self, by: &Operator, name: &str) -> Result<(TenantTx, TenantRow)> {
        let (tenant, row) = self.enter(by, name).await?;
        if row.erasing_since.is_some() {
            let message = format!("'{}' is being erased, and that cannot be undone.", row.slug);
            return Err(Problem::new(Code::TenantStateConflict, message));
        }
        Ok((tenant, row))
    }
}
