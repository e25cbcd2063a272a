//! Approvals, for the people who decide them.

use clew_identity::{
    Permit,
    action::{Decide, DriveRuns, Review},
};
use clew_library::{Part, compare_lines};
use clew_privacy::Screen;
use clew_protocol::{
    Actor, Code, Decision, ExecutionId, Intervened, Intervention, Problem, Result, Role, Timestamp,
    UserId, stored, subject_hash,
};
use clew_runtime::offload;
use clew_store::{
    AuditKind, DecisionRow, HoldRow, Initiator, PendingApproval, TenantTx, Text, Visit,
};
use clew_workflow::Awaited;
use serde_json::json;

use crate::Gates;

const MAX_COMMENT_CHARS: usize = 2_000;
const LISTED: i64 = 200;

#[derive(Debug)]
pub struct Approval {
    pub visit: Visit,
    pub node_id: String,
    pub workflow_slug: String,
    pub starter_handle: String,
    pub subject: String,
    /// A decision names this, and counts only if it is still the subject's.
    pub subject_hash: String,
    pub quorum: u32,
    /// The handles of those who may decide now.
    pub approvers: Vec<String>,
    pub decisions: Vec<DecisionRow>,
    pub earlier: Option<EarlierVersion>,
    pub created_at: Timestamp,
    pub expires_at: Option<Timestamp>,
    /// `approved`, `returned`, `expired` or `abandoned`. `None` while it is open.
    pub result: Option<String>,
    /// Whether the viewer has approved it, if they have decided.
    pub own_verdict: Option<bool>,
    /// Whether the viewer can decide it now.
    pub is_theirs: bool,
    /// Whether anything in the subject is hidden from the viewer.
    pub is_redacted: bool,
}

impl Approval {
    /// `returned` is the subject of the earlier version.
    fn hide(&mut self, returned: Option<&mut String>, screen: &Screen) {
        let stand_in = screen.stand_in(&self.node_id);
        for subject in returned.into_iter().chain([&mut self.subject]) {
            let shown = stand_in.clone().unwrap_or_else(|| screen.text(subject));
            self.is_redacted |= *subject != shown;
            *subject = shown;
        }
        let earlier = self.earlier.iter_mut().flat_map(|earlier| &mut earlier.decisions);
        for DecisionRow { comment: Text(comment), .. } in earlier.chain(&mut self.decisions) {
            *comment = screen.text(comment);
        }
    }
}

/// An approval as it is stored.
struct Exact {
    approval: Approval,
    /// Who may see its secrets. `None` if it was for a former owner.
    owner: Option<UserId>,
    /// The subject of the earlier version.
    returned: Option<String>,
}

impl Exact {
    fn compared(self) -> Approval {
        let Self { mut approval, returned, .. } = self;
        if let Some((earlier, returned)) = approval.earlier.as_mut().zip(returned) {
            earlier.changes = compare_lines(&(returned + "\n"), &format!("{}\n", approval.subject));
        }
        approval
    }
}

/// The subject as it was when it was last returned.
#[derive(Debug)]
pub struct EarlierVersion {
    pub decisions: Vec<DecisionRow>,
    /// From that one to this.
    pub changes: Vec<Part>,
}

impl Gates {
    /// What waits for this person, the oldest first.
    pub async fn pending_approvals(&self, by: &Permit<Review>) -> Result<Vec<PendingApproval>> {
        let actor = by.actor();
        Ok(self.store.tenant(actor.tenant).await?.approvals_for(actor.user, LISTED).await?)
    }

    /// The approval that a run waits at, if it does and this person attends the run.
    pub async fn open_approval(
        &self,
        by: &Permit<Review>,
        run: ExecutionId,
    ) -> Result<Option<Visit>> {
        let mut tenant = self.store.tenant(by.actor().tenant).await?;
        let attends = tenant.attends(by.actor().user, run).await?;
        let Some(hold) = tenant.hold(run, None).await?.filter(|_| attends) else { return Ok(None) };
        let is_approval = matches!(stored(&hold.awaited)?, Awaited::Approval { .. });
        Ok(is_approval.then_some(Visit { run, number: hold.visit }))
    }

    /// The workflow's slug, if the caller's client is now to send them to this approval: they can
    /// decide it, and have not been sent before. An agent waits again and again, and the person
    /// should be asked once.
    pub async fn offer_approval(
        &self,
        by: &Permit<DriveRuns>,
        visit: Visit,
    ) -> Result<Option<String>> {
        let approval = match self.exact_approval(by.actor(), visit).await {
            Ok(Exact { approval, .. }) if approval.is_theirs => approval,
            Err(problem) if problem.code != Code::NotFound => return Err(problem),
            _ => return Ok(None),
        };
        let mut tenant = self.store.tenant(by.actor().tenant).await?;
        let is_first = tenant.mark_offered(visit).await?;
        tenant.commit().await?;
        Ok(is_first.then_some(approval.workflow_slug))
    }

