//! The door as a claim meets it: one run, and only the commands that working on it takes.

use clew_identity::{Principal, beyond_claim};
use clew_protocol::*;
use clew_store::GrantedClaim;

use crate::{Runs, UseCase, hosted::unattended, receipt::Receipt};

/// When a claim's token may send a command.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ForClaims {
    Never,
    WhileItStands,
    /// While it stands, and with the reply screened: earlier steps may have been its owner's.
    Screened,
    /// The engine knows what to do with one that has ended.
    Always,
}

impl Runs {
    /// Refuses a caller who could send `C` to no run at all.
    pub fn check<C: UseCase>(caller: &Principal) -> Result<()> {
        match caller.claimed_run() {
            Some(_) if C::FOR_CLAIMS != ForClaims::Never => Ok(()),
            _ => caller.permit::<C::Needs>().map(drop),
        }
    }

    pub(crate) async fn admit_claim(
        &self,
        access: RunAccess,
        run: ExecutionId,
        when: ForClaims,
    ) -> Result<RunAccess> {
        match when {
            ForClaims::Never => Err(beyond_claim("do this")),
            _ if run != access.run => {
                Err(Problem::run_not_found(run).recover_by(Recovery::FixInput))
            }
            ForClaims::Always => Ok(access),
            ForClaims::WhileItStands | ForClaims::Screened => Box::pin(self.standing(access)).await,
        }
    }

    /// Refuses a claim that has ended. Else its access, with the run's owner of today.
    pub async fn standing(&self, access: RunAccess) -> Result<RunAccess> {
        let id = access.claim.ok_or_else(Problem::claim_lost)?.id;
        let claim = self.store.tenant(access.tenant()).await?.claim(id).await?;
        let claim = claim.filter(|claim| claim.stands()).ok_or_else(Problem::claim_lost)?;
        Ok(RunAccess { owner: claim.owner, ..access })
    }

    /// For `clew-dispatch`: the step with which a claim begins.
    pub async fn claimed_step(&self, agent: &Principal, claim: GrantedClaim) -> Result<Presented> {
        match claim.receipt {
            Some(row) => {
                let mut step = Receipt::first(claim.run, row).await?.presentation;
                step.content.sections.push(unattended(claim.run));
                step.into_fields()
            }
            None => {
                self.ask(agent, claim.run, CurrentStep(Audience::default())).await?.into_fields()
            }
        }
    }

    /// For `clew-dispatch`, which has checked that the claim is this member's.
    pub async fn release(&self, access: RunAccess, claim: ClaimId) -> Result<()> {
        self.send(access, ReleaseClaim(claim)).await
    }
}
