//! Where a trigger's provider posts. Its signature is all the credential that it has.

use std::sync::Arc;

use axum::{
    Json,
    extract::{Path, Request, State},
    response::{IntoResponse, Response},
};
use clew_edge::body;
use clew_protocol::{Code, Problem, TenantId};
use clew_triggers::{MAX_DELIVERY_BYTES, Receipt};
use uuid::Uuid;

use crate::{Gateway, rest::ApiError};

/// Always 200, since Linear and Jira take no other status for success.
pub(super) async fn receive(
    State(gateway): State<Arc<Gateway>>,
    Path((tenant, trigger)): Path<(String, String)>,
    request: Request,
) -> Result<Response, ApiError> {
    let (Ok(tenant), Ok(trigger)) = (tenant.parse(), trigger.parse()) else {
        let message = "This is not a trigger's whole URL. Copy it again.";
        return Err(Problem::new(Code::NotFound, message).into());
    };
    let place = gateway.deliveries.enter(claiming_to_be(tenant))?;
    let (parts, body) = request.into_parts();
    let receive = async {
        let hook = gateway.triggers.hook(tenant, trigger).await?;
        let body = body::read_untrusted(&parts.headers, body, MAX_DELIVERY_BYTES).await?;
        let admit = || gateway.room.move_to(tenant);
        Ok(match gateway.triggers.receive(hook, (parts.headers, body), admit).await? {
            Receipt::Handshake(answer) => Json(answer).into_response(),
            Receipt::Silent => ().into_response(),
            Receipt::Stored(firing) => Json(firing).into_response(),
        })
    };
    place.run(Box::pin(receive)).await
}

/// Until its signature is checked, a delivery takes neither its tenant's share of anything, nor that of
/// people who sign in, nor that of another tenant's deliveries.
fn claiming_to_be(tenant: TenantId) -> TenantId {
    Uuid::from_u128(!tenant.uuid().as_u128()).into()
}
