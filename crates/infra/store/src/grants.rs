//! OAuth grants, with their codes and refresh tokens. Only the hashes of those are stored.

use std::time::Duration;

use clew_protocol::{Scope, TenantId, Timestamp, TokenId, UserId};

use crate::{CredentialRow, Result, Store, TenantTx};

/// What a person consented to.
#[derive(Debug)]
pub struct Grant {
    pub id: TokenId,
    pub user: UserId,
    pub client_id: String,
    pub client_name: String,
    pub scopes: Vec<Scope>,
    pub resources: Vec<String>,
    pub redirect_uri: String,
    pub code_challenge: String,
    pub rotation_salt: Vec<u8>,
}

/// Where a code or a refresh token stands in its grant.
#[derive(Clone, Copy, Debug)]
pub struct GrantState {
    /// The code's is 0.
    pub generation: i32,
    pub current_generation: i32,
    pub spent_seconds_ago: Option<f64>,
    /// Neither revoked nor expired.
    pub is_live: bool,
    /// Its holder is an active member, still vouched for, of a tenant that is not suspended.
    pub is_holder_active: bool,
}

#[derive(Debug)]
pub struct GrantSummaryRow {
    pub id: TokenId,
    pub user: UserId,
    pub client_id: String,
    pub client_name: String,
    pub scopes: Vec<Scope>,
    pub created_at: Timestamp,
    pub refreshed_at: Option<Timestamp>,
}

impl Store {
    pub async fn find_grant(
        &self,
        tenant: TenantId,
        grant: TokenId,
        key_id: &str,
    ) -> Result<Option<CredentialRow>> {
        let credential = sqlx::query_as!(
            CredentialRow,
            r#"select tenant_id as "tenant!: _", token_id as "token!: _", user_id as "user!: _",
                      role as "role!: _", scopes as "scopes!: _", agent, accepted_catalog,
                      is_suspended as "is_suspended!", true as "is_use_noted!"
               from find_grant($1, $2, $3)"#,
            tenant.uuid(),
            grant.uuid(),
            key_id,
        );
        Ok(credential.fetch_optional(&self.pool).await?)
    }

    /// With expired signing keys, and clients that nobody ever used.
    pub async fn delete_expired_grants(&self) -> Result<()> {
        sqlx::query!("select delete_expired_grants()").execute(&self.pool).await?;
        Ok(())
    }
}

