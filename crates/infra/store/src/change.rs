//! What migrating, forking and rehearsing runs need to read.

use clew_protocol::{EntryKind, ExecutionId, Timestamp, UserId, VersionId, WorkflowId};

use crate::{Result, TenantTx};

/// A history row, with what it takes to play it again.
#[derive(Clone, Debug)]
pub struct PastEntry {
    pub sequence: i64,
    pub at: Timestamp,
    pub kind: EntryKind,
    pub input: Option<Vec<u8>>,
    pub terms: Option<Vec<u8>>,
    pub path: Vec<String>,
    pub next_node_id: Option<String>,
}

#[derive(Clone, Copy, Debug)]
pub struct RunsToMigrate<'a> {
    pub workflow: WorkflowId,
    /// Those on it are left out.
    pub target: VersionId,
    /// `None` takes everybody's.
    pub owner: Option<UserId>,
    /// Empty takes all.
    pub only: &'a [ExecutionId],
    pub after: Option<ExecutionId>,
    pub limit: i64,
}

impl TenantTx {
    /// The rows up to `through` that changed the run's state, oldest first. `None` if there are more
    /// than `max_rows` of them, or more than `max_bytes`.
    pub async fn past_entries(
        &mut self,
        run: ExecutionId,
        through: i64,
        max_rows: i64,
        max_bytes: i64,
    ) -> Result<Option<Vec<PastEntry>>> {
        let fits = sqlx::query_scalar!(
            r#"select count(*) <= $4 and coalesce(sum(bytes), 0) <= $5 as "fits!"
               from (select length(input) as bytes from history
                     where tenant_id = $1 and execution_id = $2 and sequence <= $3
                     limit $4::bigint + 1) sized"#,
            self.id.uuid(),
            run.uuid(),
            through,
            max_rows,
            max_bytes,
        );
        if !fits.fetch_one(&mut self.tx).await? {
            return Ok(None);
        }
        let entries = sqlx::query_as!(
            PastEntry,
            r#"select sequence, at, kind as "kind: _", input, terms, path, next_node_id from history
             where tenant_id = $1 and execution_id = $2 and sequence <= $3
               and outcome in ('accepted', 'failed')
               and (receipt is not null or kind in ('variable', 'signal', 'migrate'))
             order by sequence"#,
            self.id.uuid(),
            run.uuid(),
            through,
        );
        Ok(Some(entries.fetch_all(&mut self.tx).await?))
    }

    /// The input of the first row that moved the run to another version.
    pub async fn first_migration(&mut self, run: ExecutionId) -> Result<Option<Vec<u8>>> {
        let input = sqlx::query_scalar!(
            r#"select input as "input!" from history
               where tenant_id = $1 and execution_id = $2 and kind in ('recover', 'migrate')
                 and position('{"fromVersionId":' in input) = 1
               order by sequence limit 1"#,
            self.id.uuid(),
            run.uuid(),
        );
        Ok(input.fetch_optional(&mut self.tx).await?)
    }

    /// Live runs, by id.
    pub async fn runs_to_migrate(&mut self, which: RunsToMigrate<'_>) -> Result<Vec<ExecutionId>> {
        let runs = sqlx::query_scalar!(
            r#"select id as "id: ExecutionId" from executions
               where tenant_id = $1 and completed_at is null and workflow_id = $2 and version_id <> $3
                 and ($4::uuid is null or user_id = $4) and ($6::uuid is null or id > $6)
                 and (cardinality($5::uuid[]) = 0 or id = any ($5))
               order by id limit $7"#,
            self.id.uuid(),
            which.workflow.uuid(),
            which.target.uuid(),
            which.owner.map(UserId::uuid),
            which.only as _,
            which.after.map(ExecutionId::uuid),
            which.limit,
        );
        Ok(runs.fetch_all(&mut self.tx).await?)
    }

    /// Newest first.
    pub async fn recent_runs(
        &mut self,
        user: UserId,
        workflow: WorkflowId,
        limit: i64,
    ) -> Result<Vec<ExecutionId>> {
        let runs = sqlx::query_scalar!(
            r#"select id as "id: ExecutionId" from executions
               where tenant_id = $1 and user_id = $2 and workflow_id = $3
               order by id desc limit $4"#,
            self.id.uuid(),
            user.uuid(),
            workflow.uuid(),
            limit,
        );
        Ok(runs.fetch_all(&mut self.tx).await?)
    }

    pub async fn version_at(
        &mut self,
        workflow: WorkflowId,
        revision: i32,
    ) -> Result<Option<VersionId>> {
        let version = sqlx::query_scalar!(
            "select id from workflow_versions
             where tenant_id = $1 and workflow_id = $2 and revision = $3",
            self.id.uuid(),
            workflow.uuid(),
            revision,
        );
        Ok(version.fetch_optional(&mut self.tx).await?.map(Into::into))
    }

    pub async fn is_withdrawn(&mut self, version: VersionId) -> Result<bool> {
        let withdrawn = sqlx::query_scalar!(
            "select 1 from withdrawn_versions where tenant_id = $1 and version_id = $2",
            self.id.uuid(),
            version.uuid(),
        );
        Ok(withdrawn.fetch_optional(&mut self.tx).await?.is_some())
    }
}
