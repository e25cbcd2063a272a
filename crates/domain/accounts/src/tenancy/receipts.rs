//! An export shows receipts as JSON, so that they can be read, and their secrets taken out.

use std::collections::HashMap;

use clew_protocol::{ExecutionId, Problem, Result, stored};
use clew_runtime::offload;
use clew_store::{ExportedRow, Packed, TenantTx, Unpacked};
use serde_json::{Map, Value, json};

/// Unpacks the first of these rows of the history, until they have passed `budget_bytes`, and drops
/// the others.
pub(super) async fn unpack_receipts(
    tenant: &mut TenantTx,
    mut rows: Vec<ExportedRow>,
    budget_bytes: usize,
) -> Result<Vec<ExportedRow>> {
    let places: Vec<_> = rows.iter().map(place_of).collect::<Result<_>>()?;
    let (mut receipts, mut bytes) = (HashMap::new(), 0);
    for (at, (run, sequence)) in places.into_iter().enumerate() {
        if bytes > budget_bytes {
            rows.truncate(at);
            break;
        }
        for row in tenant.receipts(run, &[sequence]).await? {
            bytes += row.packed.bytes();
            receipts.insert(at, row.packed);
        }
    }
    let unpack = move |(at, row)| match receipts.remove(&at) {
        Some(packed) => with_receipt(row, packed),
        None => Ok(row),
    };
    offload(move || rows.into_iter().enumerate().map(unpack).collect()).await?
}

fn place_of(row: &ExportedRow) -> Result<(ExecutionId, i64)> {
    let place = match &row.key[..] {
        [_, run, sequence] => run.parse().ok().zip(sequence.parse().ok()),
        _ => None,
    };
    place.ok_or_else(|| Problem::internal("a row of the history has another key"))
}

fn with_receipt(row: ExportedRow, packed: Packed) -> Result<ExportedRow> {
    let text = |json: Vec<u8>| Value::from(String::from_utf8_lossy(&json));
    let (receipt, provenance) = match packed.unpack() {
        Ok(Unpacked { receipt, provenance }) => (text(receipt), provenance.map(text).into()),
        // One damaged row must not keep a tenant from all its others.
        Err(error) => (json!({"unreadable": error.to_string()}), Value::Null),
    };
    let mut fields: Map<String, Value> = stored(&row.fields)?;
    fields.extend([("receipt".into(), receipt), ("provenance".into(), provenance)]);
    Ok(ExportedRow { fields: Value::Object(fields).to_string(), ..row })
}
