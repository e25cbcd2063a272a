//! What people, and the next agent, are told of a run's claims.

use clew_protocol::{
    Code, DisplayStatus, ExecutionId, GetHosting, GetOutput, Hosting, Layer, Output, PoolName,
    Problem, Result, RunAccess, Section,
};
use clew_store::OfferRow;

use crate::Engine;

const CLAIMS_SHOWN: i64 = 100;
const ANSWERS_NAMED: i64 = 20;
const FOR_THE_OWNER: &str =
    "Only the run's owner of that time sees this output, since it may quote their notes.\n";

impl Engine {
    pub async fn hosting(&self, access: RunAccess, _: GetHosting) -> Result<Box<Hosting>> {
        let run = self.summary(access).await?;
        let routing = run.routing.filter(|_| run.attempt.is_some()).unwrap_or_default();
        let mut tenant = self.store.tenant(access.tenant()).await?;
        let (spend, claims) =
            (tenant.run_spend(run.id).await?, tenant.claims_on(run.id, CLAIMS_SHOWN).await?);
        let offer = match routing.pool.filter(|_| run.status == DisplayStatus::WaitingAgent) {
            Some(pool) => Some((pool, tenant.offer(run.id, pool).await?)),
            None => None,
        };
        let offer = offer.filter(|(_, offer)| offer.offered_at.is_some());
        Ok(Box::new(Hosting {
            pool: routing.pool,
            priority: run.routing.unwrap_or_default().priority,
            offered_at: offer.as_ref().and_then(|(_, offer)| offer.offered_at),
            obstacle: offer.and_then(|(pool, offer)| obstacle(pool, &offer)),
            parked: routing.parked.map(|why| why.explain().into()),
            spent: spend.spent,
            spend_limit: spend.limit,
            claims,
        }))
    }

    pub async fn output(&self, access: RunAccess, GetOutput(claim): GetOutput) -> Result<Output> {
        self.summary(access).await?;
        let mut tenant = self.store.tenant(access.tenant()).await?;
        let row = tenant.claim(claim).await?.filter(|claim| claim.run == access.run);
        let row = row.ok_or_else(|| Problem::new(Code::NotFound, "This run has no such claim."))?;
        let is_theirs =
            access.is_own() && !tenant.was_handed_over_since(access.run, row.claimed_at).await?;
        let output = tenant.output(claim).await?;
        drop(tenant);
        Ok(match is_theirs || !self.may_have_shown_notes(access).await? {
            true => output,
            false => Output { text: FOR_THE_OWNER.into(), is_cut: false },
        })
    }

    /// For a claim's first step, unless nobody has worked on the run before.
    pub(crate) async fn handover(&self, access: RunAccess) -> Result<Option<Section>> {
        let mut tenant = self.store.tenant(access.tenant()).await?;
        let claims = tenant.claims_on(access.run, 2).await?;
        if claims.first().is_some_and(|own| own.answers > 0) {
            return Ok(None);
        }
        let was_cut_off = claims.get(1).and_then(|it| it.ending).is_some_and(|it| it.is_abrupt());
        let mut done = tenant.answered_nodes(access.run, ANSWERS_NAMED).await?;
        done.reverse();
        let opening = match (was_cut_off, done.is_empty()) {
            (true, _) => {
                "You take over from another agent, which was cut off. This step may be half done, \
                 so look at the work as it stands before you change it."
            }
            (false, false) => "You take over a run that others have begun.",
            (false, true) => return Ok(None),
        };
        let done = match done.is_empty() {
            true => "No step is done yet.".into(),
            false => format!(
                "Done already, the latest last: {}. Their answers are in session({{ action: \
                 \"history\", executionId: \"{}\" }}).",
                done.join(", "),
                access.run,
            ),
        };
        let text = format!("\n\n## Taking over\n\n{opening} {done}");
        Ok(Some(Section { id: "takeover".into(), layer: Layer::Volatile, text }))
    }
}

/// Workflows are written for an agent that has a person beside it.
pub(crate) fn unattended(run: ExecutionId) -> Section {
    let text = format!(
        "\n\n## Nobody is watching\n\nNo person reads your messages, so put what they must know in \
         your answers. Go on from step to step until you are told to stop. If you cannot go on \
         without a person, call session({{ action: \"await-user\", executionId: \"{run}\", question \
         }}), and stop."
    );
    Section { id: "unattended".into(), layer: Layer::Volatile, text }
}

fn obstacle(pool: PoolName, offer: &OfferRow) -> Option<String> {
    Some(match offer {
        OfferRow { pool_exists: false, .. } => {
            format!("There is no pool '{pool}'. An administrator can make it.")
        }
        OfferRow { has_member: false, .. } => {
            format!("No member can take this step: the pool '{pool}' has no active one. Add one.")
        }
        OfferRow { has_eligible_member: false, .. } => format!(
            "No member can take this step: each one of the pool '{pool}' has answered a node that \
             its `notBy` names. Add another member."
        ),
        OfferRow { is_at_limit: true, .. } => format!(
            "The pool '{pool}' has reached today's spend limit. Raise it, or wait until midnight, UTC."
        ),
        OfferRow { has_runner: false, .. } => {
            format!("The pool has no runner. Start one with `clew runner --pool {pool}`.")
        }
        _ => return None,
    })
}
