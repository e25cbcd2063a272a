//! A person's channels, and sending through them.

mod content;
mod email;
mod setup;
mod slack;
mod telegram;
mod webhook;

use std::sync::Arc;

use clew_protocol::{Actor, ExecutionId, Result, TenantId, UserId};
use clew_runtime::Sensitive;
use clew_store::{AuditKind, ChannelRow, Delivery, Initiator, Receiver};
use futures_util::future::join_all;
use hyper::StatusCode;
use tokio::time::Instant;

pub use clew_store::ChannelKind;

use self::{content::Content, telegram::Bot};
use crate::{
    Courier, Message, Purpose, SendError, Sent, TelegramMessage, error::MISCONFIGURED,
    outbound::TIME_LIMIT, signed::Endpoint,
};

pub(crate) use self::email::{Mailer, NO_RELAY};
pub use self::setup::{EmailSetup, NewChannel, Setup, TelegramSetup, UrlSetup};

/// The enabled channels of one person.
#[derive(Clone, Debug)]
pub struct Channels {
    tenant: TenantId,
    user: UserId,
    rows: Arc<[ChannelRow]>,
}

impl Channels {
    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    pub fn has_telegram(&self) -> bool {
        self.telegram().is_some()
    }

    fn telegram(&self) -> Option<&ChannelRow> {
        self.rows.iter().find(|row| row.kind == ChannelKind::Telegram)
    }
}

impl Courier {
    pub async fn channels(&self, tenant: TenantId, user: UserId) -> Result<Channels> {
        let rows = self.store.tenant(tenant).await?.channels(user).await?;
        Ok(Channels { tenant, user, rows: rows.into_iter().filter(|row| row.enabled).collect() })
    }

    /// Sends to all channels at once, within 15 seconds. Nothing that may have arrived is tried
    /// again.
    pub async fn notify(&self, channels: &Channels, message: &Message) -> Vec<Sent> {
        let deadline = Instant::now() + TIME_LIMIT;
        let content = &Content::prepare(message.clone()).await;
        let sends = channels.rows.iter().map(|row| async move {
            let result = match content {
                Ok(content) => self.send(channels, row, content, deadline).await,
                Err(error) => Err(error.clone()),
            };
            self.record_message(channels, row, (message.purpose, message.run), &result).await;
            Sent { channel: row.kind.as_str(), result }
        });
        join_all(sends).await
    }

    /// `None` if there is no enabled Telegram channel.
    pub async fn telegram(
        &self,
        channels: &Channels,
        message: &TelegramMessage,
    ) -> Option<Result<(), SendError>> {
        let row = channels.telegram()?;
        let deadline = Instant::now() + message.timeout.unwrap_or(TIME_LIMIT);
        let result = match self.secret_of(channels.tenant, row) {
            Ok(token) => {
                let chat = message.chat_id.as_deref().unwrap_or(&row.destination);
                Bot { courier: self, token, chat, deadline }.send_verbatim(message).await
            }
            Err(error) => Err(error),
        };
        self.record_message(channels, row, (Purpose::Notification, None), &result).await;
        Some(result)
    }

    /// Even if it is off. `None` if the person has no such channel.
    pub async fn test_channel(
        &self,
        by: Actor,
        user: UserId,
        kind: ChannelKind,
    ) -> Result<Option<Delivery>> {
        let rows = self.store.tenant(by.tenant).await?.channels(user).await?.into();
        let channels = Channels { tenant: by.tenant, user, rows };
        let Some(row) = channels.rows.iter().find(|row| row.kind == kind) else { return Ok(None) };
        let text = "This is a test from Clew. Your runs can reach you here.".into();
        let sent = async {
            let content = Content::prepare(Message::plain(Purpose::Test, None, text)).await?;
            self.send(&channels, row, &content, Instant::now() + TIME_LIMIT).await
        };
        let error = sent.await.err().map(|error| error.message);
        self.record_test(by, Receiver::Channel(user, kind), error).await.map(Some)
    }

    async fn record_message(
        &self,
        channels: &Channels,
        row: &ChannelRow,
        (purpose, run): (Purpose, Option<ExecutionId>),
        result: &Result<(), SendError>,
    ) {
        let error = result.as_ref().err().map(|error| error.message.clone());
        let to = Receiver::Channel(channels.user, row.kind);
        self.record(channels.tenant, to, Delivery::now(purpose, error, run)).await;
    }

    async fn send(
        &self,
        channels: &Channels,
        row: &ChannelRow,
        content: &Arc<Content>,
        deadline: Instant,
    ) -> Result<(), SendError> {
        let (outbound, secret) = (&*self.outbound, || self.secret_of(channels.tenant, row));
        match row.kind {
            ChannelKind::Telegram => {
                let bot = Bot { courier: self, token: secret()?, chat: &row.destination, deadline };
                bot.send(content).await
            }
            ChannelKind::Slack => slack::send(outbound, &secret()?, content, deadline).await,
            ChannelKind::Email => {
                let mailer = self.mailer.as_ref();
                let mailer = mailer.ok_or_else(|| SendError::new(MISCONFIGURED, NO_RELAY))?;
                mailer.send(outbound, &row.destination, content, deadline).await
            }
            ChannelKind::Webhook => {
                let endpoint = Endpoint::from_stored(&secret()?)?;
                let answer = webhook::send(outbound, endpoint, content, deadline).await?;
                if answer.status == StatusCode::GONE {
                    // A problem has been logged, and the next 410 brings another try.
                    self.disable_channel(channels, row).await.ok();
                }
                answer.verdict("The webhook")
            }
        }
    }

    async fn disable_channel(&self, channels: &Channels, row: &ChannelRow) -> Result<()> {
        let mut tenant = self.store.tenant(channels.tenant).await?;
        if tenant.disable_channel(channels.user, row).await? {
            tenant
                .audit(Initiator::System, AuditKind::ChannelDisable, channels.user.uuid())
                .await?;
        }
        Ok(tenant.commit().await?)
    }

    /// Decrypted at the last moment, so that a secret that is lost fails only its own channel.
    fn secret_of(&self, tenant: TenantId, row: &ChannelRow) -> Result<Sensitive, SendError> {
        let missing = || SendError::new(MISCONFIGURED, "The channel must be set up again.");
        self.keyring.open(tenant, row.secret.as_ref().ok_or_else(missing)?)
    }
}
