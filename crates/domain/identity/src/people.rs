//! Bringing a person into a tenant.

use std::time::Duration;

use clew_protocol::{BUILTIN_HANDLE, Problem, Result, Role, UserId, slugify};
use clew_store::{LinkKind, MemberStatus, NewLink, NewMember, TenantTx};

use crate::{Salt, Ticket};

const HOUR: Duration = Duration::from_secs(60 * 60);
const MAX_NAME_CHARS: usize = 100;

/// An address, in lowercase.
#[derive(Clone, Debug, derive_more::Display)]
pub struct Email(String);

impl Email {
    pub fn parse(text: &str) -> Result<Self> {
        let email = text.trim().to_lowercase();
        let has_both_parts = email.split_once('@').is_some_and(|(local, domain)| {
            !local.is_empty() && !domain.is_empty() && !domain.contains('@')
        });
        let is_plain = !email.chars().any(|c| c.is_whitespace() || c.is_control());
        if has_both_parts && is_plain && email.len() <= 254 {
            Ok(Self(email))
        } else {
            Err(Problem::invalid("The email address must be of the form name@example.com."))
        }
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn local_part(&self) -> &str {
        self.0.split_once('@').unwrap_or_default().0
    }

    pub fn domain(&self) -> &str {
        self.0.split_once('@').unwrap_or_default().1
    }
}

/// The name of a person, a service account or a token, trimmed.
pub fn check_name(name: &str) -> Result<&str> {
    let name = name.trim();
    Problem::check_length("name", name, MAX_NAME_CHARS)?;
    if name.is_empty() || name.contains(char::is_control) {
        return Err(Problem::invalid("`name` must be one line of text, and not blank."));
    }
    Ok(name)
}

/// Adds a member. With no `email` it is a service account. `salt` is kept only for a new person.
pub async fn enroll(
    tenant: &mut TenantTx,
    email: Option<&Email>,
    name: &str,
    (role, status): (Role, MemberStatus),
    salt: &Salt,
) -> Result<UserId> {
    let member = NewMember {
        id: UserId::generate(),
        email: email.map(Email::as_str),
        password_salt: &salt.0,
        name,
        handle: &handle_for(email.map_or(name, Email::local_part)),
        role,
        status,
    };
    Ok(tenant.insert_member(&member).await?)
}

/// Lets whoever holds `secret` choose the password of one member of this tenant.
pub async fn make_link(
    tenant: &mut TenantTx,
    user: UserId,
    kind: LinkKind,
    issued_by: Option<UserId>,
    secret: &Ticket,
) -> Result<()> {
    let lifetime = match kind {
        LinkKind::Invitation => 7 * 24 * HOUR,
        LinkKind::Reset => 24 * HOUR,
        LinkKind::Mailbox => HOUR,
    };
    let link = NewLink { secret_hash: &secret.hash(), user, kind, issued_by, lifetime };
    Ok(tenant.put_link(&link).await?)
}

fn handle_for(name: &str) -> String {
    let handle = slugify(name, 4..=40, "user");
    if handle == BUILTIN_HANDLE { format!("{handle}-user") } else { handle }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_address_gives_the_handle_of_the_built_ins() {
        assert_eq!(handle_for("Clew"), "clew-user");
        assert_eq!(handle_for("qa"), "qa-user");
        assert_eq!(handle_for("build.bot+ci"), "build-bot-ci");
    }

    #[test]
    fn an_address_has_one_reading() {
        assert_eq!(Email::parse(" Lead@Example.COM ").unwrap().domain(), "example.com");
        for text in ["lead", "@example.com", "a@example.com@example.org", "a b@c", "a\0@c"] {
            assert!(Email::parse(text).is_err(), "{text}");
        }
    }
}
