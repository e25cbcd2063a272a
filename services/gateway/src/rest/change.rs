//! Signals, forks, migrations and rehearsals.

use axum::Json;
use clew_gates::{ForkReport, MigrationReport, MigrationRequest};
use clew_identity::action::{DriveRuns, ReadRuns, ReadWorkflows};
use clew_library::Reference;
use clew_protocol::{ExecutionId, Intervened, Rehearsal};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::{IntoParams, ToSchema};

use super::{
    Allowed, ApiError, Authenticated, Path, Payload, Query, error::Answered, upload::Upload,
};

const REHEARSED_RUNS: u32 = 20;
/// Room for a mapping of every node and variable.
const MIGRATION_BODY: usize = 256 * 1024;

serve!(signal, fork, migrate, rehearse);

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct SignalRequest {
    /// Any JSON of up to 4 KiB. The wait node's entry gets it as `payload`.
    #[serde(default)]
    payload: Value,
}

/// Send a run a signal
///
/// One that comes before its wait node is kept. An administrator's token with the `admin` scope
/// can signal anybody's run.
#[utoipa::path(
    post,
    path = "/runs/{run}/signals/{name}",
    request_body = SignalRequest,
    responses((status = 200, description = "The run has moved, or keeps it", body = Intervened))
)]
async fn signal(
    Allowed(gateway, permit): Allowed<DriveRuns>,
    Authenticated(_gateway, caller): Authenticated,
    Path((run, name)): Path<(ExecutionId, String)>,
    Payload(SignalRequest { payload }): Payload<SignalRequest>,
) -> Answered<Intervened> {
    let oversight = caller.permit().ok();
    Ok(Json(gateway.gates.signal(&permit, oversight.as_ref(), run, name, payload).await?))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct ForkRequest {
    /// The `sequence` of the history entry whose step the new run takes again.
    step: i64,
}

/// Start a new run from a past step of this one
#[utoipa::path(
    post,
    path = "/runs/{run}/forks",
    request_body = ForkRequest,
    responses((status = 200, description = "It is made, or needs a person", body = ForkReport))
)]
async fn fork(
    Allowed(gateway, permit): Allowed<DriveRuns>,
    Authenticated(_gateway, caller): Authenticated,
    Path(run): Path<ExecutionId>,
    Payload(ForkRequest { step }): Payload<ForkRequest>,
) -> Answered<ForkReport> {
    Ok(Json(gateway.gates.fork(&permit, caller.permit().ok().as_ref(), run, step).await?))
}

/// Move live runs to another version, up to 100 in a call
#[utoipa::path(
    post,
    path = "/workflows/{workflow}/migrations",
    request_body = MigrationRequest,
    responses((status = 200, description = "What became of each run", body = MigrationReport))
)]
async fn migrate(
    Allowed(gateway, permit): Allowed<DriveRuns>,
    Authenticated(_gateway, caller): Authenticated,
    Path(workflow): Path<String>,
    Payload(request): Payload<MigrationRequest, MIGRATION_BODY>,
) -> Answered<MigrationReport> {
    let oversight = request.everybody.then(|| caller.permit()).transpose();
    let oversight = oversight.map_err(|problem| ApiError::denied(&gateway, problem))?;
    // A run that is named needs no flag.
    let oversight = oversight.or_else(|| caller.permit().ok().filter(|_| !request.runs.is_empty()));
    let workflow = Reference::parse(&workflow)?;
    Ok(Json(gateway.gates.migrate(&permit, oversight.as_ref(), &workflow, request).await?))
}

#[derive(Deserialize, IntoParams)]
struct Sample {
    /// How many of your latest runs to play, from 1 to 50. By default, 20.
    runs: Option<u32>,
}

#[derive(Serialize, ToSchema)]
struct Rehearsals {
    runs: Vec<Rehearsal>,
}

/// Play your recent runs' answers on a draft
///
/// The body is a workflow file. Nothing is stored or sent.
#[utoipa::path(
    post,
    path = "/workflows/{workflow}/rehearsals",
    params(Sample),
    request_body(content((Object = "application/json"), (Object = "application/yaml"))),
    responses((status = 200, description = "Where the draft differs", body = Rehearsals))
)]
async fn rehearse(
    Allowed(gateway, permit): Allowed<ReadRuns>,
    Allowed(_gateway, reader): Allowed<ReadWorkflows>,
    Path(workflow): Path<String>,
    Query(Sample { runs }): Query<Sample>,
    Upload { workflow: draft, .. }: Upload,
) -> Answered<Rehearsals> {
    let (workflow, runs) = (Reference::parse(&workflow)?, runs.unwrap_or(REHEARSED_RUNS));
    let runs = gateway.gates.rehearse(&permit, &reader, &workflow, draft.definition, runs).await?;
    Ok(Json(Rehearsals { runs }))
}
