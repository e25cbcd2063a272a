//! `/api/v1/workflows`

use axum::{
    Json,
    http::{
        StatusCode,
        header::{CONTENT_TYPE, ETAG},
    },
    response::{AppendHeaders, IntoResponse, Response},
};
use clew_document::Syntax;
use clew_identity::{
    Permit,
    action::{Author, Oversee, ReadWorkflows},
};
use clew_library::{
    Among, Changes, Deletion, ListWorkflows, Located, Onto, PushOutcome, Reference, Revision,
    RevisionRow, StoredWorkflow, Visibility, WorkflowSort, WorkflowSummary,
};
use clew_protocol::{Result, SortOrder, WorkflowId};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::{
    Allowed, ApiError, Authenticated, LARGE_BODY, Page, PageQuery, Paging, Path, Payload, Query,
    error::Answered,
    etag::{IfMatch, Tagged, etag, tagged},
    upload::Upload,
};
use crate::Gateway;

serve!(list | create, get | replace | edit | delete, file, versions, version);

#[derive(Default, Deserialize, IntoParams)]
#[serde(default, rename_all = "camelCase")]
struct Filter {
    /// Text in the slug, the name or the description, in any case.
    search: Option<String>,
    #[param(inline)]
    visibility: Option<Visibility>,
    /// Other people's private ones too. It takes an administrator or an auditor, with the `admin` scope.
    everybody: bool,
    /// Only those that the caller has uploaded with `fromFolder`, and nobody else has since.
    from_folder: bool,
}

/// List the workflows that the caller may use
#[utoipa::path(
    get,
    path = "/workflows",
    params(Filter, PageQuery),
    responses((status = 200, description = "By `id`", body = Page<WorkflowSummary>))
)]
async fn list(
    Allowed(gateway, permit): Allowed<ReadWorkflows>,
    Authenticated(_gateway, caller): Authenticated,
    Query(Filter { search, visibility, everybody, from_folder }): Query<Filter>,
    paging: Paging<String>,
) -> Answered<Page<WorkflowSummary>> {
    let oversight = everybody.then(|| caller.permit::<Oversee>()).transpose();
    let among = match oversight.map_err(|problem| ApiError::denied(&gateway, problem))? {
        _ if from_folder => Among::Pushed,
        Some(_) => Among::Everybodys,
        None => Among::Usable,
    };
    let query = ListWorkflows {
        among,
        search,
        visibility,
        sort: WorkflowSort::default(),
        order: SortOrder::default(),
        page: paging.first_rows(),
        after_id: Some(paging.after.unwrap_or_default()),
    };
    let list = gateway.library.list(&permit, query).await?;
    Ok(Json(Page::of(list.workflows, list.page.has_more, |last| last.id.clone())?))
}

#[derive(Default, Deserialize, IntoParams)]
#[serde(default, rename_all = "camelCase")]
struct Mode {
    /// Replace the workflow of the same `slug` that the caller owns or maintains, if there is one.
    overwrite: bool,
    /// The file is in a folder that the caller keeps in step, as `clew workflow push --prune` does.
    from_folder: bool,
    /// Check the file and say what would happen, but change nothing.
    dry_run: bool,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct SavedWorkflow {
    outcome: PushOutcome,
    /// Null if it is yet to be created.
    workflow_id: Option<WorkflowId>,
    slug: String,
    revision: i32,
    visibility: Visibility,
    dry_run: bool,
    /// With the outcome `drafted`: why, and where a person publishes it.
    #[serde(skip_serializing_if = "Option::is_none")]
    draft: Option<String>,
    warnings: Vec<String>,
}

/// What a workflow's `ETag` names besides its revision. A change of visibility makes no revision,
/// and a file that was read before it must not undo it.
fn placed(id: WorkflowId, visibility: Visibility) -> String {
    match visibility {
        Visibility::Private => id.to_string(),
        Visibility::Public => format!("{id}.public"),
    }
}

impl IntoResponse for SavedWorkflow {
    fn into_response(self) -> Response {
        let is_new = self.outcome == PushOutcome::Created && !self.dry_run;
        let stored = self.workflow_id.filter(|_| !self.dry_run);
        let etag = stored.map(|id| (ETAG, etag(placed(id, self.visibility), self.revision)));
        let status = if is_new { StatusCode::CREATED } else { StatusCode::OK };
        (status, AppendHeaders(etag), Json(self)).into_response()
    }
}

/// Upload a workflow file
///
/// The body is JSON or YAML, as it was saved. A file that says nothing new makes no revision.
#[utoipa::path(
    post,
    path = "/workflows",
    params(Mode),
    request_body(content((Object = "application/json"), (Object = "application/yaml"))),
    responses(
        (status = 201, description = "It is created", body = SavedWorkflow),
        (status = 200, description = "It existed, or this was a dry run", body = SavedWorkflow),
    )
)]
async fn create(
    Allowed(gateway, permit): Allowed<Author>,
    Query(Mode { overwrite, from_folder, dry_run }): Query<Mode>,
    upload: Upload,
) -> Result<SavedWorkflow, ApiError> {
    let onto = if overwrite { Onto::Namesake } else { Onto::Nothing };
    let saved = save(&gateway, &permit, upload, onto, dry_run).await?;
    if let Some(id) = saved.workflow_id.filter(|_| from_folder && !dry_run) {
        gateway.library.note_push(&permit, id).await?;
    }
    Ok(saved)
}

