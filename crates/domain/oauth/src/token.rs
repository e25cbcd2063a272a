//! The token endpoint: a code or a refresh token, for new tokens.

use std::{net::IpAddr, time::Duration};

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use clew_identity::{AccessClaims, Limit};
use clew_protocol::{Actor, Code, Scope};
use clew_store::{AuditKind, Grant, Initiator};
use serde::Serialize;
use serde_json::json;
use sha2::{Digest, Sha256};
use uuid::Uuid;

use crate::{
    AuthorizationServer, Fault, Params,
    client::{Caller, ClientProof},
    error::{Result, spent},
    grant::{GrantSecret, Presented, Verdict, judge},
};

/// A grant that is not refreshed for this long ends.
const IDLE_LIFETIME: Duration = Duration::from_secs(90 * 24 * 60 * 60);
const FOR_GRANT: Limit = Limit { what: "token requests for this grant", tries: 120, minutes: 1 };

#[derive(Serialize)]
pub struct Tokens {
    access_token: String,
    token_type: &'static str,
    expires_in: u64,
    refresh_token: String,
    scope: String,
}

/// What an access token will say: the grant's terms, or as many of them as were asked for.
struct Terms {
    scopes: Vec<Scope>,
    resources: Vec<String>,
}

impl AuthorizationServer {
    /// `authorization` is the header of that name.
    pub async fn token(
        &self,
        params: &Params,
        authorization: Option<&str>,
        address: Option<IpAddr>,
    ) -> Result<Tokens> {
        let (presented, secret) = match params.require("grant_type")? {
            "authorization_code" => (Presented::Code, params.require("code")?),
            "refresh_token" => (Presented::RefreshToken, params.require("refresh_token")?),
            _ => {
                let reason = "`grant_type` must be authorization_code or refresh_token.";
                return Err(Fault::UnsupportedGrantType.because(reason));
            }
        };
        let proof = ClientProof::read(params, authorization)?;
        let found = self.find_grant(secret).await?;
        let caller =
            self.authenticate(proof, found.as_ref().map(|(_, grant)| grant), address).await;
        let Some((secret, grant)) = found else {
            return caller.and(Err(spent()));
        };

        self.throttle.pace(FOR_GRANT, grant.id).await?;
        let exchange = async {
            let caller = caller?;
            if presented == Presented::Code {
                check_code_request(params, &grant)?;
            }
            let terms = self.terms(params, presented, &grant)?;
            self.exchange(presented, &secret, &grant, terms, caller).await
        };
        match exchange.await {
            Err(error) if error.fault.is_refusal() => {
                let mut tenant = self.store.tenant(secret.tenant).await?;
                let (by, kind) = (Initiator::Stranger(address), AuditKind::TokenIssue);
                tenant.audit_refusal(by, kind, grant.id.uuid(), Code::Unauthenticated).await?;
                tenant.commit().await?;
                Err(error)
            }
            answer => answer,
        }
    }

    pub(crate) async fn find_grant(&self, text: &str) -> Result<Option<(GrantSecret, Grant)>> {
        let Some(secret) = GrantSecret::parse(text) else { return Ok(None) };
        let grant = self.store.tenant(secret.tenant).await?.grant_of_secret(&secret.hash()).await?;
        Ok(grant.map(|grant| (secret, grant)))
    }

    fn terms(&self, params: &Params, presented: Presented, grant: &Grant) -> Result<Terms> {
        let resources = self.resources.named_in(params)?;
        if !resources.iter().all(|url| grant.resources.contains(url)) {
            return Err(Fault::InvalidTarget.because("This `resource` was not consented to."));
        }
        let scope = params.get("scope")?.filter(|_| presented == Presented::RefreshToken);
        let scopes = Scope::named_in(scope.unwrap_or_default());
        if !scopes.iter().all(|scope| grant.scopes.contains(scope)) {
            return Err(Fault::InvalidScope.because("This `scope` was not consented to."));
        }
        Ok(Terms {
            scopes: if scopes.is_empty() { grant.scopes.clone() } else { scopes },
            resources: if resources.is_empty() { grant.resources.clone() } else { resources },
        })
    }

    async fn exchange(
        &self,
        presented: Presented,
        secret: &GrantSecret,
        grant: &Grant,
        Terms { scopes, resources }: Terms,
        caller: Caller,
    ) -> Result<Tokens> {
        // Signed first, so that nothing is spent for an answer that cannot be made.
        let (now, expires_in) =
            (jsonwebtoken::get_current_timestamp(), self.access_token_lifetime.as_secs());
        let claims = AccessClaims {
            iss: self.issuer.clone(),
            sub: grant.user,
            aud: resources,
            exp: now + expires_in,
            iat: now,
            jti: Uuid::new_v4().to_string(),
            client_id: grant.client_id.clone(),
            scope: Scope::join(&scopes),
            tenant: secret.tenant,
            grant: grant.id,
        };
        let access_token = self.signing_key().await?.sign(&claims)?;

        let address = caller.address;
        let actor =
            Actor { tenant: secret.tenant, user: grant.user, credential: grant.id, address };
        let mut tenant = self.store.tenant(secret.tenant).await?;
        let state = tenant.lock_grant(grant.id, &secret.hash()).await?.ok_or_else(spent)?;
        caller.spend_assertion(&mut tenant).await?;
        let current = match judge(presented, state, self.refresh_grace) {
            Verdict::Refuse => return Err(spent()),
            Verdict::Repeat(generations) => secret.ahead(generations, &grant.rotation_salt),
            Verdict::Rotate => {
                let next = secret.ahead(1, &grant.rotation_salt);
                tenant.rotate_grant(grant.id, &next.hash(), IDLE_LIFETIME).await?;
                next
            }
            Verdict::Revoke => {
                self.end_grant(tenant, grant.id, Initiator::Stranger(address), "replayed").await?;
                return Err(Fault::InvalidGrant.because(
                    "This was used before, so its grant is now revoked. Authorize again.",
                ));
            }
        };
        let (by, detail) = (Initiator::Member(actor), json!({"generation": state.generation}));
        tenant.audit_detail(by, AuditKind::TokenIssue, grant.id.uuid(), detail).await?;
        tenant.commit().await?;
        let (refresh_token, scope) = (current.expose(), claims.scope);
        Ok(Tokens { access_token, token_type: "Bearer", expires_in, refresh_token, scope })
    }
}

fn check_code_request(params: &Params, grant: &Grant) -> Result<()> {
    // OAuth 2.1 lets it be left out, since the verifier does its work.
    if params.get("redirect_uri")?.is_some_and(|uri| uri != grant.redirect_uri) {
        return Err(Fault::InvalidGrant.because("`redirect_uri` is not that of the authorization."));
    }
    let digest = Sha256::digest(params.require("code_verifier")?);
    if BASE64_URL_SAFE_NO_PAD.encode(digest) != grant.code_challenge {
        return Err(Fault::InvalidGrant.because("`code_verifier` does not match the challenge."));
    }
    Ok(())
}
