//! The console's forms that have been acted on.

use std::time::Duration;

use crate::{Result, TenantTx};

#[derive(Debug, Default)]
pub struct SentFormRow {
    pub is_done: bool,
    pub led_to: Option<String>,
}

impl TenantTx {
    /// Returns whether it is new. Those older than `kept_for` go.
    pub async fn insert_sent_form(&mut self, hash: &[u8], kept_for: Duration) -> Result<bool> {
        let change = sqlx::query!(
            "with forgotten as (
                 delete from sent_forms where tenant_id = $1 and form_hash in (
                     select form_hash from sent_forms
                     where tenant_id = $1 and sent_at < now() - make_interval(secs => $3)
                     for update skip locked
                 )
             )
             insert into sent_forms (tenant_id, form_hash) values ($1, $2) on conflict do nothing",
            self.id.uuid(),
            hash,
            kept_for.as_secs_f64(),
        );
        Ok(self.execute(change).await? > 0)
    }

    pub async fn sent_form(&mut self, hash: &[u8]) -> Result<Option<SentFormRow>> {
        let form = sqlx::query_as!(
            SentFormRow,
            "select is_done, led_to from sent_forms where tenant_id = $1 and form_hash = $2",
            self.id.uuid(),
            hash,
        );
        Ok(form.fetch_optional(&mut self.tx).await?)
    }

    pub async fn finish_sent_form(&mut self, hash: &[u8], led_to: Option<&str>) -> Result<()> {
        let change = sqlx::query!(
            "update sent_forms set is_done = true, led_to = $3
             where tenant_id = $1 and form_hash = $2",
            self.id.uuid(),
            hash,
            led_to,
        );
        self.execute(change).await.map(drop)
    }

    pub async fn delete_sent_form(&mut self, hash: &[u8]) -> Result<()> {
        let change = sqlx::query!(
            "delete from sent_forms where tenant_id = $1 and form_hash = $2",
            self.id.uuid(),
            hash,
        );
        self.execute(change).await.map(drop)
    }
}