    /// Its approvers and the run's starter may see it, as may administrators and auditors. Only the
    /// starter sees its secrets.
    pub async fn approval(&self, by: &Permit<Review>, visit: Visit) -> Result<Approval> {
        let mut exact = self.exact_approval(by.actor(), visit).await?;
        let mut screen = None;
        if exact.owner != Some(by.actor().user) {
            screen = Some(self.runs.screen(by.actor(), visit.run, visit.number + 1).await?);
        }
        offload(move || {
            if let Some(screen) = screen {
                exact.approval.hide(exact.returned.as_mut(), &screen);
            }
            exact.compared()
        })
        .await
    }

    /// The approval with its secrets, for somebody who has yet to decide it. It is given only once
    /// the audit history says so.
    pub async fn reveal(&self, by: &Permit<Decide>, visit: Visit) -> Result<Approval> {
        let exact = self.exact_approval(by.actor(), visit).await?;
        if !exact.approval.is_theirs {
            let message = "Only somebody who can decide this now may reveal it.";
            return Err(Problem::new(Code::Forbidden, message));
        }
        let detail = json!({"nodeId": exact.approval.node_id, "visit": visit.number});
        let (person, kind) = (Initiator::Member(by.actor()), AuditKind::SubjectReveal);
        let mut tenant = self.store.tenant(by.actor().tenant).await?;
        tenant.audit_detail(person, kind, visit.run.uuid(), detail).await?;
        tenant.commit().await?;
        offload(move || exact.compared()).await
    }

    async fn exact_approval(&self, viewer: Actor, visit: Visit) -> Result<Exact> {
        let me = viewer.user;
        let mut tenant = self.store.tenant(viewer.tenant).await?;
        let (hold, subject, quorum) = approval_at(&mut tenant, visit).await?;
        let (approvers, decisions) =
            (tenant.approvers(visit).await?, tenant.decisions_on(visit).await?);
        let is_approver = approvers.iter().any(|approver| approver.id == me);
        if !is_approver && hold.owner != me && tenant.member(me).await?.role == Role::Member {
            return Err(not_found());
        }
        let run = tenant.run_summary(hold.owner, visit.run).await?.ok_or_else(not_found)?;
        let starter_handle = tenant.member(hold.owner).await?.handle;
        let first_visit = tenant.last_return(visit, &hold.node_id).await?.unwrap_or(visit.number);
        let owner = (first_visit >= tenant.private_before(visit.run).await?).then_some(hold.owner);
        let (earlier, returned) = earlier_version(tenant, visit, &hold.node_id).await?.unzip();
        let result = hold.result.or(hold.is_overdue.then(|| "expired".into()));
        let approval = Approval {
            is_redacted: false,
            own_verdict: decisions.iter().find(|it| it.by == me).map(|it| it.approves),
            is_theirs: is_approver && result.is_none() && decisions.iter().all(|it| it.by != me),
            approvers: approvers.into_iter().map(|approver| approver.handle).collect(),
            subject_hash: subject_hash(&subject),
            workflow_slug: run.workflow_slug,
            node_id: hold.node_id,
            created_at: hold.created_at,
            expires_at: hold.expires_at,
            visit,
            starter_handle,
            subject,
            quorum,
            decisions,
            earlier,
            result,
        };
        Ok(Exact { approval, owner, returned })
    }

    /// The engine checks that they are an approver, in the write that stores the decision.
    pub async fn decide(
        &self,
        by: &Permit<Decide>,
        run: ExecutionId,
        mut decision: Decision,
    ) -> Result<Intervened> {
        decision.comment = decision.comment.trim().replace("\r\n", "\n");
        Problem::check_length("comment", &decision.comment, MAX_COMMENT_CHARS)?;
        if !decision.approves && decision.comment.is_empty() {
            return Err(Problem::invalid(
                "Say in `comment` what has to change. The agent is given it.",
            ));
        }
        self.runs.intervene(by.actor(), run, Intervention::Decide(decision)).await
    }
}

fn not_found() -> Problem {
    Problem::new(Code::NotFound, "There is no such approval, or it is not for you.")
}

async fn approval_at(tenant: &mut TenantTx, at: Visit) -> Result<(HoldRow, String, u32)> {
    let hold = tenant.hold(at.run, Some(at.number)).await?.ok_or_else(not_found)?;
    match stored(&hold.awaited)? {
        Awaited::Approval { subject, quorum, .. } => Ok((hold, subject, quorum)),
        _ => Err(not_found()),
    }
}

/// With its subject. The changes are left to [`Exact::compared`].
async fn earlier_version(
    mut tenant: TenantTx,
    at: Visit,
    node_id: &str,
) -> Result<Option<(EarlierVersion, String)>> {
    let Some(number) = tenant.last_return(at, node_id).await? else { return Ok(None) };
    let (_, returned, _) = approval_at(&mut tenant, Visit { number, ..at }).await?;
    let decisions = tenant.decisions_on(Visit { number, ..at }).await?;
    Ok(Some((EarlierVersion { decisions, changes: Vec::new() }, returned)))
}
