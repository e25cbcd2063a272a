//! Holds each call to its tenant's rate limits.

use clew_protocol::{Actor, ArtifactId, Quotas, TenantId};
use clew_redis::{Limited, RateLimiter, Redis};
use clew_runtime::Settings;
use clew_store::{AuditKind, Occurrence, Store};

pub struct Limiter {
    meters: RateLimiter,
    store: Store,
    /// The installation's.
    usual: Quotas,
}

impl Limiter {
    pub fn new(settings: &Settings, redis: &Redis, store: Store) -> Self {
        Self { meters: redis.rate_limiter(), store, usual: settings.quotas() }
    }

    pub async fn admit(&self, actor: Actor, calls: u32) -> Result<(), Limited> {
        let Some(quotas) = self.quotas(actor.tenant).await else { return Ok(()) };
        self.meters.admit(actor, calls, &quotas).await.inspect_err(|limited| {
            let (kind, refusal) = (AuditKind::CallRefused, Some(limited.problem.code));
            self.store.tally(actor, Occurrence { kind, call: None, subject: None, refusal });
        })
    }

    pub async fn admit_runner(&self, actor: Actor) -> Result<(), Limited> {
        match self.quotas(actor.tenant).await {
            Some(quotas) => self.meters.admit_runner(actor, &quotas).await,
            None => Ok(()),
        }
    }

    pub async fn admit_view(&self, tenant: TenantId, page: ArtifactId) -> Result<(), Limited> {
        match self.quotas(tenant).await {
            Some(quotas) => self.meters.admit_view(page, &quotas).await,
            None => Ok(()),
        }
    }

    async fn quotas(&self, tenant: TenantId) -> Option<Quotas> {
        // This setting turns all rate limits off, a tenant's own too.
        if self.usual.credential_calls_per_minute == 0 {
            return None;
        }
        // If the database is away, the call will say so itself.
        Some(self.store.quotas(tenant).await.unwrap_or(self.usual))
    }
}
