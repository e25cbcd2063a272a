//! The start of a branch. Its parent's commit has decided all of it.

use std::sync::Arc;

use clew_protocol::{
    Actor, Audience, ExecutionId, Placement, Problem, Result, StartAttemptId, stored, to_store,
};
use clew_runtime::offload_if_large;
use clew_store::{AdmittedBranch, BranchOf, KnowledgeState, PreparedStart, Routing};
use clew_workflow::{BranchCall, GatedSubgraphs, Launch, Pins, Program};

use super::{StartRequest, execute::Beginning};
use crate::{Engine, branches::Plan, caches::Target};

pub(crate) struct Branching<'a> {
    pub(crate) of: BranchOf,
    pub(crate) parents: Routing,
    pub(crate) plan: &'a Plan,
    pub(crate) call: &'a BranchCall,
    pub(crate) callee: &'a Callee,
    pub(crate) pins: Arc<Pins>,
    pub(crate) knowledge: KnowledgeState,
}

/// What a branch runs.
pub(crate) struct Callee {
    pub(crate) program: Program,
    pub(crate) gated: GatedSubgraphs,
}

/// What a branch's first turn needs besides its request.
pub(super) struct Descent {
    pub(super) of: BranchOf,
    /// Whether a run above it has a `usd` limit.
    pub(super) is_priced: bool,
    pub(super) pins: Arc<Pins>,
}

impl Engine {
    /// It does nothing if another engine has started the branch, or its fan-out has ended.
    pub(crate) async fn start_branch(
        self: &Arc<Self>,
        owner: Actor,
        Branching { of, parents, plan, call, callee, pins, knowledge }: Branching<'_>,
        admitted: &AdmittedBranch,
    ) -> Result<()> {
        let (program, item) = (callee.program.clone(), stored(&admitted.item)?);
        let Launch { task, parameters, outside, lineage } =
            plan.branches.launch((call, &item), &program.workflow, &callee.gated);
        let pool = call.pool.as_deref().map(str::parse).transpose()?.or(parents.home);
        let label = call.name.clone().unwrap_or(of.index.to_string());
        let request = StartRequest {
            note: Some(format!("{} · {label}", plan.node_id)),
            scope: plan.scope.clone(),
            context: plan.context.clone(),
            placement: Placement { pool, priority: Some(parents.priority), spend_limit: None },
            variables: parameters,
            task,
            outside,
            lineage,
            ..StartRequest::default()
        };
        let request = offload_if_large(admitted.item.len(), move || to_store(&request)).await??;
        let (workflow, version) = (program.workflow_id.parse(), program.version_id.parse());
        let (workflow, version) =
            (workflow.map_err(Problem::internal)?, version.map_err(Problem::internal)?);
        let redacted =
            self.redact_start(owner, Target { workflow, version, knowledge }, &request).await?;
        let request = redacted.map_or(request, |(request, _)| request);

        let run = admitted.execution_id.unwrap_or_else(ExecutionId::generate);
        let start = Beginning {
            id: StartAttemptId::for_run(run),
            prepared: PreparedStart { run, workflow, version, parent: Some(of.parent), request },
            knowledge,
            premise: None,
            is_stored: false,
        };
        let request = stored(&start.prepared.request)?;
        let descent = Descent { of, is_priced: parents.unreported.is_some(), pins };
        self.knowledge.prompts().freshen(owner.tenant).await?;
        let audience = Audience::default();
        self.first_turn((owner, &audience), start, (program, request), Some(descent))
            .await
            .map(drop)
    }
}
