//! From a bearer token to who is calling.

use std::{net::IpAddr, sync::Arc, time::Instant};

use clew_protocol::{Actor, Audience, Code, Problem, Result, Scope, TenantId};
use futures_util::future::BoxFuture;

use crate::{
    CREDENTIAL_TTL, ClaimToken, Identity, Operator, Principal, access_token,
    proof::{Bearer, Proof, Signed},
    secret::SecretHash,
};

impl Identity {
    /// Takes an API token, an OAuth access token or a claim's token.
    pub async fn authenticate(&self, token: &str, address: Option<IpAddr>) -> Result<Principal> {
        let hash = SecretHash::of(token);
        let mut principal = match self.cached(hash) {
            Some(principal) => principal,
            None => self.identify(token, hash).await?,
        };
        principal.actor.address = address;
        Ok(principal)
    }

    /// The same credential as the database has it now, for deciding a refusal.
    pub fn refresh<'a>(&'a self, principal: &'a Principal) -> BoxFuture<'a, Result<Principal>> {
        Box::pin(async move {
            let _place = self.look_ups.try_acquire().map_err(|_| Problem::overloaded())?;
            let fresh = match &principal.proof {
                Proof::Bearer(bearer) => self.look_up(bearer.clone()).await?,
                Proof::Claim(hash, _) => self.look_up_claim(principal.actor.tenant, *hash).await?,
                Proof::SignIn => principal.clone(),
            };
            Ok(Principal { actor: principal.actor, ..fresh })
        })
    }

    /// The same credential after a wait, as a new call would find it.
    pub async fn recheck(&self, principal: &Principal) -> Result<Principal> {
        match &principal.proof {
            Proof::Bearer(bearer) if let Some(known) = self.cached(bearer.hash) => {
                Ok(Principal { actor: principal.actor, ..known })
            }
            _ => self.refresh(principal).await,
        }
    }

    pub async fn authenticate_operator(
        &self,
        token: &str,
        address: Option<IpAddr>,
    ) -> Result<Operator> {
        if self.operator == Some(SecretHash::of(token)) {
            return Ok(Operator { address });
        }
        self.authenticate(token, address).await?;
        Err(Problem::new(
            Code::Forbidden,
            "Only the operator may do this. Use the operator's token.",
        ))
    }

    /// Makes a committed change to a tenant's credentials hold in this process at once.
    pub fn forget_credentials(&self, tenant: TenantId) {
        self.changes.insert(tenant, Instant::now());
    }

    /// Records that a client on this credential has fetched the tool catalog at `revision`.
    pub fn accept_catalog<'a>(
        &'a self,
        principal: &'a Principal,
        revision: i32,
    ) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            if principal.accepted_catalog >= Some(revision) {
                return Ok(());
            }
            let mut tenant = self.store.tenant(principal.actor.tenant).await?;
            tenant.accept_catalog(principal.actor.credential, revision).await?;
            tenant.commit().await?;
            if let Proof::Bearer(bearer) = &principal.proof {
                self.credentials.remove(&bearer.hash);
            }
            Ok(())
        })
    }

    fn cached(&self, hash: SecretHash) -> Option<Principal> {
        let (principal, asked) = self.credentials.get(&hash)?;
        // Counted from the asking, since an answer may have been long on its way.
        let is_current = asked.elapsed() < CREDENTIAL_TTL
            && self.changes.get(&principal.actor.tenant).is_none_or(|changed| changed < asked)
            && !matches!(&principal.proof, Proof::Bearer(bearer) if bearer.has_expired());
        is_current.then_some(principal)
    }

    fn identify<'a>(
        &'a self,
        token: &'a str,
        hash: SecretHash,
    ) -> BoxFuture<'a, Result<Principal>> {
        Box::pin(async move {
            if self.operator == Some(hash) {
                let message =
                    "The operator's token belongs to no tenant. Use a tenant's API token here.";
                return Err(Problem::new(Code::Unauthenticated, message));
            }
            let _place = self.look_ups.try_acquire().map_err(|_| Problem::overloaded())?;
            if let Some(tenant) = ClaimToken::tenant_of(token) {
                return self.look_up_claim(tenant, hash).await;
            }
            let signed = match token.contains('.') {
                true => Some(self.verify_access_token(token).await?),
                false => None,
            };
            let signed = signed.map(|(claims, key_id)| Arc::new(Signed { claims, key_id }));
            self.look_up(Bearer { hash, signed }).await
        })
    }

    async fn look_up(&self, bearer: Bearer) -> Result<Principal> {
        let asked = Instant::now();
        let row = match bearer.signed.as_deref() {
            None => self.store.find_credential(&bearer.hash.0).await?,
            Some(_) if bearer.has_expired() => return Err(access_token::expired()),
            Some(Signed { claims, key_id }) => {
                self.store.find_grant(claims.tenant, claims.grant, key_id).await?
            }
        };
        let Some(mut row) = row else {
            let message = "This token is unknown, expired or revoked, or its holder is no longer \
                           an active member, or is overdue for the single sign-on that the \
                           organization requires. Use a current token, or sign in.";
            return Err(Problem::new(Code::Unauthenticated, message));
        };
        if row.is_suspended {
            return Err(Problem::tenant_suspended());
        }
        if !row.is_use_noted {
            // No call waits for this. If it fails, the next look-up tries again.
            let (store, tenant, token) = (self.store.clone(), row.tenant, row.token);
            tokio::spawn(async move {
                let mut tenant = store.tenant(tenant).await?;
                tenant.note_token_use(token).await?;
                tenant.commit().await
            });
        }
        if let Some(claims) = bearer.claims() {
            let claimed = Scope::named_in(&claims.scope);
            row.scopes.retain(|scope| claimed.contains(scope));
            // A grant has its client's name, such as `Claude Code`.
            row.agent = row.agent.as_deref().and_then(Audience::agent_of).map(Into::into);
        }

        let hash = bearer.hash;
        let principal = Principal {
            actor: Actor {
                tenant: row.tenant,
                user: row.user,
                credential: row.token,
                address: None,
            },
            role: row.role,
            scopes: row.scopes.into(),
            agent: row.agent.map(Into::into),
            accepted_catalog: row.accepted_catalog,
            proof: Proof::Bearer(bearer),
        };
        self.credentials.insert(hash, (principal.clone(), asked));
        Ok(principal)
    }
}
