//! `/api/v1/knowledge`, `/api/v1/prompts` and `/api/v1/skill-proposals`

use axum::{Json, http::StatusCode};
use clew_briefing::Kind;
use clew_identity::action::{ReadKnowledge, WriteKnowledge, WriteNotes};
use clew_knowledge::{
    KnowledgeItem, KnowledgePart, ListKnowledge, PromptBlock, Proposal, Shelving, SyncKnowledge,
    Synced,
};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use uuid::Uuid;

use super::{
    Allowed, ApiError, Authenticated, LARGE_BODY, Page, PageQuery, Paging, Path, Payload, Query,
    error::Answered,
};

serve!(list | sync, add_part, get | remove, versions, projects, blocks, proposals | propose);

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Filter {
    #[param(inline)]
    kind: Option<Kind>,
    /// Includes each item's files.
    files: Option<bool>,
}

/// List the current skills, standards, documents and overrides
#[utoipa::path(
    get,
    path = "/knowledge",
    params(Shelving, Filter, PageQuery),
    responses((status = 200, description = "By kind and name", body = Page<KnowledgeItem>))
)]
async fn list(
    Allowed(gateway, permit): Allowed<ReadKnowledge>,
    Query(shelving): Query<Shelving>,
    Query(Filter { kind, files }): Query<Filter>,
    Paging { limit, after }: Paging<(String, String)>,
) -> Answered<Page<KnowledgeItem>> {
    let query = ListKnowledge { kind, after, limit, with_files: files.unwrap_or_default() };
    let (items, has_more) = gateway.knowledge.list_knowledge(&permit, &shelving, query).await?;
    Ok(Json(Page::of(items, has_more, |last| (last.kind, last.name.clone()))?))
}

/// Save the items in some files
///
/// All are saved at once, and unless `skipInvalid` is set, one that is not valid refuses all. Each
/// that differs from what is stored gets a new version. Changing a
/// prompt, a role, a policy or a required standard needs the `admin` scope.
#[utoipa::path(
    post,
    path = "/knowledge",
    params(Shelving),
    request_body = SyncKnowledge,
    responses((status = 200, description = "What became of each item", body = Synced))
)]
async fn sync(
    Authenticated(gateway, caller): Authenticated,
    Query(shelving): Query<Shelving>,
    Payload(request): Payload<SyncKnowledge, LARGE_BODY>,
) -> Answered<Synced> {
    let synced = gateway.knowledge.sync_knowledge(&caller, &shelving, request).await;
    synced.map(Json).map_err(|problem| ApiError::denied(&gateway, problem))
}

#[derive(Serialize, ToSchema)]
struct AddedPart {
    id: Uuid,
}

/// Send a part of a large push
///
/// It changes nothing until you name it in the `parts` of a save, within an hour. You keep your last
/// 100 parts and 96 MiB.
#[utoipa::path(
    post,
    path = "/knowledge-parts",
    request_body = KnowledgePart,
    responses((status = 201, description = "It waits for its push", body = AddedPart))
)]
async fn add_part(
    Allowed(gateway, permit): Allowed<WriteKnowledge>,
    Payload(part): Payload<KnowledgePart, LARGE_BODY>,
) -> Result<(StatusCode, Json<AddedPart>), ApiError> {
    let id = gateway.knowledge.add_knowledge_part(&permit, part).await?;
    Ok((StatusCode::CREATED, Json(AddedPart { id })))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Version {
    /// An earlier one.
    version: Option<i32>,
}

/// Get an item, with its files
#[utoipa::path(
    get,
    path = "/knowledge/{kind}/{name}",
    params(("kind" = inline(Kind), Path), Shelving, Version),
    responses((status = 200, description = "As it was written", body = KnowledgeItem))
)]
async fn get(
    Allowed(gateway, permit): Allowed<ReadKnowledge>,
    Path((kind, name)): Path<(Kind, String)>,
    Query(shelving): Query<Shelving>,
    Query(Version { version }): Query<Version>,
) -> Answered<KnowledgeItem> {
    Ok(Json(gateway.knowledge.knowledge_item(&permit, &shelving, (kind, &name), version).await?))
}

