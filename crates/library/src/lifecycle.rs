//! Copying, publishing and deleting a workflow.

use clew_identity::{Permit, action::Author};
use clew_protocol::{Code, Problem, WorkflowId};
use clew_runtime::offload;
use clew_store::{AuditKind, Initiator, Visibility};
use serde::Serialize;
use serde_json::{Value, json};

use crate::{Library, Reference, Saved, WorkflowFile, read::parse};

/// The fields by which a definition says where it belongs.
pub(crate) const PLACEMENT: [&str; 4] = ["id", "slug", "owner", "visibility"];

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct VisibilityChange {
    pub workflow_id: WorkflowId,
    pub previous_visibility: Visibility,
    pub new_visibility: Visibility,
}

impl Library {
    /// The caller's own private copy of any workflow that they may use.
    pub async fn copy(
        &self,
        by: &Permit<Author>,
        reference: &Reference,
        new_name: Option<String>,
    ) -> Result<Saved, Problem> {
        let (original, source) = self.source(by.actor(), reference).await?;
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
    ) -> Result<VisibilityChange, Problem> {
        let (mut tenant, workflow) = self.own(by.actor(), reference).await?;
        if workflow.visibility != visibility {
            tenant.set_visibility(workflow.id, visibility).await?;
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

    /// Nobody finds or starts it again, and its slug is free. Its runs go on.
    pub async fn delete(
        &self,
        by: &Permit<Author>,
        reference: &Reference,
        expected_revision: Option<i32>,
    ) -> Result<WorkflowId, Problem> {
        let (mut tenant, workflow) = self.own(by.actor(), reference).await?;
        workflow.check_revision(expected_revision)?;
        if tenant.lock_protection(workflow.id).await? {
            let message =
                "This workflow is protected. A person must lift that in the console first.";
            return Err(Problem::new(Code::Forbidden, message));
        }
        if !tenant.delete_workflow(workflow.id, workflow.revision).await? {
            let message = "The workflow has just been changed, so it was not deleted.";
            return Err(Problem::new(Code::RevisionConflict, message));
        }
        let by = Initiator::Member(by.actor());
        tenant.audit(by, AuditKind::WorkflowDelete, workflow.id.uuid()).await?;
        tenant.commit().await?;
        Ok(workflow.id)
    }
}
