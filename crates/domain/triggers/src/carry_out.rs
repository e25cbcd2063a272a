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
    obstacles::NO_ACCOUNT,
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
        if firing.own_run.is_none() && firing.is_paused {
            return Ok(Done::Not(FiringOutcome::Queued, PAUSED.into()));
        } else if firing.own_run.is_none() && !firing.may_act {
            return Ok(Done::Not(FiringOutcome::Failed, NO_ACCOUNT.into()));
        }
        let json = firing.work;
        let Work { workflow, order } = offload_if_large(json.len(), || stored(json)).await??;
        let nobody = Actor::operator(tenant, None);
        let (user, credential) =
            (firing.run_as.unwrap_or(nobody.user), firing.trigger_id.uuid().into());
        let by = Actor { user, credential, ..nobody };

        let replaced = match next_move(&order, firing.holders.first().copied(), firing.is_starting)
        {
            Move::Replace(run) => Some(run),
            Move::Wait(reason) if firing.own_run.is_none() => {
                return Ok(Done::Not(FiringOutcome::Queued, reason));
            }
            Move::Skip(reason) if firing.own_run.is_none() => {
                return Ok(Done::Not(FiringOutcome::Skipped, reason));
            }
            _ => None,
        };
        let trigger = firing.trigger_name;
        let fired = Fired { firing: firing.id, trigger: trigger.clone(), texts: order.texts };
        let run = match (order.deed, firing.own_run) {
            (Deed::Signal { name, payload }, _) => {
                let signal = Intervention::Signal { name, payload, fired: Some(fired) };
                return self.signal(by, &firing.holders, signal).await;
            }
            (_, Some(run)) => run,
            (Deed::Start { task, variables, placement, .. }, None) => {
                let headline =
                    task.iter().flat_map(|task| task.lines()).find(|it| !it.trim().is_empty());
                let asked = Prepare {
                    note: Some(excerpt(headline.unwrap_or(&trigger), NOTE_CHARS).into()),
                    workflow: workflow.unwrap_or_default(),
                    task,
                    variables,
                    placement,
                    // A service account has no channels.
                    skip_notification_check: true,
                    ..Prepare::default()
                };
                self.runs.start_for_trigger(by, fired, asked).await?.execution_id
            }
        };
        // Only now, so that no run is stopped for one that cannot start.
        if let Some(old) = replaced.filter(|old| *old != run) {
            let reason = format!("Replaced by the run {run}, of the trigger {trigger}.");
            let stopped =
                self.runs.ask_for_trigger(by, old, Stop { expected_revision: None, reason });
            if stopped.await.is_err_and(|problem| problem.code != Code::ExecutionFinished) {
                let reason = format!("It has started the run {run}, and has yet to stop {old}.");
                return Ok(Done::Not(FiringOutcome::Queued, reason));
            }
        }
        Ok(Done::Reached(FiringOutcome::Started, run))
    }

    /// It is enough that one of the runs takes it, since the others may be of unrelated workflows.
    async fn signal(&self, by: Actor, runs: &[ExecutionId], signal: Intervention) -> Result<Done> {
        let (mut taken_by, mut refusal) = (None, None);
        for run in runs {
            match self.runs.ask_for_trigger(by, *run, signal.clone()).await.map_err(refused) {
                Ok(_) => {
                    taken_by = taken_by.or(Some(Done::Reached(FiringOutcome::Signalled, *run)))
                }
                Err(later @ Done::Not(FiringOutcome::Queued, _)) => return Ok(later),
                Err(never) => refusal = refusal.or(Some(never)),
            }
        }
        taken_by.or(refusal).ok_or_else(|| Problem::internal("a signal is for no run"))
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
