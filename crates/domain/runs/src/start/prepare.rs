//! The first call of a start.

use std::{collections::BTreeSet, sync::Arc};

use clew_library::{Reference, find_playbook};
use clew_protocol::{
    Actor, Code, ExecutionId, PoolName, Prepare, Prepared, Problem, Result, RunAccess,
    StartAttemptId, to_store,
};
use clew_runtime::offload;
use clew_store::{Premise, PreparedStart};
use clew_workflow::{Parts, Program};
use serde_json::{Map, Value, json};

use super::StartRequest;
use crate::{
    Engine,
    caches::{ATTEMPT_OVERHEAD_BYTES, Target},
    control::MAX_NOTE_CHARS,
    fingerprint::digest,
    hosted::named_pools,
    refusals::{contended, retry},
    trigger_door::outside,
};

/// Each person may have a hundred of these waiting.
const MAX_REQUEST_BYTES: usize = 1024 * 1024;
/// Of the subgraphs, and of the playbooks, that are searched for a missing parameter.
const MAX_PARTS: usize = 64;

/// A start that has passed the checks which need no workflow.
pub(super) struct Asked {
    pub(super) workflow: Reference,
    pub(super) parent: Option<ExecutionId>,
    pub(super) key: Option<StartAttemptId>,
    pub(super) digest: Option<String>,
    pool: Option<PoolName>,
    variables: Map<String, Value>,
    request: Vec<u8>,
}

impl Engine {
    /// Pins the workflow's current version and reserves a run id. No node runs.
    pub async fn prepare(&self, actor: Actor, prepare: Prepare) -> Result<Prepared> {
        let asked = self.admit_start(actor, prepare, "prepare").await?;
        let Some(id) = asked.key else { return self.prepare_anew(actor, &asked).await };
        // Of two calls that race, one's attempt is stored, and both answer with that.
        retry(|| async {
            let earlier = self.earlier_start(actor, id, &asked).await?;
            if earlier.is_none() {
                self.prepare_anew(actor, &asked).await?;
            }
            Ok(earlier)
        })
        .await
    }

    async fn prepare_anew(&self, actor: Actor, asked: &Asked) -> Result<Prepared> {
        if let Some((target, premise)) = self.remembered_target(actor, asked)
            && let Ok(Some(prepared)) = self.reserve(actor, target, asked, Some(premise)).await
        {
            return Ok(prepared);
        }
        let target = Box::pin(self.target(actor, asked)).await?;
        self.reserve(actor, target, asked, None).await?.ok_or_else(contended)
    }

    /// `call` tells apart the two ways to start, which may not share an `Idempotency-Key`.
    pub(super) async fn admit_start(
        &self,
        actor: Actor,
        prepare: Prepare,
        call: &str,
    ) -> Result<Asked> {
        let digest = prepare.key.map(|_| digest(&json!([call, prepare])));
        let Prepare {
            workflow,
            parent,
            note,
            task,
            scope,
            variables,
            skip_notification_check,
            context,
            placement,
            key,
            fired,
        } = prepare;
        Problem::check_length("note", note.as_deref().unwrap_or_default(), MAX_NOTE_CHARS)?;
        placement.check()?;
        let context = self.admit_context(actor, *context).await?;
        let asked = StartRequest {
            task,
            note,
            scope,
            variables,
            skip_notification_check,
            placement,
            digest,
            outside: fired.as_deref().filter(|fired| fired.texts.is_some()).map(outside),
            trigger: fired.map(|fired| fired.trigger),
            lineage: None,
            context,
        };
        let request = to_store(&asked)?;
        if request.len() > MAX_REQUEST_BYTES {
            let message = "`task`, `scope`, `variables` and `contextFiles` are past their limit of 1 MiB together.";
            return Err(Problem::new(Code::LimitExceeded, message));
        }
        let (workflow, StartRequest { digest, variables, .. }) =
            (Reference::parse(&workflow)?, asked);
        Ok(Asked { workflow, parent, key, digest, pool: placement.pool, variables, request })
    }

    /// No premise says that a parent is still there, so a child's is never remembered.
    pub(super) fn remembered_target(
        &self,
        actor: Actor,
        asked: &Asked,
    ) -> Option<(Target, Premise)> {
        let target =
            self.starts.targets.get(&(actor.tenant, actor.user, asked.workflow.clone()))?;
        let premise = Premise::new(asked.workflow.key(), target.knowledge);
        asked.parent.is_none().then_some((target, premise))
    }

    pub(super) async fn target(&self, actor: Actor, asked: &Asked) -> Result<Target> {
        let mut tenant = self.store.tenant(actor.tenant).await?;
        let workflow =
            self.library.locate(&mut tenant, actor, &asked.workflow).await?.runnable()?;
        if let Some(parent) = asked.parent
            && tenant.is_live(actor.user, parent).await?.is_none()
        {
            return Err(Problem::parent_not_found(parent));
        }
        let knowledge = tenant.knowledge_state(actor.user).await?;
        let target = Target { workflow: workflow.id, version: workflow.version, knowledge };
        self.starts.targets.insert((actor.tenant, actor.user, asked.workflow.clone()), target);
        Ok(target)
    }

    /// Checks what was asked against its workflow.
    pub(super) async fn fit(
        &self,
        actor: Actor,
        run: ExecutionId,
        target: Target,
        asked: &Asked,
    ) -> Result<PreparedStart> {
        let redacted = self.redact_start(actor, target, &asked.request).await?;
        let (request, variables) = redacted.unzip();
        let variables = variables.as_ref().unwrap_or(&asked.variables);
        let Target { workflow, version, .. } = target;
        let program = Box::pin(self.library.program(actor.tenant, version)).await?;
        if !variables.is_empty() || program.workflow.may_need_parameters() {
            Box::pin(self.check_parameters(actor, program, variables.clone())).await?;
        }
        let request = request.unwrap_or_else(|| asked.request.clone());
        Ok(PreparedStart { run, workflow, version, parent: asked.parent, request })
    }

    /// `None` if the premise no longer holds.
    async fn reserve(
        &self,
        actor: Actor,
        target: Target,
        asked: &Asked,
        premise: Option<Premise>,
    ) -> Result<Option<Prepared>> {
        let run = asked.key.map_or_else(ExecutionId::generate, ExecutionId::for_start);
        let id = asked.key.unwrap_or_else(|| StartAttemptId::for_run(run));
        let start = self.fit(actor, run, target, asked).await?;
        let program = Box::pin(self.library.program(actor.tenant, target.version)).await?;
        let pools = named_pools(&program.workflow)?.into_iter().chain(asked.pool);
        Box::pin(self.check_pools(RunAccess::own(actor, run), pools)).await?;

        let Some(expires_at) = self.store.prepare_start(actor, id, start.clone(), premise).await?
        else {
            return Ok(None);
        };
        // No premise says that a parent is still there, or which of two calls has stored its key.
        if asked.parent.is_none() && asked.key.is_none() {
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
