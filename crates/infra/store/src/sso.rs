//! A tenant's OpenID Connect provider, and who its members are to it.

use clew_protocol::{Role, UserId};

use crate::{Result, Sealed, TenantTx};

/// The name of the provider's client secret among the tenant's secrets.
pub const SSO_SECRET: &str = "sso";

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ProviderRow {
    pub issuer: String,
    pub client_id: String,
    pub domains: Vec<String>,
    pub join_as: Option<Role>,
}

impl TenantTx {
    pub async fn sso_provider(&mut self) -> Result<Option<(ProviderRow, Option<Sealed>)>> {
        let row = sqlx::query!(
            r#"select p.issuer, p.client_id, p.domains, p.join_as as "join_as: Role",
                      s.name as "name?", s.key_id as "key_id?", s.ciphertext as "ciphertext?"
               from sso_providers p left join secrets s on s.tenant_id = p.tenant_id and s.name = $2
               where p.tenant_id = $1"#,
            self.id.uuid(),
            SSO_SECRET,
        );
        Ok(row.fetch_optional(&mut self.tx).await?.map(|row| {
            let provider = ProviderRow {
                issuer: row.issuer,
                client_id: row.client_id,
                domains: row.domains,
                join_as: row.join_as,
            };
            (provider, Sealed::joined(row.name, row.key_id, row.ciphertext))
        }))
    }

    /// A new one is to be required, once it has worked.
    pub async fn put_sso_provider(&mut self, provider: &ProviderRow) -> Result<()> {
        self.forget_deliveries(SSO_SECRET).await?;
        let change = sqlx::query!(
            "insert into sso_providers (tenant_id, issuer, client_id, domains, join_as, requirement)
             values ($1, $2, $3, $4, $5, 'pending')
             on conflict (tenant_id) do update
                 set issuer = $2, client_id = $3, domains = $4, join_as = $5, has_worked = false",
            self.id.uuid(),
            provider.issuer,
            provider.client_id,
            &provider.domains,
            provider.join_as as _,
        );
        self.execute(change).await.map(drop)
    }

    /// With its secret and its subjects, whose sign-ins end. Returns whether there was one.
    pub async fn delete_sso_provider(&mut self) -> Result<bool> {
        let deleted = sqlx::query!(
            "with subjects as (
                 delete from sso_subjects where tenant_id = $1 returning user_id
             ), ended as (
                 delete from sign_ins
                 where tenant_id = $1 and user_id in (select user_id from subjects)
             )
             delete from sso_providers where tenant_id = $1",
            self.id.uuid(),
        );
        let existed = self.execute(deleted).await? > 0;
        self.delete_secret_of(existed.then(|| SSO_SECRET.into())).await
    }

    pub async fn find_sso_subject(&mut self, subject: &str) -> Result<Option<UserId>> {
        let user = sqlx::query_scalar!(
            "select user_id from sso_subjects where tenant_id = $1 and subject = $2",
            self.id.uuid(),
            subject,
        );
        Ok(user.fetch_optional(&mut self.tx).await?.map(UserId::from))
    }

    /// Returns `false` if the member is already another subject.
    pub async fn bind_sso_subject(&mut self, user: UserId, subject: &str) -> Result<bool> {
        let inserted = sqlx::query!(
            "insert into sso_subjects (tenant_id, user_id, subject) values ($1, $2, $3)
             on conflict do nothing",
            self.id.uuid(),
            user.uuid(),
            subject,
        );
        Ok(self.execute(inserted).await? > 0)
    }
}
