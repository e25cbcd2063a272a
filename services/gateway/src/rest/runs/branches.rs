//! The branches of a run's parallel nodes.

use axum::Json;
use clew_identity::action::DriveRuns;
use clew_protocol::{
    Branch, BranchStatus, Branches, ExecutionId, FanOutSummary, ListBranches, RerunReport,
    RerunRequest,
};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::rest::{
    Allowed, Asker, Authenticated, Path, Payload, Query,
    error::Answered,
    paging::{Page, PageQuery, Paging},
};

serve!(list_branches, rerun_branches);

#[derive(Deserialize, IntoParams)]
#[serde(rename_all = "camelCase")]
#[into_params(parameter_in = Query)]
struct Which {
    /// The parallel node. By default, the one that the run came to last.
    node_id: Option<String>,
    /// The history entry at which the run came to it. By default, the latest.
    visit: Option<i64>,
    #[param(inline)]
    status: Option<BranchStatus>,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct BranchPage {
    /// Null if the run has come to no parallel node.
    #[schema(required)]
    fan_out: Option<FanOutSummary>,
    #[serde(flatten)]
    #[schema(inline)]
    page: Page<Branch>,
}

/// List a run's branches, with their outputs
#[utoipa::path(
    get,
    path = "/runs/{run}/branches",
    params(Which, PageQuery),
    responses((status = 200, description = "In the order of the items", body = BranchPage))
)]
async fn list_branches(
    asker: Asker<ListBranches>,
    Path(run): Path<ExecutionId>,
    Query(Which { node_id, visit, status }): Query<Which>,
    Paging { limit, after }: Paging<(i64, u32)>,
) -> Answered<BranchPage> {
    // A cursor names its visit, since the run may come to the node again between two pages.
    let (visit, from) = after.map_or((visit, 0), |(visit, from)| (Some(visit), from));
    let asked = ListBranches { node_id, visit, status, from, limit, with_outputs: true };
    let Branches { fan_out, branches, next_offset } = *asker.ask(run, asked).await?;
    let next = fan_out.as_ref().map(|it| it.visit).zip(next_offset);
    Ok(Json(BranchPage { fan_out, page: Page::new(branches, next)? }))
}

/// Run failed and stopped branches again
///
/// The others keep their results. A run that has gone on goes back to the node, and one that has ended
/// is forked there. If the run has gates, those two take a person in the console.
#[utoipa::path(
    post,
    path = "/runs/{run}/branches/rerun",
    request_body = RerunRequest,
    responses((status = 200, description = "They are starting", body = RerunReport))
)]
async fn rerun_branches(
    _: Allowed<DriveRuns>,
    Authenticated(gateway, caller): Authenticated,
    Path(run): Path<ExecutionId>,
    Payload(asked): Payload<RerunRequest>,
) -> Answered<RerunReport> {
    Ok(Json(gateway.runs.rerun(&caller, run, asked).await?))
}
