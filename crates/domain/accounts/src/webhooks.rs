//! A tenant's webhooks, which hear of its runs' events.

use clew_delivery::SigningSecret;
use clew_identity::{
    Permit,
    action::{ManageWebhooks, ReadSetup},
};
use clew_protocol::{Code, JobId, Problem, Result, RunEvent, Timestamp, WebhookId};
use clew_store::{AuditKind, DeadLetter, Delivery, Initiator, Receiver, TenantTx, WebhookRow};
use serde::Deserialize;
use utoipa::ToSchema;

use crate::{Accounts, TESTS};

/// Each one adds a row to the commit of every event.
const WEBHOOKS_PER_TENANT: usize = 10;
const REDELIVERIES_PER_CALL: i64 = 10_000;
const EVENTS: [RunEvent; 4] =
    [RunEvent::Started, RunEvent::Waiting, RunEvent::Completed, RunEvent::Stopped];

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewWebhook {
    url: String,
    events: Option<Vec<RunEvent>>,
}

#[derive(Default, Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Redelivery {
    /// Without them, all dead letters.
    ids: Option<Vec<JobId>>,
}

impl Accounts {
    /// The secret is shown only here.
    pub async fn create_webhook(
        &self,
        by: &Permit<ManageWebhooks>,
        new: NewWebhook,
    ) -> Result<(WebhookId, SigningSecret)> {
        let (origin, stored, secret) = self.courier.new_receiver(&new.url)?;
        let is_wanted = |event: &_| new.events.as_ref().is_none_or(|named| named.contains(event));
        let events: Vec<_> = EVENTS.into_iter().filter(is_wanted).collect();
        if events.is_empty() {
            return Err(Problem::invalid("`events` is empty. Leave it out to hear of all events."));
        }
        let mut tenant = self.store.tenant(by.actor().tenant).await?;
        tenant.lock_webhooks().await?;
        if tenant.webhooks().await?.len() >= WEBHOOKS_PER_TENANT {
            let message = format!(
                "An organization may have {WEBHOOKS_PER_TENANT} webhooks. Delete one first."
            );
            return Err(Problem::new(Code::LimitExceeded, message));
        }
        let id = WebhookId::generate();
        let name = tenant.insert_webhook(id, &origin, &events).await?;
        tenant.put_secret(&self.courier.seal(tenant.id(), &name, &stored)?).await?;
        record(tenant, by, AuditKind::WebhookCreate, id).await?;
        Ok((id, secret))
    }

    pub async fn list_webhooks(&self, by: &Permit<ReadSetup>) -> Result<Vec<WebhookRow>> {
        Ok(self.store.tenant(by.actor().tenant).await?.webhooks().await?)
    }

    pub async fn delete_webhook(&self, by: &Permit<ManageWebhooks>, id: &str) -> Result<()> {
        let id = id.parse().map_err(|_| not_found())?;
        let mut tenant = self.store.tenant(by.actor().tenant).await?;
        if !tenant.delete_webhook(id).await? {
            return Err(not_found());
        }
        record(tenant, by, AuditKind::WebhookDelete, id).await
    }

    pub async fn test_webhook(
        &self,
        by: &Permit<ManageWebhooks>,
        webhook: &str,
    ) -> Result<Delivery> {
        let id = self.find_webhook(by, webhook).await?.1;
        self.throttle.pace(TESTS, by.actor().user).await?;
        self.courier.test_webhook(by.actor(), id).await
    }

    /// The last tries, newest first.
    pub async fn webhook_deliveries(
        &self,
        by: &Permit<ReadSetup>,
        webhook: &str,
    ) -> Result<Vec<Delivery>> {
        let (mut tenant, id) = self.find_webhook(by, webhook).await?;
        Ok(tenant.deliveries(Receiver::Webhook(id)).await?)
    }

    /// Its dead letters stay, until they are redelivered.
    pub async fn enable_webhook(&self, by: &Permit<ManageWebhooks>, webhook: &str) -> Result<()> {
        let (mut tenant, id) = self.find_webhook(by, webhook).await?;
        enable(&mut tenant, by, id).await?;
        Ok(tenant.commit().await?)
    }

    pub async fn dead_letters(
        &self,
        by: &Permit<ReadSetup>,
        webhook: &str,
        after: Option<(Timestamp, JobId)>,
        limit: u32,
    ) -> Result<Vec<DeadLetter>> {
        let (mut tenant, id) = self.find_webhook(by, webhook).await?;
        Ok(tenant.dead_letters(id, after, limit).await?)
    }

    /// Queues dead letters again, under their old ids, and says how many. That enables the webhook.
    pub async fn redeliver(
        &self,
        by: &Permit<ManageWebhooks>,
        webhook: &str,
        Redelivery { ids }: Redelivery,
    ) -> Result<u64> {
        let (mut tenant, id) = self.find_webhook(by, webhook).await?;
        let queued = tenant.revive_dead_letters(id, ids.as_deref(), REDELIVERIES_PER_CALL).await?;
        if queued > 0 {
            enable(&mut tenant, by, id).await?;
            record(tenant, by, AuditKind::WebhookRedeliver, id).await?;
        }
        Ok(queued)
    }

    async fn find_webhook<A>(&self, by: &Permit<A>, id: &str) -> Result<(TenantTx, WebhookId)> {
        let id = id.parse().map_err(|_| not_found())?;
        let mut tenant = self.store.tenant(by.actor().tenant).await?;
        let exists = tenant.webhooks().await?.iter().any(|webhook| webhook.id == id);
        if exists { Ok((tenant, id)) } else { Err(not_found()) }
    }
}

async fn enable(tenant: &mut TenantTx, by: &Permit<ManageWebhooks>, id: WebhookId) -> Result<()> {
    if tenant.set_webhook_enabled(id, true).await? {
        tenant.audit(Initiator::Member(by.actor()), AuditKind::WebhookEnable, id.uuid()).await?;
    }
    Ok(())
}

/// Commits a change with its audit record.
async fn record(
    mut tenant: TenantTx,
    by: &Permit<ManageWebhooks>,
    kind: AuditKind,
    id: WebhookId,
) -> Result<()> {
    tenant.audit(Initiator::Member(by.actor()), kind, id.uuid()).await?;
    Ok(tenant.commit().await?)
}

fn not_found() -> Problem {
    Problem::new(Code::NotFound, "No webhook has this id. It may have been deleted.")
}
