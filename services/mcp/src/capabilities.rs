//! What a client has said that it can do.
//!
//! A modern client says so in each request. A legacy one says so once, and no replica remembers.
//! So one that can open a URL is given a session id which tells that, and nothing else.

use axum::http::{HeaderMap, HeaderName};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::value::RawValue;
use uuid::Uuid;

use crate::{
    reply::{EVENTS, accepts},
    request::{Message, RpcRequest},
};

pub(crate) const TASKS: &str = "io.modelcontextprotocol/tasks";

const SESSION_ID: HeaderName = HeaderName::from_static("mcp-session-id");
const OPENS_URLS: &str = "url.";

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Capabilities {
    /// URL elicitation.
    pub(crate) opens_urls: bool,
    pub(crate) has_tasks: bool,
}

#[derive(Deserialize)]
struct Declared {
    elicitation: Option<Elicitation>,
    extensions: Option<Extensions>,
}

#[derive(Deserialize)]
struct Elicitation {
    url: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct Extensions {
    #[serde(rename = "io.modelcontextprotocol/tasks")]
    tasks: Option<IgnoredAny>,
}

impl Capabilities {
    /// What cannot be read declares nothing.
    pub(crate) fn read(declared: &RawValue) -> Self {
        let known = |Declared { elicitation, extensions }| Self {
            opens_urls: elicitation.is_some_and(|it| it.url.is_some()),
            has_tasks: extensions.is_some_and(|it| it.tasks.is_some()),
        };
        serde_json::from_str(declared.get()).map(known).unwrap_or_default()
    }

    pub(crate) fn of_session(headers: &HeaderMap) -> Self {
        let id = headers.get(SESSION_ID).map(|id| id.as_bytes()).unwrap_or_default();
        // It can be asked only on a stream.
        let opens_urls = id.starts_with(OPENS_URLS.as_bytes()) && accepts(headers, EVENTS);
        Self { opens_urls, has_tasks: false }
    }
}

/// The header for the answer to `message`, if that is the `initialize` of such a client.
pub(crate) fn session_for(message: &Message) -> Option<(HeaderName, String)> {
    let Message::Request { request, .. } = message else { return None };
    let RpcRequest { method, capabilities, .. } = &**request;
    (method == "initialize" && capabilities.opens_urls)
        .then(|| (SESSION_ID, format!("{OPENS_URLS}{}", Uuid::new_v4().simple())))
}
