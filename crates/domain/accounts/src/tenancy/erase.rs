//! Erasing a tenant. The operator asks for it, and a worker carries it out.

use clew_identity::Operator;
use clew_protocol::{Code, Problem, Result, TenantId, Timestamp};
use clew_store::{AuditKind, ErasureRow};
use serde::Serialize;
use utoipa::ToSchema;

use super::{Tenant, state::TenantState};
use crate::Accounts;

/// All that is left of an erased tenant.
#[derive(Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Erasure {
    pub id: TenantId,
    pub slug: String,
    /// Where the operator's request came from.
    pub address: Option<String>,
    pub requested_at: Timestamp,
    pub finished_at: Option<Timestamp>,
}

impl Accounts {
    /// Only a suspended tenant is erased, so that no single mistaken call destroys one.
    pub async fn erase(&self, by: &Operator, name: &str) -> Result<Tenant> {
        let (mut tenant, row) = self.enter(by, name).await?;
        if row.suspended_at.is_none() {
            let code = Code::TenantStateConflict;
            tenant
                .audit_refusal(by.initiator(), AuditKind::TenantErase, row.id.uuid(), code)
                .await?;
            tenant.commit().await?;
            let message = format!("'{}' is active. Suspend it first, then erase it.", row.slug);
            return Err(Problem::new(code, message));
        }
        tenant.request_erasure(by.address()).await?;
        tenant.commit().await?;
        Ok(Tenant { state: TenantState::Erasing, ..row.into() })
    }

    /// In the order in which the tenants were created.
    pub async fn erasures(
        &self,
        _: &Operator,
        after: Option<TenantId>,
        limit: u32,
    ) -> Result<Vec<Erasure>> {
        let erasure = |ErasureRow { id, slug, address, requested_at, finished_at }| Erasure {
            id,
            slug,
            address,
            requested_at,
            finished_at,
        };
        Ok(self
            .store
            .erasures(after, limit.cast_signed())
            .await?
            .into_iter()
            .map(erasure)
            .collect())
    }
}
