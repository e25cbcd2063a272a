//! An answer that is a file, sent as it is made.

use axum::{
    body::{Body, Bytes},
    http::header::{CACHE_CONTROL, CONTENT_DISPOSITION, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS},
    response::{IntoResponse, Response},
};
use clew_protocol::Result;
use futures_util::Stream;

pub const JSON_LINES: &str = "application/x-ndjson";

/// A failure on the way breaks the connection, so that no client takes a part for the whole.
pub fn download<B: Into<Bytes>>(
    name: &'static str,
    content_type: &'static str,
    pieces: impl Stream<Item = Result<B>> + Send + 'static,
) -> Response {
    let headers = [
        (CONTENT_TYPE, content_type.into()),
        (CONTENT_DISPOSITION, format!("attachment; filename=\"{name}\"")),
        (CACHE_CONTROL, "no-store".into()),
        (X_CONTENT_TYPE_OPTIONS, "nosniff".into()),
    ];
    (headers, Body::from_stream(pieces)).into_response()
}
