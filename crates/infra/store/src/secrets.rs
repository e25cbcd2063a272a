//! Secrets that must be read back. The store sees only their ciphertext.

use std::collections::BTreeMap;

use clew_protocol::TenantId;

use crate::{Result, Store, TenantTx};

#[derive(Clone, Debug)]
pub struct Sealed {
    /// Made by the row that owns the secret.
    pub name: String,
    pub key_id: String,
    pub ciphertext: Vec<u8>,
}

impl Sealed {
    /// From the columns of an outer join.
    pub(crate) fn joined(
        name: Option<String>,
        key_id: Option<String>,
        ciphertext: Option<Vec<u8>>,
    ) -> Option<Self> {
        Some(Self { name: name?, key_id: key_id?, ciphertext: ciphertext? })
    }
}

impl Store {
    pub async fn count_secrets_by_key(&self) -> Result<BTreeMap<String, i64>> {
        let rows = sqlx::query!(
            r#"select key_id as "key_id!", secrets as "secrets!" from count_secrets_by_key()"#
        );
        Ok(rows
            .fetch_all(&self.pool)
            .await?
            .into_iter()
            .map(|row| (row.key_id, row.secrets))
            .collect())
    }

    pub async fn tenants_using_keys(&self, key_ids: &[String]) -> Result<Vec<TenantId>> {
        let tenants = sqlx::query_scalar!(
            r#"select find_tenants_using_keys($1) as "id!: TenantId""#,
            key_ids
        );
        Ok(tenants.fetch_all(&self.pool).await?)
    }
}

impl TenantTx {
    /// The next secrets by name that are under one of these keys, and that nobody is changing.
    pub async fn lock_secrets(
        &mut self,
        key_ids: &[String],
        after: &str,
        at_most: i64,
    ) -> Result<Vec<Sealed>> {
        let secrets = sqlx::query_as!(
            Sealed,
            "select name, key_id, ciphertext from secrets
             where tenant_id = $1 and key_id = any ($2) and name > $3
             order by name limit $4 for update skip locked",
            self.id.uuid(),
            key_ids,
            after,
            at_most,
        );
        Ok(secrets.fetch_all(&mut self.tx).await?)
    }

    pub async fn secret(&mut self, name: &str) -> Result<Option<Sealed>> {
        let secret = sqlx::query_as!(
            Sealed,
            "select name, key_id, ciphertext from secrets where tenant_id = $1 and name = $2",
            self.id.uuid(),
            name,
        );
        Ok(secret.fetch_optional(&mut self.tx).await?)
    }

    /// Leaves a secret of the same name as it is.
    pub async fn add_secret(&mut self, secret: &Sealed) -> Result<()> {
        let change = sqlx::query!(
            "insert into secrets (tenant_id, name, key_id, ciphertext) values ($1, $2, $3, $4)
             on conflict do nothing",
            self.id.uuid(),
            secret.name,
            secret.key_id,
            secret.ciphertext,
        );
        self.execute(change).await.map(drop)
    }

    pub async fn put_secret(&mut self, secret: &Sealed) -> Result<()> {
        let change = sqlx::query!(
            "insert into secrets (tenant_id, name, key_id, ciphertext) values ($1, $2, $3, $4)
             on conflict (tenant_id, name) do update set key_id = $3, ciphertext = $4",
            self.id.uuid(),
            secret.name,
            secret.key_id,
            secret.ciphertext,
        );
        self.execute(change).await.map(drop)
    }

    /// Deletes the secret and the deliveries of a row that was just deleted, and says whether there
    /// was such a row.
    pub(crate) async fn delete_secret_of(&mut self, deleted: Option<String>) -> Result<bool> {
        let Some(name) = deleted else { return Ok(false) };
        let change = sqlx::query!(
            "delete from secrets where tenant_id = $1 and name = $2",
            self.id.uuid(),
            name
        );
        self.execute(change).await?;
        self.forget_deliveries(name).await?;
        Ok(true)
    }
}
