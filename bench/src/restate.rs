//! The same loop on Restate. Its server looks for new releases when it starts, so it runs with its
//! handler and its agents in a network namespace that has only loopback.

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use clew_load::{Agent, Connection, Cue, LOOP_STEPS, closed_loop};
use hyper::Request;
use serde_json::json;
use tokio::time::{Instant, sleep};
use uuid::Uuid;

use crate::{
    Args,
    process::{self, Running},
};

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/restate");
const INGRESS: &str = "http://127.0.0.1:8080";
const ADMIN: &str = "http://127.0.0.1:9070";
const HANDLER: &str = "http://127.0.0.1:9080";
const LONGEST_START: Duration = Duration::from_secs(60);

pub(crate) async fn can_be_confined() -> bool {
    process::output(confined(Path::new("true"))).await.is_ok()
}

pub(crate) async fn steps_per_second(args: &Args) -> Result<f64> {
    let mut this = confined(&env::current_exe()?);
    this.args(["--in-namespace", "--agents", &args.agents.to_string()]);
    this.args(["--seconds", &args.seconds.to_string()]);
    Ok(process::output(this).await?.trim().parse()?)
}

fn confined(program: &Path) -> Command {
    let mut command = Command::new("unshare");
    command.args(["--user", "--map-root-user", "--net", "sh", "-c"]);
    command
        .args([r#"PATH=$PATH:/usr/sbin:/sbin ip link set lo up && exec "$@""#, "sh"])
        .arg(program);
    command
}

/// Prints the steps a second.
pub(crate) async fn measure_in_namespace(args: &Args) -> Result<()> {
    let routes = fs::read_to_string("/proc/net/route")?;
    ensure!(routes.lines().count() <= 1, "this network namespace has a route to the outside");

    let (data, folder) = (process::folder_on_disk()?, Path::new(FOLDER));
    let mut handler = Command::new("node");
    let _handler =
        Running::start(handler.arg(folder.join("loop.ts")).env("RESTATE_LOGGING", "WARN"))?;
    let mut server = Command::new(server_program(folder));
    server.arg("--config-file").arg(folder.join("restate.toml")).current_dir(data.path());
    let _server = Running::start(server.stdout(Stdio::null()))?;

    let (cues, deadline) = (Arc::from(Cue::of_loop(LOOP_STEPS)), Instant::now() + LONGEST_START);
    while let Err(error) = register(&cues).await {
        ensure!(Instant::now() < deadline, "Restate has not started: {error:#}");
        sleep(Duration::from_millis(250)).await;
    }
    let mut agents = Vec::new();
    for _ in 0..args.agents.get() {
        agents.push(Caller::connect(&cues).await?);
    }
    closed_loop(&mut agents, Duration::ZERO, args.duration()).await?;
    let tally = closed_loop(&mut agents, Duration::ZERO, args.duration()).await?;
    println!("{}", tally.per_second(args.duration()));
    Ok(())
}

fn server_program(folder: &Path) -> PathBuf {
    let architecture = if cfg!(target_arch = "aarch64") { "arm64" } else { "x64" };
    let package = format!("node_modules/@restatedev/restate-server-linux-{architecture}");
    folder.join(package).join("bin/restate-server")
}

async fn register(cues: &Arc<[Cue]>) -> Result<()> {
    let deployment = json!({"uri": HANDLER, "force": true}).to_string();
    Connection::open(&ADMIN.parse()?)
        .await?
        .send(Request::post("/deployments"), deployment)
        .await?;
    Caller::connect(cues).await?.advance(LOOP_STEPS).await
}

/// Each run is a virtual object, and each call has an idempotency key.
struct Caller {
    connection: Connection,
    cues: Arc<[Cue]>,
    run: Uuid,
    answered: Option<usize>,
}

impl Caller {
    async fn connect(cues: &Arc<[Cue]>) -> Result<Self> {
        let connection = Connection::open(&INGRESS.parse()?).await?;
        Ok(Self { connection, cues: Arc::clone(cues), run: Uuid::nil(), answered: None })
    }

    async fn call(&mut self, handler: &str, input: String, answered: usize) -> Result<usize> {
        let request = Request::post(format!("/loop/{}/{handler}", self.run))
            .header("idempotency-key", Uuid::new_v4().to_string());
        let body = self.connection.send(request, input).await?;
        let (shown, cue) = (serde_json::from_slice::<String>(&body)?, self.cues.get(answered));
        let expected = cue.map_or("Workflow completed successfully", |cue| &cue.expected);
        ensure!(
            shown.contains(expected),
            "Restate should have said \"{expected}\", but said {shown}"
        );
        self.answered = cue.map(|_| answered);
        Ok(body.len())
    }
}

impl Agent for Caller {
    fn answered(&self) -> Option<usize> {
        self.answered
    }

    async fn start(&mut self) -> Result<()> {
        self.run = Uuid::new_v4();
        self.call("start", "{}".into(), 0).await.map(drop)
    }

    async fn step(&mut self) -> Result<usize> {
        let answered = self.answered.context("there is no run")?;
        let input = self.cues.get(answered).context("the loop has ended")?.input.clone();
        self.call("step", input, answered + 1).await
    }
}
