//! All of a tenant's rows as JSON Lines, read a piece at a time.
//!
//! It is no snapshot, which a slow reader could keep open for hours at every tenant's cost. A
//! suspended tenant stands still without one.

use std::{collections::VecDeque, fmt::Write};

use clew_identity::Operator;
use clew_privacy::Privacy;
use clew_protocol::{Problem, Result, TenantId, Timestamp};
use clew_store::{AuditKind, Store};
use futures_util::{
    StreamExt,
    stream::{self, BoxStream},
};
use serde_json::json;

use super::{receipts::unpack_receipts, redact::redact_rows};
use crate::Accounts;

const PIECE_BYTES: i32 = 1024 * 1024;
/// A row of the history may grow many times when its receipt is unpacked.
const PACKED_PIECE_BYTES: i32 = PIECE_BYTES / 8;

impl Accounts {
    pub async fn export(
        &self,
        by: &Operator,
        name: &str,
    ) -> Result<BoxStream<'static, Result<String>>> {
        let (mut tenant, row) = self.enter_whole(by, name).await?;
        let tables = tenant.exported_tables().await?;
        tenant.audit(by.initiator(), AuditKind::TenantExport, row.id.uuid()).await?;
        tenant.commit().await?;
        self.store.purge_deleted(row.id).await?;

        let header = json!({
            "type": "tenant",
            "version": 1,
            "id": row.id,
            "slug": row.slug,
            "exportedAt": Timestamp::now(),
            "tables": tables,
        });
        let (store, privacy, tables) = (self.store.clone(), self.privacy.clone(), tables.into());
        let export = Export { store, privacy, tenant: row.id, tables, after: None, rows: 0 };
        let pieces = stream::try_unfold(export, async |mut export| {
            Ok(export.next_piece().await?.map(|piece| (piece, export)))
        });
        Ok(stream::iter([Ok(format!("{header}\n"))]).chain(pieces).boxed())
    }
}

struct Export {
    store: Store,
    privacy: Privacy,
    tenant: TenantId,
    /// Those that are left, and the key of the last row that was taken from the first of them.
    tables: VecDeque<String>,
    after: Option<Vec<String>>,
    rows: usize,
}

impl Export {
    async fn next_piece(&mut self) -> Result<Option<String>> {
        let Some(table) = self.tables.front() else { return Ok(None) };
        let mut tenant = self.store.tenant(self.tenant).await?;
        let after = self.after.as_deref();
        let rows = if table == "history" {
            let rows = tenant.export_rows(table, after, PACKED_PIECE_BYTES).await?;
            unpack_receipts(&mut tenant, rows, PIECE_BYTES as usize).await?
        } else {
            tenant.export_rows(table, after, PIECE_BYTES).await?
        };
        // Otherwise the rows that an erasure has taken would just be missing.
        if tenant.lock_tenant().await?.is_none_or(|row| row.erasing_since.is_some()) {
            return Err(Problem::invalid("The tenant was erased while it was being exported."));
        }
        drop(tenant);

        let (mut keys, rows): (Vec<_>, _) =
            rows.into_iter().map(|row| (row.key, row.fields)).unzip();
        let rows = redact_rows(&self.privacy, self.tenant, table, rows).await?;
        let (mut piece, table) = (String::new(), json!(table));
        for row in &rows {
            writeln!(piece, r#"{{"type":"row","table":{table},"row":{row}}}"#)
                .map_err(Problem::internal)?;
        }
        self.rows += rows.len();
        self.after = keys.pop();
        if self.after.is_none() {
            self.tables.pop_front();
        }
        if self.tables.is_empty() {
            writeln!(piece, "{}", json!({"type": "end", "rows": self.rows}))
                .map_err(Problem::internal)?;
        }
        Ok(Some(piece))
    }
}
