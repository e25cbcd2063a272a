//! The secret in a link.

use axum::http::{
    HeaderName,
    header::{CACHE_CONTROL, REFERRER_POLICY, X_CONTENT_TYPE_OPTIONS},
};
use clew_library::LinkToken;
use clew_protocol::{Code, Problem, Result};

/// Keeps the URL, and what it gave, out of caches, search engines and other sites' logs.
pub(crate) const PRIVATE: [(HeaderName, &str); 4] = [
    (CACHE_CONTROL, "no-store"),
    (REFERRER_POLICY, "no-referrer"),
    (X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (HeaderName::from_static("x-robots-tag"), "noindex"),
];

pub(crate) fn token_in(path: &str) -> Result<LinkToken> {
    let message = "This is not a whole URL of Clew's. Copy it again.";
    LinkToken::parse(path).ok_or_else(|| Problem::new(Code::NotFound, message))
}
