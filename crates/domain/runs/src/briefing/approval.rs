//! What approvers said, as decisions that bind the steps after the approval.

use clew_protocol::{Decider, DecisionEntry, DecisionKind, Result, RunAccess, Timestamp};
use clew_workflow::RunState;

use super::{journal_of, keep_journal};
use crate::Engine;

impl Engine {
    /// `said` has each approver's handle and comment. The run still stands on the approval.
    pub(crate) async fn bind_comments(
        &self,
        access: RunAccess,
        state: &mut RunState,
        kind: DecisionKind,
        said: &[(&str, &str)],
    ) -> Result<()> {
        let said: Vec<_> = said.iter().filter(|(_, comment)| !comment.trim().is_empty()).collect();
        if said.is_empty() && state.annex().is_none() {
            return Ok(());
        }
        let mut journal = journal_of(state, access.run)?;
        let shelf = self.knowledge.shelf(access.tenant(), journal.generation).await?;
        let (redactor, node) = (shelf.redactor(&journal.key), state.node_id());
        let entry = |(handle, comment): &(&str, &str)| DecisionEntry {
            kind,
            actor: Decider::Person((*handle).into()),
            text: redactor.text(comment.trim()).replace("\r\n", "\n"),
            node: None,
            // After a return, the approval's own entry has the subject that was returned.
            artifact: (kind == DecisionKind::Returned).then(|| format!("artifact:{node}")),
            at: Timestamp::now(),
        };
        let entries = said.into_iter().map(entry);
        match kind {
            DecisionKind::Returned => journal.return_at(node, entries),
            _ => journal.decide_at(node, entries),
        }
        keep_journal(state, &journal)
    }
}
