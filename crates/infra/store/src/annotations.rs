//! A run's title, reminders, open question, parent and owner. The caller has checked whose run it is.

use clew_protocol::{AttemptId, ExecutionId, VersionId};

use crate::{OwnerChange, Result, TenantTx, fold};

/// The values are JSON.
#[derive(Clone, Debug)]
pub enum AnnotationChange {
    Title {
        title: String,
        identity: Vec<u8>,
    },
    Reminders(Vec<u8>),
    /// With the attempt for which it stands.
    Question(Option<(Vec<u8>, AttemptId)>),
    Parent(Option<ExecutionId>),
    Owner(OwnerChange),
    /// For a fork: it has the task and the former owners of this run.
    ForkOf(ExecutionId),
}

impl TenantTx {
    pub async fn reminders(&mut self, run: ExecutionId) -> Result<Option<Vec<u8>>> {
        let reminders = sqlx::query_scalar!(
            "select reminders from annotations where tenant_id = $1 and execution_id = $2",
            self.id.uuid(),
            run.uuid(),
        );
        Ok(reminders.fetch_optional(&mut self.tx).await?.flatten())
    }

    /// Marks the live runs that are in a subgraph of this version, which only their state shows.
    pub async fn mark_runs_within(&mut self, withdrawn: VersionId) -> Result<()> {
        let frame = format!(r#"{{"version":"{withdrawn}""#);
        let change = sqlx::query!(
            "insert into annotations (tenant_id, execution_id, withdrawn_attempt_id)
             select $1, id, attempt_id from executions
             where tenant_id = $1 and completed_at is null and version_id <> $2
               and position($3 in state) > 0
             on conflict (tenant_id, execution_id) do update
             set withdrawn_attempt_id = excluded.withdrawn_attempt_id",
            self.id.uuid(),
            withdrawn.uuid(),
            frame.as_bytes(),
        );
        self.execute(change).await.map(drop)
    }

    /// Whether its question has been asked, replaced or dropped after this history entry.
    pub async fn has_asked_since(&mut self, run: ExecutionId, sequence: i64) -> Result<bool> {
        let found = sqlx::query_scalar!(
            r#"select exists (
                   select from history
                   where tenant_id = $1 and execution_id = $2 and sequence > $3 and kind = 'question'
               ) as "found!""#,
            self.id.uuid(),
            run.uuid(),
            sequence,
        );
        Ok(found.fetch_one(&mut self.tx).await?)
    }

    /// Whether `run` is `ancestor`, or is below it.
    pub async fn descends_from(&mut self, run: ExecutionId, ancestor: ExecutionId) -> Result<bool> {
        let found = sqlx::query_scalar!(
            r#"with recursive line (id) as (
                   select $2::uuid
                   union
                   select e.parent_id from line join executions e on (e.tenant_id, e.id) = ($1, line.id)
               )
               select exists (select from line where id = $3) as "found!""#,
            self.id.uuid(),
            run.uuid(),
            ancestor.uuid(),
        );
        Ok(found.fetch_one(&mut self.tx).await?)
    }

    /// False if a parent would close a cycle.
    pub(crate) async fn annotate(
        &mut self,
        run: ExecutionId,
        change: &AnnotationChange,
    ) -> Result<bool> {
        let (tenant, id) = (self.id.uuid(), run.uuid());
        let query = match change {
            AnnotationChange::Title { title, identity } => sqlx::query!(
                "insert into annotations (tenant_id, execution_id, task_identity, folded_title)
                 values ($1, $2, $3, $4)
                 on conflict (tenant_id, execution_id) do update
                 set task_identity = $3, folded_title = $4",
                tenant,
                id,
                identity,
                fold(title),
            ),
            AnnotationChange::Reminders(reminders) => sqlx::query!(
                "insert into annotations (tenant_id, execution_id, reminders) values ($1, $2, $3)
                 on conflict (tenant_id, execution_id) do update set reminders = $3",
                tenant,
                id,
                reminders,
            ),
            AnnotationChange::Question(question) => sqlx::query!(
                "insert into annotations (tenant_id, execution_id, question, question_attempt_id)
                 values ($1, $2, $3, $4)
                 on conflict (tenant_id, execution_id) do update
                 set question = $3, question_attempt_id = $4",
                tenant,
                id,
                question.as_ref().map(|(question, _)| question.as_slice()),
                question.as_ref().map(|(_, attempt)| attempt.uuid()),
            ),
            AnnotationChange::Owner(change) => {
                return self.change_owner(run, change).await.map(|()| true);
            }
            AnnotationChange::ForkOf(source) => {
                self.inherit_owners(run, *source).await?;
                sqlx::query!(
                    "insert into annotations (tenant_id, execution_id, forked_from, task, folded_task)
                     select $1, $2, source, task, folded_task
                     from (select $3::uuid) it (source)
                     left join annotations on (tenant_id, execution_id) = ($1, source)
                     on conflict (tenant_id, execution_id) do update
                     set forked_from = $3, task = excluded.task, folded_task = excluded.folded_task",
                    tenant,
                    id,
                    source.uuid(),
                )
            }
            AnnotationChange::Parent(Some(parent)) if self.descends_from(*parent, run).await? => {
                return Ok(false);
            }
            // The parent's version rises too, so that no engine goes on thinking it childless.
            AnnotationChange::Parent(parent) => sqlx::query!(
                "with adopted as (
                     update executions set has_children = true, row_version = row_version + 1
                     where tenant_id = $1 and id = $3 and not has_children
                 )
                 update executions set parent_id = $3 where tenant_id = $1 and id = $2",
                tenant,
                id,
                parent.map(ExecutionId::uuid),
            ),
        };
        query.execute(&mut self.tx).await?;
        Ok(true)
    }
}
