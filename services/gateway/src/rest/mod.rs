//! The REST API, under `/api/v1`.

mod audit;
mod change;
mod channels;
mod context;
mod error;
mod etag;
mod extract;
mod format;
mod grants;
mod keys;
mod knowledge;
mod members;
mod notes;
mod openapi;
mod overrides;
mod paging;
mod people;
mod runs;
mod settings;
mod sso;
mod tenancy;
mod tenants;
mod tokens;
mod undeclared;
mod upload;
mod webhooks;
mod workflows;

use std::sync::Arc;

use axum::{
    Json, Router,
    extract::{FromRequestParts, Request, State},
    http::{StatusCode, header::CACHE_CONTROL, request::Parts},
    middleware::Next,
    response::{IntoResponse, Response},
    routing::get,
};
use clew_identity::{Action, Operator, Permit, Principal};
use clew_oauth::Resource;
use clew_protocol::{Code, Problem};
use serde::Serialize;

pub(crate) use self::{error::ApiError, undeclared::parameters};
use self::{
    extract::{Path, Payload, Query},
    openapi::Route,
    paging::{Page, PageQuery, Paging},
};
use crate::{Gateway, auth, download, refusals};

/// Every route, under its tag in the OpenAPI document.
fn groups() -> Vec<(&'static str, Vec<Route>)> {
    vec![
        ("audit", audit::routes()),
        ("change", change::routes()),
        ("channels", channels::routes()),
        ("context", context::routes()),
        ("format", format::routes()),
        ("grants", grants::routes()),
        ("keys", keys::routes()),
        ("knowledge", knowledge::routes()),
        ("members", members::routes()),
        ("notes", notes::routes()),
        ("overrides", overrides::routes()),
        ("people", people::routes()),
        ("runs", runs::routes()),
        ("settings", settings::routes()),
        ("sso", sso::routes()),
        ("tenants", tenants::routes()),
        ("tenants", tenancy::routes()),
        ("tokens", tokens::routes()),
        ("webhooks", webhooks::routes()),
        ("workflows", workflows::routes()),
    ]
}

pub(crate) fn document() -> serde_json::Value {
    serde_json::to_value(openapi::assemble(groups()).1).unwrap_or_default()
}

pub(crate) fn routes() -> Router<Arc<Gateway>> {
    let (routes, document) = openapi::assemble(groups());
    let document = Arc::new(document);
    routes.route("/openapi.json", get(async move || Json(document))).method_not_allowed_fallback(
        async || {
            ApiError::from(Problem::invalid("This route does not take that method. See `Allow`."))
                .with_status(StatusCode::METHOD_NOT_ALLOWED)
        },
    )
}

pub(crate) async fn no_such_route() -> Response {
    let problem =
        Problem::new(Code::NotFound, "Nothing is served here. MCP clients connect to /mcp.");
    ApiError::from(problem).into_response()
}

/// Who sent a request, or why that is not known. It is for the route to say whether that matters.
#[derive(Clone)]
struct Caller(Result<Principal, Problem>);

/// Holds a tenant's call to its rate limit, and to its share of the process.
pub(crate) async fn admit(
    State(gateway): State<Arc<Gateway>>,
    request: Request,
    route: Next,
) -> Response {
    let (mut parts, body) = request.into_parts();
    let caller = gateway.authenticate(&parts, Resource::Rest).await;
    parts.extensions.insert(Caller(caller.clone()));
    let request = Request::from_parts(parts, body);
    let Ok(principal) = caller else { return route.run(request).await };
    let place = async {
        gateway.limiter.admit(principal.actor(), 1).await?;
        Ok::<_, ApiError>(gateway.gate.enter(principal.actor().tenant)?)
    };
    match place.await {
        Ok(place) => {
            place
                .run(refusals::recording(&gateway, || Some(principal.actor()), request, route))
                .await
        }
        Err(refusal) => refusal.into_response(),
    }
}

/// 201, for a body that shows a secret once.
fn created(body: impl Serialize) -> Response {
    (StatusCode::CREATED, [(CACHE_CONTROL, "no-store")], Json(body)).into_response()
}

/// A caller whose use case decides for itself what it needs.
struct Authenticated(Principal);

impl FromRequestParts<Arc<Gateway>> for Authenticated {
    type Rejection = ApiError;

    async fn from_request_parts(
        parts: &mut Parts,
        gateway: &Arc<Gateway>,
    ) -> Result<Self, ApiError> {
        let unadmitted = || Problem::internal("a route is served without `admit`");
        let Caller(caller) = parts.extensions.get().cloned().ok_or_else(unadmitted)?;
        caller.map(Self).map_err(|problem| ApiError::denied(gateway, problem))
    }
}

/// A caller who is authenticated, and allowed to do `A`.
struct Allowed<A>(Permit<A>);

impl<A: Action> FromRequestParts<Arc<Gateway>> for Allowed<A> {
    type Rejection = ApiError;

    async fn from_request_parts(
        parts: &mut Parts,
        gateway: &Arc<Gateway>,
    ) -> Result<Self, ApiError> {
        let Authenticated(caller) = Authenticated::from_request_parts(parts, gateway).await?;
        caller.permit().map(Self).map_err(|problem| ApiError::denied(gateway, problem))
    }
}

struct AsOperator(Operator);

impl FromRequestParts<Arc<Gateway>> for AsOperator {
    type Rejection = ApiError;

    async fn from_request_parts(
        parts: &mut Parts,
        gateway: &Arc<Gateway>,
    ) -> Result<Self, ApiError> {
        let denied = |problem| ApiError::denied(gateway, problem);
        let bearer = auth::bearer(&parts.headers).map_err(denied)?;
        let operator = gateway.identity.authenticate_operator(bearer, gateway.source_of(parts));
        operator.await.map(Self).map_err(denied)
    }
}
