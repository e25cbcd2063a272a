//! Whether a delivery is its provider's. Nothing here parses the body.

use base64::{Engine, prelude::BASE64_STANDARD as BASE64};
use clew_protocol::{Problem, Provider, Result, Timestamp};
use hmac::{Hmac, KeyInit, Mac};
use http::HeaderMap;
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

const TOLERANCE_SECONDS: u64 = 5 * 60;
const MAX_SECRET_BYTES: usize = 1024;

#[derive(Clone, Copy)]
pub struct Delivery<'a> {
    pub provider: Provider,
    pub headers: &'a HeaderMap,
    pub body: &'a [u8],
}

/// It takes this to read a delivery as an event.
#[derive(Debug)]
pub struct Verified {
    /// The delivery's id, if the signature covers it.
    pub(crate) signed_id: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Forged {
    #[error("The delivery has no `{0}` header. Give the trigger's secret to its provider.")]
    Unsigned(&'static str),
    #[error("The signature does not match. Give the provider and the trigger the same secret.")]
    Mismatch,
    #[error(
        "The delivery's timestamp is missing, or too far from the server's time. Check both clocks."
    )]
    Stale,
}

/// Space at either end is no part of a secret.
pub fn check_secret(provider: Option<Provider>, secret: &str) -> Result<()> {
    let secret = secret.trim();
    let objection = if secret.is_empty() {
        "The secret is blank. Give the one that the provider has, or leave it out to keep the stored one."
    } else if secret.len() > MAX_SECRET_BYTES || secret.contains(char::is_control) {
        "The secret is not one line of at most 1,024 bytes. Give the one that the provider has."
    } else if provider == Some(Provider::Standard) && standard_key(secret).is_none() {
        "The secret is not base64. Give it as its sender shows it, starting with whsec_."
    } else {
        return Ok(());
    };
    Err(Problem::invalid(objection))
}

impl<'a> Delivery<'a> {
    /// Slack tries the certificate of a command's URL with a call that it does not sign.
    pub fn is_probe(&self) -> bool {
        let mut fields = self.body.split(|byte| *byte == b'&');
        self.provider == Provider::Slack
            && self.body.len() < 256
            && fields.any(|it| it == b"ssl_check=1")
    }

    /// Any of the secrets will do.
    pub fn verify(self, secrets: &[&str], now: Timestamp) -> Result<Verified, Forged> {
        let (name, has) = (signature_header(self.provider), |name| self.headers.contains_key(name));
        if !(has(name) || self.provider == Provider::Gitlab && has("webhook-signature")) {
            return Err(Forged::Unsigned(name));
        }
        let mut refusal = Forged::Mismatch;
        for secret in secrets {
            match self.verify_with(secret, now) {
                Ok(id) => return Ok(Verified { signed_id: id.map(Into::into) }),
                Err(Forged::Mismatch) => {}
                Err(other) => refusal = other,
            }
        }
        Err(refusal)
    }

    pub(crate) fn header(&self, name: &str) -> Option<&'a str> {
        self.headers.get(name)?.to_str().ok()
    }

    fn verify_with(&self, secret: &str, now: Timestamp) -> Result<Option<&'a str>, Forged> {
        let given = self.headers.get(signature_header(self.provider));
        let given = given.map(|value| value.as_bytes()).unwrap_or_default();
        let check_hex = |prefix: &str, preamble: &str| {
            let digits = given.strip_prefix(prefix.as_bytes());
            let signature = digits.and_then(|digits| hex::decode(digits).ok());
            self.check_mac(secret.as_bytes(), preamble, signature).map(|()| None)
        };
        match self.provider {
            Provider::Github | Provider::Jira => check_hex("sha256=", ""),
            Provider::Linear => check_hex("", ""),
            Provider::Slack => {
                let sent = self.header("X-Slack-Request-Timestamp").unwrap_or_default();
                check_hex("v0=", &format!("v0:{sent}:"))?;
                check_recent(sent, now).map(|()| None)
            }
            // Its secret token comes as it is. Digests are compared, so that no length shows.
            Provider::Gitlab if Sha256::digest(given)[..].ct_eq(&Sha256::digest(secret)).into() => {
                Ok(None)
            }
            Provider::Gitlab | Provider::Standard => self.verify_standard(secret, now).map(Some),
        }
    }

    fn verify_standard(&self, secret: &str, now: Timestamp) -> Result<&'a str, Forged> {
        let [id, sent, signatures] = ["webhook-id", "webhook-timestamp", "webhook-signature"]
            .map(|name| self.header(name).unwrap_or_default());
        let signatures =
            signatures.split(' ').filter_map(|it| BASE64.decode(it.strip_prefix("v1,")?).ok());
        let key = standard_key(secret).filter(|_| !id.is_empty()).ok_or(Forged::Mismatch)?;
        self.check_mac(&key, &format!("{id}.{sent}."), signatures)?;
        check_recent(sent, now).map(|()| id)
    }

    /// The body is hashed once, however many signatures there are.
    fn check_mac(
        &self,
        key: &[u8],
        preamble: &str,
        signatures: impl IntoIterator<Item = Vec<u8>>,
    ) -> Result<(), Forged> {
        let mac = Hmac::<Sha256>::new_from_slice(key).map_err(|_| Forged::Mismatch)?;
        let expected = mac.chain_update(preamble).chain_update(self.body).finalize().into_bytes();
        let matches = |signature: Vec<u8>| expected[..].ct_eq(&signature).into();
        if signatures.into_iter().any(matches) { Ok(()) } else { Err(Forged::Mismatch) }
    }
}

fn signature_header(provider: Provider) -> &'static str {
    match provider {
        Provider::Github => "X-Hub-Signature-256",
        Provider::Gitlab => "X-Gitlab-Token",
        Provider::Slack => "X-Slack-Signature",
        Provider::Linear => "Linear-Signature",
        Provider::Jira => "X-Hub-Signature",
        Provider::Standard => "webhook-signature",
    }
}

fn standard_key(secret: &str) -> Option<Vec<u8>> {
    let key = BASE64.decode(secret.strip_prefix("whsec_").unwrap_or(secret)).ok();
    key.filter(|key| !key.is_empty())
}

fn check_recent(seconds: &str, now: Timestamp) -> Result<(), Forged> {
    let is_near = |sent: i64| sent.abs_diff(now.epoch_millis() / 1000) <= TOLERANCE_SECONDS;
    if seconds.parse().is_ok_and(is_near) { Ok(()) } else { Err(Forged::Stale) }
}
