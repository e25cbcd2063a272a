//! Runs whose steps go to a pool of hosted agents.
//!
//! A turn [decides](route) whose the next step is. The store does the rest in the same commit: it
//! fences the claim that answers, ends it if need be, and offers the step.

mod overdue;
mod release;
mod route;
mod show;

use clew_protocol::{
    Code, Placement, PoolName, Problem, Recovery, Result, RunAccess, SpendLimit, excerpt,
};
use clew_store::{Routing, RunWrite, TenantTx};
use clew_workflow::RunState;

pub(crate) use self::{
    route::{Route, named_pools},
    show::unattended,
};
use crate::{Engine, run::Head, spend::limited};

/// Adds it to the write that creates a run, and returns the run's routing if it needs any.
pub(crate) fn place(write: &mut RunWrite, placement: Placement) -> Option<Routing> {
    let Placement { pool: home, priority, spend_limit } = placement;
    let routing = Routing { home, priority: priority.unwrap_or_default(), ..Routing::default() };
    let limit = spend_limit.unwrap_or_default();
    if limit != SpendLimit::default() {
        write.limit_spend(limit);
    } else if routing == Routing::default() {
        return None;
    }
    write.route(limited(routing, limit));
    write.routing()
}

impl Engine {
    /// Refuses unless the run's owner may send work to each of these pools.
    pub(crate) async fn check_pools(
        &self,
        access: RunAccess,
        pools: impl IntoIterator<Item = PoolName>,
    ) -> Result<()> {
        for pool in pools {
            let mut tenant = self.store.tenant(access.tenant()).await?;
            match tenant.pool_terms(pool, access.owner).await? {
                Some(terms) if terms.may_start => {}
                Some(_) => {
                    let message = format!(
                        "The run's owner is not among the `starters` of the pool '{pool}'. An \
                         administrator can add them."
                    );
                    return Err(Problem::new(Code::Forbidden, message));
                }
                None => {
                    let known = tenant.pool_names(Some(access.owner)).await?;
                    let known: Vec<_> = known.iter().map(|name| &**name).collect();
                    let others = match known.as_slice() {
                        [] => String::new(),
                        _ => format!(" These exist: {}.", excerpt(&known.join(", "), 300)),
                    };
                    return Err(Problem::invalid(format!(
                        "There is no pool '{pool}'. An administrator makes it with `clew pool set \
                         {pool} --member HANDLE`.{others}"
                    )));
                }
            }
        }
        Ok(())
    }

    /// Refuses a step that is not this caller's to answer. For a claim, the fence decides.
    pub(crate) async fn check_answerer(
        &self,
        access: RunAccess,
        head: Head,
        state: &RunState,
    ) -> Result<()> {
        if let Some(why) = head.routing.and_then(|routing| routing.parked) {
            return Err(self.parked(access.run, why));
        }
        if access.claim.is_some() {
            return Ok(());
        }
        if let Some(pool) = head.pool().filter(|_| !state.is_on_lock()) {
            let message = format!(
                "This step is for the agents of the pool '{pool}', and only its claim answers it. \
                 Nothing was changed."
            );
            return Err(
                Problem::new(Code::StepInPool, message).recover_by(Recovery::Wait(access.run))
            );
        }
        let nodes = state.assignment().map(|it| it.not_by()).unwrap_or_default();
        let authors = || Box::pin(self.past_authors((access.tenant(), access.run), &nodes, None));
        if !nodes.is_empty() && authors().await?.contains(&access.by.user) {
            let message = format!(
                "This step is not for whoever answered {}, and you did. An administrator can hand \
                 the run over. Or start such runs in a pool that has two members.",
                excerpt(&nodes.join(" or "), 200),
            );
            return Err(Problem::new(Code::Forbidden, message));
        }
        Ok(())
    }
}

pub(crate) async fn has_lost_claim(tenant: &mut TenantTx, access: RunAccess) -> Result<bool> {
    let Some(claim) = access.claim else { return Ok(false) };
    Ok(tenant.claim(claim.id).await?.is_none_or(|claim| !claim.stands()))
}
