//! Doing what a leased firing asks for. All of it is safe to repeat.

use clew_protocol::{
    Actor, Code, ExecutionId, Fired, FiringOutcome, Intervention, Prepare, Problem, Result, Stop,
    TenantId, excerpt, stored,
};
use clew_runtime::offload_if_large;
use clew_store::{FiringResult, LeasedFiring};
use clew_trigger::{Deed, Move, next_move};

use crate::{
    Triggers,
    firing::{PAUSED, Work, stored_reason},
    obstacles::{NO_ACCOUNT, Wanted},
};

/// Lists name a run by its note.
const NOTE_CHARS: usize = 120;

enum Done {
    Reached(FiringOutcome, ExecutionId),
    Not(FiringOutcome, String),
}

impl Triggers {
    pub(crate) async fn carry_out(&self, tenant: TenantId, firing: LeasedFiring) -> FiringResult {
        let (id, trigger_id, fence) = (firing.id, firing.trigger_id, firing.fence);
        let done = async { self.room.enter(tenant)?.run(Box::pin(self.act(tenant, firing))).await };
        let (outcome, reason, execution_id) = match done.await.unwrap_or_else(refused) {
            Done::Reached(outcome, run) => (outcome, None, Some(run)),
            Done::Not(outcome, reason) => (outcome, Some(stored_reason(&reason)), None),
        };
        FiringResult { id, trigger_id, fence, outcome, reason, execution_id }
    }

    async fn act(&self, tenant: TenantId, firing: LeasedFiring) -> Result<Done> {
        if let Some(run) = firing.own_run {
            return Ok(Done::Reached(FiringOutcome::Started, run));
        } else if firing.is_paused {
            return Ok(Done::Not(FiringOutcome::Queued, PAUSED.into()));
        } else if !firing.may_act {
            return Ok(Done::Not(FiringOutcome::Failed, NO_ACCOUNT.into()));
        }
        let json = firing.work;
        let Work { workflow, order } = offload_if_large(json.len(), || stored(json)).await??;
        let nobody = Actor::operator(tenant, None);
        let (user, credential) =
            (firing.run_as.unwrap_or(nobody.user), firing.trigger_id.uuid().into());
        let by = Actor { user, credential, ..nobody };

        let holder = match next_move(&order, firing.holder, firing.is_starting) {
            Move::Wait(reason) => return Ok(Done::Not(FiringOutcome::Queued, reason)),
            Move::Skip(reason) => return Ok(Done::Not(FiringOutcome::Skipped, reason)),
            Move::Start => None,
            Move::Replace(run) | Move::Signal(run) => Some(run),
        };
        let fired = Fired { firing: firing.id, trigger: firing.trigger_name, texts: order.texts };
        match order.deed {
            Deed::Signal { name, payload } => {
                let run = holder.ok_or_else(|| Problem::internal("a signal is for no run"))?;
                let signal = Intervention::Signal { name, payload, fired: Some(fired) };
                self.runs.ask_for_trigger(by, run, signal).await?;
                Ok(Done::Reached(FiringOutcome::Signalled, run))
            }
            Deed::Start { task, variables, placement, .. } => {
                let workflow = workflow.unwrap_or_default();
                if let Some(run) = holder {
                    // No run is stopped for one that cannot start.
                    let (pool, variables) = (placement.pool, variables.clone());
                    let wanted = Wanted { workflow: &workflow, pool, variables, has_values: true };
                    self.check_start(tenant, user, wanted)
                        .await?
                        .map_err(|it| Problem::invalid(it.1))?;
                    self.stop_replaced(by, run, &fired).await?;
                }
                let headline =
                    task.iter().flat_map(|task| task.lines()).find(|it| !it.trim().is_empty());
                let asked = Prepare {
                    note: Some(excerpt(headline.unwrap_or(&fired.trigger), NOTE_CHARS).into()),
                    workflow,
                    task,
                    variables,
                    placement,
                    // A service account has no channels.
                    skip_notification_check: true,
                    ..Prepare::default()
                };
                let started = self.runs.start_for_trigger(by, fired, asked).await?;
                Ok(Done::Reached(FiringOutcome::Started, started.execution_id))
            }
        }
    }

    async fn stop_replaced(&self, by: Actor, run: ExecutionId, fired: &Fired) -> Result<()> {
        let reason = format!("Replaced by a newer firing of the trigger {}.", fired.trigger);
        match self.runs.ask_for_trigger(by, run, Stop { expected_revision: None, reason }).await {
            Err(problem) if problem.code != Code::ExecutionFinished => Err(problem),
            _ => Ok(()),
        }
    }
}

fn refused(problem: Problem) -> Done {
    let outcome = match problem.code {
        Code::Unavailable | Code::Overloaded | Code::AttemptProcessing => FiringOutcome::Queued,
        Code::ExecutionFinished => FiringOutcome::Skipped,
        _ => FiringOutcome::Failed,
    };
    let reason = match outcome {
        FiringOutcome::Queued => "The server could not get to it, and tries again.".into(),
        _ => [vec![problem.message], problem.details].concat().join(" "),
    };
    Done::Not(outcome, reason)
}
