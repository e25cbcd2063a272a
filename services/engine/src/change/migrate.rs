//! Moving a live run to another version of its workflow.

use std::sync::Arc;

use clew_protocol::{
    Actor, AttemptState, EntryKind, ExecutionId, Intervened, InterventionOutcome, Mapping, Migrate,
    Problem, VersionId,
};
use clew_runtime::offload;
use clew_store::{HoldChanges, RunSummaryRow};
use clew_workflow::{Migration, Transplanted};
use serde::{Deserialize, Serialize};

use super::{EARLIER_PROTECTED, unconfirmed};
use crate::{
    Engine,
    annotate::to_store,
    holds::{Found, Handover, Onward},
};

/// The input of a migration's history row.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Moved {
    /// First, as in a recovery that changes the version: the store finds such rows by it.
    pub(super) from_version_id: VersionId,
    pub(super) version_id: VersionId,
    #[serde(default)]
    pub(super) mapping: Mapping,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) confirmed: Vec<String>,
}

impl Engine {
    /// `None` if the run has to be read again.
    pub(crate) async fn migrate(
        self: &Arc<Self>,
        by: Actor,
        id: ExecutionId,
        Migrate { version, mapping, dry_run, confirmed }: &Migrate,
    ) -> Result<Option<Intervened>, Problem> {
        let verdict =
            |outcome, reasons| Some(Intervened { reasons, ..Intervened::new(id, outcome) });
        let run = self.find(by.tenant, id).await?;
        if let Some(why) = obstacle(&run, *version) {
            return Ok(verdict(InterventionOutcome::Refused, vec![why.into()]));
        }
        let program = self.library.program(by.tenant, *version).await?;
        let gated_subgraphs = self.gated_subgraphs(run.owner, &run.state, Some(&program)).await?;
        let migration = Migration {
            program,
            nodes: mapping.nodes.clone(),
            variables: mapping.variables.clone(),
            gated_subgraphs,
        };
        migration.check_names().map_err(|why| Problem::invalid(format!("`mapping`: {why}")))?;
        let state = run.state.clone();
        let Transplanted { state, mut objections } =
            match offload(move || state.migrated(&migration)).await? {
                Ok(transplanted) => transplanted,
                Err(reasons) => return Ok(verdict(InterventionOutcome::Refused, reasons)),
            };
        let mut tenant = self.store.tenant(by.tenant).await?;
        let is_earlier = tenant.is_superseded_and_protected(*version).await?;
        drop(tenant);
        objections.extend(is_earlier.then(|| EARLIER_PROTECTED.to_owned()));
        if let Some(held_back) = unconfirmed(id, &objections, confirmed) {
            return Ok(Some(held_back));
        }
        if *dry_run {
            return Ok(verdict(InterventionOutcome::CanMove, Vec::new()));
        }

        let moved = Moved {
            from_version_id: run.summary.version,
            version_id: *version,
            mapping: mapping.clone(),
            confirmed: objections,
        };
        let mut write = run.superseding(by, EntryKind::Migrate, to_store(&moved)?);
        write.version_id = Some(*version);
        let (holds, onward) = (HoldChanges::abandon(), Onward::Quietly);
        let (owner, head, notes) = (run.owner, run.head, Default::default());
        self.hand_over(Handover { owner, head, write, state, holds, onward, notes }).await
    }
}

fn obstacle(run: &Found, target: VersionId) -> Option<&'static str> {
    Some(match run.summary {
        RunSummaryRow { attempt: None, .. } => "The run has ended.",
        RunSummaryRow { version, .. } if version == target => "The run is on this version already.",
        RunSummaryRow { claim_state: Some(AttemptState::Executing), .. } => {
            "A call is executing the run's step. Try again in a moment."
        }
        RunSummaryRow { claim_state: Some(_), .. } => {
            "The outcome of the run's last step is unknown. Recover the run first."
        }
        _ if run.is_in_withdrawn_subgraph => {
            "The run is in a subgraph whose version is withdrawn. Recover the run first."
        }
        RunSummaryRow { is_locked, .. } if is_locked || run.state.is_on_lock() => {
            "The run is at a lock. Take it past that first."
        }
        _ => return None,
    })
}
