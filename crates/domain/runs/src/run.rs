//! A run as the engine holds it between steps.

use clew_protocol::{AttemptId, EntryKind, ExecutionId, PoolName, RunAccess};
use clew_store::{BranchOf, Routing, RunRow, RunWrite};
use clew_workflow::RunState;

use crate::receipt::KeptTexts;

/// What a write needs to know of the row that it follows.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Head {
    pub(crate) parent: Option<ExecutionId>,
    /// 0 until the run is stored.
    pub(crate) row_version: i64,
    pub(crate) revision: i32,
    /// `None` before the run starts and after it ends.
    pub(crate) attempt: Option<AttemptId>,
    pub(crate) has_children: bool,
    pub(crate) has_reminders: bool,
    pub(crate) waiting_for_person: bool,
    pub(crate) routing: Option<Routing>,
}

impl Head {
    pub(crate) fn of(row: &RunRow) -> Self {
        Self {
            parent: row.parent,
            row_version: row.row_version,
            revision: row.revision,
            attempt: row.attempt,
            has_children: row.has_children,
            has_reminders: row.has_reminders,
            waiting_for_person: row.waiting_for_person,
            routing: row.routing,
        }
    }

    /// The pool that the run's step belongs to.
    pub(crate) fn pool(self) -> Option<PoolName> {
        self.routing?.pool
    }

    pub(crate) fn branch(self) -> Option<BranchOf> {
        self.routing?.branch
    }

    /// A write that makes the run's attempt stale, from the node that it stands on.
    pub(crate) fn superseded(
        self,
        access: RunAccess,
        kind: EntryKind,
        node_id: &str,
        input: Vec<u8>,
    ) -> Box<RunWrite> {
        let mut write = RunWrite::new(access, self.row_version, kind);
        write.use_up(self.attempt);
        (write.entry.node_id, write.entry.input) = (Some(node_id.into()), Some(input));
        write
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Run {
    pub(crate) head: Head,
    pub(crate) state: RunState,
    pub(crate) kept: KeptTexts,
}
