//! When a caller stops waiting for its answer.

use std::time::Duration;

use clew_protocol::{Code, Problem, Recovery, Resend, Result};
use hyper::header::HeaderValue;
use tokio::time::{Instant, timeout_at};

/// On the wire it is the milliseconds that are left, so that clocks need not agree.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Deadline(Instant);

impl Deadline {
    pub(crate) fn after(timeout: Duration) -> Self {
        Self(Instant::now() + timeout)
    }

    pub(crate) fn from_header(value: &HeaderValue) -> Option<Self> {
        let millis: u32 = value.to_str().ok()?.parse().ok()?;
        Some(Self::after(Duration::from_millis(millis.into())))
    }

    pub(crate) fn to_header(self) -> HeaderValue {
        let left = self.0.saturating_duration_since(Instant::now());
        u32::try_from(left.as_millis()).unwrap_or(u32::MAX).into()
    }

    /// Drops `work` at the deadline, and does not begin it after.
    pub(crate) async fn enforce<T>(
        self,
        resend: Resend,
        work: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        if Instant::now() < self.0
            && let Ok(answer) = timeout_at(self.0, work).await
        {
            return answer;
        }
        Err(unanswered("The call ran past its deadline.", resend))
    }
}

/// For a command that an engine may have carried out.
pub(crate) fn unanswered(what_happened: &str, resend: Resend) -> Problem {
    let (advice, recovery) = match resend {
        Resend::Safe => ("Repeating the call is safe.", Recovery::Retry),
        Resend::Unsafe => ("It may or may not have taken effect.", Recovery::Reread),
    };
    Problem::new(Code::Unavailable, format!("{what_happened} {advice}")).recover_by(recovery)
}
