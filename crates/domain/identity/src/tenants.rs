//! Creating tenants, and the operator's way into one.

use clew_protocol::{
    Actor, Code, Problem, Result, Role, Scope, TenantId, UserId, check_slug, is_slug,
};
use clew_store::{AuditKind, Initiator, LinkKind, MemberStatus, TenantTx};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    Email, Identity, Lifetime, Operator, Password, PasswordHash, Permit, Principal, Salt, Secret,
    Ticket, TokenRequest, enroll, make_link, tokens,
};

const LOCAL_SLUG: &str = "default";
const LOCAL_OWNER: &str = "owner@localhost";

// These two have no `Debug`: they hold a password.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewTenant {
    pub slug: String,
    pub owner: Owner,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Owner {
    pub email: String,
    pub password: Option<String>,
}

#[derive(Debug)]
pub struct CreatedTenant {
    pub id: TenantId,
    /// The owner's, with every scope.
    pub token: Secret,
    /// Issued if no password was set.
    pub invitation: Option<Ticket>,
}

/// The owner of the tenant that `clew up` makes, while they have no password.
#[derive(Debug)]
pub struct FirstOwner {
    pub email: String,
    pub invitation: Ticket,
}

#[derive(Debug, Serialize)]
pub struct Profile {
    /// A service account has none.
    pub email: Option<String>,
    pub name: String,
    pub handle: String,
}

impl Identity {
    pub async fn create_tenant(&self, by: &Operator, new: NewTenant) -> Result<CreatedTenant> {
        check_slug("slug", &new.slug, 1..=63)?;
        let email = Email::parse(&new.owner.email)?;
        let password = new.owner.password.as_deref().map(Password::chosen).transpose()?;
        let (salt, password) = self.founding_password(&email, password).await?;

        let (id, by) = (TenantId::generate(), by.initiator());
        let mut tenant = self.store.tenant(id).await?;
        let owner = found(&mut tenant, by, &new.slug, &email, &salt).await?;
        let request = token_request("Owner's first token", Scope::ALL, Lifetime::default());
        let token = tokens::issue(&mut tenant, by, owner, request, Secret::generate()).await?;
        // A rival call may have enrolled the same person meanwhile, with another salt.
        let is_same_salt = tenant.password_salt(email.as_str()).await?.as_ref() == Some(&salt.0);
        let password = password.filter(|_| is_same_salt);
        let invitation = password.is_none().then(Ticket::generate);
        if let Some(invitation) = &invitation {
            make_link(&mut tenant, owner, LinkKind::Invitation, None, invitation).await?;
        }
        if let Some(PasswordHash(hash)) = password {
            tenant.set_password(owner, &hash).await?;
        }
        tenant.commit().await?;
        Ok(CreatedTenant { id, token: token.secret, invitation })
    }

    /// A person who exists already is given no password but one that is theirs.
    async fn founding_password(
        &self,
        email: &Email,
        password: Option<Password>,
    ) -> Result<(Salt, Option<PasswordHash>)> {
        let known = self.store.find_password_salt(email.as_str()).await?.map(Salt);
        let is_new = known.is_none();
        let salt = known.unwrap_or_else(Salt::generate);
        let Some(password) = password else { return Ok((salt, None)) };
        let hash = password.hash(salt.clone()).await?;
        let memberships = self.store.find_memberships(email.as_str(), Some(&hash.0)).await?;
        let is_theirs = is_new || memberships.iter().any(|membership| membership.is_opened);
        Ok((salt, is_theirs.then_some(hash)))
    }

    /// Makes `secret` an agent's token for the owner of the first tenant, which is created if need
    /// be. This is for a process that holds the database's own credentials, not for a request.
    pub async fn enroll_local_agent(&self, secret: Secret) -> Result<()> {
        let existing = self.store.find_tenant(LOCAL_SLUG).await?;
        let mut tenant = self.store.tenant(existing.unwrap_or_else(TenantId::generate)).await?;
        let owner = match tenant.owners().await?.first() {
            Some(&owner) => owner,
            None => {
                let (email, salt) = (Email::parse(LOCAL_OWNER)?, Salt::generate());
                found(&mut tenant, Initiator::System, LOCAL_SLUG, &email, &salt).await?
            }
        };
        let request = token_request("agent-token", Scope::AGENT, Lifetime::Never);
        tokens::issue(&mut tenant, Initiator::System, owner, request, secret).await?;
        Ok(tenant.commit().await?)
    }

    /// Likewise not for a request. Each link replaces the one before.
    pub async fn invite_local_owner(&self) -> Result<Option<FirstOwner>> {
        let Some(id) = self.store.find_tenant(LOCAL_SLUG).await? else { return Ok(None) };
        let mut tenant = self.store.tenant(id).await?;
        let Some(owner) = tenant.find_member_by_email(LOCAL_OWNER).await? else { return Ok(None) };
        if !tenant.owners().await?.contains(&owner) || tenant.has_password(owner).await? {
            return Ok(None);
        }
        let invitation = Ticket::generate();
        make_link(&mut tenant, owner, LinkKind::Invitation, None, &invitation).await?;
        tenant.audit(Initiator::System, AuditKind::MemberInvite, owner.uuid()).await?;
        tenant.commit().await?;
        Ok(Some(FirstOwner { email: LOCAL_OWNER.into(), invitation }))
    }

    /// By id or slug. An id is taken on trust: nothing is found in a tenant that does not exist.
    pub async fn tenant_named(&self, _: &Operator, name: &str) -> Result<TenantId> {
        let found = match name.parse() {
            Ok(id) => Some(id),
            Err(_) if is_slug(name) => self.store.find_tenant(name).await?,
            Err(_) => None,
        };
        found.ok_or_else(no_such_tenant)
    }

    /// The operator may do anything in any tenant, and is audited there.
    pub async fn permit_operator<A>(&self, by: &Operator, name: &str) -> Result<Permit<A>> {
        let id = self.tenant_named(by, name).await?;
        self.store.tenant(id).await?.slug().await?.ok_or_else(no_such_tenant)?;
        Ok(Permit::new(Actor::operator(id, by.address)))
    }

    pub async fn profile(&self, principal: &Principal) -> Result<Profile> {
        if principal.claimed_run().is_some() {
            return Err(crate::beyond_claim("read a member's profile"));
        }
        let actor = principal.actor();
        let member = self.store.tenant(actor.tenant).await?.member(actor.user).await?;
        Ok(Profile { email: member.email, name: member.name, handle: member.handle })
    }
}

/// Creates the tenant, and returns its owner.
async fn found(
    tenant: &mut TenantTx,
    by: Initiator,
    slug: &str,
    email: &Email,
    salt: &Salt,
) -> Result<UserId> {
    if !tenant.create_tenant(slug).await? {
        let message = format!("A tenant named '{slug}' exists already. Choose another `slug`.");
        return Err(Problem::new(Code::AlreadyExists, message));
    }
    tenant.audit(by, AuditKind::TenantCreate, tenant.id().uuid()).await?;
    enroll(tenant, Some(email), email.local_part(), (Role::Owner, MemberStatus::Active), salt).await
}

fn no_such_tenant() -> Problem {
    Problem::new(Code::NotFound, "No tenant has this id or slug.")
}

fn token_request(name: &str, scopes: &[Scope], lifetime: Lifetime) -> TokenRequest {
    TokenRequest {
        name: name.into(),
        scopes: Some(scopes.into()),
        expires_in: Some(lifetime),
        agent: None,
    }
}
