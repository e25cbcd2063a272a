//! The one guarded write by which a run changes.

use clew_protocol::{
    Actor, AttemptId, EntryKind, EntryOutcome, ExecutionId, RunEvent, TenantId, TokenId, UserId,
    VersionId,
};
use clew_telemetry::{AttemptOutcome, METRICS};
use uuid::Uuid;

use crate::{
    AnnotationChange, ClaimChange, HoldChanges, LockChange, NewBundle, NoteRead, NoteWrite,
    Premise, Result, Store, StoreError, Turns, batch::Write, claims::Claimed, database_span, fold,
    text::without_nul,
};

/// A run's new state together with its history row. The fields mirror the SQL type, in order.
#[derive(Clone, Debug, sqlx::Type)]
#[sqlx(type_name = "run_write")]
pub struct RunWrite {
    pub tenant_id: TenantId,
    pub execution_id: ExecutionId,
    /// The guard: the row version that the writer read, or 0 to create the run.
    pub read_version: i64,
    /// Whether the write goes on with the run's version, and so loses if that is withdrawn.
    pub follows_version: bool,
    /// Only for a write that creates its run.
    pub premise: Option<Premise>,
    /// Pins the run to another version.
    pub version_id: Option<VersionId>,
    pub revision: i32,
    /// `None` leaves the state as it is.
    pub state: Option<Vec<u8>>,
    note: Option<Vec<u8>>,
    folded_note: Option<Vec<u8>>,
    pub stop_reason: Option<Vec<u8>>,
    pub waiting_for_person: bool,
    pub events: Vec<RunEvent>,
    /// These three are set only on arrival at a human gate.
    pub gate_label: Option<Vec<u8>>,
    pub gate_notifies: Option<bool>,
    /// In seconds.
    pub gate_reminds_after: Option<i64>,
    pub new_errors: i32,
    pub added_value_ids: Vec<i64>,
    pub added_values: Vec<Vec<u8>>,
    pub removed_value_ids: Vec<i64>,
    user_id: UserId,
    credential_id: TokenId,
    address: Option<String>,
    pub model: Option<String>,
    traceparent: Option<String>,
    pub kind: EntryKind,
    pub outcome: EntryOutcome,
    pub node_id: Option<String>,
    /// The start or step attempt that this write uses up.
    pub attempt_id: Option<Uuid>,
    pub presented_in: Option<i64>,
    /// What makes two steps the same call. The commit gives any other write a random one.
    pub fingerprint: Option<Vec<u8>>,
    pub input: Option<Vec<u8>>,
    pub errors: Option<Vec<u8>>,
    pub path: Vec<String>,
    pub next_node_id: Option<String>,
    /// `None` ends the run.
    pub next_attempt_id: Option<AttemptId>,
    pub receipt: Option<Vec<u8>>,
    pub directive_start: Option<i32>,
    pub directive_end: Option<i32>,
    pub trailer_start: Option<i32>,
    pub provenance: Option<Vec<u8>>,
    pub terms: Option<Vec<u8>>,
}

impl RunWrite {
    /// Boxed, since each future that it passes through would otherwise hold a copy.
    pub fn new(actor: Actor, run: ExecutionId, read_version: i64, kind: EntryKind) -> Box<Self> {
        Box::new(Self {
            tenant_id: actor.tenant,
            execution_id: run,
            read_version,
            follows_version: false,
            premise: None,
            version_id: None,
            revision: 0,
            state: None,
            note: None,
            folded_note: None,
            stop_reason: None,
            waiting_for_person: false,
            events: Vec::new(),
            gate_label: None,
            gate_notifies: None,
            gate_reminds_after: None,
            new_errors: 0,
            added_value_ids: Vec::new(),
            added_values: Vec::new(),
            removed_value_ids: Vec::new(),
            user_id: actor.user,
            credential_id: actor.credential,
            address: actor.address.map(|address| address.to_string()),
            model: None,
            traceparent: None,
            kind,
            outcome: EntryOutcome::Accepted,
            node_id: None,
            attempt_id: None,
            presented_in: None,
            fingerprint: None,
            input: None,
            errors: None,
            path: Vec::new(),
            next_node_id: None,
            next_attempt_id: None,
            receipt: None,
            directive_start: None,
            directive_end: None,
            trailer_start: None,
            provenance: None,
            terms: None,
        })
    }

