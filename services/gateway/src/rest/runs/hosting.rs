//! A run's claims and its spend.

use axum::Json;
use clew_protocol::{
    ClaimId, ExecutionId, GetHosting, GetOutput, Hosting, Output, ReportUsage, TokenUsage, Unpark,
};

use crate::rest::{Asker, Key, KeyHeader, Path, Payload, error::Answered};

serve!(hosting, output, report_usage, unpark);

/// Get a run's claims, what it waits for, and what it has spent
#[utoipa::path(
    get,
    path = "/runs/{run}/claims",
    responses((status = 200, description = "As it is now", body = Hosting))
)]
async fn hosting(asker: Asker<GetHosting>, Path(run): Path<ExecutionId>) -> Answered<Box<Hosting>> {
    Ok(Json(asker.ask(run, GetHosting).await?))
}

/// Get what a claim's agent has printed
#[utoipa::path(
    get,
    path = "/runs/{run}/claims/{claim}/output",
    responses((status = 200, description = "The last 256 KiB", body = Output))
)]
async fn output(
    asker: Asker<GetOutput>,
    Path((run, claim)): Path<(ExecutionId, ClaimId)>,
) -> Answered<Output> {
    Ok(Json(asker.ask(run, GetOutput(claim)).await?))
}

/// Record what a model has used since the last report
///
/// It becomes a history entry of the kind `usage`, and counts against the run's `spendLimit`. Without
/// an `Idempotency-Key`, each call counts.
#[utoipa::path(
    post,
    path = "/runs/{run}/usage",
    params(KeyHeader),
    request_body = TokenUsage,
    responses((status = 200, description = "As it is recorded", body = TokenUsage))
)]
async fn report_usage(
    asker: Asker<ReportUsage>,
    Path(run): Path<ExecutionId>,
    Key(key): Key,
    Payload(usage): Payload<TokenUsage>,
) -> Answered<TokenUsage> {
    let key = key.map(|key| key.id_for(asker.actor()));
    Ok(Json(asker.ask(run, ReportUsage { usage, key }).await?))
}

/// Let a parked run go on, or change its spend limit
#[utoipa::path(
    post,
    path = "/runs/{run}/resume",
    request_body = Unpark,
    responses((status = 200, description = "It is not parked", body = Hosting))
)]
async fn unpark(
    asker: Asker<Unpark>,
    Path(run): Path<ExecutionId>,
    Payload(change): Payload<Unpark>,
) -> Answered<Box<Hosting>> {
    Ok(Json(asker.ask(run, change).await?))
}
