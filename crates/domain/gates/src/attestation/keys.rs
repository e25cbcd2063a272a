//! An issuer's signing keys, found by OpenID Connect discovery.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use clew_delivery::Courier;
use clew_protocol::{Code, Problem, Result};
use clew_runtime::{Cache, Expiry};
use jsonwebtoken::{DecodingKey, jwk::Jwk};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;

/// How long a key that its issuer has withdrawn may still be believed.
const LIFETIME: Duration = Duration::from_secs(10 * 60);
/// Tokens with made-up key ids must not make us flood the issuer.
const REFETCH_AFTER: Duration = Duration::from_secs(10);
const MAX_ISSUERS: usize = 1_000;

#[derive(Clone)]
pub(crate) struct KeySets(Cache<String, Arc<KeySet>>);

pub(crate) struct KeySet {
    /// As JSON, since a set may hold keys of kinds that we cannot read.
    keys: Vec<Value>,
    fetched_at: Instant,
}

#[derive(Deserialize)]
struct Discovery {
    issuer: String,
    jwks_uri: String,
}

#[derive(Deserialize)]
struct Published {
    keys: Vec<Value>,
}

impl KeySet {
    fn find(&self, id: &str) -> Option<DecodingKey> {
        let key = self.keys.iter().find(|key| key.get("kid").is_some_and(|kid| kid == id))?;
        DecodingKey::from_jwk(&Jwk::deserialize(key).ok()?).ok()
    }
}

impl KeySets {
    pub(crate) fn new() -> Self {
        Self(Cache::new(MAX_ISSUERS, Expiry::AfterWrite(LIFETIME)))
    }

    pub(super) async fn key(
        &self,
        courier: &Courier,
        issuer: &str,
        id: &str,
    ) -> Result<Option<DecodingKey>> {
        if let Some(set) = self.0.get(issuer) {
            let key = set.find(id);
            if key.is_some() || set.fetched_at.elapsed() < REFETCH_AFTER {
                return Ok(key);
            }
        }
        Ok(self.fetch(courier, issuer).await?.find(id))
    }

    pub(crate) async fn fetch(&self, courier: &Courier, issuer: &str) -> Result<Arc<KeySet>> {
        let discovery: Discovery =
            fetch(courier, &format!("{issuer}/.well-known/openid-configuration")).await?;
        if discovery.issuer != issuer {
            return Err(unreadable("It calls itself by another URL than the one that is trusted."));
        }
        let Published { keys } = fetch(courier, &discovery.jwks_uri).await?;
        let is_empty = keys.is_empty();
        let set = Arc::new(KeySet { keys, fetched_at: Instant::now() });
        self.0.insert(issuer.into(), Arc::clone(&set));
        if is_empty { Err(unreadable("It publishes none.")) } else { Ok(set) }
    }
}

async fn fetch<T: DeserializeOwned>(courier: &Courier, url: &str) -> Result<T> {
    let url = courier.check_secure_url(url).map_err(unreadable)?;
    let request = http::Request::get(url.as_str()).body(Vec::new()).map_err(unreadable)?;
    let answer = courier.fetch(request).await.map_err(unreadable)?;
    if !answer.status().is_success() {
        return Err(unreadable(format_args!("It answered HTTP {}.", answer.status().as_u16())));
    }
    serde_json::from_slice(answer.body()).map_err(|_| unreadable("Its answer is not an issuer's."))
}

fn unreadable(why: impl std::fmt::Display) -> Problem {
    Problem::new(Code::DeliveryFailed, format!("The issuer's keys cannot be read. {why}"))
}