    pub fn set_note(&mut self, note: &str) {
        self.note = Some(note.into());
        self.folded_note = Some(fold(note));
    }

    pub fn use_up(&mut self, attempt: AttemptId) {
        self.attempt_id = Some(attempt.uuid());
        self.presented_in = Some(attempt.sequence());
    }

    /// `None` unless the write settles a start or a step.
    fn attempt_outcome(&self) -> Option<AttemptOutcome> {
        let is_attempt =
            matches!(self.kind, EntryKind::Start | EntryKind::Step | EntryKind::Teleport);
        is_attempt.then_some(match self.outcome {
            EntryOutcome::Accepted => AttemptOutcome::Accepted,
            EntryOutcome::Refused => AttemptOutcome::Refused,
            EntryOutcome::Failed => AttemptOutcome::Failed,
        })
    }

    /// Whether a caller who repeats the write is given the first one's answer, by its attempt.
    fn has_attempt(&self) -> bool {
        matches!(
            self.kind,
            EntryKind::Start | EntryKind::Step | EntryKind::Teleport | EntryKind::Claim
        )
    }

    /// Whether the storage quota may refuse it. A run can always be ended, and the word of a person,
    /// a check or a timer on a wait is never lost.
    fn is_new_work(&self) -> bool {
        use EntryKind::{
            Approve, Attest, Cancel, Check, Decision, Grant, Limit, Read, Return, Stop, Timeout,
            Unlock,
        };
        let is_reading = matches!(self.kind, Read | Limit);
        let is_decided = matches!(self.kind, Approve | Return | Decision | Grant | Unlock);
        !(is_reading || is_decided || matches!(self.kind, Stop | Cancel | Check | Attest | Timeout))
    }

    pub(crate) fn payload_bytes(&self) -> usize {
        let columns = [&self.state, &self.input, &self.receipt, &self.errors].into_iter().flatten();
        let path = self.path.iter().map(String::len);
        columns.chain(&self.added_values).map(Vec::len).chain(path).sum()
    }

    /// Node ids of the older format may be any text, and their columns are only for display.
    fn make_node_ids_storable(&mut self) {
        let ids = self.path.iter_mut().chain(&mut self.node_id).chain(&mut self.next_node_id);
        for id in ids.filter(|id| id.contains('\0')) {
            *id = without_nul(id).into_owned();
        }
    }
}

/// What else changes in the same commit. A write with none of it joins a batch.
#[derive(Debug, Default)]
pub struct Alongside {
    pub notes: Vec<NoteWrite>,
    /// What `notes` were made from. The write loses if any of it has changed.
    pub note_reads: Vec<NoteRead>,
    pub claim: Option<ClaimChange>,
    pub locks: Vec<LockChange>,
    pub holds: HoldChanges,
    pub annotation: Option<AnnotationChange>,
    pub bundle: Option<NewBundle>,
}

impl Alongside {
    fn payload_bytes(&self) -> usize {
        // A note is stored as itself, and as its latest version.
        let notes = self.notes.iter().map(|note| 2 * note.value.len());
        notes.chain(self.bundle.as_ref().map(|bundle| bundle.files.len())).sum()
    }
}

/// Losing is an ordinary result: the writer reads again, and decides again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub enum Committed {
    Won,
    Lost,
    /// The claim that the write was to settle is no longer the writer's.
    Fenced,
}

