//! What one write does to a run. Each type mirrors the SQL type that it names, field by field.

use clew_protocol::{
    AttemptId, ClaimEnding, ClaimId, EntryKind, EntryOutcome, ExecutionId, LoggedError, PoolName,
    Problem, RunAccess, RunEvent, SpendLimit, TenantId, TokenId, UserId, VersionId, WorkflowId,
    to_store,
};
use clew_runtime::{AttemptOutcome, Span};
use uuid::Uuid;

use crate::{Routing, claims::Settlement, fold, text::without_nul};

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
    origin: Option<Origin>,
    needed_pools: Vec<PoolName>,
    routing: Option<Routing>,
    not_by: Option<Vec<UserId>>,
    spend_limit: Option<SpendLimit>,
    /// The claim that must still stand.
    fence: Option<ClaimId>,
    claim_ending: Option<ClaimEnding>,
    /// Whether its own statement brings the run's claim and offer into line.
    settles_offer: bool,
    /// What a branch that ends hands to its parent.
    output: Option<Vec<u8>>,
    clearance: Option<Vec<u8>>,
    task: Option<Vec<u8>>,
    folded_task: Option<Vec<u8>>,
    dictionary: Option<Vec<u8>>,
}

/// What a run is made from, when it has no start attempt.
#[derive(Clone, Copy, Debug, sqlx::Type)]
#[sqlx(type_name = "run_origin")]
pub struct Origin {
    pub workflow_id: WorkflowId,
    pub version_id: VersionId,
    pub parent_id: Option<ExecutionId>,
}

/// What a run's owner is told when the run begins to wait for a person.
#[derive(Clone, Debug, Default, sqlx::Type)]
#[sqlx(type_name = "gate_notice")]
pub struct GateNotice {
    pub label: Option<Vec<u8>>,
    pub notifies: bool,
    pub reminds_after_seconds: Option<i64>,
    /// Whether it waits because a limit was reached.
    pub is_parked: bool,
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
            extras: access.claim.map(|it| Extras { fence: Some(it.id), ..Extras::default() }),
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

    pub fn has_premise(&self) -> bool {
        self.extras.as_ref().is_some_and(|extras| extras.premise.is_some())
    }

    pub fn create_from(&mut self, origin: Origin) {
        self.extras().origin = Some(origin);
    }

    /// For a write that creates its run: it loses unless its owner may send work to each of these.
    pub fn need_pools(&mut self, pools: Vec<PoolName>) {
        self.extras().needed_pools = pools;
    }

    /// Also brings the run's claim and its offer into line with how the write leaves it.
    pub fn route(&mut self, routing: Routing) {
        let extras = self.extras();
        (extras.routing, extras.settles_offer) = (Some(routing), true);
    }

    pub fn routing(&self) -> Option<Routing> {
        self.extras.as_ref()?.routing
    }

    /// The members who may not claim the step.
    pub fn keep_from(&mut self, members: Vec<UserId>) {
        self.extras().not_by = Some(members);
    }

    /// Whichever claim the run has.
    pub fn end_claim(&mut self, ending: ClaimEnding) {
        self.extras().claim_ending = Some(ending);
    }

    /// Lets it through, whatever has become of its writer's claim.
    pub fn unfence(&mut self) {
        self.extras.iter_mut().for_each(|extras| extras.fence = None);
    }

    pub fn limit_spend(&mut self, limit: SpendLimit) {
        self.extras().spend_limit = Some(limit);
    }

    /// For a commit that has more to write before the run stands as it will.
    pub(crate) fn put_off_settling(&mut self) -> Option<Settlement> {
        let extras = self.extras.as_mut().filter(|extras| extras.settles_offer)?;
        extras.settles_offer = false;
        let answered_by = self.entry.is_accepted_answer().then_some(self.entry.credential_id);
        Some(Settlement { ending: extras.claim_ending, answered_by })
    }

    /// For the write that takes a branch to an end node.
    pub fn hand_to_parent(&mut self, output: Vec<u8>, clearance: Option<Vec<u8>>) {
        let extras = self.extras();
        (extras.output, extras.clearance) = (Some(output), clearance);
    }

    pub fn pin_to(&mut self, version: VersionId) {
        self.extras().version_id = Some(version);
    }

    pub fn set_note(&mut self, note: &str) {
        let extras = self.extras();
        (extras.note, extras.folded_note) = (Some(note.into()), Some(fold(note)));
    }

    /// For a write that creates its run: the words by which people know and find it.
    pub fn set_task(&mut self, line: &str) {
        let extras = self.extras();
        (extras.task, extras.folded_task) = (Some(line.into()), Some(fold(line)));
    }

    /// For the first write whose receipt uses this [`Dictionary`](crate::Dictionary).
    pub fn bring_dictionary(&mut self, frame: Vec<u8>) {
        self.extras().dictionary = Some(frame);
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
        let extras = self.extras.iter().flat_map(|it| {
            let columns = [&it.errors, &it.output, &it.clearance, &it.dictionary];
            columns.into_iter().flatten().chain(&it.added_values)
        });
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
    pub fn is_accepted_answer(&self) -> bool {
        matches!(self.kind, EntryKind::Step | EntryKind::Teleport)
            && self.outcome == EntryOutcome::Accepted
    }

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

    /// Whether the storage quota may refuse it. A run can always be ended, parked or taken from an
    /// agent, and the word of a person, a check or a timer on a wait is never lost.
    pub(crate) fn is_new_work(&self) -> bool {
        use EntryKind::{
            Approve, Attest, Cancel, Check, Decision, Grant, Join, Limit, Park, Read, Release,
            Return, Stop, Timeout, Unlock, Unpark,
        };
        let is_reading = matches!(self.kind, Read | Limit);
        let is_decided = matches!(self.kind, Approve | Return | Decision | Grant | Unlock | Unpark);
        let is_halt = matches!(self.kind, Stop | Cancel | Park | Release);
        !(is_reading
            || is_decided
            || is_halt
            || matches!(self.kind, Check | Attest | Timeout | Join))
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
