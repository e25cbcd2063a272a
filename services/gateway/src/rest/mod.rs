//! The REST API, under `/api/v1`.

/// Lists a module's handlers, which serves and documents them. Those of one path are joined by `|`.
macro_rules! serve {
    ($($($handler:ident)|+),+) => {
        pub(super) fn routes() -> Vec<crate::rest::Route> {
            vec![$(utoipa_axum::routes!($($handler),+)),+]
        }
    };
}

mod audit;
mod callers;
mod change;
mod channels;
mod claims;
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
mod owners;
mod paging;
mod people;
mod pools;
mod runs;
mod settings;
mod sso;
mod tenancy;
mod tenants;
mod tokens;
mod triggers;
mod undeclared;
mod upload;
mod webhooks;
mod workflows;

use std::sync::{Arc, LazyLock};

use axum::{
    Router,
    http::{StatusCode, header::CONTENT_TYPE},
    response::{IntoResponse, Response},
    routing::get,
};
use clew_edge::download;
use clew_protocol::{Code, Problem};

pub(crate) use self::{callers::admit, error::ApiError, undeclared::parameters};
use self::{
    callers::{Allowed, AsOperator, Asker, Authenticated},
    error::created,
    extract::{Key, KeyHeader, LARGE_BODY, Path, Payload, Query, SMALL_BODY, Whole},
    openapi::Route,
    paging::{Page, PageQuery, Paging},
};
use crate::Gateway;

/// Every route, under its tag in the OpenAPI document.
fn groups() -> impl Iterator<Item = (&'static str, Vec<Route>)> {
    // One at a time, since each route comes with copies of all its schemas.
    let groups: [(_, fn() -> _); _] = [
        ("audit", audit::routes),
        ("change", change::routes),
        ("channels", channels::routes),
        ("context", context::routes),
        ("format", format::routes),
        ("grants", grants::routes),
        ("keys", keys::routes),
        ("knowledge", knowledge::routes),
        ("members", members::routes),
        ("notes", notes::routes),
        ("overrides", overrides::routes),
        ("owners", owners::routes),
        ("people", people::routes),
        ("pools", pools::routes),
        ("pools", claims::routes),
        ("runs", runs::routes),
        ("settings", settings::routes),
        ("sso", sso::routes),
        ("tenants", tenants::routes),
        ("tenants", tenancy::routes),
        ("tokens", tokens::routes),
        ("triggers", triggers::routes),
        ("webhooks", webhooks::routes),
        ("workflows", workflows::routes),
    ];
    groups.into_iter().map(|(tag, routes)| (tag, routes()))
}

pub(crate) fn document() -> serde_json::Value {
    serde_json::to_value(openapi::document(groups())).unwrap_or_default()
}

pub(crate) fn routes() -> Router<Arc<Gateway>> {
    static TEXT: LazyLock<String> = LazyLock::new(|| document().to_string());
    let routes = openapi::router(groups().flat_map(|(_, routes)| routes));
    let document = async || ([(CONTENT_TYPE, "application/json")], TEXT.as_str());
    routes.route("/openapi.json", get(document)).method_not_allowed_fallback(async || {
        ApiError::from(Problem::invalid("This route does not take that method. See `Allow`."))
            .with_status(StatusCode::METHOD_NOT_ALLOWED)
    })
}

pub(crate) async fn no_such_route() -> Response {
    let problem =
        Problem::new(Code::NotFound, "Nothing is served here. MCP clients connect to /mcp.");
    ApiError::from(problem).into_response()
}
