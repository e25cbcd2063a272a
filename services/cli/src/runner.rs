//! `clew runner`

use std::{
    env,
    os::unix::fs::PermissionsExt,
    path::{self, Path, PathBuf},
    process::ExitCode,
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use clap::{ArgGroup, value_parser};
use clew_protocol::PoolName;
use clew_rest::Client;
use clew_runner::{Agent, Confinement, Isolation, Policy, Runner, Setup, Workspaces, guard, say};
use clew_runtime::Shutdown;

use crate::{
    agent::{self, Loop},
    remote::{Exit, Remote},
};

#[derive(Debug, clap::Args)]
#[command(
    group = ArgGroup::new("agent").args(["command", "model"]).required(true),
    group = ArgGroup::new("asks").args(["acp", "model"]),
    mut_arg("allow", |arg| arg.requires("asks")),
    mut_arg("read_only", |arg| arg.requires("asks")),
    after_help = "A command gets the step's text as its input, and answers with `clew run answer`."
)]
pub(crate) struct Args {
    /// The pool whose steps it takes
    #[arg(long, value_name = "NAME")]
    pool: PoolName,
    /// What the pool knows this runner by [default: the host's name and the process's id]
    #[arg(long)]
    name: Option<String>,
    /// How many claims it holds at once
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = value_parser!(u16).range(1..=256))]
    concurrency: u16,
    /// Take one claim, and exit
    #[arg(long, conflicts_with = "concurrency")]
    once: bool,
    /// With --once, exit if no work has come by then
    #[arg(long, value_name = "SECONDS", requires = "once")]
    wait: Option<u32>,
    /// A shell command that fetches the work, before the agent starts
    #[arg(long, value_name = "COMMAND")]
    before: Option<String>,
    /// A shell command that pushes the work, before the claim is released
    #[arg(long, value_name = "COMMAND")]
    after: Option<String>,
    /// How long --before or --after may take
    #[arg(long, value_name = "SECONDS", default_value_t = 600, value_parser = value_parser!(u32).range(1..))]
    hook_timeout: u32,
    /// How long an agent may go on after SIGTERM
    #[arg(long, value_name = "SECONDS", default_value_t = 20)]
    drain_timeout: u32,
    /// Where the runs' workspaces are [default: $XDG_STATE_HOME/clew/workspaces, else /var/tmp/clew-UID]
    #[arg(long, value_name = "DIR")]
    workspaces: Option<PathBuf>,
    /// How long a workspace is kept after its last claim
    #[arg(long, value_name = "HOURS", default_value_t = 168, value_parser = value_parser!(u32).range(1..))]
    keep_hours: u32,
    /// How agents are kept from the pool's token [default: the first that this machine gives]
    #[arg(long, value_enum)]
    isolation: Option<WantedIsolation>,
    /// A further file or folder that agents must not read
    #[arg(long, value_name = "PATH")]
    hide: Vec<PathBuf>,
    /// The command speaks the Agent Client Protocol
    #[arg(long, requires = "command")]
    acp: bool,
    /// Grant all that an ACP agent asks permission for
    #[arg(long, requires = "acp", conflicts_with_all = ["allow", "read_only"])]
    allow_all: bool,
    #[command(flatten)]
    own_loop: Loop,
    /// The agent, and its arguments
    #[arg(last = true)]
    command: Vec<String>,
    #[command(flatten)]
    remote: Remote,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum WantedIsolation {
    Namespaces,
    Landlock,
    None,
}

pub(crate) fn run(args: &Args) -> ExitCode {
    args.remote.run(async {
        clew_runner::shield_this_process()?;
        let (shutdown, setup) = (Shutdown::listen()?, args.setup()?);
        say(&format!(
            "Taking the steps of {} as {}. Isolation: {:?}. Workspaces: {}",
            setup.pool,
            setup.name,
            setup.confinement.isolation(),
            setup.workspaces.root().display()
        ));
        let requested = shutdown.requested.clone();
        tokio::spawn(async move {
            requested.cancelled().await;
            say("Stopping. No more is claimed.");
        });
        let runner = Runner::new(setup, shutdown)?;
        if args.once {
            return Ok(Exit::from_check(runner.once(args.wait.map(seconds)).await?));
        }
        runner.run(args.concurrency.into()).await.map(|()| Exit::Success)
    })
}

