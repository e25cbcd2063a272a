//! A turn with an outside effect: lock the attempt, act under a lease, then commit under the same
//! fence. An effect is never repeated, and no transaction is open while it happens.

use std::{sync::Arc, time::Duration};

use clew_delivery::Channels;
use clew_protocol::{
    AttemptId, AttemptState, EntryKind, Operation, Presentation, Result, RunAccess, RunEvent,
};
use clew_redis::AttemptLock;
use clew_runtime::Tries;
use clew_store::{Alongside, AttemptLockChange, Committed, PinLockChange, RunPosition, RunWrite};
use clew_workflow::Encoded;
use tokio::time::Instant;
use uuid::Uuid;

use crate::{
    Engine,
    effects::Effects,
    lease::Lease,
    refusals::{conflict, contended, processing},
    run::Head,
    turn::{Call, Taken},
};

/// A duplicate waits for this share of a lease before it hears `ATTEMPT_PROCESSING`.
const WAITS_PER_LEASE: u32 = 3;
/// In case a wake-up is lost.
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

/// What became of a lock that a duplicate has waited for.
pub(crate) enum LockEnd {
    /// It is gone, so the run has the result.
    Settled,
    OutcomeUnknown,
}

impl Engine {
    /// `None` if the run has to be read again: the lock went to another call, or has lapsed.
    pub(crate) async fn take_turn_with_effects(
        self: Arc<Self>,
        mut call: Call,
        channels: Arc<Channels>,
    ) -> Result<Option<Box<Presentation>>> {
        let lock = AttemptLock {
            tenant: call.access.tenant(),
            run: call.access.run,
            owner: Uuid::new_v4(),
            fence: call.head.row_version + 1,
        };
        let (store, redis) = (self.store.clone(), self.redis.clone());
        let lease = Lease { store, redis, lock, length: self.lease };
        if !self.lock_attempt(&mut call, &lease).await? {
            return Ok(None);
        }

        let result = tokio::select! {
            result = self.act_and_settle(&call, &lease, channels) => result,
            never = lease.heartbeat() => match never {},
        };
        if let Err(cause) = &result {
            tracing::warn!(run = %call.access.run, %cause, "a locked attempt failed, so its outcome is unknown");
            lease.abandon().await;
        }
        self.redis.release(&lease.lock).await;
        Ok(result.unwrap_or_default())
    }

    /// False if another write to the run got in first.
    async fn lock_attempt(&self, call: &mut Call, lease: &Lease) -> Result<bool> {
        let operation = if call.unstarted.is_some() { Operation::Start } else { Operation::Step };
        let mut write = lock_write(call);
        if let Some(answer) =
            write.entry.input.take_if(|_| call.write.entry.kind == EntryKind::Step)
        {
            write.entry.input = Some(self.redact_locked(call.access, answer).await?);
        }
        let take =
            AttemptLockChange::Take { operation, owner: lease.lock.owner, lease: lease.length };
        self.runs.forget(call.access);
        match self
            .store
            .commit(write, &Alongside { attempt_lock: Some(take), ..Alongside::default() })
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
    ) -> Result<Option<Box<Presentation>>> {
        let mut effects =
            Effects::real(call.access, call.write.entry.input.as_deref(), lease, channels);
        let mut outcome = self.play(&call.open, &mut effects).await?;
        let mut head = Head { row_version: lease.lock.fence, ..call.head };
        let mut tries = Tries::default();
        while tries.allow_another().await {
            let mut new_lock = effects.new_lock.clone().filter(|_| outcome.state.is_on_lock());
            if let Some(PinLockChange::Shut { node_id, .. }) = &mut new_lock {
                *node_id = Some(outcome.state.node_id().into());
            }
            let settle = || {
                let mut call = Call { head, is_heavy: true, ..call.clone() };
                call.write.read_version = head.row_version;
                // The lock has passed the fence, and the effects have been had.
                call.write.unfence();
                head.routing.into_iter().for_each(|routing| call.write.route(routing));
                let alongside = Alongside {
                    attempt_lock: Some(AttemptLockChange::Settle { fence: lease.lock.fence }),
                    pin_locks: call.pin_lock.iter().chain(&new_lock).cloned().collect(),
                    note_reads: effects.note_reads.clone(),
                    ..Alongside::default()
                };
                self.commit_turn(call, outcome.clone(), alongside)
            };
            match lease.persist(settle).await? {
                Taken::Presented(answer) => return Ok(Some(answer)),
                Taken::Fenced => return Ok(None),
                Taken::Lost => {}
            }
            // The run has been given a note or a child, which changes nothing that the turn decided.
            head = Head::of(&lease.persist(|| self.row(call.access)).await?);
            // Or the person's notes have changed, which may.
            if !outcome.saved_notes.is_empty() {
                outcome = self.play(&call.open, &mut effects).await?;
            }
        }
        Err(contended())
    }

    /// Waits for the call that has locked `attempt`. A different answer conflicts at once.
    pub(crate) async fn await_attempt_lock(
        &self,
        access: RunAccess,
        attempt: Uuid,
        fingerprint: Option<&[u8]>,
    ) -> Result<LockEnd> {
        let (tenant, run) = (access.tenant(), access.run);
        let deadline = Instant::now() + self.lease / WAITS_PER_LEASE;
        loop {
            let lock = self.store.attempt_lock(tenant, run).await?;
            let Some(lock) = lock.filter(|lock| lock.attempt == attempt) else {
                return Ok(LockEnd::Settled);
            };
            if lock.fingerprint.as_deref() != fingerprint {
                return Err(conflict(run));
            }
            if lock.state == AttemptState::OutcomeUnknown {
                return Ok(LockEnd::OutcomeUnknown);
            }
            let left = deadline.checked_duration_since(Instant::now()).ok_or_else(processing)?;
            self.redis.wait_for_release(tenant, run, left.min(LONGEST_PAUSE)).await;
        }
    }
}

/// The write that stores a lock, and with it the run if this is its start. `call.write` is left
/// with what the result has still to store.
fn lock_write(call: &mut Call) -> Box<RunWrite> {
    let mut write = call.write.clone();
    write.entry.kind = EntryKind::AttemptLock;
    write.follows_version = true;
    let Head { revision, attempt: attempt_id, waiting_for_person, .. } = call.head;
    let node_id = write.entry.node_id.clone();
    write.position = RunPosition { revision, node_id, attempt_id, waiting_for_person };
    if let Some(mut state) = call.unstarted.take() {
        // A live run has an attempt. This one is never presented.
        write.position.attempt_id = Some(AttemptId::presented_at(1));
        write.position.node_id = Some(state.node_id().into());
        write.announce(RunEvent::Started);
        let Encoded { head, added, removed } = state.encode();
        call.write.remove_values(added.iter().map(|(id, _)| *id).collect());
        write.set_state(head, added, removed);
    }
    write
}
