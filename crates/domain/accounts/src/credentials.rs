//! Seeing what can act in a member's name, and disconnecting an application.

use clew_identity::{Holder, Keeper, Permit};
use clew_protocol::{Code, Problem, Result, TokenId, UserId};
use clew_store::{AuditKind, GrantSummaryRow, Initiator, TokenRow};
use serde_json::json;

use crate::Accounts;

impl Accounts {
    /// The live API tokens, newest first.
    pub async fn tokens<A: Holder>(
        &self,
        by: &Permit<A>,
        holder: Option<UserId>,
        before: Option<TokenId>,
        limit: u32,
    ) -> Result<Vec<TokenRow>> {
        let mut tenant = self.store.tenant(by.actor().tenant).await?;
        Ok(tenant.tokens(A::holder(by.actor()).or(holder), before, limit.into()).await?)
    }

    /// The applications that are connected by OAuth, newest first.
    pub async fn grants<A: Holder>(
        &self,
        by: &Permit<A>,
        holder: Option<UserId>,
        before: Option<TokenId>,
        limit: u32,
    ) -> Result<Vec<GrantSummaryRow>> {
        let mut tenant = self.store.tenant(by.actor().tenant).await?;
        Ok(tenant.grants(A::holder(by.actor()).or(holder), before, limit.into()).await?)
    }

    pub async fn revoke_grant<A: Keeper>(&self, by: &Permit<A>, id: &str) -> Result<()> {
        let not_found = || Problem::new(Code::NotFound, "No unrevoked grant has this id.");
        let (actor, id) = (by.actor(), id.parse::<TokenId>().map_err(|_| not_found())?);
        let mut tenant = self.store.tenant(actor.tenant).await?;
        if !tenant.revoke_grant(id, A::holder(actor)).await? {
            return Err(not_found());
        }
        let (by, detail) = (Initiator::Member(actor), json!({"reason": "disconnected"}));
        tenant.audit_detail(by, AuditKind::GrantRevoke, id.uuid(), detail).await?;
        tenant.commit().await?;
        self.identity.forget_credentials(actor.tenant);
        Ok(())
    }
}
