//! `/api/v1/tenants/{tenant}/members/{member}/channels`

use axum::{
    Json,
    http::{StatusCode, header::CACHE_CONTROL},
    response::{IntoResponse, Response},
};
use clew_accounts::{ChannelSummary, Delivery};
use clew_delivery::{ChannelKind, EmailSetup, TelegramSetup, UrlSetup};
use clew_edge::channels::{kind_named, setup};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use super::{ApiError, AsOperator, Path, Payload, error::Answered};

serve!(list, set | delete, test);

#[derive(Serialize, ToSchema)]
struct ChannelList {
    channels: Vec<ChannelSummary>,
}

/// List a person's channels (operator)
#[utoipa::path(
    get,
    path = "/tenants/{tenant}/members/{member}/channels",
    responses((status = 200, description = "All of them", body = ChannelList))
)]
async fn list(
    AsOperator(gateway, operator): AsOperator,
    Path((tenant, member)): Path<(String, String)>,
) -> Answered<ChannelList> {
    let permit = gateway.identity.permit_operator(&operator, &tenant).await?;
    let channels = gateway.accounts.list_channels(&permit, &member).await?;
    Ok(Json(ChannelList { channels }))
}

/// What `set` takes. The `kind` in its path says which.
#[derive(Deserialize, ToSchema)]
#[serde(untagged)]
#[expect(dead_code, reason = "it only describes a body")]
enum ChannelSetup {
    Telegram(TelegramSetup),
    SlackOrWebhook(UrlSetup),
    Email(EmailSetup),
}

#[derive(Serialize, ToSchema)]
struct SavedChannel<'a> {
    #[serde(flatten)]
    channel: ChannelSummary,
    #[serde(skip_serializing_if = "Option::is_none")]
    secret: Option<&'a str>,
}

/// Add or replace a person's channel (operator)
#[utoipa::path(
    put,
    path = "/tenants/{tenant}/members/{member}/channels/{kind}",
    request_body = ChannelSetup,
    params(("kind" = ChannelKind, Path)),
    responses(
        (status = 200, description = "A webhook has a new `secret`", body = SavedChannel),
        (status = 501, description = "The server lacks a setting that the channel needs"),
    )
)]
async fn set(
    AsOperator(gateway, operator): AsOperator,
    Path((tenant, member, kind)): Path<(String, String, String)>,
    Payload(body): Payload<Value>,
) -> Result<Response, ApiError> {
    let permit = gateway.identity.permit_operator(&operator, &tenant).await?;
    let setup = setup(kind_named(&kind)?, &body)?;
    let (channel, secret) = gateway.accounts.set_channel(&permit, &member, setup).await?;
    let saved = SavedChannel { channel, secret: secret.as_ref().map(|secret| secret.expose()) };
    Ok(([(CACHE_CONTROL, "no-store")], Json(saved)).into_response())
}

/// Delete a person's channel (operator)
#[utoipa::path(
    delete,
    path = "/tenants/{tenant}/members/{member}/channels/{kind}",
    params(("kind" = ChannelKind, Path)),
    responses((status = 204, description = "It is deleted"))
)]
async fn delete(
    AsOperator(gateway, operator): AsOperator,
    Path((tenant, member, kind)): Path<(String, String, String)>,
) -> Result<StatusCode, ApiError> {
    let permit = gateway.identity.permit_operator(&operator, &tenant).await?;
    gateway.accounts.delete_channel(&permit, &member, kind_named(&kind)?).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Send a test message to a person's channel, and say how that went (operator)
#[utoipa::path(
    post,
    path = "/tenants/{tenant}/members/{member}/channels/{kind}/test",
    params(("kind" = ChannelKind, Path)),
    responses((status = 200, description = "It has an `error` if it failed", body = Delivery))
)]
async fn test(
    AsOperator(gateway, operator): AsOperator,
    Path((tenant, member, kind)): Path<(String, String, String)>,
) -> Answered<Delivery> {
    let permit = gateway.identity.permit_operator(&operator, &tenant).await?;
    Ok(Json(gateway.accounts.test_channel(&permit, &member, kind_named(&kind)?).await?))
}
