//! The second call of a start.

use std::sync::Arc;

use clew_library::Reference;
use clew_protocol::{
    Actor, Audience, Code, EntryKind, Problem, StartAttemptId, WorkflowId, excerpt,
};
use clew_runtime::{Tries, is_large};
use clew_store::{
    AuditKind, Initiator, Premise, PreparedStart, RunWrite, StartState, TenantTx, WorkflowKey,
};
use clew_workflow::{Launch, RunState, Turn, Workflow};

use super::StartRequest;
use crate::{Engine, call::Call, claim::Awaited, contended, presentation, run::Head};

struct Start {
    id: StartAttemptId,
    prepared: PreparedStart,
    standing: (i64, bool),
    /// Unless all of this has just been read.
    premise: Option<Premise>,
}

impl Engine {
    /// Runs to the first pause. Repeating it gives the same answer.
    pub(crate) async fn execute(
        self: &Arc<Self>,
        actor: Actor,
        audience: &Audience,
        id: StartAttemptId,
    ) -> Result<String, Problem> {
        if let Some((prepared, target)) =
            self.starts.attempts.remove(&(actor.tenant, actor.user, id))
            && let premise = Some(Premise::new(WorkflowKey::Id(target.workflow), target.standing))
            && let start = (Start { id, prepared, standing: target.standing, premise })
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
    ) -> Result<String, Problem> {
        let mut tries = Tries::default();
        while tries.allow_another().await {
            let mut tenant = self.store.tenant(actor.tenant).await?;
            let state = tenant.start_state(actor.user, id).await?;
            let answer = match state.ok_or_else(Problem::start_attempt_invalid)? {
                StartState::Answered(answer) => Some(answer),
                StartState::Prepared { is_withdrawn: true, start } => {
                    drop(tenant);
                    let reason = "An administrator has withdrawn this workflow version.";
                    self.refuse(actor, id, start.workflow, reason).await?
                }
                StartState::Prepared { start: prepared, .. } => {
                    let lost_access = self.lost_access(&mut tenant, actor, &prepared).await?;
                    let standing = tenant.context_standing(actor.user).await?;
                    drop(tenant);
                    match lost_access {
                        Some(reason) => self.refuse(actor, id, prepared.workflow, reason).await?,
                        None => {
                            let start = Start { id, prepared, standing, premise: None };
                            self.launch(actor, audience, start).await?
                        }
                    }
                }
                StartState::Claimed(run) => {
                    drop(tenant);
                    match self.await_claim(actor, run, id.uuid(), None).await? {
                        Awaited::Settled => None,
                        Awaited::OutcomeUnknown => Some(presentation::outcome_unknown(run)),
                    }
                }
                StartState::Superseded => {
                    let message = "This start was interrupted, and its run has since been ended or recovered.";
                    return Err(Problem::new(Code::AttemptStale, message));
                }
            };
            if let Some(answer) = answer {
                return Ok(answer);
            }
        }
        Err(contended())
    }

    /// `None` if the attempt has to be read again.
    async fn launch(
        self: &Arc<Self>,
        actor: Actor,
        audience: &Audience,
        Start { id, prepared: start, standing, premise }: Start,
    ) -> Result<Option<String>, Problem> {
        self.quota.admit(&self.store, actor.tenant).await?;
        self.library.prompts().freshen(actor.tenant).await?;

        let request: StartRequest =
            serde_json::from_slice(&start.request).map_err(Problem::internal)?;
        let program = self.library.program(actor.tenant, start.version).await?;
        if let Some(reason) = Box::pin(self.obstacle(actor, &program.workflow, &request)).await? {
            return match premise {
                Some(_) => Ok(None),
                None => Box::pin(self.refuse(actor, id, start.workflow, &reason)).await,
            };
        }

        let said = (&request.context, request.scope.as_ref());
        let annex = self
            .first_annex((actor, audience), start.run, &program.workflow, said, standing)
            .await?;
        let is_heavy = is_large(start.request.len()) || program.workflow.has_costly_schemas();
        let mut write = RunWrite::new(actor, start.run, 0, EntryKind::Start);
        write.attempt_id = Some(id.uuid());
        write.premise = premise;
        write.input = Some(start.request);
        if let Some(note) = &request.note {
            write.set_note(note);
        }
        let launch = Launch { task: request.task, parameters: request.variables };
        let mut unstarted = RunState::unstarted(program.clone(), launch.clone());
        unstarted.set_annex(annex.clone());
        let open = Arc::new(move |environment| {
            Turn::start(program.clone(), launch.clone(), environment).with_annex(annex.clone())
        });
        let head = Head::unstarted(start.run, start.parent);
        self.conduct(Call {
            actor,
            audience: audience.clone(),
            head,
            write,
            lock: None,
            unstarted: Some(unstarted),
            open,
            is_heavy,
        })
        .await
    }

    /// Why the workflow cannot run as things stand.
    async fn obstacle(
        &self,
        actor: Actor,
        workflow: &Workflow,
        request: &StartRequest,
    ) -> Result<Option<String>, Problem> {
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
    ) -> Result<Option<&'static str>, Problem> {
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
    ) -> Result<Option<&'static str>, Problem> {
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
    ) -> Result<Option<String>, Problem> {
        let answer = presentation::precondition_changed(reason);
        let mut tenant = self.store.tenant(actor.tenant).await?;
        let refused = tenant.refuse_start(id, &answer).await?;
        if refused {
            let (by, code) = (Initiator::Member(actor), Code::AttemptStale);
            tenant.audit_refusal(by, AuditKind::StartAttempt, workflow.uuid(), code).await?;
        }
        tenant.commit().await?;
        Ok(refused.then_some(answer))
    }
}
