//! The channels by which people are reached.

use clew_protocol::{Timestamp, UserId};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Result, Sealed, TenantTx};

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, sqlx::Type, ToSchema,
)]
#[serde(rename_all = "lowercase")]
#[sqlx(type_name = "text", rename_all = "lowercase")]
pub enum ChannelKind {
    Telegram,
    Slack,
    Email,
    Webhook,
}

impl ChannelKind {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Telegram => "telegram",
            Self::Slack => "slack",
            Self::Email => "email",
            Self::Webhook => "webhook",
        }
    }
}

#[derive(Debug)]
pub struct ChannelRow {
    pub kind: ChannelKind,
    pub enabled: bool,
    pub destination: String,
    pub secret: Option<Sealed>,
    pub updated_at: Timestamp,
}

impl TenantTx {
    /// In the order of their kinds.
    pub async fn channels(&mut self, user: UserId) -> Result<Vec<ChannelRow>> {
        let mut channels = sqlx::query!(
            r#"select c.kind as "kind: ChannelKind", c.enabled, c.destination, c.secret_name,
                      c.updated_at, s.key_id as "key_id?", s.ciphertext as "ciphertext?"
               from channels c
               left join secrets s on s.tenant_id = c.tenant_id and s.name = c.secret_name
               where c.tenant_id = $1 and c.user_id = $2"#,
            self.id.uuid(),
            user.uuid(),
        )
        .map(|row| ChannelRow {
            kind: row.kind,
            enabled: row.enabled,
            destination: row.destination,
            secret: Sealed::joined(Some(row.secret_name), row.key_id, row.ciphertext),
            updated_at: row.updated_at.into(),
        })
        .fetch_all(&mut self.tx)
        .await?;
        channels.sort_by_key(|channel| channel.kind);
        Ok(channels)
    }

    /// Returns the name that the channel's secret must have, and the time of the change.
    pub async fn put_channel(
        &mut self,
        user: UserId,
        kind: ChannelKind,
        enabled: bool,
        destination: &str,
    ) -> Result<(String, Timestamp)> {
        let query = sqlx::query!(
            "insert into channels (tenant_id, user_id, kind, enabled, destination)
             values ($1, $2, $3, $4, $5)
             on conflict (tenant_id, user_id, kind)
                 do update set enabled = $4, destination = $5, updated_at = now()
             returning secret_name, updated_at",
            self.id.uuid(),
            user.uuid(),
            kind.as_str(),
            enabled,
            destination,
        );
        let row = query.fetch_one(&mut self.tx).await?;
        self.forget_deliveries(&row.secret_name).await?;
        Ok((row.secret_name, row.updated_at.into()))
    }

    /// Returns whether it did so. A channel that has been set again since it was read stays.
    pub async fn disable_channel(&mut self, user: UserId, read: &ChannelRow) -> Result<bool> {
        let change = sqlx::query!(
            "update channels set enabled = false, updated_at = now()
             where tenant_id = $1 and user_id = $2 and kind = $3 and updated_at = $4",
            self.id.uuid(),
            user.uuid(),
            read.kind.as_str(),
            read.updated_at as _,
        );
        Ok(self.execute(change).await? > 0)
    }

    /// Returns whether there was one.
    pub async fn delete_channel(&mut self, user: UserId, kind: ChannelKind) -> Result<bool> {
        let query = sqlx::query_scalar!(
            "delete from channels where tenant_id = $1 and user_id = $2 and kind = $3
             returning secret_name",
            self.id.uuid(),
            user.uuid(),
            kind.as_str(),
        );
        let deleted = query.fetch_optional(&mut self.tx).await?;
        self.delete_secret_of(deleted).await
    }
}
