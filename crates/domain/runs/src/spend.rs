//! What a run has spent, and parking it at its limit.

use clew_protocol::{
    ClaimEnding, Code, EntryKind, ExecutionId, GetHosting, Hosting, Parking, Problem, ReportUsage,
    Result, RunAccess, SpendLimit, TokenUsage, Unpark, stored,
};
use clew_store::{
    Alongside, BranchOf, GateNotice, Routing, RunSpend, RunSummaryRow, RunWrite, UsageReport,
};
use clew_workflow::{Awaited, RunState};
use serde_json::json;

use crate::{
    Engine,
    amend::amendment,
    briefing::journal_of,
    control::MAX_NOTE_CHARS,
    door::anybodys,
    load::Loaded,
    refusals::{check_idle, retry},
};

impl Engine {
    /// An ended run takes it too, and so does a claim that has just ended, since the last step's
    /// report comes after its answer.
    pub async fn report_usage(
        &self,
        access: RunAccess,
        ReportUsage { usage, key }: ReportUsage,
    ) -> Result<TokenUsage> {
        Problem::check_length("nodeId", &usage.node_id, MAX_NOTE_CHARS)?;
        Problem::check_length("model", &usage.model, MAX_NOTE_CHARS)?;
        let (usage, branch) = retry(|| async {
            // The rest is read after the run, so any report in between makes this write lose.
            let (run, mut usage) = (self.summary(access).await?, usage.clone());
            if usage.node_id.is_empty() {
                usage.node_id = run.node_id.clone().unwrap_or_default();
            }
            let branch = run.routing.and_then(|routing| routing.branch);
            let mut tenant = self.store.tenant(access.tenant()).await?;
            if let Some(key) = key
                && tenant.has_usage_key(run.id, key).await?
            {
                return Ok(Some((usage, branch)));
            }
            let claim = match access.claim {
                Some(claim) => {
                    let claim = tenant.claim(claim.id).await?.filter(|it| !it.is_long_over);
                    Some(claim.ok_or_else(Problem::claim_lost)?)
                }
                None => None,
            };
            let pool = claim.as_ref().map(|claim| claim.pool);
            // Its agent says nothing of whether the next one reports a cost.
            let was_cut_off = claim.and_then(|it| it.ending).is_some_and(ClaimEnding::is_abrupt);
            let spend = tenant.run_spend(run.id).await?;
            drop(tenant);

            let mut write = amendment(access, &run, EntryKind::Usage, Some(&json!(usage)));
            write.unfence();
            let report =
                UsageReport { key, pool, by: access.by.user, usage: usage.clone(), branch };
            if let Some(mut routing) = run.routing.filter(|_| run.attempt.is_some()) {
                routing.unreported = routing.unreported.map(|n| if was_cut_off { n } else { 0 });
                write.route(routing);
                let is_unpriced =
                    routing.unreported.is_some() && usage.usd.is_none() && !was_cut_off;
                let why = reached_with(spend, &report).or(is_unpriced.then_some(Parking::Unpriced));
                if let (None, Some(why)) = (routing.parked, why) {
                    park(&mut write, routing, why);
                }
            }
            let alongside = Alongside { usage: Some(report), ..Alongside::default() };
            Ok(self.amend(access, write, &alongside).await?.then_some((usage, branch)))
        })
        .await?;
        if let Some(branch) = branch
            && let Err(cause) = Box::pin(self.park_above(access, branch)).await
        {
            tracing::info!(run = %access.run, %cause, "a run at its limit is left for the timers to park");
        }
        Ok(usage)
    }

    /// Parks each run that a branch's report has taken to its limit, and that run's branches. They are
    /// due anyway, and would spend more meanwhile.
    async fn park_above(&self, access: RunAccess, branch: BranchOf) -> Result<()> {
        let tenant = access.tenant();
        let runs = self.store.tenant(tenant).await?.runs_at_limit(branch.parent).await?;
        for &run in &runs {
            self.park_if_at_limit(anybodys(&self.store, access.by, run).await?.by_server()).await?;
        }
        if !runs.is_empty() {
            self.fan_outs.wake_and_wait(tenant, branch.fan_out()).await;
        }
        Ok(())
    }

    /// Does nothing to a run that is parked already, or has ended.
    pub(crate) async fn park_for(&self, access: RunAccess, why: Parking) -> Result<()> {
        retry(|| async { self.try_to_park(access, &self.summary(access).await?, why).await }).await
    }

    async fn try_to_park(
        &self,
        access: RunAccess,
        run: &RunSummaryRow,
        why: Parking,
    ) -> Result<Option<()>> {
        let routing = run.routing.filter(|it| it.parked.is_none() && run.attempt.is_some());
        let Some(routing) = routing else { return Ok(Some(())) };
        check_idle(run)?;
        let mut write = amendment(access, run, EntryKind::Park, Some(&json!({"limit": why})));
        park(&mut write, routing, why);
        Ok(self.amend(access, write, &Alongside::default()).await?.then_some(()))
    }

    pub(crate) async fn park_if_at_limit(&self, access: RunAccess) -> Result<()> {
        retry(|| async {
            let run = self.summary(access).await?;
            let spend = self.store.tenant(access.tenant()).await?.run_spend(run.id).await?;
            let Some(why) = reached(spend) else { return Ok(Some(())) };
            self.try_to_park(access, &run, why).await
        })
        .await?;
        let mut tenant = self.store.tenant(access.tenant()).await?;
        tenant.clear_time_limit(access.run).await?;
        Ok(tenant.commit().await?)
    }

