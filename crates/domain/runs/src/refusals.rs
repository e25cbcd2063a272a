//! The reasons for which a run turns a call away.

use clew_protocol::{AttemptState, Code, ExecutionId, Guard, Problem, Recovery, Result};
use clew_runtime::Tries;
use clew_store::RunSummaryRow;

/// Refuses a run that has ended, or that a call is in the middle of.
pub(crate) fn check_idle(run: &RunSummaryRow) -> Result<()> {
    match run {
        RunSummaryRow { attempt: None, .. } => Err(finished(run.id)),
        RunSummaryRow { lock_state: Some(AttemptState::Executing), .. } => Err(processing()),
        _ => Ok(()),
    }
}

pub(crate) fn finished(run: ExecutionId) -> Problem {
    Problem::new(Code::ExecutionFinished, format!("Execution '{run}' has already finished."))
}

pub(crate) fn conflict(run: ExecutionId) -> Problem {
    let message = "This attempt was already used for a different answer. Nothing was changed.";
    Problem::new(Code::AttemptConflict, message).recover_by(Recovery::FollowCurrentStep(run))
}

pub(crate) fn processing() -> Problem {
    let message = "An earlier call is still executing this run's attempt. Nothing was changed.";
    Problem::new(Code::AttemptProcessing, message)
}

pub(crate) fn locked(run: ExecutionId) -> Problem {
    Problem::new(
        Code::ExecutionLocked,
        "This run is locked until the person gives you its PIN. Nothing was changed.",
    )
    .recover_by(Recovery::AskForPin(run))
}

pub(crate) fn recovery_refused(why: impl Into<String>) -> Problem {
    Problem::new(Code::RecoveryRefused, why)
}

/// `part` is the name of `current` in `metadataRevisions`.
pub(crate) fn check_guard(
    run: &RunSummaryRow,
    guard: &Guard,
    part: &str,
    current: &str,
) -> Result<()> {
    if run.revision != guard.revision {
        return Err(Problem::stale_revision("run", guard.revision, run.revision));
    }
    if guard.part_revision != current {
        let message = format!(
            "This part of the run has changed since you read it. `execution_context` has its \
             revision in `metadataRevisions.{part}`. Nothing was changed."
        );
        return Err(Problem::new(Code::RevisionConflict, message));
    }
    Ok(())
}

pub(crate) fn check_text(field: &str, text: &str, limit: usize) -> Result<()> {
    if text.trim().is_empty() {
        return Err(Problem::invalid(format!("`{field}` is blank. Give it some text.")));
    }
    Problem::check_length(field, text, limit)
}

pub(crate) fn check_writable(run: &RunSummaryRow) -> Result<()> {
    check_idle(run)?;
    // The person is deciding on what the run holds now.
    if run.is_locked() { Err(locked(run.id)) } else { Ok(()) }
}

pub(crate) fn unfit(why: impl std::fmt::Display) -> Problem {
    Problem::invalid(format!("The run cannot be played again: {why}"))
}

pub(crate) fn stale(run: ExecutionId, why: &str) -> Problem {
    Problem::new(Code::AttemptStale, format!("{why} Nothing was changed."))
        .recover_by(Recovery::ResendOnce(run))
}

pub(crate) fn contended() -> Problem {
    let message = "Other calls kept changing this run. Repeating this one is safe.";
    Problem::new(Code::Unavailable, message)
}

/// Repeats a write that has lost to another, which `once` says by `None`, on what is there then.
pub(crate) async fn retry<T, F: Future<Output = Result<Option<T>>>>(
    once: impl Fn() -> F,
) -> Result<T> {
    let mut tries = Tries::default();
    while tries.allow_another().await {
        if let Some(done) = once().await? {
            return Ok(done);
        }
    }
    Err(contended())
}
