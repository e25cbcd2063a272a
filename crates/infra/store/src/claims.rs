//! Runners' claims on runs. A claim ends only with a [write](crate::RunWrite::end_claim) to its run.

use clew_protocol::{
    AttemptId, ClaimEnding, ClaimId, EntryOutcome, ExecutionId, Heartbeat, PastClaim, PoolName,
    Role, TenantId, Timestamp, TokenId, UserId,
};

use crate::{Packed, ReceiptRow, Result, Store, StoreError, TenantTx, database_span};

/// One waiting call for a claim. The fields mirror the SQL type, in order.
#[derive(Clone, Debug, sqlx::Type)]
#[sqlx(type_name = "claim_wish")]
pub struct ClaimWish {
    pub id: ClaimId,
    pub runner: String,
    pub lingers: bool,
    pub credential_id: TokenId,
    pub address: Option<String>,
    /// Whether an earlier call may have made this claim.
    pub may_exist: bool,
}

/// A claim that has been made for a wish, just now or before.
#[derive(Clone, Debug)]
pub struct GrantedClaim {
    pub id: ClaimId,
    pub run: ExecutionId,
    pub owner: UserId,
    pub claimed_at: Timestamp,
    pub expires_at: Timestamp,
    pub lease_seconds: i32,
    pub is_standing: bool,
    /// If this alone is the step as it stands.
    pub receipt: Option<ReceiptRow>,
}

#[derive(Debug)]
pub struct ClaimRow {
    pub run: ExecutionId,
    pub owner: UserId,
    pub pool: PoolName,
    pub user: UserId,
    pub role: Role,
    pub answers: i32,
    pub claimed_at: Timestamp,
    pub ending: Option<ClaimEnding>,
    pub is_open: bool,
    pub has_expired: bool,
    /// Whether its last lease ran out more than five minutes ago.
    pub is_long_over: bool,
    pub is_holder_active: bool,
    pub is_suspended: bool,
}

impl ClaimRow {
    /// Whether it may answer.
    pub fn stands(&self) -> bool {
        self.ending.is_none() && !self.has_expired
    }
}

/// A claim whose lease has run out or, without one, a run whose time is up.
#[derive(Clone, Copy, Debug)]
pub struct Overdue {
    pub tenant: TenantId,
    pub run: ExecutionId,
    pub claim: Option<ClaimId>,
}

/// The step of a run that belongs to a pool, and who could take it.
#[derive(Debug)]
pub struct OfferRow {
    pub offered_at: Option<Timestamp>,
    pub pool_exists: bool,
    pub has_member: bool,
    pub has_eligible_member: bool,
    pub has_runner: bool,
    pub is_at_limit: bool,
}

/// Who has answered which node, and the inputs of the migrations that may have renamed one.
#[derive(Debug, Default)]
pub struct Authorship {
    pub answers: Vec<(String, UserId)>,
    pub migrations: Vec<Vec<u8>>,
}

impl Store {
    /// One round trip and one commit for all of the wishes. `None` if there is no such pool, or
    /// `member` is not in it.
    pub async fn claim_offers(
        &self,
        (tenant, pool, member): (TenantId, PoolName, UserId),
        wishes: &[ClaimWish],
    ) -> Result<Option<Vec<GrantedClaim>>> {
        let _share = self.shares.take(tenant).await?;
        let rows = sqlx::query!(
            r#"select id as "id: ClaimId", execution_id, owner_id, claimed_at, expires_at,
                      lease_seconds, is_standing, node_id, attempt_id as "attempt: AttemptId",
                      outcome as "outcome: EntryOutcome", errors, receipt,
                      (select frame from dictionaries
                       where tenant_id = $1 and digest = dictionary_of(receipt)) as dictionary
               from set_config('role', 'clew_app', true) role,
                    -- It names the role, so that it is called after that is set.
                    claim_offers($1, case when role is not null then $2 end, $3, $4)"#,
            tenant.uuid(),
            &*pool,
            member.uuid(),
            wishes as _,
        );
        let rows = database_span("claim offers").cover(rows.fetch_all(&self.pool)).await;
        let rows = rows.map_err(StoreError::from)?;
        let granted = rows.into_iter().map(|row| {
            let receipt = row.receipt.zip(row.outcome).map(|(receipt, outcome)| ReceiptRow {
                sequence: 1,
                outcome,
                node_id: row.node_id,
                attempt: row.attempt,
                errors: row.errors,
                packed: Packed { receipt, provenance: None, dictionary: row.dictionary },
                directive_start: None,
                directive_end: None,
                trailer_start: None,
            });
            // The function also sees runs that began after the statement did. The look-up of the
            // dictionary does not, so it misses one that such a run has brought.
            let receipt = receipt.filter(|it| !it.packed.lacks_dictionary());
            Some(GrantedClaim {
                id: row.id?,
                run: row.execution_id?.into(),
                owner: row.owner_id?.into(),
                claimed_at: row.claimed_at?.into(),
                expires_at: row.expires_at?.into(),
                lease_seconds: row.lease_seconds?,
                is_standing: row.is_standing?,
                receipt,
            })
        });
        Ok(granted.collect())
    }

