//! Every refusal of a known caller goes into the audit history, whichever route made it.

use axum::{
    extract::{MatchedPath, Request},
    middleware::Next,
    response::Response,
};
use clew_protocol::Actor;
use clew_store::{AuditKind, Occurrence};

use crate::Edge;

/// `by` is asked afterwards, since a page learns who is calling as it goes.
pub async fn recording(
    edge: &Edge,
    by: impl FnOnce() -> Option<Actor>,
    request: Request,
    route: Next,
) -> Response {
    let (method, uri) = (request.method().clone(), request.uri().clone());
    let pattern = request.extensions().get::<MatchedPath>().cloned();
    let response = route.run(request).await;
    if let (Some(&code), Some(pattern), Some(by)) = (response.extensions().get(), pattern, by()) {
        let pattern = pattern.as_str();
        let kind = match pattern {
            _ if pattern.starts_with("/api/v1/starts") => AuditKind::StartAttempt,
            "/api/v1/runs/{run}/attempts/{attempt}" => AuditKind::StepAttempt,
            _ => AuditKind::CallRefused,
        };
        let subject = uri.path().split('/').find_map(|segment| segment.parse().ok());
        let call = Some(format!("{method} {pattern}"));
        edge.audit.tally(by, Occurrence { kind, call, subject, refusal: Some(code) });
    }
    response
}
