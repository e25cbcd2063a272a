//! What a run waits for at an approval, evidence, wait or parallel node, and people's decisions on it.

use std::time::Duration;

use clew_protocol::{ExecutionId, TenantId, Timestamp, UserId};

use crate::{Again, NewFanOut, Result, Store, TenantTx, text::without_nul};

/// One visit of one run to such a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Visit {
    pub run: ExecutionId,
    /// The history row at which the run arrived.
    pub number: i64,
}

#[derive(Debug)]
pub struct HoldRow {
    pub visit: i64,
    pub owner: UserId,
    pub node_id: String,
    /// As JSON.
    pub awaited: Vec<u8>,
    pub created_at: Timestamp,
    pub expires_at: Option<Timestamp>,
    /// By the database's clock.
    pub is_overdue: bool,
    pub remark: Option<String>,
    /// `None` while it is open.
    pub result: Option<String>,
}

#[derive(Clone, Debug)]
pub struct NewHold {
    pub visit: i64,
    pub node_id: String,
    pub awaited: Vec<u8>,
    pub expires_after: Option<Duration>,
    /// Whether an engine is to look at it at once, and not only when it expires.
    pub is_polled: bool,
    pub approval: Option<NewApproval>,
    /// The one that is asked, or that is to attest.
    pub endpoint: Option<String>,
    pub issuer: Option<String>,
    pub fan_out: Option<Box<NewFanOut>>,
}

#[derive(Clone, Debug)]
pub struct NewApproval {
    pub approvers: Vec<String>,
    pub not_starter: bool,
    pub quorum: u32,
    /// What the approvers are told.
    pub notice: String,
}

#[derive(Clone, Debug)]
pub struct NewDecision {
    pub by: UserId,
    pub approves: bool,
    pub comment: String,
}

/// What a write does to its run's holds, in this order. At most one of them is open at a time.
#[derive(Clone, Debug, Default)]
pub struct HoldChanges {
    pub decision: Option<NewDecision>,
    /// The result of the open one, if there is one.
    pub close: Option<String>,
    pub open: Option<NewHold>,
    /// In the fan-out that this opens, if it opens one, and else where they are.
    pub again: Option<Box<Again>>,
}

impl HoldChanges {
    /// For a run that leaves its node by no connection.
    pub fn abandon() -> Self {
        Self { close: Some("abandoned".into()), ..Self::default() }
    }

    pub fn is_empty(&self) -> bool {
        let Self { decision, close, open, again } = self;
        decision.is_none() && close.is_none() && open.is_none() && again.is_none()
    }

    pub(crate) fn payload_bytes(&self) -> usize {
        self.open.iter().flat_map(|hold| &hold.fan_out).map(|it| it.payload_bytes()).sum()
    }
}

impl Store {
    /// Leases the holds that have expired, or that are to be checked again.
    pub async fn lease_due_holds(
        &self,
        lease: Duration,
        at_most: u16,
        busy: &[TenantId],
    ) -> Result<Vec<(TenantId, Visit)>> {
        let due = sqlx::query!(
            r#"select tenant_id as "tenant!", execution_id as "run!", visit as "visit!"
               from claim_due_holds($1, $2, $3)"#,
            lease.as_secs_f64(),
            i32::from(at_most),
            busy as _,
        )
        .map(|row| (row.tenant.into(), Visit { run: row.run.into(), number: row.visit }));
        Ok(due.fetch_all(&self.pool).await?)
    }
}

impl TenantTx {
    /// That visit, or else the open one. The caller checks whose run it is.
    pub async fn hold(&mut self, run: ExecutionId, visit: Option<i64>) -> Result<Option<HoldRow>> {
        let hold = sqlx::query_as!(
            HoldRow,
            r#"select visit, e.user_id as owner, h.node_id, awaited, h.created_at, remark, result,
                      expires_at as "expires_at: _",
                      (expires_at <= now()) is true as "is_overdue!"
               from holds h join executions e on (e.tenant_id, e.id) = ($1, $2)
               where (h.tenant_id, h.execution_id) = ($1, $2)
                 and coalesce(visit = $3, result is null)"#,
            self.id.uuid(),
            run.uuid(),
            visit,
        );
        Ok(hold.fetch_optional(&mut self.tx).await?)
    }

    /// Whether the run waits at a gate that has too few approvers, or no source.
    pub async fn is_at_unmet_gate(&mut self, run: ExecutionId) -> Result<bool> {
        let is_unmet = sqlx::query_scalar!(
            "select is_unmet(h) from holds h
             where (tenant_id, execution_id) = ($1, $2) and result is null",
            self.id.uuid(),
            run.uuid(),
        );
        Ok(is_unmet.fetch_optional(&mut self.tx).await?.flatten() == Some(true))
    }

