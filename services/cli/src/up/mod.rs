//! `clew up`: gateway, engine and worker in one process, over private servers if need be.

mod banner;
mod child;
mod cluster;
mod data_dir;
mod postgres;
mod private;
mod redis;

use std::{path::PathBuf, process::ExitCode};

use anyhow::Result;
use clew_engine::EngineService;
use clew_gateway::Gateway;
use clew_identity::{Identity, Secret};
use clew_library::Library;
use clew_protocol::Code;
use clew_runtime::{Sensitive, Settings};
use clew_service::{Process, Program};
use clew_store::Store;
use clew_transport::EngineClient;
use clew_worker::Worker;

use self::{
    banner::Keys,
    data_dir::{AGENT_TOKEN, DataDir, OPERATOR_TOKEN},
    private::PrivateServers,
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
    service: clew_service::Args,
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
            let Some(_) = process.open(async |_| Ok(())).await? else { return Ok(()) };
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
    let opened = process.open(async |store| {
        let library = Library::open(settings, store.clone()).await?;
        let engine = EngineService::open(settings, store.clone(), library.clone())?;
        let client = clew_transport::in_process(settings, EngineClient::new(engine.clone()));
        let gateway = Gateway::open(settings, store.clone(), library, client)?;
        Ok((gateway, engine, Worker::open(settings, store)?))
    });
    let Some((store, (gateway, engine, worker))) = opened.await? else { return Ok(()) };
    let keys = keys(store.clone(), data_dir).await?;
    banner::print(&settings.public_url()?, data_dir, &keys)?;
    let work = async |answered| {
        worker.run(answered).await;
        engine.drain().await;
    };
    let routes = gateway.into_router(&process.shutdown);
    process.serve(store, routes, work).await;
    Ok(())
}

fn operator_token(settings: &Settings, data_dir: &DataDir) -> Result<Sensitive> {
    if let Some(token) = &settings.operator_token {
        return Ok(token.clone());
    }
    let token = match data_dir.read_token(OPERATOR_TOKEN)? {
        Some(token) => token,
        None => data_dir.write_token(OPERATOR_TOKEN, Secret::generate())?,
    };
    Ok(token.expose().to_owned().into())
}

async fn keys(store: Store, data_dir: &DataDir) -> Result<Keys> {
    let identity = Identity::new(store, None);
    let token = agent_token(&identity, data_dir).await?;
    Ok(Keys { token, owner: identity.invite_local_owner().await? })
}

/// The token in the data folder, or a new one if this database does not honour it.
async fn agent_token(identity: &Identity, data_dir: &DataDir) -> Result<Secret> {
    if let Some(token) = data_dir.read_token(AGENT_TOKEN)? {
        match identity.authenticate(token.expose(), None).await {
            Err(problem) if problem.code == Code::Unauthenticated => {
                tracing::warn!("{AGENT_TOKEN} is no longer valid, so it is replaced");
            }
            Err(problem) if problem.code == Code::TenantSuspended => return Ok(token),
            known => return Ok(known.map(|_| token)?),
        }
    }
    let token = Secret::generate();
    identity.enroll_local_agent(token.clone()).await?;
    data_dir.write_token(AGENT_TOKEN, token)
}