impl TenantTx {
    pub async fn insert_grant(
        &mut self,
        grant: &Grant,
        code_hash: &[u8],
        code_lifetime: Duration,
    ) -> Result<()> {
        let change = sqlx::query!(
            "with granted as (
                 insert into oauth_grants
                     (tenant_id, id, user_id, client_id, client_name, scopes, resources,
                      redirect_uri, code_challenge, rotation_salt, expires_at)
                 values ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, now() + make_interval(secs => $11))
             )
             insert into oauth_grant_secrets (tenant_id, secret_hash, grant_id, generation)
             values ($1, $12, $2, 0)",
            self.id.uuid(),
            grant.id.uuid(),
            grant.user.uuid(),
            grant.client_id,
            grant.client_name,
            &grant.scopes as _,
            &grant.resources,
            grant.redirect_uri,
            grant.code_challenge,
            grant.rotation_salt,
            code_lifetime.as_secs_f64(),
            code_hash,
        );
        self.execute(change).await.map(drop)
    }

    pub async fn grant(&mut self, id: TokenId) -> Result<Option<Grant>> {
        let grant = sqlx::query_as!(
            Grant,
            r#"select id as "id: _", user_id as "user: _", client_id, client_name,
                      scopes as "scopes: _", resources, redirect_uri, code_challenge, rotation_salt
               from oauth_grants where tenant_id = $1 and id = $2"#,
            self.id.uuid(),
            id.uuid(),
        );
        Ok(grant.fetch_optional(&mut self.tx).await?)
    }

    pub async fn grant_of_secret(&mut self, secret_hash: &[u8]) -> Result<Option<Grant>> {
        let id = sqlx::query_scalar!(
            "select grant_id from oauth_grant_secrets where tenant_id = $1 and secret_hash = $2",
            self.id.uuid(),
            secret_hash,
        );
        match id.fetch_optional(&mut self.tx).await? {
            Some(id) => self.grant(id.into()).await,
            None => Ok(None),
        }
    }

    /// Waits for whoever else is using the grant, and reads what they left.
    pub async fn lock_grant(
        &mut self,
        id: TokenId,
        secret_hash: &[u8],
    ) -> Result<Option<GrantState>> {
        let change = sqlx::query!(
            "select from oauth_grants where tenant_id = $1 and id = $2 for no key update",
            self.id.uuid(),
            id.uuid(),
        );
        self.execute(change).await?;
        let state = sqlx::query_as!(
            GrantState,
            r#"select s.generation, g.generation as current_generation,
                      extract(epoch from clock_timestamp() - s.spent_at)::float8 as spent_seconds_ago,
                      g.revoked_at is null and g.expires_at > now() as "is_live!",
                      m.status = 'active' and o.suspended_at is null
                          and (m.vouched_until is null or m.vouched_until > now())
                          as "is_holder_active!"
               from oauth_grant_secrets s
               join oauth_grants g on g.tenant_id = s.tenant_id and g.id = s.grant_id
               join members m on m.tenant_id = g.tenant_id and m.user_id = g.user_id
               join tenants o on o.tenant_id = g.tenant_id
               where s.tenant_id = $1 and s.secret_hash = $2"#,
            self.id.uuid(),
            secret_hash,
        );
        Ok(state.fetch_optional(&mut self.tx).await?)
    }

    /// Spends the grant's current secret, and makes this one the next.
    pub async fn rotate_grant(
        &mut self,
        id: TokenId,
        next_hash: &[u8],
        lifetime: Duration,
    ) -> Result<()> {
        let change = sqlx::query!(
            "with rotated as (
                 update oauth_grants
                 set generation = generation + 1, refreshed_at = now(),
                     expires_at = now() + make_interval(secs => $4)
                 where tenant_id = $1 and id = $2
                 returning generation
             ), spent as (
                 update oauth_grant_secrets set spent_at = now()
                 where tenant_id = $1 and grant_id = $2
                   and generation = (select generation - 1 from rotated)
             )
             insert into oauth_grant_secrets (tenant_id, secret_hash, grant_id, generation)
             select $1, $3, $2, generation from rotated",
            self.id.uuid(),
            id.uuid(),
            next_hash,
            lifetime.as_secs_f64(),
        );
        self.execute(change).await.map(drop)
    }

    /// Returns whether it was still to be revoked.
    pub async fn revoke_grant(&mut self, id: TokenId, holder: Option<UserId>) -> Result<bool> {
        let revoked = sqlx::query!(
            "update oauth_grants set revoked_at = now()
             where tenant_id = $1 and id = $2 and user_id = coalesce($3, user_id)
               and revoked_at is null",
            self.id.uuid(),
            id.uuid(),
            holder.map(UserId::uuid),
        );
        Ok(self.execute(revoked).await? > 0)
    }

    /// The live grants, newest first: everybody's, or one holder's.
    pub async fn grants(
        &mut self,
        holder: Option<UserId>,
        before: Option<TokenId>,
        limit: i64,
    ) -> Result<Vec<GrantSummaryRow>> {
        let grants = sqlx::query_as!(
            GrantSummaryRow,
            r#"select id as "id: _", user_id as "user: _", client_id, client_name,
                      scopes as "scopes: _", created_at as "created_at: _",
                      refreshed_at as "refreshed_at: _"
               from oauth_grants
               where tenant_id = $1 and ($2::uuid is null or user_id = $2)
                 and ($3::uuid is null or id < $3)
                 and generation > 0 and revoked_at is null and expires_at > now()
               order by id desc limit $4"#,
            self.id.uuid(),
            holder.map(UserId::uuid),
            before.map(TokenId::uuid),
            limit,
        );
        Ok(grants.fetch_all(&mut self.tx).await?)
    }
}