    /// False if it has been marked before, or is over.
    pub async fn mark_offered(&mut self, at: Visit) -> Result<bool> {
        let change = sqlx::query!(
            "update holds set is_offered = true
             where (tenant_id, execution_id, visit) = ($1, $2, $3)
               and result is null and not is_offered",
            self.id.uuid(),
            at.run.uuid(),
            at.number,
        );
        Ok(self.execute(change).await? == 1)
    }

    /// Gives up the lease on a hold, until `pause` has passed or it expires.
    pub async fn postpone_hold(&mut self, at: Visit, pause: Duration, remark: &str) -> Result<()> {
        let remark = without_nul(remark);
        let change = sqlx::query!(
            "update holds
             set due_at = least(now() + make_interval(secs => $4), expires_at), remark = $5
             where (tenant_id, execution_id, visit) = ($1, $2, $3) and result is null",
            self.id.uuid(),
            at.run.uuid(),
            at.number,
            pause.as_secs_f64(),
            &*remark,
        );
        self.execute(change).await.map(drop)
    }

    /// The row version of each of these runs that there is.
    pub async fn row_versions(&mut self, runs: &[ExecutionId]) -> Result<Vec<(ExecutionId, i64)>> {
        let versions = sqlx::query!(
            "select id, row_version from executions where tenant_id = $1 and id = any ($2)",
            self.id.uuid(),
            runs as _,
        );
        Ok(versions.map(|row| (row.id.into(), row.row_version)).fetch_all(&mut self.tx).await?)
    }

    /// False if the branches that were to run again where they are can no longer do so.
    pub(crate) async fn change_holds(
        &mut self,
        run: ExecutionId,
        HoldChanges { decision, close, open, again }: &HoldChanges,
    ) -> Result<bool> {
        if let Some(NewDecision { by, approves, comment }) = decision {
            let change = sqlx::query!(
                "insert into hold_decisions (tenant_id, execution_id, visit, user_id, approves, comment)
                 select $1, $2, visit, $3, $4, $5 from holds
                 where (tenant_id, execution_id) = ($1, $2) and result is null",
                self.id.uuid(),
                run.uuid(),
                by.uuid(),
                approves,
                comment.as_bytes(),
            );
            self.execute(change).await?;
        }
        if let Some(result) = close {
            let change = sqlx::query!(
                "with closed as (
                     update holds set result = $3, due_at = null
                     where (tenant_id, execution_id) = ($1, $2) and result is null
                     returning visit
                 )
                 update fan_outs set
                     ending = coalesce(ending, 'left'),
                     due_at = case when active > 0 then '-infinity'::timestamptz end
                 where (tenant_id, execution_id, visit) = ($1, $2, (table closed))",
                self.id.uuid(),
                run.uuid(),
                result,
            );
            self.execute(change).await?;
        }
        let Some(hold) = open else {
            return match again.as_deref().filter(|_| close.is_none()) {
                Some(again) => self.rerun_branches(again).await,
                None => Ok(true),
            };
        };
        self.open_hold(run, hold).await?;
        if let Some(fan_out) = &hold.fan_out {
            self.open_fan_out(Visit { run, number: hold.visit }, fan_out, again.as_deref()).await?;
        }
        Ok(true)
    }

    async fn open_hold(&mut self, run: ExecutionId, hold: &NewHold) -> Result<()> {
        let (node_id, approval) = (without_nul(&hold.node_id), hold.approval.as_ref());
        let change = sqlx::query!(
            "insert into holds (tenant_id, execution_id, visit, node_id, awaited, approvers,
                                not_starter, expires_at, due_at, quorum, endpoint, issuer)
             select $1, $2, $3, $4, $5, $6, $7, deadline, case when $9 then now() else deadline end,
                    $10, $11, $12
             from (select now() + make_interval(secs => $8)) as it (deadline)",
            self.id.uuid(),
            run.uuid(),
            hold.visit,
            &*node_id,
            hold.awaited,
            approval.map(|it| it.approvers.as_slice()),
            approval.is_some_and(|it| it.not_starter),
            hold.expires_after.map(|length| length.as_secs_f64()),
            hold.is_polled,
            approval.and_then(|it| i32::try_from(it.quorum).ok()),
            hold.endpoint,
            hold.issuer,
        );
        self.execute(change).await?;
        let Some(approval) = approval else { return Ok(()) };
        // Administrators stand in for a starter, and are not troubled where the starter will do.
        let change = sqlx::query!(
            "with told as (
                 select approver.* from holds h, approvers_of(h) approver
                 where (h.tenant_id, h.execution_id, h.visit) = ($1, $2, $3)
             )
             insert into jobs (tenant_id, kind, receiver_id, execution_id, sequence, gate_label)
             select $1, 'gate.notice', user_id, $2, $3, $4 from told
             where is_starter or not ($5 and exists (select from told where is_starter))",
            self.id.uuid(),
            run.uuid(),
            hold.visit,
            approval.notice.as_bytes(),
            approval.approvers.is_empty() && approval.quorum == 1,
        );
        self.execute(change).await.map(drop)
    }
}
