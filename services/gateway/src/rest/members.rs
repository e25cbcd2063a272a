//! `/api/v1/members` and `/api/v1/service-accounts`. What would let a person in is not here: it
//! takes a sign-in to the console, or the operator.

use axum::{Json, http::StatusCode};
use clew_accounts::{Change, MemberRow, MemberStatus};
use clew_identity::{
    Permit,
    action::{ManageMembers, ReadMembers},
};
use clew_protocol::{Role, Timestamp, UserId};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::{Allowed, ApiError, Page, PageQuery, Paging, Path, Payload, Query, error::Answered};
use crate::Gateway;

serve!(list, get | remove, block, create_service_account);

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Member {
    id: UserId,
    handle: String,
    name: String,
    /// Null for a service account.
    email: Option<String>,
    role: Role,
    status: MemberStatus,
    created_at: Timestamp,
}

impl From<MemberRow> for Member {
    fn from(MemberRow { id, email, name, handle, role, status, created_at }: MemberRow) -> Self {
        Self { id, handle, name, email, role, status, created_at }
    }
}

impl Gateway {
    pub(super) async fn page_of_members(
        &self,
        by: &Permit<ReadMembers>,
        Paging { limit, after }: Paging<String>,
    ) -> Answered<Page<Member>> {
        let rows = self.accounts.members(by, &after.unwrap_or_default(), limit + 1).await?;
        let members = rows.into_iter().map(Member::from).collect();
        Ok(Json(Page::cut(members, limit, |member| member.handle.clone())?))
    }
}

/// List people and service accounts, by handle
#[utoipa::path(
    get,
    path = "/members",
    params(PageQuery),
    responses((status = 200, description = "A page of them", body = Page<Member>))
)]
async fn list(
    Allowed(gateway, permit): Allowed<ReadMembers>,
    paging: Paging<String>,
) -> Answered<Page<Member>> {
    gateway.page_of_members(&permit, paging).await
}

/// Read a member, by id or handle
#[utoipa::path(
    get,
    path = "/members/{member}",
    responses((status = 200, description = "The member", body = Member))
)]
async fn get(
    Allowed(gateway, permit): Allowed<ReadMembers>,
    Path(member): Path<String>,
) -> Answered<Member> {
    Ok(Json(gateway.accounts.member(&permit, &member).await?.into()))
}

#[derive(Deserialize, IntoParams)]
pub(super) struct Heir {
    /// The id or handle of the member who gets their workflows and playbooks. By default, the person
    /// who removes them, else the oldest owner.
    pub(super) heir: Option<String>,
}

/// Remove a member, and revoke their credentials
#[utoipa::path(
    delete,
    path = "/members/{member}",
    params(Heir),
    responses((status = 204, description = "They are removed. Their runs and workflows go on."))
)]
async fn remove(
    Allowed(gateway, permit): Allowed<ManageMembers>,
    Path(member): Path<String>,
    Query(Heir { heir }): Query<Heir>,
) -> Result<StatusCode, ApiError> {
    gateway.accounts.change_member(&member, Change::Remove(&permit, heir.as_deref())).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Stop a member's credentials until they are unblocked in the console
#[utoipa::path(
    post,
    path = "/members/{member}/block",
    responses((status = 200, description = "The member", body = Member))
)]
async fn block(
    Allowed(gateway, permit): Allowed<ManageMembers>,
    Path(member): Path<String>,
) -> Answered<Member> {
    Ok(Json(gateway.accounts.change_member(&member, Change::Block(&permit)).await?.into()))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewServiceAccount {
    name: String,
    /// `member` unless given. It cannot be `owner`.
    role: Option<Role>,
}

/// Add a service account, whose tokens outlast whoever made them
#[utoipa::path(
    post,
    path = "/service-accounts",
    request_body = NewServiceAccount,
    responses((status = 201, description = "The account, which is a member", body = Member))
)]
async fn create_service_account(
    Allowed(gateway, permit): Allowed<ManageMembers>,
    Payload(new): Payload<NewServiceAccount>,
) -> Result<(StatusCode, Json<Member>), ApiError> {
    let role = new.role.unwrap_or(Role::Member);
    let account = gateway.accounts.create_service_account(&permit, &new.name, role).await?;
    Ok((StatusCode::CREATED, Json(account.into())))
}
