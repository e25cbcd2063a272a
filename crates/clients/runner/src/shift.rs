//! A shift is the runner's work under one claim, from its workspace to its release.

use std::{
    ffi::OsString,
    io::Write,
    path::PathBuf,
    sync::{Arc, Mutex},
    time::Duration,
};

use anyhow::{Context, Result, anyhow, bail};
use clew_briefing::{Patterns, Redactor};
use clew_protocol::{Claim, ClaimEnding, ExecutionId};
use clew_rest::backoff;
use serde_json::json;
use tempfile::NamedTempFile;
use tokio::time::{sleep, timeout};
use tokio_util::task::TaskTracker;

use crate::{
    Agent, Runner, acp, environment,
    lease::Lease,
    outbox::{Outbox, lock},
    progress::{Go, Progress},
    say,
    server::Server,
    transcript::Transcript,
    tree::{Stdout, Tree},
};

/// The name under which an agent knows Clew's MCP server.
pub(crate) const MCP_NAME: &str = "clew";
/// After its last answer, for an agent to finish its sentence and report what it has used.
const GRACE: Duration = Duration::from_secs(30);
/// Of the calls that close a claim. If they all fail, its lease runs out by itself.
const LAST_TRIES: u32 = 3;

pub(crate) struct Shift<'r> {
    pub(crate) runner: &'r Runner,
    pub(crate) run: ExecutionId,
    pub(crate) token: String,
    pub(crate) folder: PathBuf,
    pub(crate) lease: Lease,
    pub(crate) outbox: Arc<Outbox>,
    pub(crate) trees: TaskTracker,
    pub(crate) progress: Mutex<Progress>,
    /// With the claim's own token.
    holder: Server,
    mcp_config: NamedTempFile,
}

/// What the agent is to do after a go.
pub(crate) enum Next {
    Stop,
    Step { text: String, last_go: Go },
}

impl Runner {
    /// Whether it went well. An error is one that the next claim would meet too.
    pub(crate) async fn serve(&self, claim: Claim) -> Result<bool> {
        let served = match Shift::open(self, &claim) {
            Ok(shift) => Ok(shift.serve(&claim.text).await),
            Err(error) => Err(error),
        };
        self.release(&claim).await;
        served
    }

    pub(crate) async fn release(&self, claim: &Claim) {
        let released = backoff::repeat(LAST_TRIES, || self.server.release(claim.claim_id)).await;
        if let Err(error) = released {
            say(&format!("Run {}: The claim is left to lapse: {error:#}", claim.execution_id));
        }
    }
}

impl<'r> Shift<'r> {
    fn open(runner: &'r Runner, claim: &Claim) -> Result<Self> {
        let Claim { claim_id, execution_id: run, token, .. } = claim;
        let folder = runner.setup.workspaces.enter(*run)?;
        let server = json!({
            "type": "http",
            "url": runner.mcp_url(),
            "headers": {"Authorization": format!("Bearer {token}")},
        });
        let mut mcp_config = NamedTempFile::with_suffix_in(".json", &folder)?;
        write!(mcp_config, "{}", json!({"mcpServers": {MCP_NAME: server}}))?;

        let tokens = [token.clone(), runner.setup.token.clone()];
        let secrets: Vec<_> = environment::secrets(&runner.variables).chain(tokens).collect();
        let redactor = Redactor::new(Arc::new(Patterns::new(&secrets, &[])), &secrets.concat());
        let length = Duration::from_secs(claim.lease_seconds.unsigned_abs().into());
        Ok(Self {
            runner,
            run: *run,
            token: token.clone(),
            folder,
            lease: Lease::new(runner.server.clone(), *claim_id, length),
            outbox: Arc::new(Outbox::new(*run, *claim_id, Transcript::new(redactor))),
            trees: TaskTracker::new(),
            progress: Progress::at(&claim.step).into(),
            holder: Server(runner.server.0.clone().with_token(token)?),
            mcp_config,
        })
    }

    async fn serve(&self, text: &str) -> bool {
        let (runner, outbox) = (self.runner, &self.outbox);
        outbox.say(&format!("Claimed at {}.", lock(&self.progress).node()));
        let worked = tokio::select! {
            biased;
            why = self.lease.keep() => Err(anyhow!("The claim is lost: {why}")),
            () = runner.shutdown.insisted.cancelled() => Err(anyhow!("The runner was interrupted.")),
            worked = self.work(text) => worked.inspect_err(|_| outbox.show_last_lines()),
            never = outbox.keep_sending(&runner.server, &self.holder) => never,
        };
        self.vacate().await;
        match (&worked, self.lease.ending()) {
            (Err(error), _) => outbox.say(&format!("{error:#}")),
            (Ok(()), Some(ClaimEnding::Completed)) => outbox.say("The run has ended."),
            (Ok(()), Some(ClaimEnding::Waiting)) => outbox.say("The run now waits."),
            (Ok(()), Some(_)) => outbox.say("The next step is another agent's."),
            (Ok(()), None) => outbox.say("The runner is stopping, and hands the run back."),
        }
        let sent = backoff::repeat(LAST_TRIES, || outbox.send(&runner.server, &self.holder)).await;
        if let Err(error) = sent {
            say(&format!("Run {}: Its last output and usage were not stored: {error:#}", self.run));
        }
        worked.is_ok()
    }

