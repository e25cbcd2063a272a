//! Counts of how runs have moved from node to node.

use clew_protocol::{Timestamp, VersionId, WorkflowId};

use crate::{Result, Span, TenantTx};

#[derive(Debug)]
pub struct TransitionRow {
    pub version: VersionId,
    pub model: String,
    /// Empty for a start.
    pub from_node: String,
    /// Empty for an end, unless that is [a failed one](Self::FAILED).
    pub to_node: String,
    pub result: String,
    pub count: i64,
    pub millis: i64,
}

impl TransitionRow {
    /// The `to_node` of a move to an end that says `"outcome": "failed"`. No node has such an id.
    pub const FAILED: &str = "(failed)";
}

#[derive(Debug)]
pub struct VersionRow {
    pub id: VersionId,
    /// `None` for a built-in, whose versions come with releases.
    pub revision: Option<i32>,
    pub created_at: Timestamp,
}

impl TenantTx {
    /// Counts the history rows of a span. It must be called once for each.
    ///
    /// The row that presented a step is looked up only if it is not the one before its answer. A row
    /// counts for the version that its run was on then, which the run's next migration names.
    pub async fn add_transitions(&mut self, span: Span) -> Result<()> {
        let change = sqlx::query!(
            r#"with span as (
                 select execution_id, sequence, model, kind, outcome, at, node_id, attempt_id,
                        presented_in, next_node_id, next_attempt_id,
                        lag(sequence) over run = presented_in as follows_its_presentation,
                        lag(at) over run as previous_at, lag(outcome) over run as previous_outcome,
                        case when kind in ('migrate', 'recover') then version_left(input) end as left_version
                 from history where tenant_id = $1 and written_in >= $2 and written_in < $3
                 window run as (partition by execution_id order by sequence)
             ), migrations as materialized (
                 select execution_id, sequence, left_version from span where left_version is not null
                 union all
                 select execution_id, sequence, left_version
                 from (select execution_id, max(sequence) as last from span group by 1) runs, lateral (
                     select sequence, version_left(input) as left_version from history
                     where tenant_id = $1 and execution_id = runs.execution_id and sequence > last
                       and kind in ('migrate', 'recover')
                     offset 0
                 ) later
                 where left_version is not null
             ), of_rows as (
                 select h.execution_id, h.sequence, coalesce(h.model, '') as model,
                        case when h.presented_in is not null then left(h.node_id, 200) else '' end
                            as from_node,
                        case when h.next_attempt_id is not null then left(h.next_node_id, 200)
                             when h.next_node_id is null or h.kind in ('stop', 'cancel') then ''
                             else $4 end as to_node,
                        case when h.kind in ('stop', 'cancel') then 'stopped'
                             when h.kind in ('transfer', 'grant') then 'again'
                             when h.kind <> 'step' then 'moved'
                             when h.outcome = 'accepted' and shown.outcome = 'refused' then 'repaired'
                             else h.outcome end as result,
                        h.at - shown.at as took
                 from span h left join lateral (
                     select h.previous_at as at, h.previous_outcome as outcome
                     where h.follows_its_presentation
                     union all
                     select at, outcome from history
                     where tenant_id = $1 and execution_id = h.execution_id
                       and sequence = h.presented_in
                     limit 1
                 ) shown on true
                 where h.attempt_id is not null and h.kind not in ('claim', 'lapse')
                   and h.left_version is null
                 union all
                 -- A migration leaves one version, and arrives in another.
                 select execution_id, sequence + half.place, '', half.from_node, half.to_node, half.result, null
                 from span, lateral (values
                     (0, left(node_id, 200), '', 'left'),
                     (1, '', left(coalesce(next_node_id, ''), 200), 'arrived')
                 ) half (place, from_node, to_node, result)
                 where left_version is not null
             ), of_runs as (
                 select execution_id, model, from_node, to_node, result, count(*), sum(took) as took,
                        case when execution_id in (select execution_id from migrations) then (
                            select left_version from migrations next
                            where next.execution_id = r.execution_id and next.sequence >= r.sequence
                            order by next.sequence limit 1
                        ) end as version_then
                 from of_rows r group by 1, 2, 3, 4, 5, 8
             )
             insert into moves as m
             select $1, e.workflow_id, coalesce(version_then, e.version_id), model, from_node, to_node,
                    result, sum(count), coalesce(1000 * extract(epoch from sum(took)), 0)
             from of_runs, lateral (
                 select workflow_id, version_id from executions
                 where tenant_id = $1 and id = of_runs.execution_id limit 1
             ) e
             group by 2, 3, 4, 5, 6, 7
             on conflict on constraint moves_pkey do update
             set count = m.count + excluded.count, millis = m.millis + excluded.millis"#,
            self.id.uuid(),
            span.from,
            span.before,
            TransitionRow::FAILED,
        );
        self.execute(change).await.map(drop)
    }

    pub async fn transitions(
        &mut self,
        workflow: WorkflowId,
        at_most: i64,
    ) -> Result<Vec<TransitionRow>> {
        let rows = sqlx::query_as!(
            TransitionRow,
            "select version_id as version, model, from_node, to_node, result, count, millis
             from moves where tenant_id = $1 and workflow_id = $2
             order by count desc limit $3",
            self.id.uuid(),
            workflow.uuid(),
            at_most,
        );
        Ok(rows.fetch_all(&mut self.tx).await?)
    }

    /// Newest first.
    pub async fn versions(&mut self, ids: &[VersionId]) -> Result<Vec<VersionRow>> {
        let rows = sqlx::query_as!(
            VersionRow,
            r#"select id as "id!: _", revision, created_at as "created_at!: _" from (
                   select id, revision, created_at from workflow_versions
                   where tenant_id = $1 and id = any ($2)
                   union all
                   select id, null, created_at from builtin_versions where id = any ($2)
               ) versions order by created_at desc"#,
            self.id.uuid(),
            ids as _,
        );
        Ok(rows.fetch_all(&mut self.tx).await?)
    }
}
