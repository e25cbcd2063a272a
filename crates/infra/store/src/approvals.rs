//! Approvals, as those who decide them see them.

use clew_protocol::{ExecutionId, Timestamp, UserId};

use crate::{Result, TenantTx, Text, Visit};

#[derive(Debug)]
pub struct DecisionRow {
    pub by: UserId,
    pub handle: String,
    pub approves: bool,
    pub comment: Text,
    pub at: Timestamp,
}

#[derive(Debug)]
pub struct ApproverRow {
    pub id: UserId,
    pub handle: String,
}

/// An approval that waits for somebody.
#[derive(Debug)]
pub struct PendingApproval {
    pub run: ExecutionId,
    pub visit: i64,
    pub node_id: String,
    pub created_at: Timestamp,
    pub expires_at: Option<Timestamp>,
}

impl TenantTx {
    /// Oldest first.
    pub async fn decisions_on(&mut self, at: Visit) -> Result<Vec<DecisionRow>> {
        let decisions = sqlx::query_as!(
            DecisionRow,
            r#"select user_id as by, handle, approves, comment as "comment: _", at
               from hold_decisions join members using (tenant_id, user_id)
               where (tenant_id, execution_id, visit) = ($1, $2, $3) order by at"#,
            self.id.uuid(),
            at.run.uuid(),
            at.number,
        );
        Ok(decisions.fetch_all(&mut self.tx).await?)
    }

    /// Who may decide it now, by handle.
    pub async fn approvers(&mut self, at: Visit) -> Result<Vec<ApproverRow>> {
        let approvers = sqlx::query_as!(
            ApproverRow,
            r#"select approver.user_id as "id!", approver.handle as "handle!"
               from holds h, approvers_of(h) approver
               where (h.tenant_id, h.execution_id, h.visit) = ($1, $2, $3) order by 2"#,
            self.id.uuid(),
            at.run.uuid(),
            at.number,
        );
        Ok(approvers.fetch_all(&mut self.tx).await?)
    }

    /// The last earlier visit to the same node at which the work was returned.
    pub async fn last_return(&mut self, at: Visit, node_id: &str) -> Result<Option<i64>> {
        let visit = sqlx::query_scalar!(
            "select max(visit) from holds
             where (tenant_id, execution_id, node_id) = ($1, $2, $4)
               and visit < $3 and result = 'returned'",
            self.id.uuid(),
            at.run.uuid(),
            at.number,
            node_id,
        );
        Ok(visit.fetch_one(&mut self.tx).await?)
    }

    /// Those that `user` may decide and has not, the oldest first.
    pub async fn approvals_for(
        &mut self,
        user: UserId,
        limit: i64,
    ) -> Result<Vec<PendingApproval>> {
        let pending = sqlx::query_as!(
            PendingApproval,
            r#"select h.execution_id as run, h.visit, h.node_id, h.created_at,
                      h.expires_at as "expires_at: _"
               from holds h
               where h.tenant_id = $1 and h.result is null and h.approvers is not null
                 and exists (select from approvers_of(h) approver where approver.user_id = $2)
                 and not exists (
                     select from hold_decisions d
                     where (d.tenant_id, d.execution_id, d.visit, d.user_id)
                         = ($1, h.execution_id, h.visit, $2)
                 )
               order by h.created_at limit $3"#,
            self.id.uuid(),
            user.uuid(),
            limit,
        );
        Ok(pending.fetch_all(&mut self.tx).await?)
    }
}
