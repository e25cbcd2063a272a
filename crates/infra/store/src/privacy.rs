//! What it takes to know which parts of a run are its owner's alone.

use clew_protocol::{ExecutionId, VersionId};

use crate::{Result, TenantTx};

const MAX_INPUTS: i64 = 5_000;

impl TenantTx {
    /// Those of anybody's run, and of the runs that it is a branch of. None if there is no such run.
    pub async fn versions_of_line(&mut self, run: ExecutionId) -> Result<Vec<VersionId>> {
        let versions = sqlx::query_scalar!(
            r#"select version_id as "version: VersionId" from executions
               where tenant_id = $1 and id = any (array(select line_of($1, $2)))"#,
            self.id.uuid(),
            run.uuid(),
        );
        Ok(versions.fetch_all(&mut self.tx).await?)
    }

    /// The JSON that these runs were sent before a sequence number, the latest first, until it has
    /// passed `budget_bytes`. An input over `max_bytes` is left out.
    pub async fn inputs_of(
        &mut self,
        runs: &[ExecutionId],
        before: i64,
        max_bytes: i32,
        budget_bytes: i64,
    ) -> Result<Vec<Vec<u8>>> {
        let runs: Vec<_> = runs.iter().map(|run| run.uuid()).collect();
        let inputs = sqlx::query_scalar!(
            r#"select input as "input!" from (
                   select input, sum(length(input)) over (
                       order by sequence desc rows between unbounded preceding and 1 preceding
                   ) as bytes_before
                   from (
                       select input, sequence from history
                       where tenant_id = $1 and execution_id = any ($2) and sequence < $3
                         and length(input) <= $6
                       order by sequence desc limit $4
                   ) latest
               ) weighed where coalesce(bytes_before, 0) < $5"#,
            self.id.uuid(),
            &runs,
            before,
            MAX_INPUTS,
            budget_bytes,
            max_bytes,
        );
        Ok(inputs.fetch_all(&mut self.tx).await?)
    }

    /// For each run, all that it was sent, or `None` if that is more than `max_bytes`.
    pub async fn short_inputs(
        &mut self,
        runs: &[ExecutionId],
        max_bytes: i64,
    ) -> Result<Vec<Option<Vec<Vec<u8>>>>> {
        let inputs = sqlx::query_scalar!(
            r#"select case when (
                   select count(*) < $4 and coalesce(sum(bytes), 0) <= $3 from (
                       select length(input) as bytes from history
                       where tenant_id = $1 and execution_id = run limit $4
                   ) sizes
               ) then array(
                   select input from history
                   where tenant_id = $1 and execution_id = run and input is not null
               ) end
               from unnest($2::uuid[]) with ordinality as given (run, place) order by place"#,
            self.id.uuid(),
            runs as _,
            max_bytes,
            MAX_INPUTS,
        );
        Ok(inputs.fetch_all(&mut self.tx).await?)
    }

    /// Of the versions that the run may have been in, those of subgraphs and of the runs that it is a
    /// branch of included, the definitions that have any of these words.
    /// The run's own comes first, and then the newest.
    pub async fn definitions_behind(
        &mut self,
        run: ExecutionId,
        words: &[&str],
        limit: i64,
    ) -> Result<Vec<Vec<u8>>> {
        let words: Vec<_> = words.iter().map(|word| word.as_bytes()).collect();
        let definitions = sqlx::query_scalar!(
            r#"with run as (
                   select workflow_id, version_id, exists (
                       select from history
                       where tenant_id = $1 and execution_id = e.id and kind in ('migrate', 'recover')
                   ) as has_moved, id = $2 as is_itself
                   from executions e where tenant_id = $1 and id = any (array(select line_of($1, $2)))
               ), own as (
                   select version_id as id from run
                   union
                   select v.id from run join workflow_versions v using (workflow_id)
                   where v.tenant_id = $1 and run.has_moved
               )
               select definition as "definition!" from (
                   select id, definition, created_at from workflow_versions
                   where tenant_id = $1 and (
                       id = any (array(table own))
                       or workflow_id = any (array(select workflows_called_by(array(table own))))
                   )
                   union all
                   select id, definition, created_at from builtin_versions where id in (table own)
               ) versions
               where exists (select from unnest($3::bytea[]) word where position(word in definition) > 0)
               order by id = (select version_id from run where is_itself) desc, created_at desc limit $4"#,
            self.id.uuid(),
            run.uuid(),
            words as _,
            limit,
        );
        Ok(definitions.fetch_all(&mut self.tx).await?)
    }
}
