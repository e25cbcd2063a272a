//! `/api/v1/tokens`

use axum::{Json, http::StatusCode, response::Response};
use clew_identity::{
    IssuedToken, TokenRequest,
    action::{Administer, ManageMembers, ReadMembers},
};
use clew_protocol::{Scope, Timestamp, TokenId, UserId};
use serde::Serialize;
use utoipa::ToSchema;

use super::{Allowed, ApiError, Page, PageQuery, Paging, Path, Payload, created, error::Answered};

serve!(list | create, revoke, create_for_service);

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct CreatedToken {
    id: TokenId,
    /// Shown only here.
    token: String,
    scopes: Vec<Scope>,
    expires_at: Option<Timestamp>,
}

impl From<IssuedToken> for CreatedToken {
    fn from(IssuedToken { id, secret, scopes, expires_at }: IssuedToken) -> Self {
        Self { id, token: secret.expose().into(), scopes, expires_at }
    }
}

/// Make an API token for the caller
#[utoipa::path(
    post,
    path = "/tokens",
    request_body = TokenRequest,
    responses((status = 201, description = "The token", body = CreatedToken))
)]
async fn create(
    Allowed(gateway, permit): Allowed<Administer>,
    Payload(request): Payload<TokenRequest>,
) -> Result<Response, ApiError> {
    Ok(created(CreatedToken::from(gateway.identity.issue_token(&permit, request).await?)))
}

/// Make an API token for a service account
#[utoipa::path(
    post,
    path = "/service-accounts/{account}/tokens",
    request_body = TokenRequest,
    responses((status = 201, description = "The token", body = CreatedToken))
)]
async fn create_for_service(
    Allowed(gateway, permit): Allowed<ManageMembers>,
    Path(account): Path<String>,
    Payload(request): Payload<TokenRequest>,
) -> Result<Response, ApiError> {
    let token = gateway.identity.issue_service_token(&permit, &account, request).await?;
    Ok(created(CreatedToken::from(token)))
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct Token {
    id: TokenId,
    user_id: UserId,
    name: String,
    scopes: Vec<Scope>,
    agent: Option<String>,
    /// Its first characters, if they were kept.
    prefix: Option<String>,
    created_at: Timestamp,
    /// To the minute.
    last_used_at: Option<Timestamp>,
    expires_at: Option<Timestamp>,
}

/// List the live API tokens of all members, newest first
#[utoipa::path(
    get,
    path = "/tokens",
    params(PageQuery),
    responses((status = 200, description = "A page of them", body = Page<Token>))
)]
async fn list(
    Allowed(gateway, permit): Allowed<ReadMembers>,
    Paging { limit, after }: Paging<TokenId>,
) -> Answered<Page<Token>> {
    let rows = gateway.accounts.tokens(&permit, None, after, limit + 1).await?;
    let tokens = rows.into_iter().map(|row| Token {
        id: row.id,
        user_id: row.user,
        name: row.name,
        scopes: row.scopes,
        agent: row.agent,
        prefix: row.prefix,
        created_at: row.created_at,
        last_used_at: row.last_used_at,
        expires_at: row.expires_at,
    });
    Ok(Json(Page::cut(tokens.collect(), limit, |token| token.id)?))
}

/// Revoke an API token
#[utoipa::path(
    delete,
    path = "/tokens/{id}",
    responses((status = 204, description = "It is revoked"))
)]
async fn revoke(
    Allowed(gateway, permit): Allowed<Administer>,
    Path(id): Path<String>,
) -> Result<StatusCode, ApiError> {
    gateway.identity.revoke_token(&permit, &id).await?;
    Ok(StatusCode::NO_CONTENT)
}
