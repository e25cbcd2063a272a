//! A call with an outside effect: claim, act under a lease, then commit under the same fence.
//! An effect is never repeated, and no transaction is open while it happens.

use std::{sync::Arc, time::Duration};

use clew_coordination::AttemptLock;
use clew_delivery::Channels;
use clew_protocol::{
    Actor, AttemptId, AttemptState, Code, EntryKind, ExecutionId, Operation, Problem, Recovery,
    RunEvent,
};
use clew_runtime::Tries;
use clew_store::{Alongside, ClaimChange, Committed, LockChange, RunWrite};
use tokio::time::Instant;
use uuid::Uuid;

use crate::{
    Engine,
    call::Call,
    contended,
    effects::Effects,
    lease::Lease,
    record::{Recorded, store_state},
    run::Head,
};

/// A duplicate waits for this share of a lease before it hears `ATTEMPT_PROCESSING`.
const WAITS_PER_LEASE: u32 = 3;
/// In case a wake-up is lost.
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

/// What became of a claim that a duplicate has waited for.
pub(crate) enum Awaited {
    /// It is gone, so the run has the result.
    Settled,
    OutcomeUnknown,
}

impl Engine {
    /// Returns the answer, or `None` if the run has to be read again: the claim was lost to
    /// another call, or has lapsed.
    pub(crate) async fn perform(
        self: Arc<Self>,
        mut call: Call,
        channels: Arc<Channels>,
    ) -> Result<Option<String>, Problem> {
        let lock = AttemptLock {
            tenant: call.actor.tenant,
            run: call.head.id,
            owner: Uuid::new_v4(),
            fence: call.head.row_version + 1,
        };
        let (store, coordination) = (self.store.clone(), self.coordination.clone());
        let lease = Lease { store, coordination, lock, length: self.lease };
        if !self.claim(&mut call, &lease).await? {
            return Ok(None);
        }

        let result = tokio::select! {
            result = self.act_and_settle(&call, &lease, channels) => result,
            never = lease.heartbeat() => match never {},
        };
        if let Err(cause) = &result {
            tracing::warn!(run = %call.head.id, %cause, "a claimed attempt failed, so its outcome is unknown");
            lease.abandon().await;
        }
        self.coordination.release(&lease.lock).await;
        Ok(result.unwrap_or_default())
    }

    /// False if another write to the run got in first.
    async fn claim(&self, call: &mut Call, lease: &Lease) -> Result<bool, Problem> {
        let operation = if call.unstarted.is_some() { Operation::Start } else { Operation::Step };
        let mut write = claim_write(call);
        if let Some(answer) = write.input.take_if(|_| call.write.kind == EntryKind::Step) {
            write.input = Some(self.redact_claimed(call.actor, answer).await?);
        }
        let take = ClaimChange::Take { operation, owner: lease.lock.owner, lease: lease.length };
        self.runs.forget(call.actor, call.head.id);
        match self
            .store
            .commit(write, &Alongside { claim: Some(take), ..Alongside::default() })
            .await
        {
            Ok(committed) => Ok(committed == Committed::Won),
            // It may have committed all the same. If so, only this call can renew it.
            Err(error) if error.is_transient() => Ok(lease.confirm().await.is_ok()),
            Err(error) => Err(error.into()),
        }
    }

    async fn act_and_settle(
        &self,
        call: &Call,
        lease: &Lease,
        channels: Arc<Channels>,
    ) -> Result<Option<String>, Problem> {
        let mut effects = Effects::real(call, lease, channels);
        let mut outcome = self.play(call, &mut effects).await?;
        let mut head = Head { row_version: lease.lock.fence, ..call.head };
        let mut tries = Tries::default();
        while tries.allow_another().await {
            let mut new_lock = effects.new_lock.clone().filter(|_| outcome.state.is_on_lock());
            if let Some(LockChange::Shut { node_id, .. }) = &mut new_lock {
                *node_id = Some(outcome.state.node_id().into());
            }
            let settle = || {
                let mut write = call.write.clone();
                write.read_version = head.row_version;
                let alongside = Alongside {
                    claim: Some(ClaimChange::Settle { fence: lease.lock.fence }),
                    locks: call.lock.iter().chain(&new_lock).cloned().collect(),
                    note_reads: effects.note_reads.clone(),
                    ..Alongside::default()
                };
                self.record(call.actor, &call.audience, head, write, outcome.clone(), alongside)
            };
            match lease.persist(settle).await? {
                Recorded::Answer(answer) => return Ok(Some(answer)),
                Recorded::Fenced => return Ok(None),
                Recorded::Lost => {}
            }
            // The run has been given a note or a child, which changes nothing that the turn decided.
            head = lease.persist(|| self.head(call.actor, head.id)).await?;
            // Or the person's notes have changed, which may.
            if !outcome.saved_notes.is_empty() {
                outcome = self.play(call, &mut effects).await?;
            }
        }
        Err(contended())
    }

    /// Waits for the call that has claimed `attempt`. A different answer conflicts at once.
    pub(crate) async fn await_claim(
        &self,
        actor: Actor,
        run: ExecutionId,
        attempt: Uuid,
        fingerprint: Option<&[u8]>,
    ) -> Result<Awaited, Problem> {
        let deadline = Instant::now() + self.lease / WAITS_PER_LEASE;
        loop {
            let claim = self.store.claim(actor.tenant, run).await?;
            let Some(claim) = claim.filter(|claim| claim.attempt == attempt) else {
                return Ok(Awaited::Settled);
            };
            if claim.fingerprint.as_deref() != fingerprint {
                return Err(conflict(run));
            }
            if claim.state == AttemptState::OutcomeUnknown {
                return Ok(Awaited::OutcomeUnknown);
            }
            let left = deadline.checked_duration_since(Instant::now()).ok_or_else(processing)?;
            self.coordination.wait_for_release(actor.tenant, run, left.min(LONGEST_PAUSE)).await;
        }
    }
}

/// The write that stores a claim, and with it the run if this is its start. `call.write` is left
/// with what the result has still to store.
fn claim_write(call: &mut Call) -> Box<RunWrite> {
    let mut write = call.write.clone();
    write.kind = EntryKind::Claim;
    write.follows_version = true;
    write.revision = call.head.revision;
    write.waiting_for_person = call.head.waiting_for_person;
    write.next_attempt_id = call.head.attempt;
    write.next_node_id.clone_from(&write.node_id);
    if let Some(mut state) = call.unstarted.take() {
        // A live run has an attempt. This one is never presented.
        write.next_attempt_id = Some(AttemptId::presented_at(1));
        write.next_node_id = Some(state.node_id().into());
        write.events.push(RunEvent::Started);
        store_state(&mut write, &mut state);
        call.write.removed_value_ids.clone_from(&write.added_value_ids);
    }
    write
}

pub(crate) fn conflict(run: ExecutionId) -> Problem {
    let message = "This attempt was already used for a different answer. Nothing was changed.";
    Problem::new(Code::AttemptConflict, message).recover_by(Recovery::FollowCurrentStep(run))
}

pub(crate) fn processing() -> Problem {
    let message = "An earlier call is still executing this run's attempt. Nothing was changed.";
    Problem::new(Code::AttemptProcessing, message)
}

pub(crate) fn outcome_unknown(run: ExecutionId) -> Problem {
    let message = "The server was interrupted while it executed this attempt. A notification or PIN \
                   may have been sent, the answer was not stored, and nothing will be repeated.";
    Problem::new(Code::AttemptOutcomeUnknown, message).recover_by(Recovery::Inspect(run))
}
