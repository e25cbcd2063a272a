//! PIN locks: the `lock` tool, and what a step meets on a locked run.

use std::sync::Arc;

use clew_json::{Json, Node};
use clew_protocol::{
    Audience, Code, EntryKind, EntryOutcome, ForceUnlock, GetLock, ListLocks, Lock, LockReport,
    LockRun, LockStatus, Problem, Recovery, Result, RunAccess, RunEvent, Step, Unlock,
};
use clew_runtime::Tries;
use clew_store::{Alongside, AuditKind, PinLockChange, PinLockRow, RunSummaryRow};
use serde_json::json;

use crate::{
    Engine,
    amend::amendment,
    pin::{self, Guess, MAX_REASON_CHARS, MAX_WRONG_GUESSES},
    refusals::{check_idle, check_writable, contended, retry},
};

const LISTED_LOCKS: i64 = 20;

/// What a step's answer does to the lock node that it answers.
pub(crate) struct Key {
    /// The id of the lock that is open, or why it stays shut.
    pub(crate) verdict: Result<String, String>,
    pub(crate) change: Option<PinLockChange>,
}

impl Engine {
    pub async fn get_lock(&self, access: RunAccess, _: GetLock) -> Result<LockReport> {
        self.summary(access).await?;
        let lock = self.shut_lock(access).await?.map(describe);
        Ok(LockReport { locked: Some(lock.is_some()), lock, ..LockReport::default() })
    }

    pub async fn list_locks(&self, access: RunAccess, _: ListLocks) -> Result<LockReport> {
        let run = self.summary(access).await?.id;
        let mut tenant = self.store.tenant(access.tenant()).await?;
        let locks = tenant.locks(run, LISTED_LOCKS).await?.into_iter().map(describe).collect();
        let total = tenant.count_locks(run).await?;
        Ok(LockReport { locks: Some(locks), total: Some(total), ..LockReport::default() })
    }

    pub async fn unlock(
        self: &Arc<Self>,
        access: RunAccess,
        Unlock { pin, is_persons }: Unlock,
    ) -> Result<LockReport> {
        self.open_lock(access, Some(&pin), is_persons).await
    }

    pub async fn force_unlock(
        self: &Arc<Self>,
        access: RunAccess,
        _: ForceUnlock,
    ) -> Result<LockReport> {
        self.open_lock(access, None, false).await
    }

    pub(crate) async fn shut_lock(&self, access: RunAccess) -> Result<Option<PinLockRow>> {
        let newest = self.store.tenant(access.tenant()).await?.locks(access.run, 1).await?.pop();
        Ok(newest.filter(|lock| lock.unlocked_at.is_none()))
    }

    /// Judges the answer to a lock node. The commit's guard makes sure that the lock is still as
    /// it was read here.
    pub(crate) async fn key(
        &self,
        access: RunAccess,
        shut: Option<PinLockRow>,
        input: Node<'_>,
    ) -> Result<Key> {
        let Some(lock) = shut else {
            let opened =
                self.store.tenant(access.tenant()).await?.last_node_lock(access.run).await?;
            return Ok(Key { verdict: Ok(opened.to_string()), change: None });
        };
        let guess = match input.get("pin").unwrap_or(input) {
            Node::String(text) => text.into(),
            number @ Node::Number(_) => number.to_string(),
            _ => String::new(),
        };
        Ok(match pin::check(&lock, &guess).await? {
            Guess::Right => {
                Key { verdict: Ok(lock.id.to_string()), change: Some(PinLockChange::Open) }
            }
            Guess::Wrong(why) => {
                Key { verdict: Err(why), change: Some(PinLockChange::CountWrongGuess) }
            }
            Guess::Unchecked(why) => Key { verdict: Err(why), change: None },
        })
    }

