//! The people and service accounts of a tenant. A row stays when its member is removed, since
//! their runs and workflows do.

use clew_protocol::{Role, Timestamp, UserId};
use serde::Serialize;
use utoipa::ToSchema;

use crate::{Result, TenantTx, text::without_nul};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, sqlx::Type, ToSchema)]
#[sqlx(type_name = "text", rename_all = "lowercase")]
#[serde(rename_all = "lowercase")]
pub enum MemberStatus {
    Invited,
    Active,
    Blocked,
    Removed,
}

#[derive(Debug)]
pub struct MemberRow {
    pub id: UserId,
    /// A service account has none.
    pub email: Option<String>,
    pub name: String,
    pub handle: String,
    pub role: Role,
    pub status: MemberStatus,
    pub created_at: Timestamp,
}

#[derive(Debug)]
pub struct NewMember<'a> {
    /// The person's id, unless the address is already somebody's.
    pub id: UserId,
    pub email: Option<&'a str>,
    /// Likewise, only for a new person.
    pub password_salt: &'a [u8],
    pub name: &'a str,
    /// If it is taken, the member gets one like it.
    pub handle: &'a str,
    pub role: Role,
    pub status: MemberStatus,
}

/// What hangs on a member's role and status.
#[derive(Debug)]
pub struct TiesRow {
    /// The addresses whose open invitation or reset link is for them, or by them.
    pub linked: Vec<String>,
    pub has_recovery_key: bool,
    /// By the tenant's directory.
    pub is_deactivated: bool,
}

impl TenantTx {
    /// Keeps others from changing who is in the tenant, and as what, until this commits.
    pub async fn lock_members(&mut self) -> Result<()> {
        let change =
            sqlx::query!("select pg_advisory_xact_lock(uuid_hash_extended($1, 1))", self.id.uuid());
        self.execute(change).await.map(drop)
    }

    pub async fn insert_member(&mut self, member: &NewMember<'_>) -> Result<UserId> {
        let name = without_nul(member.name);
        let user = sqlx::query_scalar!(
            "insert into members (tenant_id, user_id, role, status, name, handle)
             values ($1, enroll_person($2, $3, $4), $5, $6, $7,
                     case when exists (select from members where tenant_id = $1 and handle = $8)
                          then rtrim(left($8, 33), '-') || '-' || right($2::text, 6) else $8 end)
             returning user_id",
            self.id.uuid(),
            member.id.uuid(),
            member.email,
            member.password_salt,
            member.role as _,
            member.status as _,
            &*name,
            member.handle,
        );
        Ok(user.fetch_one(&mut self.tx).await?.into())
    }

    pub async fn member(&mut self, user: UserId) -> Result<MemberRow> {
        let member = sqlx::query_as!(
            MemberRow,
            r#"select m.user_id as "id: _", p.email, m.name, m.handle, m.role as "role: _",
                      m.status as "status: _", m.created_at as "created_at: _"
               from members m join people p on p.id = m.user_id
               where m.tenant_id = $1 and m.user_id = $2"#,
            self.id.uuid(),
            user.uuid(),
        );
        Ok(member.fetch_one(&mut self.tx).await?)
    }

    /// Those who have not been removed, by handle.
    pub async fn members(&mut self, after_handle: &str, limit: i64) -> Result<Vec<MemberRow>> {
        let after_handle = without_nul(after_handle);
        let members = sqlx::query_as!(
            MemberRow,
            r#"select m.user_id as "id: _", p.email, m.name, m.handle, m.role as "role: _",
                      m.status as "status: _", m.created_at as "created_at: _"
               from members m join people p on p.id = m.user_id
               where m.tenant_id = $1 and m.handle > $2 and m.status <> 'removed'
               order by m.handle limit $3"#,
            self.id.uuid(),
            &*after_handle,
            limit,
        );
        Ok(members.fetch_all(&mut self.tx).await?)
    }

    /// The member with this user id, else with this handle, unless they were removed.
    pub async fn find_member(&mut self, id_or_handle: &str) -> Result<Option<UserId>> {
        let handle = without_nul(id_or_handle);
        let user = sqlx::query_scalar!(
            "select user_id from members
             where tenant_id = $1 and (user_id = $2 or handle = $3) and status <> 'removed'
             order by handle = $3 limit 1",
            self.id.uuid(),
            id_or_handle.parse().ok().map(UserId::uuid),
            &*handle,
        );
        Ok(user.fetch_optional(&mut self.tx).await?.map(UserId::from))
    }

    /// Whatever their status.
    pub async fn find_member_by_email(&mut self, email: &str) -> Result<Option<UserId>> {
        let user = sqlx::query_scalar!(
            "select m.user_id from members m join people p on p.id = m.user_id
             where m.tenant_id = $1 and p.email = $2",
            self.id.uuid(),
            email,
        );
        Ok(user.fetch_optional(&mut self.tx).await?.map(UserId::from))
    }

