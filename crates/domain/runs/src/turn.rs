//! A turn: the interpreter takes a run from one pause to the next, and the result is committed.

use std::{mem, sync::Arc};

use clew_briefing::Journal;
use clew_delivery::Channels;
use clew_protocol::{Audience, EntryKind, Presentation, Problem, Result, RunAccess};
use clew_runtime::{METRICS, Place, Span, offload, offload_if_large};
use clew_store::{Alongside, Committed, HoldChanges, PinLockChange, RunWrite};
use clew_workflow::{Environment, Outcome, RunState, Turn};
use tokio::task::JoinHandle;

use crate::{
    Engine,
    briefing::{has_journal, journal_of},
    change::keep_notes_seen,
    effects::Effects,
    play::Opener,
    receipt::KeptTexts,
    record::Record,
    run::Head,
};

/// A turn that is to be taken, with what was asked of it.
#[derive(Clone)]
pub(crate) struct Call {
    pub(crate) access: RunAccess,
    pub(crate) audience: Audience,
    pub(crate) head: Head,
    pub(crate) kept: KeptTexts,
    /// What was asked. All that the turn decides is added to it.
    pub(crate) write: Box<RunWrite>,
    /// The run's journal, if it has been read already.
    pub(crate) journal: Option<Box<Journal>>,
    /// What the answer does to the PIN lock that the run waits on.
    pub(crate) pin_lock: Option<PinLockChange>,
    /// For a start: what to store as the run while its attempt is locked.
    pub(crate) unstarted: Option<RunState>,
    pub(crate) open: Opener,
    /// Whether it belongs off the async threads from its first node.
    pub(crate) is_heavy: bool,
}

impl Call {
    pub(crate) fn new(
        access: RunAccess,
        head: Head,
        write: Box<RunWrite>,
        open: impl Fn(Environment) -> Turn + Send + Sync + 'static,
    ) -> Self {
        Self {
            access,
            audience: Audience::default(),
            head,
            kept: KeptTexts::default(),
            write,
            journal: None,
            pin_lock: None,
            unstarted: None,
            open: Arc::new(open),
            is_heavy: true,
        }
    }
}

pub(crate) enum Taken {
    Presented(Box<Presentation>),
    /// The run, or a note that the turn read, has changed since.
    Lost,
    /// The attempt's lock that this was to settle is gone.
    Fenced,
}

impl Engine {
    /// `None` if the caller must read the run again to learn what became of its attempt.
    ///
    /// The turn is first played with its effects only pretended. If it has none, as most have,
    /// that was the real thing. If it has, it has at least shown that it keeps within its limits
    /// before anything is sent.
    pub(crate) async fn take_turn(
        self: &Arc<Self>,
        mut call: Call,
    ) -> Result<Option<Box<Presentation>>> {
        let mut pretended = Effects::pretended(call.access, call.is_heavy);
        let mut outcome = self.play(&call.open, &mut pretended).await?;
        let mut writing_notes = None;
        if !outcome.saved_notes.is_empty() {
            let (guard, has_waited) = Box::pin(self.note_writers.join(call.access)).await;
            writing_notes = Some(guard);
            if has_waited {
                outcome = Box::pin(self.play(&call.open, &mut pretended)).await?;
            }
        }
        if call.unstarted.is_some() {
            let pools = self.pools_ahead(call.access, call.head, &outcome).await?;
            if !call.write.has_premise() {
                Box::pin(self.check_pools(call.access, pools.clone())).await?;
            }
            call.write.need_pools(pools);
        }
        let note_reads = mem::take(&mut pretended.note_reads);
        call.is_heavy = pretended.is_heavy;
        if let Some(channels) = pretended.into_needed_channels() {
            drop(outcome);
            let turn = self.spawn_turn(call, channels, writing_notes);
            return turn.await.map_err(Problem::internal)?;
        }

        call.write.follows_version = true;
        let pin_locks = call.pin_lock.take().into_iter().collect();
        let alongside = Alongside { note_reads, pin_locks, ..Alongside::default() };
        let taken = self.commit_turn(call, outcome, alongside).await?;
        Ok(if let Taken::Presented(step) = taken { Some(step) } else { None })
    }

