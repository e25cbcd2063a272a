//! What one write does to a run. Each type mirrors the SQL type that it names, field by field.

use clew_protocol::{
    AttemptId, EntryKind, EntryOutcome, ExecutionId, LoggedError, Problem, RunAccess, RunEvent,
    TenantId, TokenId, UserId, VersionId, to_store,
};
use clew_runtime::{AttemptOutcome, Span};
use uuid::Uuid;

use crate::{fold, text::without_nul};

/// All that an ordinary step sends: where the run then stands, its state, and its history entry.
/// Anything more is added by a method that names it.
#[derive(Clone, Debug, sqlx::Type)]
#[sqlx(type_name = "step_write")]
pub struct RunWrite {
    pub(crate) tenant_id: TenantId,
    pub(crate) execution_id: ExecutionId,
    /// The guard: the row version that the writer read, or 0 to create the run.
    pub read_version: i64,
    /// Whether the write goes on with the run's version, and so loses if that is withdrawn.
    pub follows_version: bool,
    pub position: RunPosition,
    /// `None` leaves the state as it is.
    state: Option<Vec<u8>>,
    pub entry: NewEntry,
    extras: Option<Extras>,
}

#[derive(Clone, Debug, Default, sqlx::Type)]
#[sqlx(type_name = "run_position")]
pub struct RunPosition {
    pub revision: i32,
    pub node_id: Option<String>,
    /// `None` ends the run.
    pub attempt_id: Option<AttemptId>,
    pub waiting_for_person: bool,
}

#[derive(Clone, Debug, sqlx::Type)]
#[sqlx(type_name = "run_entry")]
pub struct NewEntry {
    pub(crate) user_id: UserId,
    credential_id: TokenId,
    address: Option<String>,
    pub model: Option<String>,
    pub kind: EntryKind,
    pub outcome: EntryOutcome,
    /// Where the run stood.
    pub node_id: Option<String>,
    /// The start or step attempt that this write uses up.
    pub attempt_id: Option<Uuid>,
    presented_in: Option<i64>,
    /// What makes two steps the same call. The commit gives any other write a random one.
    pub fingerprint: Option<Vec<u8>>,
    pub input: Option<Vec<u8>>,
    pub path: Vec<String>,
    pub receipt: Option<Vec<u8>>,
    pub provenance: Option<Vec<u8>>,
    pub terms: Option<Vec<u8>>,
}

#[derive(Clone, Debug, Default, sqlx::Type)]
#[sqlx(type_name = "run_extras")]
struct Extras {
    premise: Option<Premise>,
    version_id: Option<VersionId>,
    note: Option<Vec<u8>>,
    folded_note: Option<Vec<u8>>,
    stop_reason: Option<Vec<u8>>,
    errors: Option<Vec<u8>>,
    error_count: i32,
    events: Vec<RunEvent>,
    gate: Option<GateNotice>,
    /// The trace that the jobs for `events` and `gate` go on with.
    traceparent: Option<String>,
    added_value_ids: Vec<i64>,
    added_values: Vec<Vec<u8>>,
    removed_value_ids: Vec<i64>,
}

/// What a run's owner is told when the run begins to wait for a person.
#[derive(Clone, Debug, Default, sqlx::Type)]
#[sqlx(type_name = "gate_notice")]
pub struct GateNotice {
    pub label: Option<Vec<u8>>,
    pub notifies: bool,
    pub reminds_after_seconds: Option<i64>,
}

impl RunWrite {
    /// Boxed, since each future that it passes through would otherwise hold a copy.
    pub fn new(access: RunAccess, read_version: i64, kind: EntryKind) -> Box<Self> {
        let entry = NewEntry {
            user_id: access.by.user,
            credential_id: access.by.credential,
            address: access.by.address.map(|address| address.to_string()),
            model: None,
            kind,
            outcome: EntryOutcome::Accepted,
            node_id: None,
            attempt_id: None,
            presented_in: None,
            fingerprint: None,
            input: None,
            path: Vec::new(),
            receipt: None,
            provenance: None,
            terms: None,
        };
        Box::new(Self {
            tenant_id: access.tenant(),
            execution_id: access.run,
            read_version,
            follows_version: false,
            position: RunPosition::default(),
            state: None,
            entry,
            extras: None,
        })
    }

    pub fn use_up(&mut self, attempt: Option<AttemptId>) {
        self.entry.attempt_id = attempt.map(AttemptId::uuid);
        self.entry.presented_in = attempt.map(AttemptId::sequence);
    }

    /// `added` and `removed` are the large values, which are stored apart, by id.
    pub fn set_state(&mut self, state: Vec<u8>, added: Vec<(i64, Vec<u8>)>, removed: Vec<i64>) {
        self.state = Some(state);
        if !added.is_empty() {
            let extras = self.extras();
            (extras.added_value_ids, extras.added_values) = added.into_iter().unzip();
        }
        self.remove_values(removed);
    }

