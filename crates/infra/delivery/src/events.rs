//! Sending a run's event to a webhook. It says only which run and where, never what was said.

use std::time::Duration;

use clew_protocol::{Actor, Result, TenantId, Timestamp, WebhookId};
use clew_store::{AuditKind, Delivery, EventJob, Initiator, JobLease, Receiver};
use hyper::StatusCode;
use serde_json::json;
use tokio::time::Instant;
use uuid::Uuid;

use crate::{
    Courier, SendError,
    error::REJECTED,
    outbound::TIME_LIMIT,
    signed::{Endpoint, Event},
};

#[derive(Debug)]
pub struct Undelivered {
    pub error: SendError,
    /// The receiver wants no further try.
    pub is_final: bool,
    pub retry_after: Option<Duration>,
}

impl From<SendError> for Undelivered {
    fn from(error: SendError) -> Self {
        Self { error, is_final: false, retry_after: None }
    }
}

impl Courier {
    /// One try. There is nothing to do if the webhook has been deleted.
    pub async fn announce(
        &self,
        lease: JobLease,
        webhook: WebhookId,
        job: &EventJob,
    ) -> Result<(), Undelivered> {
        let Some(sealed) = &job.endpoint else { return Ok(()) };
        if job.is_disabled {
            let error = SendError::new(REJECTED, "Not sent, since the webhook is disabled.");
            return Err(Undelivered { error, is_final: true, retry_after: None });
        }
        let endpoint = Endpoint::from_stored(&self.keyring.open(lease.tenant, sealed)?)?;
        let mut data = json!({
            "executionId": job.run,
            "sequence": job.sequence,
            "tenantId": lease.tenant,
            "workflowId": job.workflow,
            "nodeId": job.node_id,
        });
        if let Some((status, data)) = job.ended().zip(data.as_object_mut()) {
            data.extend([
                ("status".into(), json!(status)),
                ("endNodeId".into(), json!(job.end_node_id)),
            ]);
        }
        let event = Event { id: lease.id.uuid(), kind: job.event, at: job.at, data };
        let (post, deadline) = (endpoint.sign(event)?, Instant::now() + TIME_LIMIT);
        let answer = self.outbound.post(&endpoint.url, post, deadline).await?;
        // If the webhook cannot be disabled now, the event's next try does it.
        let is_final = answer.status == StatusCode::GONE
            && self.disable_webhook(lease.tenant, webhook).await.is_ok();
        answer.verdict("The webhook").map_err(|error| Undelivered {
            error,
            is_final,
            retry_after: answer.retry_after,
        })
    }

    /// Sends an event of the type `test`, once, even if the webhook is disabled.
    pub async fn test_webhook(&self, by: Actor, webhook: WebhookId) -> Result<Delivery> {
        let to = Receiver::Webhook(webhook);
        let sealed = self.store.tenant(by.tenant).await?.secret(&to.to_string()).await?;
        let sent = async {
            let deleted = || SendError::new(REJECTED, "The webhook has been deleted.");
            let stored = self.keyring.open(by.tenant, &sealed.ok_or_else(deleted)?)?;
            let (endpoint, data) =
                (Endpoint::from_stored(&stored)?, json!({"tenantId": by.tenant}));
            let event = Event { id: Uuid::now_v7(), kind: "test", at: Timestamp::now(), data };
            let (post, deadline) = (endpoint.sign(event)?, Instant::now() + TIME_LIMIT);
            self.outbound.post(&endpoint.url, post, deadline).await?.verdict("The webhook")
        };
        self.record_test(by, to, sent.await.err().map(|error| error.message)).await
    }

    async fn disable_webhook(&self, tenant: TenantId, webhook: WebhookId) -> Result<()> {
        let mut tenant = self.store.tenant(tenant).await?;
        if tenant.set_webhook_enabled(webhook, false).await? {
            tenant.audit(Initiator::System, AuditKind::WebhookDisable, webhook.uuid()).await?;
        }
        Ok(tenant.commit().await?)
    }
}
