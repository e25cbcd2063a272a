//! Runs that wait at an approval, evidence or wait node, and all that ends such a wait.
//!
//! Each ending is a guarded write to the run, so of two that race, one wins and the other finds
//! the wait over.

mod arrival;
mod decide;
mod handover;
mod standing;
mod timers;

use std::sync::Arc;

use clew_protocol::{
    Actor, Code, EntryKind, ExecutionId, Intervened, Intervention, InterventionOutcome, Problem,
    TenantId,
};
use clew_runtime::Tries;
use clew_store::{Alongside, HoldChanges, HoldRow, RunSummaryRow, RunWrite, Visit};
use clew_workflow::{Awaited, Ending, Release, RunState, Signal};
use serde_json::Value;
use uuid::Uuid;

pub(crate) use self::handover::{Handover, Onward, going_on};
use crate::{
    Engine,
    annotate::to_store,
    contended,
    control::{check_idle, unchanged},
    inspect::stored,
    record::store_state,
    run::Head,
};

/// Anybody's run, as one commit left it.
pub(crate) struct Found {
    /// With no credential, since it is the server that acts for them.
    pub(crate) owner: Actor,
    pub(crate) summary: RunSummaryRow,
    pub(crate) head: Head,
    pub(crate) state: RunState,
    pub(crate) is_in_withdrawn_subgraph: bool,
}

/// A run that still waits at the visit that was asked for.
struct Held {
    run: Found,
    hold: HoldRow,
    awaited: Awaited,
}

impl Found {
    /// A write that makes the run's attempt stale.
    pub(crate) fn superseding(&self, by: Actor, kind: EntryKind, input: Vec<u8>) -> Box<RunWrite> {
        let mut write = RunWrite::new(by, self.head.id, self.head.row_version, kind);
        self.head.attempt.into_iter().for_each(|attempt| write.use_up(attempt));
        write.node_id.clone_from(&self.summary.node_id);
        write.input = Some(input);
        write
    }

    fn hand_over(self, write: Box<RunWrite>, result: Ending, holds: HoldChanges) -> Handover {
        let Self { owner, summary, head, state, is_in_withdrawn_subgraph } = self;
        let close = serde_json::json!(result).as_str().map(Into::into);
        let is_stopped = summary.is_locked || summary.is_withdrawn || is_in_withdrawn_subgraph;
        let onward = if is_stopped { Onward::Not } else { Onward::WithEffects };
        let (holds, notes) = (HoldChanges { close, ..holds }, Default::default());
        Handover { owner, head, write, state, holds, onward, notes }
    }
}

impl Engine {
    pub(crate) async fn intervene(
        self: &Arc<Self>,
        by: Actor,
        run: ExecutionId,
        intervention: Intervention,
    ) -> Result<Intervened, Problem> {
        let mut tries = Tries::default();
        while tries.allow_another().await {
            let done = match &intervention {
                Intervention::Decide(decision) => self.decide(by, run, decision).await?,
                Intervention::Attest { visit, passed, details } => {
                    self.attest(by, Visit { run, number: *visit }, *passed, details).await?
                }
                Intervention::Signal { name, payload } => {
                    let signal = Signal { name: name.clone(), payload: payload.clone() };
                    self.signal(by, run, signal).await?
                }
                Intervention::Migrate(migrate) => self.migrate(by, run, migrate).await?,
                Intervention::Fork { step, confirmed } => {
                    self.fork(by, run, *step, confirmed).await?
                }
            };
            if let Some(done) = done {
                return Ok(done);
            }
        }
        Err(contended())
    }

    pub(crate) async fn find(&self, tenant: TenantId, id: ExecutionId) -> Result<Found, Problem> {
        let user = self.store.tenant(tenant).await?.run_owner(id).await?;
        let user = user.ok_or_else(|| Problem::run_not_found(id))?;
        let owner = Actor { tenant, user, credential: Uuid::nil().into(), address: None };
        let (summary, row) = self.whole_run(owner, id).await?;
        let head = Head::of(id, &row);
        let state = self.restore(tenant, row).await?;
        let is_in_withdrawn_subgraph = self.is_in_withdrawn_subgraph(tenant, &state).await?;
        Ok(Found { owner, summary, head, state, is_in_withdrawn_subgraph })
    }

    /// `None` if the run is not at that visit. The hold is read after the run, so whatever has
    /// happened to it in between makes a write from here lose.
    async fn held(&self, tenant: TenantId, at: Visit) -> Result<Option<Held>, Problem> {
        let run = self.find(tenant, at.run).await?;
        let hold = self.store.tenant(tenant).await?.hold(at.run, None).await?;
        let is_there = run.head.attempt.is_some_and(|attempt| attempt.sequence() == at.number);
        let Some(hold) = hold.filter(|hold| is_there && hold.visit == at.number) else {
            return Ok(None);
        };
        Ok(Some(Held { run, awaited: stored(&hold.awaited)?, hold }))
    }

    /// The deadline decides, and not when a timer gets round to it.
    async fn held_in_time(self: &Arc<Self>, tenant: TenantId, at: Visit) -> Result<Held, Problem> {
        match self.held(tenant, at).await? {
            Some(held) if !held.hold.is_overdue => return Ok(held),
            Some(held) => drop(self.time_out(held).await?),
            None => {}
        }
        let message = "The run no longer waits for this. It has been decided, has expired, or was \
                       left. Nothing was changed.";
        Err(Problem::new(Code::WaitOver, message))
    }

    /// `None` if the run has to be read again.
    async fn release(
        self: &Arc<Self>,
        mut run: Found,
        by: Actor,
        kind: EntryKind,
        release: Release,
        holds: HoldChanges,
    ) -> Result<Option<Intervened>, Problem> {
        run.state.release(&release).map_err(Problem::internal)?;
        let write = run.superseding(by, kind, to_store(&release)?);
        self.hand_over(run.hand_over(write, release.result, holds)).await
    }

    async fn attest(
        self: &Arc<Self>,
        by: Actor,
        at: Visit,
        passed: bool,
        details: &Value,
    ) -> Result<Option<Intervened>, Problem> {
        let Held { run, awaited: Awaited::Attestation { .. }, .. } =
            self.held_in_time(by.tenant, at).await?
        else {
            return Err(Problem::invalid("The run does not wait for an attestation."));
        };
        let result = if passed { Ending::Passed } else { Ending::Failed };
        let (release, by) =
            (Release::new(result, details.clone()), Actor { address: by.address, ..run.owner });
        self.release(run, by, EntryKind::Attest, release, HoldChanges::default()).await
    }

    async fn signal(
        self: &Arc<Self>,
        by: Actor,
        id: ExecutionId,
        signal: Signal,
    ) -> Result<Option<Intervened>, Problem> {
        let mut run = self.find(by.tenant, id).await?;
        check_idle(&run.summary)?;
        let input = to_store(&signal)?;
        if run.state.signal(signal).map_err(Problem::invalid)? {
            let write = run.superseding(by, EntryKind::Signal, input);
            return self
                .hand_over(run.hand_over(write, Ending::Signalled, HoldChanges::default()))
                .await;
        }
        let mut write = unchanged(by, &run.summary, EntryKind::Signal);
        write.input = Some(input);
        store_state(&mut write, &mut run.state);
        let is_kept = self.amend(run.owner, write, &Alongside::default()).await?;
        Ok(is_kept.then(|| Intervened::new(id, InterventionOutcome::Kept)))
    }
}
