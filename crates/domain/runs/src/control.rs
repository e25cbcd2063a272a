//! Writes to a run that are not steps. They leave its `revision` alone.

use clew_protocol::{
    Cancel, Cancelled, EntryKind, NoteUpdated, Problem, Result, RunAccess, Stop, Stopped,
    UpdateNote,
};
use clew_runtime::Tries;
use clew_store::{Alongside, AttemptLockChange, BranchOf, FanOutRow, HoldChanges, Visit};
use serde_json::json;

use crate::{
    Engine,
    amend::amendment,
    refusals::{check_idle, contended, retry},
};

pub(crate) const MAX_NOTE_CHARS: usize = 500;
const MAX_REASON_CHARS: usize = 500;
const CANCELLED: &str = "Cancelled, since the outcome of an attempt was unknown.";

impl Engine {
    pub async fn update_note(
        &self,
        access: RunAccess,
        UpdateNote(note): UpdateNote,
    ) -> Result<NoteUpdated> {
        Problem::check_length("note", &note, MAX_NOTE_CHARS)?;
        let input = json!({"note": note});
        let write = || async {
            let mut write =
                amendment(access, &self.summary(access).await?, EntryKind::Note, Some(&input));
            write.set_note(&note);
            Ok(self.amend(access, write, &Alongside::default()).await?.then_some(()))
        };
        retry(write).await?;
        Ok(NoteUpdated { execution_id: access.run, note, message: "Note updated.".into() })
    }

    pub async fn stop(&self, access: RunAccess, stop: Stop) -> Result<Stopped> {
        if stop.reason.trim().is_empty() {
            return Err(Problem::invalid("`reason` is blank. Say why the run is being stopped."));
        }
        Problem::check_length("reason", &stop.reason, MAX_REASON_CHARS)?;
        self.end(access, EntryKind::Stop, stop).await
    }

    pub async fn cancel(&self, access: RunAccess, cancel: Cancel) -> Result<Cancelled> {
        let stop =
            Stop { expected_revision: Some(cancel.expected_revision), reason: CANCELLED.into() };
        let Stopped { execution_id, revision, .. } =
            self.end(access, EntryKind::Cancel, stop).await?;
        Ok(Cancelled { execution_id, cancelled: true, revision })
    }

    /// A run that is stopped already keeps its reason, so that a repeated call succeeds.
    async fn end(&self, access: RunAccess, kind: EntryKind, stop: Stop) -> Result<Stopped> {
        let (mut tries, Stop { expected_revision, reason }) = (Tries::default(), stop);
        while tries.allow_another().await {
            let run = self.summary(access).await?;
            let (execution_id, revision) = (run.id, run.revision);
            let stopped = |stop_reason, changed| Stopped {
                execution_id,
                stopped: true,
                stop_reason,
                revision,
                changed,
            };
            if let Some(expected) = expected_revision.filter(|expected| *expected != revision) {
                return Err(Problem::stale_revision("run", expected, revision));
            }
            if let Some(earlier) = run.stop_reason {
                return Ok(stopped(earlier.into(), false));
            }
            check_idle(&run)?;
            if kind == EntryKind::Cancel && run.lock_state.is_none() {
                return Err(Problem::invalid(
                    "`cancel-execution` is for a run whose last attempt has an unknown outcome, and \
                     this is not one. Use `stop-execution`.",
                ));
            }

            let mut write = amendment(access, &run, kind, Some(&json!({"reason": reason})));
            write.stop(&reason);
            let attempt_lock = run.lock_state.map(|_| AttemptLockChange::Discard);
            let alongside =
                Alongside { attempt_lock, holds: HoldChanges::abandon(), ..Alongside::default() };
            if self.amend(access, write, &alongside).await? {
                self.redis.wake_waiters(run.id).await;
                self.pass_stop_on(access, run.routing.and_then(|routing| routing.branch)).await;
                return Ok(stopped(reason, true));
            }
        }
        Err(contended())
    }

    /// To the run's branches, and to its parent. The stop's commit has made both due, so this only
    /// spares them the wait, and its caller sees the branches stopped.
    async fn pass_stop_on(&self, access: RunAccess, branch: Option<BranchOf>) {
        let (tenant, run) = (access.tenant(), access.run);
        branch.into_iter().for_each(|branch| self.fan_outs.wake(tenant, branch.fan_out()));
        let latest = async { self.store.tenant(tenant).await?.fan_out(run, None).await };
        let Ok(Some(FanOutRow { summary, .. })) = latest.await else { return };
        let at = Visit { run, number: summary.visit };
        match access == access.by_server() {
            true => self.fan_outs.wake(tenant, at),
            false => self.fan_outs.wake_and_wait(tenant, at).await,
        }
    }
}
