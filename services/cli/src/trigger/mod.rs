//! `clew trigger`: what starts runs on a schedule or on an event.

mod file;
mod pull;
mod push;

use std::{path::PathBuf, process::ExitCode};

use anyhow::Result;
use clew_protocol::{Firing, FiringOutcome, Trial, TrialEvent, Trigger, TriggerName};
use clew_rest::Client;
use reqwest::Method;
use serde_json::json;

use crate::{
    document::Document,
    remote::{Exit, Output, Remotely, output::facts},
};

pub(crate) type Command = Remotely<Action>;

#[derive(Debug, clap::Subcommand)]
pub(crate) enum Action {
    /// Save triggers from JSON or YAML files. All of these commands need the `admin` scope
    Push(push::Arguments),
    /// Write a trigger to a file, without its secret
    Pull(pull::Arguments),
    /// List the triggers, with the last firing of each
    List,
    /// Show a trigger's URL or next times, and whether it works
    Show { name: TriggerName },
    /// List a trigger's firings, newest first
    Firings {
        name: TriggerName,
        /// Only those that are started, signalled, queued, skipped, filtered or failed
        #[arg(long, value_parser = outcome)]
        outcome: Option<FiringOutcome>,
        /// The most to list
        #[arg(long, default_value_t = 50)]
        limit: usize,
    },
    /// Show what a trigger would do with an event, and start nothing
    Test {
        name: TriggerName,
        /// A file with the event. A schedule needs none
        event: Option<PathBuf>,
        /// What GitHub sends as X-GitHub-Event
        #[arg(long, value_name = "TYPE")]
        event_type: Option<String>,
    },
    /// Start nothing until it is resumed
    Pause { name: TriggerName },
    /// Let a paused trigger go on
    Resume { name: TriggerName },
    /// Delete a trigger. Its runs go on
    Delete { name: TriggerName },
}

fn outcome(text: &str) -> Result<FiringOutcome, serde_json::Error> {
    serde_json::from_value(text.into())
}

pub(crate) fn run(Command { action, remote }: &Command) -> ExitCode {
    remote.run(async {
        let (client, output) = (|| remote.member(), remote.output());
        match action {
            Action::Push(arguments) => return push::run(arguments, remote).await,
            Action::Pull(arguments) => pull::run(arguments, &client().await?, output).await?,
            Action::List => list(&client().await?, output).await?,
            Action::Show { name } => show(&fetch(&client().await?, name).await?, output)?,
            Action::Firings { name, outcome, limit } => {
                firings(&client().await?, name, (*outcome, *limit), output).await?;
            }
            Action::Test { name, event, event_type } => {
                let event = event.as_deref().map(Document::read).transpose()?;
                let (event, event_type) = (event.map(|it| it.value().clone()), event_type.clone());
                return test(&client().await?, name, TrialEvent { event, event_type }, output)
                    .await;
            }
            Action::Pause { name } | Action::Resume { name } => {
                let (client, paused) = (client().await?, matches!(action, Action::Pause { .. }));
                let request = client.request(Method::PUT, &["triggers", name, "paused"]);
                show(&client.json(request.json(&json!({"paused": paused}))).await?, output)?;
            }
            Action::Delete { name } => {
                let client = client().await?;
                client.send(client.request(Method::DELETE, &["triggers", name])).await?;
                output.show(&json!({"name": name, "deleted": true}), "Deleted.")?;
            }
        }
        Ok(Exit::Success)
    })
}

async fn fetch(client: &Client, name: &TriggerName) -> Result<Trigger> {
    client.json(client.get(&["triggers", name])).await
}

async fn list(client: &Client, output: Output) -> Result<()> {
    let triggers: Vec<Trigger> = client.items(|| client.get(&["triggers"]), usize::MAX).await?;
    let row = |trigger: &Trigger| {
        let last = trigger.last_firing.as_ref().map(|it| format!("{} {}", it.at, it.outcome));
        let state = trigger.state().into();
        [
            trigger.name.to_string(),
            state,
            trigger.description.clone(),
            trigger.deed(),
            last.unwrap_or_default(),
        ]
    };
    Ok(output.table(&triggers, ["NAME", "STATE", "ON", "DOES", "LAST FIRING"], row)?)
}

fn show(trigger: &Trigger, output: Output) -> Result<()> {
    let last = trigger.last_firing.as_ref();
    let refusal = trigger.refused_at.zip(trigger.refusal.as_ref());
    let lines = [
        ("Trigger", Some(format!("{} ({})", trigger.name, trigger.state()))),
        ("On", Some(trigger.description.clone())),
        ("Does", Some(trigger.deed())),
        ("URL", trigger.url.clone()),
        ("Old secret", trigger.overlap_until.map(|until| format!("works until {until}"))),
        ("Last", last.map(|it| format!("{} {} {}", it.at, it.outcome, result(it)))),
        ("Refused", refusal.map(|(at, why)| format!("{at} {why}"))),
        ("Obstacle", trigger.obstacle.clone()),
    ];
    let next = trigger.next_in_words.iter().map(|time| ("Next", Some(time.clone())));
    Ok(output.show(trigger, facts(lines.into_iter().chain(next)))?)
}

fn result(firing: &Firing) -> String {
    firing.execution_id.map(|run| run.to_string()).or(firing.reason.clone()).unwrap_or_default()
}

async fn firings(
    client: &Client,
    name: &TriggerName,
    (outcome, limit): (Option<FiringOutcome>, usize),
    output: Output,
) -> Result<()> {
    let listing = || client.get(&["triggers", name, "firings"]).query(&[("outcome", outcome)]);
    let firings: Vec<Firing> = client.items(listing, limit).await?;
    let row = |it: &Firing| {
        [
            it.at.to_string(),
            it.outcome.to_string(),
            it.event.clone().unwrap_or_default(),
            result(it),
        ]
    };
    Ok(output.table(&firings, ["AT", "OUTCOME", "EVENT", "RUN OR REASON"], row)?)
}

async fn test(
    client: &Client,
    name: &TriggerName,
    event: TrialEvent,
    output: Output,
) -> Result<Exit> {
    let request = client.request(Method::POST, &["triggers", name, "test"]);
    let trial: Trial = client.json(request.json(&event)).await?;
    let lines = [
        ("Would be", Some(trial.outcome.to_string())),
        ("Reason", trial.reason.clone()),
        ("Key", trial.key.clone()),
        ("Task", trial.task.clone()),
        ("Variables", trial.variables.as_ref().map(|variables| json!(variables).to_string())),
        ("Payload", trial.payload.as_ref().map(ToString::to_string)),
    ];
    output.show(&trial, facts(lines))?;
    Ok(Exit::from_check(trial.outcome != FiringOutcome::Failed))
}
