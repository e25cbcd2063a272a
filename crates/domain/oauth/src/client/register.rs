//! Dynamic registration (RFC 7591).

use std::net::IpAddr;

use clew_identity::{Limit, Throttle, Ticket};
use clew_protocol::{Problem, excerpt};
use clew_store::ClientRow;
use serde::Serialize;
use uuid::Uuid;

use super::{
    AUTH_METHODS, GRANT_TYPES,
    known::{Metadata, PRIVATE_KEY_JWT, SECRET_BASIC, SECRET_POST},
};
use crate::{AuthorizationServer, Fault, error::Result, redirect::RedirectUri};

const FROM_ADDRESS: Limit = Limit { what: "registrations from here", tries: 60, minutes: 1 };
const MAX_REDIRECT_URIS: usize = 50;

#[derive(Serialize)]
struct Registration {
    client_id: Uuid,
    client_id_issued_at: u64,
    #[serde(flatten)]
    secret: Option<ClientSecret>,
    #[serde(flatten)]
    metadata: Metadata,
}

#[derive(Serialize)]
struct ClientSecret {
    client_secret: String,
    /// 0 is never.
    client_secret_expires_at: u64,
}

impl AuthorizationServer {
    pub async fn register(
        &self,
        body: &str,
        address: Option<IpAddr>,
    ) -> Result<impl Serialize + use<>> {
        let metadata = serde_json::from_str(body).map_err(|error| {
            Fault::InvalidClientMetadata.because(format!("The metadata is not valid: {error}."))
        })?;
        let metadata = settled(metadata)?;
        self.throttle.pace(FROM_ADDRESS, Throttle::network_of(address)).await?;

        let method = metadata.token_endpoint_auth_method.as_deref();
        let secret = matches!(method, Some(SECRET_BASIC | SECRET_POST)).then(Ticket::generate);
        let client_id = Uuid::new_v4();
        let row = ClientRow {
            secret_hash: secret.as_ref().map(|secret| secret.hash().into()),
            metadata: serde_json::to_string(&metadata).map_err(Problem::internal)?,
        };
        self.store.insert_oauth_client(client_id, &row).await?;
        let secret = secret.map(|secret| ClientSecret {
            client_secret: secret.expose(),
            client_secret_expires_at: 0,
        });
        let client_id_issued_at = jsonwebtoken::get_current_timestamp();
        Ok(Registration { client_id, client_id_issued_at, secret, metadata })
    }
}

/// What the client gets, which the RFC lets differ from what it asked for.
fn settled(asked: Metadata) -> Result<Metadata> {
    let uris = asked.redirect_uris.as_deref().unwrap_or_default();
    if !(1..=MAX_REDIRECT_URIS).contains(&uris.len()) {
        let reason = format!("`redirect_uris` must list 1 to {MAX_REDIRECT_URIS} URIs.");
        return Err(Fault::InvalidRedirectUri.because(reason));
    }
    if let Some(bad) = uris.iter().find(|uri| RedirectUri::parse(uri).is_none()) {
        return Err(Fault::InvalidRedirectUri.because(format!(
            "A redirect URI must be HTTPS, HTTP to loopback, or an application's own scheme, with \
             no fragment. {} is not.",
            excerpt(bad, 100),
        )));
    }
    let lacks = |list: &Option<Vec<String>>, needed: &str| {
        list.as_ref()
            .is_some_and(|list| !list.is_empty() && !list.iter().any(|item| item == needed))
    };
    if lacks(&asked.grant_types, "authorization_code") || lacks(&asked.response_types, "code") {
        let reason = "Only the authorization code flow is served. Programs use API tokens.";
        return Err(Fault::InvalidClientMetadata.because(reason));
    }
    let method = asked.token_endpoint_auth_method.as_deref().unwrap_or(SECRET_BASIC);
    if !AUTH_METHODS.contains(&method) {
        let reason = format!("`token_endpoint_auth_method` is one of {}.", AUTH_METHODS.join(", "));
        return Err(Fault::InvalidClientMetadata.because(reason));
    }
    if method == PRIVATE_KEY_JWT && asked.jwks.is_some() == asked.jwks_uri.is_some() {
        let reason = "private_key_jwt needs either `jwks` or `jwks_uri`.";
        return Err(Fault::InvalidClientMetadata.because(reason));
    }
    Ok(Metadata {
        token_endpoint_auth_method: Some(method.into()),
        grant_types: Some(GRANT_TYPES.iter().map(|&name| name.into()).collect()),
        response_types: Some(vec!["code".into()]),
        ..asked
    })
}
