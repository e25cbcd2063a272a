//! Runs that wait at an approval, evidence or wait node, and all that ends such a wait. A
//! parallel node is a hold too, which `branches` ends.
//!
//! Each ending is a guarded write to the run, so of two that race, one wins and the other finds
//! the wait over.

mod arrival;
mod decide;
mod handover;
mod timers;

use std::sync::Arc;

use clew_protocol::{
    Actor, Code, EntryKind, FiringId, Intervened, Intervention, InterventionOutcome, Problem,
    Result, RunAccess, stored, to_store,
};
use clew_store::{Alongside, HoldChanges, HoldRow};
use clew_workflow::{Awaited, Ending, Release, Signal};
use serde_json::Value;

pub(crate) use self::handover::{Handover, Onward};
use crate::{
    Engine,
    amend::{amendment, store_state},
    load::Loaded,
    refusals::{check_idle, retry},
    trigger_door::outside,
};

/// A run that still waits at the visit that was asked for.
pub(crate) struct Held {
    pub(crate) run: Loaded,
    hold: HoldRow,
    awaited: Awaited,
}

impl Engine {
    pub async fn intervene(
        self: &Arc<Self>,
        access: RunAccess,
        intervention: Intervention,
    ) -> Result<Intervened> {
        retry(|| async {
            Ok(match &intervention {
                Intervention::Decide(decision) => self.decide(access, decision).await?,
                Intervention::Attest { visit, passed, details } => {
                    self.attest(access, *visit, *passed, details).await?
                }
                Intervention::Signal { name, payload, fired } => {
                    let (name, payload) = (name.clone(), payload.clone());
                    let signal = Signal { outside: fired.as_ref().map(outside), name, payload };
                    self.signal(access, signal, fired.as_ref().map(|it| it.firing)).await?
                }
                Intervention::Migrate(migrate) => self.migrate(access, migrate).await?,
                Intervention::Fork { step, confirmed } => {
                    self.fork(access, *step, confirmed, None).await?
                }
            })
        })
        .await
    }

    /// `None` if the run is not at that visit. The hold is read after the run, so whatever has
    /// happened to it in between makes a write from here lose.
    pub(crate) async fn held(&self, access: RunAccess, visit: i64) -> Result<Option<Held>> {
        let run = self.load(access).await?;
        let hold = self.store.tenant(access.tenant()).await?.hold(access.run, None).await?;
        let is_there = run.head.attempt.is_some_and(|attempt| attempt.sequence() == visit);
        let Some(hold) = hold.filter(|hold| is_there && hold.visit == visit) else {
            return Ok(None);
        };
        Ok(Some(Held { run, awaited: stored(&hold.awaited)?, hold }))
    }

    /// The deadline decides, and not when a timer gets round to it.
    async fn held_in_time(self: &Arc<Self>, access: RunAccess, visit: i64) -> Result<Held> {
        match self.held(access, visit).await? {
            Some(held) if !held.hold.is_overdue => return Ok(held),
            Some(held) => drop(self.time_out(access, held).await?),
            None => {}
        }
        let message = "The run no longer waits for this. It has been decided, has expired, or was \
                       left. Nothing was changed.";
        Err(Problem::new(Code::WaitOver, message))
    }

    /// `None` if the run has to be read again.
    async fn release(
        self: &Arc<Self>,
        access: RunAccess,
        mut run: Loaded,
        kind: EntryKind,
        release: Release,
        holds: HoldChanges,
    ) -> Result<Option<Intervened>> {
        run.state.release(&release).map_err(Problem::internal)?;
        self.end_hold(access, run, (kind, to_store(&release)?), release.result, holds).await
    }

    /// The run's state has the result already. `input` is for its history entry.
    pub(crate) async fn end_hold(
        self: &Arc<Self>,
        access: RunAccess,
        Loaded { summary, head, state }: Loaded,
        (kind, input): (EntryKind, Vec<u8>),
        result: Ending,
        holds: HoldChanges,
    ) -> Result<Option<Intervened>> {
        let write =
            head.superseded(access, kind, summary.node_id.as_deref().unwrap_or_default(), input);
        let close = serde_json::json!(result).as_str().map(Into::into);
        let is_stopped = summary.is_locked()
            || summary.is_withdrawn
            || self.is_in_withdrawn_subgraph(access.tenant(), &state).await?;
        let onward = if is_stopped { Onward::Not } else { Onward::WithEffects };
        let (holds, notes) = (HoldChanges { close, ..holds }, Default::default());
        self.hand_over(Handover {
            access,
            head,
            write,
            state,
            holds,
            onward,
            notes,
            annotation: None,
        })
        .await
    }

    async fn attest(
        self: &Arc<Self>,
        access: RunAccess,
        visit: i64,
        passed: bool,
        details: &Value,
    ) -> Result<Option<Intervened>> {
        let Held { run, awaited: Awaited::Attestation { .. }, .. } =
            self.held_in_time(access, visit).await?
        else {
            return Err(Problem::invalid("The run does not wait for an attestation."));
        };
        let result = if passed { Ending::Passed } else { Ending::Failed };
        // A CI job is no member, so the history lists it under the run's owner, with its own address.
        let by = Actor { address: access.by.address, ..access.for_owner() };
        let (access, release) = (RunAccess { by, ..access }, Release::new(result, details.clone()));
        self.release(access, run, EntryKind::Attest, release, HoldChanges::default()).await
    }

    async fn signal(
        self: &Arc<Self>,
        access: RunAccess,
        signal: Signal,
        firing: Option<FiringId>,
    ) -> Result<Option<Intervened>> {
        let mut run = self.load(access).await?;
        // Read after the run, so one that is taken in between makes the write below lose.
        if let Some(firing) = firing
            && self
                .store
                .tenant(access.tenant())
                .await?
                .has_taken_signal(access.run, firing)
                .await?
        {
            return Ok(Some(Intervened::new(access.run, InterventionOutcome::Kept)));
        }
        check_idle(&run.summary)?;
        let input = to_store(&signal)?;
        if run.state.signal(signal).map_err(Problem::invalid)? {
            let (entry, holds) = ((EntryKind::Signal, input), HoldChanges::default());
            return self.end_hold(access, run, entry, Ending::Signalled, holds).await;
        }
        let mut write = amendment(access, &run.summary, EntryKind::Signal, None);
        write.entry.input = Some(input);
        store_state(&mut write, &mut run.state);
        let is_kept = self.amend(access, write, &Alongside::default()).await?;
        Ok(is_kept.then(|| Intervened::new(access.run, InterventionOutcome::Kept)))
    }
}
