//! The second call of a start.

use std::sync::Arc;

use clew_library::Reference;
use clew_protocol::{
    Actor, Audience, CheckStart, Code, EntryKind, Execute, ExecutionId, Problem, Result, RunAccess,
    Shown, StartAttemptId, StartRefusal, Wording, WorkflowId, excerpt, stored, to_store,
};
use clew_runtime::is_large;
use clew_store::{
    AuditKind, Initiator, KnowledgeState, Origin, Premise, PreparedStart, Routing, RunWrite,
    StartState, TenantTx, WorkflowKey,
};
use clew_workflow::{Launch, Program, RunState, Turn, Workflow};

use super::{StartRequest, branch::Descent, name::first_line};
use crate::{
    Engine,
    attempt_lock::LockEnd,
    hosted::{named_pools, place},
    receipt::start_refusal,
    refusals::retry,
    run::Head,
    turn::Call,
};

pub(super) struct Beginning {
    pub(super) id: StartAttemptId,
    pub(super) prepared: PreparedStart,
    pub(super) knowledge: KnowledgeState,
    /// Unless all of this has just been read.
    pub(super) premise: Option<Premise>,
    /// Whether an earlier call has stored it as an attempt.
    pub(super) is_stored: bool,
}

impl Engine {
    /// Runs to the first pause. Repeating it gives the same answer.
    pub async fn execute(self: &Arc<Self>, actor: Actor, start: Execute) -> Result<Shown> {
        let (id, audience) = (start.attempt, &start.audience);
        if let Some((prepared, target)) =
            self.starts.attempts.remove(&(actor.tenant, actor.user, id))
            && let premise = Some(Premise::new(WorkflowKey::Id(target.workflow), target.knowledge))
            && let start =
                (Beginning { id, prepared, knowledge: target.knowledge, premise, is_stored: true })
            && let Ok(Some(answer)) = self.launch(actor, audience, start).await
        {
            return Ok(answer);
        }
        Box::pin(self.execute_afresh(actor, audience, id)).await
    }

    async fn execute_afresh(
        self: &Arc<Self>,
        actor: Actor,
        audience: &Audience,
        id: StartAttemptId,
    ) -> Result<Shown> {
        retry(|| async {
            let mut tenant = self.store.tenant(actor.tenant).await?;
            let state = tenant.start_state(actor.user, id).await?;
            Ok(match state.ok_or_else(Problem::start_attempt_invalid)? {
                StartState::Answered(run, entry) => {
                    drop(tenant);
                    Some(Shown::Step(
                        self.receipt(RunAccess::own(actor, run), entry).await?.replay(),
                    ))
                }
                StartState::Refused(receipt) => Some(Shown::StartRefused(start_refusal(&receipt)?)),
                StartState::Prepared { is_withdrawn: true, start } => {
                    drop(tenant);
                    let reason = "An administrator has withdrawn this workflow version.";
                    self.refuse(actor, id, start.workflow, reason).await?
                }
                StartState::Prepared { start: prepared, .. } => {
                    let lost_access = self.lost_access(&mut tenant, actor, &prepared).await?;
                    let knowledge = tenant.knowledge_state(actor.user).await?;
                    drop(tenant);
                    match lost_access {
                        Some(reason) => self.refuse(actor, id, prepared.workflow, reason).await?,
                        None => {
                            let start = Beginning { id, prepared, knowledge, premise: None, is_stored: true };
                            self.launch(actor, audience, start).await?
                        }
                    }
                }
                StartState::Locked(run) => {
                    drop(tenant);
                    match self
                        .await_attempt_lock(RunAccess::own(actor, run), id.uuid(), None)
                        .await?
                    {
                        LockEnd::Settled => None,
                        LockEnd::OutcomeUnknown => Some(Shown::OutcomeUnknown(run)),
                    }
                }
                StartState::Superseded => {
                    let message = "This start was interrupted, and its run has since been ended or recovered.";
                    return Err(Problem::new(Code::AttemptStale, message));
                }
            })
        })
        .await
    }

    /// `None` if the attempt has to be read again.
    pub(super) async fn launch(
        self: &Arc<Self>,
        actor: Actor,
        audience: &Audience,
        beginning: Beginning,
    ) -> Result<Option<Shown>> {
        let Beginning { id, prepared: ref start, ref premise, is_stored, .. } = beginning;
        self.quota.admit(&self.store, actor.tenant).await?;
        self.knowledge.prompts().freshen(actor.tenant).await?;

        let request: StartRequest = stored(&start.request)?;
        let program = self.library.program(actor.tenant, start.version).await?;
        if let Some(reason) = Box::pin(self.obstacle(actor, &program.workflow, &request)).await? {
            return match premise {
                Some(_) => Ok(None),
                None if is_stored => {
                    Box::pin(self.refuse(actor, id, start.workflow, &reason)).await
                }
                None => Err(Problem::new(Code::StartPreconditionChanged, reason)),
            };
        }
        self.first_turn((actor, audience), beginning, (program, request), None).await
    }

