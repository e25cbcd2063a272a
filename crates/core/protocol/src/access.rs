//! Who is acting, and the two things that bound what they may do.

use std::net::IpAddr;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use uuid::Uuid;

use crate::{ClaimId, ExecutionId, TenantId, Timestamp, TokenId, UserId};

/// One person in one tenant, acting through one credential.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Actor {
    pub tenant: TenantId,
    pub user: UserId,
    pub credential: TokenId,
    /// Where the call came from.
    pub address: Option<IpAddr>,
}

impl Actor {
    /// The operator, who is nobody's member and has no token of the tenant's: both ids are nil.
    pub fn operator(tenant: TenantId, address: Option<IpAddr>) -> Self {
        Self { tenant, user: Uuid::nil().into(), credential: Uuid::nil().into(), address }
    }

    pub fn is_operator(self) -> bool {
        self.user.uuid().is_nil()
    }
}

/// What a person is in a tenant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    Owner,
    Admin,
    Member,
    /// Reads everything and changes nothing.
    Auditor,
}

impl Role {
    pub const ALL: &[Self] = &[Self::Owner, Self::Admin, Self::Member, Self::Auditor];
}

/// What a credential is for. No scope implies another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Scope {
    Runs,
    Workflows,
    Admin,
}

impl Scope {
    pub const ALL: &[Self] = &[Self::Runs, Self::Workflows, Self::Admin];
    /// What an agent's credential has unless asked otherwise.
    pub const AGENT: &[Self] = &[Self::Runs, Self::Workflows];

    /// Those of ours that an OAuth `scope` names. Clients add others, such as `offline_access`.
    pub fn named_in(text: &str) -> Vec<Self> {
        let is_named = |scope: &Self| text.split(' ').any(|word| word == scope.to_string());
        Self::ALL.iter().copied().filter(is_named).collect()
    }

    /// As an OAuth `scope`.
    pub fn join(scopes: &[Self]) -> String {
        scopes.iter().map(Self::to_string).collect::<Vec<_>>().join(" ")
    }
}

/// Who acts on a run, and whose run it is. The history names the one, and the other's notes,
/// knowledge and channels are what the run uses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RunAccess {
    pub run: ExecutionId,
    pub owner: UserId,
    pub by: Actor,
    /// A write by a claim's token is fenced: it loses unless the claim still stands.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub claim: Option<ByClaim>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ByClaim {
    pub id: ClaimId,
    pub since: Timestamp,
}

impl RunAccess {
    /// If the run is somebody else's, it reads as not found.
    pub fn own(by: Actor, run: ExecutionId) -> Self {
        Self { run, owner: by.user, by, claim: None }
    }

    pub fn is_own(self) -> bool {
        self.owner == self.by.user
    }

    pub fn tenant(self) -> TenantId {
        self.by.tenant
    }

    /// For look-ups of what the owner may read. It has no credential, since nobody is calling.
    pub fn for_owner(self) -> Actor {
        Actor { user: self.owner, ..Actor::operator(self.tenant(), None) }
    }

    /// For what the server does by itself, which the history lists under the run's owner.
    #[must_use]
    pub fn by_server(self) -> Self {
        Self { by: self.for_owner(), claim: None, ..self }
    }
}
