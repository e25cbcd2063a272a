//! Drives the pure interpreter, and looks up what it asks for.

use std::sync::Arc;

use clew_library::{LinkToken, find_playbook, routes};
use clew_protocol::{Code, ExecutionId, Problem, Recovery, Result, RunAccess, Timestamp};
use clew_runtime::offload;
use clew_store::{NoteRead, NoteRow, NoteSearch, PlaybookRow, StoreError};
use clew_workflow::{
    Abort, Environment, Note, Outcome, Playbook, Program, Progress, Reply, Request, RunState, Turn,
    limits::if_cheap,
};
use serde_json::Value;

use crate::{Engine, effects::Effects, facts::run_facts, refusals::recovery_refused};

/// A turn that passes more nodes than this goes on away from the async threads.
const INLINE_NODES: usize = 64;
/// One that needs more operations than this between two look-ups begins again there.
const INLINE_OPERATIONS: usize = 4_096;

/// Makes a turn. It is called again if that has an outside effect, or turns out to be heavy.
pub(crate) type Opener = Arc<dyn Fn(Environment) -> Turn + Send + Sync>;

/// The turn that takes a run on with an empty answer.
pub(crate) fn going_on(state: RunState) -> impl Fn(Environment) -> Turn {
    move |environment| Turn::answer(state.clone(), Value::Null, environment)
}

impl Engine {
    pub(crate) fn environment(&self, access: RunAccess) -> Environment {
        Environment {
            execution_id: access.run.to_string(),
            user_id: access.owner.to_string(),
            run_url: format!("{}/runs/{}", self.public_url, access.run),
            now_ms: Timestamp::now().epoch_millis(),
        }
    }

    /// Plays a turn with its effects only pretended, away from the async threads.
    pub(crate) async fn pretend(
        &self,
        access: RunAccess,
        open: impl Fn(Environment) -> Turn + Send + Sync + 'static,
    ) -> Result<Box<Outcome>> {
        self.play(&(Arc::new(open) as Opener), &mut Effects::pretended(access, true)).await
    }

    /// Takes a turn to its end. It reads the database, and writes nothing.
    pub(crate) async fn play(
        &self,
        open: &Opener,
        effects: &mut Effects<'_>,
    ) -> Result<Box<Outcome>> {
        loop {
            effects.rewind();
            match self.play_unless_costly(open, effects).await? {
                Some(outcome) => return Ok(outcome),
                None => effects.is_heavy = true,
            }
        }
    }

    /// `None` if the turn was taken to be light, and has turned out not to be.
    async fn play_unless_costly(
        &self,
        open: &Opener,
        effects: &mut Effects<'_>,
    ) -> Result<Option<Box<Outcome>>> {
        let (access, open) = (effects.access, Arc::clone(open));
        let environment = self.environment(access);
        let mut progress = advance(effects.is_heavy, move || open(environment)).await?;
        loop {
            let Some(made) = progress else { return Ok(None) };
            let turn = match made.map_err(|abort| aborted(abort, access.run))? {
                Progress::Done(outcome) => return Ok(Some(outcome)),
                Progress::Busy(turn) => {
                    effects.is_heavy = true;
                    turn
                }
                Progress::Needs(mut turn, request) => {
                    // A child's schemas are not known yet, and nor is the size of a node's files.
                    effects.is_heavy |=
                        matches!(request, Request::Subgraph { .. } | Request::BundleUrl);
                    let redacted = self.redact_request(access, turn.state(), request);
                    let request = Box::pin(redacted).await?;
                    let root = turn.program().clone();
                    turn.supply(Box::pin(self.reply(access, &root, request, effects)).await?);
                    turn
                }
            };
            progress = advance(effects.is_heavy, move || turn).await?;
        }
    }

    async fn reply(
        &self,
        access: RunAccess,
        root: &Program,
        request: Request,
        effects: &mut Effects<'_>,
    ) -> Result<Reply> {
        let (reply, read) = match (request, effects.lease) {
            (Request::Notify(message), _) => {
                (Reply::Notify(effects.notify(self, *message).await?), None)
            }
            (Request::Lock { reason }, _) => (Reply::Lock(effects.lock(self, reason).await?), None),
            (Request::BundleUrl, _) => {
                let token = LinkToken::generate(access.tenant());
                (Reply::BundleUrl(token.url(&self.public_url, routes::FILES)), None)
            }
            (request, Some(lease)) => {
                lease.persist(|| self.look_up(access, root, request.clone())).await?
            }
            (request, None) => self.look_up(access, root, request).await?,
        };
        effects.note_reads.extend(read);
        Ok(reply)
    }

