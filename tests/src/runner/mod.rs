//! `clew runner`, against a real server, with shell scripts as its agents.

mod acp;
mod commands;
mod endings;
#[cfg(target_os = "linux")]
mod isolation;
mod own_loop;

use std::{
    fs::{self, File},
    io::{ErrorKind, Read},
    os::unix::fs::{OpenOptionsExt, PermissionsExt},
    path::PathBuf,
    process::Command,
};

use rustix::fs::OFlags;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{
    operations::succeed,
    support::{Agent, Server, Step, clew, cluster::Process, eventually, pools},
};

/// Answers with the text `done`.
const ANSWER: &str = r#"clew run answer '{"text": "done"}'"#;

/// A machine for runners, and the pool `coders`. Agents find its folder in `$HOST`.
struct Host {
    folder: TempDir,
    owner: Agent,
    /// Of the pool's member.
    token: String,
}

struct Running(Process);

impl Host {
    /// `settings` are the pool's.
    async fn at(server: &Server, settings: Value) -> Self {
        let owner = server.tenant(&format!("t{}", rand::random::<u32>())).await;
        let token = pools::with_member(&owner.http, "coders", settings).await;
        Self { folder: TempDir::new().unwrap(), owner, token }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    async fn has(&self, name: &str) {
        eventually(name, async || self.path(name).exists().then_some(())).await;
    }

    fn script(&self, name: &str, text: &str) {
        fs::write(self.path(name), format!("#!/bin/sh\n{text}\n")).unwrap();
        fs::set_permissions(self.path(name), fs::Permissions::from_mode(0o755)).unwrap();
    }

    fn command(&self, arguments: &[&str]) -> Command {
        self.prepare(clew(), arguments)
    }

    fn prepare(&self, mut command: Command, arguments: &[&str]) -> Command {
        command.args(["runner", "--pool", "coders"]).args(arguments).current_dir(&self.folder);
        command.env("CLEW_SERVER", &self.owner.http.url).env("CLEW_TOKEN", &self.token);
        command.env("HOST", self.folder.path()).env("XDG_STATE_HOME", self.path("state"));
        command.env("XDG_CONFIG_HOME", self.path("config")).env_remove("OPENAI_BASE_URL");
        command
    }

    /// A runner whose agent is this script.
    fn runner(&self, options: &[&str], script: &str) -> Running {
        Running::start(self.command(&[options, &["--", "sh", "-c", script]].concat()))
    }

    async fn start(&self, workflow: Value) -> String {
        self.start_with(workflow, json!({})).await
    }

    async fn start_with(&self, workflow: Value, fields: Value) -> String {
        pools::start(&self.owner.http, &self.owner.create(workflow).await, "coders", fields).await
    }

    async fn hosting(&self, run: &str) -> Value {
        self.owner.http.get(&format!("/api/v1/runs/{run}/claims")).await.json()
    }

    /// Of its claims, oldest first, once so many have ended.
    async fn endings(&self, run: &str, count: usize) -> Vec<String> {
        eventually(&format!("{count} claims have ended"), async || {
            let claims = self.hosting(run).await["claims"].as_array()?.clone();
            let endings = claims.iter().rev().filter_map(|it| it["ending"].as_str());
            Some(Vec::from_iter(endings.map(String::from))).filter(|it| it.len() >= count)
        })
        .await
    }

    /// Of its latest claim, as stored.
    async fn output(&self, run: &str) -> String {
        let claim = self.hosting(run).await["claims"][0]["claimId"].take();
        let path = format!("/api/v1/runs/{run}/claims/{}/output", claim.as_str().unwrap());
        let output = self.owner.http.get(&path).await;
        output.json()["text"].as_str().expect(&output.text).into()
    }

    async fn stop(&self, run: &str) {
        let path = format!("/api/v1/runs/{run}/stop");
        assert_eq!(self.owner.http.post(&path, json!({"reason": "Enough"})).await.status, 200);
    }

    async fn entries(&self, run: &str, kind: &str) -> Vec<Value> {
        let history = self.owner.history(&Step(format!("Process ID: {run}"))).await;
        history.into_iter().filter(|entry| entry["kind"] == kind).collect()
    }
}

impl Running {
    fn start(command: Command) -> Self {
        let process = Process::new();
        process.spawn(command);
        Self(process)
    }

    async fn says(&self, words: &str) -> String {
        eventually(words, async || Some(self.0.output()).filter(|it| it.contains(words))).await
    }

    /// All that it has printed.
    async fn exits(&self, code: i32) -> String {
        let status = eventually("the runner ends", async || self.0.exit_status()).await;
        assert_eq!(status.code(), Some(code));
        self.0.output()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("The runner's output:\n{}", self.0.output());
        }
    }
}

/// A pipe that an agent and all of its descendants hold open, in whatever namespace they are.
struct Pulse(File);

impl Pulse {
    /// An agent that ignores SIGTERM, with an orphan in a session of its own.
    const AGENT: &str = r#"exec 9>"$HOST/pulse"; trap '' TERM
        (setsid sh -c 'touch "$HOST/started"; exec sleep 200' &); sleep 200"#;

    fn on(host: &Host) -> Self {
        succeed(Command::new("mkfifo").arg(host.path("pulse")));
        let flags = OFlags::NONBLOCK.bits() as i32;
        Self(File::options().read(true).custom_flags(flags).open(host.path("pulse")).unwrap())
    }

    fn beats(&self) -> bool {
        (&self.0).read(&mut [0]).is_err_and(|error| error.kind() == ErrorKind::WouldBlock)
    }

    async fn stops(&self) {
        eventually("the agent's processes are gone", async || (!self.beats()).then_some(())).await;
    }
}
