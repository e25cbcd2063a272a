//! Takes a pool's steps, and runs an agent on each.
//!
//! It is an ordinary client of the REST API. It keeps a claim's lease alive, and the agent answers
//! with the claim's own token. The pool's token stays here.

mod acp;
mod environment;
pub mod guard;
mod isolation;
mod lease;
mod outbox;
mod progress;
mod server;
mod shift;
mod transcript;
mod tree;
mod workspace;

use std::{
    env,
    ffi::OsString,
    io::{self, Write},
    sync::atomic::{AtomicU32, Ordering::Relaxed},
    time::Duration,
};

use anyhow::Result;
use clew_protocol::{Claim, Code, PoolName};
use clew_rest::{Client, Refusal, backoff, refusal_code};
use clew_runtime::Shutdown;
use futures_util::future::join_all;
use tokio::{
    sync::Mutex,
    time::{Instant, sleep},
};
use uuid::Uuid;

use self::server::Server;
pub use self::{
    acp::Policy,
    isolation::{Confinement, Isolation, shield_this_process},
    workspace::Workspaces,
};

/// Under the minute after which proxies commonly give up on a silent call.
const LONGEST_WAIT: Duration = Duration::from_secs(25);
/// The pause before the next try stops doubling at 8 seconds.
const MAX_DOUBLINGS: u32 = 5;
const PRUNING_PERIOD: Duration = Duration::from_secs(3600);

pub enum Agent {
    /// A program and its arguments. It gets a step's text as its input.
    Command(Vec<String>),
    Acp(Vec<String>, Policy),
}

pub struct Setup {
    pub client: Client,
    /// Of a member of the pool.
    pub token: String,
    pub pool: PoolName,
    /// What the pool knows this runner by.
    pub name: String,
    pub agent: Agent,
    /// Lines for the shell.
    pub before: Option<String>,
    pub after: Option<String>,
    pub hook_limit: Duration,
    /// How long an agent may go on after the runner is told to stop.
    pub drain_limit: Duration,
    pub workspaces: Workspaces,
    pub confinement: Confinement,
}

pub struct Runner {
    setup: Setup,
    server: Server,
    shutdown: Shutdown,
    /// Those that commands inherit.
    variables: Vec<(OsString, OsString)>,
}

impl Runner {
    pub fn new(setup: Setup, shutdown: Shutdown) -> Result<Self> {
        let server = Server(setup.client.clone().with_token(&setup.token)?);
        let is_inherited = |(name, value): &(OsString, OsString)| {
            environment::is_inherited(name, value, &setup.token)
        };
        let path = environment::path_with_clew(env::var_os("PATH"), env::current_exe().ok());
        let variables = env::vars_os().filter(is_inherited).chain(path).collect();
        Ok(Self { setup, server, shutdown, variables })
    }

    /// Serves one claim, if it comes within the `wait`, and returns whether all went well.
    pub async fn once(&self, wait: Option<Duration>) -> Result<bool> {
        self.prune().await;
        match self.next_claim(0, wait.map(|wait| Instant::now() + wait)).await? {
            Some(claim) => self.serve(claim).await,
            None => Ok(true),
        }
    }

    /// Serves claims until it is told to stop, or cannot go on. It first finishes those it holds.
    pub async fn run(&self, concurrency: usize) -> Result<()> {
        let (asking, failures) = (Mutex::new(()), AtomicU32::new(0));
        let place = || async {
            loop {
                // One call at a time, so that a runner with many free places is one waiter.
                let turn = asking.lock().await;
                let Some(claim) = self.next_claim(failures.load(Relaxed), None).await? else {
                    return Ok(());
                };
                drop(turn);
                match self.serve(claim).await? {
                    true => failures.store(0, Relaxed),
                    false => _ = failures.fetch_add(1, Relaxed),
                }
            }
        };
        let places = (0..concurrency)
            .map(|_| async { place().await.inspect_err(|_| self.shutdown.requested.cancel()) });
        let pruning = async {
            loop {
                self.prune().await;
                sleep(PRUNING_PERIOD).await;
            }
        };
        tokio::select! {
            ends = join_all(places) => ends.into_iter().collect(),
            never = pruning => never,
        }
    }

    /// `None` once the runner is stopping, or at the deadline.
    async fn next_claim(&self, failures: u32, deadline: Option<Instant>) -> Result<Option<Claim>> {
        let Setup { pool, name, .. } = &self.setup;
        let stopping = &self.shutdown.requested;
        // A runner whose agent is broken must not be the quickest to take every run.
        if failures > 0 {
            stopping.run_until_cancelled(backoff::pause(MAX_DOUBLINGS.min(failures), None)).await;
        }
        let (mut key, mut tries) = (Uuid::new_v4(), 0);
        while !stopping.is_cancelled() {
            let left = deadline.map(|it| it.saturating_duration_since(Instant::now()));
            let wait =
                left.map_or(LONGEST_WAIT, |it| Duration::from_secs(it.as_secs_f64().ceil() as u64));
            let asking = self.server.claim(pool, name, key, wait.min(LONGEST_WAIT));
            match stopping.run_until_cancelled(asking).await {
                Some(Ok(Some(claim))) => return Ok(Some(claim)),
                Some(Ok(None)) if deadline.is_some_and(|it| it <= Instant::now()) => break,
                Some(Ok(None)) => (key, tries) = (Uuid::new_v4(), 0),
                // An earlier try made a claim, whose reply never came and which has lapsed since.
                Some(Err(error)) if refusal_code(&error) == Some(Code::ClaimLost) => {
                    key = Uuid::new_v4();
                }
                Some(Err(error)) if !may_mend(&error) || left == Some(Duration::ZERO) => {
                    return Err(error);
                }
                Some(Err(error)) => {
                    tries += 1;
                    if tries == 1 {
                        say(&format!("Trying again: {error:#}"));
                    }
                    let asked = error.downcast_ref().and_then(|it: &Refusal| it.retry_after);
                    stopping
                        .run_until_cancelled(backoff::pause(MAX_DOUBLINGS.min(tries), asked))
                        .await;
                }
                // A claim may have been on its way, and would otherwise be left to lapse.
                None => {
                    let last = self.server.claim(pool, name, key, Duration::ZERO);
                    if let Some(Ok(Some(claim))) =
                        self.shutdown.insisted.run_until_cancelled(last).await
                    {
                        self.release(&claim).await;
                    }
                }
            }
        }
        Ok(None)
    }

    /// Returns when the runner is stopping, and agents have had their time.
    async fn drained(&self) {
        self.shutdown.requested.cancelled().await;
        sleep(self.setup.drain_limit).await;
    }

    async fn prune(&self) {
        let workspaces = self.setup.workspaces.clone();
        let _ = tokio::task::spawn_blocking(move || workspaces.prune()).await;
    }

    fn mcp_url(&self) -> String {
        format!("{}/mcp", self.server.url())
    }
}

/// A runner outlasts any fault of the server's. A refusal, such as of its token, ends it.
fn may_mend(error: &anyhow::Error) -> bool {
    backoff::is_passing(error) || error.downcast_ref().is_some_and(|it: &Refusal| it.status >= 500)
}

/// A closed stream is no reason to stop the work.
pub fn say(line: &str) {
    let _ = writeln!(io::stderr(), "{}", clew_rest::printable(line));
}
