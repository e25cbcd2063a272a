//! A record as its readers see it, and as seals cover it.
//!
//! A seal is over the very line that is written here. So what is written for a row that exists
//! must never change: a new field may appear only on rows that are new too.

use clew_chain::{ChainKey, Hash, Line};
use clew_protocol::{Problem, Result, Timestamp};
use clew_store::AuditRow;
use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};
use utoipa::ToSchema;
use uuid::Uuid;

/// A change, or an attempt at one.
#[derive(Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = AuditRecord)]
pub struct Record {
    pub id: String,
    pub at: Timestamp,
    /// Such as `token:create`.
    pub kind: String,
    /// `ok`, or the code of the refusal.
    pub outcome: String,
    /// `member`, `operator`, `system` or `stranger`.
    pub actor: &'static str,
    pub user_id: Option<Uuid>,
    /// As it is now. The export of a chain leaves it out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub user_handle: Option<String>,
    pub credential_id: Option<Uuid>,
    pub address: Option<String>,
    /// The run, workflow, token or other thing that was acted on.
    pub subject_id: Option<Uuid>,
    #[schema(value_type = Option<Object>)]
    pub detail: Option<Box<RawValue>>,
    /// A keyed digest of what a run was sent and what it answered. Only exports have it.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>)]
    pub payload_digest: Option<Hash>,
}

/// The detail of a row of a run's history.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Entry {
    entry: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    node_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    next_node_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    attempt_id: Option<Uuid>,
    #[serde(skip_serializing_if = "Option::is_none")]
    attempt: Option<&'static str>,
}

impl Record {
    pub(crate) fn new(row: AuditRow, key: Option<&ChainKey>) -> Self {
        let AuditRow { entry, node_id, next_node_id, attempt_id, .. } = row;
        let (id, detail) = match entry {
            Some(entry) => {
                let attempt = match entry.as_str() {
                    "step" | "teleport" => Some("original"),
                    "lapse" => Some("outcome_unknown"),
                    _ => None,
                };
                let entry = Entry { entry, node_id, next_node_id, attempt_id, attempt };
                (format!("{}:{}", row.id, row.sequence), to_raw_value(&entry).ok())
            }
            None => (row.id.to_string(), row.detail.and_then(as_json)),
        };
        let nil = Some(Uuid::nil());
        let (actor, user_id, credential_id) = match (row.user, row.credential) {
            ids if ids == (nil, nil) => ("operator", None, None),
            (None, None) if row.address.is_none() => ("system", None, None),
            (None, None) => ("stranger", None, None),
            (user, credential) => ("member", user, credential),
        };
        Self {
            id,
            at: row.at,
            kind: row.kind,
            outcome: row.outcome,
            actor,
            user_id,
            user_handle: None,
            credential_id,
            address: row.address,
            subject_id: Some(row.subject).filter(|id| !id.is_nil()),
            detail,
            payload_digest: key.zip(row.payload).map(|(key, payload)| key.digest(&payload)),
        }
    }

    /// Appends its line to `file`, and returns the hash by which the chain knows it.
    pub(crate) fn write(&self, file: &mut Vec<u8>) -> Result<Hash> {
        let start = file.len();
        write_line(file, &Line::Record(self))?;
        Ok(Hash::of(file.get(start..).unwrap_or_default().trim_ascii_end()))
    }
}

/// Text that is no JSON, or is not on one line, is quoted whole, so that seals cover it too.
fn as_json(text: String) -> Option<Box<RawValue>> {
    let json = serde_json::from_str(&text).ok().filter(|_| !text.contains(['\n', '\r']));
    json.or_else(|| to_raw_value(&text).ok())
}

pub(crate) fn write_line(file: &mut Vec<u8>, line: &Line<&Record>) -> Result<()> {
    serde_json::to_writer(&mut *file, line).map_err(Problem::internal)?;
    file.push(b'\n');
    Ok(())
}

pub(crate) fn hashes(rows: Vec<AuditRow>, key: &ChainKey) -> Result<Vec<Hash>> {
    let mut scratch = Vec::new();
    let hash = |row| {
        scratch.clear();
        Record::new(row, Some(key)).write(&mut scratch)
    };
    rows.into_iter().map(hash).collect()
}

#[cfg(test)]
pub(crate) mod tests {
    use chrono::DateTime;

    use super::*;

    pub(crate) fn step(node: &str) -> AuditRow {
        AuditRow {
            position: 7,
            id: Uuid::from_u128(1),
            sequence: 2,
            at: DateTime::UNIX_EPOCH.into(),
            kind: "execution:step".into(),
            outcome: "ok".into(),
            user: Some(Uuid::from_u128(2)),
            credential: Some(Uuid::from_u128(3)),
            address: Some("192.0.2.1".into()),
            subject: Uuid::from_u128(1),
            detail: None,
            entry: Some("step".into()),
            node_id: Some(node.into()),
            next_node_id: None,
            attempt_id: Some(Uuid::from_u128(4)),
            payload: Some(b"answer".into()),
            bytes: 0,
        }
    }

    /// If this fails, every chain that was sealed by an earlier release fails too.
    #[test]
    fn the_lines_that_seals_cover_stay_as_they_are() {
        let key = ChainKey::derive(Uuid::nil().into(), &[1; 32]).unwrap();
        let (user, credential) = (Some(Uuid::nil()), Some(Uuid::nil()));
        let detail = Some(r#"{"n":1e16}"#.into());
        let event = AuditRow { entry: None, payload: None, user, credential, detail, ..step("") };
        let mut file = Vec::new();
        for row in [step("я\"\n"), event] {
            Record::new(row, Some(&key)).write(&mut file).unwrap();
        }
        let file = String::from_utf8(file).unwrap();
        let expected = r#"{"type":"record","id":"1:2","at":"1970-01-01T00:00:00.000Z","kind":"execution:step","outcome":"ok","actor":"member","userId":"2","credentialId":"3","address":"192.0.2.1","subjectId":"1","detail":{"entry":"step","nodeId":"я\"\n","attemptId":"4","attempt":"original"},"payloadDigest":"c8404b8320efefb142a393b0a3497197b4e56bb12a5a4a0eb0f2fec6909f3778"}
{"type":"record","id":"1","at":"1970-01-01T00:00:00.000Z","kind":"execution:step","outcome":"ok","actor":"operator","userId":null,"credentialId":null,"address":"192.0.2.1","subjectId":"1","detail":{"n":1e16}}
"#;
        assert_eq!(file.replace("00000000-0000-0000-0000-00000000000", ""), expected);
    }
}
