//! Taking a version out of use.

use clew_identity::{Permit, action::Withdraw};
use clew_protocol::{Code, Problem, Result};
use clew_store::{AuditKind, Initiator};

use crate::Library;

impl Library {
    /// No run starts on the version again, and no run on it takes another step. Returns false if
    /// it was withdrawn already.
    pub async fn withdraw(
        &self,
        by: &Permit<Withdraw>,
        workflow: &str,
        revision: &str,
    ) -> Result<bool> {
        let not_found = || {
            let message = "No workflow of this organization has this UUID and revision.";
            Problem::new(Code::WorkflowNotFound, message)
        };
        let (Ok(workflow), Ok(revision)) = (workflow.parse(), revision.parse()) else {
            return Err(not_found());
        };
        let mut tenant = self.store.tenant(by.actor().tenant).await?;
        let (version, changed) =
            tenant.withdraw_version(workflow, revision).await?.ok_or_else(not_found)?;
        if changed {
            tenant.mark_runs_within(version).await?;
            tenant
                .audit(Initiator::Member(by.actor()), AuditKind::VersionWithdraw, version.uuid())
                .await?;
            tenant.commit().await?;
        }
        Ok(changed)
    }
}
