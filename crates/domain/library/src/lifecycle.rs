//! Copying, publishing and deleting a workflow.

use clew_identity::{Permit, action::Author};
use clew_protocol::{Actor, Code, Problem, Result, WorkflowId, links};
use clew_runtime::offload;
use clew_store::{AuditKind, Initiator, TenantTx, Visibility};
use serde::Serialize;
use serde_json::{Value, json};
use utoipa::ToSchema;

use crate::{
    Library, Reference, Saved, WorkflowFile,
    calls::{Changer, current},
    claimed::PLACEMENT,
    read::parse,
    reference::Published,
};

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct VisibilityChange {
    pub workflow_id: WorkflowId,
    pub previous_visibility: Visibility,
    pub new_visibility: Visibility,
}

#[derive(Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Deletion {
    pub workflow_id: WorkflowId,
    pub deleted: bool,
    /// Says so if it waits for a person, and where.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub draft: Option<String>,
}

impl Library {
    /// The caller's own private copy of any workflow that they may use.
    pub async fn copy(
        &self,
        by: &Permit<Author>,
        reference: &Reference,
        new_name: Option<String>,
    ) -> Result<Saved> {
        let (original, source) = self.source(by, reference).await?;
        let mut definition = offload(move || parse(&source)).await??;
        definition.retain(|key, _| !PLACEMENT.contains(&key.as_str()));
        let mut definition = Value::Object(definition);
        if let Some(Value::String(name)) = definition.pointer_mut("/metadata/name") {
            *name = new_name.unwrap_or_else(|| format!("{name} (copy)"));
        }
        let source = self.kept_source(by.actor(), original.id, original.revision).await?;
        self.create(by, WorkflowFile { definition, source }, false).await
    }

    /// It makes no new revision.
    pub async fn set_visibility(
        &self,
        by: &Permit<Author>,
        reference: &Reference,
        visibility: Visibility,
    ) -> Result<VisibilityChange> {
        let (mut tenant, workflow) = self.editable(by, reference).await?;
        if workflow.visibility != visibility {
            tenant.lock_protection(workflow.id).await?;
            self.claim_slug(&mut tenant, (workflow.id, &workflow.slug), Some(visibility)).await?;
            self.change_visibility(
                &mut tenant,
                (by.actor(), by.is_persons()),
                workflow.id,
                visibility,
            )
            .await?;
            let (by, detail) = (Initiator::Member(by.actor()), json!({"visibility": visibility}));
            tenant.audit_detail(by, AuditKind::WorkflowEdit, workflow.id.uuid(), detail).await?;
            tenant.commit().await?;
        }
        Ok(VisibilityChange {
            workflow_id: workflow.id,
            previous_visibility: workflow.visibility,
            new_visibility: visibility,
        })
    }

    /// The caller has locked the workflow and claimed its slug, and records the change.
    pub(crate) async fn change_visibility(
        &self,
        tenant: &mut TenantTx,
        by: Changer,
        id: WorkflowId,
        visibility: Visibility,
    ) -> Result<()> {
        let Some(workflow) = current(tenant, id).await?.filter(|it| it.visibility != visibility)
        else {
            return Ok(());
        };
        let calls = self.guarded_calls(tenant, by, &workflow).await?;
        tenant.set_visibility(id, visibility).await?;
        self.check_calls(tenant, by, calls).await
    }

    /// Nobody finds or starts it again, and its slug is free. Its runs go on. If a gate depends on
    /// it, this only asks a person to do that.
    pub async fn delete(
        &self,
        by: &Permit<Author>,
        reference: &Reference,
        expected_revision: Option<i32>,
    ) -> Result<Deletion> {
        let (mut tenant, workflow) = self.editable(by, reference).await?;
        // Or deleting one's own twice would delete a colleague's.
        if matches!(reference, Reference::Slug { handle: None, .. })
            && !workflow.is_maintained_by(by.actor().user)
        {
            let name = format!("{}/{}", workflow.owner_handle, workflow.slug);
            let message =
                format!("That is somebody else's workflow. To delete it, name it '{name}'.");
            return Err(Problem::new(Code::Forbidden, message));
        }
        workflow.check_revision(expected_revision)?;
        if tenant.lock_protection(workflow.id).await? {
            let message =
                "This workflow is protected. A person must lift that in the console first.";
            return Err(Problem::new(Code::Forbidden, message));
        }
        let (workflow_id, actor) = (workflow.id, by.actor());
        let it = Published {
            id: workflow_id,
            owner: workflow.as_owner(actor).user,
            slug: &workflow.slug,
            version: workflow.version,
        };
        if !self.is_guarded(&mut tenant, it).await? {
            delete_now(tenant, actor, workflow_id, workflow.revision).await?;
            return Ok(Deletion { workflow_id, deleted: true, draft: None });
        }
        tenant.set_deletion_asked(workflow_id, true).await?;
        let (by, detail) = (Initiator::Member(actor), json!({"deletes": true}));
        tenant.audit_detail(by, AuditKind::DraftSave, workflow_id.uuid(), detail).await?;
        tenant.commit().await?;
        let url = format!("{}{}", self.public_url, links::draft(workflow_id));
        let draft = format!(
            "A gate depends on this workflow, so it is not deleted yet. A person decides at {url}"
        );
        Ok(Deletion { workflow_id, deleted: false, draft: Some(draft) })
    }
}

pub(crate) async fn delete_now(
    mut tenant: TenantTx,
    by: Actor,
    id: WorkflowId,
    revision: i32,
) -> Result<()> {
    if !tenant.delete_workflow(id, revision).await? {
        let message = "The workflow has just been changed, so it was not deleted.";
        return Err(Problem::new(Code::RevisionConflict, message));
    }
    tenant.audit(Initiator::Member(by), AuditKind::WorkflowDelete, id.uuid()).await?;
    Ok(tenant.commit().await?)
}
