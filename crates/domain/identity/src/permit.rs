//! Proof of permission. Use cases take a [`Permit`], and only this crate can make one.

use std::{marker::PhantomData, net::IpAddr, sync::Arc};

use clew_protocol::{Actor, Code, Problem, Recovery, Result, Role, Scope};
use clew_store::Initiator;

use crate::{beyond_claim, proof::Proof};

/// Something that a credential may be allowed to do. Both its scopes and its holder's role count.
pub trait Action {
    const WHAT: &str;
    /// Any one of these will do. The first is the one to ask for. With none, no bearer token will
    /// do: it takes a person who is signed in to the console.
    const SCOPES: &[Scope];
    const ROLES: &[Role];
}

pub mod action {
    use clew_protocol::{
        Role::{self, Admin, Auditor, Member, Owner},
        Scope,
    };

    macro_rules! actions {
        ($($name:ident: $what:literal, [$($scope:ident),*], $roles:expr;)+) => {$(
            #[doc = concat!("May ", $what, ".")]
            #[derive(Debug)]
            pub enum $name {}

            impl super::Action for $name {
                const WHAT: &str = $what;
                const SCOPES: &[Scope] = &[$(Scope::$scope),*];
                const ROLES: &[Role] = &$roles;
            }
        )+};
    }

    actions! {
        Nobody: "do this", [], [];
        KeepAccount: "change a person's own account", [], [Owner, Admin, Member, Auditor];
        Consent: "connect an application", [], [Owner, Admin, Member, Auditor];
        Vouch: "invite, unblock, reset passwords and change roles", [], [Owner, Admin];
        ConfigureSso: "set up single sign-on", [], [Owner];
        ConfigureProvisioning: "set up provisioning", [], [Owner];
        Provision: "provision members", [], [];
        Review: "open approvals", [], [Owner, Admin, Member, Auditor];
        Decide: "approve or return work", [], [Owner, Admin, Member];
        Protect: "protect workflows and publish their drafts", [], [Owner, Admin, Member];
        Confirm: "let a migration or a fork past a gate", [], [Owner, Admin];
        TrustEvidence: "say where evidence may come from", [], [Owner, Admin];
        SteerRuns: "change other people's runs", [Admin], [Owner, Admin];
        ReadMembers: "read members and their credentials", [Admin], [Owner, Admin, Auditor];
        ManageMembers: "manage members and service accounts", [Admin], [Owner, Admin];
        ReadWorkflows: "read workflows", [Runs, Workflows], [Owner, Admin, Member, Auditor];
        Author: "create and edit workflows", [Workflows], [Owner, Admin, Member];
        Oversee: "read everybody's workflows and playbooks", [Admin], [Owner, Admin, Auditor];
        Reassign: "transfer workflows and playbooks", [Admin], [Owner, Admin];
        ReadRuns: "read runs", [Runs], [Owner, Admin, Member, Auditor];
        OverseeRuns: "read everybody's runs", [Admin], [Owner, Admin, Auditor];
        DriveRuns: "start and change runs", [Runs], [Owner, Admin, Member];
        ReadPools: "read pools", [Runs, Admin], [Owner, Admin, Member, Auditor];
        ManagePools: "manage pools", [Admin], [Owner, Admin];
        ReadTriggers: "read triggers", [Admin], [Owner, Admin, Auditor];
        ManageTriggers: "manage triggers", [Admin], [Owner, Admin];
        TakeWork: "take work from a pool", [Runs], [Owner, Admin, Member];
        ReadSpend: "read what agents have spent", [Runs, Admin], [Owner, Admin, Member, Auditor];
        ReadAllSpend: "read what everybody's agents have spent", [Admin], [Owner, Admin, Auditor];
        LiftLimits: "let a parked run go on, or change its limit", [Admin], [Owner, Admin, Member];
        ReadNotes: "read notes", [Runs], [Owner, Admin, Member, Auditor];
        WriteNotes: "save and delete notes", [Runs], [Owner, Admin, Member];
        ReadKnowledge: "read knowledge", [Runs, Workflows, Admin], [Owner, Admin, Member, Auditor];
        WriteKnowledge: "change shared knowledge", [Workflows, Admin], [Owner, Admin, Member];
        Govern: "change prompts, roles, policy and required standards", [Admin], [Owner, Admin];
        Promote: "decide on a proposed skill", [], [Owner, Admin, Member];
        Steer: "make a binding decision about a run", [], [Owner, Admin, Member];
        ReadArtifacts: "read artifacts", [Runs], [Owner, Admin, Member, Auditor];
        WriteArtifacts: "publish and delete artifacts", [Runs], [Owner, Admin, Member];
        Withdraw: "withdraw workflow versions", [Admin], [Owner, Admin];
        ReadSettings: "read settings", [Runs, Workflows, Admin], [Owner, Admin, Member, Auditor];
        ChangeSettings: "change the organization's settings", [Admin], [Owner, Admin];
        ReadAudit: "read the audit history", [Admin], [Owner, Admin, Auditor];
        ReadSetup: "read how sign-on, evidence and webhooks are set up", [Admin], [Owner, Admin, Auditor];
        ManageWebhooks: "manage webhooks", [Admin], [Owner, Admin];
        Administer: "manage tokens", [Admin], [Owner, Admin];
    }
}

/// An authenticated credential.
#[derive(Clone, Debug)]
pub struct Principal {
    pub(crate) actor: Actor,
    pub(crate) role: Role,
    pub(crate) scopes: Arc<[Scope]>,
    pub(crate) agent: Option<Arc<str>>,
    pub(crate) accepted_catalog: Option<i32>,
    pub(crate) proof: Proof,
}

