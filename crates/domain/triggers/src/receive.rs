//! Taking a webhook's delivery.
//!
//! A delivery is judged by this process's copy of its trigger, so a forged one costs no query. The
//! transaction that stores a good one checks that the copy was current.

use std::{sync::Arc, time::Duration};

use clew_protocol::{
    Code, Firing, FiringId, FiringOutcome, Problem, Provider, Result, TenantId, Timestamp,
    TriggerId,
};
use clew_runtime::{
    Cache, Expiry, Sensitive, Shares, Tries, offload, offload_if_large, room_for_request,
};
use clew_store::{LeasedFiring, NewFiring, TriggerRow};
use clew_trigger::{Definition, Delivery, Forged, Unreadable, Verified};
use http::HeaderMap;
use serde_json::Value;
use tokio::{sync::OnceCell, time::timeout};

use crate::{
    Triggers,
    firing::{closed, count, judged},
    read_stored,
};

/// GitHub, GitLab and Jira send at most 25 MB.
pub const MAX_DELIVERY_BYTES: usize = 32 * 1024 * 1024;
/// So long may a new secret be refused by a process that has just read the old one.
const COPY_KEPT: Duration = Duration::from_millis(100);
const REFUSAL_NOTED_EVERY: Duration = Duration::from_secs(30);
const CACHED: usize = 4_096;
const READS_AT_ONCE: usize = 4;
/// Slack waits three seconds for its answer.
const OUTCOME_AWAITED: Duration = Duration::from_millis(1_500);

type Key = (TenantId, TriggerId);

pub(crate) struct Hooks {
    /// Callers who come together share one read.
    copies: Cache<Key, Arc<OnceCell<Option<Arc<Hook>>>>>,
    refused: Cache<Key, ()>,
    /// Anybody can make up URLs, and so cause reads.
    readers: Shares,
}

pub struct Hook {
    tenant: TenantId,
    row: TriggerRow,
    definition: Definition,
    provider: Provider,
    /// The current one, and on a second line the one before it.
    secrets: Sensitive,
}

/// What became of a delivery that was not refused.
pub enum Receipt {
    /// The provider wants this answer.
    Handshake(Value),
    /// For a command, whose answer would be shown to whoever typed it.
    Silent,
    Stored(Firing),
}

/// A verified delivery, as it is to be stored and answered.
struct Judged {
    firing: NewFiring,
    /// `None` to answer with the firing.
    answer: Option<Result<Receipt>>,
}

impl Hooks {
    pub(crate) fn new() -> Self {
        Self {
            copies: Cache::new(CACHED, Expiry::AfterWrite(COPY_KEPT)),
            refused: Cache::new(CACHED, Expiry::AfterWrite(REFUSAL_NOTED_EVERY)),
            readers: Shares::new(READS_AT_ONCE),
        }
    }

    pub(crate) fn forget(&self, tenant: TenantId, trigger: TriggerId) {
        self.copies.remove(&(tenant, trigger));
        self.refused.remove(&(tenant, trigger));
    }
}

impl Hook {
    fn key(&self) -> Key {
        (self.tenant, self.row.id)
    }

    fn judge(&self, delivery: Delivery<'_>, verified: &Verified) -> Result<Result<Judged, Forged>> {
        let (Self { row, definition, .. }, now) = (self, Timestamp::now());
        let (firing, label, answer) = match delivery.event(verified, now) {
            Err(Unreadable::Forged(forged)) => return Ok(Err(forged)),
            Err(Unreadable::Malformed { identity, reason }) => {
                let firing = closed(row.id, (identity, now), FiringOutcome::Failed, &reason);
                (firing, None, Some(Err(Problem::invalid(reason))))
            }
            Ok(event) => {
                let verdict = definition.judge(&event);
                let silence = delivery.is_command().then_some(Receipt::Silent);
                let answer = silence.or(event.handshake().map(Receipt::Handshake));
                (judged(row, (event.identity, now), verdict)?, event.label(), answer.map(Ok))
            }
        };
        let (event, delivery_id) = (label.map(Into::into), delivery.id());
        Ok(Ok(Judged { firing: NewFiring { event, delivery_id, ..firing }, answer }))
    }

    fn delivery<'a>(&self, headers: &'a HeaderMap, body: &'a [u8]) -> Delivery<'a> {
        Delivery { provider: self.provider, headers, body }
    }
}

impl Triggers {
    pub async fn hook(&self, tenant: TenantId, trigger: TriggerId) -> Result<Arc<Hook>> {
        let copy = self.hooks.copies.get_or_insert((tenant, trigger), Arc::default);
        let hook = copy.get_or_try_init(|| self.read_hook(tenant, trigger)).await?;
        let message = "No trigger has this URL. Copy it again from the trigger's page.";
        hook.clone().ok_or_else(|| Problem::new(Code::NotFound, message))
    }

