//! Calls a minute, for each credential and each tenant, across all gateways.
//!
//! Redis counts each minute's permits. A process leases them a few at a time and remembers how
//! many were left, so most calls, and all of a refused flood, never reach Redis. Without Redis it
//! takes what was left to be its own.

use std::{
    fmt::Display,
    hash::Hash,
    ops::Range,
    sync::{Arc, LazyLock},
    time::Duration,
};

use clew_protocol::{Actor, ArtifactId, Code, Problem, Quotas, TenantId, TokenId};
use clew_runtime::{Cache, Expiry};
use redis::Script;
use tokio::{
    sync::{Mutex, Semaphore},
    time::{Instant, sleep},
};

use crate::{Redis, link::Link};

const WINDOW: Duration = Duration::from_secs(60);
/// A lease is this part of its limit, and at least one permit. So a limit below twice this is
/// exact, and a larger one is short by at most a lease for each other gateway.
const LEASES_PER_WINDOW: u32 = 1_000;
/// A caller that is refused more often than this in one window is ignoring `Retry-After`.
const PROMPT_REFUSALS: u32 = 100;
/// Its refusals are held back this long, so that its loop does not spin on everyone's processor.
/// The pause is random, or all of its connections would come back in one burst.
const FLOOD_PAUSE_MILLIS: Range<u64> = 50..250;
const MAX_PAUSED_REFUSALS: usize = 4_096;

/// Grants as many as are wanted and left, or none if that is fewer than are needed.
static LEASE: LazyLock<Script> = LazyLock::new(|| {
    Script::new(
        "local limit, needed, wanted = tonumber(ARGV[1]), tonumber(ARGV[2]), tonumber(ARGV[3])
         redis.call('SET', KEYS[1], 0, 'NX', 'PX', ARGV[4])
         local left = math.max(0, limit - redis.call('GET', KEYS[1]))
         local granted = left >= needed and math.min(wanted, left) or 0
         redis.call('INCRBY', KEYS[1], granted)
         return {granted, left - granted, math.max(0, redis.call('PTTL', KEYS[1]))}",
    )
});

#[derive(Debug, PartialEq, Eq)]
pub struct Limited {
    pub problem: Problem,
    pub retry_after_seconds: u64,
}

pub struct RateLimiter {
    credentials: Meter<TokenId>,
    runners: Meter<TokenId>,
    tenants: Meter<TenantId>,
    artifacts: Meter<ArtifactId>,
}

impl Redis {
    pub fn rate_limiter(&self) -> RateLimiter {
        RateLimiter {
            credentials: Meter::new(self.link.clone(), "credential"),
            runners: Meter::new(self.link.clone(), "fleet"),
            tenants: Meter::new(self.link.clone(), "organization"),
            artifacts: Meter::new(self.link.clone(), "page"),
        }
    }
}

impl RateLimiter {
    /// The credential is checked first, so one that floods does not use up its tenant's share.
    pub async fn admit(&self, actor: Actor, calls: u32, quotas: &Quotas) -> Result<(), Limited> {
        self.credentials.admit(actor.credential, calls, quotas.credential_calls_per_minute).await?;
        self.tenants.admit(actor.tenant, calls, quotas.calls_per_minute).await
    }

    /// For a runner's own calls. A whole fleet may share one token, so they have a count of their
    /// own, as large as the tenant's, and no flood of other calls costs them a lease.
    pub async fn admit_runner(&self, actor: Actor, quotas: &Quotas) -> Result<(), Limited> {
        self.runners.admit(actor.credential, 1, quotas.calls_per_minute).await
    }

    pub async fn admit_view(&self, artifact: ArtifactId, quotas: &Quotas) -> Result<(), Limited> {
        self.artifacts.admit(artifact, 1, quotas.artifact_views_per_minute).await
    }
}

struct Meter<K> {
    link: Link,
    subject: &'static str,
    /// Each is locked while it leases, so that the calls behind it share the one lease.
    windows: Cache<K, Arc<Mutex<Window>>>,
    pauses: Semaphore,
}

/// A minute that opens with the first call after the last one closed.
struct Window {
    closes: Instant,
    limit: u32,
    /// Permits that this process may spend.
    leased: u32,
    /// No more than this many remain to be leased.
    left: u32,
    refusals: u32,
}

impl Window {
    fn open(limit: u32) -> Self {
        Self { closes: Instant::now() + WINDOW, limit, leased: 0, left: limit, refusals: 0 }
    }
}

