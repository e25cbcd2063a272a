//! A person's decision on an approval.

use std::sync::Arc;

use clew_protocol::{
    Code, Decision, DecisionKind, EntryKind, Intervened, InterventionOutcome, Problem, Result,
    RunAccess, subject_hash,
};
use clew_store::{Alongside, HoldChanges, NewDecision, Visit};
use clew_workflow::{Awaited, Ending, Release};
use serde_json::json;

use super::Held;
use crate::{Engine, amend::amendment};

impl Engine {
    /// One return ends the wait. Approvals end it once they reach the quorum. `None` if the run has
    /// to be read again.
    pub(super) async fn decide(
        self: &Arc<Self>,
        access: RunAccess,
        decision: &Decision,
    ) -> Result<Option<Intervened>> {
        let Decision { visit, subject_hash: seen, approves, comment } = decision;
        let (by, at) = (access.by, Visit { run: access.run, number: *visit });
        let Held { mut run, awaited: Awaited::Approval { subject, quorum, .. }, .. } =
            self.held_in_time(access, *visit).await?
        else {
            return Err(Problem::invalid("The run does not wait for an approval."));
        };
        if *seen != subject_hash(&subject) {
            let message = "This is not the text that waits for approval. Reload the page.";
            return Err(Problem::new(Code::RevisionConflict, message));
        }

        let mut tenant = self.store.tenant(by.tenant).await?;
        let (approvers, mut earlier) =
            (tenant.approvers(at).await?, tenant.decisions_on(at).await?);
        drop(tenant);
        let me = approvers.iter().find(|approver| approver.id == by.user).ok_or_else(|| {
            Problem::new(Code::Forbidden, "You are not one of this step's approvers.")
        })?;
        if earlier.iter().any(|decision| decision.by == by.user) {
            return Err(Problem::new(Code::AlreadyExists, "You have decided on this already."));
        }
        // An approval counts only while the one who gave it could still give it.
        earlier.retain(|it| *approves && approvers.iter().any(|approver| approver.id == it.by));

        let mut said: Vec<_> = earlier.iter().map(|it| (&*it.handle, &*it.comment.0)).collect();
        said.push((&me.handle, comment.as_str()));
        let comments = said.iter().map(|(_, comment)| *comment).filter(|it| !it.is_empty());
        let mut details = json!({
            "by": said.iter().map(|(handle, _)| *handle).collect::<Vec<_>>().join(", "),
            "comment": comments.collect::<Vec<_>>().join("\n\n"),
            "subjectHash": seen,
        });
        let decision = NewDecision { by: by.user, approves: *approves, comment: comment.clone() };
        let holds = HoldChanges { decision: Some(decision), ..HoldChanges::default() };

        if *approves && said.len() < quorum as usize {
            let own = json!({"by": me.handle, "comment": comment, "subjectHash": seen});
            let write = amendment(access, &run.summary, EntryKind::Approve, Some(&own));
            let alongside = Alongside { holds, ..Alongside::default() };
            let is_kept = self.amend(access, write, &alongside).await?;
            return Ok(is_kept.then(|| Intervened::new(access.run, InterventionOutcome::Kept)));
        }
        let (kind, result) = match approves {
            true => (EntryKind::Approve, Ending::Approved),
            false => (EntryKind::Return, Ending::Returned),
        };
        let bound = if *approves { DecisionKind::ApprovalComment } else { DecisionKind::Returned };
        self.bind_comments(access, &mut run.state, bound, &said).await?;
        if let (false, Some(details)) = (approves, details.as_object_mut()) {
            details.insert("subject".into(), subject.into());
        }
        self.release(access, run, kind, Release::new(result, details), holds).await
    }
}