    async fn read_hook(&self, id: TenantId, trigger: TriggerId) -> Result<Option<Arc<Hook>>> {
        let _turn = self.hooks.readers.take(id, 1).await;
        let mut tenant = self.store.tenant(id).await?;
        let Some(row) = tenant.trigger_with_id(trigger).await? else { return Ok(None) };
        let sealed = tenant.secret(&row.secret_name).await?;
        drop(tenant);
        let definition = read_stored(&row)?.definition;
        let Some((provider, sealed)) = definition.provider().zip(sealed) else { return Ok(None) };
        let secrets = self.courier.unseal(id, &sealed);
        let secrets = secrets.map_err(|error| Problem::new(Code::NotConfigured, error.message))?;
        Ok(Some(Arc::new(Hook { tenant: id, row, definition, provider, secrets })))
    }

    /// `admit` is called once the delivery is known to be the tenant's.
    pub async fn receive(
        self: &Arc<Self>,
        mut hook: Arc<Hook>,
        (headers, body): (HeaderMap, Vec<u8>),
        admit: impl Fn() -> Result<()>,
    ) -> Result<Receipt> {
        if hook.delivery(&headers, &body).is_probe() {
            return Ok(Receipt::Silent);
        }
        let mut tries = Tries::default();
        let (headers, body) = (Arc::new(headers), Arc::new(body));
        while tries.allow_another().await {
            let sent = (Arc::clone(&hook), Arc::clone(&headers), Arc::clone(&body));
            let verify = move || {
                let (hook, headers, body) = sent;
                let valid = if hook.row.overlap_until.is_some() { 2 } else { 1 };
                let secrets: Vec<_> = hook.secrets.expose().lines().take(valid).collect();
                hook.delivery(&headers, &body).verify(&secrets, Timestamp::now())
            };
            let verified = match offload_if_large(body.len(), verify).await? {
                Ok(verified) => verified,
                Err(forged) => return Err(self.refuse(&hook, forged).await),
            };
            admit()?;
            room_for_request(&body).await?;
            let sent = (Arc::clone(&hook), Arc::clone(&headers), Arc::clone(&body));
            let judge = move || {
                let (hook, headers, body) = sent;
                hook.judge(hook.delivery(&headers, &body), &verified)
            };
            let Judged { firing, answer } = match offload(judge).await?? {
                Ok(judged) => judged,
                Err(forged) => return Err(self.refuse(&hook, forged).await),
            };
            if let Some((id, leased)) = self.store_firing(&hook, firing).await? {
                self.hasten(hook.tenant, leased).await;
                return match answer {
                    Some(answer) => answer,
                    None => {
                        Ok(Receipt::Stored(self.store.tenant(hook.tenant).await?.firing(id).await?))
                    }
                };
            }
            self.hooks.copies.remove(&hook.key());
            hook = self.hook(hook.tenant, hook.row.id).await?;
        }
        Err(Problem::overloaded())
    }

    /// Leases it too, if it is next in its line. `None` if the copy of its trigger is old.
    async fn store_firing(
        &self,
        hook: &Hook,
        firing: NewFiring,
    ) -> Result<Option<(FiringId, Option<LeasedFiring>)>> {
        let mut tenant = self.store.tenant(hook.tenant).await?;
        if tenant.is_suspended().await? {
            return Err(Problem::tenant_suspended());
        }
        tenant.admit_firing(&firing).await?;
        let state = |row: &TriggerRow| (row.id, row.revision, row.overlap_until);
        if tenant.lock_trigger(&hook.row.name).await?.as_ref().map(state) != Some(state(&hook.row))
        {
            return Ok(None);
        }
        let (new, outcome) = (firing.id, firing.outcome);
        let id = tenant.add_firings(&[firing]).await?.pop().unwrap_or(new);
        let leased = match outcome {
            None => tenant.lease_firings(self.terms, 1, Some(id)).await?.pop(),
            Some(_) => None,
        };
        tenant.commit().await?;
        count(outcome.filter(|_| id == new));
        Ok(Some((id, leased)))
    }

    /// So that the answer can have the outcome. If this is cut off, an engine does it.
    async fn hasten(self: &Arc<Self>, id: TenantId, leased: Option<LeasedFiring>) {
        let (Some(firing), triggers) = (leased, Arc::clone(self)) else { return };
        let task = tokio::spawn(async move {
            let result = [triggers.carry_out(id, firing).await];
            let mut tenant = triggers.store.tenant(id).await?;
            tenant.settle_firings(&result).await?;
            tenant.commit().await.map(|()| count(result.map(|it| it.outcome)))
        });
        let _ = timeout(OUTCOME_AWAITED, task).await;
    }

    /// The trigger's page shows that deliveries are refused, at the cost of a write now and then.
    async fn refuse(&self, hook: &Hook, forged: Forged) -> Problem {
        let mut is_first = false;
        self.hooks.refused.get_or_insert(hook.key(), || is_first = true);
        let note = async {
            let mut tenant = self.store.tenant(hook.tenant).await?;
            tenant.note_refusal(hook.row.id, &forged.to_string()).await?;
            tenant.commit().await
        };
        if is_first && let Err(error) = note.await {
            tracing::debug!(%error, "a refused delivery was not noted");
        }
        Problem::new(Code::Unauthenticated, forged.to_string())
    }
}
