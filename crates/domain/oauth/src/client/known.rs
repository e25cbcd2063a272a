//! A client, as its metadata describes it.

use clew_protocol::excerpt;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use url::Url;

use crate::redirect::RedirectUri;

const NONE: &str = "none";

pub(super) const SECRET_BASIC: &str = "client_secret_basic";

pub(super) const SECRET_POST: &str = "client_secret_post";

pub(super) const PRIVATE_KEY_JWT: &str = "private_key_jwt";

pub(crate) const AUTH_METHODS: &[&str] = &[NONE, SECRET_BASIC, SECRET_POST, PRIVATE_KEY_JWT];

pub(crate) const GRANT_TYPES: &[&str] = &["authorization_code", "refresh_token"];

const MAX_NAME_CHARS: usize = 80;

/// The part of RFC 7591's metadata that matters here. Clients send `null` for what they lack.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Metadata {
    #[serde(skip_serializing)]
    pub(super) client_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) client_name: Option<String>,
    pub(super) redirect_uris: Option<Vec<String>>,
    pub(crate) token_endpoint_auth_method: Option<String>,
    #[serde(skip_serializing)]
    pub(super) token_endpoint_auth_methods_supported: Option<Vec<String>>,
    pub(super) grant_types: Option<Vec<String>>,
    pub(super) response_types: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) scope: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) jwks: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) jwks_uri: Option<String>,
}

pub(crate) struct Client {
    pub(crate) id: String,
    pub(crate) name: String,
    pub(crate) redirect_uris: Vec<RedirectUri>,
    /// It may come with no proof of who it is.
    pub(crate) is_public: bool,
    pub(super) secret_hash: Option<Vec<u8>>,
    pub(crate) keys: Option<Keys>,
}

pub(crate) enum Keys {
    Inline(Value),
    At(String),
}

impl Client {
    pub(crate) fn new(id: &str, metadata: Metadata, secret_hash: Option<Vec<u8>>) -> Self {
        let preferred = metadata.token_endpoint_auth_method.as_deref().unwrap_or(NONE);
        let others = metadata.token_endpoint_auth_methods_supported.unwrap_or_default();
        let offers = |method| preferred == method || others.iter().any(|other| other == method);
        let keys = metadata.jwks.map(Keys::Inline).or(metadata.jwks_uri.map(Keys::At));
        let uris = metadata.redirect_uris.unwrap_or_default();
        Self {
            id: id.into(),
            name: display_name(&metadata.client_name.unwrap_or_default()),
            redirect_uris: uris.iter().filter_map(|uri| RedirectUri::parse(uri)).collect(),
            is_public: secret_hash.is_none() && offers(NONE),
            keys: keys.filter(|_| offers(PRIVATE_KEY_JWT)),
            secret_hash,
        }
    }

    pub(crate) fn publisher(&self) -> Option<String> {
        Url::parse(&self.id).ok()?.host_str().map(Into::into)
    }
}

/// One short line, with nothing that would hide or reorder the words around it.
fn display_name(name: &str) -> String {
    let is_hidden = |c: char| {
        c.is_control()
            || matches!(c, '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{2069}')
    };
    match name.replace(is_hidden, " ").trim() {
        "" => "An unnamed application".into(),
        name => excerpt(name, MAX_NAME_CHARS).into(),
    }
}
