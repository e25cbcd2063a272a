//! The way that one run has gone, as the console shows it.

use clew_protocol::{EntryKind, EntryOutcome, ExecutionId, Timestamp};

use crate::{Result, TenantTx};

/// Of each text in a timeline.
pub const SHOWN_BYTES: i32 = 16 * 1024;

/// Its input may be cut in the middle of a character.
#[derive(Debug)]
pub struct TimelineRow {
    pub sequence: i64,
    pub at: Timestamp,
    pub kind: EntryKind,
    pub outcome: EntryOutcome,
    pub by_name: Option<String>,
    pub fingerprint: Option<Vec<u8>>,
    pub model: Option<String>,
    pub node_id: Option<String>,
    pub next_node_id: Option<String>,
    pub presented_in: Option<i64>,
    pub presented_at: Option<Timestamp>,
    pub input: Option<Vec<u8>>,
    pub input_bytes: Option<i32>,
    pub errors: Option<Vec<u8>>,
}

impl TenantTx {
    /// The rows before a sequence number, newest first.
    pub async fn timeline(
        &mut self,
        run: ExecutionId,
        before: i64,
        limit: u32,
    ) -> Result<Vec<TimelineRow>> {
        self.walk_indexes().await?;
        let rows = sqlx::query_as!(
            TimelineRow,
            r#"select h.sequence, h.at, h.kind as "kind: _", h.outcome as "outcome: _", h.model,
                      m.name as "by_name?", h.node_id, h.next_node_id, h.presented_in, h.errors,
                      shown.at as "presented_at?: _", h.fingerprint,
                      substring(h.input for $5) as input, length(h.input) as input_bytes
               from history h
               left join members m on (m.tenant_id, m.user_id) = ($1, h.user_id)
               left join lateral (
                   select at from history
                   where tenant_id = $1 and execution_id = $2 and sequence = h.presented_in
                   limit 1
               ) shown on true
               where h.tenant_id = $1 and h.execution_id = $2 and h.sequence < $3 and h.kind <> 'claim'
               order by h.sequence desc limit $4"#,
            self.id.uuid(),
            run.uuid(),
            before,
            i64::from(limit),
            SHOWN_BYTES,
        );
        Ok(rows.fetch_all(&mut self.tx).await?)
    }

    /// Each different stretch that the run has gone, from the node on which it stood.
    pub async fn stretches(&mut self, run: ExecutionId) -> Result<Vec<Vec<String>>> {
        let stretches = sqlx::query_scalar!(
            r#"select distinct array_remove(array_prepend(node_id, path), null) as "nodes!"
               from history where tenant_id = $1 and execution_id = $2"#,
            self.id.uuid(),
            run.uuid(),
        );
        Ok(stretches.fetch_all(&mut self.tx).await?)
    }
}