    /// Also says which notes it has read, for the commit to check.
    async fn look_up(
        &self,
        access: RunAccess,
        root: &Program,
        request: Request,
    ) -> Result<(Reply, Option<NoteRead>)> {
        let (mut tenant, mut read) = (self.store.tenant(access.tenant()).await?, None);
        let reply = match request {
            Request::Note { key } => {
                unless_damaged(tenant.note(access.owner, &key).await, |row| {
                    read = Some(NoteRead::of_key(key, row.as_ref()));
                    Reply::Note(row.map(note))
                })?
            }
            Request::SearchNotes { tag, key_contains, limit } => {
                let limit = i64::try_from(limit).unwrap_or(i64::MAX);
                let search = NoteSearch { tag, key_contains, limit };
                let rows = tenant.search_notes(access.owner, &search).await?;
                read = Some(NoteRead::of_search(search, &rows));
                Reply::Notes(rows.into_iter().map(note).collect())
            }
            Request::NoteUsage => Reply::NoteUsage {
                used_bytes: tenant.note_totals(access.owner).await?.bytes.unsigned_abs(),
                limit_bytes: tenant.quotas().await?.note_bytes_per_user,
            },
            Request::Subgraph { graph_id, version_id } => {
                drop(tenant);
                Reply::Subgraph(
                    match self
                        .child(access.for_owner(), root, &graph_id, version_id.as_deref())
                        .await
                    {
                        Err(problem)
                            if matches!(
                                problem.code,
                                Code::WorkflowNotFound | Code::VersionWithdrawn
                            ) =>
                        {
                            Err(problem.message)
                        }
                        child => Ok(child?),
                    },
                )
            }
            Request::Playbook { reference, only_if_unchanged } => {
                let counts =
                    |row: &PlaybookRow| !only_if_unchanged || is_older(row.updated_at, access.run);
                let playbook = |row: PlaybookRow| Playbook {
                    text: row.content.map(Into::into).unwrap_or_default(),
                    own: row.owner == access.owner,
                };
                let found = find_playbook(&mut tenant, access.for_owner(), &reference).await;
                unless_damaged(found, |row| Reply::Playbook(row.filter(counts).map(playbook)))?
            }
            Request::Run { id } => Reply::Run(run_facts(&mut tenant, access, &id).await?),
            Request::Workflow { name } => {
                Reply::Workflow(self.workflow_facts(&mut tenant, access, &name).await?)
            }
            Request::Notify(_) | Request::Lock { .. } | Request::BundleUrl => {
                return Err(Problem::internal("this request is no look-up"));
            }
        };
        Ok((reply, read))
    }
}

/// A run's id holds the millisecond at which it was prepared.
fn is_older(saved: Timestamp, run: ExecutionId) -> bool {
    let began = run.uuid().get_timestamp().map(|time| time.to_unix());
    began.is_some_and(|(seconds, nanos)| {
        saved.epoch_millis().unsigned_abs() <= seconds * 1_000 + u64::from(nanos / 1_000_000)
    })
}

/// `None` if a turn that is not heavy has had to be given up.
async fn advance(
    is_heavy: bool,
    turn: impl FnOnce() -> Turn + Send + 'static,
) -> Result<Option<Result<Progress, Abort>>> {
    match is_heavy {
        true => Box::pin(offload(move || Some(turn().advance(usize::MAX)))).await,
        false => Ok(if_cheap(INLINE_OPERATIONS, || turn().advance(INLINE_NODES))),
    }
}

/// A row that can never be read must not hold a run up. Any other failure fails the step, which can
/// then be repeated.
fn unless_damaged<T>(
    read: Result<T, StoreError>,
    reply: impl FnOnce(T) -> Reply,
) -> Result<Reply, StoreError> {
    match read {
        Err(error) if error.is_damaged_row() => {
            tracing::warn!(%error, "a step goes on without a note or playbook that is damaged");
            Ok(Reply::Unreadable)
        }
        read => read.map(reply),
    }
}

fn note(row: NoteRow) -> Note {
    Note {
        key: row.key,
        value: row.value.into(),
        tags: row.tags.into_iter().map(Into::into).collect(),
        version: row.version.unsigned_abs(),
        created_at: row.created_at.epoch_millis(),
        updated_at: row.updated_at.epoch_millis(),
    }
}

fn aborted(abort: Abort, run: ExecutionId) -> Problem {
    let code = match abort {
        Abort::Limit(_) => Code::LimitExceeded,
        Abort::UnknownTeleport { .. } | Abort::InvalidParameters(_) | Abort::Locked => {
            Code::InvalidInput
        }
        Abort::RoundAGate(_)
        | Abort::Bound { .. }
        | Abort::Given { .. }
        | Abort::NoteChanged(_) => Code::GateInTheWay,
        Abort::Held => {
            let message = format!("{abort} Nothing was changed.");
            return Problem::new(Code::ExecutionHeld, message).recover_by(Recovery::Wait(run));
        }
        Abort::UnfitRecovery(why) => return recovery_refused(why),
        Abort::Completed | Abort::NoStart | Abort::MissingReply | Abort::NotAwaited => {
            return Problem::internal(abort);
        }
    };
    Problem::new(code, format!("{abort}\nNothing was changed, and the attempt is still open."))
}
