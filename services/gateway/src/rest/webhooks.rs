//! `/api/v1/webhooks`

use axum::{Json, http::StatusCode, response::Response};
use clew_accounts::{NewWebhook, Redelivery};
use clew_identity::action::{ManageWebhooks, ReadSetup};
use clew_protocol::{JobId, Timestamp, WebhookId};
use clew_store::{DeadLetter, Delivery, WebhookRow};
use serde::Serialize;
use utoipa::ToSchema;

use super::{Allowed, ApiError, Page, PageQuery, Paging, Path, Payload, created, error::Answered};

serve!(list | create, delete, enable, test, deliveries, dead_letters, redeliver);

#[derive(Serialize, ToSchema)]
struct CreatedWebhook {
    id: WebhookId,
    /// The key of its signatures. It is shown only here.
    secret: String,
}

/// Add a webhook, which hears of the tenant's runs
#[utoipa::path(
    post,
    path = "/webhooks",
    request_body = NewWebhook,
    responses(
        (status = 201, description = "The webhook", body = CreatedWebhook),
        (status = 501, description = "The server has no encryption key"),
    )
)]
async fn create(
    Allowed(gateway, permit): Allowed<ManageWebhooks>,
    Payload(new): Payload<NewWebhook>,
) -> Result<Response, ApiError> {
    let (id, secret) = gateway.accounts.create_webhook(&permit, new).await?;
    Ok(created(CreatedWebhook { id, secret: secret.expose().into() }))
}

#[derive(Serialize, ToSchema)]
struct WebhookList {
    webhooks: Vec<WebhookRow>,
}

/// List the webhooks
#[utoipa::path(
    get,
    path = "/webhooks",
    responses((status = 200, description = "All of them", body = WebhookList))
)]
async fn list(Allowed(gateway, permit): Allowed<ReadSetup>) -> Answered<WebhookList> {
    Ok(Json(WebhookList { webhooks: gateway.accounts.list_webhooks(&permit).await? }))
}

/// Delete a webhook, and the events that it has not been sent
#[utoipa::path(
    delete,
    path = "/webhooks/{id}",
    responses((status = 204, description = "It is deleted"))
)]
async fn delete(
    Allowed(gateway, permit): Allowed<ManageWebhooks>,
    Path(id): Path<String>,
) -> Result<StatusCode, ApiError> {
    gateway.accounts.delete_webhook(&permit, &id).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Enable a webhook that was disabled because it answered 410
#[utoipa::path(
    post,
    path = "/webhooks/{id}/enable",
    responses((status = 204, description = "It is sent new events"))
)]
async fn enable(
    Allowed(gateway, permit): Allowed<ManageWebhooks>,
    Path(id): Path<String>,
) -> Result<StatusCode, ApiError> {
    gateway.accounts.enable_webhook(&permit, &id).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Send a webhook an event of the type `test`, and say how that went
#[utoipa::path(
    post,
    path = "/webhooks/{id}/test",
    responses((status = 200, description = "It has an `error` if it failed", body = Delivery))
)]
async fn test(
    Allowed(gateway, permit): Allowed<ManageWebhooks>,
    Path(id): Path<String>,
) -> Answered<Delivery> {
    Ok(Json(gateway.accounts.test_webhook(&permit, &id).await?))
}

#[derive(Serialize, ToSchema)]
struct DeliveryList {
    deliveries: Vec<Delivery>,
}

/// List a webhook's last 20 tries
#[utoipa::path(
    get,
    path = "/webhooks/{id}/deliveries",
    responses((status = 200, description = "Newest first", body = DeliveryList))
)]
async fn deliveries(
    Allowed(gateway, permit): Allowed<ReadSetup>,
    Path(id): Path<String>,
) -> Answered<DeliveryList> {
    Ok(Json(DeliveryList { deliveries: gateway.accounts.webhook_deliveries(&permit, &id).await? }))
}

/// List the events that could not be delivered
#[utoipa::path(
    get,
    path = "/webhooks/{id}/dead-letters",
    params(PageQuery),
    responses((status = 200, description = "Newest first", body = Page<DeadLetter>))
)]
async fn dead_letters(
    Allowed(gateway, permit): Allowed<ReadSetup>,
    Path(id): Path<String>,
    Paging { limit, after }: Paging<(Timestamp, JobId)>,
) -> Answered<Page<DeadLetter>> {
    let letters = gateway.accounts.dead_letters(&permit, &id, after, limit + 1).await?;
    Ok(Json(Page::cut(letters, limit, |letter| (letter.died_at, letter.id))?))
}

#[derive(Serialize, ToSchema)]
struct Queued {
    queued: u64,
}

/// Queue dead letters again
#[utoipa::path(
    post,
    path = "/webhooks/{id}/redeliver",
    request_body = Redelivery,
    responses((status = 202, description = "How many", body = Queued))
)]
async fn redeliver(
    Allowed(gateway, permit): Allowed<ManageWebhooks>,
    Path(id): Path<String>,
    Payload(which): Payload<Redelivery>,
) -> Result<(StatusCode, Json<Queued>), ApiError> {
    let queued = gateway.accounts.redeliver(&permit, &id, which).await?;
    Ok((StatusCode::ACCEPTED, Json(Queued { queued })))
}