async fn save(
    gateway: &Gateway,
    by: &Permit<Author>,
    Upload { workflow, file }: Upload,
    onto: Onto,
    dry_run: bool,
) -> Result<SavedWorkflow> {
    let pushed = match gateway.library.push(by, workflow, onto, dry_run).await {
        Ok(pushed) => pushed,
        Err(error) => return Err(file.explain(error).await),
    };
    Ok(SavedWorkflow {
        outcome: pushed.outcome,
        workflow_id: pushed.workflow_id,
        slug: pushed.slug,
        revision: pushed.revision,
        visibility: pushed.visibility,
        dry_run,
        draft: pushed.draft,
        warnings: file.describe(pushed.warnings).await?,
    })
}

/// Get a workflow
///
/// Here and below, `workflow` is a UUID, a slug, or `handle%2Fslug`.
#[utoipa::path(
    get,
    path = "/workflows/{workflow}",
    responses((status = 200, description = "It has an `ETag`", body = StoredWorkflow))
)]
async fn get(
    Allowed(gateway, permit): Allowed<ReadWorkflows>,
    Path(workflow): Path<String>,
) -> Result<Tagged<StoredWorkflow>, ApiError> {
    let stored = gateway.library.stored(&permit, &Reference::parse(&workflow)?).await?;
    Ok(tagged(etag(placed(stored.workflow_id, stored.visibility), stored.revision), stored))
}

#[derive(Clone, Copy, Default, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
enum Format {
    Json,
    #[default]
    Yaml,
}

#[derive(Default, Deserialize, IntoParams)]
#[serde(default)]
struct Wanted {
    #[param(inline)]
    format: Format,
    /// An earlier revision of one's own workflow, in place of the current one.
    revision: Option<i32>,
}

/// Get a workflow as a file
///
/// In the format that its author saved, it has their comments.
#[utoipa::path(
    get,
    path = "/workflows/{workflow}/file",
    params(Wanted),
    responses((status = 200, description = "The file", body = String, content_type = "text/plain"))
)]
async fn file(
    Allowed(gateway, permit): Allowed<ReadWorkflows>,
    Path(workflow): Path<String>,
    Query(Wanted { format, revision }): Query<Wanted>,
) -> Result<Response, ApiError> {
    let syntax = match format {
        Format::Json => Syntax::Json,
        Format::Yaml => Syntax::Yaml,
    };
    let text =
        gateway.library.file(&permit, &Reference::parse(&workflow)?, revision, syntax).await?;
    Ok(([(CONTENT_TYPE, "text/plain; charset=utf-8")], text).into_response())
}

/// The workflow, and the revision that a change must find it at.
async fn subject(
    gateway: &Gateway,
    by: &Permit<Author>,
    name: &str,
    if_match: &IfMatch,
) -> Result<(Located, Option<i32>), ApiError> {
    let found = gateway.library.find_to_edit(by, &Reference::parse(name)?).await?;
    let current = (placed(found.id, found.visibility), found.revision);
    Ok((found, if_match.expected(async { Ok(current) }).await?))
}

