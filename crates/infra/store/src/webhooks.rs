//! A tenant's webhooks, and the events that could not be delivered to them.

use clew_protocol::{ExecutionId, JobId, RunEvent, Timestamp, WebhookId};
use serde::Serialize;
use utoipa::ToSchema;

use crate::{Result, TenantTx};

#[derive(Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = Webhook)]
pub struct WebhookRow {
    pub id: WebhookId,
    pub origin: String,
    pub events: Vec<RunEvent>,
    pub created_at: Timestamp,
    /// When it answered 410, unless it has been enabled since.
    pub disabled_at: Option<Timestamp>,
    /// Why the last try failed. Null if it went through, or there has been none.
    pub last_error: Option<String>,
    /// How many events are still to be sent. It counts no further than 10,000, like `deadLetters`.
    pub waiting: i64,
    pub dead_letters: i64,
}

#[derive(Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct DeadLetter {
    pub id: JobId,
    #[serde(rename = "type")]
    pub event: RunEvent,
    pub timestamp: Timestamp,
    pub execution_id: ExecutionId,
    pub sequence: i64,
    pub tries: i32,
    pub error: String,
    pub died_at: Timestamp,
}

impl TenantTx {
    pub async fn webhooks(&mut self) -> Result<Vec<WebhookRow>> {
        let webhooks = sqlx::query_as!(
            WebhookRow,
            r#"select id, origin, events as "events: _", created_at,
                      disabled_at as "disabled_at: _",
                      (select error from deliveries where (tenant_id, receiver) = ($1, secret_name)
                       order by at desc limit 1) as last_error,
                      (select count(*) from (
                          select from jobs where (tenant_id, receiver_id) = ($1, w.id)
                            and due_at is not null limit 10000
                      ) few) as "waiting!",
                      (select count(*) from (
                          select from jobs where (tenant_id, receiver_id) = ($1, w.id)
                            and died_at is not null limit 10000
                      ) few) as "dead_letters!"
               from webhooks w where tenant_id = $1 order by id"#,
            self.id.uuid(),
        );
        Ok(webhooks.fetch_all(&mut self.tx).await?)
    }

    /// Keeps others from adding a webhook until this commits.
    pub async fn lock_webhooks(&mut self) -> Result<()> {
        let change =
            sqlx::query!("select pg_advisory_xact_lock(uuid_hash_extended($1, 0))", self.id.uuid());
        self.execute(change).await.map(drop)
    }

    /// Returns the name that the webhook's secret must have.
    pub async fn insert_webhook(
        &mut self,
        id: WebhookId,
        origin: &str,
        events: &[RunEvent],
    ) -> Result<String> {
        let name = sqlx::query_scalar!(
            "insert into webhooks (tenant_id, id, origin, events) values ($1, $2, $3, $4)
             returning secret_name",
            self.id.uuid(),
            id.uuid(),
            origin,
            events as _,
        );
        Ok(name.fetch_one(&mut self.tx).await?)
    }

    /// Returns whether that changed it.
    pub async fn set_webhook_enabled(&mut self, id: WebhookId, is_enabled: bool) -> Result<bool> {
        let change = sqlx::query!(
            "update webhooks set disabled_at = case when not $3 then now() end
             where tenant_id = $1 and id = $2 and (disabled_at is null) <> $3",
            self.id.uuid(),
            id.uuid(),
            is_enabled,
        );
        Ok(self.execute(change).await? > 0)
    }

    /// Returns whether there was one. Its jobs go as they come due, and its dead letters as they
    /// expire, so a backlog does not slow this down.
    pub async fn delete_webhook(&mut self, id: WebhookId) -> Result<bool> {
        let query = sqlx::query_scalar!(
            "delete from webhooks where tenant_id = $1 and id = $2 returning secret_name",
            self.id.uuid(),
            id.uuid(),
        );
        let deleted = query.fetch_optional(&mut self.tx).await?;
        self.delete_secret_of(deleted).await
    }

    /// Newest first. `after` is the `died_at` and the id of the last one that was listed.
    pub async fn dead_letters(
        &mut self,
        webhook: WebhookId,
        after: Option<(Timestamp, JobId)>,
        limit: u32,
    ) -> Result<Vec<DeadLetter>> {
        let (died_at, id) = after.unzip();
        // Times are shown to the millisecond, so that is all that a cursor knows of them.
        let letters = sqlx::query_as!(
            DeadLetter,
            r#"select id, kind as "event: _", created_at as timestamp, execution_id, sequence,
                      failures as tries, last_error as "error!", died_at as "died_at!"
               from jobs where tenant_id = $1 and receiver_id = $2 and died_at is not null
                 and ($3::timestamptz is null
                      or (date_trunc('milliseconds', died_at), id) < ($3, $4))
               order by date_trunc('milliseconds', died_at) desc, id desc limit $5"#,
            self.id.uuid(),
            webhook.uuid(),
            died_at as _,
            id as _,
            i64::from(limit),
        );
        Ok(letters.fetch_all(&mut self.tx).await?)
    }

    /// Makes dead letters due again, oldest first: those named, or else any. Returns how many.
    pub async fn revive_dead_letters(
        &mut self,
        webhook: WebhookId,
        only: Option<&[JobId]>,
        at_most: i64,
    ) -> Result<u64> {
        let revived = sqlx::query!(
            "update jobs set due_at = now(), died_at = null, failures = 0
             where tenant_id = $1 and id = any (array(
                 select id from jobs
                 where tenant_id = $1 and receiver_id = $2 and died_at is not null
                   and ($3::uuid[] is null or id = any ($3))
                 order by died_at limit $4 for update skip locked
             ))",
            self.id.uuid(),
            webhook.uuid(),
            only as _,
            at_most,
        );
        self.execute(revived).await
    }
}
