//! `clew run`: starting, watching and steering runs.

mod answer;
mod branches;
mod change;
mod export;
mod follow;
mod hosting;
mod result;
mod start;

use std::process::ExitCode;

use anyhow::Result;
use clew_protocol::{RunDetail, RunInNeed, RunSummary, RunTransferred};
use clew_rest::Client;
use reqwest::Method;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::remote::{
    Exit, Output, Remotely,
    output::{facts, word},
};

pub(crate) type Command = Remotely<Action>;

#[derive(Debug, clap::Subcommand)]
pub(crate) enum Action {
    /// Start a run, and print its id or wait for its result
    Start(start::Arguments),
    /// List your runs, newest first
    List(Filter),
    /// List the live runs that need somebody, and why
    Attention {
        /// The most runs to list
        #[arg(long, default_value_t = 50)]
        limit: usize,
    },
    /// Show where a run stands, and its variables
    Show { run: String },
    /// Print a run's steps as they happen. It fails unless the run completes
    Follow { run: String },
    /// Print what came of a run. It fails unless the run has completed
    Result {
        run: String,
        /// Wait until the run has ended
        #[arg(long)]
        wait: bool,
    },
    /// Succeed only if a run of this very workflow has completed, and has passed this gate
    Verify(result::Question),
    /// Show who has claimed a run, what holds it up, and what it has spent
    Claims { run: String },
    /// Print what a run's hosted agents have printed
    Output { run: String },
    /// List the branches of a run's parallel node
    Branches(branches::Which),
    /// Run a run's failed and stopped branches again. The others keep their results
    Rerun {
        run: String,
        /// Only the branch with this index. May be repeated
        #[arg(long = "branch", value_name = "INDEX")]
        indexes: Vec<i32>,
    },
    /// Let a parked run go on, or change its spend limit. It needs the `admin` scope
    Resume(hosting::Resume),
    /// End a run
    Stop {
        run: String,
        /// Why, for the run's history
        #[arg(long, default_value = "Stopped from the command line.")]
        reason: String,
    },
    /// Hand a live run over to another member, as an administrator
    Transfer {
        run: String,
        /// Their handle or id
        member: String,
    },
    /// Print a run as a trace, for `clew workflow test`
    Export { run: String },
    /// Move live runs to another version of their workflow
    Migrate(change::Migrate),
    /// Start a new run from a past step of this one
    Fork {
        run: String,
        /// The `sequence` of the history entry whose step the new run takes again
        #[arg(long)]
        step: i64,
    },
    /// Send a run a signal, which ends its wait node of that name
    Signal {
        run: String,
        name: String,
        #[arg(long, value_name = "JSON", default_value = "null")]
        payload: String,
    },
    /// Print the step that a run waits on
    Step(answer::Which),
    /// Answer a run's step, and print the next. It fails if the answer is refused
    Answer(answer::Answer),
}

const STATUSES: [&str; 7] =
    ["running", "waiting", "waiting-user", "locked", "completed", "stopped", "failed"];

#[derive(Debug, clap::Args)]
pub(crate) struct Filter {
    #[arg(long, value_parser = STATUSES)]
    status: Option<String>,
    /// Only the children of this run
    #[arg(long, value_name = "RUN")]
    parent: Option<String>,
    /// Only runs of this workflow
    #[arg(long)]
    workflow: Option<String>,
    /// Only runs whose note has this text
    #[arg(long)]
    search: Option<String>,
    /// Other people's too, as an administrator or an auditor
    #[arg(long)]
    everybody: bool,
    /// The most runs to list
    #[arg(long, default_value_t = 50)]
    limit: usize,
}

pub(crate) fn run(Command { action, remote }: Command) -> ExitCode {
    remote.run(async {
        let (client, output) = (remote.member().await?, remote.output());
        match &action {
            Action::Start(arguments) => return start::run(&remote, &client, arguments).await,
            Action::List(filter) => list(&client, filter, output).await?,
            Action::Attention { limit } => attention(&client, *limit, output).await?,
            Action::Show { run } => show(&client, run, output).await?,
            Action::Follow { run } => return follow::run(&remote, run).await,
            Action::Result { run, wait } => return result::print(&remote, run, *wait).await,
            Action::Verify(question) => return result::verify(&client, question, output).await,
            Action::Claims { run } => hosting::claims(&client, run, output).await?,
            Action::Output { run } => hosting::print_output(&client, run, output).await?,
            Action::Branches(which) => branches::list(&client, which, output).await?,
            Action::Rerun { run, indexes } => {
                branches::rerun(&client, run, indexes, output).await?
            }
            Action::Resume(wanted) => hosting::resume(&client, wanted, output).await?,
            Action::Stop { run, reason } => stop(&client, run, reason, output).await?,
            Action::Migrate(wanted) => return change::migrate(&client, wanted, output).await,
            Action::Fork { run, step } => return change::fork(&client, run, *step, output).await,
            Action::Signal { run, name, payload } => {
                change::signal(&client, run, name, payload, output).await?
            }
            Action::Transfer { run, member } => transfer(&client, run, member, output).await?,
            Action::Step(which) => answer::show(&client, which, output).await?,
            Action::Answer(answer) => return answer::send(&client, answer, output).await,
            Action::Export { run } => export::run(&client, run).await?,
        }
        Ok(Exit::Success)
    })
}

