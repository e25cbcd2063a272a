//! What the operator does with tenants that exist.

use axum::{Json, http::StatusCode, response::Response};
use clew_accounts::{Erasure, Period, QuotaChanges, Tenant, TenantQuotas, Usage};
use clew_protocol::TenantId;

use super::{
    ApiError, AsOperator, Page, PageQuery, Paging, Path, Payload, Query,
    download::{JSON_LINES, download},
    error::Answered,
};

serve!(list, show | erase, suspend, resume, quotas | change_quotas, usage, export, erasures);

/// List tenants by slug (operator)
#[utoipa::path(
    get,
    path = "/tenants",
    params(PageQuery),
    responses((status = 200, description = "Tenants", body = Page<Tenant>))
)]
async fn list(
    AsOperator(gateway, operator): AsOperator,
    Paging { limit, after }: Paging<String>,
) -> Answered<Page<Tenant>> {
    let tenants = gateway.accounts.list(&operator, &after.unwrap_or_default(), limit + 1).await?;
    Ok(Json(Page::cut(tenants, limit, |last| last.slug.clone())?))
}

/// Get a tenant, by id or slug (operator)
#[utoipa::path(
    get,
    path = "/tenants/{tenant}",
    responses((status = 200, description = "The tenant", body = Tenant))
)]
async fn show(
    AsOperator(gateway, operator): AsOperator,
    Path(tenant): Path<String>,
) -> Answered<Tenant> {
    Ok(Json(gateway.accounts.show(&operator, &tenant).await?))
}

/// Stop a tenant's calls and deliveries (operator)
#[utoipa::path(
    post,
    path = "/tenants/{tenant}/suspend",
    responses((status = 200, description = "The tenant", body = Tenant))
)]
async fn suspend(
    AsOperator(gateway, operator): AsOperator,
    Path(tenant): Path<String>,
) -> Answered<Tenant> {
    Ok(Json(gateway.accounts.set_suspended(&operator, &tenant, true).await?))
}

/// End a tenant's suspension (operator)
#[utoipa::path(
    post,
    path = "/tenants/{tenant}/resume",
    responses((status = 200, description = "The tenant", body = Tenant))
)]
async fn resume(
    AsOperator(gateway, operator): AsOperator,
    Path(tenant): Path<String>,
) -> Answered<Tenant> {
    Ok(Json(gateway.accounts.set_suspended(&operator, &tenant, false).await?))
}

/// Get a tenant's quotas (operator)
#[utoipa::path(
    get,
    path = "/tenants/{tenant}/quotas",
    responses((status = 200, description = "The quotas", body = TenantQuotas))
)]
async fn quotas(
    AsOperator(gateway, operator): AsOperator,
    Path(tenant): Path<String>,
) -> Answered<TenantQuotas> {
    Ok(Json(gateway.accounts.quotas(&operator, &tenant).await?))
}

/// Change some of a tenant's quotas (operator)
#[utoipa::path(
    patch,
    path = "/tenants/{tenant}/quotas",
    request_body = QuotaChanges,
    responses((status = 200, description = "The quotas", body = TenantQuotas))
)]
async fn change_quotas(
    AsOperator(gateway, operator): AsOperator,
    Path(tenant): Path<String>,
    Payload(changes): Payload<QuotaChanges>,
) -> Answered<TenantQuotas> {
    Ok(Json(gateway.accounts.change_quotas(&operator, &tenant, changes).await?))
}

/// Get a tenant's usage by day (operator)
#[utoipa::path(
    get,
    path = "/tenants/{tenant}/usage",
    params(Period),
    responses((status = 200, description = "Runs, steps and stored bytes", body = Usage))
)]
async fn usage(
    AsOperator(gateway, operator): AsOperator,
    Path(tenant): Path<String>,
    Query(period): Query<Period>,
) -> Answered<Usage> {
    Ok(Json(gateway.accounts.usage(&operator, &tenant, &period).await?))
}

/// Export all of a tenant's data but its secrets (operator)
#[utoipa::path(
    get,
    path = "/tenants/{tenant}/export",
    responses((status = 200, description = "A line for each row", content((String = "application/x-ndjson"))))
)]
async fn export(
    AsOperator(gateway, operator): AsOperator,
    Path(tenant): Path<String>,
) -> Result<Response, ApiError> {
    Ok(download("tenant.jsonl", JSON_LINES, gateway.accounts.export(&operator, &tenant).await?))
}

/// Erase a suspended tenant for good (operator)
#[utoipa::path(
    delete,
    path = "/tenants/{tenant}",
    responses((status = 202, description = "A worker will erase it", body = Tenant))
)]
async fn erase(
    AsOperator(gateway, operator): AsOperator,
    Path(tenant): Path<String>,
) -> Result<(StatusCode, Json<Tenant>), ApiError> {
    Ok((StatusCode::ACCEPTED, Json(gateway.accounts.erase(&operator, &tenant).await?)))
}

/// List the tenants that were erased (operator)
#[utoipa::path(
    get,
    path = "/erasures",
    params(PageQuery),
    responses((status = 200, description = "Erasures", body = Page<Erasure>))
)]
async fn erasures(
    AsOperator(gateway, operator): AsOperator,
    Paging { limit, after }: Paging<TenantId>,
) -> Answered<Page<Erasure>> {
    let erasures = gateway.accounts.erasures(&operator, after, limit + 1).await?;
    Ok(Json(Page::cut(erasures, limit, |last| last.id)?))
}
