//! What a run's steps are given, what its agent asks for, and `/api/v1/memory`.

use axum::{Json, http::StatusCode};
use clew_edge::ignored;
use clew_identity::action::{ReadNotes, WriteNotes};
use clew_knowledge::MemoryPage;
use clew_protocol::{
    Audience, Consultation, Consulted, ExecutionId, GetDecisions, MemoryTarget, Preview,
    PreviewRequest, PreviewStep, RunDecisions, StepRecord,
};
use serde::Deserialize;
use utoipa::IntoParams;

use super::{
    Allowed, ApiError, Asker, Authenticated, LARGE_BODY, Path, Payload, Query, error::Answered,
    knowledge::All,
};

const CONSULTATION_BYTES: usize = 256 * 1024;

serve!(inspect | consult, decisions, preview, memory | forget);

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Which {
    /// The history entry that presented the step. Without one, the latest step.
    step: Option<i64>,
}

/// Get what a step was given
#[utoipa::path(
    get,
    path = "/runs/{run}/context",
    params(Which),
    responses((status = 200, description = "Its blocks, and what it read", body = StepRecord))
)]
async fn inspect(
    Authenticated(gateway, caller): Authenticated,
    Path(run): Path<ExecutionId>,
    Query(Which { step }): Query<Which>,
) -> Answered<Box<StepRecord>> {
    let record = gateway.runs.inspect_step(&caller, run, step).await;
    record.map(Json).map_err(|problem| ApiError::denied(&gateway, problem))
}

/// Read, search, remember, retell, or report a limit
///
/// Each call counts towards the limits of the step that the run waits on.
#[utoipa::path(
    post,
    path = "/runs/{run}/context",
    request_body = Consultation,
    responses((status = 200, description = "As an agent is shown it", body = Consulted))
)]
async fn consult(
    asker: Asker<Consultation>,
    Path(run): Path<ExecutionId>,
    Payload(request): Payload<Consultation, CONSULTATION_BYTES>,
) -> Answered<Consulted> {
    Ok(Json(asker.ask(run, request).await?))
}

/// Get a run's decisions, and whether its step is parked
#[utoipa::path(
    get,
    path = "/runs/{run}/decisions",
    responses((status = 200, description = "Those that still stand", body = RunDecisions))
)]
async fn decisions(
    asker: Asker<GetDecisions>,
    Path(run): Path<ExecutionId>,
) -> Answered<RunDecisions> {
    Ok(Json(asker.ask(run, GetDecisions).await?))
}

/// Show what a step would be given
///
/// It needs no run, and stores nothing.
#[utoipa::path(
    post,
    path = "/previews",
    request_body = PreviewRequest,
    responses((status = 200, description = "As the first step of a run", body = Preview))
)]
async fn preview(
    Authenticated(gateway, caller): Authenticated,
    Payload(request): Payload<PreviewRequest, LARGE_BODY>,
) -> Answered<Box<Preview>> {
    let preview =
        gateway.runs.preview(&caller, PreviewStep(request.into(), Audience::default())).await;
    preview.map(Json).map_err(|problem| ApiError::denied(&gateway, problem))
}

/// List what the caller's agents remember
#[utoipa::path(
    get,
    path = "/memory",
    responses((status = 200, description = "The profile, then each thread", body = All<MemoryPage>))
)]
async fn memory(Allowed(gateway, permit): Allowed<ReadNotes>) -> Answered<All<MemoryPage>> {
    Ok(Json(All { items: gateway.knowledge.memories(&permit).await? }))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Forgotten {
    #[param(inline)]
    target: MemoryTarget,
    /// Without one, that of the runs that name no project or thread.
    thread: Option<String>,
}

/// Clear one thread's notes, or the profile
#[utoipa::path(
    delete,
    path = "/memory",
    params(Forgotten),
    responses((status = 204, description = "It is empty"))
)]
async fn forget(
    Allowed(gateway, permit): Allowed<WriteNotes>,
    Query(Forgotten { target, thread }): Query<Forgotten>,
) -> Result<StatusCode, ApiError> {
    let thread = thread.unwrap_or_default();
    if target == MemoryTarget::User {
        // There is one profile, whatever the thread.
        ignored::refuse([("thread", clew_json::Node::String(thread.as_str()))], ["target"])?;
    }
    gateway.knowledge.forget(&permit, target, &thread).await?;
    Ok(StatusCode::NO_CONTENT)
}
