//! A person's notes, outside a run. Note nodes read and write the same ones.

use clew_identity::{
    Permit,
    action::{ReadNotes, WriteNotes},
};
use clew_protocol::{Code, Page, PageInfo, Problem, Result, Timestamp, excerpt, within_budget};
use clew_store::{AuditKind, Initiator, NoteFilter, NoteListRow, NoteWrite, Queue, Text};
use clew_workflow::check_note;
use serde::Serialize;
use serde_json::json;
use utoipa::ToSchema;
use uuid::Uuid;

use crate::Library;

const PREVIEW_CHARS: usize = 100;
const ITEM_OVERHEAD_BYTES: usize = 350;

#[derive(Debug)]
pub struct ListNotes {
    pub tag: Option<String>,
    pub key_search: Option<String>,
    /// Lists by key, from the one after this; `""` begins. Without it, the latest saved come first.
    pub after_key: Option<String>,
    pub page: Page,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct NoteList {
    pub notes: Vec<NoteSummary>,
    #[serde(flatten)]
    pub page: PageInfo,
    pub all_tags: Vec<String>,
}

#[derive(Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct NoteSummary {
    pub id: Uuid,
    pub key: String,
    pub version: i32,
    pub tags: Vec<String>,
    /// In bytes.
    pub size: usize,
    pub preview: String,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Note {
    #[serde(flatten)]
    pub summary: NoteSummary,
    pub value: String,
}

#[derive(Debug)]
pub struct SaveNote {
    pub key: String,
    pub value: String,
    /// `None` keeps those that the note has.
    pub tags: Option<Vec<String>>,
    /// Refuses the save unless the note is at this version. 0 means that it must not exist.
    pub expected_version: Option<i32>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct NoteSaved {
    pub id: Uuid,
    pub key: String,
    pub version: i32,
    pub created: bool,
}

#[derive(Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct NoteVersion {
    pub version: i32,
    pub size: i32,
    pub preview: String,
    pub created_at: Timestamp,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct NoteStats {
    pub total_notes: i64,
    pub total_size: u64,
    pub limit: u64,
    pub used_percent: f64,
}

impl Library {
    pub async fn list_notes(&self, by: &Permit<ReadNotes>, query: ListNotes) -> Result<NoteList> {
        let filter = NoteFilter {
            tag: query.tag.as_deref(),
            key_contains: query.key_search.as_deref().map(str::trim),
            after_key: query.after_key.as_deref(),
            page: query.page,
        };
        let _turn = self.store.wait_to_list(by.actor().tenant).await?;
        let mut tenant = self.store.tenant(by.actor().tenant).await?;
        let (rows, total) = tenant.list_notes(by.actor().user, filter).await?;
        let all_tags = strings(tenant.note_tags(by.actor().user).await?);
        drop(tenant);
        let bytes = |note: &NoteSummary| {
            let tags = note.tags.iter().map(|tag| tag.len() + 12).sum::<usize>();
            ITEM_OVERHEAD_BYTES + note.key.len() + note.preview.len() + tags
        };
        let notes: Vec<_> = within_budget(rows.into_iter().map(summarize), bytes).collect();
        Ok(NoteList { page: query.page.info(notes.len(), total), notes, all_tags })
    }

    /// A past `version` has the tags that the note has now.
    pub async fn note(
        &self,
        by: &Permit<ReadNotes>,
        key: &str,
        version: Option<i32>,
    ) -> Result<Note> {
        let mut tenant = self.store.tenant(by.actor().tenant).await?;
        let row = tenant.note(by.actor().user, key).await?.ok_or_else(|| not_found(key))?;
        let version = version.unwrap_or(row.version);
        let (Text(value), updated_at) = match version == row.version {
            true => (row.value, row.updated_at),
            false => {
                tenant.note_version(by.actor().user, key, version).await?.ok_or_else(|| {
                    let message =
                        format!("The note '{key}' has no version {version}. See `history`.");
                    Problem::new(Code::NotFound, message)
                })?
            }
        };
        let summary = NoteSummary {
            id: row.id,
            key: row.key,
            version,
            tags: strings(row.tags),
            size: value.len(),
            preview: preview(value.as_bytes()),
            created_at: row.created_at,
            updated_at,
        };
        Ok(Note { summary, value })
    }

