//! Taking a run back from a claim that was given up, or whose lease has run out.

use clew_protocol::{
    ClaimEnding, ClaimId, EntryKind, Parking, ReleaseClaim, Result, RunAccess, Timestamp, to_store,
};
use clew_runtime::METRICS;
use clew_store::{Alongside, ClaimRow, Routing, RunSummaryRow};
use clew_workflow::{RunState, Turn};
use serde_json::json;

use crate::{
    Engine,
    amend::amendment,
    briefing::{has_journal, journal_of, keep_journal},
    load::Loaded,
    refusals::{check_idle, retry},
    spend::park,
    turn::{Call, Taken},
};

impl Engine {
    pub async fn release_claim(&self, access: RunAccess, claim: ReleaseClaim) -> Result<()> {
        retry(|| self.take_back(access, claim.0, true)).await
    }

    pub(super) async fn lapse_claim(&self, access: RunAccess, claim: ClaimId) -> Result<()> {
        retry(|| self.take_back(access, claim, false)).await
    }

    /// `None` if the run has to be read again. The claim is read after the run, so if it has been
    /// closed in between, and another has begun, this write loses.
    async fn take_back(
        &self,
        access: RunAccess,
        id: ClaimId,
        is_asked: bool,
    ) -> Result<Option<()>> {
        let run = self.summary(access).await?;
        let claim = self.store.tenant(access.tenant()).await?.claim(id).await?;
        let Some(claim) = claim.filter(|it| it.is_open && (is_asked || it.has_expired)) else {
            return Ok(Some(()));
        };
        let ending = if claim.has_expired { ClaimEnding::Lapsed } else { ClaimEnding::Released };
        let input = json!({"claimId": id, "ending": claim.ending.unwrap_or(ending)});
        let mut write = amendment(access, &run, EntryKind::Release, Some(&input));
        write.end_claim(ending);
        if claim.ending.is_some() {
            // It has only lingered.
            return Ok(self.amend(access, write, &Alongside::default()).await?.then_some(()));
        }

        // An answer that is having its effects was taken in time.
        check_idle(&run)?;
        let mut routing = self.count_lapse(access, run.routing.unwrap_or_default(), &claim).await?;
        let Loaded { head, mut state, .. } = self.load(access).await?;
        if head.row_version != run.row_version {
            return Ok(None);
        }
        let blocked = self.blocked(access, &run, &state).await?;
        if blocked.is_some() {
            routing = Routing { lapses: 0, parked: blocked, ..routing };
        }
        let is_stored = if state.is_presented() && blocked.is_none() {
            let mut write =
                head.superseded(access, EntryKind::Release, state.node_id(), to_store(&input)?);
            write.end_claim(ending);
            write.route(routing);
            if has_journal(&state) {
                let mut journal = journal_of(&state, run.id)?;
                journal.grant(Timestamp::now());
                keep_journal(&mut state, &journal)?;
            }
            let open = move |at| Turn::again(state.clone(), at);
            let outcome = self.pretend(access, open.clone()).await?;
            let call = Call::new(access, head, write, open);
            matches!(
                self.commit_turn(call, outcome, Alongside::default()).await?,
                Taken::Presented(_)
            )
        } else {
            // Its step takes an empty answer, or none, so there is nothing to present anew.
            write.route(routing);
            routing.parked.into_iter().for_each(|why| park(&mut write, routing, why));
            self.amend(access, write, &Alongside::default()).await?
        };
        Ok(is_stored.then(|| METRICS.claim_ended(ending)))
    }

    /// Why no agent could answer the step of a run that is idle.
    pub(crate) async fn blocked(
        &self,
        access: RunAccess,
        run: &RunSummaryRow,
        state: &RunState,
    ) -> Result<Option<Parking>> {
        if run.lock_state.is_some() {
            return Ok(Some(Parking::OutcomeUnknown));
        }
        let is_withdrawn =
            run.is_withdrawn || self.is_in_withdrawn_subgraph(access.tenant(), state).await?;
        Ok(is_withdrawn.then_some(Parking::Withdrawn))
    }

    async fn count_lapse(
        &self,
        access: RunAccess,
        routing: Routing,
        claim: &ClaimRow,
    ) -> Result<Routing> {
        let terms =
            self.store.tenant(access.tenant()).await?.pool_terms(claim.pool, claim.user).await?;
        let most = terms.map_or(1, |terms| terms.max_lapses);
        let lapses = if claim.answers == 0 { routing.lapses + 1 } else { 0 };
        Ok(Routing { lapses, parked: (lapses >= most).then_some(Parking::Lapses), ..routing })
    }
}
