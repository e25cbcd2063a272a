//! Runs executions: start, step and attempts.
//!
//! The engine is a [`tower::Service`] over the commands of `clew-protocol`. Any engine can serve
//! any run: caches make a step cheap, and the guard on its commit makes it correct.

mod annotate;
mod call;
mod change;
mod claim;
mod context;
mod control;
mod effects;
mod files;
mod fingerprint;
mod holds;
mod inspect;
mod lease;
mod lock;
mod note_writers;
mod pin;
mod presentation;
mod progress;
mod quota;
mod record;
mod recovery;
mod reminders;
mod run;
mod start;
mod step;
mod structure;
mod subgraphs;
mod turn;
mod variable;

use std::{
    sync::Arc,
    task::{Context, Poll},
    time::Duration,
};

use clew_coordination::Coordination;
use clew_delivery::Courier;
use clew_library::Library;
use clew_privacy::Privacy;
use clew_protocol::{Actor, Code, Command, ExecutionId, Problem, Reply, Request};
use clew_runtime::Settings;
use clew_store::{AuditKind, Occurrence, Store};
use futures_util::future::BoxFuture;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use crate::{
    context::Polls, note_writers::NoteWriters, quota::LiveRunQuota, run::RunCache,
    start::StartCache,
};

#[derive(Clone)]
pub struct EngineService(Arc<Engine>);

struct Engine {
    store: Store,
    library: Library,
    courier: Courier,
    privacy: Privacy,
    coordination: Coordination,
    public_url: String,
    lease: Duration,
    claimed_calls: TaskTracker,
    stopping: CancellationToken,
    runs: RunCache,
    starts: StartCache,
    quota: LiveRunQuota,
    polls: Polls,
    note_writers: NoteWriters,
}

impl EngineService {
    /// Also begins to fire the timers of runs that wait, until it is [drained](Self::drain).
    pub fn open(settings: &Settings, store: Store, library: Library) -> anyhow::Result<Self> {
        let engine = Arc::new(Engine {
            courier: Courier::open(settings, store.clone())?,
            privacy: Privacy::new(settings, store.clone()),
            coordination: Coordination::open(settings)?,
            store,
            library,
            lease: settings.lease,
            claimed_calls: TaskTracker::new(),
            public_url: settings.public_url()?.to_string(),
            runs: RunCache::new(),
            starts: StartCache::new(),
            quota: LiveRunQuota::new(),
            polls: Polls::new(),
            note_writers: NoteWriters::new(),
            stopping: CancellationToken::new(),
        });
        engine.claimed_calls.spawn(Arc::clone(&engine).keep_time());
        Ok(Self(engine))
    }

    /// Waits for the calls that have claimed an attempt, whose callers may have gone. Cutting one
    /// off would leave its outcome unknown.
    pub async fn drain(&self) {
        self.0.stopping.cancel();
        self.0.claimed_calls.close();
        self.0.claimed_calls.wait().await;
    }
}

impl tower::Service<Request> for EngineService {
    type Response = Reply;
    type Error = Problem;
    type Future = BoxFuture<'static, Result<Reply, Problem>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Problem>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, Request { actor, command, audience }: Request) -> Self::Future {
        let engine = Arc::clone(&self.0);
        match command {
            // A future of its own, far smaller than one with room for every command.
            Command::Step(step) => Box::pin(async move {
                engine.step(actor, audience, step).await.map(Reply::Presentation)
            }),
            command => Box::pin(engine.obey(Request { actor, command, audience })),
        }
    }
}

impl Engine {
    /// Records what a gateway cannot tell from the answer.
    fn tally(&self, by: Actor, kind: AuditKind, run: ExecutionId, refusal: Option<Code>) {
        self.store.tally(by, Occurrence { kind, call: None, subject: Some(run.uuid()), refusal });
    }

    async fn obey(self: Arc<Self>, request: Request) -> Result<Reply, Problem> {
        let Request { actor, command, audience } = request;
        match self.redact_command(actor, command).await? {
            Command::Prepare(prepare) => Ok(Reply::Presentation(presentation::prepared(
                &self.prepare(actor, prepare).await?,
            ))),
            Command::Execute(attempt) => {
                self.execute(actor, &audience, attempt).await.map(Reply::Presentation)
            }
            Command::Step(step) => self.step(actor, audience, step).await.map(Reply::Presentation),
            Command::CurrentStep(run) => {
                self.current_step(actor, &audience, run).await.map(Reply::Presentation)
            }
            Command::Context(command) => {
                Box::pin(self.context_command(actor, &audience, command)).await.map(Reply::Context)
            }
            Command::ListRuns(query) => {
                let _turn = self.store.turn_to_list(actor.tenant).await?;
                self.list_runs(actor, query).await.map(Reply::Runs)
            }
            Command::Inspect(run) => self.inspect(actor, run).await.map(Box::new).map(Reply::Run),
            Command::History { run, page } => {
                self.history(actor, run, page).await.map(Reply::History)
            }
            Command::Follow { run, after, limit } => {
                self.follow(actor, run, after, limit).await.map(Reply::News)
            }
            Command::Structured(command) => self.structured(actor, audience, *command).await,
            Command::UpdateNote { run, note } => {
                self.update_note(actor, run, note).await.map(Reply::NoteUpdated)
            }
            Command::ReportUsage { run, usage } => {
                self.report_usage(actor, run, usage).await.map(Reply::UsageReported)
            }
            Command::SetVariable(change) => {
                self.set_variable(actor, change).await.map(Reply::VariableSet)
            }
            Command::Stop(stop) => self.stop(actor, stop).await.map(Reply::Stopped),
            Command::Cancel { run, expected_revision } => {
                self.cancel(actor, run, expected_revision).await.map(Reply::Cancelled)
            }
            Command::Diagnose(run) => self.diagnose(actor, run).await.map(Reply::Diagnosis),
            Command::Recover(recover) => {
                self.recover(actor, &audience, recover).await.map(Reply::Recovered)
            }
            Command::Lock { run, action } => {
                self.lock_action(actor, run, action).await.map(Reply::Lock)
            }
            Command::Annotate { run, annotation } => {
                self.annotate(actor, run, annotation).await.map(Reply::Annotated)
            }
            Command::ListReminders(query) => {
                self.list_reminders(actor, query).await.map(Reply::Reminders)
            }
            Command::ListVariables(query) => {
                self.list_variables(actor, query).await.map(Reply::Variables)
            }
            Command::Progress { run, at } => {
                self.progress(actor, run, at).await.map(Reply::Progress)
            }
            Command::Intervene { run, intervention } => {
                Box::pin(self.intervene(actor, run, *intervention)).await.map(Reply::Intervened)
            }
            Command::Standing { run, seen } => {
                self.standing(actor, &audience, run, seen).await.map(Reply::Standing)
            }
            Command::Rehearse(rehearse) => {
                Box::pin(self.rehearse(actor, *rehearse)).await.map(Reply::Rehearsals)
            }
            Command::Files(run) => self.files(actor, run).await.map(Reply::Presentation),
        }
    }
}

fn contended() -> Problem {
    Problem::new(
        Code::Unavailable,
        "Other calls kept changing this run. Repeating this one is safe.",
    )
}
