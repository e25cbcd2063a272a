//! What the names of a workflow and of its gates mean to the organization, whoever asks.

use clew_protocol::{Actor, Code, Problem, Result, TenantId};
use clew_workflow::Program;

use crate::{Library, Located, Reference};

/// How many subgraph nodes are followed, at all depths.
const MAX_CALLS: usize = 1_000;

/// A gate of a workflow's current version, or of a subgraph's.
#[derive(Debug)]
pub struct GateInUse {
    /// Its id, after those of the subgraph nodes that lead to it, with `/` between them.
    pub path: String,
    pub node_id: String,
    /// The version that has it.
    pub program: Program,
}

impl Library {
    /// The oldest workflow of this name, whoever may use it. Neither a new workflow nor a change of
    /// sharing alters which that is. The caller must not show it to somebody who may not read it.
    pub async fn first_named(
        &self,
        tenant: TenantId,
        reference: &Reference,
    ) -> Result<Option<Located>> {
        if let Some(builtin) = self.builtin(reference) {
            return Ok(Some(builtin));
        }
        let matches = self.store.tenant(tenant).await?.all_workflows(reference.key()).await?;
        Ok(matches.into_iter().next().map(Into::into))
    }

    /// A subgraph's name means what it does to the workflow's owner. One that a run's starter would
    /// fill with a workflow of their own has no gate here.
    pub async fn gates_in_use(&self, tenant: TenantId, root: &Located) -> Result<Vec<GateInUse>> {
        let nobody = Actor::operator(tenant, None);
        let owner = Actor { user: root.owner.unwrap_or(nobody.user), ..nobody };
        let mut tenant = self.store.tenant(tenant).await?;
        let (mut gates, mut calls) = (Vec::new(), 0);
        let mut pending = vec![(String::new(), root.version, Vec::new())];
        while let Some((prefix, version, mut callers)) = pending.pop() {
            if callers.contains(&version) {
                continue;
            }
            callers.push(version);
            let program = self.program_in(&mut tenant, version).await?;
            gates.extend(program.workflow.gate_ids().map(|id| GateInUse {
                path: format!("{prefix}{id}"),
                node_id: id.into(),
                program: program.clone(),
            }));
            for (id, graph_id) in program.workflow.calls() {
                calls += 1;
                if calls > MAX_CALLS {
                    let message = format!(
                        "The workflow calls over {MAX_CALLS} subgraphs, too many to list its gates."
                    );
                    return Err(Problem::new(Code::LimitExceeded, message));
                }
                if let Some(child) = self.meant_by(&mut tenant, owner, graph_id).await? {
                    pending.push((format!("{prefix}{id}/"), child.version, callers.clone()));
                }
            }
        }
        Ok(gates)
    }
}
