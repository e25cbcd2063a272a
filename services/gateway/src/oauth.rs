//! The OAuth endpoints that programs call. The one that people see is in the console.

use std::sync::Arc;

use axum::{
    Json,
    extract::{FromRequest, Request, State},
    http::{
        StatusCode,
        header::{AUTHORIZATION, CACHE_CONTROL, PRAGMA, RETRY_AFTER, WWW_AUTHENTICATE},
    },
    middleware::Next,
    response::{AppendHeaders, IntoResponse, Response},
};
use clew_edge::{
    auth::{MCP_METADATA, REST_METADATA},
    body, cors,
};
use clew_oauth::{Fault, OAuthError, Params, Resource, path};
use clew_protocol::Problem;

use crate::{Gateway, state::Routes};

const MAX_BODY_BYTES: usize = 32 * 1024;
const THROTTLE_SECONDS: u64 = 60;

type Shared = State<Arc<Gateway>>;

pub(crate) fn routes() -> Routes {
    let about = |resource| {
        async move |State(gateway): Shared| Json(gateway.oauth.resource_metadata(resource))
    };
    Routes::default()
        .get(MCP_METADATA, about(Resource::Mcp))
        .get(REST_METADATA, about(Resource::Rest))
        .get("/.well-known/oauth-protected-resource", about(Resource::Mcp))
        .get("/.well-known/oauth-authorization-server", metadata)
        .get(path::JWKS, jwks)
        .post(path::REGISTER, register)
        .post(path::TOKEN, token)
        .post(path::REVOKE, revoke)
}

/// No cookie counts here, so a page of any origin may call.
pub(crate) async fn frame(State(gateway): Shared, request: Request, route: Next) -> Response {
    if let Some(answer) = cors::preflight(&request) {
        return cors::shared_with(cors::ANYONE, answer);
    }
    let answer = match gateway.place_for_stranger() {
        Ok(place) => place.run(route.run(request)).await,
        Err(problem) => Refusal::from(problem).into_response(),
    };
    let uncached = [(CACHE_CONTROL, "no-store"), (PRAGMA, "no-cache")];
    cors::shared_with(cors::ANYONE, (uncached, answer).into_response())
}

async fn metadata(State(gateway): Shared) -> Response {
    Json(gateway.oauth.metadata()).into_response()
}

async fn jwks(State(gateway): Shared) -> Result<Response, Refusal> {
    Ok(Json(gateway.oauth.jwks().await?).into_response())
}

async fn register(State(gateway): Shared, call: Call) -> Result<Response, Refusal> {
    let client = gateway.oauth.register(&call.body, call.address).await?;
    Ok((StatusCode::CREATED, Json(client)).into_response())
}

async fn token(State(gateway): Shared, call: Call) -> Result<Response, Refusal> {
    let params = Params::parse(&call.body);
    let tokens = gateway.oauth.token(&params, call.authorization.as_deref(), call.address).await?;
    Ok(Json(tokens).into_response())
}

async fn revoke(State(gateway): Shared, call: Call) -> Result<StatusCode, Refusal> {
    let params = Params::parse(&call.body);
    gateway.oauth.revoke(&params, call.authorization.as_deref(), call.address).await?;
    Ok(StatusCode::OK)
}

struct Call {
    body: String,
    authorization: Option<String>,
    address: Option<std::net::IpAddr>,
}

impl FromRequest<Arc<Gateway>> for Call {
    type Rejection = Refusal;

    async fn from_request(request: Request, gateway: &Arc<Gateway>) -> Result<Self, Refusal> {
        let (parts, body) = request.into_parts();
        let body = body::read_text(&parts.headers, body, MAX_BODY_BYTES).await;
        let authorization = parts.headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok());
        Ok(Self {
            body: body.map_err(|error| error.problem())?,
            authorization: authorization.map(Into::into),
            address: gateway.source_of(&parts),
        })
    }
}

#[derive(derive_more::From)]
#[from(forward)]
struct Refusal(OAuthError);

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let wait = |seconds: u64| Some((RETRY_AFTER, seconds.to_string()));
        let (status, header) = match self.0.fault {
            Fault::InvalidClient => {
                (StatusCode::UNAUTHORIZED, Some((WWW_AUTHENTICATE, r#"Basic realm="Clew""#.into())))
            }
            Fault::TooManyRequests => (StatusCode::TOO_MANY_REQUESTS, wait(THROTTLE_SECONDS)),
            Fault::TemporarilyUnavailable => {
                (StatusCode::SERVICE_UNAVAILABLE, wait(Problem::RETRY_AFTER_SECONDS))
            }
            Fault::ServerError => (StatusCode::INTERNAL_SERVER_ERROR, None),
            _ => (StatusCode::BAD_REQUEST, None),
        };
        (status, AppendHeaders(header), Json(self.0)).into_response()
    }
}
