//! Claims: the calls that are in the middle of an outside effect. Leases use the database's clock.

use std::time::Duration;

use clew_protocol::{AttemptState, ExecutionId, Operation, TenantId};
use clew_telemetry::{AttemptOutcome, METRICS};
use uuid::Uuid;

use crate::{Result, RunWrite, Store, TenantTx};

const REAPED_AT_ONCE: i32 = 500;

#[derive(Debug)]
pub struct ClaimRow {
    pub operation: Operation,
    pub attempt: Uuid,
    pub fingerprint: Option<Vec<u8>>,
    pub state: AttemptState,
    has_expired: bool,
}

/// What a write does to its run's claim.
#[derive(Clone, Copy, Debug)]
pub enum ClaimChange {
    /// Claims the attempt that the write names. The fence is the write's new row version.
    Take { operation: Operation, owner: Uuid, lease: Duration },
    /// Ends the claim. The write is refused unless this is still the fence of a live lease.
    Settle { fence: i64 },
    /// Forgets a claim whose outcome is unknown.
    Discard,
}

/// What a claim keeps of the write that takes it.
pub(crate) struct Claimed {
    run: ExecutionId,
    attempt: Option<Uuid>,
    fingerprint: Option<Vec<u8>>,
    fence: i64,
}

impl Claimed {
    pub(crate) fn by(write: &RunWrite) -> Self {
        Self {
            run: write.execution_id,
            attempt: write.attempt_id,
            fingerprint: write.fingerprint.clone(),
            fence: write.read_version + 1,
        }
    }
}

impl Store {
    /// A run's claim. One whose lease has run out is first given up for good.
    pub async fn claim(&self, tenant: TenantId, run: ExecutionId) -> Result<Option<ClaimRow>> {
        let mut tenant = self.tenant(tenant).await?;
        let claim = tenant.claim(run).await?;
        if !claim.as_ref().is_some_and(|claim| claim.has_expired) {
            return Ok(claim);
        }
        tenant.lapse_claim(run).await?;
        let claim = tenant.claim(run).await?;
        tenant.commit().await?;
        Ok(claim)
    }

    /// Makes a live lease last `lease` from now. False means that it is not this owner's, or has
    /// run out.
    pub async fn renew_claim(
        &self,
        tenant: TenantId,
        run: ExecutionId,
        owner: Uuid,
        lease: Duration,
    ) -> Result<bool> {
        let mut tenant = self.tenant(tenant).await?;
        let renewed = sqlx::query!(
            "update claims set expires_at = clock_timestamp() + make_interval(secs => $4)
             where tenant_id = $1 and execution_id = $2 and owner = $3
               and state = 'executing' and expires_at > clock_timestamp()",
            tenant.id.uuid(),
            run.uuid(),
            owner,
            lease.as_secs_f64(),
        )
        .execute(&mut *tenant.tx)
        .await?;
        tenant.commit().await?;
        Ok(renewed.rows_affected() == 1)
    }

    /// Gives up on claims whose leases have run out, in any tenant, and returns how many it found.
    pub async fn reap_claims(&self) -> Result<usize> {
        let expired = sqlx::query!(
            r#"select tenant_id as "tenant!", execution_id as "run!" from find_expired_claims($1)"#,
            REAPED_AT_ONCE,
        )
        .fetch_all(&self.pool)
        .await?;
        for claim in &expired {
            self.claim(claim.tenant.into(), claim.run.into()).await?;
        }
        Ok(expired.len())
    }
}

impl TenantTx {
    async fn claim(&mut self, run: ExecutionId) -> Result<Option<ClaimRow>> {
        let claim = sqlx::query_as!(
            ClaimRow,
            r#"select operation as "operation: _", attempt_id as attempt, fingerprint,
                      state as "state: _",
                      state = 'executing' and expires_at <= clock_timestamp() as "has_expired!"
               from claims where tenant_id = $1 and execution_id = $2"#,
            self.id.uuid(),
            run.uuid(),
        );
        Ok(claim.fetch_optional(&mut *self.tx).await?)
    }

    async fn lapse_claim(&mut self, run: ExecutionId) -> Result<()> {
        let lapse = sqlx::query!("select lapse_claim($1, $2)", self.id.uuid(), run.uuid());
        lapse.execute(&mut *self.tx).await?;
        METRICS.attempt(AttemptOutcome::Unknown);
        Ok(())
    }

    pub(crate) async fn settle_claim(&mut self, run: ExecutionId, fence: i64) -> Result<bool> {
        let settled = sqlx::query_scalar!(
            r#"select settle_claim($1, $2, $3) as "settled!""#,
            self.id.uuid(),
            run.uuid(),
            fence,
        );
        Ok(settled.fetch_one(&mut *self.tx).await?)
    }

    pub(crate) async fn take_claim(
        &mut self,
        claimed: Claimed,
        operation: Operation,
        owner: Uuid,
        lease: Duration,
    ) -> Result<()> {
        sqlx::query!(
            "insert into claims
                 (tenant_id, execution_id, operation, attempt_id, fingerprint, owner, fence, expires_at)
             values ($1, $2, $3, $4, $5, $6, $7, clock_timestamp() + make_interval(secs => $8))",
            self.id.uuid(),
            claimed.run.uuid(),
            operation as _,
            claimed.attempt,
            claimed.fingerprint,
            owner,
            claimed.fence,
            lease.as_secs_f64(),
        )
        .execute(&mut *self.tx)
        .await?;
        Ok(())
    }

    pub(crate) async fn discard_claim(&mut self, run: ExecutionId) -> Result<()> {
        sqlx::query!(
            "delete from claims
             where tenant_id = $1 and execution_id = $2 and state = 'outcome_unknown'",
            self.id.uuid(),
            run.uuid(),
        )
        .execute(&mut *self.tx)
        .await?;
        Ok(())
    }
}
