//! Keeping how each exchange went, so that people can see whether what they set up works.

use clew_protocol::{Actor, Result, TenantId};
use clew_store::{AuditKind, Delivery, Initiator, Receiver};
use serde_json::json;

use crate::Courier;

impl Courier {
    /// What was sent stays sent, so a failure here is only logged.
    pub async fn record(&self, tenant: TenantId, to: Receiver<'_>, delivery: Delivery) {
        let recorded = async {
            let mut tenant = self.store.tenant(tenant).await?;
            tenant.note_delivery(to, &delivery).await?;
            tenant.commit().await
        };
        if let Err(error) = recorded.await {
            tracing::warn!(%error, "a delivery could not be recorded");
        }
    }

    /// A test that somebody has asked for, with why it failed.
    pub async fn record_test(
        &self,
        by: Actor,
        to: Receiver<'_>,
        error: Option<String>,
    ) -> Result<Delivery> {
        let subject = match to {
            Receiver::Webhook(id) => id.uuid(),
            Receiver::Channel(user, _) => user.uuid(),
            _ => by.tenant.uuid(),
        };
        let detail = json!({"receiver": to.to_string(), "passed": error.is_none()});
        let (delivery, mut tenant) =
            (Delivery::now("test", error, None), self.store.tenant(by.tenant).await?);
        tenant.note_delivery(to, &delivery).await?;
        tenant
            .audit_detail(Initiator::Member(by), AuditKind::DeliveryTest, subject, detail)
            .await?;
        tenant.commit().await?;
        Ok(delivery)
    }
}
