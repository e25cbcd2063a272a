//! `/api/v1/settings`

use axum::{Json, http::StatusCode};
use clew_identity::action::ReadSettings;
use clew_library::SettingFilter;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use utoipa::{IntoParams, ToSchema};

use super::{Allowed, ApiError, Authenticated, LARGE_BODY, Path, Payload, Query, error::Answered};

serve!(list, set | reset);

#[derive(Deserialize, IntoParams)]
struct Filter {
    /// Only this one.
    key: Option<String>,
    /// Only those whose key begins with this and a dot.
    category: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct SettingValues {
    /// From key to value. A secret reads `[encrypted]`.
    #[schema(value_type = Object)]
    settings: Map<String, Value>,
}

/// Get the settings of the caller and their tenant
#[utoipa::path(
    get,
    path = "/settings",
    params(Filter),
    responses((status = 200, description = "Their values", body = SettingValues))
)]
async fn list(
    Allowed(gateway, permit): Allowed<ReadSettings>,
    Query(Filter { key, category }): Query<Filter>,
) -> Answered<SettingValues> {
    let settings = gateway.library.settings(&permit, &SettingFilter { key, category }).await?;
    Ok(Json(SettingValues { settings }))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewSetting {
    value: Value,
}

/// Change a setting
#[utoipa::path(
    put,
    path = "/settings/{key}",
    request_body = NewSetting,
    responses((status = 204, description = "It is changed"))
)]
async fn set(
    Authenticated(gateway, caller): Authenticated,
    Path(key): Path<String>,
    Payload(NewSetting { value }): Payload<NewSetting, LARGE_BODY>,
) -> Result<StatusCode, ApiError> {
    let changed = gateway.library.change_setting(&caller, &key, value).await;
    changed.map(|()| StatusCode::NO_CONTENT).map_err(|problem| ApiError::denied(&gateway, problem))
}

/// Put a setting back to its default
#[utoipa::path(
    delete,
    path = "/settings/{key}",
    responses((status = 204, description = "It is as if it had never been set"))
)]
async fn reset(
    Authenticated(gateway, caller): Authenticated,
    Path(key): Path<String>,
) -> Result<StatusCode, ApiError> {
    let reset = gateway.library.reset_setting(&caller, &key).await;
    reset.map(|()| StatusCode::NO_CONTENT).map_err(|problem| ApiError::denied(&gateway, problem))
}
