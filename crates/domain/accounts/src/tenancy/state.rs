//! Listing, suspending and resuming.

use clew_identity::Operator;
use clew_protocol::{Result, TenantId, Timestamp};
use clew_store::{AuditKind, TenantRow};
use serde::Serialize;
use utoipa::ToSchema;

use crate::Accounts;

#[derive(Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Tenant {
    pub id: TenantId,
    pub slug: String,
    pub state: TenantState,
    pub created_at: Timestamp,
    pub suspended_at: Option<Timestamp>,
}

#[derive(Clone, Copy, Debug, Serialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum TenantState {
    Active,
    Suspended,
    Erasing,
}

impl From<TenantRow> for Tenant {
    fn from(TenantRow { id, slug, created_at, suspended_at, erasing_since }: TenantRow) -> Self {
        let state = match (suspended_at, erasing_since) {
            (_, Some(_)) => TenantState::Erasing,
            (Some(_), None) => TenantState::Suspended,
            (None, None) => TenantState::Active,
        };
        Self { id, slug, state, created_at, suspended_at }
    }
}

impl Accounts {
    /// Those whose slugs come `after` this one.
    pub async fn list(&self, _: &Operator, after: &str, limit: u32) -> Result<Vec<Tenant>> {
        let rows = self.store.tenants(after, limit.cast_signed()).await?;
        Ok(rows.into_iter().map(Tenant::from).collect())
    }

    pub async fn show(&self, by: &Operator, name: &str) -> Result<Tenant> {
        Ok(self.enter(by, name).await?.1.into())
    }

    /// The id of a tenant that is not being erased.
    pub async fn find_whole(&self, by: &Operator, name: &str) -> Result<TenantId> {
        Ok(self.enter_whole(by, name).await?.1.id)
    }

    /// Repeating it changes nothing.
    pub async fn set_suspended(
        &self,
        by: &Operator,
        name: &str,
        is_suspended: bool,
    ) -> Result<Tenant> {
        let (mut tenant, mut row) = self.enter_whole(by, name).await?;
        if row.suspended_at.is_some() != is_suspended {
            row.suspended_at = tenant.set_suspended(is_suspended).await?;
            let kind =
                if is_suspended { AuditKind::TenantSuspend } else { AuditKind::TenantResume };
            tenant.audit(by.initiator(), kind, row.id.uuid()).await?;
            tenant.commit().await?;
        }
        Ok(row.into())
    }
}
