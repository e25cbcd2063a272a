//! Signing in with a password, and signing out.

use std::{net::IpAddr, time::Duration};

use clew_identity::{
    Email, Limit, Membership, Password, Permit, Salt, Throttle, Ticket, action::KeepAccount,
};
use clew_protocol::{Actor, Code, Problem, Result, TenantId, TokenId, UserId};
use clew_store::{AuditKind, Initiator, MembershipRow, TenantTx};
use serde::Serialize;
use serde_json::json;

use crate::{Accounts, sso::requirement::vouch};

pub(crate) const SIGN_IN_LIFETIME: Duration = Duration::from_secs(12 * 60 * 60);

// The limit for an account is the looser, so that a stranger at one address cannot lock its owner
// out.
const FOR_ACCOUNT_AT_ADDRESS: Limit = Limit { what: "wrong passwords", tries: 10, minutes: 15 };
const FOR_ACCOUNT: Limit = Limit { what: "tries at this account", tries: 50, minutes: 15 };
const FROM_ADDRESS: Limit = Limit { what: "failed sign-ins from here", tries: 300, minutes: 15 };

/// How somebody has signed in.
#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Method {
    Password,
    Invitation,
    ResetLink,
    Mailbox,
    Sso,
    RecoveryKey,
}

impl Accounts {
    /// Returns the browser's new cookie.
    pub async fn sign_in(
        &self,
        email: &str,
        password: &str,
        address: Option<IpAddr>,
    ) -> Result<Ticket> {
        let email = Email::parse(email)?;
        let mut opened = self.try_password(&email, password, address).await?;
        opened.retain(|membership| !membership.is_suspended);
        let (closed, opened): (Vec<_>, Vec<_>) = opened.into_iter().partition(|it| it.is_sso_only);
        let Some(first) = opened.first() else {
            let Some(first) = closed.first() else { return Err(Problem::tenant_suspended()) };
            self.record_failure(&closed, address, Code::Forbidden).await?;
            return Err(sso_required(&mut self.store.tenant(first.tenant).await?).await?);
        };

        let cookie = Ticket::generate();
        let mut tenant = self.store.tenant(first.tenant).await?;
        for membership in &opened {
            tenant.switch_to(membership.tenant).await?;
            admit(&mut tenant, membership.user, &cookie, address, Method::Password).await?;
        }
        tenant.commit().await?;
        Ok(cookie)
    }

    /// Ends what a browser's `old` cookie opens, but for the same person's other tenants, which the
    /// `new` one opens from now on. If it keeps any, it returns a tenant that they have just entered.
    pub async fn replace_cookie(
        &self,
        (old, new): (&Ticket, &Ticket),
        address: Option<IpAddr>,
    ) -> Result<Option<TenantId>> {
        let left = self.identity.memberships(old, address).await?;
        let Some(first) = left.first() else { return Ok(None) };
        let entered = self.identity.memberships(new, address).await?;
        let tenant_of = |membership: &Membership| membership.principal.actor().tenant;
        let is_kept = |it: &Membership| {
            entered.iter().any(|new| new.email == it.email)
                && entered.iter().all(|new| tenant_of(new) != tenant_of(it))
        };
        let mut tenant = self.store.tenant(tenant_of(first)).await?;
        for membership in &left {
            let actor = membership.principal.actor();
            tenant.switch_to(actor.tenant).await?;
            if is_kept(membership) {
                tenant.move_sign_in(actor.credential, &new.hash()).await?;
            } else {
                tenant.end_sign_in(actor.credential).await?;
                tenant
                    .audit(Initiator::Member(actor), AuditKind::SignOut, actor.user.uuid())
                    .await?;
            }
        }
        tenant.commit().await?;
        let is_new = |tenant: &TenantId| left.iter().all(|it| tenant_of(it) != *tenant);
        Ok(entered.iter().map(tenant_of).find(is_new).filter(|_| left.iter().any(is_kept)))
    }