async fn list(client: &Client, filter: &Filter, output: Output) -> Result<()> {
    let Filter { status, parent, workflow, search, everybody, limit } = filter;
    let query =
        [("status", status), ("parent", parent), ("workflow", workflow), ("search", search)];
    let request = || client.get(&["runs"]).query(&query).query(&[("everybody", everybody)]);
    let runs: Vec<RunSummary> = client.items(request, *limit).await?;
    let row = |run: &RunSummary| {
        [
            run.execution_id.to_string(),
            workflow_of(run),
            word(run.display_status),
            run.current_node_id.clone().unwrap_or_default(),
            run.updated_at.to_string(),
            run.note.clone().unwrap_or_default(),
        ]
    };
    if !everybody {
        return Ok(output.table(
            &runs,
            ["ID", "WORKFLOW", "STATUS", "NODE", "UPDATED", "NOTE"],
            row,
        )?);
    }
    let with_owner = |run: &RunSummary| {
        let [id, workflow, status, node, updated, note] = row(run);
        [id, run.owner_handle.clone(), workflow, status, node, updated, note]
    };
    let headings = ["ID", "OWNER", "WORKFLOW", "STATUS", "NODE", "UPDATED", "NOTE"];
    Ok(output.table(&runs, headings, with_owner)?)
}

async fn attention(client: &Client, limit: usize, output: Output) -> Result<()> {
    let runs: Vec<RunInNeed> = client.items(|| client.get(&["attention"]), limit).await?;
    let row = |run: &RunInNeed| {
        [
            run.execution_id.to_string(),
            run.concern.to_string(),
            run.owner_handle.clone(),
            run.workflow_slug.clone(),
            run.node_id.clone().unwrap_or_default(),
            run.updated_at.to_string(),
            run.name.clone().unwrap_or_default(),
        ]
    };
    Ok(output.table(
        &runs,
        ["ID", "CONCERN", "OWNER", "WORKFLOW", "NODE", "UPDATED", "NAME"],
        row,
    )?)
}

async fn show(client: &Client, id: &str, output: Output) -> Result<()> {
    let answer: Value = client.json(client.get(&["runs", id])).await?;
    let RunDetail { summary: run, context, errors, started_by, .. } =
        RunDetail::deserialize(&answer)?;
    let lines = [
        ("Run", Some(run.execution_id.to_string())),
        ("Workflow", Some(workflow_of(&run))),
        ("Owner", Some(run.owner_handle)),
        (
            "Trigger",
            started_by.map(|it| {
                format!("{}, on {}", it.trigger, it.event.as_deref().unwrap_or("its schedule"))
            }),
        ),
        ("Status", Some(word(run.display_status))),
        ("Reason", run.stop_reason),
        ("Node", run.current_node_id),
        ("Note", run.note),
        ("Started", Some(run.created_at.to_string())),
        ("Updated", Some(run.updated_at.to_string())),
        ("Last error", errors.last().map(|error| format!("{}: {}", error.node_id, error.message))),
        ("Variables", Some(format!("{:#}", Value::Object(context.variables)))),
    ];
    Ok(output.show(&answer, facts(lines))?)
}

/// A person means the run, wherever it has got to, so a step in between is no reason to refuse.
async fn stop(client: &Client, id: &str, reason: &str, output: Output) -> Result<()> {
    let request =
        client.request(Method::POST, &["runs", id, "stop"]).json(&json!({"reason": reason}));
    let stopped: Value = client.json(request).await?;
    let is_new = stopped.get("changed") == Some(&Value::Bool(true));
    Ok(output.show(&stopped, if is_new { "Stopped." } else { "It had been stopped already." })?)
}

async fn transfer(client: &Client, id: &str, member: &str, output: Output) -> Result<()> {
    let request =
        client.request(Method::PUT, &["runs", id, "owner"]).json(&json!({"member": member}));
    let done: RunTransferred = client.json(request).await?;
    let mut text = format!("It is {}'s now.", done.owner_handle);
    if !done.withheld.is_empty() {
        text += &format!(" Private notes were taken out of: {}.", done.withheld.join(", "));
    }
    Ok(output.show(&done, text)?)
}

fn workflow_of(run: &RunSummary) -> String {
    format!("{}/{}", run.workflow_owner_handle, run.workflow_slug)
}
