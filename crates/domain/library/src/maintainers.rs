//! The members who edit a workflow as its owner does.

use clew_identity::{Permit, action::Author};
use clew_protocol::{Actor, Code, Problem, Result, Role, UserId, WorkflowId, excerpt};
use clew_store::{AuditKind, Initiator, TenantTx};
use serde_json::{Map, Value, json};

use crate::{
    Library, Located, Reference,
    calls::{Changer, current},
};

const MAX_MAINTAINERS: usize = 100;

impl Library {
    /// Their handles. The caller may read the workflow.
    pub async fn maintainers(&self, by: Actor, workflow: &Located) -> Result<Vec<String>> {
        if workflow.maintainers.is_empty() {
            return Ok(Vec::new());
        }
        Ok(self.store.tenant(by.tenant).await?.handles(&workflow.maintainers).await?)
    }

    /// Replaces them, by ids or handles, and returns their handles. It makes no new revision.
    pub async fn set_maintainers(
        &self,
        by: &Permit<Author>,
        reference: &Reference,
        members: &[String],
    ) -> Result<Vec<String>> {
        let (mut tenant, workflow) = self.editable(by, reference).await?;
        tenant.lock_protection(workflow.id).await?;
        let changer = (by.actor(), by.is_persons());
        let members = self.change_maintainers(&mut tenant, changer, workflow.id, members).await?;
        let handles = tenant.handles(&members).await?;
        tenant.commit().await?;
        Ok(handles)
    }

    /// The caller has locked the workflow.
    pub(crate) async fn change_maintainers(
        &self,
        tenant: &mut TenantTx,
        by: Changer,
        id: WorkflowId,
        members: &[String],
    ) -> Result<Vec<UserId>> {
        let gone = || Problem::new(Code::WorkflowNotFound, "The workflow has just been deleted.");
        let workflow = current(tenant, id).await?.ok_or_else(gone)?;
        let members = find_maintainers(tenant, members).await?;
        if members != workflow.maintainers {
            let calls = self.guarded_calls(tenant, by, &workflow).await?;
            tenant.set_maintainers(id, &members).await?;
            self.check_calls(tenant, by, calls).await?;
            let (by, detail) =
                (Initiator::Member(by.0), json!({"from": workflow.maintainers, "to": members}));
            tenant.audit_detail(by, AuditKind::MaintainersSet, id.uuid(), detail).await?;
        }
        Ok(members)
    }
}

pub(crate) async fn find_maintainers(
    tenant: &mut TenantTx,
    names: &[String],
) -> Result<Vec<UserId>> {
    if names.len() > MAX_MAINTAINERS {
        return Err(Problem::invalid(format!("`maintainers` holds at most {MAX_MAINTAINERS}.")));
    }
    let mut members = Vec::new();
    for name in names {
        let unfit =
            |why| Problem::invalid(format!("`maintainers`: '{}' {why}", excerpt(name, 100)));
        let member = tenant.find_member(name).await?;
        let member = member.ok_or_else(|| unfit("is no member. Use a handle or a user id."))?;
        if tenant.member(member).await?.role == Role::Auditor {
            return Err(unfit("is an auditor, and can change nothing. Leave them out."));
        }
        members.extend((!members.contains(&member)).then_some(member));
    }
    Ok(members)
}

/// Versions do not store them, so a definition that is read is given those of today.
pub(crate) fn name_maintainers(definition: &mut Map<String, Value>, handles: Vec<String>) {
    if !handles.is_empty() {
        let place = definition.keys().position(|key| key == "visibility").map_or(0, |at| at + 1);
        definition.shift_insert(place, "maintainers".into(), json!(handles));
    }
}
