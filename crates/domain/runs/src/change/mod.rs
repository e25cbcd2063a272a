//! Runs and change: moving one to another version, forking one, and trying a draft on past ones.

mod fork;
mod migrate;
mod recall;
mod rehearse;
mod replay;

use clew_protocol::{ExecutionId, Intervened, InterventionOutcome};

pub(crate) use self::{
    recall::keep_notes_seen,
    replay::{Forked, MAX_FORK_DEPTH, Migrated},
};

const EARLIER_PROTECTED: &str = "It runs an earlier version of a protected workflow.";

/// `None` if a person has overruled each of them, or there are none.
fn unconfirmed(
    run: ExecutionId,
    objections: &[String],
    confirmed: &[String],
) -> Option<Intervened> {
    objections.iter().any(|objection| !confirmed.contains(objection)).then(|| Intervened {
        reasons: objections.into(),
        ..Intervened::new(run, InterventionOutcome::NeedsConfirmation)
    })
}
