//! Whole tenants, as the operator sees them: listing, suspending, exporting and erasing.

use std::net::IpAddr;

use clew_protocol::{TenantId, Timestamp};

use crate::{Result, Store, TenantTx, text::without_nul};

#[derive(Debug)]
pub struct TenantRow {
    pub id: TenantId,
    pub slug: String,
    pub created_at: Timestamp,
    pub suspended_at: Option<Timestamp>,
    pub erasing_since: Option<Timestamp>,
}

#[derive(Debug)]
pub struct ErasureRow {
    pub id: TenantId,
    pub slug: String,
    pub address: Option<String>,
    pub requested_at: Timestamp,
    pub finished_at: Option<Timestamp>,
}

#[derive(Debug)]
pub struct ExportedRow {
    /// May hold the hash of a secret, so it must not be shown.
    pub key: Vec<String>,
    /// A JSON object, on one line.
    pub fields: String,
}

impl Store {
    /// By slug.
    pub async fn tenants(&self, after: &str, at_most: i32) -> Result<Vec<TenantRow>> {
        let after = without_nul(after);
        let tenants = sqlx::query_as!(
            TenantRow,
            r#"select tenant_id as "id!: _", slug as "slug!", created_at as "created_at!: _",
                      suspended_at as "suspended_at: _", erasing_since as "erasing_since: _"
               from list_tenants($1, $2)"#,
            &*after,
            at_most,
        );
        Ok(tenants.fetch_all(&self.pool).await?)
    }

    pub async fn erasures(&self, after: Option<TenantId>, at_most: i32) -> Result<Vec<ErasureRow>> {
        let erasures = sqlx::query_as!(
            ErasureRow,
            r#"select id as "id!: _", slug as "slug!", host(address) as address,
                      requested_at as "requested_at!: _", finished_at as "finished_at: _"
               from list_erasures($1, $2)"#,
            after.map(TenantId::uuid),
            at_most,
        );
        Ok(erasures.fetch_all(&self.pool).await?)
    }

    pub async fn due_erasures(&self) -> Result<Vec<TenantId>> {
        let tenants = sqlx::query_scalar!(r#"select find_due_erasures() as "id!: TenantId""#);
        Ok(tenants.fetch_all(&self.pool).await?)
    }
}

impl TenantTx {
    /// This transaction's tenant, which keeps its state until the transaction ends.
    pub async fn lock_tenant(&mut self) -> Result<Option<TenantRow>> {
        let tenant = sqlx::query_as!(
            TenantRow,
            r#"select tenant_id as "id: _", slug, created_at as "created_at: _",
                      suspended_at as "suspended_at: _", erasing_since as "erasing_since: _"
               from tenants where tenant_id = $1 for no key update"#,
            self.id.uuid(),
        );
        Ok(tenant.fetch_optional(&mut self.tx).await?)
    }

    /// Returns since when the tenant is suspended.
    pub async fn set_suspended(&mut self, is_suspended: bool) -> Result<Option<Timestamp>> {
        let since = sqlx::query_scalar!(
            r#"update tenants set suspended_at = case when $2 then now() end where tenant_id = $1
               returning suspended_at as "since: Timestamp""#,
            self.id.uuid(),
            is_suspended,
        );
        Ok(since.fetch_one(&mut self.tx).await?)
    }

    /// Every table that has rows of a tenant, and `people`. Not `dictionaries`, in which no secret could
    /// be found and taken out: receipts are exported unpacked.
    pub async fn exported_tables(&mut self) -> Result<Vec<String>> {
        let tables = sqlx::query_scalar!(
            r#"select relname::text as "name!" from tenant_tables()
               where not relispartition and relname <> 'dictionaries'
               union select 'people' order by 1"#
        );
        Ok(tables.fetch_all(&mut self.tx).await?)
    }

    /// The rows that follow the key `after`, until they have passed `budget_bytes`.
    pub async fn export_rows(
        &mut self,
        table: &str,
        after: Option<&[String]>,
        budget_bytes: i32,
    ) -> Result<Vec<ExportedRow>> {
        let rows = sqlx::query_as!(
            ExportedRow,
            r#"select key as "key!", fields as "fields!" from export_rows($1::text::name, $2, $3)"#,
            table,
            after,
            budget_bytes,
        );
        Ok(rows.fetch_all(&mut self.tx).await?)
    }

    /// Does nothing unless the tenant is suspended.
    pub async fn request_erasure(&mut self, from: Option<IpAddr>) -> Result<()> {
        let from = from.map(|address| address.to_string());
        sqlx::query!("select request_erasure($1::text::inet)", from).execute(&mut self.tx).await?;
        Ok(())
    }

    /// Returns whether there is more for this caller to erase.
    pub async fn erase_some_rows(&mut self, per_table: i32) -> Result<bool> {
        let has_more = sqlx::query_scalar!(r#"select erase_some_rows($1) as "more!""#, per_table);
        Ok(has_more.fetch_one(&mut self.tx).await?)
    }
}
