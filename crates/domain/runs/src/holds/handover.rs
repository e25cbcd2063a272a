//! Storing a state that something other than a step has made, and going on from it.
//!
//! What follows a decision may send a message, or break a limit. Neither may cost the decision. So
//! if what follows is more than a plain turn, the decision is committed first, by itself.

use std::sync::Arc;

use clew_protocol::{Code, EntryKind, Intervened, InterventionOutcome, Result, RunAccess};
use clew_store::{Alongside, AnnotationChange, HoldChanges, RunWrite};
use clew_workflow::{NotesSeen, Outcome, RunState, Turn};

use crate::{
    Engine,
    effects::Effects,
    play::going_on,
    run::Head,
    turn::{Call, Taken},
};

pub(crate) struct Handover {
    pub(crate) access: RunAccess,
    pub(crate) head: Head,
    pub(crate) write: Box<RunWrite>,
    /// It stands before its node.
    pub(crate) state: RunState,
    pub(crate) holds: HoldChanges,
    pub(crate) onward: Onward,
    /// For a fork: the notes with which its step was first shown.
    pub(crate) notes: NotesSeen,
    pub(crate) annotation: Option<AnnotationChange>,
}

/// How far the server takes the run by itself. The agent's next step does the rest.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Onward {
    Not,
    /// Only if that sends nothing and saves no note.
    Quietly,
    WithEffects,
}

impl Engine {
    /// `None` if another write to the run got in first.
    pub(crate) async fn hand_over(
        self: &Arc<Self>,
        Handover { access, head, write, state, holds, onward, notes, annotation }: Handover,
    ) -> Result<Option<Intervened>> {
        let open = going_on(state.clone());
        let call = Call::new(access, head, write, move |at| open(at).recalling(&notes));
        let whole = match onward {
            Onward::Not => None,
            _ => self.play_quietly(&call).await?,
        };
        let is_resting = whole.is_none();
        let outcome = match whole {
            Some(outcome) => outcome,
            None => self.pretend(access, move |at| Turn::rest(state.clone(), at)).await?,
        };
        let alongside = Alongside { holds, annotation, ..Alongside::default() };
        let Taken::Presented(_) = self.commit_turn(call, outcome, alongside).await? else {
            return Ok(None);
        };

        if is_resting
            && onward == Onward::WithEffects
            && let Err(cause) = self.resume(access.by_server(), head.row_version + 1).await
        {
            tracing::info!(run = %access.run, %cause, "a run is left for its agent to take on");
        }
        self.redis.wake_waiters(access.run).await;
        Ok(Some(Intervened::new(access.run, InterventionOutcome::Moved)))
    }

    /// `None` if the turn has an effect, or cannot finish.
    async fn play_quietly(&self, call: &Call) -> Result<Option<Box<Outcome>>> {
        let mut pretended = Effects::pretended(call.access, true);
        match self.play(&call.open, &mut pretended).await {
            Ok(outcome) if outcome.saved_notes.is_empty() => {
                Ok(pretended.into_needed_channels().is_none().then_some(outcome))
            }
            Err(problem) if problem.code == Code::Unavailable => Err(problem),
            _ => Ok(None),
        }
    }

    /// Takes the empty step that the run rests on, unless its agent has.
    async fn resume(self: &Arc<Self>, access: RunAccess, rested_at: i64) -> Result<()> {
        let run = self.load(access).await?;
        if run.head.row_version == rested_at {
            let write =
                run.head.superseded(access, EntryKind::Resume, run.state.node_id(), b"{}".into());
            self.take_turn(Call::new(access, run.head, write, going_on(run.state))).await?;
        }
        Ok(())
    }
}
