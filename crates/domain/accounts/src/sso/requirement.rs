//! Requiring single sign-on. It takes effect only when both ways in are known to work: an owner
//! has come through the provider, and has signed in with the recovery key.

use std::net::IpAddr;

use clew_identity::{
    Permit, Throttle, Ticket,
    action::{ConfigureSso, ReadSetup},
};
use clew_protocol::{Code, Problem, Result, UserId, is_slug};
use clew_store::{AuditKind, Initiator, Requirement, RequirementRow, TenantTx};
use serde_json::json;

use super::{FROM_ADDRESS, setup::no_provider};
use crate::{
    Accounts,
    sign_in::{Method, admit},
};

/// A provider does not say when it disables somebody. So a person's tokens and applications work
/// only for this long after the provider last let them in.
const VOUCHED_DAYS: i32 = 30;

impl Accounts {
    /// `None` if there is no provider.
    pub async fn sso_requirement(&self, by: &Permit<ReadSetup>) -> Result<Option<RequirementRow>> {
        Ok(self.store.tenant(by.actor().tenant).await?.sso_requirement().await?)
    }

    /// It asks nothing of the provider, which may be the reason for it.
    pub async fn require_sso(
        &self,
        by: &Permit<ConfigureSso>,
        is_required: bool,
    ) -> Result<RequirementRow> {
        let mut tenant = self.store.tenant(by.actor().tenant).await?;
        tenant.lock_members().await?;
        let (by, old) = (Initiator::Member(by.actor()), current(&mut tenant).await?.state);
        match (old, is_required) {
            (Requirement::Off, true) => {
                change(&mut tenant, by, Requirement::Pending).await?;
                take_effect_if_ready(&mut tenant, by).await?;
            }
            (Requirement::Pending | Requirement::On, false) => {
                change(&mut tenant, by, Requirement::Off).await?;
                tenant.vouch_for_everybody(None).await?;
            }
            _ => {}
        }
        let new = current(&mut tenant).await?;
        tenant.commit().await?;
        Ok(new)
    }

    /// It signs in the caller, for as long as they are an owner. The key before it stays good
    /// until this one is first used.
    pub async fn make_recovery_key(&self, by: &Permit<ConfigureSso>) -> Result<Ticket> {
        let (actor, key) = (by.actor(), Ticket::generate());
        let mut tenant = self.store.tenant(actor.tenant).await?;
        tenant.lock_members().await?;
        current(&mut tenant).await?;
        tenant.put_recovery_key(actor.user, &key.hash()).await?;
        let by = Initiator::Member(actor);
        tenant.audit(by, AuditKind::RecoveryKeyCreate, actor.user.uuid()).await?;
        tenant.commit().await?;
        Ok(key)
    }

    /// Returns the browser's new cookie. This is also how a key is tested.
    pub async fn sign_in_with_key(
        &self,
        slug: &str,
        key: &str,
        address: Option<IpAddr>,
    ) -> Result<Ticket> {
        let is_wrong = || {
            let message = "The organization or the recovery key is wrong. Without a key, ask the \
                           operator of this server.";
            Problem::new(Code::Unauthenticated, message)
        };
        self.throttle.pace(FROM_ADDRESS, Throttle::network_of(address)).await?;
        let id = if is_slug(slug) { self.store.find_tenant(slug).await? } else { None };
        let (id, key) = id.zip(Ticket::parse(key.trim())).ok_or_else(is_wrong)?;
        let mut tenant = self.store.tenant(id).await?;
        tenant.lock_members().await?;
        let Some(owner) = tenant.use_recovery_key(&key.hash()).await? else {
            let (by, code) = (Initiator::Stranger(address), Code::Unauthenticated);
            tenant.audit_refusal(by, AuditKind::SignIn, id.uuid(), code).await?;
            tenant.commit().await?;
            return Err(is_wrong());
        };
        if tenant.is_suspended().await? {
            return Err(Problem::tenant_suspended());
        }
        let cookie = Ticket::generate();
        let by = admit(&mut tenant, owner, &cookie, address, Method::RecoveryKey).await?;
        take_effect_if_ready(&mut tenant, by).await?;
        tenant.commit().await?;
        Ok(cookie)
    }
}

/// After any sign-in.
pub(crate) async fn vouch(tenant: &mut TenantTx, user: UserId) -> Result<()> {
    let days = tenant.requires_sso().await?.then_some(VOUCHED_DAYS);
    Ok(tenant.vouch_for(user, days).await?)
}

pub(super) async fn take_effect_if_ready(tenant: &mut TenantTx, by: Initiator) -> Result<()> {
    let RequirementRow { state, has_worked, key_holder } = current(tenant).await?;
    if state == Requirement::Pending && has_worked && key_holder.is_some() {
        change(tenant, by, Requirement::On).await?;
        tenant.end_password_sign_ins().await?;
        tenant.vouch_for_everybody(Some(VOUCHED_DAYS)).await?;
    }
    Ok(())
}

async fn current(tenant: &mut TenantTx) -> Result<RequirementRow> {
    tenant.sso_requirement().await?.ok_or_else(no_provider)
}

async fn change(tenant: &mut TenantTx, by: Initiator, state: Requirement) -> Result<()> {
    tenant.set_sso_requirement(state).await?;
    let (subject, detail) = (tenant.id().uuid(), json!({"state": state}));
    Ok(tenant.audit_detail(by, AuditKind::SsoRequirement, subject, detail).await?)
}
