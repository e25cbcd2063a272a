//! API tokens. Only their hashes are stored.

use clew_protocol::{Role, Scope, TenantId, Timestamp, TokenId, UserId};

use crate::{Result, Store, TenantTx, text::without_nul};

#[derive(Debug)]
pub struct CredentialRow {
    pub tenant: TenantId,
    pub token: TokenId,
    pub user: UserId,
    pub role: Role,
    pub scopes: Vec<Scope>,
    pub agent: Option<String>,
    pub accepted_catalog: Option<i32>,
    pub is_suspended: bool,
    /// False for an API token whose last use on record is over a minute ago.
    pub is_use_noted: bool,
}

#[derive(Debug)]
pub struct NewToken<'a> {
    pub id: TokenId,
    pub user: UserId,
    pub secret_hash: &'a [u8],
    pub prefix: &'a str,
    pub name: &'a str,
    pub scopes: &'a [Scope],
    pub agent: Option<&'a str>,
    pub lifetime_days: Option<i32>,
}

#[derive(Debug)]
pub struct TokenRow {
    pub id: TokenId,
    pub user: UserId,
    pub name: String,
    pub scopes: Vec<Scope>,
    pub agent: Option<String>,
    /// One that the release 116eb4e made has none.
    pub prefix: Option<String>,
    pub created_at: Timestamp,
    pub last_used_at: Option<Timestamp>,
    pub expires_at: Option<Timestamp>,
}

impl Store {
    /// The live token with this hash, in whichever tenant.
    pub async fn find_credential(&self, secret_hash: &[u8]) -> Result<Option<CredentialRow>> {
        let credential = sqlx::query_as!(
            CredentialRow,
            r#"select tenant_id as "tenant!: _", token_id as "token!: _", user_id as "user!: _",
                      role as "role!: _", scopes as "scopes!: _", agent, accepted_catalog,
                      is_suspended as "is_suspended!", is_use_noted as "is_use_noted!"
               from find_credential($1)"#,
            secret_hash,
        );
        Ok(credential.fetch_optional(&self.pool).await?)
    }
}

impl TenantTx {
    /// Counts a person's live tokens, and keeps others from adding one until this commits.
    pub async fn lock_and_count_tokens(&mut self, user: UserId) -> Result<i64> {
        let change =
            sqlx::query!("select pg_advisory_xact_lock(uuid_hash_extended($1, 0))", user.uuid());
        self.execute(change).await?;
        let count = sqlx::query_scalar!(
            r#"select count(*) as "count!" from api_tokens
               where tenant_id = $1 and user_id = $2 and revoked_at is null
                 and (expires_at is null or expires_at > now())"#,
            self.id.uuid(),
            user.uuid(),
        );
        Ok(count.fetch_one(&mut self.tx).await?)
    }

    /// Returns when the token expires.
    pub async fn insert_token(&mut self, token: &NewToken<'_>) -> Result<Option<Timestamp>> {
        let name = without_nul(token.name);
        let expires_at = sqlx::query_scalar!(
            r#"insert into api_tokens
                   (tenant_id, id, user_id, secret_hash, name, scopes, agent, expires_at, prefix)
               values ($1, $2, $3, $4, $5, $6, $7, now() + make_interval(days => $8), $9)
               returning expires_at as "expires_at: Timestamp""#,
            self.id.uuid(),
            token.id.uuid(),
            token.user.uuid(),
            token.secret_hash,
            &*name,
            token.scopes as _,
            token.agent,
            token.lifetime_days,
            token.prefix,
        );
        Ok(expires_at.fetch_one(&mut self.tx).await?)
    }

    /// The live tokens, newest first: everybody's, or one holder's.
    pub async fn tokens(
        &mut self,
        holder: Option<UserId>,
        before: Option<TokenId>,
        limit: i64,
    ) -> Result<Vec<TokenRow>> {
        let tokens = sqlx::query_as!(
            TokenRow,
            r#"select id as "id: _", user_id as "user: _", name, scopes as "scopes: _", agent, prefix,
                      last_used_at as "last_used_at: _",
                      created_at as "created_at: _", expires_at as "expires_at: _"
               from api_tokens
               where tenant_id = $1 and ($2::uuid is null or user_id = $2)
                 and ($3::uuid is null or id < $3)
                 and revoked_at is null and (expires_at is null or expires_at > now())
               order by id desc limit $4"#,
            self.id.uuid(),
            holder.map(UserId::uuid),
            before.map(TokenId::uuid),
            limit,
        );
        Ok(tokens.fetch_all(&mut self.tx).await?)
    }

    /// It never waits for another change to the token.
    pub async fn note_token_use(&mut self, id: TokenId) -> Result<()> {
        let change = sqlx::query!(
            "update api_tokens set last_used_at = now()
             where tenant_id = $1 and id = (
                 select id from api_tokens where tenant_id = $1 and id = $2 for update skip locked
             )",
            self.id.uuid(),
            id.uuid(),
        );
        self.execute(change).await.map(drop)
    }

    /// Returns whether it was still to be revoked.
    pub async fn revoke_token(&mut self, id: TokenId, holder: Option<UserId>) -> Result<bool> {
        let revoked = sqlx::query!(
            "update api_tokens set revoked_at = now()
             where tenant_id = $1 and id = $2 and user_id = coalesce($3, user_id)
               and revoked_at is null",
            self.id.uuid(),
            id.uuid(),
            holder.map(UserId::uuid),
        );
        Ok(self.execute(revoked).await? > 0)
    }

    /// Those of these credentials, each with its holder, that have stopped working.
    pub async fn ended_credentials(&mut self, held: &[(TokenId, UserId)]) -> Result<Vec<TokenId>> {
        let (credentials, holders): (Vec<_>, Vec<_>) =
            held.iter().map(|(credential, holder)| (credential.uuid(), holder.uuid())).unzip();
        let ended = sqlx::query_scalar!(
            r#"select held.id as "id!: TokenId"
               from unnest($2::uuid[], $3::uuid[]) held (id, user_id)
               join members m on m.tenant_id = $1 and m.user_id = held.user_id
               join tenants o on o.tenant_id = $1
               left join api_tokens t on t.tenant_id = $1 and t.id = held.id
               left join oauth_grants g on g.tenant_id = $1 and g.id = held.id
               where m.status <> 'active' or least(m.vouched_until, t.expires_at) <= now()
                  or coalesce(o.suspended_at, t.revoked_at, g.revoked_at) is not null"#,
            self.id.uuid(),
            &credentials,
            &holders,
        );
        Ok(ended.fetch_all(&mut self.tx).await?)
    }

    /// For an API token or an OAuth grant. Acceptance only rises, so replicas of two releases
    /// cannot make it flap.
    pub async fn accept_catalog(&mut self, credential: TokenId, revision: i32) -> Result<()> {
        let change = sqlx::query!(
            "with token as (
                 update api_tokens set accepted_catalog = greatest(accepted_catalog, $3)
                 where tenant_id = $1 and id = $2
             )
             update oauth_grants set accepted_catalog = greatest(accepted_catalog, $3)
             where tenant_id = $1 and id = $2",
            self.id.uuid(),
            credential.uuid(),
            revision,
        );
        self.execute(change).await.map(drop)
    }
}
