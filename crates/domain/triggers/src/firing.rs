//! What is stored of a verdict.

use clew_protocol::{FiringId, FiringOutcome, Result, Timestamp, TriggerId, excerpt, to_store};
use clew_runtime::METRICS;
use clew_store::{NewFiring, TriggerRow};
use clew_trigger::{Deed, Order, Verdict};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

pub(crate) const PAUSED: &str = "The trigger is paused.";
const MAX_REASON_CHARS: usize = 1_000;

/// All that it takes to carry out a firing, whatever its trigger is changed to meanwhile.
#[derive(Serialize, Deserialize)]
pub(crate) struct Work {
    pub(crate) workflow: Option<String>,
    pub(crate) order: Order,
}

/// One that has its outcome from the start.
pub(crate) fn closed(
    trigger: TriggerId,
    (identity, at): ([u8; 32], Timestamp),
    outcome: FiringOutcome,
    reason: &str,
) -> NewFiring {
    NewFiring {
        outcome: Some(outcome),
        reason: Some(stored_reason(reason)),
        ..blank(trigger, (identity, at))
    }
}

fn blank(trigger_id: TriggerId, (identity, at): ([u8; 32], Timestamp)) -> NewFiring {
    NewFiring {
        id: FiringId::generate(),
        trigger_id,
        identity: identity.into(),
        at,
        event: None,
        delivery_id: None,
        outcome: None,
        reason: None,
        work: None,
        deed: None,
        key: None,
    }
}

pub(crate) fn stored_reason(reason: &str) -> Vec<u8> {
    excerpt(reason, MAX_REASON_CHARS).as_bytes().into()
}

pub(crate) fn key_digest(trigger: TriggerId, order: &Order) -> Option<Vec<u8>> {
    Some(match order.key.as_deref()? {
        "" => trigger.uuid().into(),
        key => Sha256::digest(key).to_vec(),
    })
}

pub(crate) fn count(outcomes: impl IntoIterator<Item = FiringOutcome>) {
    outcomes
        .into_iter()
        .filter(|it| *it != FiringOutcome::Queued)
        .for_each(|it| METRICS.firing(it));
}

pub(crate) fn judged(
    row: &TriggerRow,
    cause: ([u8; 32], Timestamp),
    verdict: Verdict,
) -> Result<NewFiring> {
    Ok(match verdict {
        Verdict::Filtered(reason) => closed(row.id, cause, FiringOutcome::Filtered, &reason),
        _ if row.is_paused => closed(row.id, cause, FiringOutcome::Skipped, PAUSED),
        Verdict::Failed(reason) => closed(row.id, cause, FiringOutcome::Failed, &reason),
        Verdict::Ordered(order) => NewFiring {
            deed: Some(match &order.deed {
                Deed::Start { policy, .. } => policy.to_string(),
                Deed::Signal { .. } => "signal".into(),
            }),
            key: key_digest(row.id, &order),
            work: Some(to_store(&Work { workflow: row.workflow.clone(), order: *order })?),
            ..blank(row.id, cause)
        },
    })
}
