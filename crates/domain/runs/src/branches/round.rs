//! One round of a fan-out. The store decides what is to be done, and this does it.

use std::{collections::HashMap, sync::Arc, time::Duration};

use clew_protocol::{Actor, Code, Parking, Problem, Result, RunAccess, Stop, TenantId, stored};
use clew_runtime::offload_if_large;
use clew_store::{AdmittedBranch, BranchOf, Round, Routing, RunningBranch, Visit};
use clew_workflow::BranchCall;
use futures_util::future::join_all;

use super::Plan;
use crate::{
    Engine,
    start::{Branching, Callee},
};

const AT_ONCE: u8 = 64;
/// Doing a round's work twice does no harm, so it is soon handed out again.
const LEASE: Duration = Duration::from_secs(3);
const CUT_OFF: &str = "The run that it is a branch of no longer waits for it.";

impl Engine {
    pub(super) async fn round(self: &Arc<Self>, tenant: TenantId, at: Visit) -> Result<()> {
        let mut transaction = self.store.tenant(tenant).await?;
        let round = transaction.tend_fan_out(at, AT_ONCE, LEASE).await?;
        transaction.commit().await?;
        let Some(Round {
            owner,
            routing,
            has_ended,
            is_to_join,
            is_unpriced,
            plan,
            to_start,
            to_settle,
        }) = round
        else {
            return Ok(());
        };
        let by = Actor::operator(tenant, None);
        let parent = RunAccess { run: at.run, owner, by, claim: None }.by_server();
        let routing = routing.unwrap_or_default();
        if is_to_join {
            return self.join(parent, at).await;
        }
        if is_unpriced {
            self.park_for(parent, Parking::Unpriced).await?;
        }
        let settled = to_settle.into_iter().map(|it| self.settle(parent, it, has_ended, routing));
        let settled = join_all(settled).await;
        if settled.iter().any(Result::is_ok) {
            self.fan_outs.wake(tenant, at);
        }
        if let Some(plan) = plan {
            let plan = offload_if_large(plan.len(), || stored(plan)).await??;
            self.start_branches((parent, routing), at, plan, to_start).await?;
        }
        // One that is in the middle of a call is settled when the round comes due again.
        let is_fault =
            |it: &Problem| !matches!(it.code, Code::AttemptProcessing | Code::ExecutionFinished);
        settled.into_iter().filter_map(Result::err).find(is_fault).map_or(Ok(()), Err)
    }

    async fn settle(
        &self,
        parent: RunAccess,
        RunningBranch { execution_id: run, owner_id: owner }: RunningBranch,
        is_to_stop: bool,
        parents: Routing,
    ) -> Result<()> {
        let branch = RunAccess { run, owner, ..parent }.by_server();
        match parents.parked {
            _ if is_to_stop => self
                .stop(branch, Stop { expected_revision: None, reason: CUT_OFF.into() })
                .await
                .map(drop),
            Some(_) => self.park_for(branch, Parking::Parent).await,
            None => self.go_on_with_parent(branch, parents).await,
        }
    }

    async fn start_branches(
        self: &Arc<Self>,
        (parent, routing): (RunAccess, Routing),
        at: Visit,
        plan: Plan,
        mut admitted: Vec<AdmittedBranch>,
    ) -> Result<()> {
        let tenant = parent.tenant();
        let mut has_more = admitted.len() >= AT_ONCE.into();
        let (room, at_limit) = self.quota.admit_up_to(&self.store, tenant, admitted.len()).await?;
        let left: Vec<_> = admitted.split_off(room).into_iter().map(|it| it.index).collect();
        if !left.is_empty() {
            let why = format!("{at_limit}, so no more branches could start.");
            let mut transaction = self.store.tenant(tenant).await?;
            has_more = transaction.put_branches_back(at, &left, (LEASE, &why)).await?;
            transaction.commit().await?;
        }

        let call = |branch: &AdmittedBranch| {
            let call = plan.branches.call(branch.index.unsigned_abs() as usize);
            call.ok_or_else(|| Problem::internal("a branch is not in its fan-out's plan"))
        };
        let mut callees = HashMap::new();
        for call in admitted.iter().map(call) {
            let call = call?;
            if !callees.contains_key(&call.graph_id) {
                callees.insert(&call.graph_id, self.callee(parent, &plan, call).await);
            }
        }
        let knowledge = self.store.tenant(tenant).await?.knowledge_state(parent.owner).await?;
        let pins = Arc::new(plan.branches.pins.clone());
        let start = async |branch: &AdmittedBranch| {
            let (call, of) =
                (call(branch)?, BranchOf { parent: at.run, visit: at.number, index: branch.index });
            let begun = async {
                let callee = callees
                    .get(&call.graph_id)
                    .ok_or_else(|| Problem::internal("a branch has no workflow"))?;
                let (callee, pins) = (callee.as_ref().map_err(Clone::clone)?, Arc::clone(&pins));
                let start =
                    Branching { of, parents: routing, plan: &plan, call, callee, pins, knowledge };
                self.start_branch(parent.by, start, branch).await
            };
            match begun.await {
                Err(problem) if !matches!(problem.code, Code::Unavailable | Code::Internal) => {
                    self.fail_branch(tenant, of, &problem).await
                }
                begun => begun,
            }
        };
        let started = join_all(admitted.iter().map(start)).await;
        if has_more {
            self.fan_outs.wake(tenant, at);
        }
        // The parent's agent may be waiting to be shown these.
        if routing.home.is_none() && admitted.iter().flat_map(call).any(|it| it.pool.is_none()) {
            self.herald.moved(at.run);
        }
        started.into_iter().collect()
    }

    /// Under the rules of a subgraph: neither it nor its parent is withdrawn, and it is protected if its
    /// parent is.
    async fn callee(&self, parent: RunAccess, plan: &Plan, call: &BranchCall) -> Result<Callee> {
        let root = self.library.program(parent.tenant(), plan.parent_version).await?;
        let program =
            self.child(parent.by, &root, &call.graph_id, Some(&call.version_id)).await?.program;
        let mut tenant = self.store.tenant(parent.tenant()).await?;
        let above = tenant.versions_of_line(parent.run).await?;
        if !tenant.withdrawn_among(&above).await?.is_empty() {
            let message = "an administrator has withdrawn the version that its parent follows.";
            return Err(Problem::new(Code::VersionWithdrawn, message));
        }
        let (workflows, pins) = ([&*program.workflow], &plan.branches.pins);
        let gated =
            self.library.gated_subgraphs(&mut tenant, parent.owner, &workflows, pins).await?;
        Ok(Callee { program, gated })
    }

    async fn fail_branch(&self, tenant: TenantId, of: BranchOf, problem: &Problem) -> Result<()> {
        let cause = problem.message.lines().next().unwrap_or_default();
        let mut transaction = self.store.tenant(tenant).await?;
        transaction.fail_branch(of, &format!("It could not start: {cause}")).await?;
        transaction.commit().await?;
        self.fan_outs.wake(tenant, of.fan_out());
        Ok(())
    }
}
