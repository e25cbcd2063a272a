//! Browsers that are signed in to the console.

use std::time::Duration;

use clew_protocol::{Role, TenantId, TokenId, UserId};

use crate::{Result, Store, TenantTx};

/// One of the memberships that a browser's cookie opens.
#[derive(Debug)]
pub struct SignInRow {
    pub tenant: TenantId,
    pub id: TokenId,
    pub user: UserId,
    pub role: Role,
    pub slug: String,
    pub email: String,
    pub name: String,
}

impl Store {
    pub async fn find_sign_in(&self, secret_hash: &[u8]) -> Result<Vec<SignInRow>> {
        let rows = sqlx::query_as!(
            SignInRow,
            r#"select tenant_id as "tenant!: _", id as "id!: _", user_id as "user!: _",
                      role as "role!: _", slug as "slug!", email as "email!", name as "name!"
               from find_sign_in($1)"#,
            secret_hash,
        );
        Ok(rows.fetch_all(&self.pool).await?)
    }

    /// With expired links and throttles.
    pub async fn delete_expired_sign_ins(&self) -> Result<()> {
        sqlx::query!("select delete_expired_sign_ins()").execute(&self.pool).await?;
        Ok(())
    }
}

impl TenantTx {
    pub async fn insert_sign_in(
        &mut self,
        id: TokenId,
        user: UserId,
        secret_hash: &[u8],
        lifetime: Duration,
        is_by_password: bool,
    ) -> Result<()> {
        let change = sqlx::query!(
            "with claimed as (
                 update scim_users set is_unclaimed = false
                 where tenant_id = $1 and user_id = $3 and is_unclaimed
             )
             insert into sign_ins (tenant_id, id, user_id, secret_hash, expires_at, is_by_password)
             values ($1, $2, $3, $4, now() + make_interval(secs => $5), $6)",
            self.id.uuid(),
            id.uuid(),
            user.uuid(),
            secret_hash,
            lifetime.as_secs_f64(),
            is_by_password,
        );
        self.execute(change).await.map(drop)
    }

    /// It ends when it would have.
    pub async fn move_sign_in(&mut self, id: TokenId, secret_hash: &[u8]) -> Result<()> {
        let change = sqlx::query!(
            "update sign_ins set secret_hash = $3 where tenant_id = $1 and id = $2",
            self.id.uuid(),
            id.uuid(),
            secret_hash,
        );
        self.execute(change).await.map(drop)
    }

    pub async fn end_sign_in(&mut self, id: TokenId) -> Result<()> {
        let change = sqlx::query!(
            "delete from sign_ins where tenant_id = $1 and id = $2",
            self.id.uuid(),
            id.uuid()
        );
        self.execute(change).await.map(drop)
    }

    pub async fn end_sign_ins_of(&mut self, user: UserId) -> Result<()> {
        let change = sqlx::query!(
            "delete from sign_ins where tenant_id = $1 and user_id = $2",
            self.id.uuid(),
            user.uuid(),
        );
        self.execute(change).await.map(drop)
    }
}
