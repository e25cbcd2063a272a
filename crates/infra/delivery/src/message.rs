//! What can be sent to a person. None of it has `Debug`, since a message may hold a PIN.

use std::{fmt, time::Duration};

use clew_protocol::ExecutionId;
use serde::Serialize;
use serde_json::Value;

use crate::SendError;

#[derive(Clone)]
pub struct Message {
    pub purpose: Purpose,
    /// A trigger's notice is about none.
    pub run: Option<ExecutionId>,
    /// In `format`, with whatever was substituted into it escaped.
    pub text: String,
    pub format: Format,
    /// Asks for no sound, where the service has the choice.
    pub silent: bool,
    pub attachment: Option<Attachment>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Purpose {
    Notification,
    Pin,
    Gate,
    Reminder,
    Trigger,
    Confirmation,
    Test,
}

impl fmt::Display for Purpose {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl Message {
    pub fn plain(purpose: Purpose, run: Option<ExecutionId>, text: String) -> Self {
        Self { purpose, run, text, format: Format::Plain, silent: false, attachment: None }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    Plain,
    Markdown,
    Html,
}

#[derive(Clone)]
pub struct Attachment {
    pub is_image: bool,
    pub base64: String,
    pub filename: String,
    pub mime_type: String,
}

/// A message in Telegram's own terms.
#[derive(Clone)]
pub struct TelegramMessage {
    /// Already escaped for `format`.
    pub text: String,
    /// `Markdown` is Telegram's legacy parse mode.
    pub format: Format,
    /// Another chat than the channel's own.
    pub chat_id: Option<String>,
    pub silent: bool,
    pub timeout: Option<Duration>,
    pub reply_markup: Option<Value>,
    /// It follows the text, as a message of its own.
    pub attachment: Option<Attachment>,
}

/// How one channel fared.
#[derive(Clone, Debug)]
pub struct Sent {
    /// `telegram`, `slack`, `email` or `webhook`.
    pub channel: &'static str,
    pub result: Result<(), SendError>,
}
