//! `clew up`: gateway, engine and worker in one process, over private servers if need be.

mod banner;
mod child;
mod cluster;
mod data_dir;
mod postgres;
mod private;
mod redis;
mod tokens;

use std::{path::PathBuf, process::ExitCode, sync::Arc};

use anyhow::Result;
use clew_delivery::Courier;
use clew_edge::Edge;
use clew_gateway::CATALOG_REVISION;
use clew_knowledge::Knowledge;
use clew_library::Library;
use clew_runs::Engine;
use clew_runtime::{Process, Program};
use clew_store::Store;
use clew_worker::Worker;
use tokio_util::sync::CancellationToken;

use self::{
    data_dir::DataDir,
    private::PrivateServers,
    tokens::{keys, operator_token},
};
use crate::migrate::migrate;

#[derive(Debug, clap::Args)]
#[command(after_help = "By default it listens on 127.0.0.1:8400.")]
pub(crate) struct Args {
    /// Where the tokens, and the private PostgreSQL and Redis, are kept
    #[arg(long, value_name = "DIR", env = "CLEW_DATA_DIR", default_value = ".clew")]
    data_dir: PathBuf,
    /// Run two gateways, two engines and two workers, each as a process of its own
    #[arg(long)]
    cluster: bool,
    #[command(flatten)]
    service: clew_runtime::Args,
}

#[tokio::main]
pub(crate) async fn run(args: Args) -> Result<ExitCode> {
    let data_dir = DataDir::open(&args.data_dir)?;
    // Before the address is taken, which one of them may hold.
    cluster::stop_leftovers(&data_dir).await?;
    let config = args.service.config.clone();
    let program = Program { name: "clew", ..clew_gateway::PROGRAM };
    let mut process = Process::start(program, args.service).await?;
    if process.settings.public_url.is_some() {
        tracing::info!("listening on {}", process.address);
    }
    process.settings.operator_token = Some(operator_token(&process.settings, &data_dir)?);
    if process.settings.encryption_keys.is_none() {
        process.settings.encryption_keys = data_dir.read_encryption_key()?;
    }

    let mut servers = PrivateServers::open(&data_dir, &mut process.settings).await?;
    let stop = process.shutdown.requested.clone();
    let served = async {
        let prepare = async {
            servers.start().await?;
            migrate(&process.settings).await
        };
        if stop.run_until_cancelled(prepare).await.transpose()?.is_none() {
            return Ok(());
        }
        if process.settings.encryption_keys.is_none() {
            // Opening fails if the database has secrets, so a new key never stands in for theirs.
            let check = async |store| Courier::open(&process.settings, store).await;
            let Some(_) = Store::open_for(&process, check).await? else { return Ok(()) };
            process.settings.encryption_keys = Some(data_dir.create_encryption_key()?);
        }
        let serving = async {
            match args.cluster {
                true => cluster::serve(process, &data_dir, config.as_deref()).await,
                false => serve(process, &data_dir).await,
            }
        };
        tokio::select! {
            served = serving => served,
            never = servers.keep_running() => match never {},
        }
    };
    let served = served.await;
    servers.stop().await?;
    served.map(|()| ExitCode::SUCCESS)
}

async fn serve(process: Process, data_dir: &DataDir) -> Result<()> {
    let settings = &process.settings;
    let opened = Store::open_for(&process, async |store| {
        let courier = Courier::open(settings, store.clone()).await?;
        let knowledge = Knowledge::open(settings, store.clone())?;
        let library = Library::open(settings, store.clone(), &knowledge).await?;
        let engine = Engine::open(
            settings,
            store.clone(),
            library.clone(),
            knowledge.clone(),
            courier.clone(),
        )?;
        let client =
            clew_engine_rpc::in_process(settings, clew_engine::service(Arc::clone(&engine)));
        let edge = Edge::open(settings, &store, library, knowledge, courier.clone(), client)?;
        Ok((edge, engine, Worker::open(settings, store, courier)?))
    });
    let Some((store, (edge, engine, worker))) = opened.await? else { return Ok(()) };
    let keys = keys(store.clone(), data_dir).await?;
    banner::print(&settings.public_url()?, data_dir, &keys)?;
    let triggers = Arc::clone(&edge.triggers);
    let work = async |answered: CancellationToken| {
        tokio::join!(triggers.keep_time(answered.clone()), worker.run(answered));
        engine.drain().await;
    };
    let routes = clew_gateway::router(&process, edge, CATALOG_REVISION);
    process.serve(store, routes, work).await;
    Ok(())
}