    pub async fn unpark(&self, access: RunAccess, change: Unpark) -> Result<Box<Hosting>> {
        change.spend_limit.map_or(Ok(()), SpendLimit::check)?;
        retry(|| async {
            let Loaded { summary: run, state, .. } = self.load(access).await?;
            check_idle(&run)?;
            let routing = run.routing.unwrap_or_default();
            if routing.parked.is_none() && change.spend_limit.is_none() && !change.reset {
                return Ok(Some(()));
            }
            if let Some(branch) = routing.branch.filter(|_| routing.parked == Some(Parking::Parent))
            {
                let (why, parent) = (Parking::Parent.explain(), branch.parent);
                return Err(Problem::invalid(format!("{why} Let {parent} go on.")));
            }
            if let Some(why) = routing.pool.and(self.blocked(access, &run, &state).await?) {
                return Err(Problem::invalid(why.explain()));
            }
            let spend = self.store.tenant(access.tenant()).await?.run_spend(run.id).await?;
            let limit = change.limit_after(spend.limit);
            check_room(RunSpend { limit, ..spend })?;
            self.check_pools(access, routing.pool).await?;

            let mut write = amendment(access, &run, EntryKind::Unpark, Some(&json!(change)));
            write.position.waiting_for_person = self.needs_a_person(access, &state).await?;
            write.route(Routing { parked: None, lapses: 0, ..limited(routing, limit) });
            write.limit_spend(limit);
            Ok(self.amend(access, write, &Alongside::default()).await?.then_some(()))
        })
        .await?;
        self.herald.moved(access.run);
        self.hosting(access, GetHosting).await
    }

    /// For a branch that was parked because its parent was, now that the parent has this routing.
    pub(crate) async fn go_on_with_parent(
        &self,
        access: RunAccess,
        parents: Routing,
    ) -> Result<()> {
        retry(|| async {
            let Loaded { summary: run, state, .. } = self.load(access).await?;
            let routing = run.routing.filter(|it| it.parked == Some(Parking::Parent));
            let Some(routing) = routing else { return Ok(Some(())) };
            check_idle(&run)?;
            let mut write = amendment(access, &run, EntryKind::Unpark, Some(&json!({})));
            write.position.waiting_for_person = self.needs_a_person(access, &state).await?;
            write.route(Routing {
                parked: None,
                unreported: parents.unreported.map(|_| 0),
                ..routing
            });
            Ok(self.amend(access, write, &Alongside::default()).await?.then_some(()))
        })
        .await?;
        self.herald.moved(access.run);
        Ok(())
    }

    /// Whether the run would wait for one even if it were not parked.
    async fn needs_a_person(&self, access: RunAccess, state: &RunState) -> Result<bool> {
        let hold = self.store.tenant(access.tenant()).await?.hold(access.run, None).await?;
        let awaited = hold.map(|hold| stored(hold.awaited)).transpose()?;
        Ok(matches!(awaited, Some(Awaited::Approval { .. }))
            || state.human_gate().is_some()
            || journal_of(state, access.run)?.parked().is_some())
    }

    pub(crate) fn parked(&self, run: ExecutionId, why: Parking) -> Problem {
        let message = format!(
            "{} The run is parked until a person lets it go on, or ends it.",
            why.explain()
        );
        Problem::new(Code::StepParked, message).with_details([self.where_to_decide(run)])
    }
}

/// The routing of a run that has this limit from now on. A branch stays under its parent's.
pub(crate) fn limited(routing: Routing, limit: SpendLimit) -> Routing {
    let is_priced =
        limit.usd.is_some() || (routing.branch.is_some() && routing.unreported.is_some());
    Routing { unreported: is_priced.then_some(0), ..routing }
}

/// It ends the run's claim, withdraws its offer, and tells its people.
pub(crate) fn park(write: &mut RunWrite, routing: Routing, why: Parking) {
    write.route(Routing { parked: Some(why), ..routing });
    // A branch's people have been told of its parent.
    let (label, notifies) = (Some(why.explain().into()), why != Parking::Parent);
    write.begin_wait(GateNotice { label, notifies, is_parked: true, ..GateNotice::default() });
}

fn reached(RunSpend { spent, limit, age_seconds }: RunSpend) -> Option<Parking> {
    let reached = [
        (Parking::Tokens, limit.tokens.is_some_and(|most| spent.tokens() >= most)),
        (Parking::Usd, limit.usd.is_some_and(|most| spent.usd_at_least >= most)),
        (Parking::Duration, limit.duration.is_some_and(|it| age_seconds >= it.seconds().into())),
    ];
    reached.into_iter().find_map(|(why, is_reached)| is_reached.then_some(why))
}

fn reached_with(mut spend: RunSpend, report: &UsageReport) -> Option<Parking> {
    let ([input, output], usd) = (report.tokens(), report.usage.usd);
    spend.spent.input_tokens += input + output;
    spend.spent.usd_at_least = spend.spent.usd_at_least.plus(usd.unwrap_or_default());
    reached(spend)
}

fn check_room(spend: RunSpend) -> Result<()> {
    let (field, used) = match reached(spend) {
        Some(Parking::Tokens) => ("tokens", format!("used {} tokens", spend.spent.tokens())),
        Some(Parking::Usd) => ("usd", format!("cost ${}", spend.spent.usd_at_least)),
        Some(_) => ("duration", format!("lasted {} seconds", spend.age_seconds)),
        None => return Ok(()),
    };
    Err(Problem::invalid(format!("The run has {used}. Raise `spendLimit.{field}` above that.")))
}
