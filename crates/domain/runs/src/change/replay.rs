//! Playing a run's history again, with every effect only pretended.
//!
//! A step stores no copy of the state, so this is the only way back to an earlier one. Each turn is
//! given the notes that it saw, and a run that takes another route all the same cannot be rebuilt.

use clew_json::Json;
use clew_protocol::{
    Code, EntryKind, ExecutionId, Mapping, Problem, Result, RunAccess, VersionId, stored,
};
use clew_runtime::offload;
use clew_store::{PastEntry, Visit};
use clew_workflow::{
    Environment, GatedSubgraphs, Launch, Lineage, Migration, NoteUse, NotesSeen, Outcome, Outside,
    Pins, Program, Recovery, RunState, Turn,
};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Map, Value};

use super::recall::{Grounds, check_unchanged};
use crate::{
    Engine,
    branches::{Joined, RerunEntry},
    play::going_on,
    refusals::unfit,
};

const MAX_ENTRIES: i64 = 5_000;
const MAX_BYTES: i64 = 32 * 1024 * 1024;
pub(crate) const MAX_FORK_DEPTH: usize = 8;

/// The input of a fork's first history row.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Forked {
    /// First, since the store reads it from there.
    pub(crate) from_execution_id: ExecutionId,
    pub(crate) step: i64,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) confirmed: Vec<String>,
}

/// The fields that are needed of the other rows' inputs.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Input {
    task: Option<String>,
    variables: Map<String, Value>,
    outside: Option<Outside>,
    lineage: Option<Lineage>,
    variable_name: String,
    variable_value: Value,
    node_id: String,
    variable_values: Map<String, Value>,
    version_id: Option<clew_protocol::VersionId>,
}

pub(super) struct Replay<'a> {
    engine: &'a Engine,
    access: RunAccess,
    /// How many forks lie between this run and the one that was asked about.
    depth: usize,
    pins: Pins,
    pub(super) state: RunState,
    /// The notes that the last turn saw, without their values.
    pub(super) shown_with: NotesSeen,
    pub(super) has_passed_a_lock: bool,
    /// The run as it last waited for branches, to which a rerun goes back.
    at_fan_out: Option<RunState>,
}

impl Engine {
    /// The version that a run began on, and its history up to `through`.
    pub(super) async fn past(
        &self,
        access: RunAccess,
        through: i64,
    ) -> Result<(Program, Vec<PastEntry>)> {
        let version = self.summary(access).await?.version;
        let mut tenant = self.store.tenant(access.tenant()).await?;
        let entries = tenant.past_entries(access.run, through, MAX_ENTRIES, MAX_BYTES).await?;
        let first_migration: Option<Migrated> =
            tenant.first_migration(access.run).await?.as_deref().map(stored).transpose()?;
        drop(tenant);
        let entries = entries.ok_or_else(|| {
            let message =
                format!("A history is played again up to {MAX_ENTRIES} entries and 32 MiB.");
            Problem::new(Code::LimitExceeded, message)
        })?;
        let version = first_migration.map_or(version, |migrated| migrated.from_version_id);
        Ok((self.library.program(access.tenant(), version).await?, entries))
    }

    /// The run's last state, made anew from its history.
    pub(crate) async fn replayed(&self, access: RunAccess, pins: &Pins) -> Result<RunState> {
        self.state_before(access, i64::MAX, pins).await
    }

    pub(crate) async fn state_before(
        &self,
        access: RunAccess,
        step: i64,
        pins: &Pins,
    ) -> Result<RunState> {
        Ok(self.rebuild(access, step, (pins, 0)).await?.state)
    }

    /// The run as it was just before the history entry `step`.
    pub(super) async fn rebuild(
        &self,
        access: RunAccess,
        step: i64,
        (pins, depth): (&Pins, usize),
    ) -> Result<Replay<'_>> {
        let (program, entries) = self.past(access, step.saturating_sub(1)).await?;
        if !entries
            .first()
            .is_some_and(|first| matches!(first.kind, EntryKind::Start | EntryKind::Fork))
        {
            return Err(Problem::invalid(
                "`step` must be the `sequence` of an entry after the start.",
            ));
        }
        let mut replay = Replay { depth, ..Replay::new(self, access, program, pins) };
        let mut last_turn = None;
        for entry in &entries {
            let Some(outcome) = replay.play(entry).await? else { continue };
            check_unchanged(&outcome.notes_seen, entry, NoteUse::Kept)?;
            last_turn = Some(entry);
            if strays(&outcome, entry) {
                return Err(unfit(format_args!(
                    "at entry {} it would now take another route. A note or a subgraph that it \
                     read has changed.",
                    entry.sequence
                )));
            }
        }
        last_turn
            .map_or(Ok(()), |entry| check_unchanged(&replay.shown_with, entry, NoteUse::Shown))?;
        Ok(replay)
    }
}

pub(super) fn strays(outcome: &Outcome, entry: &PastEntry) -> bool {
    !outcome.path.iter().map(|id| &**id).eq(&entry.path)
}

impl<'a> Replay<'a> {
    pub(super) fn new(
        engine: &'a Engine,
        access: RunAccess,
        program: Program,
        pins: &Pins,
    ) -> Self {
        let state = RunState::unstarted(program, Launch::default());
        let (pins, shown_with) = (pins.clone(), NotesSeen::default());
        Self {
            engine,
            access,
            depth: 0,
            pins,
            state,
            shown_with,
            has_passed_a_lock: false,
            at_fan_out: None,
        }
    }

