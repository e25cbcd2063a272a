//! Requests signed as the Standard Webhooks specification has it.

use base64::{Engine, prelude::BASE64_STANDARD};
use clew_protocol::{Result, Timestamp};
use clew_runtime::Sensitive;
use hmac::{Hmac, KeyInit, Mac};
use serde::Serialize;
use serde_json::{Value, json};
use sha2::Sha256;
use url::Url;
use uuid::Uuid;

use crate::{
    SendError,
    error::MISCONFIGURED,
    outbound::{Outbound, Post},
};

const PREFIX: &str = "whsec_";

/// `whsec_` and the key in base64. Its `Debug` hides it.
#[derive(Clone, Debug)]
pub struct SigningSecret(Sensitive);

impl SigningSecret {
    pub fn generate() -> Self {
        Self(format!("{PREFIX}{}", BASE64_STANDARD.encode(rand::random::<[u8; 32]>())).into())
    }

    pub fn expose(&self) -> &str {
        self.0.expose()
    }

    fn sign(&self, id: &str, timestamp: i64, body: &[u8]) -> Option<String> {
        let key = BASE64_STANDARD.decode(self.expose().strip_prefix(PREFIX)?).ok()?;
        let mut mac = Hmac::<Sha256>::new_from_slice(&key).ok()?;
        mac.update(format!("{id}.{timestamp}.").as_bytes());
        mac.update(body);
        Some(format!("v1,{}", BASE64_STANDARD.encode(mac.finalize().into_bytes())))
    }
}

/// A receiver of signed requests. Its URL is kept as a secret too, since many carry a token.
pub(crate) struct Endpoint {
    pub(crate) url: Url,
    pub(crate) secret: SigningSecret,
}

pub(crate) struct Event<T> {
    /// The same in every try, so that a receiver can drop duplicates.
    pub(crate) id: Uuid,
    pub(crate) kind: T,
    pub(crate) at: Timestamp,
    pub(crate) data: Value,
}

impl Endpoint {
    /// An endpoint with a new secret.
    pub(crate) fn create(outbound: &Outbound, url: &str) -> Result<Self> {
        Ok(Self { url: outbound.check_url(url)?, secret: SigningSecret::generate() })
    }

    /// The part of the URL that may be shown.
    pub(crate) fn origin(&self) -> String {
        self.url.origin().ascii_serialization()
    }

    pub(crate) fn to_stored(&self) -> Sensitive {
        format!("{} {}", self.secret.expose(), self.url).into()
    }

    pub(crate) fn from_stored(stored: &Sensitive) -> Result<Self, SendError> {
        let (secret, url) = stored.expose().split_once(' ').ok_or_else(damaged)?;
        let secret = SigningSecret(secret.to_owned().into());
        Ok(Self { url: url.parse().map_err(|_| damaged())?, secret })
    }

    pub(crate) fn sign(&self, event: Event<impl Serialize>) -> Result<Post, SendError> {
        let body = json!({"type": event.kind, "timestamp": event.at, "data": event.data});
        let mut post = Post::json(&body);
        let (id, now) = (event.id.to_string(), Timestamp::now().epoch_millis() / 1000);
        let signature = self.secret.sign(&id, now, &post.body).ok_or_else(damaged)?;
        post.headers.extend([
            ("webhook-id", id),
            ("webhook-timestamp", now.to_string()),
            ("webhook-signature", signature),
        ]);
        Ok(post)
    }
}

fn damaged() -> SendError {
    SendError::new(MISCONFIGURED, "The stored webhook is damaged. It must be set up again.")
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The vector that the specification's reference libraries test with.
    #[test]
    fn a_signature_matches_the_reference() {
        let secret = SigningSecret("whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw".to_owned().into());
        let signature =
            secret.sign("msg_p5jXN8AQM9LWM0D4loKWxJek", 1_614_265_330, br#"{"test": 2432232314}"#);
        assert_eq!(signature.unwrap(), "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE=");
    }
}