    /// A task of its own: once the attempt is locked, it must finish whether or not its caller waits.
    // Its future is moved through some 180 kB of stack, which no other turn should have to touch.
    #[inline(never)]
    fn spawn_turn(
        self: &Arc<Self>,
        call: Call,
        channels: Arc<Channels>,
        held: impl Send + 'static,
    ) -> JoinHandle<Result<Option<Box<Presentation>>>> {
        let turn = Arc::clone(self).take_turn_with_effects(call, channels);
        let turn = Place::keep_for(async move {
            let _held = held;
            turn.await
        });
        self.tasks.spawn(Span::current().cover(turn))
    }

    /// Makes one write of the call and of what its turn decided.
    pub(crate) async fn commit_turn(
        &self,
        call: Call,
        mut outcome: Box<Outcome>,
        mut alongside: Alongside,
    ) -> Result<Taken> {
        let Call { access, audience, head, kept, mut write, journal, is_heavy, .. } = call;
        write.entry.model = audience.named_model().map(Into::into);
        keep_notes_seen(&mut write, mem::take(&mut outcome.notes_seen))?;
        if matches!(write.entry.kind, EntryKind::Teleport | EntryKind::Recover) {
            alongside.holds = HoldChanges::abandon();
        }
        alongside.holds.open = self.open_hold(access, head.row_version + 1, &mut outcome)?;
        let mut branches = None;
        if outcome.fan_out.is_some() {
            branches =
                Box::pin(self.plan_branches(access, head, &outcome, &mut alongside.holds)).await?;
        }
        let (mut route, mut briefing) = (None, None);
        if head.routing.is_some() || outcome.state.assignment().is_some_and(|it| it.pool.is_some())
        {
            route = Some(Box::pin(self.route(access, head, &write, &outcome)).await?);
        }
        if has_journal(&outcome.state) {
            let mut journal =
                journal.map_or_else(|| journal_of(&outcome.state, access.run), |it| Ok(*it))?;
            let is_hosted = route.as_ref().is_some_and(|route| route.pool().is_some());
            if is_hosted != head.pool().is_some() {
                // A brief for the owner's agent names their personal skills and files.
                journal.brief_in = None;
            }
            let mut made = Box::new(Box::pin(self.briefing_for(access, journal, &write)).await?);
            if is_hosted {
                made.withhold_personal();
            }
            if made.journal.keeps_as_invalid(&outcome) {
                (made, outcome, write) = offload(move || {
                    made.redact_refused(&mut outcome, &mut write).map(|()| (made, outcome, write))
                })
                .await??;
            }
            briefing = Some(made);
        }
        let input = write.entry.input.as_deref().unwrap_or_default();
        let mut content = self.content((access, &audience), head, &outcome, input).await?;
        content.trailer.branches = branches;
        // A heavy turn may have made far more than it was sent, and so may a briefing. A branch hands on
        // what it has gathered.
        let bytes = match head.branch() {
            _ if is_heavy || briefing.is_some() => usize::MAX,
            Some(_) if outcome.state.is_complete() => outcome.state.size(),
            _ => input.len(),
        };
        let shared = (self.dictionaries.clone(), kept);
        let record =
            move || Record::new((access, head), shared, write, *outcome, content, briefing, route);
        let Record { write, notes, bundle, presentation, run, dictionary, claim_ending } =
            offload_if_large(bytes, record).await??;
        let alongside = Alongside { notes, notes_owner: Some(access.owner), bundle, ..alongside };
        let committed = self.store.commit(write, &alongside).await?;
        dictionary.into_iter().for_each(|it| self.dictionaries.give_back(it, committed));
        Ok(match committed {
            Committed::Won => {
                if access.claim.is_none() || claim_ending.is_some() {
                    self.herald_turn(access, head, run.head);
                }
                claim_ending.into_iter().for_each(|ending| METRICS.claim_ended(ending));
                let after = run.head;
                self.runs.put(access, run);
                if after.branch().is_some() || presentation.content.trailer.branches.is_some() {
                    Box::pin(self.wake_fan_outs(access, after, &presentation)).await;
                }
                Taken::Presented(presentation)
            }
            Committed::Lost => Taken::Lost,
            Committed::Fenced => Taken::Fenced,
        })
    }

    /// Wakes the runners of the pool that a run has come to, and of the one that has room again.
    fn herald_turn(&self, access: RunAccess, before: Head, after: Head) {
        let pools = [before.pool(), after.pool()].into_iter().flatten();
        pools.for_each(|pool| self.herald.offer(access.tenant(), pool));
        if before.pool().is_some() && after.pool().is_none() {
            self.herald.moved(access.run);
        }
    }
}
