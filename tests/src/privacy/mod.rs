//! What is a run's owner's reaches nobody else, and what is deleted is gone.

mod at_rest;
mod copies;
mod purge;
mod views;

use serde_json::{Value, json};

use crate::support::receipts::has_text;
use crate::support::{Agent, Server};

const TOKEN: &str = "ghp_q8Zr2LmX0vB7nT4kWc9YdH3sJf6GpA1eUo5R";
/// No pattern knows it, but by the name of its field.
const PASSWORD: &str = "plumtreeharbor";

#[track_caller]
fn assert_lacks(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(!text.to_lowercase().contains(&part.to_lowercase()), "{part:?} is in:\n{text}");
    }
}

/// A node or a workflow with these further fields.
fn with(mut object: Value, fields: Value) -> Value {
    object.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    object
}

async fn push(agent: &Agent, place: &str, path: &str, text: &str) {
    let files = json!({"files": [{"path": path, "text": text}]});
    let pushed = agent.http.post(&format!("/api/v1/knowledge?{place}"), files).await;
    assert_eq!(pushed.status, 200, "{}", pushed.text);
}

async fn export(server: &Server, tenant: &str) -> String {
    let operator = server.http(&server.token("operator-token"));
    let export = operator.get(&format!("/api/v1/tenants/{tenant}/export")).await.text;
    assert!(export.lines().last().unwrap().starts_with(r#"{"type":"end""#), "{export}");
    export
}

/// The tables that have this text, whether as bytes, as text or compressed.
async fn tables_with(server: &Server, text: &str) -> Vec<String> {
    let mut database = server.database("postgres").await;
    let tables = "select relname::text from tenant_tables() where not relispartition";
    let tables: Vec<String> = sqlx::query_scalar(tables).fetch_all(&mut database).await.unwrap();
    let is_in = |bytes: &Vec<u8>| has_text(bytes, text);
    let receipts = server.receipts().await;
    let mut packed = receipts.iter().flat_map(|it| it.provenance.iter().chain([&it.receipt]));
    let compressed = [
        ("history", packed.any(is_in)),
        ("dictionaries", server.dictionaries().await.iter().any(is_in)),
    ];
    let mut found = Vec::new();
    for table in tables {
        let search = format!(
            "select exists (select from {table} t where strpos(t::text, $1) > 0
                               or strpos(t::text, encode(convert_to($1, 'UTF8'), 'hex')) > 0)"
        );
        let search = sqlx::query_scalar(sqlx::AssertSqlSafe(search)).bind(text);
        let has_it: bool = search.fetch_one(&mut database).await.unwrap();
        found.extend((has_it || compressed.contains(&(&table, true))).then_some(table));
    }
    found
}
