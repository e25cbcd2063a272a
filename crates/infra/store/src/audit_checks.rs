//! The server's last check of a tenant's whole audit history.

use clew_protocol::Timestamp;

use crate::{Result, TenantTx};

#[derive(Debug)]
pub struct AuditCheckRow {
    /// The batches up to this one match their seals.
    pub sound_through: i64,
    /// Whether it has come to the last batch, or to a flaw.
    pub is_over: bool,
    pub flaw: Option<String>,
    pub checked_at: Timestamp,
}

impl TenantTx {
    pub async fn audit_check(&mut self) -> Result<Option<AuditCheckRow>> {
        let check = sqlx::query_as!(
            AuditCheckRow,
            "select sound_through, is_over, flaw, checked_at from audit_checks where tenant_id = $1",
            self.id.uuid(),
        );
        Ok(check.fetch_optional(&mut self.tx).await?)
    }

    pub async fn put_audit_check(&mut self, check: &AuditCheckRow) -> Result<()> {
        let change = sqlx::query!(
            "insert into audit_checks (tenant_id, sound_through, is_over, flaw) values ($1, $2, $3, $4)
             on conflict (tenant_id) do update
             set sound_through = $2, is_over = $3, flaw = $4, checked_at = now()",
            self.id.uuid(),
            check.sound_through,
            check.is_over,
            check.flaw,
        );
        self.execute(change).await.map(drop)
    }
}
