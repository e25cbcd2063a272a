//! Sealing what has been written since the last seal. No writer waits for this, and any number of
//! processes may try at once: the first to store a batch's seal has sealed it.

use std::collections::BTreeMap;

use chrono::NaiveDate;
use clew_chain::Checkpoint;
use clew_protocol::{Code, Problem, Result, TenantId, Timestamp};
use clew_runtime::offload;
use clew_store::{AuditQuery, AuditRow, Position, SealRow, Span, UsageChange};

use crate::{Audit, Reader, record};

/// A batch ends with the transaction that fills it.
const RECORDS_PER_BATCH: i64 = 5_000;

impl Audit {
    /// Seals one batch, if there is anything to seal. Returns whether more is waiting.
    pub async fn seal_some(&self, id: TenantId) -> Result<bool> {
        let key = self.key(id).await?;
        let mut snapshot = self.store.audit_snapshot(id).await?;
        let last = snapshot.last_seal().await?;
        let from = last.map_or(Position::MIN, |last| last.ends_before);
        let mut span = Span { from, before: snapshot.horizon().await?.settled };
        let edge = snapshot.reach(&AuditQuery::whole(span), RECORDS_PER_BATCH).await?;
        span.before = edge.map_or(span.before, |edge| edge + 1);
        let rows = snapshot.records(&AuditQuery::whole(span)).await?;
        drop(snapshot);
        let Some(last_record_at) = rows.iter().map(|row| row.at).max() else { return Ok(false) };

        let usage = usage_by_day(&rows);
        let seal = offload(move || {
            let (hashes, last) = (record::hashes(rows, &key)?, last.map(|last| last.seal));
            Ok::<_, Problem>(key.seal(last.as_ref(), hashes, Timestamp::now()))
        });
        let row = SealRow { seal: seal.await??, ends_before: span.before };
        let mut tenant = self.store.tenant(id).await?;
        if !tenant.add_seal(&row, last_record_at).await? {
            return Ok(false);
        }
        tenant.add_usage(&usage).await?;
        tenant.add_transitions(span).await?;
        tenant.commit().await?;
        Ok(edge.is_some())
    }

    /// Whoever is about to keep a proof wants the last few seconds in it too.
    pub(crate) async fn seal_for_reader(&self, id: TenantId) -> Result<()> {
        let _turn = self.export_connections.acquire().await.map_err(Problem::internal)?;
        self.seal_some(id).await.map(drop)
    }

    pub async fn checkpoint(&self, Reader { tenant, .. }: Reader) -> Result<Checkpoint> {
        let _place = self.exports.enter(tenant)?;
        self.store.flush_tallies().await?;
        self.seal_for_reader(tenant).await?;
        let last =
            self.store.audit_snapshot(tenant).await?.last_seal().await?.ok_or_else(|| {
                Problem::new(Code::Unavailable, "Nothing is sealed yet. Ask again in a moment.")
            })?;
        Ok(self.key(tenant).await?.checkpoint(last.seal))
    }
}

fn usage_by_day(rows: &[AuditRow]) -> BTreeMap<NaiveDate, UsageChange> {
    let mut days = BTreeMap::<_, UsageChange>::new();
    for row in rows {
        let day = days.entry(row.at.day()).or_default();
        day.runs += i64::from(row.sequence == 1);
        day.steps +=
            i64::from(matches!(row.entry.as_deref(), Some("step" | "answer" | "teleport")));
        day.bytes += row.bytes;
    }
    days
}
