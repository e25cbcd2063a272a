//! The audit record of a change, written in the change's own transaction.

use std::net::IpAddr;

use clew_protocol::{Actor, Code};
use serde_json::Value;
use uuid::Uuid;

use crate::{AuditKind, Occurrence, Result, Store, TenantTx};

#[derive(Clone, Copy, Debug)]
pub enum Initiator {
    /// The server itself, as when it applies a retention.
    System,
    Operator(Option<IpAddr>),
    /// Somebody who has not shown who they are.
    Stranger(Option<IpAddr>),
    Member(Actor),
}

impl TenantTx {
    pub async fn audit(&mut self, by: Initiator, kind: AuditKind, subject: Uuid) -> Result<()> {
        self.insert_audit_event(by, kind, subject, "ok", None).await
    }

    /// `detail` is an object that says what changed. It must hold no secret.
    pub async fn audit_detail(
        &mut self,
        by: Initiator,
        kind: AuditKind,
        subject: Uuid,
        detail: Value,
    ) -> Result<()> {
        self.insert_audit_event(by, kind, subject, "ok", Some(detail)).await
    }

    pub async fn audit_refusal(
        &mut self,
        by: Initiator,
        kind: AuditKind,
        subject: Uuid,
        code: Code,
    ) -> Result<()> {
        self.insert_audit_event(by, kind, subject, &code.to_string(), None).await
    }

    async fn insert_audit_event(
        &mut self,
        by: Initiator,
        kind: AuditKind,
        subject: Uuid,
        outcome: &str,
        detail: Option<Value>,
    ) -> Result<()> {
        let (actor, address) = match by {
            Initiator::System => (None, None),
            Initiator::Stranger(address) => (None, address),
            Initiator::Operator(address) => (Some(Actor::operator(self.id, address)), address),
            Initiator::Member(actor) => (Some(actor), actor.address),
        };
        let change = sqlx::query!(
            "insert into audit_events
                 (tenant_id, id, kind, user_id, credential_id, address, subject_id, outcome, detail)
             values ($1, $2, $3, $4, $5, $6::text::inet, $7, $8, $9)",
            self.id.uuid(),
            Uuid::now_v7(),
            kind.as_str(),
            actor.map(|actor| actor.user.uuid()),
            actor.map(|actor| actor.credential.uuid()),
            address.map(|address| address.to_string()),
            subject,
            outcome,
            detail.map(|detail| detail.to_string()),
        );
        self.execute(change).await.map(drop)
    }
}

impl Store {
    pub fn tally(&self, by: Actor, occurrence: Occurrence) {
        self.tallies.add(by, occurrence);
    }

    /// Writes what has been counted, without waiting for the period's end.
    pub async fn flush_tallies(&self) -> Result<()> {
        self.tallies.flush().await
    }
}
