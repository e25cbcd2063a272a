//! Which runs a person sees.

use clew_identity::{
    Permit, Principal,
    action::{OverseeRuns, ReadRuns, Review},
};
use clew_protocol::{Actor, ExecutionId, Problem, Result};
use clew_runtime::offload;

use crate::{Insight, LineFilter, RunOwnerRow, Seen};

const MAX_OWNERS: u32 = 1_000;

impl Insight {
    /// Their own, or everybody's if they oversee runs.
    pub async fn runs(
        &self,
        by: &Principal,
        mut filter: LineFilter<'_>,
        limit: u32,
    ) -> Result<Vec<Seen>> {
        let viewer = by.permit::<ReadRuns>()?.actor();
        if !by.may::<OverseeRuns>() {
            filter.owner = Some(viewer.user);
        }
        let mut runs = Vec::new();
        loop {
            let page = self.page(viewer, filter, limit).await?;
            let is_last = page.len() < limit as usize;
            filter.after = page.last().map(|run| run.line.id);
            runs.extend(page.into_iter().filter(|run| run.matches(&filter)));
            if is_last || runs.len() >= limit as usize {
                runs.truncate(limit as usize);
                return Ok(runs);
            }
        }
    }

    pub async fn run(&self, by: &Principal, id: &str) -> Result<Seen> {
        let ids = [ExecutionId::read(id)?];
        let filter = LineFilter { ids: Some(&ids), ..LineFilter::default() };
        self.runs(by, filter, 1).await?.pop().ok_or_else(|| Problem::run_not_found(id))
    }

    /// The runs whose needs come to this person, whosever they are.
    pub async fn attended(
        &self,
        by: Permit<Review>,
        filter: LineFilter<'_>,
        limit: u32,
    ) -> Result<Vec<Seen>> {
        let filter = LineFilter { attendant: Some(by.actor().user), search: None, ..filter };
        self.page(by.actor(), filter, limit).await
    }

    /// Anybody's. The caller has checked that each of them is put to this person for a decision.
    pub async fn under_review(&self, by: Permit<Review>, ids: &[ExecutionId]) -> Result<Vec<Seen>> {
        let filter = LineFilter { ids: Some(ids), ..LineFilter::default() };
        match ids.len().try_into().unwrap_or(u32::MAX) {
            0 => Ok(Vec::new()),
            limit => self.page(by.actor(), filter, limit).await,
        }
    }

    pub async fn owners(&self, by: Permit<OverseeRuns>) -> Result<Vec<RunOwnerRow>> {
        Ok(self.store.tenant(by.actor().tenant).await?.run_owners(MAX_OWNERS).await?)
    }

    async fn page(&self, viewer: Actor, filter: LineFilter<'_>, limit: u32) -> Result<Vec<Seen>> {
        let lines = self.store.tenant(viewer.tenant).await?.run_lines(filter, limit).await?;
        let mut runs: Vec<_> = lines.into_iter().map(|line| Seen::new(viewer, line)).collect();
        let screened = runs.iter().filter(|it| it.needs_redacting()).map(|it| it.line.id);
        let redactors = self.privacy.redactors_of(viewer.tenant, screened.collect()).await?;
        if redactors.is_empty() {
            return Ok(runs);
        }
        offload(move || {
            let screened = runs.iter_mut().filter(|run| run.needs_redacting());
            screened.zip(redactors).for_each(|(run, redactor)| run.redact(&redactor));
            runs
        })
        .await
    }
}
