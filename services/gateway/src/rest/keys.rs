//! `/api/v1/encryption-keys`

use axum::Json;
use clew_delivery::KeyUse;
use serde::Serialize;
use utoipa::ToSchema;

use super::{AsOperator, error::Answered};

serve!(list);

#[derive(Serialize, ToSchema)]
struct KeyList {
    keys: Vec<KeyUse>,
}

/// Count the secrets under each encryption key (operator)
#[utoipa::path(
    get,
    path = "/encryption-keys",
    responses((status = 200, description = "The keys", body = KeyList))
)]
async fn list(AsOperator(gateway, operator): AsOperator) -> Answered<KeyList> {
    Ok(Json(KeyList { keys: gateway.accounts.key_use(&operator).await? }))
}
