//! What the ids in audit records stand for today.

use std::collections::HashMap;

use uuid::Uuid;

use crate::{Result, TenantTx};

impl TenantTx {
    /// What is private to a member, and what is gone, has no name.
    pub async fn names_of(&mut self, ids: &[Uuid]) -> Result<HashMap<Uuid, String>> {
        let names = sqlx::query!(
            r#"select id as "id!", name as "name!" from (
                   select user_id as id, 'the member ' || handle as name from members
                   where tenant_id = $1 and user_id = any ($2)
                   union all
                   select id, 'the workflow ' || slug from workflows where tenant_id = $1 and id = any ($2)
                   union all
                   select workflow_id, 'the workflow ' || slug from builtin_versions
                   where workflow_id = any ($2)
                   union all
                   select id, 'the run ' || concat_ws(' ', coalesce(
                       (select slug from workflows where (tenant_id, id) = ($1, e.workflow_id)),
                       (select slug from builtin_versions where id = e.version_id)
                   ), right(id::text, 8))
                   from executions e where tenant_id = $1 and id = any ($2)
                   union all
                   select id, 'the token ' || name || coalesce(' (' || prefix || '…)', '')
                   from api_tokens where tenant_id = $1 and id = any ($2)
                   union all
                   select id, 'the application ' || client_name from oauth_grants
                   where tenant_id = $1 and id = any ($2)
                   union all
                   select id, 'the console' from sign_ins where tenant_id = $1 and id = any ($2)
                   union all
                   select id, 'a claim in the pool ' || pool from pool_claims
                   where tenant_id = $1 and id = any ($2)
                   union all
                   select id, 'the provisioning token' from scim_credentials where tenant_id = $1
                   union all
                   select id, 'the webhook ' || origin || ' ' || right(id::text, 8) from webhooks where tenant_id = $1
                   union all
                   select id, 'the trigger ' || name from triggers where tenant_id = $1 and id = any ($2)
                   union all
                   select id, 'the playbook ' || name from playbooks where tenant_id = $1 and id = any ($2)
               ) named"#,
            self.id.uuid(),
            ids,
        );
        Ok(names.map(|row| (row.id, row.name)).fetch_all(&mut self.tx).await?.into_iter().collect())
    }
}
