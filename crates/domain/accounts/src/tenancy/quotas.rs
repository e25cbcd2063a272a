//! Changing a tenant's quotas.

use std::collections::BTreeMap;

use clew_identity::Operator;
use clew_protocol::{Quotas, Result};
use clew_store::{AuditKind, TenantTx};
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use crate::Accounts;

/// New values, by the quotas' names. Null goes back to the installation's.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct QuotaChanges(BTreeMap<String, Option<u64>>);

#[derive(Debug, Serialize, ToSchema)]
pub struct TenantQuotas {
    /// All that are in force, by name.
    #[schema(value_type = BTreeMap<String, u64>)]
    pub quotas: Quotas,
    /// The names of those that were set for this tenant.
    pub changed: Vec<String>,
}

impl Accounts {
    pub async fn quotas(&self, by: &Operator, name: &str) -> Result<TenantQuotas> {
        in_force(&mut self.enter(by, name).await?.0).await
    }

    pub async fn change_quotas(
        &self,
        by: &Operator,
        name: &str,
        QuotaChanges(changes): QuotaChanges,
    ) -> Result<TenantQuotas> {
        let (mut tenant, row) = self.enter_whole(by, name).await?;
        for (quota, value) in &changes {
            match value {
                Some(value) => Quotas::default().set(quota, *value)?,
                None => Quotas::check_name(quota)?,
            }
            tenant.change_quota(quota, *value).await?;
        }
        if !changes.is_empty() {
            let (subject, detail) = (row.id.uuid(), json!(changes));
            tenant.audit_detail(by.initiator(), AuditKind::QuotasSet, subject, detail).await?;
        }
        tenant.commit().await?;
        in_force(&mut self.store.tenant(row.id).await?).await
    }
}

async fn in_force(tenant: &mut TenantTx) -> Result<TenantQuotas> {
    let changed = tenant.changed_quotas().await?.into_keys().collect();
    Ok(TenantQuotas { quotas: tenant.fresh_quotas().await?, changed })
}
