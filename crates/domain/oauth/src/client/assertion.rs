//! `private_key_jwt`: a client proves itself with a JWT that it signed (RFC 7523).

use std::{net::IpAddr, time::Duration};

use clew_runtime::offload;
use jsonwebtoken::{Algorithm::EdDSA, DecodingKey, Header, Validation, jwk::Jwk};
use serde::Deserialize;
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::known::Keys;
use crate::{
    AuthorizationServer, Fault, OAuthError, error::Result, metadata::ASSERTION_ALGORITHMS, path,
};

pub(super) const TYPE: &str = "urn:ietf:params:oauth:client-assertion-type:jwt-bearer";
const CLOCK_SKEW_SECONDS: u64 = 60;
const MAX_LIFETIME_SECONDS: u64 = 24 * 60 * 60;
const MAX_KEYS_TRIED: usize = 8;

/// One that holds.
pub(super) struct Assertion {
    /// What it is remembered by, if it has a `jti`.
    pub(super) key_hash: Option<[u8; 32]>,
    pub(super) lasts: Duration,
}

#[derive(Deserialize)]
struct Claims {
    sub: String,
    exp: f64,
    jti: Option<String>,
}

/// Unverified: it only says whose keys to try.
pub(super) fn claimed_client(jwt: &str) -> Option<String> {
    jsonwebtoken::dangerous::insecure_decode::<Claims>(jwt).ok().map(|token| token.claims.sub)
}

impl AuthorizationServer {
    pub(super) async fn check_assertion(
        &self,
        jwt: &str,
        client: &str,
        keys: &Keys,
        address: Option<IpAddr>,
    ) -> Result<Assertion> {
        let header = jsonwebtoken::decode_header(jwt).ok();
        let header = header.filter(|header| ASSERTION_ALGORITHMS.contains(&header.alg));
        let header = header.ok_or_else(|| unfit("it is not signed with a listed algorithm"))?;
        let candidates = self.keys_for(&header, keys, address).await?;

        let mut rules = Validation::new(header.alg);
        rules.set_required_spec_claims(&["iss", "sub", "aud", "exp"]);
        rules.set_issuer(&[client]);
        rules.set_audience(&["", "/", path::TOKEN, path::REVOKE].map(|path| self.endpoint(path)));
        rules.sub = Some(client.into());
        rules.validate_nbf = true;
        rules.leeway = CLOCK_SKEW_SECONDS;
        let jwt = jwt.to_owned();
        let verify = move || {
            candidates.iter().find_map(|key| jsonwebtoken::decode::<Claims>(&jwt, key, &rules).ok())
        };
        let verified = offload(verify).await?;
        let Claims { exp, jti, .. } =
            verified.ok_or_else(|| unfit("its signature, iss, sub, aud or exp is wrong"))?.claims;

        let lasts = (exp as u64).saturating_sub(jsonwebtoken::get_current_timestamp());
        if lasts > MAX_LIFETIME_SECONDS {
            return Err(unfit("it lasts longer than a day"));
        }
        Ok(Assertion {
            key_hash: jti.map(|jti| Sha256::digest(format!("assertions\n{client}\n{jti}")).into()),
            lasts: Duration::from_secs(lasts + 2 * CLOCK_SKEW_SECONDS),
        })
    }

    async fn keys_for(
        &self,
        header: &Header,
        keys: &Keys,
        address: Option<IpAddr>,
    ) -> Result<Vec<DecodingKey>> {
        let url = match keys {
            Keys::Inline(set) => return Ok(fitting(header, set)),
            Keys::At(url) => url,
        };
        let known = fitting(header, &self.documents.fetch(url, address).await?);
        if !known.is_empty() {
            return Ok(known);
        }
        // The client may have rotated its keys.
        self.documents.forget(url);
        Ok(fitting(header, &self.documents.fetch(url, address).await?))
    }
}

/// Keys of kinds unknown here are passed over, as RFC 7517 asks.
fn fitting(header: &Header, set: &Value) -> Vec<DecodingKey> {
    let listed = set.get("keys").and_then(Value::as_array).into_iter().flatten();
    listed
        .filter_map(|jwk| Jwk::deserialize(jwk).ok())
        .filter(|jwk| {
            header.kid.as_ref().zip(jwk.common.key_id.as_ref()).is_none_or(|(a, b)| a == b)
        })
        .filter_map(|jwk| DecodingKey::from_jwk(&jwk).ok())
        .filter(|key| key.family() == header.alg.family())
        // The verifier slices an Ed25519 key without checking its length.
        .filter(|key| header.alg != EdDSA || key.try_get_as_bytes().is_ok_and(|x| x.len() == 32))
        .take(MAX_KEYS_TRIED)
        .collect()
}

fn unfit(reason: &str) -> OAuthError {
    Fault::InvalidClient.because(format!("The client's assertion is refused: {reason}."))
}
