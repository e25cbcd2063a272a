//! Removing expired runs, so that the chain over their records still verifies.

use std::collections::BTreeMap;

use clew_chain::{ChainKey, Removal};
use clew_protocol::{Problem, Result, TenantId, Timestamp};
use clew_runtime::offload;
use clew_store::{AuditKind, AuditRow, ExpiredRuns, Initiator, UsageChange};

use crate::{Audit, record};

const RUNS_PER_COMMIT: i32 = 100;
const ROWS_PER_COMMIT: i32 = 5_000;
/// The shortest retention, less an hour for clocks that differ.
const YOUNGEST_MILLIS: i64 = (7 * 24 - 1) * 60 * 60 * 1000;

impl Audit {
    /// Returns whether there may be more.
    pub async fn remove_expired_runs(&self, id: TenantId) -> Result<bool> {
        let (key, now) = (self.key(id).await?, Timestamp::now());
        let mut tenant = self.store.tenant(id).await?;
        let ExpiredRuns { removed, records } =
            tenant.delete_expired_runs(RUNS_PER_COMMIT, ROWS_PER_COMMIT).await?;
        if records.is_empty() {
            tenant.delete_unused_dictionaries().await?;
            tenant.commit().await?;
            return Ok(false);
        }
        // No seal covers when a run ended. Whoever could backdate that would get a signature for
        // removing any run, if its records' own times were not looked at.
        let cutoff = now.epoch_millis() - YOUNGEST_MILLIS;
        if let Some(recent) = records.iter().find(|record| record.at.epoch_millis() > cutoff) {
            return Err(Problem::invalid(format!(
                "run {} is marked as long over, but it has a record of {}",
                recent.id, recent.at
            )));
        }

        let bytes = -records.iter().map(|record| record.bytes).sum::<i64>();
        let positions: Vec<_> = records.iter().map(|record| record.position).collect();
        let batches = tenant.batches_at(&positions).await?;
        for removal in offload(move || removals(records, batches, &key, now)).await?? {
            tenant.add_removal(&removal).await?;
        }
        for run in removed {
            tenant.audit(Initiator::System, AuditKind::RunExpire, run.uuid()).await?;
        }
        let freed = UsageChange { bytes, ..UsageChange::default() };
        tenant.add_usage(&[(now.day(), freed)].into()).await?;
        tenant.commit().await?;
        Ok(true)
    }
}

/// One for each of the `batches`, which are those of the records in turn.
fn removals(
    records: Vec<AuditRow>,
    batches: Vec<i64>,
    key: &ChainKey,
    now: Timestamp,
) -> Result<Vec<Removal>> {
    let mut by_batch = BTreeMap::<_, Vec<_>>::new();
    for (batch, hash) in batches.into_iter().zip(record::hashes(records, key)?) {
        by_batch.entry(batch).or_default().push(hash);
    }
    Ok(by_batch.into_iter().map(|(batch, hashes)| key.removal(batch, hashes, now)).collect())
}
