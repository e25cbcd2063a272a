//! Lists of runs as the console shows them: anybody's, by their age, and with no count of the rest.

use std::time::Duration;

use clew_protocol::{
    Concern, DisplayStatus, ExecutionId, Timestamp, UserId, VersionId, WorkflowId,
};
use uuid::Uuid;

use crate::{Result, TenantTx, Text, fold, runs::Wanted};

const MANY_FOUND: usize = 2_000;

#[derive(Clone, Copy, Debug, Default)]
pub struct LineFilter<'a> {
    pub ids: Option<&'a [ExecutionId]>,
    pub owner: Option<UserId>,
    /// Only those whose needs come to this person.
    pub attendant: Option<UserId>,
    pub parent: Option<ExecutionId>,
    pub forked_from: Option<ExecutionId>,
    pub workflow: Option<WorkflowId>,
    /// With `concerns` too, either will do. With neither, all are taken.
    pub statuses: Option<&'a [DisplayStatus]>,
    pub concerns: Option<&'a [Concern]>,
    /// Part of the run's title, note or task, in any case, or the end of its id.
    pub search: Option<&'a str>,
    pub unchanged_for: Option<Duration>,
    pub is_oldest_first: bool,
    /// The last one of the page before.
    pub after: Option<ExecutionId>,
}

impl LineFilter<'_> {
    /// The last four bytes of the id that the search ends with, whole or as the console shortens it.
    pub fn end_of_id(&self) -> Option<[u8; 4]> {
        let word = self.search?.split_whitespace().next_back()?;
        let digits = word.get(word.len().checked_sub(8)?..)?;
        let is_id = word.len() == 8 || word.parse::<ExecutionId>().is_ok();
        u32::from_str_radix(digits, 16).ok().filter(|_| is_id).map(u32::to_be_bytes)
    }
}

#[derive(Debug)]
pub struct RunLine {
    pub id: ExecutionId,
    pub owner: UserId,
    pub owner_name: String,
    pub owner_handle: String,
    pub workflow: WorkflowId,
    pub workflow_slug: String,
    pub version: VersionId,
    /// `None` for a built-in.
    pub workflow_revision: Option<i32>,
    pub parent: Option<ExecutionId>,
    pub forked_from: Option<ExecutionId>,
    pub row_version: i64,
    pub status: DisplayStatus,
    pub concern: Option<Concern>,
    pub is_at_gate: bool,
    /// That of its `humanGate`, or the limit at which it is parked.
    pub wait_label: Option<Text>,
    pub awaits_approval: bool,
    pub node_id: Option<String>,
    pub note: Option<Text>,
    /// Its first line.
    pub task: Option<Text>,
    /// As JSON.
    pub task_identity: Option<Vec<u8>>,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
}

#[derive(Debug)]
pub struct RunOwnerRow {
    pub id: UserId,
    pub name: String,
    pub is_removed: bool,
}

