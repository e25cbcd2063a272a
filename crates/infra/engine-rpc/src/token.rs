//! The secret by which an engine knows a gateway.

use anyhow::{Context, Result, ensure};
use clew_runtime::Settings;
use hyper::header::HeaderValue;
use sha2::{Digest, Sha256};
use subtle::{Choice, ConstantTimeEq};

const MIN_LENGTH: usize = 16;

/// The first of the setting's tokens is sent, and all are accepted, so that one can be replaced
/// while the services run.
pub(crate) struct ServiceToken {
    pub(crate) sent: HeaderValue,
    /// Digests are all of one length, so comparing them does not give away a token's.
    accepted: Vec<[u8; 32]>,
}

impl ServiceToken {
    pub(crate) fn of(settings: &Settings) -> Result<Self> {
        let list = settings.service_token.as_ref().context(
            "CLEW_SERVICE_TOKEN is not set; give gateways and engines the same secret, such as \
             the output of `openssl rand -hex 32`",
        )?;
        let headers = list.expose().split(',').map(header).collect::<Result<Vec<_>>>()?;
        let accepted = headers.iter().map(digest).collect();
        Ok(Self { sent: headers.into_iter().next().context("no token")?, accepted })
    }

    pub(crate) fn accepts(&self, authorization: &HeaderValue) -> bool {
        let offered = digest(authorization);
        let matches = self.accepted.iter().map(|known| known.ct_eq(&offered));
        matches.fold(Choice::from(0), |any, this| any | this).into()
    }
}

fn header(token: &str) -> Result<HeaderValue> {
    let token = token.trim();
    ensure!(
        token.len() >= MIN_LENGTH && token.bytes().all(|byte| byte.is_ascii_graphic()),
        "CLEW_SERVICE_TOKEN is not valid: each token must be at least {MIN_LENGTH} ASCII \
         characters long, without spaces",
    );
    let mut header = HeaderValue::try_from(format!("Bearer {token}"))?;
    header.set_sensitive(true);
    Ok(header)
}

fn digest(header: &HeaderValue) -> [u8; 32] {
    Sha256::digest(header).into()
}
