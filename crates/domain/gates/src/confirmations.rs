//! A migration or a fork that would get a run past a gate, waiting for an administrator.

use std::time::Duration;

use clew_identity::{
    Permit, Principal,
    action::{Confirm, Review},
};
use clew_protocol::{
    Actor, Code, ConfirmationId, Intervened, Intervention, InterventionOutcome, Mapping, Migrate,
    Problem, Result, Timestamp, VersionId, links, stored, to_store,
};
use clew_store::{AuditKind, ConfirmationRow, Initiator, TenantTx};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::Gates;

const LIFETIME: Duration = Duration::from_secs(7 * 24 * 60 * 60);
const KEPT_PER_REQUESTER: i64 = 50;

/// Each run comes with what the change does to its gates. A confirmation covers that and no more.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Change {
    Migration {
        workflow: String,
        revision: i32,
        version: VersionId,
        mapping: Mapping,
        runs: Vec<Intervened>,
    },
    Fork {
        step: i64,
        run: Intervened,
    },
}

#[derive(Debug)]
pub struct Confirmation {
    pub id: ConfirmationId,
    pub requester_handle: String,
    pub created_at: Timestamp,
    pub change: Change,
    /// With no answer, it has expired.
    pub is_over: bool,
    pub answer: Option<Answer>,
}

#[derive(Debug)]
pub struct Answer {
    pub by_handle: String,
    pub is_confirmed: bool,
    /// What became of each run. `None` until the change is carried out.
    pub done: Option<Vec<Intervened>>,
}

impl Change {
    pub fn runs(&self) -> &[Intervened] {
        match self {
            Self::Migration { runs, .. } => runs,
            Self::Fork { run, .. } => std::slice::from_ref(run),
        }
    }

    pub fn title(&self) -> String {
        match self {
            Self::Migration { workflow, revision, .. } => {
                format!("Move runs of {workflow} to revision {revision}")
            }
            Self::Fork { step, .. } => format!("Fork a run at step {step}"),
        }
    }
}

impl Confirmation {
    fn of(row: ConfirmationRow) -> Result<Self> {
        let ConfirmationRow { id, requester_handle, created_at, is_over, .. } = row;
        let done = row.outcome.as_deref().map(stored).transpose()?;
        let answer = row.answerer_handle.zip(row.is_confirmed);
        let answer =
            answer.map(|(by_handle, is_confirmed)| Answer { by_handle, is_confirmed, done });
        Ok(Self {
            id,
            requester_handle,
            created_at,
            change: stored(&row.request)?,
            is_over,
            answer,
        })
    }
}

impl Gates {
    /// Returns the URL of its page.
    pub(crate) async fn ask_for_confirmation(&self, by: Actor, change: &Change) -> Result<String> {
        let request = serde_json::to_vec(change).map_err(Problem::internal)?;
        let mut tenant = self.store.tenant(by.tenant).await?;
        let id =
            tenant.ask_for_confirmation(by.user, &request, LIFETIME, KEPT_PER_REQUESTER).await?;
        tenant.audit(Initiator::Member(by), AuditKind::ConfirmationRequest, id.uuid()).await?;
        tenant.commit().await?;
        Ok(format!("{}{}", self.public_url, links::confirmation(id)))
    }

    /// Those that wait for this person, and their own with what has come of them.
    pub async fn confirmations(&self, by: &Principal) -> Result<Vec<Confirmation>> {
        let viewer = by.permit::<Review>()?.actor();
        let mut tenant = self.store.tenant(viewer.tenant).await?;
        let rows = tenant.confirmations(None, viewer.user, by.may::<Confirm>()).await?;
        rows.into_iter().map(Confirmation::of).collect()
    }

    /// For whoever may answer it, and for whoever has asked.
    pub async fn confirmation(&self, by: &Principal, id: ConfirmationId) -> Result<Confirmation> {
        let viewer = by.permit::<Review>()?.actor();
        let mut tenant = self.store.tenant(viewer.tenant).await?;
        let row = tenant.confirmations(Some(id), viewer.user, false).await?.pop();
        let row = row.ok_or_else(not_found)?;
        if row.requester != viewer.user {
            by.permit::<Confirm>()?;
        }
        Confirmation::of(row)
    }

    /// Carries the change out, once, and keeps what became of each run.
    pub async fn confirm(&self, by: &Permit<Confirm>, id: ConfirmationId) -> Result<()> {
        let (mut tenant, change) = self.answer(by, id, true).await?;
        if let Change::Migration { version, .. } = change {
            check_in_use(&mut tenant, version).await?;
        }
        tenant.commit().await?;

        let mut done = Vec::new();
        for Intervened { execution_id: run, reasons, .. } in change.runs() {
            let confirmed = reasons.clone();
            let outcome = match &change {
                Change::Migration { version, mapping, .. } => {
                    let (version, mapping) = (*version, mapping.clone());
                    let migrate = Migrate { version, mapping, dry_run: false, confirmed };
                    self.migrate_run(by.actor(), *run, migrate).await
                }
                Change::Fork { step, .. } => {
                    let fork = Intervention::Fork { step: *step, confirmed };
                    self.runs.intervene(by.actor(), *run, fork).await
                }
            };
            done.push(outcome.unwrap_or_else(|problem| Intervened {
                reasons: vec![problem.message],
                ..Intervened::new(*run, InterventionOutcome::Refused)
            }));
        }
        let tenant = self.store.tenant(by.actor().tenant).await?;
        self.close(tenant, id, &format!("confirmed: {}", change.title()), &done).await
    }

    pub async fn decline(&self, by: &Permit<Confirm>, id: ConfirmationId) -> Result<()> {
        let (tenant, change) = self.answer(by, id, false).await?;
        self.close(tenant, id, &format!("declined: {}", change.title()), &[]).await
    }

    async fn close(
        &self,
        mut tenant: TenantTx,
        id: ConfirmationId,
        verdict: &str,
        done: &[Intervened],
    ) -> Result<()> {
        let page = links::confirmation(id);
        let notice = format!("Your request was {verdict}\n\n{}{page}", self.public_url);
        tenant.close_confirmation(id, &to_store(&done)?, &notice).await?;
        Ok(tenant.commit().await?)
    }

    async fn answer(
        &self,
        by: &Permit<Confirm>,
        id: ConfirmationId,
        confirms: bool,
    ) -> Result<(TenantTx, Change)> {
        let mut tenant = self.store.tenant(by.actor().tenant).await?;
        let request = tenant.answer_confirmation(id, by.actor().user, confirms).await?;
        let change: Change = stored(&request.ok_or_else(not_found)?)?;
        let runs: Vec<_> = change.runs().iter().map(|run| run.execution_id).collect();
        let (by, detail) =
            (Initiator::Member(by.actor()), json!({"confirmed": confirms, "runs": runs}));
        tenant.audit_detail(by, AuditKind::ConfirmationAnswer, id.uuid(), detail).await?;
        Ok((tenant, change))
    }
}

fn not_found() -> Problem {
    Problem::new(Code::NotFound, "This request has been answered, or has expired.")
}

pub(crate) async fn check_in_use(tenant: &mut TenantTx, version: VersionId) -> Result<()> {
    match tenant.is_withdrawn(version).await? {
        true => Err(Problem::new(
            Code::VersionWithdrawn,
            "An administrator has withdrawn that revision.",
        )),
        false => Ok(()),
    }
}