    /// This needs no attempt lock: a PIN whose lock was never stored opens nothing, and a repeated call
    /// sends a new one.
    pub async fn lock_run(
        &self,
        access: RunAccess,
        LockRun { reason }: LockRun,
    ) -> Result<LockReport> {
        if reason.trim().is_empty() {
            return Err(Problem::invalid(
                "`reason` is blank. Tell the person why the run is locked.",
            ));
        }
        Problem::check_length("reason", &reason, MAX_REASON_CHARS)?;
        check_writable(&self.summary(access).await?)?;
        let input = json!({"reason": reason});
        let channels = self.courier.channels(access.tenant(), access.owner).await?;
        let lock = self.send_pin(&channels, access.run, reason).await?;
        let lock = lock.map_err(|why| Problem::new(Code::DeliveryFailed, why))?;
        let lock_id = if let PinLockChange::Shut { id, .. } = lock { Some(id) } else { None };

        let alongside = Alongside { pin_locks: vec![lock], ..Alongside::default() };
        retry(|| async {
            let run = self.summary(access).await?;
            check_writable(&run)?;
            let mut write = amendment(access, &run, EntryKind::Lock, Some(&input));
            write.announce(RunEvent::Waiting);
            Ok(self.amend(access, write, &alongside).await?.then_some(LockReport {
                lock_id,
                locked: Some(true),
                ..LockReport::default()
            }))
        })
        .await
    }

    /// Only the operator opens one with no `pin`.
    async fn open_lock(
        self: &Arc<Self>,
        access: RunAccess,
        pin: Option<&str>,
        is_persons: bool,
    ) -> Result<LockReport> {
        let wrong_pin =
            |why| Problem::new(Code::WrongPin, why).recover_by(Recovery::AskForPin(access.run));
        let mut tries = Tries::default();
        while tries.allow_another().await {
            let run = self.summary(access).await?;
            check_idle(&run)?;
            let lock = self.shut_lock(access).await?;
            let lock =
                lock.ok_or_else(|| Problem::invalid("This run is not locked. Go on with `step`."))?;
            let guess = match pin {
                Some(pin) => pin::check(&lock, pin).await?,
                None => Guess::Right,
            };

            let mut write = amendment(access, &run, EntryKind::Unlock, None);
            let (change, result) = match guess {
                Guess::Unchecked(why) => {
                    self.tally(access, AuditKind::UnlockAttempt, Some(Code::WrongPin));
                    return Err(wrong_pin(why));
                }
                Guess::Wrong(why) => {
                    write.entry.outcome = EntryOutcome::Refused;
                    (PinLockChange::CountWrongGuess, Err(wrong_pin(why)))
                }
                Guess::Right => {
                    let report = LockReport {
                        lock_id: Some(lock.id),
                        unlocked: Some(true),
                        ..LockReport::default()
                    };
                    (PinLockChange::Open, Ok(report))
                }
            };
            let alongside = Alongside { pin_locks: vec![change], ..Alongside::default() };
            if self.amend_quietly(access, write, &alongside).await? {
                let report = result?;
                if lock.node_id.is_some()
                    && let Err(cause) =
                        Box::pin(self.pass_open_lock(access, &run, is_persons)).await
                {
                    tracing::info!(run = %run.id, %cause, "an open lock is left for an agent to pass");
                }
                let pool = run.routing.and_then(|routing| routing.pool);
                pool.into_iter().for_each(|pool| self.herald.offer(access.tenant(), pool));
                self.redis.wake_waiters(run.id).await;
                return Ok(report);
            }
        }
        Err(contended())
    }

    /// Where no agent has opened the lock, or the run uses pools. Its agent would only be told to
    /// ask for the PIN.
    async fn pass_open_lock(
        self: &Arc<Self>,
        access: RunAccess,
        run: &RunSummaryRow,
        is_persons: bool,
    ) -> Result<()> {
        let state = self.load(access).await?.state;
        let is_hosted = run.routing.is_some_and(|routing| routing.pool.is_some())
            || state.programs().any(|program| program.workflow.pools().next().is_some());
        let Some(attempt) = run.attempt.filter(|_| is_persons || is_hosted) else { return Ok(()) };
        let step = Step {
            attempt,
            input: Json::default(),
            input_text: None,
            teleport_to: None,
            is_persons: false,
            audience: Audience::default(),
        };
        self.step(access.by_server(), step).await.map(drop)
    }
}

pub(crate) fn describe(lock: PinLockRow) -> Lock {
    Lock {
        lock_id: lock.id,
        node_id: lock.node_id,
        reason: lock.reason.into(),
        status: if lock.unlocked_at.is_some() { LockStatus::Unlocked } else { LockStatus::Active },
        guesses_left: MAX_WRONG_GUESSES - lock.wrong_guesses,
        created_at: lock.created_at,
        unlocked_at: lock.unlocked_at,
    }
}
