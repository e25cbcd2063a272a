//! A subgraph's name means what it does to the owner of the workflow that is run. So a change of who
//! owns or may use a workflow can put another one, or none, where a gate was. No token may do that.

use std::collections::{BTreeSet, HashMap};

use clew_protocol::{Actor, Code, Problem, Result, VersionId, WorkflowId};
use clew_store::{TenantTx, WorkflowKey};

use crate::{Library, Located};

/// Who makes a change, and whether they are a person in the console.
pub(crate) type Changer = (Actor, bool);

/// What a name leads to, in runs of the workflow `root`.
pub(crate) struct Call {
    root: WorkflowId,
    name: String,
    pub(crate) callee: Located,
}

pub(crate) async fn current(tenant: &mut TenantTx, id: WorkflowId) -> Result<Option<Located>> {
    Ok(tenant.all_workflows(WorkflowKey::Id(id)).await?.pop().map(Into::into))
}

impl Library {
    /// The calls, at any depth, that a gate depends on, and that a change to `changed` could lead
    /// elsewhere. Give them to [`check_calls`](Self::check_calls) after the change.
    pub(crate) async fn guarded_calls(
        &self,
        tenant: &mut TenantTx,
        (actor, is_person): Changer,
        changed: &Located,
    ) -> Result<Vec<Call>> {
        let mut guarded = Vec::new();
        if is_person {
            return Ok(guarded);
        }
        let (mut pending, mut seen) = (vec![(changed.id, changed.slug.clone())], BTreeSet::new());
        let mut verdicts = HashMap::new();
        while let Some((id, slug)) = pending.pop() {
            for caller in tenant.possible_callers(id, &slug).await? {
                if !seen.insert(caller.id.uuid()) {
                    continue;
                }
                let owner = Actor { user: caller.owner, ..actor };
                for call in self.calls_of(tenant, owner, (caller.id, caller.version)).await? {
                    let Some(callee) = call.callee.published().filter(|it| it.slug == changed.slug)
                    else {
                        continue;
                    };
                    let is_guarded = match verdicts.get(&callee.id) {
                        Some(verdict) => *verdict,
                        None => self.is_guarded(tenant, callee).await?,
                    };
                    verdicts.insert(callee.id, is_guarded);
                    guarded.extend(is_guarded.then_some(call));
                }
                pending.push((caller.id, caller.slug));
            }
        }
        Ok(guarded)
    }

    /// Each name that the workflow calls, at any depth, and that means something to `owner`.
    pub(crate) async fn calls_of(
        &self,
        tenant: &mut TenantTx,
        owner: Actor,
        (root, version): (WorkflowId, VersionId),
    ) -> Result<Vec<Call>> {
        let (mut calls, mut pending, mut seen) = (Vec::new(), vec![version], BTreeSet::new());
        while let Some(version) = pending.pop() {
            let workflow = self.program_in(tenant, version).await?.workflow;
            for name in workflow.subgraph_ids() {
                if seen.insert(name.to_owned())
                    && let Some(callee) = self.meant_by(tenant, owner, name).await?
                {
                    pending.push(callee.version);
                    calls.push(Call { root, name: name.into(), callee });
                }
            }
        }
        Ok(calls)
    }

    /// Refuses unless each call still leads where it did.
    pub(crate) async fn check_calls(
        &self,
        tenant: &mut TenantTx,
        (actor, _): Changer,
        calls: Vec<Call>,
    ) -> Result<()> {
        for Call { root, name, callee } in calls {
            let Some(root) = current(tenant, root).await? else { continue };
            let meant = self.meant_by(tenant, root.as_owner(actor), &name).await?;
            if meant.is_none_or(|meant| meant.id != callee.id) {
                let message = format!(
                    "The workflow {} calls the subgraph '{name}', which would no longer mean the one \
                     that it does now. Nothing was changed. First have it name that one by its id, and \
                     leave its owner able to use it. A change of sharing can also be made in the console.",
                    root.id
                );
                return Err(Problem::new(Code::GateInTheWay, message));
            }
        }
        Ok(())
    }
}
