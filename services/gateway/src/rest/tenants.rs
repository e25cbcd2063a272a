//! `/api/v1/tenants`

use axum::response::Response;
use clew_accounts::invitation_url;
use clew_identity::NewTenant;
use clew_protocol::TenantId;
use serde::Serialize;
use utoipa::ToSchema;

use super::{ApiError, AsOperator, Payload, created};

serve!(create);

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct CreatedTenant {
    id: TenantId,
    /// The owner's, with every scope.
    token: String,
    /// Given if no password was set. A person who is known already gets none but their own.
    #[serde(skip_serializing_if = "Option::is_none")]
    invite_url: Option<String>,
}

/// Create a tenant and its owner (operator)
#[utoipa::path(
    post,
    path = "/tenants",
    request_body = NewTenant,
    responses((status = 201, description = "The tenant", body = CreatedTenant))
)]
async fn create(
    AsOperator(gateway, operator): AsOperator,
    Payload(new): Payload<NewTenant>,
) -> Result<Response, ApiError> {
    let tenant = gateway.identity.create_tenant(&operator, new).await?;
    let link = |secret| invitation_url(&gateway.public_url, &secret);
    Ok(created(CreatedTenant {
        id: tenant.id,
        token: tenant.token.expose().into(),
        invite_url: tenant.invitation.map(link),
    }))
}
