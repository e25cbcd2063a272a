//! Finding the workflow that a subgraph node calls.

use clew_library::Reference;
use clew_protocol::{Actor, Code, ExecutionId, Problem, Result, TenantId, VersionId, WorkflowId};
use clew_workflow::{Child, GatedSubgraphs, Program, RunState};

use crate::Engine;

impl Engine {
    /// With no `version`, the one that the name means now, which the run will pin.
    pub(crate) async fn child(
        &self,
        actor: Actor,
        root: &Program,
        graph_id: &str,
        version: Option<&str>,
    ) -> Result<Child> {
        let program = match version {
            Some(version) => self.enter(actor, root, graph_id, version).await?,
            None => self.current_program(actor, root, graph_id).await?,
        };
        Ok(Child { program, execution_id: ExecutionId::generate().to_string() })
    }

    /// A name means what it does to the owner of the run's workflow, who has put their gates there.
    /// Only one that means nothing to them is the runner's to fill.
    pub(crate) async fn current_program(
        &self,
        actor: Actor,
        root: &Program,
        name: &str,
    ) -> Result<Program> {
        let (mut tenant, mut reference) =
            (self.store.tenant(actor.tenant).await?, Reference::parse(name)?);
        if let Some(user) =
            tenant.workflow_owner(workflow_id(root)?).await?.filter(|it| *it != actor.user)
        {
            match self.library.locate(&mut tenant, Actor { user, ..actor }, &reference).await {
                Ok(meant) => reference = Reference::Id(meant.id),
                Err(Problem { code: Code::WorkflowNotFound, .. }) => {}
                Err(problem) => return Err(problem),
            }
        }
        let found = self.library.locate(&mut tenant, actor, &reference).await?;
        drop(tenant);
        self.library.program(actor.tenant, found.runnable()?.version).await
    }

    /// A protected workflow calls only what is protected too, or built in. Otherwise its steps could
    /// be reworded in a subgraph.
    async fn enter(
        &self,
        actor: Actor,
        root: &Program,
        graph_id: &str,
        version: &str,
    ) -> Result<Program> {
        let version = version.parse().map_err(Problem::internal)?;
        let program = self.library.program(actor.tenant, version).await?;
        let mut tenant = self.store.tenant(actor.tenant).await?;
        if tenant.is_withdrawn(version).await? {
            let message = "an administrator has withdrawn the version that this run began with.";
            return Err(Problem::new(Code::VersionWithdrawn, message));
        }
        if tenant.is_protected(workflow_id(root)?).await? == Some(true)
            && tenant.is_protected(workflow_id(&program)?).await? == Some(false)
        {
            let message = format!(
                "This run's workflow is protected, and its subgraph '{graph_id}' is not. A person can \
                 protect it in the console. Nothing was changed."
            );
            return Err(Problem::new(Code::GateInTheWay, message));
        }
        Ok(program)
    }

    /// The subgraphs with a gate that the run may call, on its own version or on `other`.
    pub(crate) async fn gated_subgraphs(
        &self,
        actor: Actor,
        state: &RunState,
        other: Option<&Program>,
    ) -> Result<GatedSubgraphs> {
        let workflows: Vec<_> = state.programs().chain(other).map(|it| &*it.workflow).collect();
        if workflows.iter().all(|it| it.subgraph_ids().next().is_none()) {
            return Ok(GatedSubgraphs::new());
        }
        let mut tenant = self.store.tenant(actor.tenant).await?;
        self.library.gated_subgraphs(&mut tenant, actor.user, &workflows, state.pins()).await
    }

    /// Whether the run is inside a subgraph whose version is withdrawn. A commit checks only the
    /// run's own version, so this costs a query, but only in a subgraph.
    pub(crate) async fn is_in_withdrawn_subgraph(
        &self,
        tenant: TenantId,
        state: &RunState,
    ) -> Result<bool> {
        let open = state.programs().skip(1).map(|it| &*it.version_id);
        Ok(!self.withdrawn_among(tenant, open.collect()).await?.is_empty())
    }

    /// The subgraphs whose pinned version is withdrawn.
    pub(crate) async fn withdrawn_pins(
        &self,
        tenant: TenantId,
        state: &RunState,
    ) -> Result<Vec<String>> {
        let versions = state.pins().subgraphs().map(|(_, version)| version);
        let withdrawn = self.withdrawn_among(tenant, versions.collect()).await?;
        let pins = state
            .pins()
            .subgraphs()
            .filter(|(_, it)| it.parse().is_ok_and(|it| withdrawn.contains(&it)));
        Ok(pins.map(|(graph_id, _)| graph_id.to_owned()).collect())
    }

    async fn withdrawn_among(
        &self,
        tenant: TenantId,
        versions: Vec<&str>,
    ) -> Result<Vec<VersionId>> {
        if versions.is_empty() {
            return Ok(Vec::new());
        }
        let versions: Result<Vec<_>, _> = versions.into_iter().map(str::parse).collect();
        Ok(self
            .store
            .tenant(tenant)
            .await?
            .withdrawn_among(&versions.map_err(Problem::internal)?)
            .await?)
    }
}

fn workflow_id(program: &Program) -> Result<WorkflowId> {
    program.workflow_id.parse().map_err(Problem::internal)
}
