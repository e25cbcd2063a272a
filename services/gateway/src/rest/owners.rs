//! Who owns a run, a workflow or a playbook, and who maintains a workflow.

use axum::Json;
use clew_identity::action::{Author, Reassign};
use clew_library::{Playbook, Reference, WorkflowTransferred};
use clew_protocol::{ExecutionId, RunTransferred, TransferRun};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Allowed, Asker, Path, Payload, error::Answered};

serve!(transfer_run, transfer_workflow, transfer_playbook, set_maintainers);

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewOwner {
    /// An id or a handle.
    member: String,
}

/// Hand a live run over to another member
///
/// Its task is presented afresh, under a new attempt.
#[utoipa::path(
    put,
    path = "/runs/{run}/owner",
    request_body = NewOwner,
    responses((status = 200, description = "It is theirs", body = RunTransferred))
)]
async fn transfer_run(
    asker: Asker<TransferRun>,
    Path(run): Path<ExecutionId>,
    Payload(NewOwner { member }): Payload<NewOwner>,
) -> Answered<RunTransferred> {
    Ok(Json(asker.ask(run, TransferRun(member)).await?))
}

/// Transfer a workflow to another member
///
/// Its id stays, and its old `handle/slug` goes on resolving.
#[utoipa::path(
    put,
    path = "/workflows/{workflow}/owner",
    request_body = NewOwner,
    responses((status = 200, description = "It is theirs", body = WorkflowTransferred))
)]
async fn transfer_workflow(
    Allowed(gateway, permit): Allowed<Reassign>,
    Path(workflow): Path<String>,
    Payload(NewOwner { member }): Payload<NewOwner>,
) -> Answered<WorkflowTransferred> {
    Ok(Json(gateway.library.transfer(&permit, &Reference::parse(&workflow)?, &member).await?))
}

/// Transfer a playbook to another member
///
/// `playbook` is `handle%2Fname`, which goes on resolving.
#[utoipa::path(
    put,
    path = "/playbooks/{playbook}/owner",
    request_body = NewOwner,
    responses((status = 200, description = "It is theirs", body = Playbook))
)]
async fn transfer_playbook(
    Allowed(gateway, permit): Allowed<Reassign>,
    Path(playbook): Path<String>,
    Payload(NewOwner { member }): Payload<NewOwner>,
) -> Answered<Playbook> {
    Ok(Json(gateway.library.transfer_playbook(&permit, &playbook, &member).await?))
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Maintainers {
    /// Ids or handles.
    maintainers: Vec<String>,
}

/// Say who edits a workflow as its owner does
#[utoipa::path(
    put,
    path = "/workflows/{workflow}/maintainers",
    request_body = Maintainers,
    responses((status = 200, description = "Their handles", body = Maintainers))
)]
async fn set_maintainers(
    Allowed(gateway, permit): Allowed<Author>,
    Path(workflow): Path<String>,
    Payload(Maintainers { maintainers }): Payload<Maintainers>,
) -> Answered<Maintainers> {
    let workflow = Reference::parse(&workflow)?;
    let maintainers = gateway.library.set_maintainers(&permit, &workflow, &maintainers).await?;
    Ok(Json(Maintainers { maintainers }))
}
