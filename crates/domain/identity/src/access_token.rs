//! OAuth access tokens: JWTs as RFC 9068 has them.

use clew_protocol::{Code, Problem, Result, is_slug};
use jsonwebtoken::{Algorithm, DecodingKey, Validation, errors::ErrorKind};

use crate::{AccessClaims, Identity, proof::LEEWAY_SECONDS};

pub const ACCESS_TOKEN_ALGORITHM: Algorithm = Algorithm::ES256;
pub const ACCESS_TOKEN_TYPE: &str = "at+jwt";

impl Identity {
    /// The claims of an unexpired token that one of our keys signed, and that key's id.
    /// [`Principal::check_audience`](crate::Principal::check_audience) does the rest.
    pub async fn verify_access_token(&self, jwt: &str) -> Result<(AccessClaims, String)> {
        let header = jsonwebtoken::decode_header(jwt).map_err(|_| not_ours())?;
        let is_access_token = header.typ.as_deref() == Some(ACCESS_TOKEN_TYPE);
        let key_id = header.kid.filter(|id| is_access_token && is_slug(id)).ok_or_else(not_ours)?;
        let key = self.public_key(&key_id).await?;

        let mut rules = Validation::new(ACCESS_TOKEN_ALGORITHM);
        rules.leeway = LEEWAY_SECONDS;
        rules.validate_aud = false;
        match jsonwebtoken::decode(jwt, &key, &rules) {
            Ok(token) => Ok((token.claims, key_id)),
            Err(error) if *error.kind() == ErrorKind::ExpiredSignature => Err(expired()),
            Err(_) => Err(not_ours()),
        }
    }

    async fn public_key(&self, id: &str) -> Result<DecodingKey> {
        if let Some(key) = self.public_keys.get(id) {
            return Ok(key);
        }
        let jwk = self.store.signing_keys(Some(id)).await?.pop().ok_or_else(not_ours)?;
        let jwk = serde_json::from_str(&jwk).map_err(Problem::internal)?;
        let key = DecodingKey::from_jwk(&jwk).map_err(Problem::internal)?;
        self.public_keys.insert(id.into(), key.clone());
        Ok(key)
    }
}

pub(crate) fn expired() -> Problem {
    Problem::new(Code::Unauthenticated, "This access token has expired. Refresh it.")
}

fn not_ours() -> Problem {
    let message = "This is not a current access token of this server. Refresh it, or reconnect.";
    Problem::new(Code::Unauthenticated, message)
}
