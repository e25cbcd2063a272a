//! How far an export has got.

use clew_store::{AuditKey, AuditQuery, Span};

pub(crate) const RECORDS_PER_PIECE: i64 = 1_000;

/// How far an export has paged.
#[derive(Clone, Copy)]
pub(crate) enum Progress {
    Start,
    After(AuditKey),
    End,
}

impl Progress {
    pub(crate) fn at(next: Option<AuditKey>) -> Self {
        next.map_or(Self::End, Self::After)
    }

    /// The next piece's, unless there is none.
    pub(crate) fn query(self, span: Span) -> Option<AuditQuery<'static>> {
        let after = match self {
            Self::Start => None,
            Self::After(key) => Some(key),
            Self::End => return None,
        };
        Some(AuditQuery { after, limit: Some(RECORDS_PER_PIECE), ..AuditQuery::whole(span) })
    }
}
