//! Locks: the `lock` tool, and what a step meets on a locked run.

use clew_json::Node;
use clew_protocol::{
    Actor, Code, EntryKind, EntryOutcome, ExecutionId, Lock, LockAction, LockReport, LockStatus,
    Problem, Recovery, RunEvent,
};
use clew_runtime::Tries;
use clew_store::{Alongside, AuditKind, LockChange, LockRow, RunSummaryRow};
use serde_json::json;

use crate::{
    Engine, contended,
    control::{check_idle, unchanged},
    pin::{self, Guess, MAX_REASON_CHARS, MAX_WRONG_GUESSES},
};

const LISTED_LOCKS: i64 = 20;

/// What a step's answer does to the lock node that it answers.
pub(crate) struct Key {
    /// The id of the lock that is open, or why it stays shut.
    pub(crate) verdict: Result<String, String>,
    pub(crate) change: Option<LockChange>,
}

impl Engine {
    pub(crate) async fn lock_action(
        &self,
        actor: Actor,
        id: ExecutionId,
        action: LockAction,
    ) -> Result<LockReport, Problem> {
        match action {
            LockAction::Status => {
                self.summary(actor, id).await?;
                let lock = self.shut_lock(actor, id).await?.map(describe);
                Ok(LockReport { locked: Some(lock.is_some()), lock, ..LockReport::default() })
            }
            LockAction::List => {
                self.summary(actor, id).await?;
                let mut tenant = self.store.tenant(actor.tenant).await?;
                let locks =
                    tenant.locks(id, LISTED_LOCKS).await?.into_iter().map(describe).collect();
                let total = tenant.count_locks(id).await?;
                Ok(LockReport { locks: Some(locks), total: Some(total), ..LockReport::default() })
            }
            LockAction::Lock { reason } => self.shut(actor, id, reason).await,
            LockAction::Unlock { pin } => self.open_lock(actor, actor, id, Some(&pin)).await,
            LockAction::Approve => {
                let owner = self.store.tenant(actor.tenant).await?.run_owner(id).await?;
                let owner =
                    Actor { user: owner.ok_or_else(|| Problem::run_not_found(id))?, ..actor };
                self.open_lock(actor, owner, id, None).await
            }
        }
    }

    pub(crate) async fn shut_lock(
        &self,
        actor: Actor,
        id: ExecutionId,
    ) -> Result<Option<LockRow>, Problem> {
        let newest = self.store.tenant(actor.tenant).await?.locks(id, 1).await?.pop();
        Ok(newest.filter(|lock| lock.unlocked_at.is_none()))
    }

    /// Judges the answer to a lock node. The commit's guard makes sure that the lock is still as
    /// it was read here.
    pub(crate) async fn key(
        &self,
        actor: Actor,
        id: ExecutionId,
        shut: Option<LockRow>,
        input: Node<'_>,
    ) -> Result<Key, Problem> {
        let Some(lock) = shut else {
            let opened = self.store.tenant(actor.tenant).await?.last_node_lock(id).await?;
            return Ok(Key { verdict: Ok(opened.to_string()), change: None });
        };
        let guess = match input.get("pin").unwrap_or(input) {
            Node::String(text) => text.into(),
            number @ Node::Number(_) => number.to_string(),
            _ => String::new(),
        };
        Ok(match pin::check(&lock, &guess).await? {
            Guess::Right => {
                Key { verdict: Ok(lock.id.to_string()), change: Some(LockChange::Open) }
            }
            Guess::Wrong(why) => {
                Key { verdict: Err(why), change: Some(LockChange::CountWrongGuess) }
            }
            Guess::Unchecked(why) => Key { verdict: Err(why), change: None },
        })
    }

    /// This needs no claim: a PIN whose lock was never stored opens nothing, and a repeated call
    /// sends a new one.
    async fn shut(
        &self,
        actor: Actor,
        id: ExecutionId,
        reason: String,
    ) -> Result<LockReport, Problem> {
        if reason.trim().is_empty() {
            return Err(Problem::invalid(
                "`reason` is blank. Tell the person why the run is locked.",
            ));
        }
        Problem::check_length("reason", &reason, MAX_REASON_CHARS)?;
        check_lockable(&self.summary(actor, id).await?)?;
        let input = json!({"reason": reason}).to_string();
        let channels = self.courier.channels(actor.tenant, actor.user).await?;
        let lock = self.send_pin(&channels, id, reason).await?;
        let lock = lock.map_err(|why| Problem::new(Code::DeliveryFailed, why))?;
        let lock_id = if let LockChange::Shut { id, .. } = lock { Some(id) } else { None };

        let alongside = Alongside { locks: vec![lock], ..Alongside::default() };
        let mut tries = Tries::default();
        while tries.allow_another().await {
            let run = self.summary(actor, id).await?;
            check_lockable(&run)?;
            let mut write = unchanged(actor, &run, EntryKind::Lock);
            write.input = Some(input.clone().into());
            write.events.push(RunEvent::Waiting);
            if self.amend(actor, write, &alongside).await? {
                return Ok(LockReport { lock_id, locked: Some(true), ..LockReport::default() });
            }
        }
        Err(contended())
    }

    /// With no `pin`, `by` has the standing to open it without one.
    async fn open_lock(
        &self,
        by: Actor,
        owner: Actor,
        id: ExecutionId,
        pin: Option<&str>,
    ) -> Result<LockReport, Problem> {
        let wrong_pin = |why| Problem::new(Code::WrongPin, why).recover_by(Recovery::AskForPin(id));
        let mut tries = Tries::default();
        while tries.allow_another().await {
            let run = self.summary(owner, id).await?;
            check_idle(&run)?;
            let lock = self.shut_lock(owner, id).await?;
            let lock =
                lock.ok_or_else(|| Problem::invalid("This run is not locked. Go on with `step`."))?;
            let guess = match pin {
                Some(pin) => pin::check(&lock, pin).await?,
                None => Guess::Right,
            };

            let mut write = unchanged(by, &run, EntryKind::Unlock);
            let (change, result) = match guess {
                Guess::Unchecked(why) => {
                    self.tally(by, AuditKind::UnlockAttempt, id, Some(Code::WrongPin));
                    return Err(wrong_pin(why));
                }
                Guess::Wrong(why) => {
                    write.outcome = EntryOutcome::Refused;
                    (LockChange::CountWrongGuess, Err(wrong_pin(why)))
                }
                Guess::Right => {
                    let report = LockReport {
                        lock_id: Some(lock.id),
                        unlocked: Some(true),
                        ..LockReport::default()
                    };
                    (LockChange::Open, Ok(report))
                }
            };
            if self
                .amend(owner, write, &Alongside { locks: vec![change], ..Alongside::default() })
                .await?
            {
                return result;
            }
        }
        Err(contended())
    }
}

fn check_lockable(run: &RunSummaryRow) -> Result<(), Problem> {
    check_idle(run)?;
    if run.is_locked { Err(locked(run.id)) } else { Ok(()) }
}

pub(crate) fn locked(run: ExecutionId) -> Problem {
    Problem::new(
        Code::ExecutionLocked,
        "This run is locked until the person gives you its PIN. Nothing was changed.",
    )
    .recover_by(Recovery::AskForPin(run))
}

pub(crate) fn describe(lock: LockRow) -> Lock {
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
