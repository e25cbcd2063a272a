//! Reading triggers and their firings.

use std::collections::HashMap;

use clew_identity::{Permit, action::ReadTriggers};
use clew_protocol::{
    Firing, FiringId, FiringOutcome, Result, TenantId, Trigger, TriggerName, TriggerSettings, links,
};
use clew_store::{TenantTx, TriggerRow};
use clew_trigger::{Action, Saved};

use crate::{
    Triggers, not_found,
    obstacles::{NO_ACCOUNT, Wanted, active_handle},
    read_stored,
};

const TIMES_SHOWN: usize = 5;

#[derive(Clone, Copy, Debug)]
pub struct FiringQuery {
    pub outcome: Option<FiringOutcome>,
    pub before: Option<FiringId>,
    pub limit: u32,
}

impl Triggers {
    pub async fn get(&self, by: &Permit<ReadTriggers>, name: &TriggerName) -> Result<Trigger> {
        let id = by.actor().tenant;
        let mut tenant = self.store.tenant(id).await?;
        let row = tenant.trigger(name).await?.ok_or_else(|| not_found(name))?;
        let shown = self.shown(&mut tenant, vec![row.clone()]).await?.pop();
        drop(tenant);
        Ok(Trigger {
            obstacle: self.obstacle(id, &row).await?,
            ..shown.ok_or_else(|| not_found(name))?
        })
    }

    /// By name.
    pub async fn list(
        &self,
        by: &Permit<ReadTriggers>,
        after: Option<&TriggerName>,
        only_failing: bool,
        limit: u32,
    ) -> Result<Vec<Trigger>> {
        let _turn = self.store.wait_to_list(by.actor().tenant).await?;
        let mut tenant = self.store.tenant(by.actor().tenant).await?;
        let rows = tenant.triggers(after.map_or("", |name| name), only_failing, limit).await?;
        self.shown(&mut tenant, rows).await
    }

    /// Newest first.
    pub async fn firings(
        &self,
        by: &Permit<ReadTriggers>,
        name: &TriggerName,
        FiringQuery { outcome, before, limit }: FiringQuery,
    ) -> Result<Vec<Firing>> {
        let _turn = self.store.wait_to_list(by.actor().tenant).await?;
        let mut tenant = self.store.tenant(by.actor().tenant).await?;
        let row = tenant.trigger(name).await?.ok_or_else(|| not_found(name))?;
        let firings = tenant.firings(&[row.id], outcome, before, limit).await?;
        Ok(firings.into_iter().map(|(_, firing)| firing).collect())
    }

    pub(crate) async fn shown(
        &self,
        tenant: &mut TenantTx,
        rows: Vec<TriggerRow>,
    ) -> Result<Vec<Trigger>> {
        let ids: Vec<_> = rows.iter().map(|row| row.id).collect();
        let mut last_firings =
            HashMap::<_, _>::from_iter(tenant.firings(&ids, None, None, 1).await?);
        let show = |row: TriggerRow| {
            let Saved { settings, definition, .. } = read_stored(&row)?;
            let schedule = definition.schedule().filter(|_| !row.is_paused);
            let next: Vec<_> =
                schedule.iter().flat_map(|it| it.after(row.now).take(TIMES_SHOWN)).collect();
            Ok(Trigger {
                settings: TriggerSettings { paused: Some(row.is_paused), ..settings },
                url: definition
                    .provider()
                    .map(|_| format!("{}{}", self.public_url, links::hook(tenant.id(), row.id))),
                description: definition.describe(),
                next_in_words: next
                    .iter()
                    .filter_map(|time| Some(schedule?.in_words(*time)))
                    .collect(),
                next,
                overlap_until: row.overlap_until,
                obstacle: None,
                failures: row.failures,
                last_firing: last_firings.remove(&row.id),
                refused_at: row.refused_at,
                refusal: row.refusal,
                name: row.name,
            })
        };
        rows.into_iter().map(show).collect()
    }

    async fn obstacle(&self, tenant: TenantId, row: &TriggerRow) -> Result<Option<String>> {
        let Some(account) = row.run_as else { return Ok(None) };
        Ok(match (&read_stored(row)?.definition.action, &row.workflow) {
            (Action::Start(start), Some(workflow)) => {
                let checked =
                    self.check_start(tenant, account, Wanted::by(start, workflow)).await?;
                checked.err().map(|obstacle| obstacle.1)
            }
            _ => {
                let handle = active_handle(&mut self.store.tenant(tenant).await?, account).await?;
                handle.is_none().then(|| NO_ACCOUNT.into())
            }
        })
    }
}
