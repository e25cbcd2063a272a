//! Chores that are done tenant by tenant: sealing, retention, measuring, purging and erasing. Each
//! may be cut off at any point.

use std::{mem, time::Duration};

use clew_protocol::{Code, Result, TenantId};
use clew_store::{Store, StoreError};
use tokio::time::{Instant, sleep_until};

use crate::{Worker, upkeep};

const ERASED_PER_TABLE: i32 = 2_000;
/// A deletion is looked at in this many quick rounds. What a run still needs then waits for a slow one.
const QUICK_PURGES: u32 = 3;

pub(crate) async fn run(Worker { store, audit, seal_period, .. }: &Worker) {
    let with_key = async {
        if !audit.can_seal() {
            return tracing::warn!(
                "CLEW_ENCRYPTION_KEYS is not set, so no audit record is sealed, no usage is \
                 counted, and no run expires"
            );
        }
        tokio::join!(
            in_turns("seal", *seal_period, || store.unsealed_tenants(), |id| audit.seal_some(id)),
            in_turns(
                "apply retention",
                upkeep::PERIOD,
                || store.tenants_with_retention(),
                |id| audit.remove_expired_runs(id)
            ),
        );
    };
    let (lately, purge) = (Some(*seal_period * QUICK_PURGES), |id| purge(store, id));
    tokio::join!(
        with_key,
        in_turns("purge", *seal_period, || store.tenants_to_purge(lately), purge),
        in_turns("purge", upkeep::PERIOD, || store.tenants_to_purge(None), purge),
        in_turns("measure", *seal_period, || store.tenants_to_measure(), |id| measure(store, id)),
        in_turns("erase", *seal_period, || store.due_erasures(), |id| erase_some(store, id)),
    );
}

/// Gives each tenant that is `due` one batch of `work`, which says whether there is more. So a
/// tenant with a long backlog, or one that fails, holds up no other.
async fn in_turns<D, W>(
    chore: &str,
    period: Duration,
    due: impl Fn() -> D,
    work: impl Fn(TenantId) -> W,
) where
    D: Future<Output = Result<Vec<TenantId>, StoreError>>,
    W: Future<Output = Result<bool>>,
{
    let (mut unfinished, mut next_look) = (Vec::new(), Instant::now());
    loop {
        if unfinished.is_empty() {
            sleep_until(next_look).await;
        }
        if Instant::now() >= next_look {
            next_look = Instant::now() + period;
            match due().await {
                Ok(tenants) => unfinished = tenants,
                Err(error) => {
                    tracing::warn!(chore, %error, "upkeep failed, and will be tried again")
                }
            }
        }
        for tenant in mem::take(&mut unfinished) {
            match work(tenant).await {
                Ok(has_more) => unfinished.extend(has_more.then_some(tenant)),
                Err(problem) if problem.code == Code::Unavailable => break,
                Err(problem) => {
                    tracing::warn!(chore, %tenant, %problem, "upkeep failed for a tenant")
                }
            }
        }
    }
}

async fn measure(store: &Store, id: TenantId) -> Result<bool> {
    let mut tenant = store.tenant(id).await?;
    tenant.measure_stored_bytes().await?;
    tenant.commit().await?;
    Ok(false)
}

async fn purge(store: &Store, id: TenantId) -> Result<bool> {
    store.purge_deleted(id).await?;
    Ok(false)
}

async fn erase_some(store: &Store, id: TenantId) -> Result<bool> {
    let mut tenant = store.tenant(id).await?;
    let has_more = tenant.erase_some_rows(ERASED_PER_TABLE).await?;
    tenant.commit().await?;
    Ok(has_more)
}
