//! What has happened, as read from a delivery or from a schedule.

use std::borrow::Cow;

use clew_json::{Bounds, Json, Node, ReadError, mend_surrogates};
use clew_protocol::{Provider, Timestamp, excerpt};
use clew_workflow::limits::MAX_JSON_DEPTH;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use url::form_urlencoded;

use crate::{Delivery, Forged, Schedule, Verified, sender::Sender};

/// Linear's own advice. Its timestamp is in the body.
const LINEAR_TOLERANCE_MILLIS: u128 = 60_000;
const MAX_LABEL_CHARS: usize = 100;

#[derive(Debug)]
pub struct Event {
    /// The same however often it is delivered, and made only of what the signature covers.
    pub identity: [u8; 32],
    pub(crate) provider: Option<Provider>,
    pub(crate) kind: Option<String>,
    pub(crate) payload: Json,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Unreadable {
    Forged(Forged),
    /// It is the provider's, and holds no event.
    Malformed {
        identity: [u8; 32],
        reason: String,
    },
}

impl Delivery<'_> {
    /// The provider's id for it, which its log of deliveries shows.
    pub fn id(&self) -> Option<String> {
        let name = match self.provider {
            Provider::Github => "X-GitHub-Delivery",
            Provider::Gitlab => "Idempotency-Key",
            Provider::Linear => "Linear-Delivery",
            Provider::Jira => "X-Atlassian-Webhook-Identifier",
            Provider::Slack | Provider::Standard => "webhook-id",
        };
        let id = self.header(name)?;
        Some(excerpt(id, MAX_LABEL_CHARS).into())
    }

    /// Slack shows the answer to a command to whoever typed it.
    pub fn is_command(&self) -> bool {
        self.provider == Provider::Slack && self.is_form()
    }

    /// By the body, since no signature covers `Content-Type`.
    fn is_form(&self) -> bool {
        matches!(self.provider, Provider::Github | Provider::Slack)
            && self.body.first().is_some_and(u8::is_ascii_alphabetic)
    }

    fn json(&self) -> Cow<'_, [u8]> {
        let body = self.body;
        let fields = || form_urlencoded::parse(body);
        if !self.is_form() {
            body.into()
        } else if let Some((_, json)) = fields().find(|(name, _)| name == "payload") {
            json.into_owned().into_bytes().into()
        } else if self.is_command() {
            Json::object(fields().map(|(name, text)| (name, Json::from(&*text)))).to_bytes().into()
        } else {
            body.into()
        }
    }

    pub fn event(&self, verified: &Verified, now: Timestamp) -> Result<Event, Unreadable> {
        let (provider, json) = (self.provider, self.json());
        let identity = |own: Option<&[u8]>| {
            Sha256::digest(
                verified.signed_id.as_deref().map(str::as_bytes).or(own).unwrap_or(&json),
            )
            .into()
        };
        let payload = parse(&json)
            .map_err(|reason| Unreadable::Malformed { identity: identity(None), reason })?;
        let identity = match provider {
            Provider::Slack => identity(text(payload.node(), "event_id").map(str::as_bytes)),
            Provider::Linear => {
                let sent = payload.get("webhookTimestamp").and_then(|it| it.as_number()?.as_i128());
                let age = sent.map(|sent| sent.abs_diff(now.epoch_millis().into()));
                if age.is_none_or(|age| age > LINEAR_TOLERANCE_MILLIS) {
                    return Err(Unreadable::Forged(Forged::Stale));
                }
                // A retry has a later one.
                identity(Some(&without(&payload, "webhookTimestamp").to_bytes()))
            }
            _ => identity(None),
        };
        let kind = self.header("X-GitHub-Event").filter(|_| provider == Provider::Github);
        Ok(Event { identity, ..Event::pasted(provider, payload, kind) })
    }
}

fn parse(json: &[u8]) -> Result<Json, String> {
    let mended = str::from_utf8(json).map(mend_surrogates);
    let mut parser =
        serde_json::Deserializer::from_slice(mended.as_deref().map_or(json, str::as_bytes));
    let bounds = Bounds { depth: MAX_JSON_DEPTH, values: usize::MAX };
    let not_json = |error: serde_json::Error| {
        format!("The body is not JSON, at line {}, column {}.", error.line(), error.column())
    };
    match Json::read(&mut parser, json.len(), bounds) {
        Ok(payload) => parser.end().map(|()| payload).map_err(not_json),
        Err(ReadError::Malformed(error)) => Err(not_json(error)),
        Err(_) => Err(format!("The body nests deeper than the limit of {MAX_JSON_DEPTH} levels.")),
    }
}

fn without(object: &Json, key: &str) -> Json {
    Json::object(object.node().fields().filter(|(name, _)| *name != key))
}

/// The value at a path with dots, unless it is null.
pub(crate) fn at<'a>(value: Node<'a>, path: &str) -> Option<Node<'a>> {
    path.split('.').try_fold(value, Node::get).filter(|found| !found.is_null())
}

pub(crate) fn text<'a>(value: Node<'a>, path: &str) -> Option<&'a str> {
    at(value, path)?.as_str()
}

impl Event {
    /// One that no delivery has brought. `kind` is in place of what its body says.
    pub fn pasted(provider: Provider, payload: Json, kind: Option<&str>) -> Self {
        let paths: &[_] = match provider {
            Provider::Github => &[],
            Provider::Gitlab => &["object_kind"],
            Provider::Slack => &["event.type", "type", "command"],
            Provider::Jira => &["webhookEvent"],
            Provider::Linear | Provider::Standard => &["type"],
        };
        let kind = kind.or_else(|| paths.iter().find_map(|path| text(payload.node(), path)));
        let kind = kind.map(Into::into);
        let payload = match provider {
            // It is a credential of the app's.
            Provider::Slack if payload.get("token").is_some() => without(&payload, "token"),
            _ => payload,
        };
        Self { identity: [0; 32], provider: Some(provider), kind, payload }
    }

    pub fn due(schedule: &Schedule, time: Timestamp) -> Self {
        Self {
            identity: Sha256::digest(time.to_string()).into(),
            provider: None,
            kind: Some("schedule".into()),
            payload: schedule.payload(time).into(),
        }
    }

    /// The answer that the provider wants, if it only tries the URL.
    pub fn handshake(&self) -> Option<Value> {
        let (payload, kind) = (self.payload.node(), self.kind.as_deref());
        match self.provider? {
            Provider::Github if kind == Some("ping") || at(payload, "zen").is_some() => {
                Some(json!({}))
            }
            Provider::Slack if kind == Some("url_verification") => {
                Some(json!({"challenge": text(payload, "challenge")}))
            }
            _ => None,
        }
    }

    pub(crate) fn sender(&self) -> Sender<'_> {
        self.provider.map(|it| Sender::of(it, self.payload.node())).unwrap_or_default()
    }

    /// Its kind and its sender, as in "issues.labeled by octocat". A schedule's has none.
    pub fn label(&self) -> Option<String> {
        self.provider?;
        let actions = ["action", "object_attributes.action"];
        let action = actions.into_iter().find_map(|path| text(self.payload.node(), path));
        let what: Vec<_> = self.kind.as_deref().into_iter().chain(action).collect();
        let what = if what.is_empty() { "event".into() } else { what.join(".") };
        let who = self.sender().name().map(|name| format!(" by {name}")).unwrap_or_default();
        Some(format!("{}{who}", excerpt(&what, MAX_LABEL_CHARS)))
    }
}
