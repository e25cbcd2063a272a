//! A migration or a fork that would get a run past a gate, waiting for an administrator.

use std::time::Duration;

use clew_identity::{Permit, action::Confirm};
use clew_protocol::{
    Actor, Code, ConfirmationId, Intervened, Intervention, Mapping, Migrate, Problem, Result,
    Timestamp, VersionId, links, stored,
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
    fn of(
        ConfirmationRow { id, requester_handle, request, created_at }: ConfirmationRow,
    ) -> Result<Self> {
        Ok(Self { id, requester_handle, created_at, change: stored(&request)? })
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

    /// The oldest first.
    pub async fn pending_confirmations(&self, by: &Permit<Confirm>) -> Result<Vec<Confirmation>> {
        let rows = self.store.tenant(by.actor().tenant).await?.confirmations(None).await?;
        rows.into_iter().map(Confirmation::of).collect()
    }

    pub async fn confirmation(
        &self,
        by: &Permit<Confirm>,
        id: ConfirmationId,
    ) -> Result<Confirmation> {
        let mut rows = self.store.tenant(by.actor().tenant).await?.confirmations(Some(id)).await?;
        Confirmation::of(rows.pop().ok_or_else(not_found)?)
    }

    /// Carries the change out, once, and says what became of each run.
    pub async fn confirm(
        &self,
        by: &Permit<Confirm>,
        id: ConfirmationId,
    ) -> Result<Vec<Intervened>> {
        let (mut tenant, change) = self.answer(by, id, true).await?;
        if let Change::Migration { version, .. } = change {
            check_in_use(&mut tenant, version).await?;
        }
        tenant.commit().await?;

        let mut done = Vec::new();
        for Intervened { execution_id: run, reasons, .. } in change.runs() {
            let confirmed = reasons.clone();
            done.push(match &change {
                Change::Migration { version, mapping, .. } => {
                    let migrate = Migrate {
                        version: *version,
                        mapping: mapping.clone(),
                        dry_run: false,
                        confirmed,
                    };
                    self.migrate_run(by.actor(), *run, migrate).await?
                }
                Change::Fork { step, .. } => {
                    self.runs
                        .intervene(by.actor(), *run, Intervention::Fork { step: *step, confirmed })
                        .await?
                }
            });
        }
        Ok(done)
    }

    pub async fn decline(&self, by: &Permit<Confirm>, id: ConfirmationId) -> Result<()> {
        Ok(self.answer(by, id, false).await?.0.commit().await?)
    }

    async fn answer(
        &self,
        by: &Permit<Confirm>,
        id: ConfirmationId,
        confirms: bool,
    ) -> Result<(TenantTx, Change)> {
        let mut tenant = self.store.tenant(by.actor().tenant).await?;
        let change: Change = stored(&tenant.take_confirmation(id).await?.ok_or_else(not_found)?)?;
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
