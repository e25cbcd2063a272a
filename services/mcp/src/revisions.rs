//! The revisions of MCP that are served.

pub(crate) const MODERN: &str = "2026-07-28";

pub(crate) const NEWEST_LEGACY: &str = "2025-11-25";

/// The revision of a request with no version header, and the only one with batches.
pub(crate) const OLDEST_LEGACY: &str = "2025-03-26";

pub(crate) const SUPPORTED: [&str; 4] = [MODERN, NEWEST_LEGACY, "2025-06-18", OLDEST_LEGACY];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Era {
    /// Opens with `initialize`.
    Legacy,
    /// Has no handshake: each request describes itself.
    Modern,
}
