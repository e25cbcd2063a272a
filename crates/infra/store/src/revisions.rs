//! A workflow's past, and the changes to it that make no new version.

use clew_protocol::{Page, Timestamp, WorkflowId};
use serde::Serialize;
use utoipa::ToSchema;

use crate::{Result, TenantTx, Visibility};

#[derive(Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = WorkflowVersionSummary)]
pub struct RevisionRow {
    pub revision: i32,
    /// Of the definition, in bytes.
    pub size: i32,
    pub withdrawn: bool,
    /// The handle of the member who saved or published it.
    pub author: Option<String>,
    pub created_at: Timestamp,
}

#[derive(Debug)]
pub struct PastDefinition {
    pub source: Vec<u8>,
    pub is_withdrawn: bool,
    pub created_at: Timestamp,
}

impl TenantTx {
    /// Newest first, from the revision `newest` down.
    pub async fn revisions(
        &mut self,
        workflow: WorkflowId,
        newest: i32,
        page: Page,
    ) -> Result<Vec<RevisionRow>> {
        let rows = sqlx::query_as!(
            RevisionRow,
            r#"select revision, length(definition) as "size!", created_at,
                      (select handle from members where (tenant_id, user_id) = ($1, author_id)) as author,
                      exists (select from withdrawn_versions gone
                              where gone.tenant_id = $1 and gone.version_id = v.id) as "withdrawn!"
               from workflow_versions v
               where tenant_id = $1 and workflow_id = $2 and revision <= $3
               order by revision desc limit $4 offset $5"#,
            self.id.uuid(),
            workflow.uuid(),
            newest,
            i64::from(page.limit),
            i64::from(page.offset),
        );
        Ok(rows.fetch_all(&mut self.tx).await?)
    }

    pub async fn past_definition(
        &mut self,
        workflow: WorkflowId,
        revision: i32,
    ) -> Result<Option<PastDefinition>> {
        let row = sqlx::query_as!(
            PastDefinition,
            r#"select definition as source, created_at,
                      exists (select from withdrawn_versions gone
                              where gone.tenant_id = $1 and gone.version_id = v.id)
                          as "is_withdrawn!"
               from workflow_versions v
               where tenant_id = $1 and workflow_id = $2 and revision = $3"#,
            self.id.uuid(),
            workflow.uuid(),
            revision,
        );
        Ok(row.fetch_optional(&mut self.tx).await?)
    }

    pub async fn set_visibility(&mut self, workflow: WorkflowId, to: Visibility) -> Result<()> {
        let change = sqlx::query!(
            "update workflows set visibility = $3, updated_at = now()
             where tenant_id = $1 and id = $2",
            self.id.uuid(),
            workflow.uuid(),
            to as _,
        );
        self.execute(change).await.map(drop)
    }

    /// Its versions stay, for the runs that are pinned to them. False if it is gone already, or
    /// no longer at this revision.
    pub async fn delete_workflow(&mut self, workflow: WorkflowId, revision: i32) -> Result<bool> {
        let deleted = sqlx::query!(
            "update workflows set deleted_at = now()
             where tenant_id = $1 and id = $2 and revision = $3 and deleted_at is null",
            self.id.uuid(),
            workflow.uuid(),
            revision,
        );
        Ok(self.execute(deleted).await? == 1)
    }
}
