//! Checking what a person gives for a channel, or a tenant for a webhook.

use clew_protocol::{Code, Problem, Result};
use clew_runtime::Sensitive;
use clew_store::ChannelKind;
use lettre::Address;
use serde::Deserialize;
use serde_json::Value;
use utoipa::ToSchema;

use super::email::NO_RELAY;
use crate::{Courier, SigningSecret, signed::Endpoint};

pub enum Setup {
    Telegram(TelegramSetup),
    Slack(UrlSetup),
    Email(EmailSetup),
    Webhook(UrlSetup),
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct TelegramSetup {
    bot_token: String,
    /// A number, or text.
    chat_id: Value,
    enabled: Option<bool>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct UrlSetup {
    url: String,
    enabled: Option<bool>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct EmailSetup {
    address: String,
    enabled: Option<bool>,
}

/// A setup that has been checked.
pub struct NewChannel {
    pub kind: ChannelKind,
    pub enabled: bool,
    pub destination: String,
    pub secret: Option<Sensitive>,
}

impl Courier {
    /// A receiver of signed requests: its origin, what to store of it, and its new signing secret.
    pub fn new_receiver(&self, url: &str) -> Result<(String, Sensitive, SigningSecret)> {
        let endpoint = Endpoint::create(&self.outbound, url)?;
        Ok((endpoint.origin(), endpoint.to_stored(), endpoint.secret))
    }

    pub fn check_channel(&self, setup: Setup) -> Result<(NewChannel, Option<SigningSecret>)> {
        let new = |kind, enabled: Option<bool>, destination, secret| NewChannel {
            kind,
            enabled: enabled.unwrap_or(true),
            destination,
            secret,
        };
        Ok(match setup {
            Setup::Telegram(TelegramSetup { bot_token, chat_id, enabled }) => {
                let (token, chat) = (check_bot_token(bot_token)?, check_chat(&chat_id)?);
                (new(ChannelKind::Telegram, enabled, chat, Some(token)), None)
            }
            Setup::Slack(UrlSetup { url, enabled }) => {
                let url = self.outbound.check_url(&url)?;
                let (origin, url) = (url.origin().ascii_serialization(), String::from(url));
                (new(ChannelKind::Slack, enabled, origin, Some(url.into())), None)
            }
            Setup::Email(EmailSetup { address, enabled }) => {
                self.mailer.as_ref().ok_or_else(|| Problem::new(Code::NotConfigured, NO_RELAY))?;
                (new(ChannelKind::Email, enabled, check_address(&address)?, None), None)
            }
            Setup::Webhook(UrlSetup { url, enabled }) => {
                let (origin, stored, secret) = self.new_receiver(&url)?;
                (new(ChannelKind::Webhook, enabled, origin, Some(stored)), Some(secret))
            }
        })
    }
}

fn is_number(text: &str) -> bool {
    (1..=20).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_digit())
}

fn is_word(text: &str) -> bool {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"_-".contains(&byte);
    (1..=100).contains(&text.len()) && text.bytes().all(is_allowed)
}

fn check_bot_token(token: String) -> Result<Sensitive> {
    match token.split_once(':') {
        Some((bot, key)) if is_number(bot) && is_word(key) => Ok(token.into()),
        _ => Err(Problem::invalid(
            "`botToken` must be as @BotFather gave it: digits, a colon, then letters and digits.",
        )),
    }
}

fn check_chat(chat: &Value) -> Result<String> {
    let chat = chat.as_str().map_or_else(|| chat.to_string(), String::from);
    if is_number(chat.strip_prefix('-').unwrap_or(&chat))
        || chat.strip_prefix('@').is_some_and(is_word)
    {
        return Ok(chat);
    }
    Err(Problem::invalid("`chatId` must be a chat's number, or a channel's @name."))
}

fn check_address(address: &str) -> Result<String> {
    match address.parse::<Address>() {
        Ok(_) if !address.contains(char::is_control) => Ok(address.into()),
        _ => Err(Problem::invalid("`address` must be one address, such as lead@example.com.")),
    }
}