impl Principal {
    pub fn actor(&self) -> Actor {
        self.actor
    }

    pub fn role(&self) -> Role {
        self.role
    }

    /// An access token is for the resources that it names. An API token is for all.
    pub fn check_audience(&self, resource: &str) -> Result<()> {
        let Proof::Bearer(bearer) = &self.proof else { return Ok(()) };
        if bearer.claims().is_none_or(|claims| claims.aud.iter().any(|aud| aud == resource)) {
            return Ok(());
        }
        let message = format!("This access token is for another resource. Ask for {resource}.");
        Err(Problem::new(Code::Unauthenticated, message))
    }

    /// The agent that the credential was made for, such as `claude`.
    pub fn agent(&self) -> Option<&str> {
        self.agent.as_deref()
    }

    /// The newest tool catalog that a client on this credential has fetched.
    pub fn accepted_catalog(&self) -> Option<i32> {
        self.accepted_catalog
    }

    pub fn may<A: Action>(&self) -> bool {
        A::ROLES.contains(&self.role) && self.permit::<A>().is_ok()
    }

    pub fn permit<A: Action>(&self) -> Result<Permit<A>> {
        if let Proof::Claim(..) = self.proof {
            return Err(beyond_claim(A::WHAT));
        }
        // The role comes first: no new token would mend it.
        if !A::ROLES.contains(&self.role) {
            let message = format!("Your role in this organization may not {}.", A::WHAT);
            return Err(Problem::new(Code::Forbidden, message));
        }
        match A::SCOPES {
            [] if !matches!(self.proof, Proof::SignIn) => {
                let message = format!("No token may {}. Sign in to the console.", A::WHAT);
                Err(Problem::new(Code::Forbidden, message))
            }
            [needed, ..] if !A::SCOPES.iter().any(|scope| self.scopes.contains(scope)) => {
                let message = format!("This credential needs the `{needed}` scope to {}.", A::WHAT);
                Err(Problem::new(Code::InsufficientScope, message)
                    .recover_by(Recovery::ObtainScope(*needed)))
            }
            _ => Ok(Permit {
                oversees: action::Oversee::ROLES.contains(&self.role)
                    && self.scopes.contains(&Scope::Admin),
                is_persons: matches!(self.proof, Proof::SignIn),
                ..Permit::new(self.actor)
            }),
        }
    }
}

#[derive(Debug)]
pub struct Permit<A> {
    actor: Actor,
    oversees: bool,
    is_persons: bool,
    action: PhantomData<A>,
}

// By hand, since deriving would ask the same of `A`.
impl<A> Clone for Permit<A> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<A> Copy for Permit<A> {}

impl<A> Permit<A> {
    pub(crate) fn new(actor: Actor) -> Self {
        Self { actor, oversees: false, is_persons: false, action: PhantomData }
    }

    /// Whether it holds for everybody's workflows and playbooks, as with [`action::Oversee`].
    pub fn oversees(&self) -> bool {
        self.oversees
    }

    /// Whether a person has it, signed in to the console.
    pub fn is_persons(&self) -> bool {
        self.is_persons
    }

    pub fn actor(&self) -> Actor {
        self.actor
    }
}

/// Proof that the caller runs the installation.
#[derive(Debug)]
pub struct Operator {
    pub(crate) address: Option<IpAddr>,
}

impl Operator {
    pub fn address(&self) -> Option<IpAddr> {
        self.address
    }

    pub fn initiator(&self) -> Initiator {
        Initiator::Operator(self.address)
    }
}

#[cfg(test)]
mod tests {
    use clew_protocol::{TenantId, TokenId, UserId};

    use super::{action::*, *};
    use crate::proof::Bearer;

    fn refusal<A: Action>(role: Role, scopes: &[Scope]) -> Option<Code> {
        let actor = Actor {
            tenant: TenantId::generate(),
            user: UserId::generate(),
            credential: TokenId::generate(),
            address: None,
        };
        let (scopes, proof) = (scopes.into(), Proof::Bearer(Bearer::api_token("")));
        let principal =
            Principal { actor, role, scopes, agent: None, accepted_catalog: None, proof };
        principal.permit::<A>().err().map(|problem| problem.code)
    }

    #[test]
    fn scope_and_role_must_both_allow_an_action() {
        assert_eq!(refusal::<Administer>(Role::Admin, &[Scope::Admin]), None);
        assert_eq!(refusal::<Administer>(Role::Owner, Scope::AGENT), Some(Code::InsufficientScope));
        assert_eq!(refusal::<Administer>(Role::Member, Scope::ALL), Some(Code::Forbidden));
    }

    #[test]
    fn no_token_does_what_takes_a_sign_in() {
        assert_eq!(refusal::<Vouch>(Role::Owner, Scope::ALL), Some(Code::Forbidden));
    }

    #[test]
    fn an_auditor_reads_and_changes_nothing() {
        assert_eq!(refusal::<ReadRuns>(Role::Auditor, Scope::ALL), None);
        assert_eq!(refusal::<ReadWorkflows>(Role::Auditor, &[Scope::Workflows]), None);
        assert_eq!(refusal::<DriveRuns>(Role::Auditor, Scope::ALL), Some(Code::Forbidden));
        assert_eq!(refusal::<Author>(Role::Auditor, Scope::ALL), Some(Code::Forbidden));
    }
}
