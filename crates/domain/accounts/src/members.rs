//! Who is in a tenant, and as what. A change takes effect on credentials that are in use.

use clew_identity::{
    Permit, Salt,
    action::{KeepAccount, ManageMembers, ReadMembers, Vouch},
    check_name, enroll,
};
use clew_library::Library;
use clew_protocol::{Actor, Code, Problem, Result, Role, UserId};
use clew_store::{AuditKind, Initiator, MemberRow, MemberStatus, TenantTx, TiesRow};
use serde_json::json;

use crate::Accounts;

/// What gives access takes a sign-in to the console. A token can only take access away.
#[derive(Clone, Copy, Debug)]
pub enum Change<'a> {
    Role(&'a Permit<Vouch>, Role),
    Unblock(&'a Permit<Vouch>),
    /// Their credentials stop working, and work again when they are unblocked.
    Block(&'a Permit<ManageMembers>),
    /// Their credentials are revoked, and their runs stay. Their workflows and playbooks go to the
    /// member who is named, or else to the [usual heir](Accounts::usual_heir).
    Remove(&'a Permit<ManageMembers>, Option<&'a str>),
}

impl Change<'_> {
    fn actor(self) -> Actor {
        match self {
            Self::Role(by, _) | Self::Unblock(by) => by.actor(),
            Self::Block(by) | Self::Remove(by, _) => by.actor(),
        }
    }

    fn apply_to(self, member: &MemberRow) -> Result<(Role, MemberStatus)> {
        match (self, member.status) {
            (Self::Role(_, role), status) => {
                if member.email.is_none() {
                    check_service_role(role)?;
                }
                Ok((role, status))
            }
            (Self::Remove(..), _) => Ok((member.role, MemberStatus::Removed)),
            (_, MemberStatus::Invited) => Err(Problem::invalid(
                "This person has not joined yet. Remove them to withdraw the invitation.",
            )),
            (Self::Block(_), _) => Ok((member.role, MemberStatus::Blocked)),
            (Self::Unblock(_), _) => Ok((member.role, MemberStatus::Active)),
        }
    }
}

impl Accounts {
    /// By handle, service accounts included.
    pub async fn members(
        &self,
        by: &Permit<ReadMembers>,
        after_handle: &str,
        limit: u32,
    ) -> Result<Vec<MemberRow>> {
        let mut tenant = self.store.tenant(by.actor().tenant).await?;
        Ok(tenant.members(after_handle, limit.into()).await?)
    }

    /// `member` is an id or a handle.
    pub async fn member(&self, by: &Permit<ReadMembers>, member: &str) -> Result<MemberRow> {
        find(&mut self.store.tenant(by.actor().tenant).await?, member).await
    }

    /// The active ones, oldest first.
    pub async fn owners(&self, by: &Permit<ReadMembers>) -> Result<Vec<MemberRow>> {
        let (mut tenant, mut owners) = (self.store.tenant(by.actor().tenant).await?, Vec::new());
        for id in tenant.owners().await? {
            owners.push(tenant.member(id).await?);
        }
        Ok(owners)
    }

    /// Each with its name. Whoever is shown a colleague's handle may know that too.
    pub async fn names(
        &self,
        by: &Permit<KeepAccount>,
        handles: &[String],
    ) -> Result<Vec<(String, String)>> {
        Ok(self.store.tenant(by.actor().tenant).await?.names(handles).await?)
    }

    pub async fn ties(&self, by: &Permit<ReadMembers>, member: UserId) -> Result<TiesRow> {
        Ok(self.store.tenant(by.actor().tenant).await?.ties(member).await?)
    }

    pub async fn change_member(&self, member: &str, change: Change<'_>) -> Result<MemberRow> {
        let actor = change.actor();
        let mut tenant = self.store.tenant(actor.tenant).await?;
        tenant.lock_members().await?;
        let member = find(&mut tenant, member).await?;
        let (role, status) = change.apply_to(&member)?;
        check_rank(&mut tenant, actor, member.role).await?;
        check_rank(&mut tenant, actor, role).await?;
        // Also for one whom the directory has blocked, so that it cannot bring them back.
        let is_new_bar = match change {
            Change::Block(_) => tenant.set_barred(member.id, true).await?,
            _ => false,
        };
        if (role, status) == (member.role, member.status) && !is_new_bar {
            return Ok(member);
        }
        check_not_last_owner(&mut tenant, member.id).await?;

        let heir = match change {
            Change::Remove(_, Some(heir)) => Some(Library::new_owner(&mut tenant, heir).await?),
            Change::Remove(_, None) => usual_heir(&mut tenant, member_of(actor), member.id).await?,
            _ => None,
        };
        if heir.as_ref().is_some_and(|heir| heir.id == member.id) {
            return Err(Problem::invalid("`heir` is the member who is removed. Name another."));
        }

        let detail = json!({
            "from": {"role": member.role, "status": member.status},
            "to": {"role": role, "status": status},
        });
        let member = MemberRow { role, status, ..member };
        set_standing(&mut tenant, &member).await?;
        if let Change::Unblock(_) = change {
            tenant.set_barred(member.id, false).await?;
            tenant.forget_deactivation(member.id).await?;
        }
        let is_removal = status == MemberStatus::Removed;
        let kind = if is_removal { AuditKind::MemberRemove } else { AuditKind::MemberUpdate };
        tenant.audit_detail(Initiator::Member(actor), kind, member.id.uuid(), detail).await?;
        tenant.commit().await?;
        self.identity.forget_credentials(actor.tenant);
        // After the commit, so that nothing about a workflow can keep a member in.
        if let (Change::Remove(by, _), Some(heir)) = (change, heir) {
            self.library.bequeath(by, member.id, &heir).await?;
        }
        Ok(member)
    }

    /// Who gets what `member` owns, if the caller removes them and names nobody.
    pub async fn usual_heir(
        &self,
        by: &Permit<ReadMembers>,
        member: UserId,
    ) -> Result<Option<MemberRow>> {
        let mut tenant = self.store.tenant(by.actor().tenant).await?;
        usual_heir(&mut tenant, member_of(by.actor()), member).await
    }

    /// A member that is nobody: it cannot sign in, and its tokens outlast whoever made them.
    pub async fn create_service_account(
        &self,
        by: &Permit<ManageMembers>,
        name: &str,
        role: Role,
    ) -> Result<MemberRow> {
        let (actor, name) = (by.actor(), check_name(name)?);
        check_service_role(role)?;
        let mut tenant = self.store.tenant(actor.tenant).await?;
        tenant.lock_members().await?;
        let membership = (role, MemberStatus::Active);
        let id = enroll(&mut tenant, None, name, membership, &Salt::generate()).await?;
        let (by, detail) = (Initiator::Member(actor), json!({"role": role}));
        tenant.audit_detail(by, AuditKind::ServiceAccountCreate, id.uuid(), detail).await?;
        let account = tenant.member(id).await?;
        tenant.commit().await?;
        Ok(account)
    }
}

pub(crate) async fn check_not_last_owner(tenant: &mut TenantTx, member: UserId) -> Result<()> {
    if tenant.owners().await? == [member] {
        let message = "This is the organization's last owner. Make somebody else an owner first.";
        return Err(Problem::new(Code::LastOwner, message));
    }
    Ok(())
}

/// Stores a member's new role or status, and ends what went with the old one.
pub(crate) async fn set_standing(tenant: &mut TenantTx, member: &MemberRow) -> Result<()> {
    tenant.update_member(member).await?;
    // Whoever made a link has seen it. It must not outlast their rank, or rise with another's.
    tenant.delete_links_issued_by(member.id).await?;
    tenant.delete_links_for(member.id).await?;
    tenant.delete_recovery_keys(Some(member.id)).await?;
    match member.status {
        MemberStatus::Removed => tenant.strip_member(member.id).await?,
        MemberStatus::Blocked => tenant.end_sign_ins_of(member.id).await?,
        MemberStatus::Invited | MemberStatus::Active => {}
    }
    Ok(())
}

/// The person who removes them, else the oldest other owner.
pub(crate) async fn usual_heir(
    tenant: &mut TenantTx,
    remover: Option<UserId>,
    leaver: UserId,
) -> Result<Option<MemberRow>> {
    for id in remover.into_iter().chain(tenant.owners().await?).filter(|id| *id != leaver) {
        let member = tenant.member(id).await?;
        if member.email.is_some() {
            return Ok(Some(member));
        }
    }
    Ok(None)
}

pub(crate) async fn find(tenant: &mut TenantTx, member: &str) -> Result<MemberRow> {
    let id = tenant.find_member(member).await?.ok_or_else(|| Problem::member_not_found(member))?;
    Ok(tenant.member(id).await?)
}

/// Whether `actor` may act on, or make, a member with this role. It reads their standing afresh,
/// under the caller's lock, since another administrator may just have changed it.
pub(crate) async fn check_rank(tenant: &mut TenantTx, actor: Actor, role: Role) -> Result<()> {
    if actor.is_operator() {
        return Ok(());
    }
    let own = tenant.member(actor.user).await?;
    let message = match (own.status, own.role) {
        (MemberStatus::Active, Role::Owner) => return Ok(()),
        (MemberStatus::Active, Role::Admin) if role != Role::Owner => return Ok(()),
        (MemberStatus::Active, Role::Admin) => "Only an owner may make or change an owner.",
        _ => "You are no longer an administrator of this organization.",
    };
    Err(Problem::new(Code::Forbidden, message))
}

fn check_service_role(role: Role) -> Result<()> {
    match role {
        Role::Owner => Err(Problem::invalid("An owner must be a person. Choose another `role`.")),
        Role::Admin | Role::Member | Role::Auditor => Ok(()),
    }
}

/// The operator is none.
pub(crate) fn member_of(actor: Actor) -> Option<UserId> {
    (!actor.is_operator()).then_some(actor.user)
}