    pub async fn save_note(&self, by: &Permit<WriteNotes>, note: SaveNote) -> Result<NoteSaved> {
        let (actor, SaveNote { key, value, tags, expected_version }) = (by.actor(), note);
        check_note(&key, &value, tags.as_deref().unwrap_or_default()).map_err(Problem::invalid)?;
        let mut tenant = self.store.tenant(actor.tenant).await?;
        tenant.join_queue(actor.user, Queue::Notes).await?;
        let earlier = tenant.note(actor.user, &key).await?;
        let version = earlier.as_ref().map_or(0, |note| note.version);
        check_version(expected_version, version)?;

        let freed = earlier.as_ref().map_or(0, |note| note.value.0.len()) as u64;
        let used = tenant.note_totals(actor.user).await?.bytes.unsigned_abs();
        let needed = used.saturating_sub(freed) + value.len() as u64;
        let limit = tenant.quotas().await?.note_bytes_per_user;
        // Someone who is over a lowered limit may still shorten a note.
        if needed > limit.max(used) {
            let message = format!(
                "Your notes would take {needed} bytes, and the limit is {limit}. Delete some notes."
            );
            return Err(Problem::new(Code::LimitExceeded, message));
        }

        let created = earlier.is_none();
        let tags = tags.or_else(|| Some(strings(earlier?.tags))).unwrap_or_default();
        let write = NoteWrite { key, value, tags, version: version + 1 };
        let id = tenant.save_note(actor.user, &write).await?;
        let id = id.ok_or_else(|| Problem::internal("a note was saved out of turn"))?;
        let kind = if created { AuditKind::NoteCreate } else { AuditKind::NoteUpdate };
        let detail = json!({"version": write.version});
        tenant.audit_detail(Initiator::Member(actor), kind, id, detail).await?;
        tenant.commit().await?;
        Ok(NoteSaved { id, key: write.key, version: write.version, created })
    }

    /// Removes the note with all of its versions.
    pub async fn delete_note(
        &self,
        by: &Permit<WriteNotes>,
        key: &str,
        expected_version: Option<i32>,
    ) -> Result<()> {
        let actor = by.actor();
        let mut tenant = self.store.tenant(actor.tenant).await?;
        tenant.join_queue(actor.user, Queue::Notes).await?;
        let (id, version) =
            tenant.delete_note(actor.user, key).await?.ok_or_else(|| not_found(key))?;
        check_version(expected_version, version)?;
        tenant.audit(Initiator::Member(actor), AuditKind::NoteDelete, id).await?;
        Ok(tenant.commit().await?)
    }

    /// The versions that are kept, newest first.
    pub async fn note_history(
        &self,
        by: &Permit<ReadNotes>,
        key: &str,
    ) -> Result<Vec<NoteVersion>> {
        let mut tenant = self.store.tenant(by.actor().tenant).await?;
        let rows = tenant.note_versions(by.actor().user, key).await?;
        if rows.is_empty() {
            return Err(not_found(key));
        }
        let versions = rows.into_iter().map(|row| NoteVersion {
            version: row.version,
            size: row.size,
            preview: preview(&row.opening),
            created_at: row.created_at,
        });
        Ok(versions.collect())
    }

    pub async fn note_stats(&self, by: &Permit<ReadNotes>) -> Result<NoteStats> {
        let mut tenant = self.store.tenant(by.actor().tenant).await?;
        let totals = tenant.note_totals(by.actor().user).await?;
        let total_size = totals.bytes.unsigned_abs();
        let limit = tenant.quotas().await?.note_bytes_per_user;
        Ok(NoteStats {
            total_notes: totals.notes,
            total_size,
            limit,
            used_percent: (10_000.0 * total_size as f64 / limit.max(1) as f64).round() / 100.0,
        })
    }
}

fn summarize(row: NoteListRow) -> NoteSummary {
    NoteSummary {
        id: row.id,
        key: row.key,
        version: row.version,
        tags: strings(row.tags),
        size: row.size.unsigned_abs() as usize,
        preview: preview(&row.opening),
        created_at: row.created_at,
        updated_at: row.updated_at,
    }
}

fn preview(opening: &[u8]) -> String {
    excerpt(&String::from_utf8_lossy(opening), PREVIEW_CHARS).into()
}

fn strings(texts: Vec<Text>) -> Vec<String> {
    texts.into_iter().map(Into::into).collect()
}

fn check_version(expected: Option<i32>, current: i32) -> Result<()> {
    match expected {
        Some(expected) if expected != current => Err(Problem::new(
            Code::RevisionConflict,
            format!("The note is at version {current}, not {expected}. Nothing was changed."),
        )),
        _ => Ok(()),
    }
}

fn not_found(key: &str) -> Problem {
    let message = format!("You have no note '{}'. `list` shows your notes.", excerpt(key, 100));
    Problem::new(Code::NotFound, message)
}
