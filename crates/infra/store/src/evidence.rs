//! Where a tenant's evidence may come from: endpoints that are asked, and issuers that attest.

use serde::Deserialize;

use crate::{Receiver, Result, TenantTx};

#[derive(Clone, Debug, Default)]
pub struct EndpointRow {
    pub name: String,
    pub url: String,
    pub header: Option<String>,
}

impl EndpointRow {
    /// As the table has it.
    pub fn secret_name(&self) -> String {
        format!("endpoint/{}", self.name)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, sqlx::Type)]
#[sqlx(type_name = "text", rename_all = "lowercase")]
#[serde(rename_all = "lowercase")]
pub enum CiProvider {
    #[default]
    GitHub,
    GitLab,
}

#[derive(Clone, Debug, Default)]
pub struct IssuerRow {
    pub name: String,
    pub provider: CiProvider,
    pub url: String,
    pub repository: String,
    /// The CI definition whose jobs may attest.
    pub definition: String,
}

impl TenantTx {
    /// By name.
    pub async fn endpoints(&mut self) -> Result<Vec<EndpointRow>> {
        let endpoints = sqlx::query_as!(
            EndpointRow,
            "select name, url, header from evidence_endpoints where tenant_id = $1 order by name",
            self.id.uuid(),
        );
        Ok(endpoints.fetch_all(&mut self.tx).await?)
    }

    pub async fn put_endpoint(&mut self, endpoint: &EndpointRow) -> Result<()> {
        self.forget_deliveries(Receiver::Endpoint(&endpoint.name)).await?;
        let change = sqlx::query!(
            "insert into evidence_endpoints (tenant_id, name, url, header) values ($1, $2, $3, $4)
             on conflict (tenant_id, name) do update set url = $3, header = $4",
            self.id.uuid(),
            endpoint.name,
            endpoint.url,
            endpoint.header,
        );
        self.execute(change).await.map(drop)
    }

    /// Its credential goes with it. False if there is no such endpoint.
    pub async fn delete_endpoint(&mut self, name: &str) -> Result<bool> {
        let secret_name = sqlx::query_scalar!(
            "delete from evidence_endpoints where tenant_id = $1 and name = $2 returning secret_name",
            self.id.uuid(),
            name,
        );
        let deleted = secret_name.fetch_optional(&mut self.tx).await?;
        self.delete_secret_of(deleted).await
    }

    /// By name.
    pub async fn issuers(&mut self) -> Result<Vec<IssuerRow>> {
        let issuers = sqlx::query_as!(
            IssuerRow,
            r#"select name, provider as "provider: _", url, repository, definition
               from trusted_issuers where tenant_id = $1 order by name"#,
            self.id.uuid(),
        );
        Ok(issuers.fetch_all(&mut self.tx).await?)
    }

    pub async fn put_issuer(&mut self, issuer: &IssuerRow) -> Result<()> {
        self.forget_deliveries(Receiver::Issuer(&issuer.name)).await?;
        let change = sqlx::query!(
            "insert into trusted_issuers (tenant_id, name, provider, url, repository, definition)
             values ($1, $2, $3, $4, $5, $6)
             on conflict (tenant_id, name)
                 do update set provider = $3, url = $4, repository = $5, definition = $6",
            self.id.uuid(),
            issuer.name,
            issuer.provider as _,
            issuer.url,
            issuer.repository,
            issuer.definition,
        );
        self.execute(change).await.map(drop)
    }

    /// False if there is no such issuer.
    pub async fn delete_issuer(&mut self, name: &str) -> Result<bool> {
        self.forget_deliveries(Receiver::Issuer(name)).await?;
        let deleted = sqlx::query!(
            "delete from trusted_issuers where tenant_id = $1 and name = $2",
            self.id.uuid(),
            name,
        );
        Ok(self.execute(deleted).await? == 1)
    }

    /// For a caller who has no credential that suspension would stop.
    pub async fn is_in_service(&mut self) -> Result<bool> {
        let tenant = sqlx::query_scalar!(
            "select 1 from tenants where tenant_id = $1 and suspended_at is null",
            self.id.uuid(),
        );
        Ok(tenant.fetch_optional(&mut self.tx).await?.is_some())
    }
}
