//! The settings that exist. A new one needs only a row here.

use clew_knowledge::{Prompt, Reach};
use clew_protocol::{Problem, Result};
use clew_store::ChannelKind::{self, Email, Slack, Telegram, Webhook};
use serde::Serialize;
use serde_json::Value;

pub(crate) const PUBLIC_LINKS: &str = "artifacts.public_links";

#[derive(Debug, Serialize)]
pub struct Setting {
    /// Its category, a dot, and its name.
    pub(super) key: &'static str,
    description: &'static str,
    #[serde(skip)]
    pub(super) source: Source,
}

#[derive(Debug)]
pub(super) enum Source {
    /// Part of one of the caller's channels. It can only be read here.
    Channel(ChannelKind, Part),
    /// The same for all of a tenant. Changing it needs `admin`.
    Tenant {
        /// As JSON.
        default: &'static str,
        /// From what a caller gave to what is stored.
        check: fn(Value) -> Result<Value>,
    },
    /// Set for a whole tenant too. Unless it reaches everyone, its key is a pattern.
    Prompt(Prompt, Reach),
}

#[derive(Debug)]
pub(super) enum Part {
    Enabled,
    Destination,
    Secret,
}

const fn channel(
    key: &'static str,
    kind: ChannelKind,
    part: Part,
    description: &'static str,
) -> Setting {
    Setting { key, description, source: Source::Channel(kind, part) }
}

const fn prompt(
    key: &'static str,
    prompt: Prompt,
    reach: Reach,
    description: &'static str,
) -> Setting {
    Setting { key, description, source: Source::Prompt(prompt, reach) }
}

pub(super) const SETTINGS: &[Setting] = &[
    channel("telegram.enabled", Telegram, Part::Enabled, "Whether you get Telegram messages."),
    channel("telegram.bot_token", Telegram, Part::Secret, "The token of the bot that sends them."),
    channel("telegram.chat_id", Telegram, Part::Destination, "The chat that they go to."),
    channel("slack.enabled", Slack, Part::Enabled, "Whether you get Slack messages."),
    channel("slack.webhook_url", Slack, Part::Secret, "The incoming webhook that they go to."),
    channel("email.enabled", Email, Part::Enabled, "Whether you get email."),
    channel("email.address", Email, Part::Destination, "The address that it goes to."),
    channel("webhook.enabled", Webhook, Part::Enabled, "Whether your own endpoint gets messages."),
    channel("webhook.url", Webhook, Part::Secret, "The endpoint's URL."),
    Setting {
        key: "retention.days",
        description: "Days that the organization keeps a run after it ends: 7 to 36500, or 0 to \
                      keep runs for ever. Older runs are deleted for good. Changing it needs the \
                      `admin` scope.",
        source: Source::Tenant { default: "0", check: retention_days },
    },
    Setting {
        key: PUBLIC_LINKS,
        description: "Whether anyone with an artifact's URL may see it. If false, only the \
                      organization's members may. Changing it needs the `admin` scope.",
        source: Source::Tenant { default: "true", check: boolean },
    },
    prompt(
        "mcp.systemPrompt",
        Prompt::System,
        Reach::Everyone,
        "The instructions that agents get when they connect. Changing any `mcp` key needs the `admin` scope.",
    ),
    prompt(
        "mcp.agent.<agent>.systemPrompt",
        Prompt::System,
        Reach::Agent,
        "The same, for one agent, such as claude, chatgpt, gemini or cursor.",
    ),
    prompt(
        "mcp.agent.<agent>.model.<model>.systemPrompt",
        Prompt::System,
        Reach::Model,
        "The same, for one model of one agent, in lowercase.",
    ),
    prompt(
        "mcp.systemReminder",
        Prompt::Reminder,
        Reach::Everyone,
        "The line that closes each step, unless the workflow has its own.",
    ),
    prompt(
        "mcp.agent.<agent>.systemReminder",
        Prompt::Reminder,
        Reach::Agent,
        "The same, for one agent.",
    ),
    prompt(
        "mcp.agent.<agent>.model.<model>.systemReminder",
        Prompt::Reminder,
        Reach::Model,
        "The same, for one model of one agent.",
    ),
];

impl Setting {
    pub(super) fn has_key(&self, key: &str) -> bool {
        match self.source {
            Source::Prompt(prompt, reach) => Prompt::of_key(key) == Some((prompt, reach)),
            _ => self.key == key,
        }
    }

    pub(super) fn is_pattern(&self) -> bool {
        matches!(self.source, Source::Prompt(_, Reach::Agent | Reach::Model))
    }

    pub(super) fn category(&self) -> &'static str {
        self.key.split_once('.').map_or(self.key, |(category, _)| category)
    }
}

/// What text holds, since the tool declares every value as a string.
fn scalar(value: Value) -> Value {
    value.as_str().and_then(|text| serde_json::from_str(text).ok()).unwrap_or(value)
}

fn boolean(value: Value) -> Result<Value> {
    Some(scalar(value))
        .filter(Value::is_boolean)
        .ok_or_else(|| Problem::invalid("`value` must be true or false."))
}

pub(super) fn prompt_text(prompt: Prompt, value: Value) -> Result<Value> {
    let limit = match prompt {
        Prompt::System => 30_000,
        Prompt::Reminder => 2_000,
    };
    let text = value.as_str().ok_or_else(|| Problem::invalid("`value` must be text."))?;
    Problem::check_length("value", text, limit)?;
    Ok(value)
}

fn retention_days(value: Value) -> Result<Value> {
    let days = scalar(value).as_f64().filter(|days| days.fract() == 0.0).map(|days| days as i64);
    match days {
        Some(days @ (0 | 7..=36_500)) => Ok(days.into()),
        _ => Err(Problem::invalid(
            "`value` must be a whole number of days from 7 to 36500, or 0 to keep runs for ever.",
        )),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_default_passes_its_own_check() {
        for setting in SETTINGS {
            if let Source::Tenant { default, check } = setting.source {
                assert_eq!(check(default.parse().unwrap()).unwrap().to_string(), default);
            }
        }
    }

    #[test]
    fn a_retention_is_stored_as_a_whole_number_of_at_least_a_week() {
        for given in [json!(30), json!(30.0), json!(" 30 ")] {
            assert_eq!(retention_days(given).unwrap().to_string(), "30");
        }
        for given in [json!(6), json!(-1), json!(7.5), json!(1e300), json!("30d"), json!(true)] {
            assert!(retention_days(given.clone()).is_err(), "{given}");
        }
    }
}
