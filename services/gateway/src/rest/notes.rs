//! `/api/v1/notes`

use axum::{Json, http::StatusCode};
use clew_identity::{
    Permit,
    action::{ReadNotes, WriteNotes},
};
use clew_library::{ListNotes, Note, NoteSaved, NoteSummary, NoteVersion, SaveNote};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::{
    Allowed, ApiError, LARGE_BODY, Page, PageQuery, Paging, Path, Payload, Query,
    error::Answered,
    etag::{IfMatch, Tagged, etag, tagged},
};
use crate::Gateway;

serve!(list, get | save | delete, versions, version);

#[derive(Deserialize, IntoParams)]
struct Filter {
    tag: Option<String>,
    /// Text in the key, in any case.
    search: Option<String>,
}

/// List the caller's notes
#[utoipa::path(
    get,
    path = "/notes",
    params(Filter, PageQuery),
    responses((status = 200, description = "By key", body = Page<NoteSummary>))
)]
async fn list(
    Allowed(gateway, permit): Allowed<ReadNotes>,
    Query(Filter { tag, search }): Query<Filter>,
    paging: Paging<String>,
) -> Answered<Page<NoteSummary>> {
    let (page, after_key) = (paging.first_rows(), Some(paging.after.unwrap_or_default()));
    let query = ListNotes { tag, key_search: search, after_key, page };
    let list = gateway.library.list_notes(&permit, query).await?;
    Ok(Json(Page::of(list.notes, list.page.has_more, |last| last.key.clone())?))
}

/// Get a note
#[utoipa::path(
    get,
    path = "/notes/{key}",
    responses((status = 200, description = "It has an `ETag`", body = Note))
)]
async fn get(
    Allowed(gateway, permit): Allowed<ReadNotes>,
    Path(key): Path<String>,
) -> Result<Tagged<Note>, ApiError> {
    let note = gateway.library.note(&permit, &key, None).await?;
    Ok(tagged(etag(note.summary.id, note.summary.version), note))
}

async fn expected_version(
    gateway: &Gateway,
    by: &Permit<ReadNotes>,
    key: &str,
    if_match: &IfMatch,
) -> Result<Option<i32>, ApiError> {
    let current = async {
        let Note { summary, .. } = gateway.library.note(by, key, None).await?;
        Ok((summary.id, summary.version))
    };
    if_match.expected(current).await
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NoteContent {
    value: String,
    /// Without them, the note keeps those that it has.
    tags: Option<Vec<String>>,
}

/// Create a note, or save its next version
#[utoipa::path(
    put,
    path = "/notes/{key}",
    params(IfMatch),
    request_body = NoteContent,
    responses(
        (status = 201, description = "It is created, and has an `ETag`", body = NoteSaved),
        (status = 200, description = "It has a new `ETag`", body = NoteSaved),
    )
)]
async fn save(
    Allowed(gateway, writer): Allowed<WriteNotes>,
    Allowed(_gateway, reader): Allowed<ReadNotes>,
    Path(key): Path<String>,
    if_match: IfMatch,
    Payload(NoteContent { value, tags }): Payload<NoteContent, LARGE_BODY>,
) -> Result<(StatusCode, Tagged<NoteSaved>), ApiError> {
    let expected_version = expected_version(&gateway, &reader, &key, &if_match).await?;
    let saved = gateway.library.save_note(&writer, SaveNote { key, value, tags, expected_version });
    let saved = saved.await.map_err(|problem| if_match.explain(problem))?;
    let status = if saved.created { StatusCode::CREATED } else { StatusCode::OK };
    Ok((status, tagged(etag(saved.id, saved.version), saved)))
}

/// Delete a note, with all of its versions
#[utoipa::path(
    delete,
    path = "/notes/{key}",
    params(IfMatch),
    responses((status = 204, description = "It is deleted"))
)]
async fn delete(
    Allowed(gateway, writer): Allowed<WriteNotes>,
    Allowed(_gateway, reader): Allowed<ReadNotes>,
    Path(key): Path<String>,
    if_match: IfMatch,
) -> Result<StatusCode, ApiError> {
    let expected = expected_version(&gateway, &reader, &key, &if_match).await?;
    let deleted = gateway.library.delete_note(&writer, &key, expected).await;
    deleted.map(|()| StatusCode::NO_CONTENT).map_err(|problem| if_match.explain(problem))
}

#[derive(Serialize, ToSchema)]
struct NoteVersionList {
    versions: Vec<NoteVersion>,
}

/// List the versions of a note that are kept
#[utoipa::path(
    get,
    path = "/notes/{key}/versions",
    responses((status = 200, description = "Newest first", body = NoteVersionList))
)]
async fn versions(
    Allowed(gateway, permit): Allowed<ReadNotes>,
    Path(key): Path<String>,
) -> Answered<NoteVersionList> {
    Ok(Json(NoteVersionList { versions: gateway.library.note_history(&permit, &key).await? }))
}

/// Get one version of a note
#[utoipa::path(
    get,
    path = "/notes/{key}/versions/{version}",
    responses((status = 200, description = "The note as it was", body = Note))
)]
async fn version(
    Allowed(gateway, permit): Allowed<ReadNotes>,
    Path((key, version)): Path<(String, i32)>,
) -> Answered<Note> {
    Ok(Json(gateway.library.note(&permit, &key, Some(version)).await?))
}