    /// Each handle with its name, for removed members too.
    pub async fn names(&mut self, handles: &[String]) -> Result<Vec<(String, String)>> {
        let handles: Vec<_> = handles.iter().map(|it| without_nul(it).into_owned()).collect();
        let rows = sqlx::query!(
            "select handle, name from members where tenant_id = $1 and handle = any($2)",
            self.id.uuid(),
            &handles,
        );
        Ok(rows.map(|row| (row.handle, row.name)).fetch_all(&mut self.tx).await?)
    }

    pub async fn ties(&mut self, user: UserId) -> Result<TiesRow> {
        let ties = sqlx::query_as!(
            TiesRow,
            r#"select array(select distinct p.email
                            from password_links l join people p on p.id = l.user_id
                            where l.tenant_id = $1 and $2 in (l.user_id, l.issued_by)
                              and l.expires_at > now()
                            order by 1) as "linked!",
                      exists (select from recovery_keys where tenant_id = $1 and user_id = $2)
                          as "has_recovery_key!",
                      exists (select from scim_users
                              where tenant_id = $1 and user_id = $2 and is_deactivated)
                          as "is_deactivated!""#,
            self.id.uuid(),
            user.uuid(),
        );
        Ok(ties.fetch_one(&mut self.tx).await?)
    }

    /// The active owners, oldest first.
    pub async fn owners(&mut self) -> Result<Vec<UserId>> {
        let owners = sqlx::query_scalar!(
            r#"select user_id as "id: UserId" from members
               where tenant_id = $1 and role = 'owner' and status = 'active' order by created_at"#,
            self.id.uuid(),
        );
        Ok(owners.fetch_all(&mut self.tx).await?)
    }

    pub async fn update_member(&mut self, member: &MemberRow) -> Result<()> {
        let name = without_nul(&member.name);
        let change = sqlx::query!(
            "update members set role = $3, status = $4, name = $5
             where tenant_id = $1 and user_id = $2",
            self.id.uuid(),
            member.id.uuid(),
            member.role as _,
            member.status as _,
            &*name,
        );
        self.execute(change).await.map(drop)
    }

    /// Whether an administrator has blocked them, and none has let them in since.
    pub async fn is_barred(&mut self, user: UserId) -> Result<bool> {
        let is_barred = sqlx::query_scalar!(
            "select is_barred from members where tenant_id = $1 and user_id = $2",
            self.id.uuid(),
            user.uuid(),
        );
        Ok(is_barred.fetch_one(&mut self.tx).await?)
    }

    /// Returns whether that is a change.
    pub async fn set_barred(&mut self, user: UserId, is_barred: bool) -> Result<bool> {
        let change = sqlx::query!(
            "update members set is_barred = $3
             where tenant_id = $1 and user_id = $2 and is_barred <> $3",
            self.id.uuid(),
            user.uuid(),
            is_barred,
        );
        Ok(self.execute(change).await? > 0)
    }

    /// Leaves nothing of a membership but its row, and what the member has made.
    pub async fn strip_member(&mut self, user: UserId) -> Result<()> {
        let change = sqlx::query!(
            "with subject as (
                 delete from sso_subjects where tenant_id = $1 and user_id = $2
             ), entry as (
                 delete from scim_users where tenant_id = $1 and user_id = $2
             )
             update workflows set maintainers = array_remove(maintainers, $2)
             where tenant_id = $1 and $2 = any (maintainers)",
            self.id.uuid(),
            user.uuid(),
        );
        self.execute(change).await?;
        self.revoke_access_of(user).await
    }

    /// Takes away a member's credentials, claims and password, and every way of reaching them.
    pub async fn revoke_access_of(&mut self, user: UserId) -> Result<()> {
        let change = sqlx::query!(
            "with tokens as (
                 update api_tokens set revoked_at = now()
                 where tenant_id = $1 and user_id = $2 and revoked_at is null
             ), grants as (
                 update oauth_grants set revoked_at = now()
                 where tenant_id = $1 and user_id = $2 and revoked_at is null
             ), claims as (
                 update pool_claims set expires_at = least(expires_at, now())
                 where tenant_id = $1 and user_id = $2 and is_open
             ), password as (
                 delete from passwords where tenant_id = $1 and user_id = $2
             ), channel as (
                 delete from channels where tenant_id = $1 and user_id = $2 returning secret_name
             )
             delete from secrets
             where tenant_id = $1 and name in (select secret_name from channel)",
            self.id.uuid(),
            user.uuid(),
        );
        self.execute(change).await?;
        self.end_sign_ins_of(user).await
    }
}
