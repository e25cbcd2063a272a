//! Removing the runs that a tenant no longer wants to keep.

use clew_protocol::{ExecutionId, TenantId};

use crate::{AuditRow, Result, Store, TenantTx};

#[derive(Debug)]
pub struct ExpiredRuns {
    /// Those that are gone whole. One more may have lost a part of its history.
    pub removed: Vec<ExecutionId>,
    /// The chain no longer verifies unless the same commit signs for these.
    pub records: Vec<AuditRow>,
}

impl Store {
    pub async fn tenants_with_retention(&self) -> Result<Vec<TenantId>> {
        let tenants =
            sqlx::query_scalar!(r#"select find_tenants_with_retention() as "id!: TenantId""#);
        Ok(tenants.fetch_all(&self.pool).await?)
    }
}

impl TenantTx {
    pub async fn delete_expired_runs(
        &mut self,
        max_runs: i32,
        max_history_rows: i32,
    ) -> Result<ExpiredRuns> {
        let query = sqlx::query_as!(
            AuditRow,
            r#"select written_in as "position!", id as "id!", sequence as "sequence!", at as "at!: _",
                      kind as "kind!", outcome as "outcome!", user_id as "user",
                      credential_id as credential, host(address) as address,
                      subject_id as "subject!", detail, entry, node_id, next_node_id, attempt_id,
                      payload, bytes as "bytes!"
               from delete_expired_runs($1, $2)"#,
            max_runs,
            max_history_rows,
        );
        let records = query.fetch_all(&mut self.tx).await?;

        let mut runs: Vec<_> = records.iter().map(|record| record.id).collect();
        runs.dedup();
        let query = sqlx::query_scalar!(
            r#"select run as "run!: ExecutionId" from unnest($2::uuid[]) run
               where not exists (select from executions where tenant_id = $1 and id = run)"#,
            self.id.uuid(),
            &runs,
        );
        let removed = query.fetch_all(&mut self.tx).await?;
        Ok(ExpiredRuns { removed, records })
    }

    /// Those that only runs which have been removed have used.
    pub async fn delete_unused_dictionaries(&mut self) -> Result<()> {
        self.tx.allow_longer(60).await?;
        sqlx::query!("select delete_unused_dictionaries()").execute(&mut self.tx).await?;
        Ok(())
    }
}

impl Store {
    pub async fn create_history_partitions(&self) -> Result<()> {
        sqlx::query!("select create_history_partitions()").execute(&self.pool).await?;
        Ok(())
    }

    pub async fn drop_empty_history_partition(&self) -> Result<()> {
        sqlx::query!("select drop_empty_history_partition()").execute(&self.pool).await?;
        Ok(())
    }

    pub async fn delete_expired_start_attempts(&self) -> Result<()> {
        sqlx::query!("select delete_expired_start_attempts()").execute(&self.pool).await?;
        Ok(())
    }
}
