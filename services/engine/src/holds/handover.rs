//! Storing a state that something other than a step has made, and going on from it.
//!
//! What follows a decision may send a message, or break a limit. Neither may cost the decision. So
//! if what follows is more than a plain turn, the decision is committed first, by itself.

use std::sync::Arc;

use clew_protocol::{
    Actor, Audience, Code, EntryKind, ExecutionId, Intervened, InterventionOutcome, Problem,
};
use clew_store::{Alongside, HoldChanges, RunWrite};
use clew_workflow::{Environment, NotesSeen, Outcome, RunState, Turn};
use serde_json::Value;

use crate::{Engine, call::Call, effects::Effects, record::Recorded, run::Head};

pub(crate) struct Handover {
    pub(crate) owner: Actor,
    pub(crate) head: Head,
    pub(crate) write: Box<RunWrite>,
    /// It stands before its node.
    pub(crate) state: RunState,
    pub(crate) holds: HoldChanges,
    pub(crate) onward: Onward,
    /// For a fork: the notes with which its step was first shown.
    pub(crate) notes: NotesSeen,
}

/// How far the server takes the run by itself. The agent's next step does the rest.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Onward {
    Not,
    /// Only if that sends nothing and saves no note.
    Quietly,
    WithEffects,
}

impl Call {
    /// A turn that no agent has asked for.
    pub(crate) fn unasked(
        owner: Actor,
        head: Head,
        write: Box<RunWrite>,
        open: impl Fn(Environment) -> Turn + Send + Sync + 'static,
    ) -> Self {
        let (audience, open) = (Audience::default(), Arc::new(open));
        Self {
            actor: owner,
            audience,
            head,
            write,
            lock: None,
            unstarted: None,
            open,
            is_heavy: true,
        }
    }
}

pub(crate) fn going_on(state: RunState) -> impl Fn(Environment) -> Turn {
    move |environment| Turn::answer(state.clone(), Value::Null, environment)
}

impl Engine {
    /// `None` if another write to the run got in first.
    pub(crate) async fn hand_over(
        self: &Arc<Self>,
        Handover { owner, head, write, state, holds, onward, notes }: Handover,
    ) -> Result<Option<Intervened>, Problem> {
        let open = going_on(state.clone());
        let mut call = Call::unasked(owner, head, write, move |at| open(at).recalling(&notes));
        let whole = match onward {
            Onward::Not => None,
            _ => self.play_quietly(&call).await?,
        };
        let is_resting = whole.is_none();
        let outcome = match whole {
            Some(outcome) => outcome,
            None => {
                call.open = Arc::new(move |environment| Turn::rest(state.clone(), environment));
                self.play(&call, &mut Effects::rehearsed(&call)).await?
            }
        };
        let alongside = Alongside { holds, ..Alongside::default() };
        let recorded = self.record(owner, &call.audience, head, call.write, outcome, alongside);
        let Recorded::Answer(_) = recorded.await? else { return Ok(None) };

        if is_resting
            && onward == Onward::WithEffects
            && let Err(cause) = self.resume(owner, head.id, head.row_version + 1).await
        {
            tracing::info!(run = %head.id, %cause, "a run is left for its agent to take on");
        }
        self.coordination.announce_move(head.id).await;
        Ok(Some(Intervened::new(head.id, InterventionOutcome::Moved)))
    }

    /// `None` if the turn has an effect, or cannot finish.
    async fn play_quietly(&self, call: &Call) -> Result<Option<Box<Outcome>>, Problem> {
        let mut rehearsal = Effects::rehearsed(call);
        match self.play(call, &mut rehearsal).await {
            Ok(outcome) if outcome.saved_notes.is_empty() => {
                Ok(rehearsal.into_needed_channels().is_none().then_some(outcome))
            }
            Err(problem) if problem.code == Code::Unavailable => Err(problem),
            _ => Ok(None),
        }
    }

    /// Takes the empty step that the run rests on, unless its agent has.
    async fn resume(
        self: &Arc<Self>,
        owner: Actor,
        id: ExecutionId,
        rested_at: i64,
    ) -> Result<(), Problem> {
        let run = self.find(owner.tenant, id).await?;
        if run.head.row_version == rested_at {
            let write = run.superseding(owner, EntryKind::Resume, b"{}".into());
            self.conduct(Call::unasked(owner, run.head, write, going_on(run.state))).await?;
        }
        Ok(())
    }
}
