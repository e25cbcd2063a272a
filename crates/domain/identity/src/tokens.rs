//! Issuing and revoking API tokens.

use clew_protocol::{Actor, Code, Problem, Result, Scope, Timestamp, TokenId, UserId, check_slug};
use clew_store::{AuditKind, Initiator, NewToken, TenantTx};
use serde::Deserialize;
use serde_json::json;
use utoipa::ToSchema;

use crate::{
    Identity, Permit, Secret,
    action::{Administer, KeepAccount, ManageMembers, ReadMembers},
    check_name,
};

#[derive(Debug, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct TokenRequest {
    pub name: String,
    pub scopes: Option<Vec<Scope>>,
    pub expires_in: Option<Lifetime>,
    /// The kind of agent that will hold the token, such as `claude`.
    pub agent: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, ToSchema)]
pub enum Lifetime {
    #[serde(rename = "30d")]
    Month,
    #[default]
    #[serde(rename = "90d")]
    Quarter,
    #[serde(rename = "365d")]
    Year,
    #[serde(rename = "never")]
    Never,
}

impl Lifetime {
    fn days(self) -> Option<i32> {
        match self {
            Self::Month => Some(30),
            Self::Quarter => Some(90),
            Self::Year => Some(365),
            Self::Never => None,
        }
    }
}

#[derive(Debug)]
pub struct IssuedToken {
    pub id: TokenId,
    pub secret: Secret,
    pub scopes: Vec<Scope>,
    pub expires_at: Option<Timestamp>,
}

/// Whose credentials a permit reaches.
pub trait Holder {
    /// `None` means everybody's in the tenant.
    fn holder(by: Actor) -> Option<UserId>;
}

impl Holder for KeepAccount {
    fn holder(by: Actor) -> Option<UserId> {
        Some(by.user)
    }
}

impl Holder for Administer {
    fn holder(_: Actor) -> Option<UserId> {
        None
    }
}

impl Holder for ReadMembers {
    fn holder(_: Actor) -> Option<UserId> {
        None
    }
}

/// A permit that may issue and revoke credentials, and not only see them.
pub trait Keeper: Holder {}

impl Keeper for KeepAccount {}
impl Keeper for Administer {}

impl Identity {
    /// For the caller. Nobody issues a token in another person's name.
    pub async fn issue_token<A: Keeper>(
        &self,
        by: &Permit<A>,
        request: TokenRequest,
    ) -> Result<IssuedToken> {
        let actor = by.actor();
        let mut tenant = self.store.tenant(actor.tenant).await?;
        let issued =
            issue(&mut tenant, Initiator::Member(actor), actor.user, request, Secret::generate())
                .await?;
        tenant.commit().await?;
        Ok(issued)
    }

    /// `account` is an id or a handle.
    pub async fn issue_service_token(
        &self,
        by: &Permit<ManageMembers>,
        account: &str,
        request: TokenRequest,
    ) -> Result<IssuedToken> {
        let not_found =
            || Problem::new(Code::NotFound, "No service account has this id or handle.");
        let mut tenant = self.store.tenant(by.actor().tenant).await?;
        let holder = tenant.find_member(account).await?.ok_or_else(not_found)?;
        if tenant.member(holder).await?.email.is_some() {
            return Err(not_found());
        }
        let by = Initiator::Member(by.actor());
        let issued = issue(&mut tenant, by, holder, request, Secret::generate()).await?;
        tenant.commit().await?;
        Ok(issued)
    }

    pub async fn revoke_token<A: Keeper>(&self, by: &Permit<A>, id: &str) -> Result<()> {
        let not_found = || Problem::new(Code::NotFound, "No unrevoked token has this id.");
        let (actor, id) = (by.actor(), id.parse::<TokenId>().map_err(|_| not_found())?);
        let mut tenant = self.store.tenant(actor.tenant).await?;
        if !tenant.revoke_token(id, A::holder(actor)).await? {
            return Err(not_found());
        }
        tenant.audit(Initiator::Member(actor), AuditKind::TokenRevoke, id.uuid()).await?;
        tenant.commit().await?;
        self.forget_credentials(actor.tenant);
        Ok(())
    }
}

pub(crate) async fn issue(
    tenant: &mut TenantTx,
    by: Initiator,
    holder: UserId,
    request: TokenRequest,
    secret: Secret,
) -> Result<IssuedToken> {
    let name = check_name(&request.name)?;
    let agent = request.agent.map(|agent| agent.to_lowercase());
    if let Some(agent) = &agent {
        check_slug("agent", agent, 1..=40)?;
    }
    let mut scopes = request.scopes.unwrap_or_else(|| Scope::AGENT.to_vec());
    scopes.sort();
    scopes.dedup();
    if scopes.is_empty() {
        return Err(Problem::invalid("`scopes` is empty. Name any of runs, workflows and admin."));
    }
    let limit = tenant.quotas().await?.tokens_per_user;
    if tenant.lock_and_count_tokens(holder).await? >= limit.into() {
        let message = format!("A member may have {limit} API tokens. Revoke one first.");
        return Err(Problem::new(Code::LimitExceeded, message));
    }

    let id = TokenId::generate();
    let token = NewToken {
        id,
        user: holder,
        secret_hash: &secret.hash().0,
        prefix: secret.prefix(),
        name,
        scopes: &scopes,
        agent: agent.as_deref(),
        lifetime_days: request.expires_in.unwrap_or_default().days(),
    };
    let expires_at = tenant.insert_token(&token).await?;
    let detail = json!({"holder": holder, "scopes": scopes});
    tenant.audit_detail(by, AuditKind::TokenCreate, id.uuid(), detail).await?;
    Ok(IssuedToken { id, secret, scopes, expires_at })
}
