//! `/api/v1/grants`, and the keys that sign their access tokens.

use axum::{Json, http::StatusCode};
use clew_identity::action::{Administer, ReadMembers};
use clew_protocol::{Scope, Timestamp, TokenId, UserId};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{
    Allowed, ApiError, AsOperator, Page, PageQuery, Paging, Path, Payload, error::Answered,
};

serve!(list, revoke, rotate_signing_keys);

/// An application that a member has connected by OAuth.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct Grant {
    id: TokenId,
    user_id: UserId,
    client_id: String,
    client_name: String,
    scopes: Vec<Scope>,
    created_at: Timestamp,
    refreshed_at: Option<Timestamp>,
}

/// List the connected applications of all members, newest first
#[utoipa::path(
    get,
    path = "/grants",
    params(PageQuery),
    responses((status = 200, description = "A page of them", body = Page<Grant>))
)]
async fn list(
    Allowed(gateway, permit): Allowed<ReadMembers>,
    Paging { limit, after }: Paging<TokenId>,
) -> Answered<Page<Grant>> {
    let rows = gateway.accounts.grants(&permit, None, after, limit + 1).await?;
    let grants = rows.into_iter().map(|row| Grant {
        id: row.id,
        user_id: row.user,
        client_id: row.client_id,
        client_name: row.client_name,
        scopes: row.scopes,
        created_at: row.created_at,
        refreshed_at: row.refreshed_at,
    });
    Ok(Json(Page::cut(grants.collect(), limit, |grant| grant.id)?))
}

/// Disconnect an application
#[utoipa::path(
    delete,
    path = "/grants/{id}",
    responses((status = 204, description = "Its access and refresh tokens are revoked"))
)]
async fn revoke(
    Allowed(gateway, permit): Allowed<Administer>,
    Path(id): Path<String>,
) -> Result<StatusCode, ApiError> {
    gateway.accounts.revoke_grant(&permit, &id).await?;
    Ok(StatusCode::NO_CONTENT)
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Rotation {
    /// Also refuse the access tokens that the old keys signed. Clients then refresh.
    #[serde(default)]
    revoke: bool,
}

#[derive(Serialize, ToSchema)]
struct Rotated {
    retired: u64,
}

/// Have every gateway sign access tokens with a new key (operator)
#[utoipa::path(
    post,
    path = "/signing-keys/rotate",
    request_body = Rotation,
    responses((status = 200, description = "How many keys were retired", body = Rotated))
)]
async fn rotate_signing_keys(
    AsOperator(gateway, operator): AsOperator,
    Payload(Rotation { revoke }): Payload<Rotation>,
) -> Answered<Rotated> {
    Ok(Json(Rotated { retired: gateway.oauth.rotate_signing_keys(&operator, revoke).await? }))
}