    pub(super) async fn first_turn(
        self: &Arc<Self>,
        (actor, audience): (Actor, &Audience),
        Beginning { id, prepared: start, knowledge, premise, is_stored }: Beginning,
        (program, request): (Program, StartRequest),
        descent: Option<Descent>,
    ) -> Result<Option<Shown>> {
        let said = (&request.context, request.scope.as_ref());
        let annex = self
            .first_annex((actor, audience), start.run, &program.workflow, said, knowledge)
            .await?;
        let access = RunAccess::own(actor, start.run);
        let is_heavy = is_large(start.request.len()) || program.workflow.has_costly_schemas();
        let mut write = RunWrite::new(access, 0, EntryKind::Start);
        write.entry.attempt_id = Some(id.uuid());
        write.assume(premise);
        write.entry.input = Some(start.request);
        if let Some(note) = &request.note {
            write.set_note(note);
        }
        // A branch's is its parent's, or an item that may be private.
        if let (Some(line), None) = (request.task.as_deref().and_then(first_line), &descent) {
            write.set_task(&line);
        }
        if !is_stored {
            let (workflow_id, version_id, parent_id) =
                (start.workflow, start.version, start.parent);
            write.create_from(Origin { workflow_id, version_id, parent_id });
        }
        let (mut routing, mut pins) = (place(&mut write, request.placement), None);
        if let Some(descent) = descent {
            let (branch, unreported) = (Some(descent.of), descent.is_priced.then_some(0));
            write.route(*routing.insert(Routing {
                branch,
                unreported,
                ..routing.unwrap_or_default()
            }));
            pins = Some(descent.pins);
        }
        let StartRequest { task, variables: parameters, outside, lineage, .. } = request;
        let launch = Launch { task, parameters, outside, lineage };
        let mut unstarted = RunState::unstarted(program.clone(), launch.clone());
        unstarted.set_annex(annex.clone());
        let open = move |environment| {
            let turn = Turn::start(program.clone(), launch.clone(), environment);
            turn.with_annex(annex.clone()).inheriting(pins.clone())
        };
        let call = Call::new(
            access,
            Head { parent: start.parent, routing, ..Head::default() },
            write,
            open,
        );
        let call =
            Call { audience: audience.clone(), unstarted: Some(unstarted), is_heavy, ..call };
        Ok(self.take_turn(call).await?.map(Shown::Step))
    }

    pub async fn check_start(&self, actor: Actor, CheckStart(version): CheckStart) -> Result<()> {
        let workflow = self.library.program(actor.tenant, version).await?.workflow;
        let access = RunAccess::own(actor, ExecutionId::generate());
        self.check_pools(access, named_pools(&workflow)?).await?;
        let request = StartRequest { skip_notification_check: true, ..StartRequest::default() };
        let obstacle = self.obstacle(actor, &workflow, &request).await?;
        obstacle.map_or(Ok(()), |reason| Err(Problem::new(Code::StartPreconditionChanged, reason)))
    }

    /// Why the workflow cannot run as things stand.
    async fn obstacle(
        &self,
        actor: Actor,
        workflow: &Workflow,
        request: &StartRequest,
    ) -> Result<Option<String>> {
        if let Some(reason) = self.missing_channel(actor, workflow, request).await? {
            return Ok(Some(reason.into()));
        }
        if let Some(reason) = self.missing_source(actor, workflow).await? {
            return Ok(Some(reason));
        }
        let unreadable = self.library.unreadable_playbooks(actor, workflow).await?;
        Ok((!unreadable.is_empty()).then(|| {
            format!(
                "This workflow includes playbooks that you cannot read: {}. Save your own of that \
                 name, or have their owner make them public.",
                excerpt(&unreadable.join(", "), 1_000),
            )
        }))
    }

    async fn missing_channel(
        &self,
        actor: Actor,
        workflow: &Workflow,
        request: &StartRequest,
    ) -> Result<Option<&'static str>> {
        let checks_notifications = workflow.has_notifications() && !request.skip_notification_check;
        if !workflow.has_locks() && !checks_notifications {
            return Ok(None);
        }
        let channels = self.courier.channels(actor.tenant, actor.user).await?;
        Ok(if workflow.has_locks() && channels.is_empty() {
            Some(
                "This workflow has a lock node, and you have no channel on which to receive its PIN. \
                  Add one in the console, under Account.",
            )
        } else if checks_notifications && channels.is_empty() {
            Some(
                "This workflow sends notifications, and you have no channel for them. Add one in \
                  the console. To run it without them, pass skipNotificationCheck: true to prepare.",
            )
        } else if checks_notifications
            && workflow.has_telegram_notifications()
            && !channels.has_telegram()
        {
            Some(
                "This workflow sends Telegram messages, and you have no Telegram channel. Add one in \
                  the console. To run it without them, pass skipNotificationCheck: true to prepare.",
            )
        } else {
            None
        })
    }

    async fn lost_access(
        &self,
        tenant: &mut TenantTx,
        actor: Actor,
        start: &PreparedStart,
    ) -> Result<Option<&'static str>> {
        match self.library.locate(tenant, actor, &Reference::Id(start.workflow)).await {
            Err(problem) if problem.code == Code::WorkflowNotFound => {
                return Ok(Some("You may no longer use this workflow."));
            }
            located => located?,
        };
        Ok(match start.parent {
            Some(parent) if tenant.is_live(actor.user, parent).await?.is_none() => {
                Some("The parent run no longer exists.")
            }
            _ => None,
        })
    }

    async fn refuse(
        &self,
        actor: Actor,
        id: StartAttemptId,
        workflow: WorkflowId,
        reason: &str,
    ) -> Result<Option<Shown>> {
        let refusal = StartRefusal { wording: Wording::default(), reason: reason.into() };
        let mut tenant = self.store.tenant(actor.tenant).await?;
        let refused = tenant.refuse_start(id, &to_store(&refusal)?).await?;
        if refused {
            let (by, code) = (Initiator::Member(actor), Code::AttemptStale);
            tenant.audit_refusal(by, AuditKind::StartAttempt, workflow.uuid(), code).await?;
        }
        tenant.commit().await?;
        Ok(refused.then_some(Shown::StartRefused(refusal)))
    }
}
