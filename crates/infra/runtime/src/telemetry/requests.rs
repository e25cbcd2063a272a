//! Counts and times every request, and gives it its place in a trace.

use std::time::Instant;

use axum::{
    Router,
    extract::{MatchedPath, Request},
    middleware::{self, Next},
    response::Response,
};

use crate::{METRICS, Span, TRACEPARENT};

pub fn observe(routes: Router) -> Router {
    routes.layer(middleware::from_fn(request))
}

/// Only the route's pattern is recorded, since a path may hold a secret.
async fn request(request: Request, next: Next) -> Response {
    let began = Instant::now();
    let route = request.extensions().get().map_or("unmatched", MatchedPath::as_str).to_owned();
    let traceparent = request.headers().get(TRACEPARENT).and_then(|value| value.to_str().ok());
    let span = match route.as_str() {
        // Each message has a span instead, as its `_meta` may name another parent.
        "/mcp" | "/mcp/" => Span::current(),
        _ => Span::serve(traceparent, || format!("{} {route}", request.method())),
    };
    let response = span.cover(next.run(request)).await;
    let status = response.status();
    span.set("http.route", &route);
    span.set_number("http.response.status_code", status.as_u16());
    if status.is_server_error() {
        span.fail();
    }
    METRICS.http_request(route, status.as_u16(), began.elapsed());
    response
}
