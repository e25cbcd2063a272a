//! How the last exchanges with each outside party went.

use clew_protocol::{ExecutionId, Timestamp, UserId, WebhookId};
use serde::Serialize;
use utoipa::ToSchema;

use crate::{ChannelKind, Result, SSO_SECRET, TenantTx, text::without_nul};

/// It is written as its secret is named.
#[derive(Clone, Copy, Debug, derive_more::Display)]
pub enum Receiver<'a> {
    #[display("webhook/{_0}")]
    Webhook(WebhookId),
    #[display("channel/{_0}/{}", _1.as_str())]
    Channel(UserId, ChannelKind),
    #[display("endpoint/{_0}")]
    Endpoint(&'a str),
    #[display("issuer/{_0}")]
    Issuer(&'a str),
    #[display("{SSO_SECRET}")]
    SignOn,
}

#[derive(Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Delivery {
    pub at: Timestamp,
    /// What was sent or asked, such as `run.started` or `test`.
    #[serde(rename = "type")]
    pub what: String,
    /// Null if it went through.
    pub error: Option<String>,
    pub execution_id: Option<ExecutionId>,
}

impl Delivery {
    pub fn now(what: impl ToString, error: Option<String>, run: Option<ExecutionId>) -> Self {
        Self { at: Timestamp::now(), what: what.to_string(), error, execution_id: run }
    }
}

impl TenantTx {
    pub async fn note_delivery(&mut self, to: Receiver<'_>, delivery: &Delivery) -> Result<()> {
        let error = delivery.error.as_deref().map(without_nul);
        let change = sqlx::query!(
            "select note_delivery($1, $2, $3, $4, $5)",
            self.id.uuid(),
            to.to_string(),
            delivery.what,
            error.as_deref(),
            delivery.execution_id.map(ExecutionId::uuid),
        );
        self.execute(change).await.map(drop)
    }

    /// The last 20, newest first.
    pub async fn deliveries(&mut self, to: Receiver<'_>) -> Result<Vec<Delivery>> {
        let deliveries = sqlx::query_as!(
            Delivery,
            r#"select at, what, error, execution_id as "execution_id: _" from deliveries
               where (tenant_id, receiver) = ($1, $2) order by at desc limit 20"#,
            self.id.uuid(),
            to.to_string(),
        );
        Ok(deliveries.fetch_all(&mut self.tx).await?)
    }

    /// For a receiver that is deleted or set up anew, of which they no longer say anything.
    pub(crate) async fn forget_deliveries(&mut self, to: impl ToString) -> Result<()> {
        let change = sqlx::query!(
            "delete from deliveries where (tenant_id, receiver) = ($1, $2)",
            self.id.uuid(),
            to.to_string(),
        );
        self.execute(change).await.map(drop)
    }
}
