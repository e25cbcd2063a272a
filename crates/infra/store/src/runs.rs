//! Reading runs. Each query takes the owner, so anyone else's run reads as absent.

use clew_protocol::{
    AttemptId, AttemptState, DisplayStatus, ExecutionId, Operation, Page, RunSort, SortOrder,
    TenantId, Timestamp, UserId, VersionId, WorkflowId,
};
use clew_runtime::Share;

use crate::{Result, Routing, Store, TenantTx, Text, fold};

/// What an engine needs to move a run.
#[derive(Debug)]
pub struct RunRow {
    pub parent: Option<ExecutionId>,
    pub row_version: i64,
    pub revision: i32,
    /// `None` once the run has ended.
    pub attempt: Option<AttemptId>,
    pub node_id: Option<String>,
    pub waiting_for_person: bool,
    pub has_children: bool,
    pub has_reminders: bool,
    pub is_attempt_locked: bool,
    pub is_locked: bool,
    pub is_withdrawn: bool,
    pub routing: Option<Routing>,
    pub state: Vec<u8>,
    pub value_ids: Vec<i64>,
    pub values: Vec<Vec<u8>>,
}

#[derive(Debug)]
pub struct RunSummaryRow {
    pub id: ExecutionId,
    pub owner: UserId,
    pub owner_handle: String,
    pub workflow: WorkflowId,
    pub workflow_slug: String,
    /// `None` for a built-in.
    pub workflow_owner_handle: Option<String>,
    pub version: VersionId,
    pub parent: Option<ExecutionId>,
    pub row_version: i64,
    pub revision: i32,
    pub node_id: Option<String>,
    /// `None` once the run has ended.
    pub attempt: Option<AttemptId>,
    pub status: DisplayStatus,
    pub waiting_for_person: bool,
    pub lock_operation: Option<Operation>,
    pub lock_state: Option<AttemptState>,
    pub is_withdrawn: bool,
    pub routing: Option<Routing>,
    pub error_count: i32,
    pub note: Option<Text>,
    /// As JSON, like the question that stands for the current attempt.
    pub task_identity: Option<Vec<u8>>,
    pub question: Option<Vec<u8>>,
    pub stop_reason: Option<Text>,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
    pub completed_at: Option<Timestamp>,
}

#[derive(Clone, Copy, Debug)]
pub struct RunFilter<'a> {
    pub statuses: &'a [DisplayStatus],
    pub workflow: Option<WorkflowId>,
    pub parent: Option<ExecutionId>,
    /// Part of the run's note or title, in any case.
    pub search: Option<&'a str>,
    pub sort: RunSort,
    pub order: SortOrder,
    /// Lists by id in place of `sort`, newest first, from the one before this.
    pub before: Option<ExecutionId>,
    pub page: Page,
}

impl RunSummaryRow {
    pub fn is_locked(&self) -> bool {
        self.status == DisplayStatus::Locked
    }
}

/// How a query finds the live runs of some statuses, or the ended ones. An index finds all of either
/// kind, so a status is derived for each run only if not all are wanted.
pub(crate) struct Wanted<'a> {
    pub(crate) any: bool,
    pub(crate) only: Option<&'a [DisplayStatus]>,
}

impl<'a> Wanted<'a> {
    pub(crate) fn live_and_ended(statuses: &'a [DisplayStatus]) -> [Self; 2] {
        [true, false].map(|is_live| {
            let of_kind = DisplayStatus::ALL.into_iter().filter(|it| it.is_live() == is_live);
            let (wanted, left): (Vec<_>, Vec<_>) = of_kind.partition(|it| statuses.contains(it));
            Self { any: !wanted.is_empty(), only: (!left.is_empty()).then_some(statuses) }
        })
    }
}

impl TenantTx {
    /// One statement, so that the state and its large values are of the same commit.
    pub async fn run(&mut self, user: UserId, id: ExecutionId) -> Result<Option<RunRow>> {
        let run = sqlx::query_as!(
            RunRow,
            r#"select parent_id as "parent: _", row_version, revision,
                      attempt_id as "attempt: _", node_id, has_children, state, routing as "routing: _",
                      wait_began is not null as "waiting_for_person!",
                      exists (select from annotations
                              where tenant_id = $1 and execution_id = $2 and reminders is not null)
                          as "has_reminders!",
                      exists (select from claims where tenant_id = $1 and execution_id = $2)
                          as "is_attempt_locked!",
                      exists (select from locks
                              where tenant_id = $1 and execution_id = $2 and unlocked_at is null)
                          as "is_locked!",
                      exists (select from withdrawn_versions gone
                              where gone.tenant_id = $1 and gone.version_id = executions.version_id)
                          as "is_withdrawn!",
                      coalesce(large.ids, '{}') as "value_ids!",
                      coalesce(large.bodies, '{}') as "values!"
               from executions, (
                   select array_agg(id) as ids, array_agg(value) as bodies
                   from execution_values where tenant_id = $1 and execution_id = $2
               ) large
               where tenant_id = $1 and id = $2 and user_id = $3"#,
            self.id.uuid(),
            id.uuid(),
            user.uuid(),
        );
        Ok(run.fetch_optional(&mut self.tx).await?)
    }

