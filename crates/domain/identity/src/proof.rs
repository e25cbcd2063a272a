//! How a caller has shown who they are.

use std::sync::Arc;

use clew_protocol::{RunAccess, TenantId, TokenId, UserId};
use serde::{Deserialize, Serialize};

use crate::secret::SecretHash;

/// What a principal showed.
#[derive(Clone, Debug)]
pub(crate) enum Proof {
    Bearer(Bearer),
    Claim(SecretHash, Arc<RunAccess>),
    SignIn,
}

#[derive(Clone, Debug)]
pub(crate) struct Bearer {
    pub(crate) hash: SecretHash,
    /// `None` for an API token.
    pub(crate) signed: Option<Arc<Signed>>,
}

#[derive(Debug)]
pub(crate) struct Signed {
    pub(crate) claims: AccessClaims,
    pub(crate) key_id: String,
}

impl Bearer {
    #[cfg(test)]
    pub(crate) fn api_token(text: &str) -> Self {
        Self { hash: SecretHash::of(text), signed: None }
    }

    pub(crate) fn claims(&self) -> Option<&AccessClaims> {
        self.signed.as_ref().map(|signed| &signed.claims)
    }

    pub(crate) fn has_expired(&self) -> bool {
        self.claims().is_some_and(AccessClaims::have_expired)
    }
}

/// A client counts `expires_in` from when the answer arrives. Some start over in the browser if a
/// token that they think current is refused, so it is honoured a moment longer.
pub(crate) const LEEWAY_SECONDS: u64 = 5;

#[derive(Debug, Serialize, Deserialize)]
pub struct AccessClaims {
    pub iss: String,
    pub sub: UserId,
    pub aud: Vec<String>,
    pub exp: u64,
    pub iat: u64,
    pub jti: String,
    pub client_id: String,
    pub scope: String,
    pub tenant: TenantId,
    /// The token works only while this grant does.
    pub grant: TokenId,
}

impl AccessClaims {
    pub(crate) fn have_expired(&self) -> bool {
        self.exp.saturating_add(LEEWAY_SECONDS) < jsonwebtoken::get_current_timestamp()
    }
}
