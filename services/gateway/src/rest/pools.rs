//! `/api/v1/pools` and `/api/v1/usage`

use axum::{Json, http::StatusCode};
use clew_identity::action::{ManagePools, ReadPools};
use clew_protocol::{Pool, PoolSettings, SpendGroup, SpendQuery};

use super::{
    Allowed, ApiError, AsOperator, Authenticated, Path, Payload, Query, error::Answered,
    knowledge::All,
};

serve!(
    list,
    get | put | delete,
    usage,
    list_as_operator,
    get_as_operator | put_as_operator | delete_as_operator
);

const SETTINGS_BODY: usize = 64 * 1024;

/// List the pools
#[utoipa::path(
    get,
    path = "/pools",
    responses((status = 200, description = "By name", body = All<Pool>))
)]
async fn list(Allowed(gateway, permit): Allowed<ReadPools>) -> Answered<All<Pool>> {
    Ok(Json(All { items: gateway.dispatch.pools(&permit).await? }))
}

/// Get a pool, and how much work it has
#[utoipa::path(
    get,
    path = "/pools/{pool}",
    responses((status = 200, description = "As it is now", body = Pool))
)]
async fn get(
    Allowed(gateway, permit): Allowed<ReadPools>,
    Path(name): Path<String>,
) -> Answered<Pool> {
    Ok(Json(gateway.dispatch.pool(&permit, name.parse()?).await?))
}

/// Make a pool, or replace its settings
#[utoipa::path(
    put,
    path = "/pools/{pool}",
    request_body = PoolSettings,
    responses(
        (status = 200, description = "It is changed", body = Pool),
        (status = 201, description = "It is new", body = Pool),
    )
)]
async fn put(
    Allowed(gateway, permit): Allowed<ManagePools>,
    Path(name): Path<String>,
    Payload(settings): Payload<PoolSettings, SETTINGS_BODY>,
) -> Result<(StatusCode, Json<Pool>), ApiError> {
    let (pool, is_new) = gateway.dispatch.set_pool(&permit, name.parse()?, settings).await?;
    Ok((if is_new { StatusCode::CREATED } else { StatusCode::OK }, Json(pool)))
}

/// Delete a pool that has no live runs
#[utoipa::path(
    delete,
    path = "/pools/{pool}",
    responses((status = 204, description = "It is deleted"))
)]
async fn delete(
    Allowed(gateway, permit): Allowed<ManagePools>,
    Path(name): Path<String>,
) -> Result<StatusCode, ApiError> {
    gateway.dispatch.delete_pool(&permit, name.parse()?).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Add up what agents have spent
///
/// With the `admin` scope, an administrator or an auditor gets everybody's. Anybody else gets that
/// of their own runs and agents.
#[utoipa::path(
    get,
    path = "/usage",
    params(SpendQuery),
    responses((status = 200, description = "At most 1,000 groups", body = All<SpendGroup>))
)]
async fn usage(
    Authenticated(gateway, caller): Authenticated,
    Query(query): Query<SpendQuery>,
) -> Answered<All<SpendGroup>> {
    let items = gateway.dispatch.spend(&caller, query).await;
    Ok(Json(All { items: items.map_err(|problem| ApiError::denied(&gateway, problem))? }))
}

/// List a tenant's pools (operator)
#[utoipa::path(
    get,
    path = "/tenants/{tenant}/pools",
    responses((status = 200, description = "By name", body = All<Pool>))
)]
async fn list_as_operator(
    AsOperator(gateway, operator): AsOperator,
    Path(tenant): Path<String>,
) -> Answered<All<Pool>> {
    let permit = gateway.identity.permit_operator(&operator, &tenant).await?;
    list(Allowed(gateway, permit)).await
}

/// Get a tenant's pool (operator)
#[utoipa::path(
    get,
    path = "/tenants/{tenant}/pools/{pool}",
    responses((status = 200, description = "As it is now", body = Pool))
)]
async fn get_as_operator(
    AsOperator(gateway, operator): AsOperator,
    Path((tenant, name)): Path<(String, String)>,
) -> Answered<Pool> {
    let permit = gateway.identity.permit_operator(&operator, &tenant).await?;
    get(Allowed(gateway, permit), Path(name)).await
}

/// Make a tenant's pool, or replace its settings (operator)
#[utoipa::path(
    put,
    path = "/tenants/{tenant}/pools/{pool}",
    request_body = PoolSettings,
    responses(
        (status = 200, description = "It is changed", body = Pool),
        (status = 201, description = "It is new", body = Pool),
    )
)]
async fn put_as_operator(
    AsOperator(gateway, operator): AsOperator,
    Path((tenant, name)): Path<(String, String)>,
    settings: Payload<PoolSettings, SETTINGS_BODY>,
) -> Result<(StatusCode, Json<Pool>), ApiError> {
    let permit = gateway.identity.permit_operator(&operator, &tenant).await?;
    put(Allowed(gateway, permit), Path(name), settings).await
}

/// Delete a tenant's pool that has no live runs (operator)
#[utoipa::path(
    delete,
    path = "/tenants/{tenant}/pools/{pool}",
    responses((status = 204, description = "It is deleted"))
)]
async fn delete_as_operator(
    AsOperator(gateway, operator): AsOperator,
    Path((tenant, name)): Path<(String, String)>,
) -> Result<StatusCode, ApiError> {
    let permit = gateway.identity.permit_operator(&operator, &tenant).await?;
    delete(Allowed(gateway, permit), Path(name)).await
}