/// Replace a workflow's definition with a file
#[utoipa::path(
    put,
    path = "/workflows/{workflow}",
    params(IfMatch),
    request_body(content((Object = "application/json"), (Object = "application/yaml"))),
    responses((status = 200, description = "It has the new `ETag`", body = SavedWorkflow))
)]
async fn replace(
    Allowed(gateway, author): Allowed<Author>,
    Path(workflow): Path<String>,
    if_match: IfMatch,
    upload: Upload,
) -> Result<SavedWorkflow, ApiError> {
    let (found, expected_revision) = subject(&gateway, &author, &workflow, &if_match).await?;
    let onto = Onto::Named { reference: Reference::Id(found.id), expected_revision };
    save(&gateway, &author, upload, onto, false).await.map_err(|problem| if_match.explain(problem))
}

/// Change parts of a workflow
///
/// The body is the `changes` of the `manage` tool's `edit`.
#[utoipa::path(
    patch,
    path = "/workflows/{workflow}",
    params(IfMatch),
    request_body = Object,
    responses((status = 200, description = "It has the new `ETag`", body = SavedWorkflow))
)]
async fn edit(
    Allowed(gateway, author): Allowed<Author>,
    Path(workflow): Path<String>,
    if_match: IfMatch,
    Payload(changes): Payload<Changes, LARGE_BODY>,
) -> Result<SavedWorkflow, ApiError> {
    let (found, expected) = subject(&gateway, &author, &workflow, &if_match).await?;
    let saved = gateway.library.edit(&author, &Reference::Id(found.id), changes, expected).await;
    let saved = saved.map_err(|problem| if_match.explain(problem))?;
    let warnings = saved.validation.warnings.iter();
    Ok(SavedWorkflow {
        outcome: saved.draft.as_ref().map_or(PushOutcome::Updated, |_| PushOutcome::Drafted),
        workflow_id: Some(saved.workflow_id),
        slug: saved.slug,
        revision: saved.revision,
        visibility: found.visibility,
        dry_run: false,
        draft: saved.draft,
        warnings: warnings.map(|it| format!("{}: {it} Fix: {}", it.pointer, it.fix)).collect(),
    })
}

/// Delete a workflow
#[utoipa::path(
    delete,
    path = "/workflows/{workflow}",
    params(IfMatch),
    responses(
        (status = 204, description = "It is deleted. Its runs go on."),
        (status = 202, description = "A gate depends on it, so a person decides", body = Deletion),
    )
)]
async fn delete(
    Allowed(gateway, author): Allowed<Author>,
    Path(workflow): Path<String>,
    if_match: IfMatch,
) -> Result<Response, ApiError> {
    let (found, expected) = subject(&gateway, &author, &workflow, &if_match).await?;
    // Somebody else's must be named in full, which is for the library to judge.
    let is_theirs = found.is_maintained_by(author.actor().user);
    let reference = if is_theirs { Reference::Id(found.id) } else { Reference::parse(&workflow)? };
    let deleted = gateway.library.delete(&author, &reference, expected).await;
    Ok(match deleted.map_err(|problem| if_match.explain(problem))? {
        Deletion { deleted: true, .. } => StatusCode::NO_CONTENT.into_response(),
        waiting => (StatusCode::ACCEPTED, Json(waiting)).into_response(),
    })
}

/// List the versions of a workflow that one edits
#[utoipa::path(
    get,
    path = "/workflows/{workflow}/versions",
    params(PageQuery),
    responses((status = 200, description = "Newest first", body = Page<RevisionRow>))
)]
async fn versions(
    Allowed(gateway, permit): Allowed<ReadWorkflows>,
    Path(workflow): Path<String>,
    paging: Paging<i32>,
) -> Answered<Page<RevisionRow>> {
    let reference = Reference::parse(&workflow)?;
    let list =
        gateway.library.revisions(&permit, &reference, paging.after, paging.first_rows()).await?;
    Ok(Json(Page::of(list.revisions, list.page.has_more, |last| last.revision)?))
}

/// Get one version of a workflow that one edits
#[utoipa::path(
    get,
    path = "/workflows/{workflow}/versions/{revision}",
    responses((status = 200, description = "The version", body = Revision))
)]
async fn version(
    Allowed(gateway, permit): Allowed<ReadWorkflows>,
    Path((workflow, revision)): Path<(String, i32)>,
) -> Answered<Revision> {
    Ok(Json(gateway.library.revision(&permit, &Reference::parse(&workflow)?, revision).await?))
}