    pub async fn overdue_runs(&self, at_most: i32) -> Result<Vec<Overdue>> {
        let due = sqlx::query_as!(
            Overdue,
            r#"select tenant_id as "tenant!: _", execution_id as "run!: _", claim_id as "claim: _"
               from find_overdue_runs($1)"#,
            at_most,
        );
        Ok(due.fetch_all(&self.pool).await?)
    }
}

impl TenantTx {
    pub async fn claim(&mut self, id: ClaimId) -> Result<Option<ClaimRow>> {
        let claim = sqlx::query_as!(
            ClaimRow,
            r#"select c.execution_id as "run: _", c.pool as "pool: _", c.user_id as "user: _",
                      (select user_id from executions where (tenant_id, id) = ($1, c.execution_id))
                          as "owner!: _",
                      m.role as "role: _", answers, claimed_at as "claimed_at: _",
                      ending as "ending: _", is_open,
                      expires_at <= clock_timestamp() as "has_expired!",
                      expires_at < now() - interval '5 minutes' as "is_long_over!",
                      m.status = 'active' as "is_holder_active!",
                      (select suspended_at is not null from tenants where tenant_id = $1)
                          as "is_suspended!"
               from pool_claims c join members m on (m.tenant_id, m.user_id) = ($1, c.user_id)
               where c.tenant_id = $1 and c.id = $2"#,
            self.id.uuid(),
            id.uuid(),
        );
        Ok(claim.fetch_optional(&mut self.tx).await?)
    }

    /// `None` unless the claim is open and this member's, and they are still in its pool.
    pub async fn renew_claim(&mut self, id: ClaimId, user: UserId) -> Result<Option<Heartbeat>> {
        let renewed = sqlx::query_as!(
            Heartbeat,
            r#"update pool_claims c
               set expires_at = clock_timestamp() + make_interval(secs => p.lease_seconds)
               from pools p
               where (c.tenant_id, c.id, c.user_id) = ($1, $2, $3) and is_open
                 and expires_at > clock_timestamp()
                 and (p.tenant_id, p.name) = ($1, c.pool) and $3 = any (p.members)
               returning expires_at as "expires_at: _", ending as "ending: _""#,
            self.id.uuid(),
            id.uuid(),
            user.uuid(),
        );
        Ok(renewed.fetch_optional(&mut self.tx).await?)
    }

    /// Newest first.
    pub async fn claims_on(&mut self, run: ExecutionId, limit: i64) -> Result<Vec<PastClaim>> {
        let claims = sqlx::query_as!(
            PastClaim,
            r#"select id as "claim_id: _", pool as "pool: _", runner, node_id, answers,
                      (select handle from members where (tenant_id, user_id) = ($1, c.user_id))
                          as "member!",
                      claimed_at as "claimed_at: _", expires_at as "expires_at: _",
                      ended_at as "ended_at: _", ending as "ending: _",
                      exists (select from claim_outputs where (tenant_id, claim_id) = ($1, c.id))
                          as "has_output!"
               from pool_claims c where tenant_id = $1 and execution_id = $2
               order by c.claimed_at desc limit $3"#,
            self.id.uuid(),
            run.uuid(),
            limit,
        );
        Ok(claims.fetch_all(&mut self.tx).await?)
    }

