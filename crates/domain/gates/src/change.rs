//! Signals, migrations, forks and rehearsals: what a token may ask for.

use clew_identity::{
    Permit,
    action::{DriveRuns, ReadRuns, ReadWorkflows, SteerRuns},
};
use clew_library::Reference;
use clew_protocol::{
    Actor, Code, ExecutionId, Intervened, Intervention, InterventionOutcome, Mapping, Migrate,
    Problem, Rehearsal, Rehearse, Result,
};
use clew_store::RunsToMigrate;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use crate::{Change, Gates, confirmations::check_in_use};

const RUNS_PER_CALL: usize = 100;
const MAX_REHEARSED_RUNS: u32 = 50;

#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct MigrationRequest {
    /// The revision to move to. By default, the current one.
    pub revision: Option<i32>,
    pub mapping: Mapping,
    /// Only these runs. By default, all that are live and on another version.
    pub runs: Vec<ExecutionId>,
    /// Other people's runs too, beyond any in `runs`. It takes an administrator with the `admin` scope.
    pub everybody: bool,
    pub dry_run: bool,
    /// The `next` of the last answer.
    pub after: Option<ExecutionId>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct MigrationReport {
    pub revision: i32,
    pub runs: Vec<Intervened>,
    /// Where an administrator can let the runs that need it move.
    pub confirmation_url: Option<String>,
    /// Set if there may be more runs.
    pub next: Option<ExecutionId>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct ForkReport {
    #[serde(flatten)]
    pub fork: Intervened,
    pub confirmation_url: Option<String>,
}

impl Gates {
    pub async fn signal(
        &self,
        by: &Permit<DriveRuns>,
        oversight: Option<&Permit<SteerRuns>>,
        run: ExecutionId,
        name: String,
        payload: Value,
    ) -> Result<Intervened> {
        if oversight.is_none() {
            self.check_own(by.actor(), run).await?;
        }
        self.runs
            .intervene(by.actor(), run, Intervention::Signal { name, payload, fired: None })
            .await
    }

    /// Each run moves, or does not, by itself. `oversight` takes in other people's runs.
    pub async fn migrate(
        &self,
        by: &Permit<DriveRuns>,
        oversight: Option<&Permit<SteerRuns>>,
        reference: &Reference,
        request: MigrationRequest,
    ) -> Result<MigrationReport> {
        let (actor, MigrationRequest { revision, mapping, runs: only, dry_run, after, .. }) =
            (by.actor(), request);
        let mut tenant = self.store.tenant(actor.tenant).await?;
        let workflow = self.library.reach(&mut tenant, by, reference).await?;
        let revision = revision.unwrap_or(workflow.revision);
        // A workflow's past is its editors'.
        let version = match workflow.is_edited_by(by) {
            _ if revision == workflow.revision => Some(workflow.version),
            true => tenant.version_at(workflow.id, revision).await?,
            false => None,
        };
        let version = version.ok_or_else(|| {
            Problem::new(
                Code::NotFound,
                format!("You can move runs to no revision {revision} of this workflow."),
            )
        })?;
        check_in_use(&mut tenant, version).await?;
        let which = RunsToMigrate {
            workflow: workflow.id,
            target: version,
            owner: oversight.is_none().then_some(actor.user),
            only: &only,
            limit: RUNS_PER_CALL as i64,
            after,
        };
        let ids = tenant.runs_to_migrate(which).await?;
        drop(tenant);

        let mut runs = Vec::new();
        for &run in &ids {
            let migrate =
                Migrate { version, mapping: mapping.clone(), dry_run, confirmed: Vec::new() };
            runs.push(self.migrate_run(actor, run, migrate).await?);
        }
        let mut held_back = runs.clone();
        held_back.retain(|run| !dry_run && run.outcome == InterventionOutcome::NeedsConfirmation);
        let mut confirmation_url = None;
        if !held_back.is_empty() {
            let workflow = format!("{}/{}", workflow.owner_handle, workflow.slug);
            let change =
                Change::Migration { workflow, revision, version, mapping, runs: held_back };
            confirmation_url = Some(self.ask_for_confirmation(actor, &change).await?);
        }
        let next = ids.last().copied().filter(|_| ids.len() == RUNS_PER_CALL);
        Ok(MigrationReport { revision, runs, confirmation_url, next })
    }

    /// One run that is busy, or too large, does not stop the others.
    pub(crate) async fn migrate_run(
        &self,
        by: Actor,
        run: ExecutionId,
        migrate: Migrate,
    ) -> Result<Intervened> {
        match self.runs.intervene(by, run, Intervention::Migrate(migrate)).await {
            Err(Problem {
                code: Code::Unavailable | Code::LimitExceeded | Code::ExecutionNotFound,
                message,
                ..
            }) => Ok(Intervened {
                reasons: vec![message],
                ..Intervened::new(run, InterventionOutcome::Refused)
            }),
            result => result,
        }
    }

    /// The new run is its owner's, whoever asks for it.
    pub async fn fork(
        &self,
        by: &Permit<DriveRuns>,
        oversight: Option<&Permit<SteerRuns>>,
        run: ExecutionId,
        step: i64,
    ) -> Result<ForkReport> {
        if oversight.is_none() {
            self.check_own(by.actor(), run).await?;
        }
        let fork = self
            .runs
            .intervene(by.actor(), run, Intervention::Fork { step, confirmed: Vec::new() })
            .await?;
        let mut confirmation_url = None;
        if fork.outcome == InterventionOutcome::NeedsConfirmation {
            let change = Change::Fork { step, run: fork.clone() };
            confirmation_url = Some(self.ask_for_confirmation(by.actor(), &change).await?);
        }
        Ok(ForkReport { fork, confirmation_url })
    }

    /// Plays the caller's last `runs` runs of a workflow on `definition`. Nothing is stored or sent.
    pub async fn rehearse(
        &self,
        by: &Permit<ReadRuns>,
        reader: &Permit<ReadWorkflows>,
        reference: &Reference,
        definition: Value,
        runs: u32,
    ) -> Result<Vec<Rehearsal>> {
        if !(1..=MAX_REHEARSED_RUNS).contains(&runs) {
            return Err(Problem::invalid(format!(
                "`runs` must be from 1 to {MAX_REHEARSED_RUNS}."
            )));
        }
        let workflow = self.library.find(reader, reference).await?.id;
        let validation = self.library.validate(reader, definition.clone()).await?;
        if !validation.valid {
            let faults =
                validation.errors.iter().map(|it| format!("{}: {it} Fix: {}", it.pointer, it.fix));
            return Err(
                Problem::new(Code::InvalidWorkflow, "The draft has errors.").with_details(faults)
            );
        }
        self.runs.rehearse(*by, Rehearse { workflow, definition, runs }).await
    }

    async fn check_own(&self, actor: Actor, run: ExecutionId) -> Result<()> {
        let found = self.store.tenant(actor.tenant).await?.is_live(actor.user, run).await?;
        found.map(drop).ok_or_else(|| Problem::run_not_found(run))
    }
}