    async fn work(&self, text: &str) -> Result<()> {
        let setup = &self.runner.setup;
        self.lease.renew().await;
        tokio::select! {
            fetched = self.hook("--before", setup.before.as_deref(), &[]) => fetched?,
            () = self.runner.drained() => return Ok(()),
        }
        let grace = async {
            self.lease.ended().await;
            sleep(GRACE).await;
            self.outbox.say("The agent has not stopped by itself, and is ended.");
        };
        let worked = tokio::select! {
            worked = self.run_agent(text) => worked,
            () = grace => Ok(()),
            () = self.runner.drained() => Ok(()),
        };
        self.vacate().await;
        // A claim that is lost must push nothing, and one that has ended was no failure.
        self.lease.renew().await;
        let ending = self.lease.ending();
        let word = ending.unwrap_or(ClaimEnding::Released).to_string();
        let pushed = self.hook("--after", setup.after.as_deref(), &[("CLEW_ENDING", word)]).await;
        match (worked, pushed) {
            (Err(error), pushed) if ending.is_none() => {
                pushed.unwrap_or_else(|error| self.outbox.say(&format!("{error:#}")));
                Err(error.context("Giving the step back"))
            }
            (_, pushed) => {
                pushed?;
                self.tidy().await;
                Ok(())
            }
        }
    }

    /// With no `--after`, the workspace may hold the only copy of the work.
    async fn tidy(&self) {
        if self.lease.ending() == Some(ClaimEnding::Completed) && self.runner.setup.after.is_some()
        {
            let (workspaces, run) = (self.runner.setup.workspaces.clone(), self.run);
            let _ = tokio::task::spawn_blocking(move || workspaces.remove(run)).await;
        }
    }

    async fn run_agent(&self, text: &str) -> Result<()> {
        match &self.runner.setup.agent {
            Agent::Command(words) => self.run_command(words, text.into()).await,
            Agent::Acp(words, policy) => acp::converse(self, words, policy, text).await,
        }
    }

    /// Once for each step that it leaves open.
    async fn run_command(&self, words: &[String], mut text: String) -> Result<()> {
        loop {
            let exit = Tree::start(self, words, &[], Stdout::Output)?.finish(&(text + "\n")).await;
            text = match self.next().await? {
                Next::Stop => return Ok(()),
                Next::Step { last_go: Go::Unanswered, .. } => {
                    bail!("the command {}, and had not answered", describe(exit))
                }
                Next::Step { text, .. } => text,
            };
        }
    }

    /// Finds out what a go has achieved. It fails when the agent has had enough of them.
    pub(crate) async fn next(&self) -> Result<Next> {
        let presented = loop {
            self.lease.renew().await;
            if self.lease.ending().is_some() {
                return Ok(Next::Stop);
            }
            match self.holder.step(self.run).await {
                Err(error) if backoff::is_passing(&error) => backoff::pause(1, None).await,
                presented => break presented?,
            }
        };
        let Some(step) = presented.step else { return Ok(Next::Stop) };
        let mut progress = lock(&self.progress);
        let last_go = progress.review(&step);
        if self.runner.shutdown.requested.is_cancelled() {
            return Ok(Next::Stop);
        }
        progress
            .objection()
            .map_or(Ok(Next::Step { text: presented.text, last_go }), |it| bail!(it))
    }

    /// A line for the shell, which is the operator's own and holds nothing of the run's.
    async fn hook(&self, flag: &str, line: Option<&str>, more: &[(&str, String)]) -> Result<()> {
        let Some(line) = line else { return Ok(()) };
        let (words, limit) =
            (["/bin/sh", "-c", line].map(String::from), self.runner.setup.hook_limit);
        let exit =
            timeout(limit, Tree::start(self, &words, more, Stdout::Output)?.finish("")).await;
        let late = || format!("{flag} took over {} seconds; see --hook-timeout", limit.as_secs());
        match exit.ok().with_context(late)? {
            Some(0) => Ok(()),
            exit => bail!("{flag} {}.", describe(exit)),
        }
    }

    /// Waits until the processes of every tree that has been dropped are gone.
    async fn vacate(&self) {
        self.trees.close();
        self.trees.wait().await;
    }

    pub(crate) fn variables(&self) -> impl Iterator<Item = (OsString, OsString)> {
        let own = [
            ("CLEW_SERVER", self.runner.server.url().into()),
            ("CLEW_TOKEN", self.token.clone().into()),
            ("CLEW_RUN", self.run.to_string().into()),
            ("CLEW_ATTEMPT", lock(&self.progress).attempt().to_string().into()),
            ("CLEW_MCP_CONFIG", self.mcp_config.path().into()),
            ("PWD", self.workspace().into()),
        ];
        self.runner.variables.iter().cloned().chain(own.map(|(name, value)| (name.into(), value)))
    }

    pub(crate) fn workspace(&self) -> PathBuf {
        self.folder.join(crate::workspace::WORK)
    }
}

fn describe(exit: Option<i32>) -> String {
    exit.map_or("was killed".into(), |code| format!("exited with {code}"))
}
