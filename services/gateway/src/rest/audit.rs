//! `/api/v1/audit`, and the same of any tenant for the operator.

use std::sync::Arc;

use axum::{
    Json,
    extract::{FromRequestParts, State},
    http::request::Parts,
    response::Response,
};
use clew_audit::{Filter, Format, Listed, Reader, Record};
use clew_chain::Checkpoint;
use clew_identity::action::ReadAudit;
use clew_protocol::SortOrder;
use clew_store::AuditKey;
use serde::Deserialize;
use utoipa::IntoParams;

use super::{
    Allowed, ApiError, AsOperator, Page, PageQuery, Paging, Path, Query,
    download::{JSON_LINES, download},
    error::Answered,
};
use crate::Gateway;

serve!(list, export, checkpoint, list_of_tenant, export_of_tenant, checkpoint_of_tenant);

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct OrderQuery {
    /// `desc`, the default, lists the newest first.
    #[param(inline)]
    order: Option<SortOrder>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct FormatQuery {
    /// `jsonl` by default.
    #[param(inline)]
    format: Option<Format>,
}

/// The operator, at the history of the tenant in the path.
struct OfTenant(Reader);

impl FromRequestParts<Arc<Gateway>> for OfTenant {
    type Rejection = ApiError;

    async fn from_request_parts(
        parts: &mut Parts,
        gateway: &Arc<Gateway>,
    ) -> Result<Self, ApiError> {
        let AsOperator(_, operator) = AsOperator::from_request_parts(parts, gateway).await?;
        let Path(name) = Path::<String>::from_request_parts(parts, gateway).await?;
        Ok(Self(Reader::operator(&operator, gateway.accounts.find_whole(&operator, &name).await?)))
    }
}

/// List the audit history
///
/// A page may be short or empty before the last, since one call searches only so far.
#[utoipa::path(
    get,
    path = "/audit",
    params(Filter, OrderQuery, PageQuery),
    responses((status = 200, description = "Records", body = Page<Record>))
)]
async fn list(
    Allowed(gateway, permit): Allowed<ReadAudit>,
    filter: Query<Filter>,
    order: Query<OrderQuery>,
    paging: Paging<AuditKey>,
) -> Answered<Page<Record>> {
    list_of_tenant(State(gateway), OfTenant(Reader::member(&permit)), filter, order, paging).await
}

/// List a tenant's audit history (operator)
#[utoipa::path(
    get,
    path = "/tenants/{tenant}/audit",
    params(Filter, OrderQuery, PageQuery),
    responses((status = 200, description = "Records", body = Page<Record>))
)]
async fn list_of_tenant(
    State(gateway): State<Arc<Gateway>>,
    OfTenant(reader): OfTenant,
    Query(filter): Query<Filter>,
    Query(OrderQuery { order }): Query<OrderQuery>,
    Paging { limit, after }: Paging<AuditKey>,
) -> Answered<Page<Record>> {
    let Listed { records, next } =
        gateway.audit.list(reader, &filter, order.unwrap_or_default(), after, limit).await?;
    Ok(Json(Page::new(records, next)?))
}

/// Export the audit history
///
/// As JSON Lines and with no filter, it comes with its seals, for `clew audit verify`.
#[utoipa::path(
    get,
    path = "/audit/export",
    params(Filter, FormatQuery),
    responses((
        status = 200,
        description = "Records, oldest first",
        content((String = "application/x-ndjson"), (String = "text/csv"))
    ))
)]
async fn export(
    Allowed(gateway, permit): Allowed<ReadAudit>,
    filter: Query<Filter>,
    format: Query<FormatQuery>,
) -> Result<Response, ApiError> {
    export_of_tenant(State(gateway), OfTenant(Reader::member(&permit)), filter, format).await
}

/// Export a tenant's audit history (operator)
#[utoipa::path(
    get,
    path = "/tenants/{tenant}/audit/export",
    params(Filter, FormatQuery),
    responses((
        status = 200,
        description = "Records, oldest first",
        content((String = "application/x-ndjson"), (String = "text/csv"))
    ))
)]
async fn export_of_tenant(
    State(gateway): State<Arc<Gateway>>,
    OfTenant(reader): OfTenant,
    Query(filter): Query<Filter>,
    Query(FormatQuery { format }): Query<FormatQuery>,
) -> Result<Response, ApiError> {
    let format = format.unwrap_or_default();
    let pieces = gateway.audit.export(reader, &filter, format).await?;
    Ok(match format {
        Format::Jsonl => download("audit.jsonl", JSON_LINES, pieces),
        Format::Csv => download("audit.csv", "text/csv; charset=utf-8", pieces),
    })
}

/// Get a signed checkpoint of the audit history
#[utoipa::path(
    get,
    path = "/audit/checkpoint",
    responses((status = 200, description = "The newest seal, and its key", body = Checkpoint))
)]
async fn checkpoint(Allowed(gateway, permit): Allowed<ReadAudit>) -> Answered<Checkpoint> {
    checkpoint_of_tenant(State(gateway), OfTenant(Reader::member(&permit))).await
}

/// Get a signed checkpoint of a tenant's audit history (operator)
#[utoipa::path(
    get,
    path = "/tenants/{tenant}/audit/checkpoint",
    responses((status = 200, description = "The newest seal, and its key", body = Checkpoint))
)]
async fn checkpoint_of_tenant(
    State(gateway): State<Arc<Gateway>>,
    OfTenant(reader): OfTenant,
) -> Answered<Checkpoint> {
    Ok(Json(gateway.audit.checkpoint(reader).await?))
}
