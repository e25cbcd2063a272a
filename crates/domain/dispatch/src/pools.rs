//! Making, reading and deleting pools.

use std::ops::RangeInclusive;

use clew_identity::{
    Permit,
    action::{DriveRuns, ManagePools, ReadPools},
};
use clew_protocol::{
    Code, Pool, PoolName, PoolSettings, Problem, Result, Role, UserId, check_above_zero, excerpt,
};
use clew_store::{AuditKind, Initiator, MemberRow, NewPool, TenantTx};
use serde_json::json;
use uuid::Uuid;

use crate::Dispatch;

const MAX_POOLS: usize = 100;
const MAX_NAMED: usize = 200;

impl Dispatch {
    /// Returns the pool, and whether it is new.
    pub async fn set_pool(
        &self,
        by: &Permit<ManagePools>,
        name: PoolName,
        settings: PoolSettings,
    ) -> Result<(Pool, bool)> {
        let mut tenant = self.store.tenant(by.actor().tenant).await?;
        let new = resolve(&mut tenant, settings).await?;
        let is_new = tenant.put_pool(name, &new).await?;
        if is_new && tenant.pool_names(None).await?.len() > MAX_POOLS {
            let message = format!("An organization may have {MAX_POOLS} pools. Delete one first.");
            return Err(Problem::new(Code::LimitExceeded, message));
        }
        let pool = tenant.pools(Some(name)).await?.pop().ok_or_else(|| pool_not_found(name))?;
        let NewPool { members, starters, watchers, lease_seconds, max_lapses, max_active, limit } =
            new;
        let detail = json!({
            "pool": name, "members": members, "starters": starters, "watchers": watchers,
            "leaseSeconds": lease_seconds, "maxLapses": max_lapses, "maxActive": max_active,
            "spendLimit": limit,
        });
        let subject = subject(&tenant);
        tenant
            .audit_detail(Initiator::Member(by.actor()), AuditKind::PoolSet, subject, detail)
            .await?;
        tenant.commit().await?;
        self.herald.offer(by.actor().tenant, name);
        Ok((pool, is_new))
    }

    pub async fn pool(&self, by: &Permit<ReadPools>, name: PoolName) -> Result<Pool> {
        let _turn = self.store.wait_to_list(by.actor().tenant).await?;
        let mut pools = self.store.tenant(by.actor().tenant).await?.pools(Some(name)).await?;
        pools.pop().ok_or_else(|| pool_not_found(name))
    }

    pub async fn pools(&self, by: &Permit<ReadPools>) -> Result<Vec<Pool>> {
        let _turn = self.store.wait_to_list(by.actor().tenant).await?;
        Ok(self.store.tenant(by.actor().tenant).await?.pools(None).await?)
    }

    /// Those to which the caller may send work.
    pub async fn open_pools(&self, by: &Permit<DriveRuns>) -> Result<Vec<PoolName>> {
        Ok(self.store.tenant(by.actor().tenant).await?.pool_names(Some(by.actor().user)).await?)
    }

    pub async fn delete_pool(&self, by: &Permit<ManagePools>, name: PoolName) -> Result<()> {
        let mut tenant = self.store.tenant(by.actor().tenant).await?;
        if !tenant.delete_pool(name).await? {
            return Err(pool_not_found(name));
        }
        let live = tenant.count_live_runs_in(name).await?;
        if live > 0 {
            let message = format!(
                "The pool '{name}' still has live runs: {live}. Let them end, or stop them, first."
            );
            return Err(Problem::new(Code::TenantStateConflict, message));
        }
        let (by, subject) = (Initiator::Member(by.actor()), subject(&tenant));
        tenant.audit_detail(by, AuditKind::PoolDelete, subject, json!({"pool": name})).await?;
        Ok(tenant.commit().await?)
    }
}

/// A pool has a name and no id, so its records are about the organization.
fn subject(tenant: &TenantTx) -> Uuid {
    tenant.id().uuid()
}

pub(crate) fn pool_not_found(name: PoolName) -> Problem {
    let message = format!(
        "There is no pool '{name}'. An administrator makes it with `clew pool set {name} --member HANDLE`."
    );
    Problem::new(Code::NotFound, message)
}

async fn resolve(tenant: &mut TenantTx, settings: PoolSettings) -> Result<NewPool> {
    let limit = settings.spend_limit.unwrap_or_default();
    check_above_zero("spendLimit.tokensPerDay", limit.tokens_per_day)?;
    check_above_zero("spendLimit.usdPerDay", limit.usd_per_day)?;
    check_above_zero("maxActive", settings.max_active)?;
    if settings.members.is_empty() {
        return Err(Problem::invalid("`members` is empty. Name who may take the pool's steps."));
    }
    let acts = |member: &MemberRow| {
        (member.role == Role::Auditor).then_some("an auditor, who changes nothing")
    };
    let is_person = |member: &MemberRow| {
        member.email.is_none().then_some("a service account, which reads no inbox").or(acts(member))
    };
    let starters = match &settings.starters {
        Some(names) => Some(members(tenant, "starters", names, acts).await?),
        None => None,
    };
    Ok(NewPool {
        lease_seconds: within("leaseSeconds", settings.lease_seconds.unwrap_or(60), 2..=3_600)?,
        max_lapses: within("maxLapses", settings.max_lapses.unwrap_or(3), 1..=1_000)?,
        members: members(tenant, "members", &settings.members, acts).await?,
        watchers: members(tenant, "watchers", &settings.watchers, is_person).await?,
        max_active: settings.max_active,
        starters,
        limit,
    })
}

fn within(field: &str, value: i32, range: RangeInclusive<i32>) -> Result<i32> {
    let (least, most) = (range.start(), range.end());
    let unfit = || {
        Problem::invalid(format!("`{field}` must be from {least} to {most}, and {value} is not."))
    };
    Some(value).filter(|value| range.contains(value)).ok_or_else(unfit)
}

/// `objection` says what is wrong with a member, if anything is.
async fn members(
    tenant: &mut TenantTx,
    field: &str,
    names: &[String],
    objection: impl Fn(&MemberRow) -> Option<&'static str>,
) -> Result<Vec<UserId>> {
    if names.len() > MAX_NAMED {
        return Err(Problem::invalid(format!("`{field}` holds at most {MAX_NAMED}.")));
    }
    let mut found = Vec::new();
    for name in names.iter().map(|name| name.trim().trim_start_matches('@').to_lowercase()) {
        let Some(id) = tenant.find_member(&name).await? else {
            return Err(Problem::invalid(format!(
                "`{field}`: {}",
                Problem::member_not_found(&name)
            )));
        };
        if let Some(what) = objection(&tenant.member(id).await?) {
            let name = excerpt(&name, 100);
            return Err(Problem::invalid(format!(
                "`{field}`: '{name}' is {what}. Name another member."
            )));
        }
        found.push(id);
    }
    found.sort_unstable();
    found.dedup();
    Ok(found)
}