    /// `None` for an entry that ran no node.
    pub(super) async fn play(&mut self, entry: &PastEntry) -> Result<Option<Box<Outcome>>> {
        let (state, Grounds { terms, notes }) = (self.state.clone(), Grounds::of(entry)?);
        if state.awaits_branches() {
            self.at_fan_out = Some(state.clone());
        }
        match entry.kind {
            EntryKind::Start => {
                let Input { task, variables: parameters, outside, lineage, .. } = input(entry)?;
                let (program, launch) =
                    (state.program().clone(), Launch { task, parameters, outside, lineage });
                let pins = self.pins.clone();
                let open = move |at| {
                    Turn::start(program.clone(), launch.clone(), at).with_pins(pins.clone())
                };
                return self.turn(notes, open).await;
            }
            EntryKind::Step if state.is_on_lock() && !entry.path.is_empty() => {
                self.has_passed_a_lock = true;
                return self
                    .turn(notes, move |at| Turn::unlock(state.clone(), Ok(String::new()), at))
                    .await;
            }
            EntryKind::Step | EntryKind::Resume => {
                let answer: Json = input(entry)?;
                let open =
                    move |at| Turn::answer(state.clone(), answer.clone(), at).under(terms.clone());
                return self.turn(notes, open).await;
            }
            EntryKind::Teleport => {
                let target = entry.path.first().cloned().unwrap_or_default();
                let open =
                    move |at| Turn::teleport(state.clone(), &target, GatedSubgraphs::new(), at);
                return self.turn(notes, open).await;
            }
            EntryKind::Recover => {
                let recovery = self.recovery(input(entry)?).await?;
                return self
                    .turn(notes, move |at| Turn::recover(state.clone(), recovery.clone(), at))
                    .await;
            }
            EntryKind::Variable => {
                let Input { variable_name, variable_value, .. } = input(entry)?;
                self.state.set_variable(&variable_name, variable_value).map_err(unfit)?;
            }
            EntryKind::Signal => drop(self.state.signal(input(entry)?).map_err(unfit)?),
            EntryKind::Approve
            | EntryKind::Return
            | EntryKind::Check
            | EntryKind::Attest
            | EntryKind::Timeout => {
                self.state.release(&input(entry)?).map_err(unfit)?;
            }
            EntryKind::Join => {
                let at = Visit { run: self.access.run, number: input::<Joined>(entry)?.visit };
                self.engine.join_into(self.access.tenant(), at, &mut self.state).await?;
            }
            EntryKind::Rerun if input::<RerunEntry>(entry)?.goes_back => {
                let earlier = self.at_fan_out.take().ok_or_else(|| unfit("it had no branches."))?;
                self.state = state.rewound(earlier);
            }
            EntryKind::Migrate => self.migrate(input(entry)?).await?,
            EntryKind::Fork => self.fork(input(entry)?).await?,
            _ => return Ok(None),
        }
        // With no path, the entry left the run resting, or where it was.
        if entry.path.is_empty() {
            return Ok(None);
        }
        self.turn(notes, going_on(self.state.clone())).await
    }

    async fn turn(
        &mut self,
        notes: NotesSeen,
        open: impl Fn(Environment) -> Turn + Send + Sync + 'static,
    ) -> Result<Option<Box<Outcome>>> {
        let notes = self.engine.recall(self.access.for_owner(), notes, NoteUse::Kept).await?;
        let open = move |at| open(at).recalling(&notes);
        let outcome = self.engine.pretend(self.access, open).await?;
        (self.state, self.shown_with) = (outcome.state.clone(), outcome.notes_seen.clone());
        Ok(Some(outcome))
    }

    async fn recovery(&self, input: Input) -> Result<Recovery> {
        let program = match input.version_id {
            Some(version) => self.engine.library.program(self.access.tenant(), version).await?,
            None => self.state.program().clone(),
        };
        let (node_id, values) = (input.node_id, input.variable_values);
        Ok(Recovery {
            program,
            node_id,
            values,
            gated_subgraphs: GatedSubgraphs::new(),
            repinned: Vec::new(),
        })
    }

    async fn migrate(&mut self, Migrated { version_id, mapping, .. }: Migrated) -> Result<()> {
        let migration = Migration {
            program: self.engine.library.program(self.access.tenant(), version_id).await?,
            nodes: mapping.nodes,
            variables: mapping.variables,
            gated_subgraphs: GatedSubgraphs::new(),
        };
        let state = self.state.clone();
        let migrated = offload(move || state.migrated(&migration)).await?;
        self.state = migrated.map_err(|reasons| unfit(reasons.join(" ")))?.state;
        Ok(())
    }

    async fn fork(&mut self, Forked { from_execution_id, step, .. }: Forked) -> Result<()> {
        if self.depth >= MAX_FORK_DEPTH {
            let message = format!("Forks of forks are followed back {MAX_FORK_DEPTH} deep.");
            return Err(Problem::new(Code::LimitExceeded, message));
        }
        let source = RunAccess { run: from_execution_id, ..self.access };
        let origin = self.engine.rebuild(source, step, (&self.pins, self.depth + 1));
        let Replay { state, has_passed_a_lock, .. } = Box::pin(origin).await?;
        (self.state, self.has_passed_a_lock) =
            (offload(|| state.forked()).await?.state, has_passed_a_lock);
        Ok(())
    }
}

fn input<T: DeserializeOwned>(entry: &PastEntry) -> Result<T> {
    stored(entry.input.as_deref().unwrap_or(b"{}"))
}

/// The input of a migration's history row.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Migrated {
    /// First, as in a recovery that changes the version: the store finds such rows by it.
    pub(super) from_version_id: VersionId,
    pub(super) version_id: VersionId,
    #[serde(default)]
    pub(crate) mapping: Mapping,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) confirmed: Vec<String>,
}