    /// Changes it wherever `current` is the password. Every sign-in to those ends, so this returns
    /// a new cookie.
    pub async fn change_password(
        &self,
        by: &Permit<KeepAccount>,
        current: &str,
        new: &str,
    ) -> Result<Ticket> {
        let (actor, new) = (by.actor(), Password::chosen(new)?);
        let mut tenant = self.store.tenant(actor.tenant).await?;
        check_passwords_work(&mut tenant).await?;
        let member = tenant.member(actor.user).await?;
        drop(tenant);
        let email = Email::parse(&member.email.unwrap_or_default())?;
        let is_wrong = || Problem::invalid("The current password is wrong.");
        let opened = match self.try_password(&email, current, actor.address).await {
            Ok(opened) if opened.iter().any(|opened| opened.tenant == actor.tenant) => opened,
            Err(problem) if problem.code != Code::Unauthenticated => return Err(problem),
            _ => return Err(is_wrong()),
        };
        let hash = new.hash(self.salt_of(&email).await?).await?;

        let cookie = Ticket::generate();
        let mut tenant = self.store.tenant(actor.tenant).await?;
        for MembershipRow { tenant: id, user, is_sso_only, .. } in opened {
            tenant.switch_to(id).await?;
            tenant.set_password(user, &hash.0).await?;
            // Where it opens nothing now it is changed too, or the old one could come back.
            let by = match is_sso_only {
                true => Initiator::Member(Actor { tenant: id, user, ..actor }),
                false => admit(&mut tenant, user, &cookie, actor.address, Method::Password).await?,
            };
            tenant.audit(by, AuditKind::PasswordSet, user.uuid()).await?;
        }
        tenant.commit().await?;
        Ok(cookie)
    }

    /// One that opens this tenant now.
    pub async fn has_password(&self, by: &Permit<KeepAccount>) -> Result<bool> {
        let actor = by.actor();
        let mut tenant = self.store.tenant(actor.tenant).await?;
        Ok(tenant.has_password(actor.user).await? && !tenant.requires_sso().await?)
    }

    /// The memberships that the password opens, of which there is at least one.
    async fn try_password(
        &self,
        email: &Email,
        password: &str,
        address: Option<IpAddr>,
    ) -> Result<Vec<MembershipRow>> {
        let network = Throttle::network_of(address);
        let limits = [
            (FOR_ACCOUNT_AT_ADDRESS, format!("{email} {network}")),
            (FOR_ACCOUNT, email.to_string()),
        ];
        self.throttle.pace(FROM_ADDRESS, network).await?;
        for (limit, key) in &limits {
            self.throttle.guard(*limit, key).await?;
        }

        let hash = Password::tried(password).hash(self.salt_of(email).await?).await?;
        let mut memberships = self.store.find_memberships(email.as_str(), Some(&hash.0)).await?;
        if !memberships.iter().any(|membership| membership.is_opened) {
            let accounts = self.clone();
            // Apart from the answer, whose time must not tell whether the address is known.
            tokio::spawn(async move {
                accounts.record_failure(&memberships, address, Code::Unauthenticated).await
            });
            let message = "The email address or the password is wrong.";
            return Err(Problem::new(Code::Unauthenticated, message));
        }
        for (limit, key) in limits.into_iter().chain([(FROM_ADDRESS, network.to_string())]) {
            self.throttle.forgive(limit, key).await?;
        }
        memberships.retain(|membership| membership.is_opened);
        Ok(memberships)
    }

    /// An unknown address gets one too, so that it costs the same work.
    async fn salt_of(&self, email: &Email) -> Result<Salt> {
        Ok(self.store.find_password_salt(email.as_str()).await?.map_or_else(Salt::generate, Salt))
    }

    async fn record_failure(
        &self,
        memberships: &[MembershipRow],
        address: Option<IpAddr>,
        code: Code,
    ) -> Result<()> {
        let by = Initiator::Stranger(address);
        for membership in memberships {
            let mut tenant = self.store.tenant(membership.tenant).await?;
            tenant.audit_refusal(by, AuditKind::SignIn, membership.user.uuid(), code).await?;
            tenant.commit().await?;
        }
        Ok(())
    }
}

/// Signs the browser that holds `cookie` in to this tenant, and returns who it now is there.
pub(crate) async fn admit(
    tenant: &mut TenantTx,
    user: UserId,
    cookie: &Ticket,
    address: Option<IpAddr>,
    method: Method,
) -> Result<Initiator> {
    let credential = TokenId::generate();
    let is_by_password = !matches!(method, Method::Sso | Method::RecoveryKey);
    tenant
        .insert_sign_in(credential, user, &cookie.hash(), SIGN_IN_LIFETIME, is_by_password)
        .await?;
    vouch(tenant, user).await?;
    let by = Initiator::Member(Actor { tenant: tenant.id(), user, credential, address });
    tenant.audit_detail(by, AuditKind::SignIn, user.uuid(), json!({"method": method})).await?;
    Ok(by)
}

pub(crate) async fn check_passwords_work(tenant: &mut TenantTx) -> Result<()> {
    if tenant.requires_sso().await? { Err(sso_required(tenant).await?) } else { Ok(()) }
}

async fn sso_required(tenant: &mut TenantTx) -> Result<Problem> {
    let slug = tenant.slug().await?.unwrap_or_default();
    let message = format!(
        "The organization '{slug}' requires single sign-on, and takes no passwords. Choose \"Use \
         single sign-on\" on the sign-in page."
    );
    Ok(Problem::new(Code::Forbidden, message))
}
