//! The one program: the `clew` command, and each of the services.

mod agent;
mod attest;
mod audit;
mod bench;
mod connect;
mod diagnostic;
mod doctor;
mod document;
mod knowledge;
mod login;
mod migrate;
mod pool;
mod probe;
mod prompt;
mod remote;
mod run;
mod runner;
mod tenant;
mod trigger;
mod up;
mod usage;
mod workflow;

use std::{
    env,
    ffi::c_long,
    io::{self, Write},
    path::PathBuf,
    process::ExitCode,
};

use clap::{CommandFactory, Parser};
use clew_gateway::CATALOG_REVISION;

/// Leads AI agents through workflows, one checked step at a time.
#[derive(Debug, Parser)]
#[command(name = "clew", version)]
enum Command {
    /// Run the whole server in one process
    Up(up::Args),
    /// Bring the schema of the database up to this release
    Migrate(migrate::Args),
    /// Check the settings, database, Redis, keys and public URL
    Doctor(doctor::Args),
    /// Succeed if a URL, such as a service's /readyz, answers with success
    Probe { url: url::Url },
    /// Print every setting, with its default and meaning
    Settings,
    /// Sign in to a server, and keep the credential for other commands
    Login(login::Args),
    /// Forget the credential that `login` kept
    Logout(remote::Remote),
    /// Print or write the settings with which an agent reaches the server
    Connect(connect::Args),
    /// Write, check, test and push workflow files
    Workflow(workflow::Command),
    /// Push and pull skills, standards, documents and prompts
    Knowledge(knowledge::Command),
    /// Preview what a step is given, or inspect what one was
    Prompt(prompt::Command),
    /// Read, export and verify an audit history
    Audit(audit::Command),
    /// Create, limit, suspend, export and erase tenants, as the operator
    Tenant(tenant::Command),
    /// List, follow, stop, export, migrate, fork and signal runs
    Run(run::Command),
    /// Make and watch the pools that hosted agents take their work from
    Pool(pool::Command),
    /// Push, pull and watch the triggers that start runs on a schedule or on an event
    Trigger(trigger::Command),
    /// Add up what agents have spent
    Usage(usage::Args),
    /// Post a CI job's result to a run that waits for it
    Attest(attest::Args),
    /// Run a workflow unattended, with an OpenAI-compatible model
    Agent(Box<agent::Args>),
    /// Show what `clew agent` did in a run
    Logs(agent::Logs),
    /// Take a pool's steps, and run an agent on each
    Runner(Box<runner::Args>),
    #[command(name = clew_runner::guard::SUBCOMMAND, hide = true)]
    Guard { role: String },
    /// Measure a running server
    Bench(bench::Args),
    /// Print the script that completes these commands in a shell
    Completions { shell: clap_complete::Shell },
}

/// With the C library's, allocating would take a sixth of a step's time in this process.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;
/// How long freed memory is kept. The default, a second, holds 10 MB more, and is no faster.
const PURGE_DELAY_MILLIS: c_long = 10;

/// Called by a service's name, the program is that service.
fn main() -> anyhow::Result<ExitCode> {
    mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, PURGE_DELAY_MILLIS);
    let called = PathBuf::from(env::args_os().next().unwrap_or_default());
    match called.file_name().and_then(|name| name.to_str()) {
        Some("clew-gateway") => {
            serve(clew_gateway::run(clew_gateway::PROGRAM.args(), CATALOG_REVISION))
        }
        Some("clew-engine") => serve(clew_engine::run(clew_engine::PROGRAM.args())),
        Some("clew-worker") => serve(clew_worker::run(clew_worker::PROGRAM.args())),
        _ => command(),
    }
}

#[tokio::main]
async fn serve(service: impl Future<Output = anyhow::Result<()>>) -> anyhow::Result<ExitCode> {
    service.await.map(|()| ExitCode::SUCCESS)
}

fn command() -> anyhow::Result<ExitCode> {
    match Command::parse() {
        Command::Up(args) => up::run(args),
        Command::Migrate(args) => migrate::run(args),
        Command::Doctor(args) => Ok(doctor::run(args)),
        Command::Probe { url } => probe::run(url),
        Command::Settings => {
            io::stdout().write_all(clew_runtime::settings_reference().as_bytes())?;
            Ok(ExitCode::SUCCESS)
        }
        Command::Workflow(command) => Ok(workflow::run(command)),
        Command::Run(command) => Ok(run::run(command)),
        Command::Pool(command) => Ok(pool::run(command)),
        Command::Trigger(command) => Ok(trigger::run(&command)),
        Command::Usage(args) => Ok(usage::run(args)),
        Command::Knowledge(command) => Ok(knowledge::run(command)),
        Command::Prompt(command) => Ok(prompt::run(command)),
        Command::Audit(command) => Ok(audit::run(&command)),
        Command::Tenant(command) => Ok(tenant::run(&command)),
        Command::Login(args) => Ok(login::run(args)),
        Command::Logout(remote) => Ok(login::logout(&remote)),
        Command::Connect(args) => Ok(connect::run(&args)),
        Command::Attest(args) => Ok(attest::run(&args)),
        Command::Agent(args) => Ok(agent::run(&args)),
        Command::Logs(args) => agent::logs(&args),
        Command::Runner(args) => Ok(runner::run(&args)),
        Command::Guard { role } => Ok(clew_runner::guard::run(&role)),
        Command::Bench(args) => bench::run(args),
        Command::Completions { shell } => {
            // Into memory first: the generator panics if it cannot write.
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Command::command(), "clew", &mut script);
            io::stdout().write_all(&script)?;
            Ok(ExitCode::SUCCESS)
        }
    }
}
