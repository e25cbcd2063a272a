//! The engine's end.

use std::sync::Arc;

use axum::{
    Router,
    body::{Body, to_bytes},
    extract::State,
    http::{
        HeaderMap, StatusCode,
        header::{AUTHORIZATION, RETRY_AFTER},
    },
    response::{IntoResponse, Response},
    routing::get,
};
use clew_protocol::{Problem, Request, TenantId};
use clew_runtime::{Room, Settings, Span, count_arrival, room_for_request};
use tower::ServiceExt;

use crate::{EngineClient, deadline::Deadline, token::ServiceToken, wire};

struct Server {
    token: ServiceToken,
    room: Room,
    engine: EngineClient,
}

/// Serves `engine` to the gateways that have the service token.
pub fn routes(settings: &Settings, engine: EngineClient) -> anyhow::Result<Router> {
    let token = ServiceToken::of(settings)?;
    let server = Server { token, room: Room::new(settings.max_concurrent_calls), engine };
    Ok(Router::new().route(wire::PATH, get(greet).post(call)).with_state(Arc::new(server)))
}

async fn greet(State(server): State<Arc<Server>>, headers: HeaderMap) -> Result<(), Refusal> {
    server.authenticate(&headers)
}

async fn call(
    State(server): State<Arc<Server>>,
    request: axum::extract::Request,
) -> Result<Body, Refusal> {
    let (parts, body) = request.into_parts();
    server.authenticate(&parts.headers)?;
    let (tenant, deadline) = envelope(&parts.headers).ok_or(Refusal::Unreadable)?;
    let place = server.room.enter(tenant).map_err(|_| Refusal::Overloaded)?;
    let caller = parts.headers.get(wire::TRACE).and_then(|text| text.to_str().ok());
    let span = Span::serve(caller, || "run command".into());
    span.cover(place.run(server.answer(body, deadline))).await
}

fn envelope(headers: &HeaderMap) -> Option<(TenantId, Deadline)> {
    let tenant = headers.get(wire::TENANT)?.to_str().ok()?.parse().ok()?;
    Some((tenant, Deadline::from_header(headers.get(wire::DEADLINE)?)?))
}

impl Server {
    fn authenticate(&self, headers: &HeaderMap) -> Result<(), Refusal> {
        match headers.get(AUTHORIZATION) {
            Some(offered) if self.token.accepts(offered) => Ok(()),
            _ => Err(Refusal::Unauthenticated),
        }
    }

    async fn answer(&self, body: Body, deadline: Deadline) -> Result<Body, Refusal> {
        let json = to_bytes(body, wire::MAX_BODY_BYTES).await.map_err(|_| Refusal::Unreadable)?;
        count_arrival(0, json.len()).map_err(|_| Refusal::Overloaded)?;
        room_for_request(&json).await.map_err(|_| Refusal::Overloaded)?;
        let request: Request = wire::decode(json).await.map_err(|_| Refusal::Unreadable)?;
        let resend = request.resend();
        let answer: wire::Answer =
            deadline.enforce(resend, self.engine.clone().oneshot(request)).await;
        Span::current().conclude(&answer);
        // The command has run, so this is no refusal. The gateway reads an empty body as our fault.
        Ok(wire::encode(answer).await.unwrap_or_default().into())
    }
}

/// Why a command was not begun.
enum Refusal {
    Unauthenticated,
    Unreadable,
    Overloaded,
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        match self {
            Self::Unauthenticated => StatusCode::UNAUTHORIZED.into_response(),
            Self::Unreadable => StatusCode::BAD_REQUEST.into_response(),
            Self::Overloaded => {
                let retry_after = [(RETRY_AFTER, Problem::RETRY_AFTER_SECONDS)];
                (StatusCode::SERVICE_UNAVAILABLE, retry_after).into_response()
            }
        }
    }
}
