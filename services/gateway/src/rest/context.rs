//! What a run's steps are given, what its agent asks for, and `/api/v1/memory`.

use std::sync::Arc;

use axum::{Json, extract::State, http::StatusCode};
use clew_identity::action::{ReadNotes, WriteNotes};
use clew_library::MemoryPage;
use clew_protocol::{
    Audience, Consultation, Consulted, ContextCommand, ContextReply, ExecutionId, MemoryTarget,
    Preview, PreviewRequest, Problem, RunDecisions, StepRecord,
};
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::routes;

use super::{
    Allowed, ApiError, Authenticated, Path, Payload, Query, Route, extract::LARGE_BODY,
    knowledge::All,
};
use crate::{Gateway, ignored};

const CONSULTATION_BYTES: usize = 256 * 1024;

pub(super) fn routes() -> Vec<Route> {
    vec![routes!(inspect, consult), routes!(decisions), routes!(preview), routes!(memory, forget)]
}

/// Takes the one kind of reply that the command can have.
macro_rules! ask {
    ($gateway:expr, $caller:expr, $command:expr => $kind:ident) => {
        match $gateway.ask_about_context(&$caller, Audience::default(), $command).await {
            Ok(ContextReply::$kind(reply)) => Ok(Json(reply)),
            Ok(_) => Err(Problem::internal("the engine answered another command").into()),
            Err(problem) => Err(ApiError::denied(&$gateway, problem)),
        }
    };
}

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
    State(gateway): State<Arc<Gateway>>,
    Authenticated(caller): Authenticated,
    Path(run): Path<ExecutionId>,
    Query(Which { step }): Query<Which>,
) -> Result<Json<Box<StepRecord>>, ApiError> {
    ask!(gateway, caller, ContextCommand::Inspect { run, step, oversees: false, governs: false } => Step)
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
    State(gateway): State<Arc<Gateway>>,
    Authenticated(caller): Authenticated,
    Path(run): Path<ExecutionId>,
    Payload(request): Payload<Consultation, CONSULTATION_BYTES>,
) -> Result<Json<Consulted>, ApiError> {
    ask!(gateway, caller, ContextCommand::Consult { run, request } => Consulted)
}

/// Get a run's decisions, and whether its step is parked
#[utoipa::path(
    get,
    path = "/runs/{run}/decisions",
    responses((status = 200, description = "Those that still stand", body = RunDecisions))
)]
async fn decisions(
    State(gateway): State<Arc<Gateway>>,
    Authenticated(caller): Authenticated,
    Path(run): Path<ExecutionId>,
) -> Result<Json<RunDecisions>, ApiError> {
    ask!(gateway, caller, ContextCommand::Decisions { run, oversees: false } => Decisions)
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
    State(gateway): State<Arc<Gateway>>,
    Authenticated(caller): Authenticated,
    Payload(request): Payload<PreviewRequest, LARGE_BODY>,
) -> Result<Json<Box<Preview>>, ApiError> {
    ask!(gateway, caller, ContextCommand::Preview(Box::new(request)) => Preview)
}

/// List what the caller's agents remember
#[utoipa::path(
    get,
    path = "/memory",
    responses((status = 200, description = "The profile, then each thread", body = All<MemoryPage>))
)]
async fn memory(
    State(gateway): State<Arc<Gateway>>,
    Allowed(permit): Allowed<ReadNotes>,
) -> Result<Json<All<MemoryPage>>, ApiError> {
    Ok(Json(All { items: gateway.library.memories(&permit).await? }))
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
    State(gateway): State<Arc<Gateway>>,
    Allowed(permit): Allowed<WriteNotes>,
    Query(Forgotten { target, thread }): Query<Forgotten>,
) -> Result<StatusCode, ApiError> {
    let thread = thread.unwrap_or_default();
    if target == MemoryTarget::User {
        // There is one profile, whatever the thread.
        ignored::refuse([("thread", clew_json::Node::String(thread.as_str()))], ["target"])?;
    }
    gateway.library.forget(&permit, target, &thread).await?;
    Ok(StatusCode::NO_CONTENT)
}
