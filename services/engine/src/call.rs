//! A start or a step, on its way from the interpreter to the database.

use std::{mem, sync::Arc};

use clew_protocol::{Actor, Audience, Problem};
use clew_runtime::Place;
use clew_store::{Alongside, LockChange, RunWrite};
use clew_telemetry::Span;
use clew_workflow::{Environment, RunState, Turn};

use crate::{
    Engine,
    effects::Effects,
    record::{Played, Recorded},
    run::Head,
};

pub(crate) struct Call {
    pub(crate) actor: Actor,
    pub(crate) audience: Audience,
    pub(crate) head: Head,
    /// What was asked. All that the turn decides is added to it.
    pub(crate) write: Box<RunWrite>,
    /// What the answer does to the lock that the run waits on.
    pub(crate) lock: Option<LockChange>,
    /// For a start: what to store as the run while it is claimed.
    pub(crate) unstarted: Option<RunState>,
    /// Makes the turn, which is played twice if it has an outside effect.
    pub(crate) open: Arc<dyn Fn(Environment) -> Turn + Send + Sync>,
    /// Whether it belongs off the async threads from its first node.
    pub(crate) is_heavy: bool,
}

impl Engine {
    /// Returns the answer, or `None` if the caller must read the run again to learn what became
    /// of its attempt.
    ///
    /// The turn is first played with its effects only pretended. If it has none, as most have,
    /// that was the real thing. If it has, it has at least shown that it keeps within its limits
    /// before anything is sent.
    pub(crate) async fn conduct(self: &Arc<Self>, call: Call) -> Result<Option<String>, Problem> {
        let mut rehearsal = Effects::rehearsed(&call);
        let mut outcome = self.play(&call, &mut rehearsal).await?;
        let mut notes_turn = None;
        if !outcome.saved_notes.is_empty() {
            let (turn, has_waited) = Box::pin(self.note_writers.take_turn(call.actor)).await;
            notes_turn = Some(turn);
            if has_waited {
                outcome = Box::pin(self.play(&call, &mut rehearsal)).await?;
            }
        }
        let (note_reads, is_heavy) = (mem::take(&mut rehearsal.note_reads), rehearsal.is_heavy);
        if let Some(channels) = rehearsal.into_needed_channels() {
            drop(outcome);
            let performance = Arc::clone(self).perform(call, channels);
            // A task of its own: once claimed, it must finish whether or not its caller waits.
            let performance = Place::keep_for(async move {
                let _notes_turn = notes_turn;
                performance.await
            });
            return self
                .claimed_calls
                .spawn(Span::current().cover(performance))
                .await
                .map_err(Problem::internal)?;
        }

        let Call { actor, audience, head, mut write, lock, .. } = call;
        write.follows_version = true;
        let locks = lock.into_iter().collect();
        let alongside = Alongside { note_reads, locks, ..Alongside::default() };
        let played = Played { outcome, is_heavy };
        Ok(match self.record(actor, &audience, head, write, played, alongside).await? {
            Recorded::Answer(answer) => Some(answer),
            Recorded::Lost | Recorded::Fenced => None,
        })
    }
}
