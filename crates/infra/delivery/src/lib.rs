//! All of the server's outbound traffic: messages to people's channels, and tenants' webhooks.

mod channel;
mod endpoint;
mod errands;
mod error;
mod events;
mod key_check;
mod keyring;
mod message;
mod outbound;
mod record;
mod rich;
mod rotation;
mod signed;

use std::sync::Arc;

use clew_runtime::Settings;
use clew_store::Store;
use url::Url;

pub use channel::{ChannelKind, Channels, EmailSetup, NewChannel, Setup, TelegramSetup, UrlSetup};
pub use endpoint::NoReply;
pub use error::SendError;
pub use events::Undelivered;
pub use keyring::{Keyring, generate_key};
pub use message::{Attachment, Format, Message, Purpose, Sent, TelegramMessage};
pub use rotation::KeyUse;
pub use signed::SigningSecret;

use crate::{channel::Mailer, outbound::Outbound};

#[derive(Clone)]
pub struct Courier {
    store: Store,
    keyring: Arc<Keyring>,
    outbound: Arc<Outbound>,
    telegram_api: Arc<Url>,
    mailer: Option<Arc<Mailer>>,
}

impl Courier {
    /// For a serving process. It fails if the database has secrets that it could not decrypt.
    pub async fn open(settings: &Settings, store: Store) -> anyhow::Result<Self> {
        let courier = Self::new(settings, store)?;
        key_check::check(settings, &courier.keyring, &courier.store).await?;
        Ok(courier)
    }

    /// Checks only the settings.
    pub fn new(settings: &Settings, store: Store) -> anyhow::Result<Self> {
        let outbound = Outbound::open(settings)?;
        Ok(Self {
            store,
            keyring: Arc::new(Keyring::parse(settings.encryption_keys.as_ref())?),
            telegram_api: Arc::new(settings.telegram_api_url.clone()),
            mailer: Mailer::open(settings, &outbound)?.map(Arc::new),
            outbound: Arc::new(outbound),
        })
    }
}