impl TenantTx {
    pub async fn run_lines(&mut self, filter: LineFilter<'_>, limit: u32) -> Result<Vec<RunLine>> {
        self.plan_for_each_call().await?;
        let [live, ended] = Wanted::live_and_ended(filter.statuses.unwrap_or(&DisplayStatus::ALL));
        let found = self.few_found(&filter).await?;
        let rows = sqlx::query_as!(
            RunLine,
            r#"with matching as (
                   select id, user_id, workflow_id, version_id, parent_id, row_version, node_id,
                          status, concern, wait_began, note, created_at, updated_at, (routing).parked
                   from runs_with_concerns runs
                   where tenant_id = $1 and ($2::uuid[] is null or id = any ($2))
                     and ($3::uuid is null or user_id = $3)
                     and ($4::uuid is null or parent_id = $4 and (routing).branch.parent is null)
                     and ($5::uuid is null or workflow_id = $5)
                     and ($6::uuid is null or case when $14 then id > $6 else id < $6 end)
                     and case when $15::text[] is not null
                         then id = any ((select unusual_runs($1))::uuid[])
                              and (concern = any ($15) or status = any ($7))
                         else $10 and completed_at is null and ($7::text[] is null or status = any ($7))
                           or $11 and completed_at is not null
                              and ($12::text[] is null or status = any ($12))
                     end
                     and ($16::uuid[] is null or id = any ($16))
                     and ($8::bytea is null or position($8 in folded_note) > 0 or exists (
                         select from annotations
                         where tenant_id = $1 and execution_id = runs.id
                           and (position($8 in folded_title) > 0 or position($8 in folded_task) > 0)
                         offset 0))
                     and ($17::uuid is null or id = any (array(
                         select execution_id from annotations where (tenant_id, forked_from) = ($1, $17))))
                     and ($18::float8 is null or updated_at < now() - make_interval(secs => $18))
                   -- The offset leaves the costly question of who attends to the few that match.
                   order by case when $14 then id end, id desc offset 0
               ), page as (
                   select * from matching runs
                   where $13::uuid is null or case
                       when parked = 'parent' then false
                       -- A person attends their own runs, and nobody else does.
                       when user_id in (
                           select user_id from members m join people p on p.id = m.user_id
                           where tenant_id = $1 and status = 'active' and role <> 'auditor'
                             and p.email is not null
                       ) then user_id = $13
                       else $13 in (select attendants_of($1, runs.id))
                   end
                   limit $9
               )
               select e.id as "id!: _", e.user_id as "owner!: _", p.name as owner_name,
                      p.handle as owner_handle,
                      e.workflow_id as "workflow!: _", coalesce(w.slug, b.slug) as "workflow_slug!",
                      e.version_id as "version!: _", v.revision as "workflow_revision?",
                      e.parent_id as "parent: _", a.forked_from as "forked_from?: _",
                      e.row_version as "row_version!", e.node_id,
                      e.status as "status!: _", e.concern as "concern: _",
                      e.wait_began is not null as "is_at_gate!",
                      case when a.wait_began = e.wait_began then a.wait_label end as "wait_label: _",
                      exists (select from holds where tenant_id = $1 and execution_id = e.id
                                and result is null and approvers is not null) as "awaits_approval!",
                      e.note as "note: _", a.task as "task?: _", a.task_identity as "task_identity?",
                      e.created_at as "created_at!: _", e.updated_at as "updated_at!: _"
               from page e
               join members p on (p.tenant_id, p.user_id) = ($1, e.user_id)
               left join workflows w on (w.tenant_id, w.id) = ($1, e.workflow_id)
               left join workflow_versions v on (v.tenant_id, v.id) = ($1, e.version_id)
               left join builtin_versions b on b.id = e.version_id
               left join annotations a on (a.tenant_id, a.execution_id) = ($1, e.id)
               order by case when $14 then e.id end, e.id desc"#,
            self.id.uuid(),
            filter.ids as _,
            filter.owner.map(UserId::uuid),
            filter.parent.map(ExecutionId::uuid),
            filter.workflow.map(WorkflowId::uuid),
            filter.after.map(ExecutionId::uuid),
            live.only as _,
            filter.search.filter(|_| found.is_none()).map(fold),
            i64::from(limit),
            live.any,
            ended.any,
            ended.only as _,
            filter.attendant.map(UserId::uuid),
            filter.is_oldest_first,
            filter.concerns as _,
            found.as_deref(),
            filter.forked_from.map(ExecutionId::uuid),
            filter.unchanged_for.map(|time| time.as_secs_f64()),
        );
        Ok(rows.fetch_all(&mut self.tx).await?)
    }

    /// All runs that the search finds, unless they are so many that walking the list soon meets a
    /// page of them. This reads only narrow rows, and the walk reads each run's own.
    async fn few_found(&mut self, filter: &LineFilter<'_>) -> Result<Option<Vec<Uuid>>> {
        let Some(search) = filter.search else { return Ok(None) };
        let end_of_id = filter.end_of_id();
        let found = sqlx::query_scalar!(
            r#"select id as "id!" from executions
               where tenant_id = $1 and substring(uuid_send(id) from 13) = $3
               union all
               select id from executions
               where tenant_id = $1 and folded_note is not null and position($2 in folded_note) > 0
               union all
               select execution_id from annotations
               where tenant_id = $1
                 and (position($2 in folded_title) > 0 or position($2 in folded_task) > 0)
               limit $4"#,
            self.id.uuid(),
            fold(search),
            end_of_id.as_ref().map(|bytes| &bytes[..]),
            // The walk does not look at ids.
            end_of_id.is_none().then_some(MANY_FOUND as i64),
        );
        let found = found.fetch_all(&mut self.tx).await?;
        Ok(Some(found).filter(|found| found.len() < MANY_FOUND || end_of_id.is_some()))
    }

    /// The members who have a run, by name.
    pub async fn run_owners(&mut self, limit: u32) -> Result<Vec<RunOwnerRow>> {
        let owners = sqlx::query_as!(
            RunOwnerRow,
            r#"select user_id as id, name, status = 'removed' as "is_removed!" from members m
               where tenant_id = $1 and coalesce(
                   (select id from executions where (tenant_id, user_id) = ($1, m.user_id)
                      and completed_at is null order by id limit 1),
                   (select id from executions where (tenant_id, user_id) = ($1, m.user_id)
                      and at_rest_since is not null order by at_rest_since, id limit 1)
               ) is not null
               order by lower(name) limit $2"#,
            self.id.uuid(),
            i64::from(limit),
        );
        Ok(owners.fetch_all(&mut self.tx).await?)
    }
}
