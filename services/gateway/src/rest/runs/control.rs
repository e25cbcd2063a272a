//! Changes to a run that are not steps.

use axum::Json;
use clew_protocol::{
    Audience, ExecutionId, LockReport, Recover, Recovered, SetVariable, Stop, Stopped, Unlock,
    VariableSet,
};
use serde::Deserialize;
use serde_json::{Map, Value};
use utoipa::ToSchema;

use crate::rest::{Asker, LARGE_BODY, Path, Payload, error::Answered};

serve!(stop, recover, unlock, set_variable);

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct StopRequest {
    reason: String,
    /// Refuses if the run has taken a step since this `revision`.
    expected_revision: Option<i32>,
}

/// End a run
#[utoipa::path(
    post,
    path = "/runs/{run}/stop",
    request_body = StopRequest,
    responses((status = 200, description = "It is stopped", body = Stopped))
)]
async fn stop(
    asker: Asker<Stop>,
    Path(run): Path<ExecutionId>,
    Payload(StopRequest { reason, expected_revision }): Payload<StopRequest>,
) -> Answered<Stopped> {
    Ok(Json(asker.ask(run, Stop { expected_revision, reason }).await?))
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct RecoverRequest {
    /// The task or teleport node to present afresh.
    node_id: String,
    #[serde(default)]
    #[schema(value_type = Object)]
    variable_values: Map<String, Value>,
}

/// Put a run that cannot go on at a node
#[utoipa::path(
    post,
    path = "/runs/{run}/recover",
    request_body = RecoverRequest,
    responses((status = 200, description = "It has a step again", body = Recovered))
)]
async fn recover(
    asker: Asker<Recover>,
    Path(run): Path<ExecutionId>,
    Payload(request): Payload<RecoverRequest, LARGE_BODY>,
) -> Answered<Recovered> {
    let recover = Recover {
        node_id: request.node_id,
        values: request.variable_values,
        audience: Audience::default(),
    };
    Ok(Json(asker.ask(run, recover).await?.into()))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Pin {
    pin: String,
}

/// Open a run's lock with the PIN that its owner was sent
#[utoipa::path(
    post,
    path = "/runs/{run}/unlock",
    request_body = Pin,
    responses((status = 200, description = "The lock is open", body = LockReport))
)]
async fn unlock(
    asker: Asker<Unlock>,
    Path(run): Path<ExecutionId>,
    Payload(Pin { pin }): Payload<Pin>,
) -> Answered<LockReport> {
    Ok(Json(asker.ask(run, Unlock { pin, is_persons: false }).await?))
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct NewValue {
    value: Value,
    /// The run's `revision`.
    expected_revision: i32,
    /// The run's `metadataRevisions.context`.
    expected_context_revision: String,
}

/// Set a global that the workflow's `runtimePolicy` opens to the outside
#[utoipa::path(
    put,
    path = "/runs/{run}/variables/{name}",
    request_body = NewValue,
    responses((status = 200, description = "It is set", body = VariableSet))
)]
async fn set_variable(
    asker: Asker<SetVariable>,
    Path((run, name)): Path<(ExecutionId, String)>,
    Payload(new): Payload<NewValue, LARGE_BODY>,
) -> Answered<VariableSet> {
    let NewValue { value, expected_revision, expected_context_revision } = new;
    let change =
        SetVariable { expected_revision, expected_context_revision, name, value, decoded: None };
    Ok(Json(asker.ask(run, change).await?))
}
