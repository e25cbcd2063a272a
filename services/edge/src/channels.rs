//! A channel as the REST API and the console both name and describe one.

use clew_delivery::{ChannelKind, Setup};
use clew_protocol::{Code, Problem, Result};
use serde_json::Value;

use crate::json::typed;

pub fn kind_named(name: &str) -> Result<ChannelKind> {
    typed("", name).map_err(|_| {
        Problem::new(Code::NotFound, "The channels are telegram, slack, email and webhook.")
    })
}

pub fn setup(kind: ChannelKind, fields: &Value) -> Result<Setup> {
    Ok(match kind {
        ChannelKind::Telegram => Setup::Telegram(typed("", fields)?),
        ChannelKind::Slack => Setup::Slack(typed("", fields)?),
        ChannelKind::Email => Setup::Email(typed("", fields)?),
        ChannelKind::Webhook => Setup::Webhook(typed("", fields)?),
    })
}
