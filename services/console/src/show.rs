//! Numbers and times, as people read them.

use std::borrow::Borrow;

use clew_insight::Seen;
use clew_protocol::{DisplayStatus, ExecutionId, Timestamp};
use uuid::Uuid;

const MINUTE: i64 = 60_000;
const HOUR: i64 = 60 * MINUTE;
const DAY: i64 = 24 * HOUR;

pub(crate) fn span(millis: impl Borrow<i64>) -> String {
    match *millis.borrow() {
        millis @ ..1_000 => format!("{millis} ms"),
        millis @ ..MINUTE => format!("{:.1} s", millis as f64 / 1e3),
        millis @ ..HOUR => format!("{} min", millis / MINUTE),
        millis @ ..DAY => format!("{} h", millis / HOUR),
        millis => format!("{} d", millis / DAY),
    }
}

pub(crate) fn ago(at: impl Borrow<Timestamp>) -> String {
    match Timestamp::now().epoch_millis() - at.borrow().epoch_millis() {
        ..MINUTE => "just now".into(),
        millis if millis < 7 * DAY => format!("{} ago", span(millis)),
        _ => at.borrow().day().to_string(),
    }
}

pub(crate) fn bytes(count: impl Borrow<i64>) -> String {
    match *count.borrow() as f64 {
        count @ ..1e6 => format!("{:.1} kB", count / 1e3),
        count @ ..1e9 => format!("{:.1} MB", count / 1e6),
        count => format!("{:.1} GB", count / 1e9),
    }
}

/// 0 of nothing.
pub(crate) fn percent(part: impl Borrow<i64>, whole: impl Borrow<i64>) -> i64 {
    let whole = *whole.borrow();
    (part.borrow().saturating_mul(100) + whole / 2).checked_div(whole).unwrap_or(0).clamp(0, 100)
}

/// An id begins with a time that many share.
pub(crate) fn end_of(id: Uuid) -> String {
    format!("{:08x}", id.as_u128() as u32)
}

pub(crate) fn short(id: impl Borrow<ExecutionId>) -> String {
    end_of(id.borrow().uuid())
}

pub(crate) fn title(run: &Seen) -> String {
    let plain = || format!("{} {}", run.line.workflow_slug, short(run.line.id));
    run.name().map_or_else(plain, Into::into)
}

/// What it needs says more than that it is live.
pub(crate) fn state(run: &Seen) -> (&'static str, &'static str) {
    run.line.concern.map_or_else(|| status(run.line.status), crate::concern::tag)
}

/// Its word, and the class of its tag.
pub(crate) fn status(status: impl Borrow<DisplayStatus>) -> (&'static str, &'static str) {
    match status.borrow() {
        DisplayStatus::WaitingAgent => ("running", "busy"),
        DisplayStatus::WaitingUser => ("waiting", "warn"),
        DisplayStatus::Locked => ("locked", "warn"),
        DisplayStatus::Completed => ("completed", "good"),
        DisplayStatus::Failed => ("failed", "bad"),
        DisplayStatus::Stopped => ("stopped", ""),
    }
}