impl<K: Copy + Display + Hash + Eq + Send + Sync + 'static> Meter<K> {
    fn new(link: Link, subject: &'static str) -> Self {
        let windows = Cache::new(usize::MAX, Expiry::AfterUse(WINDOW));
        Self { link, subject, windows, pauses: Semaphore::new(MAX_PAUSED_REFUSALS) }
    }

    /// A `limit` of 0 is none.
    async fn admit(&self, key: K, calls: u32, limit: u32) -> Result<(), Limited> {
        if limit == 0 {
            return Ok(());
        }
        let window = self.windows.get_or_insert(key, || Arc::new(Mutex::new(Window::open(limit))));
        let mut window = window.lock().await;
        if Instant::now() >= window.closes || window.limit != limit {
            *window = Window::open(limit);
        }
        let needed = calls.saturating_sub(window.leased);
        if (1..=window.left).contains(&needed) {
            Box::pin(self.lease(key, &mut window, needed)).await;
        }
        if let Some(rest) = window.leased.checked_sub(calls) {
            window.leased = rest;
            return Ok(());
        }

        window.refusals = window.refusals.saturating_add(1);
        let (closes, is_flood) = (window.closes, window.refusals > PROMPT_REFUSALS);
        drop(window);
        if is_flood && let Ok(_pause) = self.pauses.try_acquire() {
            sleep(Duration::from_millis(rand::random_range(FLOOD_PAUSE_MILLIS))).await;
        }
        Err(self.refusal(closes, limit))
    }

    async fn lease(&self, key: K, window: &mut Window, needed: u32) {
        let wanted = needed.max(window.limit / LEASES_PER_WINDOW).min(window.left);
        let mut script = LEASE.key(format!("clew:rate:{}:{key}", self.subject));
        script.arg(window.limit).arg(needed).arg(wanted).arg(WINDOW.as_millis().to_string());
        let (granted, left) = match self.link.run::<(u32, u32, u32)>(&script).await {
            Some((granted, left, millis_left)) => {
                // Another gateway may have opened the window. Redis rounds its time down.
                let closes = Instant::now() + Duration::from_millis(1 + u64::from(millis_left));
                window.closes = window.closes.min(closes);
                (granted, left)
            }
            None => (wanted, window.left),
        };
        window.leased = window.leased.saturating_add(granted);
        // Never more than before, so that flushing Redis does not start the minute again.
        window.left = window.left.saturating_sub(granted).min(left);
    }

    fn refusal(&self, closes: Instant, limit: u32) -> Limited {
        let wait = closes.saturating_duration_since(Instant::now());
        let retry_after_seconds = (wait.as_secs_f64().ceil() as u64).max(1);
        let message = format!(
            "This {} has reached its limit of {limit} calls a minute. Wait {retry_after_seconds} seconds.",
            self.subject,
        );
        Limited { problem: Problem::new(Code::RateLimited, message), retry_after_seconds }
    }
}

#[cfg(test)]
mod tests {
    use std::{
        pin::pin,
        task::{Context, Poll, Waker},
    };

    use clew_protocol::UserId;
    use tokio::task::unconstrained;

    use super::*;

    fn limiter() -> RateLimiter {
        Redis { link: Link::absent() }.rate_limiter()
    }

    fn limits(credential_calls_per_minute: u32, calls_per_minute: u32) -> Quotas {
        Quotas { credential_calls_per_minute, calls_per_minute, ..Quotas::default() }
    }

    fn member_of(tenant: TenantId) -> Actor {
        Actor { tenant, user: UserId::generate(), credential: TokenId::generate(), address: None }
    }

    #[tokio::test]
    async fn a_credential_waits_out_its_minute() {
        let (limiter, limits, actor) =
            (limiter(), &limits(3, 100), member_of(TenantId::generate()));
        assert_eq!(limiter.admit(actor, 3, limits).await, Ok(()));
        let window = limiter.credentials.windows.get(&actor.credential).unwrap();

        window.lock().await.closes -= Duration::from_secs(20);
        let wait = limiter.admit(actor, 1, limits).await.unwrap_err().retry_after_seconds;
        assert!((30..=40).contains(&wait), "{wait}");
        window.lock().await.closes -= Duration::from_secs(40);
        assert_eq!(limiter.admit(actor, 1, limits).await, Ok(()));
    }

    #[tokio::test]
    async fn a_tenant_is_limited_as_a_whole_and_by_itself() {
        let (limiter, limits, tenant) = (limiter(), &limits(2, 3), TenantId::generate());
        let (flooding, quiet) = (member_of(tenant), member_of(tenant));
        for call in 0..10 {
            assert_eq!(limiter.admit(flooding, 1, limits).await.is_ok(), call < 2);
        }

        assert_eq!(limiter.admit(quiet, 1, limits).await, Ok(()));
        assert!(
            limiter
                .admit(quiet, 1, limits)
                .await
                .unwrap_err()
                .problem
                .message
                .contains("organization")
        );
        assert_eq!(limiter.admit(member_of(TenantId::generate()), 1, limits).await, Ok(()));
    }

    #[tokio::test]
    async fn only_a_flood_has_its_refusals_held_back() {
        let (limiter, limits, actor) = (limiter(), &limits(1, 0), member_of(TenantId::generate()));
        let is_refused_at_once = || {
            let call = pin!(unconstrained(limiter.admit(actor, 2, limits)));
            matches!(call.poll(&mut Context::from_waker(Waker::noop())), Poll::Ready(Err(_)))
        };
        assert!((0..PROMPT_REFUSALS).all(|_| is_refused_at_once()));

        assert!(!is_refused_at_once());
        assert!(limiter.admit(actor, 2, limits).await.is_err());
    }

    #[tokio::test]
    async fn a_new_limit_holds_at_once_and_zero_is_none() {
        let (limiter, actor) = (limiter(), member_of(TenantId::generate()));
        assert!(limiter.admit(actor, 2, &limits(1, 0)).await.is_err());
        assert_eq!(limiter.admit(actor, 2, &limits(2, 0)).await, Ok(()));
        assert_eq!(limiter.admit(actor, 5_000, &limits(0, 0)).await, Ok(()));
    }
}