    pub async fn offer(&mut self, run: ExecutionId, pool: PoolName) -> Result<OfferRow> {
        let offer = sqlx::query_as!(
            OfferRow,
            r#"with able as (
                   select user_id from members m, pools p
                   where (m.tenant_id, p.tenant_id, p.name) = ($1, $1, $3)
                     and user_id = any (p.members) and status = 'active' and role <> 'auditor'
               )
               select (select offered_at from offers where (tenant_id, execution_id) = ($1, $2))
                          as "offered_at: _",
                      p.name is not null as "pool_exists!",
                      exists (select from able) as "has_member!",
                      exists (select from able where (user_id = any (e.not_by)) is not true)
                          as "has_eligible_member!",
                      exists (select from pool_claims
                              where (tenant_id, pool) = ($1, $3) and is_open)
                          or exists (select from pool_runners
                                     where (tenant_id, pool) = ($1, $3)
                                       and seen_at > now() - interval '1 minute')
                          as "has_runner!",
                      is_at_daily_limit(p) as "is_at_limit!"
               from executions e left join pools p on (p.tenant_id, p.name) = ($1, $3)
               where (e.tenant_id, e.id) = ($1, $2)"#,
            self.id.uuid(),
            run.uuid(),
            &*pool,
        );
        Ok(offer.fetch_one(&mut self.tx).await?)
    }

    /// Of the run, and of those that it was forked from.
    pub async fn authorship(&mut self, run: ExecutionId) -> Result<Authorship> {
        let rows = sqlx::query!(
            r#"with recursive line (id) as (
                   select $2::uuid
                   union
                   -- A fork's input begins with the id of its source.
                   select encode(substring(input from 21 for 36), 'escape')::uuid
                   from line join history
                       on (tenant_id, execution_id, sequence, kind) = ($1, line.id, 1, 'fork')
               )
               select distinct node_id as "node_id!", user_id as "user!: UserId", migration
               from line, lateral (
                   select node_id, user_id, case when kind = 'migrate' then input end as migration
                   from history
                   where tenant_id = $1 and execution_id = line.id and kind in ('step', 'migrate')
                     and outcome in ('accepted', 'failed') and node_id is not null
                   offset 0
               ) entries"#,
            self.id.uuid(),
            run.uuid(),
        );
        let mut all = Authorship::default();
        for row in rows.fetch_all(&mut self.tx).await? {
            match row.migration {
                Some(input) => all.migrations.push(input),
                None => all.answers.push((row.node_id, row.user)),
            }
        }
        Ok(all)
    }

    pub async fn was_handed_over_since(&mut self, run: ExecutionId, at: Timestamp) -> Result<bool> {
        let was = sqlx::query_scalar!(
            r#"select exists (
                   select from history
                   where tenant_id = $1 and execution_id = $2 and kind = 'transfer' and at >= $3
               ) as "was!""#,
            self.id.uuid(),
            run.uuid(),
            at as _,
        );
        Ok(was.fetch_one(&mut self.tx).await?)
    }

    /// The nodes of the run's latest accepted answers, newest first.
    pub async fn answered_nodes(&mut self, run: ExecutionId, limit: i64) -> Result<Vec<String>> {
        let nodes = sqlx::query_scalar!(
            r#"select node_id as "node_id!" from history
               where tenant_id = $1 and execution_id = $2 and kind = 'step' and outcome = 'accepted'
                 and node_id is not null
               order by sequence desc limit $3"#,
            self.id.uuid(),
            run.uuid(),
            limit,
        );
        Ok(nodes.fetch_all(&mut self.tx).await?)
    }

    pub(crate) async fn settle_offer(&mut self, run: ExecutionId, how: Settlement) -> Result<()> {
        let settle = sqlx::query!(
            "select from settle_offer($1, $2, $3, $4)",
            self.id.uuid(),
            run.uuid(),
            how.ending as _,
            how.answered_by.map(TokenId::uuid),
        );
        self.execute(settle).await.map(drop)
    }
}

/// What a write means for its run's claim.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Settlement {
    pub(crate) ending: Option<ClaimEnding>,
    pub(crate) answered_by: Option<TokenId>,
}
