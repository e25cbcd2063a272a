//! Listing and reading the caller's runs.

use std::sync::Arc;

use axum::{Json, extract::State};
use clew_identity::action::ReadRuns;
use clew_protocol::{
    Command, Diagnosis, ExecutionId, HistoryEntry, ListRuns, RunDetail, RunSort, RunStatus,
    RunSummary, SortOrder,
};
use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::ask;
use crate::{
    Gateway,
    rest::{Allowed, ApiError, Page, PageQuery, Paging, Path, Query, Route},
};

pub(super) fn routes() -> Vec<Route> {
    vec![routes!(list), routes!(get), routes!(history), routes!(diagnose)]
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
enum Status {
    #[serde(alias = "waiting")]
    Running,
    Locked,
    /// Ended in any way.
    Completed,
    /// Ended by a stop or a cancellation. A node that fails only pauses its run.
    #[serde(alias = "failed")]
    Stopped,
}

#[derive(Deserialize, IntoParams)]
struct Filter {
    #[param(inline)]
    status: Option<Status>,
    /// Only the children of this run.
    parent: Option<ExecutionId>,
    /// A UUID, a slug or `handle/slug`.
    workflow: Option<String>,
    /// Text in the run's note or title, in any case.
    search: Option<String>,
}

/// List the caller's runs
#[utoipa::path(
    get,
    path = "/runs",
    params(Filter, PageQuery),
    responses((status = 200, description = "Newest first", body = Page<RunSummary>))
)]
async fn list(
    State(gateway): State<Arc<Gateway>>,
    Allowed(permit): Allowed<ReadRuns>,
    Query(Filter { status, parent, workflow, search }): Query<Filter>,
    paging: Paging<ExecutionId>,
) -> Result<Json<Page<RunSummary>>, ApiError> {
    let query = ListRuns {
        statuses: match status {
            None => vec![RunStatus::Running, RunStatus::Locked, RunStatus::Completed],
            Some(Status::Running) => vec![RunStatus::Running],
            Some(Status::Locked) => vec![RunStatus::Locked],
            Some(Status::Completed | Status::Stopped) => vec![RunStatus::Completed],
        },
        only_stopped: status == Some(Status::Stopped),
        parent,
        workflow,
        search,
        sort: RunSort::default(),
        order: SortOrder::default(),
        page: paging.first_rows(),
        before: Some(paging.after.unwrap_or(ExecutionId::LAST)),
    };
    let list = ask!(gateway, permit, Command::ListRuns(query) => Runs)?;
    Ok(Json(Page::of(list.executions, list.page.has_more, |last| last.execution_id)?))
}

/// Get a run, with its variables
#[utoipa::path(
    get,
    path = "/runs/{run}",
    responses((status = 200, description = "The run", body = RunDetail))
)]
async fn get(
    State(gateway): State<Arc<Gateway>>,
    Allowed(permit): Allowed<ReadRuns>,
    Path(run): Path<ExecutionId>,
) -> Result<Json<Box<RunDetail>>, ApiError> {
    Ok(Json(ask!(gateway, permit, Command::Inspect(run) => Run)?))
}

/// List what has happened to a run
#[utoipa::path(
    get,
    path = "/runs/{run}/history",
    params(PageQuery),
    responses((status = 200, description = "Oldest first", body = Page<HistoryEntry>))
)]
async fn history(
    State(gateway): State<Arc<Gateway>>,
    Allowed(permit): Allowed<ReadRuns>,
    Path(run): Path<ExecutionId>,
    Paging { limit, after }: Paging<i64>,
) -> Result<Json<Page<HistoryEntry>>, ApiError> {
    let command = Command::Follow { run, after: after.unwrap_or(0), limit };
    let news = ask!(gateway, permit, command => News)?;
    Ok(Json(Page::of(news.entries, news.has_more, |last| last.sequence)?))
}

/// Say whether a run can go on, and if not, why
#[utoipa::path(
    get,
    path = "/runs/{run}/diagnosis",
    responses((status = 200, description = "The causes", body = Diagnosis))
)]
async fn diagnose(
    State(gateway): State<Arc<Gateway>>,
    Allowed(permit): Allowed<ReadRuns>,
    Path(run): Path<ExecutionId>,
) -> Result<Json<Diagnosis>, ApiError> {
    Ok(Json(ask!(gateway, permit, Command::Diagnose(run) => Diagnosis)?))
}
