//! Lets a client that runs in a browser read our answers. No such answer depends on a cookie.

use axum::{
    extract::Request,
    http::{HeaderValue, Method, StatusCode, header},
    response::{AppendHeaders, IntoResponse, Response},
};

pub const ANYONE: HeaderValue = HeaderValue::from_static("*");

/// The answer, if the request only asks what may be sent. [`shared_with`] says by whom.
pub fn preflight(request: &Request) -> Option<Response> {
    (request.method() == Method::OPTIONS).then(|| {
        let asked = request.headers().get(header::ACCESS_CONTROL_REQUEST_HEADERS).cloned();
        let headers =
            AppendHeaders(asked.map(|names| (header::ACCESS_CONTROL_ALLOW_HEADERS, names)));
        let terms = [
            (header::ACCESS_CONTROL_ALLOW_METHODS, "GET, POST"),
            (header::ACCESS_CONTROL_MAX_AGE, "600"),
        ];
        (StatusCode::NO_CONTENT, terms, headers).into_response()
    })
}

pub fn shared_with(origin: HeaderValue, mut answer: Response) -> Response {
    let exposed = HeaderValue::from_static("WWW-Authenticate, Retry-After, Mcp-Session-Id");
    answer.headers_mut().insert(header::ACCESS_CONTROL_ALLOW_ORIGIN, origin);
    answer.headers_mut().insert(header::ACCESS_CONTROL_EXPOSE_HEADERS, exposed);
    answer
}
