//! Problems as RFC 9457 documents.

use axum::{
    Extension, Json,
    http::{
        HeaderName, HeaderValue, StatusCode,
        header::{CACHE_CONTROL, CONTENT_TYPE, RETRY_AFTER, WWW_AUTHENTICATE},
    },
    response::{AppendHeaders, IntoResponse, Response},
};
use clew_edge::body::BodyError;
use clew_oauth::Resource;
use clew_protocol::{Code, Problem};
use clew_redis::Limited;
use serde::Serialize;
use utoipa::ToSchema;

use crate::Gateway;

pub(super) const PROBLEM_JSON: &str = "application/problem+json";

#[derive(Debug)]
pub(crate) struct ApiError {
    status: StatusCode,
    problem: Problem,
    header: Option<(HeaderName, HeaderValue)>,
}

impl ApiError {
    pub(super) fn denied(gateway: &Gateway, problem: Problem) -> Self {
        let header = gateway
            .challenge(&problem, Resource::Rest)
            .map(|challenge| (WWW_AUTHENTICATE, challenge));
        let error = Self::from(problem);
        Self { header: header.or(error.header), ..error }
    }

    pub(super) fn with_status(self, status: StatusCode) -> Self {
        Self { status, ..self }
    }
}

impl From<Problem> for ApiError {
    fn from(problem: Problem) -> Self {
        let header = clew_edge::retry_after(problem.code);
        Self { status: clew_edge::status_of(problem.code), problem, header }
    }
}

impl From<Limited> for ApiError {
    fn from(limited: Limited) -> Self {
        let header = Some((RETRY_AFTER, limited.retry_after_seconds.into()));
        Self { header, ..limited.problem.into() }
    }
}

impl From<BodyError> for ApiError {
    fn from(error: BodyError) -> Self {
        Self::from(error.problem()).with_status(error.status())
    }
}

/// An error, as RFC 9457 has it.
#[derive(Serialize, ToSchema)]
#[schema(as = Problem)]
pub(super) struct ProblemDocument {
    r#type: &'static str,
    title: &'static str,
    status: u16,
    code: Code,
    /// What is wrong, and the way out.
    detail: String,
    /// One line for each fault, when there are several.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    faults: Vec<String>,
    /// The OAuth name for a 401, which clients of protected resources look for.
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<&'static str>,
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        let Self { status, problem, header } = self;
        let document = ProblemDocument {
            r#type: "about:blank",
            title: status.canonical_reason().unwrap_or_default(),
            status: status.as_u16(),
            code: problem.code,
            detail: problem.message,
            faults: problem.details,
            error: (problem.code == Code::Unauthenticated).then_some("invalid_token"),
        };
        let content_type = [(CONTENT_TYPE, PROBLEM_JSON)];
        (status, content_type, AppendHeaders(header), Extension(problem.code), Json(document))
            .into_response()
    }
}

/// 201, for a body that shows a secret once.
pub(crate) fn created(body: impl Serialize) -> Response {
    (StatusCode::CREATED, [(CACHE_CONTROL, "no-store")], Json(body)).into_response()
}

pub(super) type Answered<T> = Result<Json<T>, ApiError>;
