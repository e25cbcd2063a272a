//! Every workflow that has a gate guards it: this finds what a change would do to one.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use clew_protocol::{Actor, Problem, Result, UserId, VersionId, WorkflowId};
use clew_runtime::offload;
use clew_store::TenantTx;
use clew_workflow::{GatedSubgraphs, Outputs, Pins, Workflow};

use crate::{Library, Reference, reference::Published};

/// A subgraph that is past this many look-ups is taken to have a gate.
const MAX_LOOKED_INTO: usize = 200;

impl Library {
    /// Of the subgraphs that `workflows` call at any depth, those that have a gate which is not
    /// `bypassable`. A name that is not pinned has one if any workflow that it may mean has.
    pub async fn gated_subgraphs(
        &self,
        tenant: &mut TenantTx,
        user: UserId,
        workflows: &[&Workflow],
        pins: &Pins,
    ) -> Result<GatedSubgraphs> {
        let mut pending: Vec<String> =
            workflows.iter().flat_map(|it| it.subgraph_ids()).map(Into::into).collect();
        let (mut gated, mut callees) = (GatedSubgraphs::new(), HashMap::<_, Vec<String>>::new());
        while let Some(id) = pending.pop() {
            if gated.contains(&id) || callees.contains_key(&id) {
                continue;
            }
            let (mut has_gate, mut calls) =
                (gated.len() + callees.len() >= MAX_LOOKED_INTO, Vec::new());
            let versions = match pins.subgraph(&id) {
                _ if has_gate => Vec::new(),
                Some(version) => vec![version.parse().map_err(Problem::internal)?],
                None => self.versions_meant_by(tenant, user, &id).await?,
            };
            for version in versions {
                let child = self.program_in(tenant, version).await?.workflow;
                has_gate |= child.has_firm_gates();
                calls.extend(child.subgraph_ids().map(String::from));
            }
            pending.extend_from_slice(&calls);
            match has_gate {
                true => drop(gated.insert(id)),
                false => drop(callees.insert(id, calls)),
            }
        }
        loop {
            let callers =
                callees.extract_if(|_, called| called.iter().any(|id| gated.contains(id)));
            let callers: Vec<_> = callers.map(|(id, _)| id).collect();
            if callers.is_empty() {
                return Ok(gated);
            }
            gated.extend(callers);
        }
    }

    /// Whether a gate depends on the workflow: its own, a subgraph's, or a caller's that it feeds.
    pub(crate) async fn is_guarded(
        &self,
        tenant: &mut TenantTx,
        workflow: Published<'_>,
    ) -> Result<bool> {
        Ok(self.has_gates(tenant, workflow.owner, workflow.version).await?
            || !self.guarded_outputs(tenant, workflow, &mut HashSet::new()).await?.is_empty())
    }

    async fn has_gates(
        &self,
        tenant: &mut TenantTx,
        owner: UserId,
        version: VersionId,
    ) -> Result<bool> {
        let workflow = self.program_in(tenant, version).await?.workflow;
        Ok(workflow.has_gates()
            || !self
                .gated_subgraphs(tenant, owner, &[&workflow], &Pins::default())
                .await?
                .is_empty())
    }

    /// One sentence for each gate that would be weaker with the version `next` in place of `version`.
    pub async fn weakenings_between(
        &self,
        owner: Actor,
        version: VersionId,
        next: Arc<Workflow>,
    ) -> Result<Vec<String>> {
        let mut tenant = self.store.tenant(owner.tenant).await?;
        let old = self.program_in(&mut tenant, version).await?;
        let gated = self
            .gated_subgraphs(&mut tenant, owner.user, &[&old.workflow, &next], &Pins::default())
            .await?;
        drop(tenant);
        if !old.workflow.has_gates() && gated.is_empty() {
            return Ok(Vec::new());
        }
        offload(move || old.weakenings(&next, &gated)).await
    }

    /// The same for a save, which also counts for the gates of the workflows that call this one.
    pub(crate) async fn weakenings(
        &self,
        by: Actor,
        published: Published<'_>,
        next: Arc<Workflow>,
    ) -> Result<Vec<String>> {
        let owner = Actor { user: published.owner, ..by };
        let mut found =
            self.weakenings_between(owner, published.version, Arc::clone(&next)).await?;
        let mut tenant = self.store.tenant(by.tenant).await?;
        let outputs = self.guarded_outputs(&mut tenant, published, &mut HashSet::new()).await?;
        let old = self.program_in(&mut tenant, published.version).await?.workflow;
        drop(tenant);
        if !outputs.is_empty() && !offload(move || old.hands_on_alike(&next, &outputs)).await? {
            found.push("It changes what a gate reads in a workflow that calls this one.".into());
        }
        Ok(found)
    }

    /// The variables that the workflow hands to a gate of a caller's, or of that one's callers.
    async fn guarded_outputs(
        &self,
        tenant: &mut TenantTx,
        callee: Published<'_>,
        seen: &mut HashSet<WorkflowId>,
    ) -> Result<Outputs> {
        let mut outputs = Outputs::new();
        if seen.len() >= MAX_LOOKED_INTO || !seen.insert(callee.id) {
            return Ok(outputs);
        }
        for row in tenant.possible_callers(callee.id, callee.slug).await? {
            let workflow = self.program_in(tenant, row.version).await?.workflow;
            let mut names = HashSet::new();
            for name in workflow
                .subgraph_ids()
                .filter(|it| Reference::parse(it).is_ok_and(|it| it.may_mean(callee)))
            {
                if self.versions_meant_by(tenant, row.owner, name).await?.contains(&callee.version)
                {
                    names.insert(name.to_owned());
                }
            }
            if names.is_empty() {
                continue;
            }
            let caller =
                Published { id: row.id, owner: row.owner, slug: &row.slug, version: row.version };
            let handed_on = Box::pin(self.guarded_outputs(tenant, caller, seen)).await?;
            let gated =
                self.gated_subgraphs(tenant, row.owner, &[&workflow], &Pins::default()).await?;
            let find =
                move || workflow.guarded_outputs(|name| names.contains(name), &gated, &handed_on);
            outputs.extend(offload(find).await?);
        }
        Ok(outputs)
    }
}
