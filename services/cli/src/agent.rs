//! `clew agent` and `clew logs`

use std::{env, path::PathBuf, process::ExitCode, sync::Arc, time::Duration};

use anyhow::{Context, Result, bail};
use clew_agent::{Launch, Model, Policy, Runner, Server, Setup, Workspace};
use clew_protocol::{DisplayStatus, ExecutionId};
use clew_rest::{Client, http_client};
use clew_runtime::Shutdown;
use serde::de::IgnoredAny;
use serde_json::Value;
use url::Url;

use crate::remote::{Exit, Output, Remote, cell};

/// A model may think for minutes before its first byte.
const MODEL_SILENCE: Duration = Duration::from_secs(600);

#[derive(Debug, clap::Args)]
#[command(
    after_help = "The model's key is read from OPENAI_API_KEY. An allowed command is not sandboxed."
)]
pub(crate) struct Args {
    /// The workflow to run, such as quick-task
    #[arg(required_unless_present = "resume", requires = "task")]
    workflow: Option<String>,
    /// What is to be done
    #[arg(long, value_name = "TEXT")]
    task: Option<String>,
    /// Go on with a run, from the step that it waits on
    #[arg(long, value_name = "RUN", conflicts_with_all = ["workflow", "task", "variables", "project"])]
    resume: Option<ExecutionId>,
    /// A parameter of the workflow. VALUE is JSON, or else text.
    #[arg(long = "var", value_name = "NAME=VALUE", value_parser = variable)]
    variables: Vec<(String, Value)>,
    /// The project whose knowledge and memory the run gets
    #[arg(long, value_name = "NAME")]
    project: Option<String>,
    /// The model, where a step prefers no other
    #[arg(long, value_name = "NAME")]
    model: String,
    /// An OpenAI-compatible API, such as https://api.openai.com/v1
    #[arg(long, value_name = "URL", env = "OPENAI_BASE_URL")]
    base_url: Url,
    /// The model's context, in tokens
    #[arg(long, value_name = "TOKENS", default_value_t = 128_000, value_parser = clap::value_parser!(u32).range(2_000..))]
    context_window: u32,
    /// The folder that the model works in
    #[arg(long, value_name = "DIR", default_value = ".")]
    workspace: PathBuf,
    /// Let the model run the commands that begin with these words, such as "cargo test"
    #[arg(long, value_name = "COMMAND", value_parser = words)]
    allow: Vec<Words>,
    /// How long a command may take
    #[arg(long, value_name = "SECONDS", default_value_t = 300)]
    command_timeout: u32,
    /// A further variable that commands inherit
    #[arg(long, value_name = "NAME")]
    pass_env: Vec<String>,
    /// Give the model no tool that changes a file
    #[arg(long)]
    read_only: bool,
    /// Let the model answer `humanGate` steps. Approvals still take a person.
    #[arg(long)]
    without_asking: bool,
    #[command(flatten)]
    remote: Remote,
}

#[derive(Clone, Debug)]
struct Words(Vec<String>);

fn words(text: &str) -> Result<Words, &'static str> {
    let words = shlex::split(text).filter(|words| !words.is_empty());
    words.map(Words).ok_or("give a program and its first arguments, with each quote closed")
}

fn variable(text: &str) -> Result<(String, Value), String> {
    let (name, value) = text.split_once('=').ok_or("write it as NAME=VALUE")?;
    // A number that is out of range is still meant as one.
    let is_json = serde_json::from_str::<IgnoredAny>(value).is_ok();
    Ok((name.into(), if is_json { clew_document::parse_exact(value)? } else { value.into() }))
}

fn setting(name: &str) -> Option<String> {
    env::var(name).ok().map(|value| value.trim().into()).filter(|value: &String| !value.is_empty())
}

fn state_dir() -> Result<PathBuf> {
    let usual = || Some(env::home_dir()?.join(".local/state"));
    let base = setting("XDG_STATE_HOME").map(PathBuf::from).or_else(usual);
    Ok(base.context("there is no home folder; set XDG_STATE_HOME")?.join("clew/runs"))
}

