//! `clew up --cluster`: two of each service on this machine, as processes of their own.
//!
//! One that ends is not started again, so that the others can be seen to take over.

use std::{
    env, fs,
    io::{self, Write},
    net::SocketAddr,
    path::{Path, PathBuf},
    process::Stdio,
};

use anyhow::{Context, Result, ensure};
use clew_delivery::Courier;
use clew_identity::Secret;
use clew_runtime::{Process, Settings};
use clew_store::Store;
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::Child,
};

use super::{banner, child, data_dir::DataDir, tokens::keys};

const FOLDER: &str = "services";
const ANY_PORT: &str = "127.0.0.1:0";

pub(super) async fn serve(
    process: Process,
    data_dir: &DataDir,
    config: Option<&Path>,
) -> Result<()> {
    let enroll = async |store: Store| {
        Courier::open(&process.settings, store.clone()).await?;
        keys(store, data_dir).await
    };
    let Some((_, keys)) = Store::open_for(&process, enroll).await? else { return Ok(()) };
    let (settings, stop) = (process.settings.clone(), process.shutdown.requested.clone());
    let address = process.address;
    // The first gateway takes over its address.
    drop(process);

    let mut services = Services::new(&settings, data_dir, config)?;
    let served = stop.run_until_cancelled(async {
        services.start_all(address).await?;
        banner::print(&settings.public_url()?, data_dir, &keys)?;
        std::future::pending().await
    });
    let served = served.await.unwrap_or(Ok(()));
    services.stop().await?;
    served
}

/// Stops the services of an earlier `clew up --cluster` that was killed.
pub(super) async fn stop_leftovers(data_dir: &DataDir) -> Result<()> {
    for entry in fs::read_dir(data_dir.path().join(FOLDER)).into_iter().flatten() {
        let folder = entry?.path();
        child::take_over(&folder, &folder.join(child::PID_FILE)).await?;
    }
    Ok(())
}

struct Services {
    folder: PathBuf,
    config: Option<PathBuf>,
    /// What they cannot read for themselves from our environment and settings file.
    variables: Vec<(&'static str, String)>,
    /// In the order of their start.
    running: Vec<Child>,
}

impl Services {
    fn new(settings: &Settings, data_dir: &DataDir, config: Option<&Path>) -> Result<Self> {
        let secrets = [
            ("CLEW_DATABASE_URL", &settings.database_url),
            ("CLEW_REDIS_URL", &settings.redis_url),
            ("CLEW_ENCRYPTION_KEYS", &settings.encryption_keys),
            ("CLEW_OPERATOR_TOKEN", &settings.operator_token),
        ];
        let mut variables: Vec<_> = secrets
            .into_iter()
            .filter_map(|(name, secret)| Some((name, secret.as_ref()?.expose().to_owned())))
            .collect();
        variables.push(("CLEW_SERVICE_TOKEN", Secret::generate().expose().into()));
        variables.push(("CLEW_PUBLIC_URL", settings.public_url()?.to_string()));
        // They cannot share one port. Each logs the one that it gets.
        let metrics = settings.metrics_listen.map(|address| SocketAddr::new(address.ip(), 0));
        variables.extend(metrics.map(|address| ("CLEW_METRICS_LISTEN", address.to_string())));
        let (folder, config) = (data_dir.path().join(FOLDER), config.map(Into::into));
        Ok(Self { folder, config, variables, running: Vec::new() })
    }

    async fn start_all(&mut self, public: SocketAddr) -> Result<()> {
        self.start("worker", 1, ANY_PORT).await?;
        self.start("worker", 2, ANY_PORT).await?;
        let engines =
            [self.start("engine", 1, ANY_PORT).await?, self.start("engine", 2, ANY_PORT).await?];
        self.variables.push(("CLEW_ENGINES", engines.join(",")));
        self.start("gateway", 1, &public.to_string()).await?;
        self.start("gateway", 2, ANY_PORT).await.map(drop)
    }

    /// Returns the service's address, once it serves.
    async fn start(&mut self, service: &str, number: u8, listen: &str) -> Result<String> {
        let program = env::current_exe()?.with_file_name(format!("clew-{service}"));
        ensure!(program.exists(), "{} is missing; make it a link to `clew`", program.display());
        let name = format!("{service}-{number}");
        let mut command = child::command(&self.folder.join(&name), program).await?;
        command.args(["--listen", listen]).stdout(Stdio::piped());
        command.envs(self.config.iter().map(|file| ("CLEW_CONFIG", file)));
        for (variable, value) in &self.variables {
            command.env(variable, value).env_remove(format!("{variable}_FILE"));
        }
        let mut process = command.spawn()?;
        let (pid, output) = (process.id().unwrap_or_default(), process.stdout.take());
        self.running.push(process);

        let line = BufReader::new(output.context("no output")?).lines().next_line().await?;
        let address = line.as_deref().and_then(|line| line.strip_prefix("ready at http://"));
        let address = address.with_context(|| format!("{name} did not start; see above"))?;
        let _ = writeln!(io::stdout(), "{name:<9}  process {pid:<7}  http://{address}");
        Ok(address.into())
    }

    /// Gateways first, so that the calls they have in progress still find an engine.
    async fn stop(mut self) -> Result<()> {
        while let Some(service) = self.running.pop() {
            child::stop([service]).await?;
        }
        Ok(())
    }
}
