//! Whose the step is that a turn has come to, and what becomes of the claim that took the turn.

use std::collections::BTreeSet;

use clew_protocol::{
    Aside, Basis, ClaimEnding, EntryKind, EntryOutcome, ExecutionId, Parking, PoolName, Problem,
    Result, RunAccess, TenantId, UserId, stored,
};
use clew_store::{Authorship, Routing, RunWrite};
use clew_workflow::{Outcome, Verdict, Workflow};

use crate::{
    Engine,
    change::{Forked, Migrated},
    run::Head,
    spend::park,
};

/// A run with a `usd` limit may go this many answers without a cost, since an agent's report for a
/// step follows its answer.
const MOST_UNREPORTED: i32 = 1;

#[derive(Debug)]
pub(crate) struct Route {
    routing: Routing,
    not_by: Vec<UserId>,
    taker: Taker,
    is_for_agent: bool,
}

/// Who has taken the turn.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Taker {
    /// A claim that may take the next step too.
    Staying,
    Leaving,
    /// Anybody but a claim.
    Other,
}

impl Engine {
    /// Not for a run that has no routing and comes to a step that names no pool.
    pub(crate) async fn route(
        &self,
        access: RunAccess,
        head: Head,
        write: &RunWrite,
        Outcome { state, verdict, .. }: &Outcome,
    ) -> Result<Route> {
        let before = write.routing().or(head.routing).unwrap_or_default();
        let named = state.assignment().and_then(|it| it.pool.as_deref()).map(str::parse);
        // Opening a lock takes no turn, so a run keeps its pool at one.
        let is_offered = state.is_for_agent() || state.is_on_lock();
        let pool = named.transpose()?.or(before.home).filter(|_| is_offered);
        let mut routing = Routing { pool, ..before };
        if matches!(write.entry.kind, EntryKind::Recover | EntryKind::Migrate) {
            routing
                .parked
                .take_if(|why| matches!(why, Parking::Withdrawn | Parking::OutcomeUnknown));
        }
        if *verdict == Verdict::Accepted && is_agents_answer(access, before, write) {
            routing.unreported = routing.unreported.map(|count| count.saturating_add(1));
        }
        if routing.unreported > Some(MOST_UNREPORTED) {
            routing.parked.get_or_insert(Parking::Unpriced);
        }
        // A start has checked them all. Any other way to a pool, such as a migration, has not.
        let is_new = pool != before.pool && pool != before.home;
        if let Some(pool) = pool.filter(|_| is_new && write.entry.kind != EntryKind::Start) {
            let terms =
                self.store.tenant(access.tenant()).await?.pool_terms(pool, access.owner).await?;
            if !terms.is_some_and(|terms| terms.may_start) {
                routing.parked.get_or_insert(Parking::Pool);
            }
        }

        let assignment = state.assignment().filter(|_| pool.is_some());
        let nodes = assignment.map(|it| it.not_by()).unwrap_or_default();
        let is_same_step = matches!(verdict, Verdict::Refused(_));
        let not_by = self.authors(access, write, is_same_step, &nodes).await?;
        let may_stay = pool == before.pool
            && !not_by.contains(&access.by.user)
            && (is_same_step || !assignment.is_some_and(|it| it.fresh_agent));
        let taker = match (access.claim, may_stay) {
            (None, _) => Taker::Other,
            (Some(_), true) => Taker::Staying,
            (Some(_), false) => Taker::Leaving,
        };
        Ok(Route { routing, not_by, taker, is_for_agent: state.is_for_agent() })
    }

    /// Who has answered any of `nodes`, counting the write that is about to be made.
    async fn authors(
        &self,
        access: RunAccess,
        write: &RunWrite,
        is_refused: bool,
        nodes: &[String],
    ) -> Result<Vec<UserId>> {
        if nodes.is_empty() {
            return Ok(Vec::new());
        }
        let entry = &write.entry;
        let run = match (entry.kind, &entry.input) {
            (EntryKind::Fork, Some(input)) => stored::<Forked>(input)?.from_execution_id,
            _ => access.run,
        };
        let now = entry.input.as_deref().filter(|_| entry.kind == EntryKind::Migrate);
        let mut authors = self.past_authors((access.tenant(), run), nodes, now).await?;
        let is_named = entry.node_id.as_ref().is_some_and(|node| nodes.contains(node));
        if entry.kind == EntryKind::Step && is_named && !is_refused {
            authors.push(access.by.user);
        }
        Ok(authors)
    }