    /// Whose run it is, for those who may reach anybody's.
    pub async fn run_owner(&mut self, id: ExecutionId) -> Result<Option<UserId>> {
        let owner = sqlx::query_scalar!(
            "select user_id from executions where tenant_id = $1 and id = $2",
            self.id.uuid(),
            id.uuid(),
        );
        Ok(owner.fetch_optional(&mut self.tx).await?.map(UserId::from))
    }

    /// Whether the run is still going, or `None` if there is no such run.
    pub async fn is_live(&mut self, user: UserId, id: ExecutionId) -> Result<Option<bool>> {
        let live = sqlx::query_scalar!(
            r#"select completed_at is null as "live!" from executions
               where tenant_id = $1 and id = $2 and user_id = $3"#,
            self.id.uuid(),
            id.uuid(),
            user.uuid(),
        );
        Ok(live.fetch_optional(&mut self.tx).await?)
    }

    /// The first `limit` live children of a run that are not its branches, and how many there are.
    pub async fn live_children(
        &mut self,
        parent: ExecutionId,
        limit: i64,
    ) -> Result<(Vec<ExecutionId>, i64)> {
        let query = sqlx::query!(
            r#"select id, count(*) over () as "total!" from executions
               where tenant_id = $1 and parent_id = $2 and completed_at is null
                 and (routing).branch.parent is null
               order by id limit $3"#,
            self.id.uuid(),
            parent.uuid(),
            limit,
        );
        let rows = query.fetch_all(&mut self.tx).await?;
        let total = rows.first().map_or(0, |row| row.total);
        Ok((rows.into_iter().map(|row| row.id.into()).collect(), total))
    }

    pub async fn count_live_runs(&mut self) -> Result<i64> {
        let count = sqlx::query_scalar!(
            r#"select count(*) as "count!" from executions
               where tenant_id = $1 and completed_at is null"#,
            self.id.uuid(),
        );
        Ok(count.fetch_one(&mut self.tx).await?)
    }

    pub async fn run_summary(
        &mut self,
        user: UserId,
        id: ExecutionId,
    ) -> Result<Option<RunSummaryRow>> {
        Ok(self.run_summaries(Some(user), &[id]).await?.pop())
    }

