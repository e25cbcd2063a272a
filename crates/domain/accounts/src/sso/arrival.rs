//! Which member a provider's person is.

use std::net::IpAddr;

use clew_identity::{Email, Salt, Ticket, check_name, enroll};
use clew_protocol::{Code, Problem, Result, UserId};
use clew_store::{AuditKind, MemberRow, MemberStatus, ProviderRow, TenantTx};

use super::provider::Person;
use crate::sign_in::admit;

const MAX_SUBJECT_BYTES: usize = 255;

/// Returns the browser's new cookie.
pub(super) async fn arrive(
    tenant: &mut TenantTx,
    provider: &ProviderRow,
    person: &Person,
    address: Option<IpAddr>,
) -> Result<Ticket> {
    if person.subject.len() > MAX_SUBJECT_BYTES || person.subject.contains('\0') {
        return Err(refused("The provider's name for you is not a valid subject.".into()));
    }
    tenant.lock_members().await?;
    // The provider may have been replaced while it was being asked.
    if tenant.sso_provider().await?.is_none_or(|(current, _)| current.issuer != provider.issuer) {
        return Err(refused("This organization has changed its provider. Start again.".into()));
    }
    let user = match tenant.find_sso_subject(&person.subject).await? {
        Some(user) => user,
        None => recognize(tenant, provider, person).await?,
    };

    let (member, cookie) = (tenant.member(user).await?, Ticket::generate());
    if matches!(member.status, MemberStatus::Blocked | MemberStatus::Removed) {
        return Err(refused("You are blocked or removed here. Ask an administrator.".into()));
    }
    let by = admit(tenant, user, &cookie, address, "sso").await?;
    if member.status == MemberStatus::Invited {
        let name = person.name.as_deref().and_then(|name| check_name(name).ok());
        let name = name.map_or(member.name, Into::into);
        tenant.update_member(&MemberRow { name, status: MemberStatus::Active, ..member }).await?;
        tenant.delete_links_for(user).await?;
        tenant.audit(by, AuditKind::SignUp, user.uuid()).await?;
    }
    Ok(cookie)
}

/// A first sign-in goes by the address. Later ones go by the subject alone.
async fn recognize(
    tenant: &mut TenantTx,
    provider: &ProviderRow,
    person: &Person,
) -> Result<UserId> {
    let email = person.email.as_deref().and_then(|email| Email::parse(email).ok());
    let email = email.ok_or_else(|| refused("The provider gave no address for you.".into()))?;
    let is_in_domains = provider.domains.iter().any(|domain| domain == email.domain());
    // Some providers never say, and are believed for the tenant's own domains.
    if !person.is_email_verified.unwrap_or(is_in_domains) {
        return Err(refused(format!("The provider has not verified that {email} is yours.")));
    }
    let user = match (tenant.find_member_by_email(email.as_str()).await?, provider.join_as) {
        (Some(user), _) => user,
        (None, Some(role)) if is_in_domains => {
            let (membership, salt) = ((role, MemberStatus::Invited), Salt::generate());
            enroll(tenant, Some(&email), email.local_part(), membership, &salt).await?
        }
        (None, _) => return Err(refused(format!("{email} is no member. Ask for an invitation."))),
    };
    match tenant.bind_sso_subject(user, &person.subject).await? {
        true => Ok(user),
        false => Err(refused(format!(
            "{email} belongs to another account of this provider. An administrator can remove \
             that member and invite you."
        ))),
    }
}

fn refused(message: String) -> Problem {
    Problem::new(Code::Forbidden, message)
}
