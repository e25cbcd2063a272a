//! `/api/v1/tenants/{tenant}/members`: what the operator can do in a tenant's place.

use axum::{Json, http::StatusCode, response::Response};
use clew_accounts::Change;
use clew_protocol::Role;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{
    ApiError, AsOperator, Page, PageQuery, Paging, Path, Payload, Query, created,
    error::Answered,
    members::{Heir, Member},
};

serve!(list, invite, remove, set_role, block, unblock, reset_link);

/// List a tenant's members (operator)
#[utoipa::path(
    get,
    path = "/tenants/{tenant}/members",
    params(PageQuery),
    responses((status = 200, description = "A page of them", body = Page<Member>))
)]
async fn list(
    AsOperator(gateway, operator): AsOperator,
    Path(tenant): Path<String>,
    paging: Paging<String>,
) -> Answered<Page<Member>> {
    let permit = gateway.identity.permit_operator(&operator, &tenant).await?;
    gateway.page_of_members(&permit, paging).await
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewInvitation {
    email: String,
    /// `member` unless given.
    role: Option<Role>,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct Invitation {
    member: Member,
    /// It works once, for 7 days.
    invite_url: String,
    /// Whether the link was also sent to the address.
    mailed: bool,
}

/// Invite a person, or replace their invitation (operator)
#[utoipa::path(
    post,
    path = "/tenants/{tenant}/invitations",
    request_body = NewInvitation,
    responses((status = 201, description = "The invitation", body = Invitation))
)]
async fn invite(
    AsOperator(gateway, operator): AsOperator,
    Path(tenant): Path<String>,
    Payload(new): Payload<NewInvitation>,
) -> Result<Response, ApiError> {
    let permit = gateway.identity.permit_operator(&operator, &tenant).await?;
    let made =
        gateway.accounts.invite(&permit, &new.email, new.role.unwrap_or(Role::Member)).await?;
    Ok(created(Invitation {
        member: made.member.into(),
        invite_url: made.url,
        mailed: made.is_mailed,
    }))
}

/// Remove a member (operator)
#[utoipa::path(
    delete,
    path = "/tenants/{tenant}/members/{member}",
    params(Heir),
    responses((status = 204, description = "They are removed"))
)]
async fn remove(
    AsOperator(gateway, operator): AsOperator,
    Path((tenant, member)): Path<(String, String)>,
    Query(Heir { heir }): Query<Heir>,
) -> Result<StatusCode, ApiError> {
    let permit = gateway.identity.permit_operator(&operator, &tenant).await?;
    gateway.accounts.change_member(&member, Change::Remove(&permit, heir.as_deref())).await?;
    Ok(StatusCode::NO_CONTENT)
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewRole {
    role: Role,
}

/// Change a member's role (operator)
#[utoipa::path(
    put,
    path = "/tenants/{tenant}/members/{member}/role",
    request_body = NewRole,
    responses((status = 200, description = "The member", body = Member))
)]
async fn set_role(
    AsOperator(gateway, operator): AsOperator,
    Path((tenant, member)): Path<(String, String)>,
    Payload(NewRole { role }): Payload<NewRole>,
) -> Answered<Member> {
    let permit = gateway.identity.permit_operator(&operator, &tenant).await?;
    Ok(Json(gateway.accounts.change_member(&member, Change::Role(&permit, role)).await?.into()))
}

/// Block a member (operator)
#[utoipa::path(
    post,
    path = "/tenants/{tenant}/members/{member}/block",
    responses((status = 200, description = "The member", body = Member))
)]
async fn block(
    AsOperator(gateway, operator): AsOperator,
    Path((tenant, member)): Path<(String, String)>,
) -> Answered<Member> {
    let permit = gateway.identity.permit_operator(&operator, &tenant).await?;
    Ok(Json(gateway.accounts.change_member(&member, Change::Block(&permit)).await?.into()))
}

/// Unblock a member (operator)
#[utoipa::path(
    post,
    path = "/tenants/{tenant}/members/{member}/unblock",
    responses((status = 200, description = "The member", body = Member))
)]
async fn unblock(
    AsOperator(gateway, operator): AsOperator,
    Path((tenant, member)): Path<(String, String)>,
) -> Answered<Member> {
    let permit = gateway.identity.permit_operator(&operator, &tenant).await?;
    Ok(Json(gateway.accounts.change_member(&member, Change::Unblock(&permit)).await?.into()))
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct ResetLink {
    /// It works once, for a day.
    reset_url: String,
}

/// Make a link that sets a person's password in this tenant (operator)
#[utoipa::path(
    post,
    path = "/tenants/{tenant}/members/{member}/reset-link",
    responses((status = 201, description = "The link", body = ResetLink))
)]
async fn reset_link(
    AsOperator(gateway, operator): AsOperator,
    Path((tenant, member)): Path<(String, String)>,
) -> Result<Response, ApiError> {
    let permit = gateway.identity.permit_operator(&operator, &tenant).await?;
    Ok(created(ResetLink { reset_url: gateway.accounts.reset_link(&permit, &member).await? }))
}