    /// One page of this user's, or else of everybody's, and how many match on all pages. With `before`, they are counted no further than
    /// one past the page.
    ///
    /// Ended runs come from an index in their order. Live ones have to be sorted, unless by id: an
    /// index of what a step changes would slow every step.
    pub async fn list_runs(
        &mut self,
        user: Option<UserId>,
        filter: RunFilter<'_>,
    ) -> Result<(Vec<RunSummaryRow>, i64)> {
        self.plan_for_each_call().await?;
        let [live, ended] = Wanted::live_and_ended(filter.statuses);
        let query = sqlx::query!(
            r#"with matching as not materialized (
                   select * from runs
                   where tenant_id = $1 and ($2::uuid is null or user_id = $2)
                     and ($5::uuid is null or workflow_id = $5)
                     and ($12::uuid is null or id < $12)
                     and ($13::uuid is null or parent_id = $13)
                     and ($6::bytea is null or position($6 in folded_note) > 0 or exists (
                         select from annotations
                         where tenant_id = $1 and execution_id = runs.id
                           and position($6 in folded_title) > 0
                     ))
               ), live as not materialized (
                   select id, case when $12 is not null then null when $7 then created_at
                                   else updated_at end as at
                   from matching where $3 and completed_at is null
                     and ($11::text[] is null or status = any ($11))
               ), ended as not materialized (
                   select id, case when $12 is not null then null when $7 then created_at
                                   else at_rest_since end as at
                   from matching where $4 and at_rest_since is not null
                     and ($14::text[] is null or status = any ($14))
               )
               select case when $12 is null
                          then least($15, (select count(*) from (select from live limit $15) some_live)
                                        + (select count(*) from (select from ended limit $15) some_ended))
                      end as total,
                      array(
                          select id from (
                              (select * from live
                               order by case when $8 then at end, case when $8 then id end,
                                        at desc, id desc
                               limit $9::bigint + $10::bigint)
                              union all
                              (select * from ended
                               order by case when $8 then at end, case when $8 then id end,
                                        at desc, id desc
                               limit $9 + $10)
                          ) firsts
                          order by case when $8 then at end, case when $8 then id end,
                                   at desc, id desc
                          limit $9 offset $10
                      ) as "page!: Vec<ExecutionId>""#,
            self.id.uuid(),
            user.map(UserId::uuid),
            live.any,
            ended.any,
            filter.workflow.map(WorkflowId::uuid),
            filter.search.map(fold),
            filter.sort == RunSort::CreatedAt,
            filter.order == SortOrder::Asc && filter.before.is_none(),
            i64::from(filter.page.limit) + 1,
            i64::from(filter.page.offset),
            live.only as _,
            filter.before.map(ExecutionId::uuid),
            filter.parent.map(ExecutionId::uuid),
            ended.only as _,
            filter.page.counted_up_to() + 1,
        );
        let mut matches = query.fetch_one(&mut self.tx).await?;
        let total = matches.total.unwrap_or(matches.page.len() as i64);
        matches.page.truncate(filter.page.limit as usize);
        Ok((self.run_summaries(user, &matches.page).await?, total))
    }

    /// For a query whose best index depends on which of its filters are given.
    pub(crate) async fn plan_for_each_call(&mut self) -> Result<()> {
        // Their many subqueries look costly, and compiling them takes longer than the reading.
        let settings = "set local plan_cache_mode = force_custom_plan; set local jit = off";
        sqlx::raw_sql(settings).execute(&mut self.tx).await?;
        Ok(())
    }

    /// In the order of `ids`. PostgreSQL plans this for each call, and as joins the subqueries would
    /// have it try every order of eight tables, which takes far longer than the reading.
    async fn run_summaries(
        &mut self,
        user: Option<UserId>,
        ids: &[ExecutionId],
    ) -> Result<Vec<RunSummaryRow>> {
        let rows = sqlx::query_as!(
            RunSummaryRow,
            r#"select e.id as "id!", e.workflow_id as "workflow!", e.user_id as "owner!",
                      (select handle from members where (tenant_id, user_id) = ($1, e.user_id))
                          as "owner_handle!",
                      coalesce(w.slug, (select slug from builtin_versions where id = e.version_id))
                          as "workflow_slug!",
                      (select handle from members where (tenant_id, user_id) = ($1, w.owner_id))
                          as "workflow_owner_handle?",
                      e.version_id as "version!", e.parent_id as "parent: _",
                      e.row_version as "row_version!", e.revision as "revision!", e.node_id,
                      e.attempt_id as "attempt: _", e.error_count as "error_count!",
                      e.wait_began is not null as "waiting_for_person!",
                      (select operation from claims where (tenant_id, execution_id) = ($1, e.id))
                          as "lock_operation?: _",
                      (select state from claims where (tenant_id, execution_id) = ($1, e.id))
                          as "lock_state?: _",
                      e.status as "status!: _", e.routing as "routing: _",
                      (select version_id from withdrawn_versions
                       where (tenant_id, version_id) = ($1, e.version_id))
                          is not null as "is_withdrawn!",
                      a.task_identity as "task_identity?",
                      case when a.question_attempt_id = e.attempt_id then a.question end as question,
                      e.note as "note: _", e.stop_reason as "stop_reason: _",
                      e.created_at as "created_at!", e.updated_at as "updated_at!",
                      e.completed_at as "completed_at: _"
               from runs e
               left join workflows w on (w.tenant_id, w.id) = ($1, e.workflow_id)
               left join annotations a on (a.tenant_id, a.execution_id) = ($1, e.id)
               where e.tenant_id = $1 and e.id = any ($3) and e.user_id = coalesce($2, e.user_id)
               order by array_position($3, e.id)"#,
            self.id.uuid(),
            user.map(UserId::uuid),
            ids as _,
        );
        Ok(rows.fetch_all(&mut self.tx).await?)
    }
}

impl Store {
    /// Take it before the transaction of a list, and keep it until the list is made.
    pub async fn wait_to_list(&self, tenant: TenantId) -> Result<Share> {
        self.shares.take_for_list(tenant).await
    }
}
