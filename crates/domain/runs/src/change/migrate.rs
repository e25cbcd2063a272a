//! Moving a live run to another version of its workflow.

use std::sync::Arc;

use clew_protocol::{
    AttemptState, EntryKind, Intervened, InterventionOutcome, Migrate, Parking, Problem, Result,
    RunAccess, VersionId, to_store,
};
use clew_runtime::offload;
use clew_store::{Alongside, HoldChanges, RunSummaryRow};
use clew_workflow::{Migration, Transplanted};

use super::{EARLIER_PROTECTED, replay::Migrated, unconfirmed};
use crate::{
    Engine,
    amend::{amendment, store_state},
    briefing::journal_of,
    holds::{Handover, Onward},
    load::Loaded,
};

impl Engine {
    /// `None` if the run has to be read again.
    pub(crate) async fn migrate(
        self: &Arc<Self>,
        access: RunAccess,
        Migrate { version, mapping, dry_run, confirmed }: &Migrate,
    ) -> Result<Option<Intervened>> {
        let verdict =
            |outcome, reasons| Some(Intervened { reasons, ..Intervened::new(access.run, outcome) });
        let run = self.load(access).await?;
        let is_withdrawn = self.is_in_withdrawn_subgraph(access.tenant(), &run.state).await?;
        if let Some(why) = obstacle(&run, is_withdrawn, *version) {
            return Ok(verdict(InterventionOutcome::Refused, vec![why.into()]));
        }
        let program = self.library.program(access.tenant(), *version).await?;
        let gated_subgraphs =
            self.gated_subgraphs(access.for_owner(), &run.state, Some(&program)).await?;
        let migration = Migration {
            program,
            nodes: mapping.nodes.clone(),
            variables: mapping.variables.clone(),
            gated_subgraphs,
        };
        migration.check_names().map_err(|why| Problem::invalid(format!("`mapping`: {why}")))?;
        let state = run.state.clone();
        let Transplanted { mut state, mut objections } =
            match offload(move || state.migrated(&migration)).await? {
                Ok(transplanted) => transplanted,
                Err(reasons) => return Ok(verdict(InterventionOutcome::Refused, reasons)),
            };
        let mut tenant = self.store.tenant(access.tenant()).await?;
        let is_earlier = tenant.is_superseded_and_protected(*version).await?;
        drop(tenant);
        objections.extend(is_earlier.then(|| EARLIER_PROTECTED.to_owned()));
        if let Some(held_back) = unconfirmed(access.run, &objections, confirmed) {
            return Ok(Some(held_back));
        }
        let remarks = Vec::from_iter(release(&run)?.map(String::from));
        if *dry_run {
            return Ok(verdict(InterventionOutcome::CanMove, remarks));
        }

        let migrated = Migrated {
            from_version_id: run.summary.version,
            version_id: *version,
            mapping: mapping.clone(),
            confirmed: objections,
        };
        if state.awaits_branches() {
            // It keeps its attempt, and so its hold and its branches.
            let mut write = amendment(access, &run.summary, EntryKind::Migrate, None);
            (write.entry.input, write.position.node_id) =
                (Some(to_store(&migrated)?), Some(state.node_id().into()));
            write.pin_to(*version);
            store_state(&mut write, &mut state);
            let is_stored = self.amend(access, write, &Alongside::default()).await?;
            return Ok(verdict(InterventionOutcome::Moved, Vec::new()).filter(|_| is_stored));
        }
        let mut write = run.head.superseded(
            access,
            EntryKind::Migrate,
            run.state.node_id(),
            to_store(&migrated)?,
        );
        write.pin_to(*version);
        let (holds, onward) = (HoldChanges::abandon(), Onward::Quietly);
        let (head, notes) = (run.head, Default::default());
        let handover =
            Handover { access, head, write, state, holds, onward, notes, annotation: None };
        Ok(self.hand_over(handover).await?.and(verdict(InterventionOutcome::Moved, remarks)))
    }
}

/// What a migration does to a run that is parked.
fn release(Loaded { summary, state, .. }: &Loaded) -> Result<Option<&'static str>> {
    Ok(match summary.routing.and_then(|routing| routing.parked) {
        Some(Parking::Withdrawn) => Some("It was parked, and a migration lets it go on."),
        Some(_) => Some("It is parked, and stays so."),
        None => journal_of(state, summary.id)?
            .parked()
            .and(Some("Its step was parked at a limit, and a migration lets it go on.")),
    })
}

fn obstacle(
    run: &Loaded,
    is_in_withdrawn_subgraph: bool,
    target: VersionId,
) -> Option<&'static str> {
    Some(match run.summary {
        RunSummaryRow { attempt: None, .. } => "The run has ended.",
        RunSummaryRow { version, .. } if version == target => "The run is on this version already.",
        RunSummaryRow { lock_state: Some(AttemptState::Executing), .. } => {
            "A call is executing the run's step. Try again in a moment."
        }
        RunSummaryRow { lock_state: Some(_), .. } => {
            "The outcome of the run's last step is unknown. Recover the run first."
        }
        _ if is_in_withdrawn_subgraph => {
            "The run is in a subgraph whose version is withdrawn. Recover the run first."
        }
        _ if run.summary.is_locked() || run.state.is_on_lock() => {
            "The run is at a lock. Take it past that first."
        }
        _ => return None,
    })
}