/// Remove an item
///
/// Runs that have started keep it, and its versions can still be read.
#[utoipa::path(
    delete,
    path = "/knowledge/{kind}/{name}",
    params(("kind" = inline(Kind), Path), Shelving),
    responses((status = 204, description = "It is removed"))
)]
async fn remove(
    Authenticated(gateway, caller): Authenticated,
    Path((kind, name)): Path<(Kind, String)>,
    Query(shelving): Query<Shelving>,
) -> Result<StatusCode, ApiError> {
    let removed = gateway.knowledge.remove_knowledge(&caller, &shelving, kind, &name).await;
    removed.map(|()| StatusCode::NO_CONTENT).map_err(|problem| ApiError::denied(&gateway, problem))
}

/// A list that is never long enough to page.
#[derive(Serialize, ToSchema)]
pub(super) struct All<T> {
    pub(super) items: Vec<T>,
}

/// List an item's versions
#[utoipa::path(
    get,
    path = "/knowledge/{kind}/{name}/versions",
    params(("kind" = inline(Kind), Path), Shelving),
    responses((status = 200, description = "The last 100, newest first", body = All<KnowledgeItem>))
)]
async fn versions(
    Allowed(gateway, permit): Allowed<ReadKnowledge>,
    Path((kind, name)): Path<(Kind, String)>,
    Query(shelving): Query<Shelving>,
) -> Answered<All<KnowledgeItem>> {
    Ok(Json(All {
        items: gateway.knowledge.knowledge_versions(&permit, &shelving, (kind, &name)).await?,
    }))
}

/// List the projects that have knowledge
#[utoipa::path(
    get,
    path = "/projects",
    responses((status = 200, description = "Their names", body = All<String>))
)]
async fn projects(Allowed(gateway, permit): Allowed<ReadKnowledge>) -> Answered<All<String>> {
    Ok(Json(All { items: gateway.knowledge.projects(&permit).await? }))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct InProject {
    project: Option<String>,
}

/// List the blocks of text, each with its default
#[utoipa::path(
    get,
    path = "/prompts",
    params(InProject),
    responses((status = 200, description = "Before any workflow's overrides", body = All<PromptBlock>))
)]
async fn blocks(
    Allowed(gateway, permit): Allowed<ReadKnowledge>,
    Query(InProject { project }): Query<InProject>,
) -> Answered<All<PromptBlock>> {
    Ok(Json(All { items: gateway.knowledge.prompt_blocks(&permit, project.as_deref()).await? }))
}

/// List the proposed skills
#[utoipa::path(
    get,
    path = "/skill-proposals",
    responses((status = 200, description = "The 100 oldest", body = All<Proposal>))
)]
async fn proposals(Allowed(gateway, permit): Allowed<ReadKnowledge>) -> Answered<All<Proposal>> {
    Ok(Json(All { items: gateway.knowledge.proposals(&permit).await? }))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewProposal {
    /// The whole `SKILL.md`.
    text: String,
    project: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct Proposed {
    id: Uuid,
}

/// Propose a skill
///
/// Only a person who is signed in to the console can promote it.
#[utoipa::path(
    post,
    path = "/skill-proposals",
    request_body = NewProposal,
    responses((status = 201, description = "It waits for a person", body = Proposed))
)]
async fn propose(
    Allowed(gateway, permit): Allowed<WriteNotes>,
    Payload(NewProposal { text, project }): Payload<NewProposal, LARGE_BODY>,
) -> Result<(StatusCode, Json<Proposed>), ApiError> {
    let id = gateway.knowledge.propose_skill(&permit, project, &text).await?;
    Ok((StatusCode::CREATED, Json(Proposed { id })))
}
