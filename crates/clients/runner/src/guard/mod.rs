//! The two processes that stand between the runner and each command, so that all of the command's
//! processes end with its lease, even if the runner has been killed or paused.
//!
//! ```text
//! runner ─ guard ─ keeper ─ the command, and all that it starts
//! ```
//!
//! The keeper takes [`Order`]s from the runner, and ends the command when they stop coming. The guard
//! makes the namespaces of which the keeper is the first process. Where there are none, either of the
//! two cleans up if the other is killed.

mod keeper;
mod orphans;

use std::{
    env,
    fs::File,
    io::{self, Write},
    os::unix::process::CommandExt,
    path::PathBuf,
    process::{Command, ExitCode},
    time::SystemTime,
};

use anyhow::{Context, Result};
use rustix::process::{Pid, WaitOptions, WaitStatus, setsid, waitpid};
use serde::{Deserialize, Serialize};

use crate::isolation::{self, Isolation};

/// The hidden subcommand that must hand its one argument to [`run`].
pub const SUBCOMMAND: &str = "guard";
/// As a shell's, for a command that could not be started.
const NOT_STARTED: u8 = 127;
const KILLED: u8 = 128 + 9;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Plan {
    /// Empty, to find out only whether the isolation is to be had.
    pub(crate) command: Vec<String>,
    /// The run's folder. It is locked for as long as any process of the command lives.
    pub(crate) folder: PathBuf,
    pub(crate) isolation: Isolation,
    pub(crate) hidden: Vec<PathBuf>,
}

#[derive(Serialize, Deserialize)]
enum Role {
    Guard(Plan),
    Keeper(Plan),
}

/// A line of JSON on the keeper's standard input. The first is a lease.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Order {
    /// A time and not a length, since the runner may be paused before it has sent this.
    LeaseUntil(SystemTime),
    Input(String),
    EndInput,
}

/// The running program, even if an upgrade has replaced its file.
pub fn own_program() -> io::Result<PathBuf> {
    if cfg!(target_os = "linux") { Ok("/proc/self/exe".into()) } else { env::current_exe() }
}

impl Plan {
    pub(crate) fn guarded(self) -> Result<Command> {
        Role::Guard(self).command()
    }
}

impl Role {
    fn command(&self) -> Result<Command> {
        let mut command = Command::new(own_program()?);
        command.arg0("clew").arg(SUBCOMMAND).arg(serde_json::to_string(self)?);
        Ok(command)
    }
}

/// Exits as the command did. The process must have only one thread.
pub fn run(role: &str) -> ExitCode {
    let play = || match serde_json::from_str(role).context("only `clew runner` starts this")? {
        Role::Guard(plan) => guard(plan),
        Role::Keeper(plan) => keeper::keep(&plan),
    };
    let ended = play();
    orphans::end_all();
    ExitCode::from(ended.unwrap_or_else(|error| {
        let _ = writeln!(io::stderr(), "{error:#}");
        NOT_STARTED
    }))
}

fn guard(plan: Plan) -> Result<u8> {
    // Away from the terminal, whose Ctrl-Z would otherwise pause us with the runner.
    setsid()?;
    // An agent that lost this run on this machine may still be on its way out.
    let lock = File::open(&plan.folder)?;
    lock.lock()?;
    plan.isolation.prepare()?;
    isolation::shield_this_process()?;
    orphans::adopt()?;
    let keeper = Pid::from_child(&Role::Keeper(plan).command()?.spawn()?);
    // A keeper that is paused keeps nothing, so that counts as its end.
    let ended = waitpid(Some(keeper), WaitOptions::UNTRACED)?;
    orphans::end_all();
    Ok(ended.map_or(KILLED, |(_, status)| exit_code(status)))
}

fn exit_code(status: WaitStatus) -> u8 {
    let code = status.exit_status().or_else(|| Some(128 + status.terminating_signal()?));
    code.and_then(|code| code.try_into().ok()).unwrap_or(KILLED)
}
