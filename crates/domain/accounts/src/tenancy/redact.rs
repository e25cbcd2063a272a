//! The operator owns no run, so an export shows no secret of one.

use clew_json::Json;
use clew_privacy::{MAX_PARSED_BYTES, Privacy, Redactor};
use clew_protocol::{ExecutionId, Problem, Result, TenantId};
use clew_runtime::offload;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

/// The tables, by the start of their names, that hold what authors wrote or seals cover. No answer
/// reaches those. Any other is redacted, so that a new table is too.
const EXACT: [&str; 4] = ["workflow", "playbooks", "knowledge", "audit_"];

type Row = Map<String, Value>;

/// Each of `rows` is a JSON object.
pub(crate) async fn redact_rows(
    privacy: &Privacy,
    tenant: TenantId,
    table: &str,
    rows: Vec<String>,
) -> Result<Vec<String>> {
    if rows.is_empty() || EXACT.iter().any(|start| table.starts_with(start)) {
        return Ok(rows);
    }
    let run_column = if table == "executions" { "id" } else { "execution_id" };
    let read = move || {
        let rows =
            rows.iter().map(|row| serde_json::from_str(row)).collect::<Result<Vec<Row>, _>>();
        let rows = rows.map_err(Problem::internal)?;
        let run = |row: &Row| row.get(run_column)?.as_str()?.parse::<ExecutionId>().ok();
        let mut runs: Vec<_> = rows.iter().filter_map(run).collect();
        runs.dedup();
        let searched =
            |field: &Value| if is_large(field) { Some(field.clone()) } else { nested_json(field) };
        let nested: Value = rows.iter().flat_map(Row::values).filter_map(searched).collect();
        Ok::<_, Problem>((rows, runs, nested))
    };
    let (rows, runs, nested) = offload(read).await??;
    let redactor = privacy.redactor_for(tenant, (&runs, i64::MAX), nested.into()).await?;
    offload(move || rows.into_iter().map(|row| redact_row(row, &redactor)).collect()).await
}

fn redact_row(mut row: Row, redactor: &Redactor) -> String {
    // Copies in lowercase, for searching, in which a secret might not be recognized.
    row.retain(|column, _| !column.starts_with("folded_"));
    for field in row.values_mut() {
        // Never as text, where an escaped line break would keep a pattern from matching.
        let Some(nested) = nested_json::<Json>(field) else {
            *field = redactor.value(field.take());
            continue;
        };
        let before = redactor.count();
        let nested = redactor.json(nested.node());
        if redactor.count() > before {
            *field = nested.to_string().into();
        }
    }
    Value::Object(row).to_string()
}

/// What a column holds, if that is JSON as text.
fn nested_json<T: DeserializeOwned>(field: &Value) -> Option<T> {
    let text = field.as_str()?;
    text.starts_with(['{', '[', '"']).then(|| serde_json::from_str(text).ok())?
}

fn is_large(field: &Value) -> bool {
    field.as_str().is_some_and(|text| text.len() > MAX_PARSED_BYTES as usize)
}