    /// Who has answered any of `nodes`, under any id that a migration has changed to theirs.
    /// `migrating` is the input of one that is not stored yet.
    pub(super) async fn past_authors(
        &self,
        (tenant, run): (TenantId, ExecutionId),
        nodes: &[String],
        migrating: Option<&[u8]>,
    ) -> Result<Vec<UserId>> {
        let Authorship { answers, migrations } =
            self.store.tenant(tenant).await?.authorship(run).await?;
        let mut renames = Vec::new();
        for input in migrations.iter().map(Vec::as_slice).chain(migrating) {
            renames.extend(stored::<Migrated>(input)?.mapping.nodes);
        }
        let mut ids = nodes.to_vec();
        while let Some(at) = renames.iter().position(|(_, new)| ids.contains(new)) {
            ids.push(renames.swap_remove(at).0);
        }
        let authors = answers.into_iter().filter(|(node, _)| ids.contains(node));
        Ok(authors.map(|(_, author)| author).collect::<BTreeSet<_>>().into_iter().collect())
    }

    /// The pools that a run which has taken its first turn may come to.
    pub(crate) async fn pools_ahead(
        &self,
        access: RunAccess,
        head: Head,
        Outcome { state, .. }: &Outcome,
    ) -> Result<Vec<PoolName>> {
        let mut pools = named_pools(&state.program().workflow)?;
        pools.extend(head.routing.and_then(|routing| routing.home));
        for (_, version) in state.pins().subgraphs() {
            let version = version.parse().map_err(Problem::internal)?;
            let program = Box::pin(self.library.program(access.tenant(), version)).await?;
            pools.extend(named_pools(&program.workflow)?);
        }
        pools.sort_unstable();
        pools.dedup();
        Ok(pools)
    }
}

/// Neither a person's answer nor the server's has cost anything. In a run whose tasks all go to
/// pools, any that is no claim's stands in for a person's.
fn is_agents_answer(access: RunAccess, routing: Routing, write: &RunWrite) -> bool {
    let entry = &write.entry;
    let basis = Basis::of(entry.kind, EntryOutcome::Accepted, entry.fingerprint.as_deref());
    let is_agent =
        access.claim.is_some() || (routing.home.is_none() && access != access.by_server());
    is_agent && basis == Some(Basis::Claimed)
}

pub(crate) fn named_pools(workflow: &Workflow) -> Result<Vec<PoolName>> {
    let mut pools: Vec<_> = workflow.pools().map(str::parse).collect::<Result<_>>()?;
    pools.sort_unstable();
    pools.dedup();
    Ok(pools)
}

impl Route {
    pub(crate) fn pool(&self) -> Option<PoolName> {
        self.routing.pool
    }

    /// Adds itself to a write that has all else. Returns what the taker is shown in place of the
    /// step, and how their claim has ended.
    pub(crate) fn apply(self, write: &mut RunWrite) -> (Option<Aside>, Option<ClaimEnding>) {
        let Self { mut routing, not_by, taker, is_for_agent } = self;
        let has_ended = write.position.attempt_id.is_none();
        if write.entry.is_accepted_answer() {
            routing.lapses = 0;
        }
        routing.parked = routing.parked.filter(|_| !has_ended);
        write.route(routing);
        write.keep_from(not_by);
        routing.parked.into_iter().for_each(|why| park(write, routing, why));

        let ending = match taker {
            Taker::Other => {
                // A release has said how already.
                if write.entry.kind != EntryKind::Release {
                    write.end_claim(ClaimEnding::Moved);
                }
                return (routing.pool.filter(|_| is_for_agent).map(Aside::Pool), None);
            }
            _ if has_ended => ClaimEnding::Completed,
            _ if write.position.waiting_for_person || !is_for_agent => ClaimEnding::Waiting,
            Taker::Staying => return (None, None),
            Taker::Leaving => ClaimEnding::Passed,
        };
        write.end_claim(ending);
        (Some(Aside::Released), Some(ending))
    }
}
