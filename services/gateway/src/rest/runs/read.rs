//! Listing and reading runs.

use axum::Json;
use clew_identity::action::ReadRuns;
use clew_insight::{LineFilter, Seen};
use clew_protocol::{
    Concern, Diagnose, Diagnosis, DisplayStatus, ExecutionId, Follow, HistoryEntry, Inspect,
    ListRuns, RunDetail, RunInNeed, RunSort, RunSummary, SortOrder, StatusFilter,
};
use serde::Deserialize;
use utoipa::IntoParams;

use crate::rest::{
    Allowed, ApiError, Asker, Authenticated, Page, PageQuery, Paging, Path, Query, error::Answered,
};

serve!(list, in_need, get, history, diagnose);

#[derive(Deserialize, IntoParams)]
struct Filter {
    #[param(inline)]
    status: Option<StatusFilter>,
    /// Only the children of this run.
    parent: Option<ExecutionId>,
    /// A UUID, a slug or `handle/slug`.
    workflow: Option<String>,
    /// Text in the run's note or title, in any case.
    search: Option<String>,
    /// Other people's too. It takes an administrator or an auditor, with the `admin` scope.
    #[serde(default)]
    everybody: bool,
}

/// List the caller's runs, or everybody's
#[utoipa::path(
    get,
    path = "/runs",
    params(Filter, PageQuery),
    responses((status = 200, description = "Newest first", body = Page<RunSummary>))
)]
async fn list(
    Allowed(gateway, permit): Allowed<ReadRuns>,
    Authenticated(_gateway, caller): Authenticated,
    Query(Filter { status, parent, workflow, search, everybody }): Query<Filter>,
    paging: Paging<ExecutionId>,
) -> Answered<Page<RunSummary>> {
    let query = ListRuns {
        everybody,
        statuses: status.map_or(&DisplayStatus::ALL[..], StatusFilter::statuses).into(),
        parent,
        workflow,
        search,
        sort: RunSort::default(),
        order: SortOrder::default(),
        page: paging.first_rows(),
        before: Some(paging.after.unwrap_or(ExecutionId::LAST)),
    };
    let oversight = everybody.then(|| caller.permit()).transpose();
    let list = match oversight.map_err(|problem| ApiError::denied(&gateway, problem))? {
        Some(oversight) => gateway.runs.list_everybodys(permit, oversight, query).await?,
        None => gateway.runs.list(permit, query).await?,
    };
    Ok(Json(Page::of(list.executions, list.page.has_more, |last| last.execution_id)?))
}

/// Get a run, with its variables
#[utoipa::path(
    get,
    path = "/runs/{run}",
    responses((status = 200, description = "The run", body = RunDetail))
)]
async fn get(asker: Asker<Inspect>, Path(run): Path<ExecutionId>) -> Answered<Box<RunDetail>> {
    Ok(Json(asker.ask(run, Inspect).await?))
}

/// List what has happened to a run
#[utoipa::path(
    get,
    path = "/runs/{run}/history",
    params(PageQuery),
    responses((status = 200, description = "Oldest first", body = Page<HistoryEntry>))
)]
async fn history(
    asker: Asker<Follow>,
    Path(run): Path<ExecutionId>,
    Paging { limit, after }: Paging<i64>,
) -> Answered<Page<HistoryEntry>> {
    let news = asker.ask(run, Follow { after: after.unwrap_or(0), limit }).await?;
    Ok(Json(Page::of(news.entries, news.has_more, |last| last.sequence)?))
}

/// Say whether a run can go on, and if not, why
#[utoipa::path(
    get,
    path = "/runs/{run}/diagnosis",
    responses((status = 200, description = "The causes", body = Diagnosis))
)]
async fn diagnose(asker: Asker<Diagnose>, Path(run): Path<ExecutionId>) -> Answered<Diagnosis> {
    Ok(Json(asker.ask(run, Diagnose).await?))
}

/// List the live runs that need somebody, and why
///
/// They are the caller's own, or everybody's for an administrator or an auditor with the `admin` scope.
#[utoipa::path(
    get,
    path = "/attention",
    params(PageQuery),
    responses((status = 200, description = "Newest first", body = Page<RunInNeed>))
)]
async fn in_need(
    Allowed(gateway, _): Allowed<ReadRuns>,
    Authenticated(_gateway, caller): Authenticated,
    Paging { limit, after }: Paging<ExecutionId>,
) -> Answered<Page<RunInNeed>> {
    let filter = LineFilter { concerns: Some(&Concern::ALL), after, ..LineFilter::default() };
    let runs = gateway.insight.runs(&caller, filter, limit + 1).await?;
    let runs = runs.iter().filter_map(Seen::in_need).collect();
    Ok(Json(Page::cut(runs, limit, |run| run.execution_id)?))
}
