//! Showing the open step again. No node runs.

use clew_protocol::{
    Aside, Ask, AttemptState, Code, CurrentStep, DisplayStatus, Look, Problem, Recovery, Result,
    RunAccess, Shown, Sight, Trailer, Wording,
};

use crate::{Engine, hosted::unattended, receipt::Receipt, refusals::finished};

const UNMET: &str = "Nobody can pass this gate as things stand: too few members may approve, or its \
                     source of evidence is gone. Tell the person.";

impl Engine {
    /// As it was presented, with what has changed around it since.
    pub async fn current_step(
        &self,
        access: RunAccess,
        CurrentStep(audience): CurrentStep,
    ) -> Result<Shown> {
        let (run, id, tenant) = (self.summary(access).await?, access.run, access.tenant());
        let attempt = run.attempt.ok_or_else(|| finished(id))?;
        match run.lock_state {
            Some(AttemptState::OutcomeUnknown) => return Ok(Shown::OutcomeUnknown(id)),
            Some(_) => return Ok(Shown::Processing(id, attempt)),
            None => {}
        }
        let workflow = self.library.program(tenant, run.version).await?.workflow;
        if run.is_withdrawn
            || (workflow.has_subgraphs()
                && self.is_in_withdrawn_subgraph(tenant, &self.load(access).await?.state).await?)
        {
            let message = "An administrator has withdrawn the workflow version that this run is in, \
                           so its step can no longer be answered.";
            return Err(Problem::new(Code::CurrentPresentationStale, message)
                .recover_by(Recovery::DiagnoseAndRecover(id)));
        }
        let Receipt { mut presentation, provenance, .. } =
            self.receipt(access, attempt.sequence()).await?;
        let content = &mut presentation.content;
        self.knowledge.prompts().freshen(tenant).await?;
        let trailer = self.trailer((access, &audience), &workflow, &content.ask, true).await?;
        let (outline, stage) = (workflow.stages(), content.trailer.stage.take());
        content.trailer = Trailer { outline, stage, ..trailer };
        if workflow.subgraph_ids().next().is_some() && matches!(content.ask, Ask::Wait { .. }) {
            content.trailer.branches =
                self.live_branches(access, &run).await?.map(|(it, _)| it.into());
        }
        if let Wording::Verbatim { trailer, .. } = &mut content.wording {
            *trailer = None;
        }
        self.refresh(access, attempt, content, provenance).await?;
        match access.claim {
            Some(_) => content
                .sections
                .extend(self.handover(access).await?.into_iter().chain([unattended(id)])),
            None if run.is_locked() => {}
            None => content.aside = run.routing.and_then(|routing| routing.pool).map(Aside::Pool),
        }
        Ok(Shown::Step(presentation))
    }

    /// One look, for an agent that waits. The waiting itself is done in the gateway.
    pub async fn look(&self, access: RunAccess, Look { seen, audience }: Look) -> Result<Sight> {
        let (run, tenant) = (self.summary(access).await?, || self.store.tenant(access.tenant()));
        let Some(attempt) = run.attempt else {
            if let Some(reason) = run.stop_reason {
                return Ok(Sight::Stopped { reason: reason.into() });
            }
            let entry = tenant().await?.last_receipt(run.id).await?;
            let receipt = self.receipt(access, entry.ok_or_else(|| finished(run.id))?).await?;
            return Ok(Sight::Moved(Shown::Step(receipt.presentation)));
        };
        let hold = tenant().await?.hold(run.id, None).await?;
        let is_held_up = hold.is_some() || run.status != DisplayStatus::WaitingAgent;
        let is_a_pools = access.claim.is_none() && run.routing.is_some_and(|it| it.pool.is_some());
        let waits = run.lock_state == Some(AttemptState::Executing)
            || is_a_pools
            || (is_held_up && seen.is_none_or(|seen| seen == attempt));
        let step = self.current_step(access, CurrentStep(audience));
        let branches =
            if hold.is_some() && waits { self.live_branches(access, &run).await? } else { None };
        if !waits || (access.claim.is_none() && matches!(branches, Some((_, true)))) {
            return step.await.map(Sight::Moved);
        }
        let step = if seen.is_none() || branches.is_some() { Some(step.await?) } else { None };
        let is_unmet = hold.is_some() && tenant().await?.is_at_unmet_gate(run.id).await?;
        let remark = hold.and_then(|hold| hold.remark).or(is_unmet.then(|| UNMET.into()));
        Ok(Sight::Waiting { attempt, row_version: run.row_version, step, remark })
    }
}