pub(crate) fn run(args: &Args) -> ExitCode {
    args.remote.run(async {
        // Or a command could read our secrets from /proc.
        #[cfg(target_os = "linux")]
        rustix::process::set_dumpable_behavior(rustix::process::DumpableBehavior::NotDumpable)?;
        let shutdown = Shutdown::listen()?;
        let runner = match args.resume {
            Some(run) => Runner::resume(args.setup()?, run)?,
            None => Runner::start(args.setup()?, args.launch()).await?,
        };
        let way_on =
            format!("the run is not finished, and `--resume {}` goes on with it", runner.id());
        // Dropping the work also ends any command that it has started.
        let Some(ending) = shutdown.requested.run_until_cancelled(runner.finish()).await else {
            bail!(way_on)
        };
        let ending = ending.context(way_on)?;
        let is_complete = ending.display_status == DisplayStatus::Completed;
        let answer = ending.last_answer.as_ref().map(|it| format!(" Its last answer was:\n{it:#}"));
        let word = match ending.display_status {
            DisplayStatus::Completed => "is complete",
            DisplayStatus::Failed => "has failed",
            _ => "was stopped",
        };
        args.remote
            .output()
            .show(&ending, format!("The run {word}.{}", answer.unwrap_or_default()))?;
        Ok(Exit::from_check(is_complete))
    })
}

impl Args {
    fn launch(&self) -> Launch {
        Launch {
            workflow: self.workflow.clone().unwrap_or_default(),
            task: self.task.clone().unwrap_or_default(),
            variables: self.variables.iter().cloned().collect(),
            project: self.project.clone(),
        }
    }

    fn setup(&self) -> Result<Setup> {
        let (url, token, key) =
            (self.remote.server()?, self.remote.lasting_token()?, setting("OPENAI_API_KEY"));
        if !matches!(self.base_url.scheme(), "http" | "https") {
            bail!("--base-url must begin with https:// or http://");
        }
        let policy = Policy {
            is_read_only: self.read_only,
            commands: self.allow.iter().map(|Words(words)| words.clone()).collect(),
            time_limit: Duration::from_secs(self.command_timeout.into()),
            variables: self.pass_env.clone(),
        };
        let model_http = http_client(&self.base_url, MODEL_SILENCE)?;
        Ok(Setup {
            secrets: key.iter().chain([&token]).cloned().collect(),
            server: Server::new(Client::new(url)?.with_token(&token)?),
            model: Model::new(model_http, &self.base_url, self.model.clone(), key),
            workspace: Arc::new(Workspace::open(&self.workspace, policy)?),
            context_window: self.context_window,
            answers_human_steps: self.without_asking,
            state_dir: state_dir()?,
            logs_messages: setting("CLEW_LOG")
                .is_some_and(|it| it.contains("debug") || it.contains("trace")),
        })
    }
}

#[derive(Debug, clap::Args)]
pub(crate) struct Logs {
    /// A run that `clew agent` has worked on here
    run: ExecutionId,
    /// Only this event, such as model.request, or a group such as model
    #[arg(long)]
    event: Option<String>,
    /// Print a line of JSON for each
    #[arg(long)]
    json: bool,
}

pub(crate) fn logs(Logs { run, event: wanted, json }: &Logs) -> Result<ExitCode> {
    let (output, mut shown) = (Output { is_json: *json }, 0);
    for entry in clew_agent::read_log(&state_dir()?, *run)? {
        let (at, event, data) =
            (cell(&entry, "at"), cell(&entry, "event"), entry.get("data").unwrap_or_default());
        if wanted
            .as_ref()
            .is_none_or(|wanted| event == *wanted || event.split('.').next() == Some(wanted))
        {
            let data =
                if event == "model.request" { format!("{data:#}") } else { data.to_string() };
            output.show(&entry, format!("{at} {event} {data}"))?;
            shown += 1;
        }
    }
    if shown == 0 {
        bail!("the log has no such event; requests are kept only under CLEW_LOG=debug");
    }
    Ok(ExitCode::SUCCESS)
}
