//! Writes that leave a run where it is, waiting on the same attempt at the same `revision`.

use clew_protocol::{Annotated, EntryKind, Result, RunAccess};
use clew_store::{Alongside, AnnotationChange, Committed, RunPosition, RunSummaryRow, RunWrite};
use clew_workflow::{Encoded, RunState};
use serde_json::Value;

use crate::Engine;

impl Engine {
    /// False if another write to the run got in first.
    pub(crate) async fn amend(
        &self,
        access: RunAccess,
        write: Box<RunWrite>,
        alongside: &Alongside,
    ) -> Result<bool> {
        let pool = write.routing().and_then(|routing| routing.pool);
        let is_won = self.amend_quietly(access, write, alongside).await?;
        // It may have ended a claim or a wait.
        pool.into_iter().for_each(|pool| self.herald.offer(access.tenant(), pool));
        Ok(is_won)
    }

    /// It wakes no runner.
    pub(crate) async fn amend_quietly(
        &self,
        access: RunAccess,
        write: Box<RunWrite>,
        alongside: &Alongside,
    ) -> Result<bool> {
        self.runs.forget(access);
        Ok(self.store.commit(write, alongside).await? == Committed::Won)
    }
}

/// `input` is for its history entry.
pub(crate) fn amendment(
    access: RunAccess,
    run: &RunSummaryRow,
    kind: EntryKind,
    input: Option<&Value>,
) -> Box<RunWrite> {
    let mut write = RunWrite::new(access, run.row_version, kind);
    write.entry.node_id.clone_from(&run.node_id);
    write.entry.input = input.map(|input| input.to_string().into());
    write.position = RunPosition {
        revision: run.revision,
        node_id: run.node_id.clone(),
        attempt_id: run.attempt,
        waiting_for_person: run.waiting_for_person,
    };
    run.routing.into_iter().for_each(|routing| write.route(routing));
    write
}

/// Adds to a write what has changed in the state since it was last stored.
pub(crate) fn store_state(write: &mut RunWrite, state: &mut RunState) {
    let Encoded { head, added, removed } = state.encode();
    write.set_state(head, added, removed);
}

/// What an annotation comes to, for a run as it was read.
pub(crate) struct Annotating {
    pub(crate) answer: Annotated,
    /// `None` if the run is like that already.
    pub(crate) change: Option<Mark>,
}

pub(crate) struct Mark {
    pub(crate) kind: EntryKind,
    /// For the history.
    pub(crate) input: Value,
    pub(crate) stored: AnnotationChange,
}
