//! The history rows that hold what an agent was answered. The caller has checked whose run it is.

use clew_protocol::{AttemptId, EntryOutcome, ExecutionId};

use crate::{Packed, Result, TenantTx};

#[derive(Clone, Debug)]
pub struct ReceiptRow {
    pub sequence: i64,
    pub outcome: EntryOutcome,
    pub node_id: Option<String>,
    pub attempt: Option<AttemptId>,
    pub errors: Option<Vec<u8>>,
    pub packed: Packed,
    /// Only a receipt that was stored as text has these byte offsets.
    pub directive_start: Option<i32>,
    pub directive_end: Option<i32>,
    pub trailer_start: Option<i32>,
}

impl TenantTx {
    pub async fn receipts(&mut self, run: ExecutionId, entries: &[i64]) -> Result<Vec<ReceiptRow>> {
        let rows = sqlx::query!(
            r#"select sequence, outcome as "outcome: EntryOutcome", next_node_id, errors, provenance,
                      next_attempt_id as "attempt: AttemptId", receipt as "receipt!", directive_start,
                      directive_end, trailer_start,
                      (select frame from dictionaries
                       where tenant_id = $1 and digest = dictionary_of(receipt)) as dictionary
               from unnest($3::bigint[]) wanted, lateral (
                   -- The limit leaves the planner one way to join: a look-up for each.
                   select * from history
                   where tenant_id = $1 and execution_id = $2 and sequence = wanted limit 1
               ) entry
               where receipt is not null"#,
            self.id.uuid(),
            run.uuid(),
            entries,
        );
        let rows = rows.map(|row| ReceiptRow {
            sequence: row.sequence,
            outcome: row.outcome,
            node_id: row.next_node_id,
            attempt: row.attempt,
            errors: row.errors,
            packed: Packed {
                receipt: row.receipt,
                provenance: row.provenance,
                dictionary: row.dictionary,
            },
            directive_start: row.directive_start,
            directive_end: row.directive_end,
            trailer_start: row.trailer_start,
        });
        Ok(rows.fetch_all(&mut self.tx).await?)
    }

    /// The entry of the call that completed a run.
    pub async fn last_receipt(&mut self, run: ExecutionId) -> Result<Option<i64>> {
        let entry = sqlx::query_scalar!(
            "select sequence from history
             where tenant_id = $1 and execution_id = $2
               and next_attempt_id is null and receipt is not null
             order by sequence desc limit 1",
            self.id.uuid(),
            run.uuid(),
        );
        Ok(entry.fetch_optional(&mut self.tx).await?)
    }
}