impl Store {
    /// Stores all of it or none of it, and returns once it is on disk.
    pub async fn commit(
        &self,
        mut write: Box<RunWrite>,
        alongside: &Alongside,
    ) -> Result<Committed> {
        let span = database_span("commit run");
        span.set("clew.run", write.execution_id);
        if !write.events.is_empty() {
            write.traceparent = span.traceparent();
        }
        write.make_node_ids_storable();
        let bytes = write.payload_bytes() + alongside.payload_bytes();
        // What has had its effects must be stored, and its claim was admitted.
        match write.is_new_work() && !matches!(alongside.claim, Some(ClaimChange::Settle { .. })) {
            true => self.admit_bytes(write.tenant_id, bytes).await?,
            false => self.count_bytes(write.tenant_id, bytes),
        }
        let outcome = write.attempt_outcome();
        let committed = match write.has_attempt() {
            true => span.cover(self.write(write, alongside)).await.map_err(StoreError::repeatable),
            false => span.cover(Box::pin(self.write_once(write, alongside))).await,
        };
        match (&committed, outcome) {
            (Ok(Committed::Won), Some(outcome)) => METRICS.attempt(outcome),
            (Err(_), _) => span.fail(),
            _ => {}
        }
        committed
    }

    /// For a write that would be applied again if its writer took it for lost. When the
    /// acknowledgement of a commit goes missing, the write fails, or loses to itself on its second
    /// try. So it is marked, and the history is asked.
    async fn write_once(
        &self,
        mut write: Box<RunWrite>,
        alongside: &Alongside,
    ) -> Result<Committed> {
        let (tenant, run, sequence) = (write.tenant_id, write.execution_id, write.read_version + 1);
        let mark = Uuid::new_v4().into_bytes();
        write.fingerprint = Some(mark.into());
        let committed = self.write(write, alongside).await;
        if !matches!(committed, Ok(Committed::Lost) | Err(StoreError::Unconfirmed(_))) {
            return committed;
        }
        let is_stored = async { self.tenant(tenant).await?.has_entry(run, sequence, &mark).await };
        match is_stored.await {
            Ok(true) => Ok(Committed::Won),
            Ok(false) => committed,
            Err(error) => Err(error.unconfirmed()),
        }
    }

    async fn write(&self, write: Box<RunWrite>, alongside: &Alongside) -> Result<Committed> {
        let Alongside { notes, note_reads: _, claim, locks, holds, annotation, bundle } = alongside;
        let is_plain = notes.is_empty()
            && claim.is_none()
            && locks.is_empty()
            && holds.is_empty()
            && annotation.is_none()
            && bundle.is_none();
        if is_plain {
            return self.commit_plain(Write::Run(write)).await;
        }
        // Boxed, so that an ordinary step's future need not have room for a transaction.
        Box::pin(self.write_together(write, alongside)).await
    }

    async fn write_together(
        &self,
        write: Box<RunWrite>,
        alongside: &Alongside,
    ) -> Result<Committed> {
        let Alongside { notes, note_reads, claim, locks, holds, annotation, bundle } = alongside;
        let (user, run) = (write.user_id, write.execution_id);
        let mut tenant = self.tenant(write.tenant_id).await?;
        if !notes.is_empty() {
            tenant.take_turns(user, Turns::Notes).await?;
        }
        if let Some(AnnotationChange::Parent(_)) = annotation {
            tenant.take_turns(user, Turns::Parents).await?;
        }
        if let Some(ClaimChange::Settle { fence }) = *claim
            && !tenant.settle_claim(run, fence).await?
        {
            return Ok(Committed::Fenced);
        }
        if !notes.is_empty() && !tenant.save_notes_of_step(user, note_reads, notes).await? {
            return Ok(Committed::Lost);
        }
        let claimed = Claimed::by(&write);
        if tenant.apply(Write::Run(write)).await? != Committed::Won {
            return Ok(Committed::Lost);
        }
        match *claim {
            Some(ClaimChange::Take { operation, owner, lease }) => {
                tenant.take_claim(claimed, operation, owner, lease).await?;
            }
            Some(ClaimChange::Discard) => tenant.discard_claim(run).await?,
            Some(ClaimChange::Settle { .. }) | None => {}
        }
        for change in locks {
            tenant.change_lock(run, change).await?;
        }
        tenant.change_holds(run, holds).await?;
        if let Some(change) = annotation
            && !tenant.annotate(run, change).await?
        {
            return Ok(Committed::Lost);
        }
        if let Some(bundle) = bundle {
            tenant.put_bundle(run, bundle).await?;
        }
        tenant.commit().await?;
        Ok(Committed::Won)
    }
}
