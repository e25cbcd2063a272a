//! Reads the database's account of a trial, and the receiver's.

use std::collections::HashMap;

use clew_protocol::Presentation;
use serde::Deserialize;
use serde_json::{Value, json};
use sqlx::{PgConnection, Row, postgres::PgRow};
use uuid::Uuid;

use super::evidence::{Entry, Event, EventKind, Kind, Received, StoredRun};
use crate::support::Receiver;
use crate::support::receipts::{PACKED, unpacked};

pub const NOTIFICATIONS_PATH: &str = "/notifications";
pub const EVENTS_PATH: &str = "/events";

pub async fn has_jobs_to_do(database: &mut PgConnection) -> bool {
    let query = sqlx::query_scalar("select exists (select from jobs where died_at is null)");
    query.fetch_one(database).await.unwrap()
}

/// Straight from the tables, so that no cache can vouch for what is not on disk.
pub async fn stored(database: &mut PgConnection) -> HashMap<Uuid, StoredRun> {
    let mut runs: HashMap<Uuid, StoredRun> = HashMap::new();
    let query = sqlx::query_as(
        "select id, completed_at is not null from executions
         where tenant_id in (select tenant_id from tenants where slug like 'tenant-%')",
    );
    for (id, has_ended) in query.fetch_all(&mut *database).await.unwrap() {
        runs.insert(id, StoredRun { has_ended, history: Vec::new() });
    }

    let history = format!(
        "
        select execution_id, sequence, kind, outcome, attempt_id, next_attempt_id, next_node_id,
               input, {PACKED}
        from history
        where tenant_id in (select tenant_id from tenants where slug like 'tenant-%')
        order by sequence"
    );
    let mut receipts = HashMap::new();
    for row in sqlx::query(sqlx::AssertSqlSafe(history)).fetch_all(database).await.unwrap() {
        let run: Uuid = row.get("execution_id");
        let kind = Kind::deserialize(Value::String(row.get("kind"))).unwrap();
        let input: Value = serde_json::from_slice(row.get("input")).unwrap();
        runs.entry(run).or_default().history.push(Entry {
            sequence: row.get("sequence"),
            kind,
            is_accepted: row.get::<&str, _>("outcome") == "accepted",
            attempt: row.get("attempt_id"),
            mark: input["mark"].as_str().map_or_else(|| run.to_string(), String::from),
            next_attempt: row.get("next_attempt_id"),
            next_node: row.get("next_node_id"),
            receipt: told(&row, &mut receipts),
        });
    }
    runs
}

/// The words of a row's receipt. `earlier` has those of the rows before, whose texts it may share.
fn told(row: &PgRow, earlier: &mut HashMap<(Uuid, i64), Value>) -> Option<String> {
    fn resolve(value: &mut Value, place: &str, find: &dyn Fn(i64, &str) -> Value) {
        if let Some(entry) = value["as"].as_i64() {
            *value = find(entry, place);
        }
        for (name, field) in value.as_object_mut().into_iter().flatten() {
            resolve(field, &format!("{place}/{name}"), find);
        }
        for (at, item) in value.as_array_mut().into_iter().flatten().enumerate() {
            resolve(item, &format!("{place}/{at}"), find);
        }
    }

    let run: Uuid = row.get("execution_id");
    let mut receipt: Value = serde_json::from_slice(&unpacked(row)?.receipt).unwrap();
    // With the commit's guard taken out, a text may not be where its engine thinks. The checker
    // then finds a receipt that is not what the agent was told.
    let find = |entry, place: &str| {
        let text =
            earlier.get(&(run, entry)).and_then(|it| it.pointer(place)).and_then(Value::as_str);
        json!(text.unwrap_or("a text that is lost"))
    };
    let stored = receipt.clone();
    resolve(&mut receipt, "", &find);
    earlier.insert((run, row.get("sequence")), stored);
    let attempt = |id: Uuid| json!({"id": id, "node_id": "", "outcome": "accepted", "errors": []});
    let open = row.get::<Option<_>, _>("next_attempt_id").map(attempt);
    let step = json!({"run": run, "open": open, "content": receipt});
    Some(Presentation::deserialize(step).unwrap().to_string())
}

pub fn received(receiver: &Receiver) -> Received {
    let mut received = Received::default();
    for request in receiver.received() {
        let body = request.json();
        let data = &body["data"];
        if request.path == NOTIFICATIONS_PATH {
            received.notifications.push(data["text"].as_str().unwrap().into());
        } else {
            received.events.insert(Event {
                run: Uuid::deserialize(&data["executionId"]).unwrap(),
                sequence: data["sequence"].as_i64().unwrap(),
                kind: EventKind::deserialize(&body["type"]).unwrap(),
            });
        }
    }
    received
}
