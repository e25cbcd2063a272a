//! Requests to let a migration or a fork past a gate, and their answers.

use std::time::Duration;

use clew_protocol::{ConfirmationId, Timestamp, UserId};

use crate::{Result, TenantTx};

#[derive(Debug)]
pub struct ConfirmationRow {
    pub id: ConfirmationId,
    pub requester: UserId,
    pub requester_handle: String,
    /// As JSON, like `outcome`.
    pub request: Vec<u8>,
    pub created_at: Timestamp,
    /// Whether it has been answered, or has expired.
    pub is_over: bool,
    pub answerer_handle: Option<String>,
    pub is_confirmed: Option<bool>,
    pub outcome: Option<Vec<u8>>,
}

impl TenantTx {
    /// The same request, if it waits already, keeps its id. Those that ended a week ago, and the requester's
    /// oldest beyond `kept`, make way.
    pub async fn ask_for_confirmation(
        &mut self,
        by: UserId,
        request: &[u8],
        lifetime: Duration,
        kept: i64,
    ) -> Result<ConfirmationId> {
        let id = sqlx::query_scalar!(
            r#"with same as (
                   select id from confirmations
                   where tenant_id = $1 and requested_by = $3 and request = $4 and expires_at > now()
               ), evicted as (
                   delete from confirmations
                   where tenant_id = $1 and id not in (table same) and (
                       expires_at < now() - interval '7 days' or id in (
                       select id from confirmations where tenant_id = $1 and requested_by = $3
                       order by created_at desc offset $6
                   ))
               ), added as (
                   insert into confirmations (tenant_id, id, requested_by, request, expires_at)
                   select $1, $2, $3, $4, now() + make_interval(secs => $5)
                   where not exists (table same)
                   returning id
               )
               select id as "id!" from (table same union all table added) either limit 1"#,
            self.id.uuid(),
            ConfirmationId::generate().uuid(),
            by.uuid(),
            request,
            lifetime.as_secs_f64(),
            kept,
        );
        Ok(id.fetch_one(&mut self.tx).await?.into())
    }

    /// That one, or else those of `requester`, and with `all_waiting` everybody's that have no
    /// answer. Those that wait come first, and of them the oldest.
    pub async fn confirmations(
        &mut self,
        only: Option<ConfirmationId>,
        requester: UserId,
        all_waiting: bool,
    ) -> Result<Vec<ConfirmationRow>> {
        let rows = sqlx::query_as!(
            ConfirmationRow,
            r#"select c.id, requested_by as requester, m.handle as requester_handle, request,
                      c.created_at, a.handle as "answerer_handle?", is_confirmed, outcome,
                      expires_at <= now() as "is_over!"
               from confirmations c
               join members m on (m.tenant_id, m.user_id) = ($1, requested_by)
               left join members a on (a.tenant_id, a.user_id) = ($1, answered_by)
               where c.tenant_id = $1 and expires_at > now() - interval '7 days' and coalesce(
                   c.id = $2,
                   requested_by = $3 and answered_by is distinct from $3 or $4 and expires_at > now()
               )
               order by expires_at <= now(), c.created_at limit 100"#,
            self.id.uuid(),
            only.map(ConfirmationId::uuid),
            requester.uuid(),
            all_waiting,
        );
        Ok(rows.fetch_all(&mut self.tx).await?)
    }

    /// Returns its request, unless it has been answered or has expired.
    pub async fn answer_confirmation(
        &mut self,
        id: ConfirmationId,
        by: UserId,
        is_confirmed: bool,
    ) -> Result<Option<Vec<u8>>> {
        let request = sqlx::query_scalar!(
            "update confirmations
             set answered_by = $3, is_confirmed = $4, expires_at = now()
             where tenant_id = $1 and id = $2 and expires_at > now() and answered_by is null
             returning request",
            self.id.uuid(),
            id.uuid(),
            by.uuid(),
            is_confirmed,
        );
        Ok(request.fetch_optional(&mut self.tx).await?)
    }

    /// Keeps what came of it, and has its requester sent `notice`, unless they have answered it.
    pub async fn close_confirmation(
        &mut self,
        id: ConfirmationId,
        outcome: &[u8],
        notice: &str,
    ) -> Result<()> {
        let change = sqlx::query!(
            "with closed as (
                 update confirmations set outcome = $3 where tenant_id = $1 and id = $2
                 returning requested_by, answered_by
             )
             insert into jobs (tenant_id, kind, receiver_id, execution_id, sequence, gate_label)
             select $1, 'confirmation.answer', requested_by, $2, 0, $4 from closed
             where requested_by <> answered_by",
            self.id.uuid(),
            id.uuid(),
            outcome,
            notice.as_bytes(),
        );
        self.execute(change).await.map(drop)
    }
}
