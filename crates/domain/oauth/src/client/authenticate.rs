//! How a client shows who it is, at the token and revocation endpoints.

use std::net::IpAddr;

use base64::{Engine, prelude::BASE64_STANDARD};
use clew_identity::Ticket;
use clew_store::{Grant, TenantTx};
use percent_encoding::percent_decode_str;

use super::assertion::{self, Assertion};
use crate::{
    AuthorizationServer, Fault, Params,
    error::{Result, spent},
};

/// What a request says about its client.
pub(crate) struct ClientProof {
    id: Option<String>,
    secret: Option<String>,
    assertion: Option<String>,
}

/// The grant's own client.
pub(crate) struct Caller {
    pub(crate) address: Option<IpAddr>,
    assertion: Option<Assertion>,
}

impl ClientProof {
    /// A secret may come in the header, in the form, or alike in both.
    pub(crate) fn read(params: &Params, authorization: Option<&str>) -> Result<Self> {
        let (basic_id, basic_secret) = authorization.map(basic).transpose()?.unwrap_or_default();
        let assertion = params.get("client_assertion")?;
        if assertion.is_some() && params.get("client_assertion_type")? != Some(assertion::TYPE) {
            let reason = format!("`client_assertion_type` must be {}.", assertion::TYPE);
            return Err(Fault::InvalidClient.because(reason));
        }
        let id = either(basic_id, params.get("client_id")?)?;
        Ok(Self {
            id: id.or_else(|| assertion.and_then(assertion::claimed_client)),
            secret: either(basic_secret, params.get("client_secret")?)?,
            assertion: assertion.map(Into::into),
        })
    }
}

impl AuthorizationServer {
    /// A public client need not name itself, since the grant does.
    pub(crate) async fn authenticate(
        &self,
        proof: ClientProof,
        grant: Option<&Grant>,
        address: Option<IpAddr>,
    ) -> Result<Caller> {
        let granted_to = grant.map(|grant| grant.client_id.as_str());
        let id = proof.id.as_deref().or(granted_to).ok_or_else(spent)?;
        let client = self.client(id, address).await?;
        let assertion = match (&proof.assertion, &client.keys) {
            (Some(jwt), Some(keys)) => Some(self.check_assertion(jwt, id, keys, address).await?),
            _ => None,
        };
        let secret_hash =
            proof.secret.as_deref().and_then(Ticket::parse).map(|secret| secret.hash());
        let has_secret = secret_hash.is_some_and(|hash| client.secret_hash == Some(hash.into()));
        if !(client.is_public || has_secret || assertion.is_some()) {
            let reason = "The client's secret or assertion is missing or wrong.";
            return Err(Fault::InvalidClient.because(reason));
        }
        if granted_to.is_some_and(|granted_to| granted_to != id) {
            return Err(Fault::InvalidGrant.because("This was issued to another client."));
        }
        Ok(Caller { address, assertion })
    }
}

impl Caller {
    /// In the request's own transaction, so that a refused request leaves the assertion unused.
    pub(crate) async fn spend_assertion(&self, tenant: &mut TenantTx) -> Result<()> {
        match &self.assertion {
            Some(Assertion { key_hash: Some(key), lasts })
                if !tenant.use_once(key, *lasts).await? =>
            {
                Err(Fault::InvalidClient.because("This assertion was used before. Make another."))
            }
            _ => Ok(()),
        }
    }
}

/// The id and the secret of a `Basic` header. Any other scheme is not meant for this endpoint.
fn basic(header: &str) -> Result<(Option<String>, Option<String>)> {
    let encoded = header.split_once(' ').filter(|(scheme, _)| scheme.eq_ignore_ascii_case("basic"));
    let Some((_, encoded)) = encoded else { return Ok((None, None)) };
    let decoded = BASE64_STANDARD.decode(encoded.trim()).unwrap_or_default();
    // From the right, since a client whose id is a URL may not have escaped its colon.
    let parts = str::from_utf8(&decoded).ok().and_then(|text| text.rsplit_once(':'));
    let (id, secret) = parts
        .ok_or_else(|| Fault::InvalidClient.because("The Basic credentials are malformed."))?;
    let part = |text: &str| {
        (!text.is_empty()).then(|| percent_decode_str(text).decode_utf8_lossy().into_owned())
    };
    Ok((part(id), part(secret)))
}

fn either(header: Option<String>, form: Option<&str>) -> Result<Option<String>> {
    match (header, form) {
        (Some(header), Some(form)) if header != form => {
            Err(Fault::InvalidRequest
                .because("The header and the form name different credentials."))
        }
        (header, form) => Ok(header.or(form.map(Into::into))),
    }
}
