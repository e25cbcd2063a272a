//! ETags, with which an edit says what it is an edit of.

use std::fmt::Display;

use axum::{
    Json,
    extract::FromRequestParts,
    http::{
        HeaderName, StatusCode,
        header::{ETAG, IF_MATCH},
        request::Parts,
    },
};
use clew_protocol::{Code, Problem, Result};
use utoipa::IntoParams;

use super::ApiError;

pub(super) type Tagged<T> = ([(HeaderName, String); 1], Json<T>);

/// The id is in it because a name may be deleted and used again, counting from 1.
pub(super) fn etag(id: impl Display, version: i32) -> String {
    format!("\"{id}.{version}\"")
}

pub(super) fn tagged<T>(etag: String, body: T) -> Tagged<T> {
    ([(ETAG, etag)], Json(body))
}

#[derive(IntoParams)]
#[into_params(parameter_in = Header)]
pub(super) struct IfMatch {
    /// Refuses the change, with status 412, unless this is still the `ETag`.
    #[param(rename = "If-Match")]
    tags: Option<String>,
}

impl<S: Sync> FromRequestParts<S> for IfMatch {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, ApiError> {
        let lines = parts.headers.get_all(IF_MATCH).iter();
        let lines: Vec<_> = lines.map(|line| String::from_utf8_lossy(line.as_bytes())).collect();
        Ok(Self { tags: (!lines.is_empty()).then(|| lines.join(",")) })
    }
}

impl IfMatch {
    /// The version that the change must find, if the header is there. `current` is the id and the
    /// version that the thing has now, and is only awaited then.
    pub(super) async fn expected<I: Display>(
        &self,
        current: impl Future<Output = Result<(I, i32)>>,
    ) -> Result<Option<i32>, ApiError> {
        let Some(tags) = &self.tags else { return Ok(None) };
        let (id, version) = current.await?;
        let etag = etag(id, version);
        match tags.trim() {
            "*" => Ok(None),
            // A proxy that compresses an answer marks its tag as weak.
            _ if tags.split(',').any(|tag| tag.trim().trim_start_matches("W/") == etag) => {
                Ok(Some(version))
            }
            _ => Err(stale()),
        }
    }

    /// For the change's own error, since another may get in after the check.
    pub(super) fn explain(&self, problem: Problem) -> ApiError {
        match (problem.code, &self.tags) {
            (Code::RevisionConflict, Some(_)) => stale(),
            _ => problem.into(),
        }
    }
}

fn stale() -> ApiError {
    let message = "`If-Match` is not the present `ETag`, so nothing was changed. Read again, and \
                   reapply the change.";
    ApiError::from(Problem::new(Code::RevisionConflict, message))
        .with_status(StatusCode::PRECONDITION_FAILED)
}
