//! The authorization endpoint: checking what a client asks, and the person's answer.

use std::{net::IpAddr, time::Duration};

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use clew_identity::{Permit, Salt, action::Consent};
use clew_protocol::{Code, Problem, Scope, TokenId};
use clew_store::{AuditKind, Grant, Initiator};
use serde_json::json;

use crate::{
    AuthorizationServer, Fault, OAuthError, Params, Resource, client::Client, error::Result,
    grant::GrantSecret, redirect::RedirectUri,
};

const CODE_LIFETIME: Duration = Duration::from_secs(5 * 60);

/// A request that a person may be asked about.
pub struct Authorization {
    client: Client,
    reply: Reply,
    scopes: Vec<Scope>,
    resources: Vec<String>,
    code_challenge: String,
}

pub enum Refusal {
    /// The client or its redirect URI is unknown, so only the person can be told.
    Show(OAuthError),
    /// The client is to be told, at `url`.
    Redirect { url: String, is_local: bool },
}

/// The way back to the client.
struct Reply {
    to: RedirectUri,
    state: Option<String>,
    issuer: String,
}

impl Reply {
    fn url(&self, params: &[(&str, &str)]) -> String {
        let state = self.state.as_deref().map(|state| ("state", state));
        self.to.with(params.iter().copied().chain(state).chain([("iss", &*self.issuer)]))
    }

    fn error_url(&self, error: &OAuthError) -> String {
        self.url(&[("error", error.fault.name()), ("error_description", &error.description)])
    }
}

impl Authorization {
    /// The client's own word. Nobody has checked it.
    pub fn client_name(&self) -> &str {
        &self.client.name
    }

    /// The host that publishes the client's metadata document, if it has one.
    pub fn publisher(&self) -> Option<String> {
        self.client.publisher()
    }

    pub fn destination(&self) -> String {
        self.reply.to.destination()
    }

    pub fn is_destination_local(&self) -> bool {
        self.reply.to.is_local()
    }

    pub fn scopes(&self) -> &[Scope] {
        &self.scopes
    }
}

impl AuthorizationServer {
    pub async fn check_authorization(
        &self,
        params: &Params,
        address: Option<IpAddr>,
    ) -> Result<Authorization, Refusal> {
        let (client, to) = self.addressee(params, address).await.map_err(Refusal::Show)?;
        let state = params.all("state").next().map(Into::into);
        let reply = Reply { to, state, issuer: self.issuer.clone() };
        let checked = code_challenge(params).and_then(|challenge| {
            params.get("state")?;
            Ok((challenge, params.get("scope")?, self.resources.named_in(params)?))
        });
        let (code_challenge, scope, mut resources) = checked.map_err(|error| {
            Refusal::Redirect { url: reply.error_url(&error), is_local: reply.to.is_local() }
        })?;

        let mut scopes = Scope::named_in(scope.unwrap_or_default());
        if scopes.is_empty() {
            scopes = Scope::AGENT.into();
        }
        if resources.is_empty() {
            resources.push(self.url_of(Resource::Mcp).into());
        }
        Ok(Authorization { client, reply, scopes, resources, code_challenge })
    }

    /// Returns where to send the browser.
    pub async fn allow(
        &self,
        by: &Permit<Consent>,
        asked: Authorization,
    ) -> Result<String, Problem> {
        let Authorization { client, reply, scopes, resources, code_challenge } = asked;
        let actor = by.actor();
        let detail = json!({"client": client.id, "scopes": scopes, "to": reply.to.destination()});
        let mut tenant = self.store.tenant(actor.tenant).await?;
        if let Ok(registered) = client.id.parse() {
            tenant.keep_oauth_client(registered).await?;
        }
        let grant = Grant {
            id: TokenId::generate(),
            user: actor.user,
            client_id: client.id,
            client_name: client.name,
            scopes,
            resources,
            redirect_uri: reply.to.as_str().into(),
            code_challenge,
            rotation_salt: Salt::generate().0,
        };
        let code = GrantSecret::generate(actor.tenant);
        tenant.insert_grant(&grant, &code.hash(), CODE_LIFETIME).await?;
        let by = Initiator::Member(actor);
        tenant.audit_detail(by, AuditKind::ConsentGrant, grant.id.uuid(), detail).await?;
        tenant.commit().await?;
        Ok(reply.url(&[("code", &code.expose())]))
    }

    /// Returns where to send the browser.
    pub async fn deny(
        &self,
        by: &Permit<Consent>,
        asked: Authorization,
    ) -> Result<String, Problem> {
        let actor = by.actor();
        let mut tenant = self.store.tenant(actor.tenant).await?;
        let (by, kind) = (Initiator::Member(actor), AuditKind::ConsentGrant);
        tenant.audit_refusal(by, kind, actor.user.uuid(), Code::Forbidden).await?;
        tenant.commit().await?;
        Ok(asked.reply.error_url(&Fault::AccessDenied.because("The person declined.")))
    }

    async fn addressee(
        &self,
        params: &Params,
        address: Option<IpAddr>,
    ) -> Result<(Client, RedirectUri)> {
        let client = self.client(params.require("client_id")?, address).await?;
        let to = match (params.get("redirect_uri")?, client.redirect_uris.as_slice()) {
            (None, [only]) => Some(only.clone()),
            (None, _) => return Err(Fault::InvalidRequest.because("`redirect_uri` is missing.")),
            (Some(asked), registered) => RedirectUri::parse(asked)
                .filter(|asked| registered.iter().any(|uri| uri.admits(asked))),
        };
        let unregistered = "This `redirect_uri` is not one that the application registered.";
        Ok((client, to.ok_or_else(|| Fault::InvalidRequest.because(unregistered))?))
    }
}

fn code_challenge(params: &Params) -> Result<String> {
    if params.require("response_type")? != "code" {
        return Err(Fault::UnsupportedResponseType.because("`response_type` must be code."));
    }
    let challenge = params.require("code_challenge")?;
    let is_digest = BASE64_URL_SAFE_NO_PAD.decode(challenge).is_ok_and(|bytes| bytes.len() == 32);
    if !is_digest || params.get("code_challenge_method")? != Some("S256") {
        return Err(Fault::InvalidRequest.because(
            "PKCE must use S256: `code_challenge` is an unpadded base64url SHA-256 digest.",
        ));
    }
    Ok(challenge.into())
}
