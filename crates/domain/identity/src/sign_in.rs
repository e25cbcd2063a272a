//! From a browser's cookie to who is signed in. No bearer token leads here.

use std::net::IpAddr;

use clew_protocol::{Actor, Result, Scope};

use crate::{Identity, Principal, Ticket, proof::Proof};

/// A person, signed in to the console of one tenant.
#[derive(Clone, Debug)]
pub struct Membership {
    pub principal: Principal,
    pub slug: String,
    pub email: String,
    pub name: String,
}

impl Identity {
    /// Oldest first, and none for a browser that is not signed in. It is never cached.
    pub async fn memberships(
        &self,
        cookie: &Ticket,
        address: Option<IpAddr>,
    ) -> Result<Vec<Membership>> {
        let rows = self.store.find_sign_in(&cookie.hash()).await?;
        let memberships = rows.into_iter().map(|row| Membership {
            principal: Principal {
                actor: Actor { tenant: row.tenant, user: row.user, credential: row.id, address },
                role: row.role,
                scopes: Scope::ALL.into(),
                agent: None,
                accepted_catalog: None,
                proof: Proof::SignIn,
            },
            slug: row.slug,
            email: row.email,
            name: row.name,
        });
        Ok(memberships.collect())
    }
}
