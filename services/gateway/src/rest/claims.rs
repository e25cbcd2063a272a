//! The routes of a runner.

use axum::{
    Json,
    http::{HeaderMap, StatusCode},
    response::{IntoResponse, Response},
};
use clew_dispatch::Repeatable;
use clew_edge::auth;
use clew_identity::action::TakeWork;
use clew_protocol::{Claim, ClaimId, ClaimRequest, Heartbeat, OutputPiece};

use super::{
    Allowed, ApiError, Authenticated, Key, KeyHeader, Path, Payload, created, error::Answered,
};

serve!(claim, heartbeat, release, add_output);

/// Whether a path under `/api/v1` is one of these.
pub(super) fn is_runners(path: &str) -> bool {
    path.starts_with("/claims/") || (path.starts_with("/pools/") && path.ends_with("/claims"))
}

/// Claim the next run that waits in a pool
#[utoipa::path(
    post,
    path = "/pools/{pool}/claims",
    params(KeyHeader),
    request_body = ClaimRequest,
    responses(
        (status = 201, description = "The claim, and its step", body = Claim),
        (status = 204, description = "No work has come in time"),
    )
)]
async fn claim(
    _: Allowed<TakeWork>,
    Authenticated(gateway, caller): Authenticated,
    Path(pool): Path<String>,
    Key(key): Key,
    headers: HeaderMap,
    Payload(request): Payload<ClaimRequest>,
) -> Result<Response, ApiError> {
    let bearer = auth::bearer(&headers)?;
    let repeatable = key.map(|key| Repeatable { key, bearer });
    let claim =
        gateway.dispatch.claim(&caller, (pool.parse()?, request), repeatable, &gateway.stopping);
    Ok(claim.await?.map_or_else(|| StatusCode::NO_CONTENT.into_response(), created))
}

/// Renew a claim's lease
///
/// It is `CLAIM_LOST` once the claim has ended, unless it lingers.
#[utoipa::path(
    post,
    path = "/claims/{claim}/heartbeat",
    responses((status = 200, description = "Its new expiry", body = Heartbeat))
)]
async fn heartbeat(
    Allowed(gateway, permit): Allowed<TakeWork>,
    Path(claim): Path<ClaimId>,
) -> Answered<Heartbeat> {
    Ok(Json(gateway.dispatch.heartbeat(&permit, claim).await?))
}

/// Give up a claim
///
/// Its step is offered again at once.
#[utoipa::path(
    delete,
    path = "/claims/{claim}",
    responses((status = 204, description = "It has ended, now or before"))
)]
async fn release(
    Allowed(gateway, permit): Allowed<TakeWork>,
    Path(claim): Path<ClaimId>,
) -> Result<StatusCode, ApiError> {
    gateway.dispatch.release(&permit, claim).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Add to what a claim's agent has printed
///
/// Its secrets are taken out, and the last 256 KiB are kept.
#[utoipa::path(
    post,
    path = "/claims/{claim}/output",
    request_body = OutputPiece,
    responses((status = 204, description = "It is kept"))
)]
async fn add_output(
    Allowed(gateway, permit): Allowed<TakeWork>,
    Path(claim): Path<ClaimId>,
    // JSON may take six bytes for one.
    Payload(piece): Payload<OutputPiece, { 7 * OutputPiece::MAX_BYTES }>,
) -> Result<StatusCode, ApiError> {
    gateway.dispatch.add_output(&permit, claim, piece).await?;
    Ok(StatusCode::NO_CONTENT)
}