impl Args {
    fn setup(&self) -> Result<Setup> {
        let (agent, token) = (self.agent()?, self.remote.lasting_token()?);
        ensure!(!token.is_empty(), "the token is empty; set CLEW_TOKEN to an API token");
        let usual = || match env::var_os("XDG_STATE_HOME").is_some_and(|it| !it.is_empty()) {
            true => agent::state_home().map(|home| home.join("workspaces")),
            false => Workspaces::usual_place(),
        };
        let root = self.workspaces.clone().map_or_else(usual, Ok)?.join(&*self.pool);
        let workspaces = Workspaces::open(&root, Duration::from_hours(self.keep_hours.into()))?;
        for path in &self.hide {
            ensure!(path.exists(), "there is no {}; correct --hide", path.display());
        }
        let hidden = [self.remote.token_places(), self.hide.clone()].concat();
        let isolation = self.isolation.map(|wanted| match wanted {
            WantedIsolation::Namespaces => Isolation::Namespaces,
            WantedIsolation::Landlock => Isolation::Landlock,
            WantedIsolation::None => Isolation::None,
        });
        let host = || rustix::system::uname().nodename().to_string_lossy().into_owned();
        Ok(Setup {
            client: Client::new(self.remote.server()?)?,
            confinement: Confinement::choose(isolation, &hidden, &token, &workspaces)?,
            token,
            pool: self.pool,
            name: self.name.clone().unwrap_or_else(|| format!("{}-{}", host(), std::process::id())),
            agent,
            before: self.before.as_deref().map(anchored_line),
            after: self.after.as_deref().map(anchored_line),
            hook_limit: seconds(self.hook_timeout),
            drain_limit: seconds(self.drain_timeout),
            workspaces,
        })
    }

    fn agent(&self) -> Result<Agent> {
        let Some((program, arguments)) = self.command.split_first() else {
            let clew = guard::own_program()?.to_string_lossy().into();
            let words = [clew, "agent".into(), "--claimed".into()];
            return Ok(Agent::Command(
                words.into_iter().chain(self.own_loop.arguments()?).collect(),
            ));
        };
        let mut words = [&[find_program(program)?], arguments].concat();
        // As in `python agent.py`.
        if let Some(script) = words.get_mut(1) {
            *script = anchored(script).unwrap_or(script.clone());
        }
        let policy = Policy {
            allows_all: self.allow_all,
            is_read_only: self.own_loop.read_only,
            commands: self.own_loop.commands(),
        };
        Ok(if self.acp { Agent::Acp(words, policy) } else { Agent::Command(words) })
    }
}

fn seconds(count: u32) -> Duration {
    Duration::from_secs(count.into())
}

/// Now, so that a mistyped agent costs no run a claim.
fn find_program(name: &str) -> Result<String> {
    let runs = |path: &PathBuf| {
        path.metadata().is_ok_and(|it| it.is_file() && it.permissions().mode() & 0o111 != 0)
    };
    let found = match name.contains('/') {
        true => Some(PathBuf::from(name)).filter(runs),
        false => {
            let own = env::current_exe().ok().and_then(|it| Some(it.parent()?.into()));
            let path = env::var_os("PATH").unwrap_or_default();
            env::split_paths(&path).chain(own).map(|folder| folder.join(name)).find(runs)
        }
    };
    let found = found.and_then(|path| anchored(path.to_str()?));
    found.with_context(|| {
        format!("there is no program {name}; check its path, and that it is executable")
    })
}

/// Commands run in a workspace, so a file that the operator names from here needs its whole path.
fn anchored(word: &str) -> Option<String> {
    path::absolute(word).ok().filter(|_| Path::new(word).is_file())?.to_str().map(Into::into)
}

/// The same for the program of a shell's line, such as `./fetch.sh`.
fn anchored_line(line: &str) -> String {
    let (program, rest) = line.trim().split_once(' ').unwrap_or((line.trim(), ""));
    let whole = anchored(program).filter(|_| program.contains('/'));
    let quoted = whole.as_deref().and_then(|path| shlex::try_quote(path).ok());
    quoted.map_or(line.into(), |program| format!("{program} {rest}"))
}
