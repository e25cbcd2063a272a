//! What a run has spent, and parking it at its limit.

use clew_protocol::{
    ClaimEnding, Code, EntryKind, ExecutionId, GetHosting, Hosting, Parking, Problem, ReportUsage,
    Result, RunAccess, SpendLimit, TokenUsage, Unpark, stored,
};
use clew_store::{Alongside, GateNotice, Routing, RunSpend, RunWrite, UsageReport};
use clew_workflow::Awaited;
use serde_json::json;

use crate::{
    Engine,
    amend::amendment,
    briefing::journal_of,
    control::MAX_NOTE_CHARS,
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
        retry(|| async {
            // The rest is read after the run, so any report in between makes this write lose.
            let (run, mut usage) = (self.summary(access).await?, usage.clone());
            if usage.node_id.is_empty() {
                usage.node_id = run.node_id.clone().unwrap_or_default();
            }
            let mut tenant = self.store.tenant(access.tenant()).await?;
            if let Some(key) = key
                && tenant.has_usage_key(run.id, key).await?
            {
                return Ok(Some(usage));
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
            let report = UsageReport { key, pool, by: access.by.user, usage: usage.clone() };
            if let Some(mut routing) = run.routing.filter(|_| run.attempt.is_some()) {
                routing.unreported = routing.unreported.map(|n| if was_cut_off { n } else { 0 });
                write.route(routing);
                let why = reached_with(spend, &report);
                let why = why.filter(|why| *why != Parking::Unpriced || !was_cut_off);
                if let (None, Some(why)) = (routing.parked, why) {
                    park(&mut write, routing, why);
                }
            }
            let alongside = Alongside { usage: Some(report), ..Alongside::default() };
            Ok(self.amend(access, write, &alongside).await?.then_some(usage))
        })
        .await
    }

    pub(crate) async fn park_if_out_of_time(&self, access: RunAccess) -> Result<()> {
        retry(|| async {
            let run = self.summary(access).await?;
            let spend = self.store.tenant(access.tenant()).await?.run_spend(run.id).await?;
            let routing = run.routing.filter(|it| it.parked.is_none() && run.attempt.is_some());
            let Some((routing, why)) = routing.zip(reached(spend)) else { return Ok(Some(())) };
            check_idle(&run)?;
            let mut write = amendment(access, &run, EntryKind::Park, Some(&json!({"limit": why})));
            park(&mut write, routing, why);
            Ok(self.amend(access, write, &Alongside::default()).await?.then_some(()))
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
            if let Some(why) = routing.pool.and(self.blocked(access, &run, &state).await?) {
                return Err(Problem::invalid(why.explain()));
            }
            let mut tenant = self.store.tenant(access.tenant()).await?;
            let (spend, hold) = (tenant.run_spend(run.id).await?, tenant.hold(run.id, None).await?);
            drop(tenant);
            let awaited = hold.map(|hold| stored(hold.awaited)).transpose()?;
            let limit = change.limit_after(spend.limit);
            check_room(RunSpend { limit, ..spend })?;
            self.check_pools(access, routing.pool).await?;

            let mut write = amendment(access, &run, EntryKind::Unpark, Some(&json!(change)));
            write.position.waiting_for_person = matches!(awaited, Some(Awaited::Approval { .. }))
                || state.human_gate().is_some()
                || journal_of(&state, run.id)?.parked().is_some();
            write.route(Routing { parked: None, lapses: 0, ..limited(routing, limit) });
            write.limit_spend(limit);
            Ok(self.amend(access, write, &Alongside::default()).await?.then_some(()))
        })
        .await?;
        self.herald.moved(access.run);
        self.hosting(access, GetHosting).await
    }

    pub(crate) fn parked(&self, run: ExecutionId, why: Parking) -> Problem {
        let message = format!(
            "{} The run is parked until a person lets it go on, or ends it.",
            why.explain()
        );
        Problem::new(Code::StepParked, message).with_details([self.where_to_decide(run)])
    }
}

/// The routing of a run that has this limit from now on.
pub(crate) fn limited(routing: Routing, limit: SpendLimit) -> Routing {
    Routing { unreported: limit.usd.map(|_| 0), ..routing }
}

/// It ends the run's claim, withdraws its offer, and tells its people.
pub(crate) fn park(write: &mut RunWrite, routing: Routing, why: Parking) {
    write.route(Routing { parked: Some(why), ..routing });
    let label = Some(why.explain().into());
    write.begin_wait(GateNotice { label, notifies: true, ..GateNotice::default() });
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
    reached(spend).or((spend.limit.usd.is_some() && usd.is_none()).then_some(Parking::Unpriced))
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
