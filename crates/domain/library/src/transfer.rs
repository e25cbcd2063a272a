//! Giving workflows and playbooks to another member: one at a time, or all that a leaver owns.

use clew_identity::{
    Permit,
    action::{ManageMembers, ReadMembers, Reassign},
};
use clew_protocol::{Actor, Code, Problem, Result, Role, UserId, WorkflowId};
use clew_store::{AuditKind, Initiator, MemberRow, MemberStatus, TenantTx};
use serde::Serialize;
use serde_json::json;
use utoipa::ToSchema;

use crate::{
    Library, Located, Playbook, Reference,
    calls::{Changer, current},
    playbooks::{look_up, not_found},
};

#[derive(Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct WorkflowTransferred {
    pub workflow_id: WorkflowId,
    pub slug: String,
    pub owner_handle: String,
}

/// What a member owns.
#[derive(Debug)]
pub struct Estate {
    /// Each with its slug.
    pub workflows: Vec<(WorkflowId, String)>,
    pub playbooks: Vec<String>,
    pub live_runs: i64,
}

impl Library {
    /// Its id stays, its old name goes on resolving, and its former owner may still run it.
    pub async fn transfer(
        &self,
        by: &Permit<Reassign>,
        reference: &Reference,
        member: &str,
    ) -> Result<WorkflowTransferred> {
        let mut tenant = self.store.tenant(by.actor().tenant).await?;
        let workflow = self.reach(&mut tenant, by, reference).await?;
        let to = Self::new_owner(&mut tenant, member).await?;
        self.give_workflow(tenant, (by.actor(), by.is_persons()), &workflow, &to).await?;
        Ok(WorkflowTransferred {
            workflow_id: workflow.id,
            slug: workflow.slug,
            owner_handle: to.handle,
        })
    }

    pub async fn transfer_playbook(
        &self,
        by: &Permit<Reassign>,
        reference: &str,
        member: &str,
    ) -> Result<Playbook> {
        let mut tenant = self.store.tenant(by.actor().tenant).await?;
        let row = look_up(&mut tenant, (by.actor().user, true), reference).await?;
        let mut row = row.ok_or_else(|| not_found(reference))?;
        let to = Self::new_owner(&mut tenant, member).await?;
        if row.owner != to.id {
            give_playbook(tenant, by.actor(), (row.owner, &row.name), &to).await?;
        }
        (row.owner_handle, row.content) = (to.handle, None);
        Ok(row.into())
    }

    /// The member with this id or handle, if they can own a workflow.
    pub async fn new_owner(tenant: &mut TenantTx, member: &str) -> Result<MemberRow> {
        let id =
            tenant.find_member(member).await?.ok_or_else(|| Problem::member_not_found(member))?;
        let member = tenant.member(id).await?;
        if member.status != MemberStatus::Active || member.role == Role::Auditor {
            let handle = &member.handle;
            let message =
                format!("'{handle}' can own nothing. Name an active member who is no auditor.");
            return Err(Problem::invalid(message));
        }
        Ok(member)
    }

    pub async fn estate(&self, by: &Permit<ReadMembers>, member: UserId) -> Result<Estate> {
        self.estate_of(by.actor(), member).await
    }

    /// What cannot be given, such as a workflow whose slug the heir has already, stays under the
    /// leaver's name. It still runs there, and administrators edit it.
    pub async fn bequeath(
        &self,
        by: &Permit<ManageMembers>,
        from: UserId,
        to: &MemberRow,
    ) -> Result<()> {
        let (actor, Estate { workflows, playbooks, .. }) =
            (by.actor(), self.estate_of(by.actor(), from).await?);
        let unless_refused = |given: Result<()>| match given {
            Err(Problem {
                code: Code::AlreadyExists | Code::GateInTheWay | Code::RevisionConflict,
                ..
            }) => Ok(()),
            given => given,
        };
        for (id, _) in workflows {
            let mut tenant = self.store.tenant(actor.tenant).await?;
            if let Some(workflow) =
                current(&mut tenant, id).await?.filter(|it| it.owner == Some(from))
            {
                // Nobody has looked at this one, so it is checked as a token's change is.
                unless_refused(self.give_workflow(tenant, (actor, false), &workflow, to).await)?;
            }
        }
        for name in playbooks {
            let tenant = self.store.tenant(actor.tenant).await?;
            unless_refused(give_playbook(tenant, actor, (from, &name), to).await)?;
        }
        Ok(())
    }

    async fn estate_of(&self, by: Actor, member: UserId) -> Result<Estate> {
        let mut tenant = self.store.tenant(by.tenant).await?;
        Ok(Estate {
            workflows: tenant.workflows_of(member).await?,
            playbooks: tenant.playbooks_of(member).await?,
            live_runs: tenant.count_live_runs_of(member).await?,
        })
    }

    async fn give_workflow(
        &self,
        mut tenant: TenantTx,
        by: Changer,
        workflow: &Located,
        to: &MemberRow,
    ) -> Result<()> {
        let (Located { id, slug, .. }, (actor, _)) = (workflow, by);
        let built_in =
            || Problem::invalid("A built-in workflow has no owner. Transfer a `copy` of it.");
        let from = workflow.owner.ok_or_else(built_in)?;
        if from == to.id {
            return Ok(());
        }
        tenant.lock_protection(*id).await?;
        tenant.lock_public_slug(*id, slug).await?;
        if tenant.holder_of_name(to.id, slug, *id).await?.is_some() {
            let message = format!(
                "'{}/{slug}' names another workflow already. Delete that one, or choose another member.",
                to.handle
            );
            return Err(Problem::new(Code::AlreadyExists, message));
        }
        let changed = || {
            Problem::new(Code::RevisionConflict, "The workflow has just been changed. Try again.")
        };
        let version = current(&mut tenant, *id).await?.ok_or_else(changed)?.version;
        // It must go on calling what it does, so its new owner gets the use of that.
        let own_calls =
            self.calls_of(&mut tenant, workflow.as_owner(actor), (*id, version)).await?;
        let callees = Vec::from_iter(
            own_calls.iter().map(|call| &call.callee).filter(|it| it.owner.is_some()),
        );
        let mut calls = Vec::new();
        for changed in callees.iter().copied().chain([workflow]) {
            calls.extend(self.guarded_calls(&mut tenant, by, changed).await?);
        }
        if !tenant.transfer_workflow(*id, from, to.id).await? {
            return Err(changed());
        }
        tenant.grant_use(*id, from).await?;
        for callee in callees {
            tenant.grant_use(callee.id, to.id).await?;
        }
        calls.extend(own_calls);
        self.check_calls(&mut tenant, by, calls).await?;
        let (by, detail) = (Initiator::Member(actor), json!({"from": from, "to": to.id}));
        tenant.audit_detail(by, AuditKind::WorkflowTransfer, id.uuid(), detail).await?;
        Ok(tenant.commit().await?)
    }
}

async fn give_playbook(
    mut tenant: TenantTx,
    by: Actor,
    (from, name): (UserId, &str),
    to: &MemberRow,
) -> Result<()> {
    tenant.lock_playbooks(to.id).await?;
    let id = tenant.transfer_playbook(name, from, to.id).await?.ok_or_else(|| {
        let message = format!(
            "'{}' has a playbook '{name}' already. Delete that one, or choose another member.",
            to.handle
        );
        Problem::new(Code::AlreadyExists, message)
    })?;
    let (by, detail) = (Initiator::Member(by), json!({"from": from, "to": to.id}));
    tenant.audit_detail(by, AuditKind::PlaybookTransfer, id, detail).await?;
    Ok(tenant.commit().await?)
}