    pub fn remove_values(&mut self, ids: Vec<i64>) {
        if !ids.is_empty() {
            self.extras().removed_value_ids.extend(ids);
        }
    }

    /// For a write that creates its run: it loses unless this still holds.
    pub fn assume(&mut self, premise: Option<Premise>) {
        self.extras().premise = premise;
    }

    pub fn pin_to(&mut self, version: VersionId) {
        self.extras().version_id = Some(version);
    }

    pub fn set_note(&mut self, note: &str) {
        let extras = self.extras();
        (extras.note, extras.folded_note) = (Some(note.into()), Some(fold(note)));
    }

    pub fn log_errors(&mut self, errors: &[LoggedError]) -> Result<(), Problem> {
        if !errors.is_empty() {
            let extras = self.extras();
            extras.errors = Some(to_store(&errors)?);
            extras.error_count = errors.len().try_into().unwrap_or(i32::MAX);
        }
        Ok(())
    }

    /// Has the tenant's webhooks hear of it.
    pub fn announce(&mut self, event: RunEvent) {
        let events = &mut self.extras().events;
        if !events.contains(&event) {
            events.push(event);
        }
    }

    pub fn begin_wait(&mut self, notice: GateNotice) {
        self.position.waiting_for_person = true;
        self.announce(RunEvent::Waiting);
        self.extras().gate = Some(notice);
    }

    pub fn stop(&mut self, reason: &str) {
        let attempt = self.position.attempt_id.take();
        self.use_up(attempt);
        self.position.waiting_for_person = false;
        self.announce(RunEvent::Stopped);
        self.extras().stop_reason = Some(reason.into());
    }

    fn extras(&mut self) -> &mut Extras {
        self.extras.get_or_insert_default()
    }

    pub(crate) fn take_added_values(&mut self) -> Vec<(i64, Vec<u8>)> {
        let Some(extras) = &mut self.extras else { return Vec::new() };
        extras.added_value_ids.drain(..).zip(extras.added_values.drain(..)).collect()
    }

    pub(crate) fn payload_bytes(&self) -> usize {
        let extras = self.extras.iter().flat_map(|it| it.errors.iter().chain(&it.added_values));
        let columns = [&self.state, &self.entry.input, &self.entry.receipt].into_iter().flatten();
        columns.chain(extras).map(Vec::len).chain(self.entry.path.iter().map(String::len)).sum()
    }

    pub(crate) fn prepare(&mut self, commit: &Span) {
        if let Some(extras) = self.extras.as_mut().filter(|extras| !extras.events.is_empty()) {
            extras.traceparent = commit.traceparent();
        }
        // Node ids of the older format may be any text, and their columns are only for display.
        let NewEntry { path, node_id, .. } = &mut self.entry;
        let ids = path.iter_mut().chain(node_id).chain(&mut self.position.node_id);
        for id in ids.filter(|id| id.contains('\0')) {
            *id = without_nul(id).into_owned();
        }
    }
}

impl NewEntry {
    /// `None` unless the write settles a start or a step.
    pub(crate) fn attempt_outcome(&self) -> Option<AttemptOutcome> {
        let is_attempt =
            matches!(self.kind, EntryKind::Start | EntryKind::Step | EntryKind::Teleport);
        is_attempt.then_some(match self.outcome {
            EntryOutcome::Accepted => AttemptOutcome::Accepted,
            EntryOutcome::Refused => AttemptOutcome::Refused,
            EntryOutcome::Failed => AttemptOutcome::Failed,
            EntryOutcome::Unknown => AttemptOutcome::Unknown,
        })
    }

    /// Whether a caller who repeats the write is given the first one's answer, by its attempt.
    pub(crate) fn has_attempt(&self) -> bool {
        matches!(
            self.kind,
            EntryKind::Start | EntryKind::Step | EntryKind::Teleport | EntryKind::AttemptLock
        )
    }

    /// Whether the storage quota may refuse it. A run can always be ended, and the word of a person,
    /// a check or a timer on a wait is never lost.
    pub(crate) fn is_new_work(&self) -> bool {
        use EntryKind::{
            Approve, Attest, Cancel, Check, Decision, Grant, Limit, Read, Return, Stop, Timeout,
            Unlock,
        };
        let is_reading = matches!(self.kind, Read | Limit);
        let is_decided = matches!(self.kind, Approve | Return | Decision | Grant | Unlock);
        !(is_reading || is_decided || matches!(self.kind, Stop | Cancel | Check | Attest | Timeout))
    }
}

/// What a start has taken from a cache. Its commit looks again, and loses if any of it has changed.
#[derive(Clone, Debug, sqlx::Type)]
#[sqlx(type_name = "start_premise")]
pub struct Premise {
    pub(crate) handle: Option<String>,
    pub(crate) slug: Option<String>,
    pub(crate) generation: i64,
    pub(crate) has_memory: bool,
}
