//! The engine as a service: each command goes to its use case in `clew-runs`.

use std::sync::Arc;

use clew_delivery::Courier;
use clew_engine_rpc::EngineClient;
use clew_knowledge::Knowledge;
use clew_library::Library;
use clew_privacy::Privacy;
use clew_protocol::{Reply, Request, Result};
use clew_runs::{Engine, Runs};
use clew_runtime::{Args, Process, Program};
use clew_store::Store;
use clew_triggers::Triggers;
use futures_util::future::BoxFuture;
use tokio_util::sync::CancellationToken;
use tower::service_fn;

pub const PROGRAM: Program = Program {
    name: "clew-engine",
    about: "Runs workflows for Clew's gateways",
    port: 8410,
    is_public: false,
};

/// As a process of its own, which gateways call over HTTP/2.
pub async fn run(args: Args) -> anyhow::Result<()> {
    let process = Process::start(PROGRAM, args).await?;
    let settings = &process.settings;
    let opened = Store::open_for(&process, async |store| {
        let courier = Courier::open(settings, store.clone()).await?;
        let knowledge = Knowledge::open(settings, store.clone())?;
        let library = Library::open(settings, store.clone(), &knowledge).await?;
        let engine = Engine::open(settings, store, library.clone(), knowledge, courier.clone())?;
        Ok((engine, library, courier))
    });
    let Some((store, (engine, library, courier))) = opened.await? else { return Ok(()) };
    let service = service(Arc::clone(&engine));
    let itself = clew_engine_rpc::in_process(settings, service.clone());
    let runs = Runs::new(store.clone(), Privacy::new(settings, store.clone()), itself);
    let triggers = Arc::new(Triggers::open(settings, store.clone(), library, courier, runs)?);
    let routes = clew_engine_rpc::routes(settings, service)?;
    clew_runtime::announce(process.address);
    let drain = async |answered: CancellationToken| {
        triggers.keep_time(answered).await;
        engine.drain().await;
    };
    process.serve(store, routes, drain).await;
    Ok(())
}

/// Also starts the engine's timers.
pub fn service(engine: Arc<Engine>) -> EngineClient {
    tokio::spawn(Arc::clone(&engine).keep_time());
    tokio::spawn(Arc::clone(&engine).watch_claims());
    tokio::spawn(Arc::clone(&engine).tend_branches());
    EngineClient::new(service_fn(move |request| -> Answer {
        let engine = Arc::clone(&engine);
        match request {
            // A step's answer is screened within its turn.
            Request::Step(..) => dispatch(engine, request),
            _ => Box::pin(async move {
                dispatch(Arc::clone(&engine), engine.redact(request).await?).await
            }),
        }
    }))
}

type Answer = BoxFuture<'static, Result<Reply>>;

/// Each command gets a future of its own, far smaller than one with room for all of them.
fn dispatch(engine: Arc<Engine>, request: Request) -> Answer {
    macro_rules! to {
        ($($command:ident => $use_case:ident,)+) => {
            match request {$(
                Request::$command(access, command) => Box::pin(async move {
                    engine.$use_case(access, command).await.map(Reply::$command)
                }),
            )+}
        };
    }
    to! {
        Prepare => prepare,
        Execute => execute,
        Start => start,
        CheckStart => check_start,
        ListRuns => list_runs,
        Rehearse => rehearse,
        PreviewStep => preview,
        Step => step,
        CurrentStep => current_step,
        Look => look,
        Inspect => inspect,
        Diagnose => diagnose,
        ListHistory => history,
        Follow => follow,
        GetResult => result,
        Verify => verify,
        GetStory => story,
        GetProgress => progress,
        DrawProgress => draw_progress,
        GetFiles => files,
        GetLock => get_lock,
        ListLocks => list_locks,
        ListReminders => list_reminders,
        ListVariables => list_variables,
        InspectStep => step_record,
        GetDecisions => decisions,
        Stop => stop,
        Cancel => cancel,
        TransferRun => transfer,
        UpdateNote => update_note,
        ReportUsage => report_usage,
        GetHosting => hosting,
        GetOutput => output,
        ListBranches => branches,
        Rerun => rerun,
        ReleaseClaim => release_claim,
        Unpark => unpark,
        Annotation => annotate,
        SetVariable => set_variable,
        Recover => recover,
        LockRun => lock_run,
        Unlock => unlock,
        ForceUnlock => force_unlock,
        Consultation => consult,
        Steering => steer,
        Intervention => intervene,
    }
}
