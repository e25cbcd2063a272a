//! The first call of a start.

use std::{collections::BTreeSet, sync::Arc};

use clew_library::{Reference, find_playbook};
use clew_protocol::{
    Actor, Code, ExecutionId, Prepare, Prepared, Problem, Result, StartAttemptId, to_store,
};
use clew_runtime::offload;
use clew_store::{Premise, PreparedStart};
use clew_workflow::{Parts, Program};
use serde_json::{Map, Value};

use super::StartRequest;
use crate::{
    Engine,
    caches::{ATTEMPT_OVERHEAD_BYTES, Target},
    control::MAX_NOTE_CHARS,
    refusals::contended,
};

/// Each person may have a hundred of these waiting.
const MAX_REQUEST_BYTES: usize = 1024 * 1024;
/// Of the subgraphs, and of the playbooks, that are searched for a missing parameter.
const MAX_PARTS: usize = 64;

struct Asked {
    parent: Option<ExecutionId>,
    variables: Map<String, Value>,
    request: Vec<u8>,
}

impl Engine {
    /// Pins the workflow's current version and reserves a run id. No node runs.
    pub async fn prepare(&self, actor: Actor, prepare: Prepare) -> Result<Prepared> {
        let Prepare {
            workflow,
            parent,
            note,
            task,
            scope,
            variables,
            skip_notification_check,
            context,
        } = prepare;
        Problem::check_length("note", note.as_deref().unwrap_or_default(), MAX_NOTE_CHARS)?;
        let context = self.admit_context(actor, *context).await?;
        let request =
            StartRequest { task, note, scope, variables, skip_notification_check, context };
        let stored_request = to_store(&request)?;
        if stored_request.len() > MAX_REQUEST_BYTES {
            let message = "`task`, `scope`, `variables` and `contextFiles` are past their limit of 1 MiB together.";
            return Err(Problem::new(Code::LimitExceeded, message));
        }

        let asked = Asked { parent, variables: request.variables, request: stored_request };

        let key = (actor.tenant, actor.user, Reference::parse(&workflow)?);
        if let Some(target) = self.starts.targets.get(&key).filter(|_| parent.is_none())
            && let premise = Premise::new(key.2.key(), target.knowledge)
            && let Ok(Some(prepared)) = self.reserve(actor, target, &asked, Some(premise)).await
        {
            return Ok(prepared);
        }
        let target = Box::pin(self.target(actor, &key.2, parent)).await?;
        self.starts.targets.insert(key, target);
        self.reserve(actor, target, &asked, None).await?.ok_or_else(contended)
    }

    async fn target(
        &self,
        actor: Actor,
        reference: &Reference,
        parent: Option<ExecutionId>,
    ) -> Result<Target> {
        let mut tenant = self.store.tenant(actor.tenant).await?;
        let workflow = self.library.locate(&mut tenant, actor, reference).await?.runnable()?;
        if let Some(parent) = parent
            && tenant.is_live(actor.user, parent).await?.is_none()
        {
            return Err(Problem::parent_not_found(parent));
        }
        let knowledge = tenant.knowledge_state(actor.user).await?;
        Ok(Target { workflow: workflow.id, version: workflow.version, knowledge })
    }

    /// `None` if the premise no longer holds.
    async fn reserve(
        &self,
        actor: Actor,
        target: Target,
        asked: &Asked,
        premise: Option<Premise>,
    ) -> Result<Option<Prepared>> {
        let redacted = self.redact_start(actor, target, &asked.request).await?;
        let redacted = redacted.map(|(request, variables)| Asked { variables, request, ..*asked });
        let asked = redacted.as_ref().unwrap_or(asked);
        let Target { workflow, version, .. } = target;
        let program = Box::pin(self.library.program(actor.tenant, version)).await?;
        if !asked.variables.is_empty() || program.workflow.may_need_parameters() {
            Box::pin(self.check_parameters(actor, program, asked.variables.clone())).await?;
        }

        let run = ExecutionId::generate();
        let id = StartAttemptId::for_run(run);
        let (parent, request) = (asked.parent, asked.request.clone());
        let start = PreparedStart { run, workflow, version, parent, request };
        let Some(expires_at) = self.store.prepare_start(actor, id, start.clone(), premise).await?
        else {
            return Ok(None);
        };
        // No premise says that a parent is still there.
        if parent.is_none() {
            let (key, weight) =
                ((actor.tenant, actor.user, id), start.request.len() + ATTEMPT_OVERHEAD_BYTES);
            self.starts.attempts.insert_weighing(key, (start, target), weight);
        }
        Ok(Some(Prepared { execution_id: run, start_attempt_id: id, expires_at }))
    }

    async fn check_parameters(
        &self,
        actor: Actor,
        program: Program,
        given: Map<String, Value>,
    ) -> Result<()> {
        let parts = match program.workflow.may_miss_in_parts(&given) {
            true => self.parts(actor, &program).await?,
            false => Parts::default(),
        };
        offload(move || {
            program.workflow.check_parameters(&given).map_err(|faults| {
                Problem::invalid("`variables` do not fit the workflow's parameters.")
                    .with_details(faults)
            })?;
            let missing = program.workflow.missing_parameters(&given, &parts);
            let refusal = "The workflow needs a value that the start does not give.";
            match missing.is_empty() {
                true => Ok(()),
                false => Err(Problem::invalid(refusal).with_details(missing)),
            }
        })
        .await?
    }

    /// One that cannot be found is left out: the node that needs it will say so.
    async fn parts(&self, actor: Actor, root: &Program) -> Result<Parts> {
        let (mut parts, mut pending) = (Parts::default(), vec![Arc::clone(&root.workflow)]);
        let (mut subgraphs, mut playbooks) = (BTreeSet::new(), BTreeSet::new());
        while let Some(workflow) = pending.pop() {
            playbooks.extend(workflow.playbook_references().iter().cloned());
            for name in workflow.subgraph_ids() {
                if subgraphs.len() < MAX_PARTS
                    && subgraphs.insert(name.to_owned())
                    && let Ok(child) = self.current_program(actor, root, name).await
                {
                    pending.push(Arc::clone(&child.workflow));
                    parts.subgraphs.insert(name.into(), child.workflow);
                }
            }
        }
        let mut tenant = self.store.tenant(actor.tenant).await?;
        for reference in playbooks.into_iter().take(MAX_PARTS) {
            if let Ok(Some(row)) = find_playbook(&mut tenant, actor, &reference).await
                && let Some(text) = row.content.filter(|_| row.owner == actor.user)
            {
                parts.own_playbooks.insert(reference, text.into());
            }
        }
        Ok(parts)
    }
}
