//! What a trigger would do with an event. Nothing is stored, and nothing starts.

use clew_identity::{Permit, action::ManageTriggers};
use clew_protocol::{FiringOutcome, Problem, Result, TenantId, Trial, TrialEvent, TriggerName};
use clew_runtime::offload;
use clew_store::TriggerRow;
use clew_trigger::{Deed, Event, Move, Order, Origin, Verdict, next_move};

use crate::{
    Triggers,
    firing::{PAUSED, key_digest},
    not_found,
    obstacles::Wanted,
    read_stored,
};

impl Triggers {
    pub async fn try_event(
        &self,
        by: &Permit<ManageTriggers>,
        name: &TriggerName,
        TrialEvent { event, event_type }: TrialEvent,
    ) -> Result<Trial> {
        let tenant = by.actor().tenant;
        let row = self.store.tenant(tenant).await?.trigger(name).await?;
        let row = row.ok_or_else(|| not_found(name))?;
        let (definition, now) = (read_stored(&row)?.definition, row.now);
        let judge = move || {
            let event = match (&definition.origin, event) {
                (Origin::Schedule(it), _) => Event::due(it, it.after(now).next().unwrap_or(now)),
                (Origin::Webhook(provider), Some(event)) => {
                    Event::pasted(*provider, event.into(), event_type.as_deref())
                }
                (Origin::Webhook(_), None) => {
                    return Err(Problem::invalid(
                        "`event` is missing. Give the JSON that its provider posts.",
                    ));
                }
            };
            Ok(definition.judge(&event))
        };
        let bare = |outcome, reason| Trial {
            outcome,
            reason,
            task: None,
            variables: None,
            key: None,
            payload: None,
        };
        let order = match offload(judge).await?? {
            Verdict::Filtered(reason) => return Ok(bare(FiringOutcome::Filtered, Some(reason))),
            Verdict::Failed(reason) => return Ok(bare(FiringOutcome::Failed, Some(reason))),
            Verdict::Ordered(order) => order,
        };
        let (outcome, reason) = self.foresee(tenant, &row, &order).await?;
        let trial = Trial { key: order.key.filter(|key| !key.is_empty()), ..bare(outcome, reason) };
        Ok(match order.deed {
            Deed::Start { task, variables, .. } => {
                Trial { task, variables: Some(variables), ..trial }
            }
            Deed::Signal { payload, .. } => Trial { payload: Some(payload), ..trial },
        })
    }

    async fn foresee(
        &self,
        tenant: TenantId,
        row: &TriggerRow,
        order: &Order,
    ) -> Result<(FiringOutcome, Option<String>)> {
        let mut own = None;
        if let (Deed::Start { variables, placement, .. }, Some(workflow), Some(account)) =
            (&order.deed, &row.workflow, row.run_as)
        {
            let (pool, variables) = (placement.pool, variables.clone());
            let wanted = Wanted { workflow, pool, variables, unknown: Vec::new() };
            if let Err(obstacle) = self.check_start(tenant, account, wanted).await? {
                return Ok((FiringOutcome::Failed, Some(obstacle.1)));
            }
            own = Some(row.id);
        }
        let holder = match key_digest(row.id, order) {
            Some(key) => self.store.tenant(tenant).await?.key_holder(&key, own).await?,
            None => None,
        };
        Ok(match next_move(order, holder, false) {
            _ if row.is_paused => (FiringOutcome::Skipped, Some(PAUSED.into())),
            Move::Start => (FiringOutcome::Started, None),
            Move::Replace(run) => {
                (FiringOutcome::Started, Some(format!("It would stop the run {run}.")))
            }
            Move::Signal(run) => {
                (FiringOutcome::Signalled, Some(format!("The run {run} has its key.")))
            }
            Move::Wait(reason) => (FiringOutcome::Queued, Some(reason)),
            Move::Skip(reason) => (FiringOutcome::Skipped, Some(reason)),
        })
    }
}
