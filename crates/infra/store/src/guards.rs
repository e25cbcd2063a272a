//! What guarding a workflow needs: its callers, its public slug, and a deletion that waits.

use clew_protocol::{UserId, VersionId, WorkflowId};

use crate::{Result, TenantTx};

#[derive(Debug)]
pub struct CallerRow {
    pub id: WorkflowId,
    pub owner: UserId,
    pub slug: String,
    pub version: VersionId,
}

impl TenantTx {
    /// The workflows whose current version calls a subgraph, and mentions this one's id or slug.
    pub async fn possible_callers(
        &mut self,
        callee: WorkflowId,
        slug: &str,
    ) -> Result<Vec<CallerRow>> {
        let callers = sqlx::query_as!(
            CallerRow,
            r#"select w.id, w.owner_id as owner, w.slug, w.version_id as version
               from workflows w
               join workflow_versions v on (v.tenant_id, v.id) = ($1, w.version_id)
               where w.tenant_id = $1 and w.deleted_at is null and w.id <> $2
                 and position('"graphId"' in v.definition) > 0
                 and lower(encode(v.definition, 'escape')) like any (array['%' || $2 || '%', '%' || $3 || '%'])"#,
            self.id.uuid(),
            callee.uuid(),
            slug,
        );
        Ok(callers.fetch_all(&mut self.tx).await?)
    }

    /// The workflows whose current version has an `evidence` node, and this name in quotes.
    pub async fn possible_users_of_source(&mut self, name: &str) -> Result<Vec<CallerRow>> {
        let quoted = format!("\"{name}\"");
        let users = sqlx::query_as!(
            CallerRow,
            r#"select w.id, w.owner_id as owner, w.slug, w.version_id as version
               from workflows w
               join workflow_versions v on (v.tenant_id, v.id) = ($1, w.version_id)
               where w.tenant_id = $1 and w.deleted_at is null
                 and position('"evidence"' in v.definition) > 0 and position($2 in v.definition) > 0
               order by w.slug"#,
            self.id.uuid(),
            quoted.as_bytes(),
        );
        Ok(users.fetch_all(&mut self.tx).await?)
    }

    /// Whether the workflow is public already, and the handle of anybody else whose public workflow
    /// has the slug. No other can take the slug until this transaction ends.
    pub async fn lock_public_slug(
        &mut self,
        workflow: WorkflowId,
        slug: &str,
    ) -> Result<(bool, Option<String>)> {
        let change = sqlx::query!(
            "select pg_advisory_xact_lock(hashtextextended($2, uuid_hash_extended($1, 0)))",
            self.id.uuid(),
            slug,
        );
        self.execute(change).await?;
        let holders = sqlx::query!(
            "select w.id, m.handle from workflows w
             join members m on (m.tenant_id, m.user_id) = ($1, w.owner_id)
             where w.tenant_id = $1 and w.slug = $2 and w.visibility = 'public' and w.deleted_at is null
             order by w.created_at",
            self.id.uuid(),
            slug,
        );
        let (own, others): (Vec<_>, Vec<_>) = holders
            .fetch_all(&mut self.tx)
            .await?
            .into_iter()
            .partition(|it| it.id == workflow.uuid());
        Ok((!own.is_empty(), others.into_iter().next().map(|it| it.handle)))
    }

    /// Whether the version is of a protected workflow, and is not its current one.
    pub async fn is_superseded_and_protected(&mut self, version: VersionId) -> Result<bool> {
        let found = sqlx::query_scalar!(
            "select 1 from workflow_versions v
             join workflows w on (w.tenant_id, w.id) = ($1, v.workflow_id)
             where v.tenant_id = $1 and v.id = $2 and w.is_protected and w.version_id <> $2",
            self.id.uuid(),
            version.uuid(),
        );
        Ok(found.fetch_optional(&mut self.tx).await?.is_some())
    }

    /// `None` for a built-in.
    pub async fn workflow_owner(&mut self, workflow: WorkflowId) -> Result<Option<UserId>> {
        let owner = sqlx::query_scalar!(
            r#"select owner_id as "owner: UserId" from workflows where tenant_id = $1 and id = $2"#,
            self.id.uuid(),
            workflow.uuid(),
        );
        Ok(owner.fetch_optional(&mut self.tx).await?)
    }

    pub async fn withdrawn_among(&mut self, versions: &[VersionId]) -> Result<Vec<VersionId>> {
        let withdrawn = sqlx::query_scalar!(
            r#"select version_id as "id: VersionId" from withdrawn_versions
               where tenant_id = $1 and version_id = any ($2)"#,
            self.id.uuid(),
            versions as _,
        );
        Ok(withdrawn.fetch_all(&mut self.tx).await?)
    }

    pub async fn set_deletion_asked(&mut self, workflow: WorkflowId, is_asked: bool) -> Result<()> {
        let change = sqlx::query!(
            "update workflows set deletion_asked_at = case when $3 then now() end
             where tenant_id = $1 and id = $2",
            self.id.uuid(),
            workflow.uuid(),
            is_asked,
        );
        self.execute(change).await.map(drop)
    }

    /// The values that these notes had, each by its key, its version and the millisecond at which it
    /// was created. `None` for one that is no longer kept.
    pub async fn past_note_values(
        &mut self,
        user: UserId,
        keys: &[String],
        versions: &[i32],
        created: &[i64],
    ) -> Result<Vec<Option<Vec<u8>>>> {
        let values = sqlx::query_scalar!(
            "select (select v.value from note_versions v join notes n using (tenant_id, user_id, key)
                     where (v.tenant_id, v.user_id, v.key, v.version) = ($1, $2, it.key, it.version)
                       and floor(extract(epoch from n.created_at) * 1000) = it.created)
             from unnest($3::text[], $4::integer[], $5::bigint[])
                 with ordinality as it (key, version, created)
             order by ordinality",
            self.id.uuid(),
            user.uuid(),
            keys,
            versions,
            created,
        );
        Ok(values.fetch_all(&mut self.tx).await?)
    }
}
