//! What a `read-run` or a `read-workflow` node is told. It finds only what the run's owner could.

use clew_library::Reference;
use clew_protocol::{Code, ExecutionId, Problem, Result, RunAccess};
use clew_store::TenantTx;
use clew_workflow::{RunFacts, WorkflowFacts};
use serde_json::json;

use crate::Engine;

pub(crate) async fn run_facts(
    tenant: &mut TenantTx,
    access: RunAccess,
    id: &str,
) -> Result<Option<RunFacts>> {
    let Ok(id) = id.parse::<ExecutionId>() else { return Ok(None) };
    let Some(run) = tenant.run_summary(access.owner, id).await? else { return Ok(None) };
    let last = run.completed_at.unwrap_or(run.updated_at);
    Ok(Some(RunFacts {
        execution_id: id.to_string(),
        workflow_id: run.workflow.to_string(),
        version_id: run.version.to_string(),
        status: json!(run.status).as_str().unwrap_or_default().to_owned(),
        entries: tenant.history_length(id).await?.unsigned_abs(),
        errors: run.error_count.unsigned_abs().into(),
        seconds: last.epoch_millis().abs_diff(run.created_at.epoch_millis()) / 1_000,
    }))
}

impl Engine {
    pub(crate) async fn workflow_facts(
        &self,
        tenant: &mut TenantTx,
        access: RunAccess,
        name: &str,
    ) -> Result<Option<WorkflowFacts>> {
        let Ok(reference) = Reference::parse(name) else { return Ok(None) };
        let found = match self.library.locate(tenant, access.for_owner(), &reference).await {
            Err(Problem { code: Code::WorkflowNotFound, .. }) => return Ok(None),
            found => found?,
        };
        Ok(Some(WorkflowFacts {
            workflow_id: found.id.to_string(),
            version_id: found.version.to_string(),
            name: format!("{}/{}", found.owner_handle, found.slug),
            revision: found.revision.unsigned_abs(),
            // Ids are ordered by time, but for those of built-in versions.
            saved_since_start: found.owner.is_some() && found.version.uuid() > access.run.uuid(),
        }))
    }
}
