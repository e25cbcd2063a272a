//! `/api/v1/triggers`

use axum::{Json, http::StatusCode};
use clew_identity::action::{ManageTriggers, ReadTriggers};
use clew_protocol::{
    Firing, FiringId, FiringOutcome, Trial, TrialEvent, Trigger, TriggerName, TriggerSettings,
};
use clew_triggers::FiringQuery;
use serde::Deserialize;
use serde_json::Value;
use utoipa::{
    IntoParams, PartialSchema, ToSchema,
    openapi::{RefOr, Schema, schema::AdditionalProperties},
};

use super::{
    Allowed, ApiError, LARGE_BODY, Page, PageQuery, Paging, Path, Payload, Query, SMALL_BODY,
    error::Answered,
};

serve!(list, get | put | delete, pause, firings, test);

const SETTINGS_BODY: usize = 64 * 1024;

/// A save refuses unknown fields. `TriggerSettings` cannot say so, since a `Trigger` extends it.
struct NewTriggerSettings;

impl PartialSchema for NewTriggerSettings {
    fn schema() -> RefOr<Schema> {
        let mut schema = TriggerSettings::schema();
        if let RefOr::T(Schema::Object(object)) = &mut schema {
            object.additional_properties = Some(AdditionalProperties::FreeForm(false).into());
        }
        schema
    }
}

impl ToSchema for NewTriggerSettings {}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Pausing {
    paused: bool,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct FiringFilter {
    #[param(inline)]
    outcome: Option<FiringOutcome>,
}

/// List the triggers
#[utoipa::path(
    get,
    path = "/triggers",
    params(PageQuery),
    responses((status = 200, description = "By name", body = Page<Trigger>))
)]
async fn list(
    Allowed(gateway, permit): Allowed<ReadTriggers>,
    Paging { limit, after }: Paging<TriggerName>,
) -> Answered<Page<Trigger>> {
    let triggers = gateway.triggers.list(&permit, after.as_ref(), false, limit + 1).await?;
    Ok(Json(Page::cut(triggers, limit, |trigger| trigger.name.clone())?))
}

/// Get a trigger, and how it fares
#[utoipa::path(
    get,
    path = "/triggers/{trigger}",
    responses((status = 200, description = "Without its secret", body = Trigger))
)]
async fn get(
    Allowed(gateway, permit): Allowed<ReadTriggers>,
    Path(name): Path<String>,
) -> Answered<Trigger> {
    Ok(Json(gateway.triggers.get(&permit, &name.parse()?).await?))
}

/// Make a trigger, or replace its settings
///
/// Each of a refusal's `details` starts with the JSON pointer of its place.
#[utoipa::path(
    put,
    path = "/triggers/{trigger}",
    request_body = NewTriggerSettings,
    responses(
        (status = 200, description = "It is changed", body = Trigger),
        (status = 201, description = "It is new", body = Trigger),
    )
)]
async fn put(
    Allowed(gateway, permit): Allowed<ManageTriggers>,
    Path(name): Path<String>,
    Payload(settings): Payload<Value, SETTINGS_BODY>,
) -> Result<(StatusCode, Json<Trigger>), ApiError> {
    let (trigger, is_new) = gateway.triggers.set(&permit, &name.parse()?, settings).await?;
    Ok((if is_new { StatusCode::CREATED } else { StatusCode::OK }, Json(trigger)))
}

/// Delete a trigger
///
/// Its runs go on, and its queued firings are given up.
#[utoipa::path(
    delete,
    path = "/triggers/{trigger}",
    responses((status = 204, description = "It is deleted"))
)]
async fn delete(
    Allowed(gateway, permit): Allowed<ManageTriggers>,
    Path(name): Path<String>,
) -> Result<StatusCode, ApiError> {
    gateway.triggers.delete(&permit, &name.parse()?).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Pause a trigger, or let it go on
#[utoipa::path(
    put,
    path = "/triggers/{trigger}/paused",
    request_body = Pausing,
    responses((status = 200, description = "As it is now", body = Trigger))
)]
async fn pause(
    Allowed(gateway, permit): Allowed<ManageTriggers>,
    Path(name): Path<String>,
    Payload(Pausing { paused }): Payload<Pausing, SMALL_BODY>,
) -> Answered<Trigger> {
    Ok(Json(gateway.triggers.pause(&permit, &name.parse()?, paused).await?))
}

/// List a trigger's firings
#[utoipa::path(
    get,
    path = "/triggers/{trigger}/firings",
    params(PageQuery, FiringFilter),
    responses((status = 200, description = "Newest first", body = Page<Firing>))
)]
async fn firings(
    Allowed(gateway, permit): Allowed<ReadTriggers>,
    Path(name): Path<String>,
    Paging { limit, after }: Paging<FiringId>,
    Query(FiringFilter { outcome }): Query<FiringFilter>,
) -> Answered<Page<Firing>> {
    let query = FiringQuery { outcome, before: after, limit: limit + 1 };
    let firings = gateway.triggers.firings(&permit, &name.parse()?, query).await?;
    Ok(Json(Page::cut(firings, limit, |firing| firing.id)?))
}

/// Show what a trigger would do with an event
///
/// Nothing is stored, and nothing starts.
#[utoipa::path(
    post,
    path = "/triggers/{trigger}/test",
    request_body = TrialEvent,
    responses((status = 200, description = "As things stand now", body = Trial))
)]
async fn test(
    Allowed(gateway, permit): Allowed<ManageTriggers>,
    Path(name): Path<String>,
    Payload(event): Payload<TrialEvent, LARGE_BODY>,
) -> Answered<Trial> {
    Ok(Json(gateway.triggers.try_event(&permit, &name.parse()?, event).await?))
}
