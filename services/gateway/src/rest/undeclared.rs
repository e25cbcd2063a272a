//! Holds each request to what the OpenAPI document declares for its route. A misspelt filter would
//! otherwise list everything, and a `dryRun` that a route lacks would be done for real.

use std::sync::Arc;

use axum::{
    body::Body,
    extract::{Request, State},
    http::{Method, header::IF_MATCH},
    middleware::Next,
    response::Response,
};
use clew_edge::{body, ignored, json};
use clew_json::{Json, Node};
use url::form_urlencoded;
use utoipa::openapi::{
    PathItem, RefOr,
    path::{Operation, ParameterIn},
};

use super::{ApiError, SMALL_BODY};

/// What one method of a route takes.
pub(super) struct Declared {
    method: Method,
    query: Vec<String>,
    is_conditional: bool,
    has_body: bool,
}

impl Declared {
    pub(super) fn of(path: &PathItem) -> impl Iterator<Item = Self> {
        let PathItem { get, put, post, delete, patch, .. } = path;
        let methods = [Method::GET, Method::PUT, Method::POST, Method::DELETE, Method::PATCH];
        let operations = methods.into_iter().zip([get, put, post, delete, patch]);
        operations.filter_map(|(method, operation)| Some(Self::new(method, operation.as_ref()?)))
    }

    fn new(method: Method, operation: &Operation) -> Self {
        let names = |place: ParameterIn| {
            operation.parameters.iter().flatten().filter_map(move |parameter| match parameter {
                RefOr::T(it) if it.parameter_in == place => Some(it.name.clone()),
                _ => None,
            })
        };
        Self {
            method,
            query: names(ParameterIn::Query).collect(),
            is_conditional: names(ParameterIn::Header).any(|name| name == "If-Match"),
            has_body: operation.request_body.is_some(),
        }
    }
}

pub(super) async fn refuse(
    State(methods): State<Arc<[Declared]>>,
    request: Request,
    route: Next,
) -> Result<Response, ApiError> {
    let Some(declared) = methods.iter().find(|declared| declared.method == request.method()) else {
        return Ok(route.run(request).await);
    };
    let (parts, mut content) = request.into_parts();
    let mut unread = parameters(parts.uri.query());
    unread.retain(|(name, _)| !declared.query.contains(name));
    if declared.method != Method::GET {
        if !declared.is_conditional && parts.headers.get(IF_MATCH).is_some_and(|tag| tag != "*") {
            unread.push(("If-Match".into(), Node::Bool(true).into()));
        }
        // Where a body is declared, its own type refuses the fields that it does not know.
        if !declared.has_body {
            let text = body::read_text(&parts.headers, content, SMALL_BODY).await?;
            match json::parse(&text, json::MAX_DEPTH).unwrap_or_default().node() {
                Node::Object(fields) => {
                    unread.extend(fields.iter().map(|(name, value)| (name.into(), value.into())));
                }
                _ => unread.push(("a body".into(), text.as_str().into())),
            }
            content = Body::empty();
        }
    }
    let unread = unread.iter().map(|(name, value)| (name.as_str(), value));
    ignored::refuse(unread, declared.query.iter().map(String::as_str))?;
    Ok(route.run(Request::from_parts(parts, content)).await)
}

/// A name with no `=` is a flag that is set.
pub(crate) fn parameters(query: Option<&str>) -> Vec<(String, Json)> {
    let parameter = |pair: &str| {
        let (name, value) = form_urlencoded::parse(pair.as_bytes()).next()?;
        Some((
            name.into_owned(),
            if pair.contains('=') { (*value).into() } else { Node::Bool(true).into() },
        ))
    };
    query.unwrap_or_default().split('&').filter_map(parameter).collect()
}
