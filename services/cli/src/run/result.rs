//! `clew run result` and `verify`.

use std::time::Duration;

use anyhow::{Result, ensure};
use clew_protocol::{Ended, PassedGate, RunResult, Verification, Verify};
use clew_rest::Client;
use reqwest::{Method, StatusCode};
use serde::Deserialize;
use serde_json::{Map, Value, json};
use tokio::time::sleep;

use crate::remote::{
    Exit, Output, Remote,
    output::{cell, facts},
};

const WAIT_SECONDS: u32 = 50;
const RETRY_PAUSE: Duration = Duration::from_secs(1);
/// Enough to outlast a server's restart.
const MAX_FAILED_CALLS: u32 = 60;

#[derive(Debug, clap::Args)]
pub(crate) struct Question {
    run: String,
    /// Its id, handle/slug, or a slug, which means the oldest workflow that has it
    #[arg(long)]
    workflow: String,
    /// The gate's id or, for one in a subgraph, CALLING-NODE/ID
    #[arg(long, value_name = "NODE")]
    gate: String,
    /// A value that the gate must have read. May be repeated
    #[arg(long = "var", value_name = "NAME=VALUE", value_parser = assignment)]
    variables: Vec<(String, String)>,
}

pub(super) fn assignment(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').ok_or("write it as NAME=VALUE")?;
    Ok((name.into(), value.into()))
}

pub(super) async fn print(remote: &Remote, run: &str, waits: bool) -> Result<Exit> {
    let mut answer = ask(remote, run, 0).await?;
    let mut failures = 0;
    while waits && answer.0 == StatusCode::ACCEPTED {
        match ask(remote, run, WAIT_SECONDS).await {
            Ok(next) => (answer, failures) = (next, 0),
            Err(error) if Exit::of(&error) == Exit::Unavailable && failures < MAX_FAILED_CALLS => {
                failures += 1;
                sleep(RETRY_PAUSE).await;
            }
            Err(error) => return Err(error),
        }
    }
    let (status, body) = answer;
    if status == StatusCode::ACCEPTED {
        let text = format!("The run has not ended: it is {}.", cell(&body, "displayStatus"));
        remote.output().show(&body, text)?;
        return Ok(Exit::Failure);
    }
    let result = RunResult::deserialize(&body)?;
    let mut lines = vec![
        ("Run", Some(result.execution_id.to_string())),
        ("Workflow", Some(format!("{}, revision {}", result.workflow_id, result.revision))),
        ("Status", Some(cell(&body, "status"))),
        ("Reason", result.stop_reason),
        ("End", result.end_node_id),
    ];
    lines.extend(result.gates.iter().map(|gate| ("Gate", Some(describe(gate)))));
    lines.push(("Output", (!result.output.is_null()).then(|| format!("{:#}", result.output))));
    remote.output().show(&body, facts(lines))?;
    Ok(Exit::from_check(result.status == Ended::Completed))
}

/// The client is made anew, since a login's token may have to be renewed.
async fn ask(remote: &Remote, run: &str, seconds: u32) -> Result<(StatusCode, Value)> {
    let client = remote.member().await?;
    let request = client.get(&["runs", run, "result"]).query(&[("waitSeconds", seconds)]);
    let response = client.send(request).await?;
    Ok((response.status(), serde_json::from_slice(&response.bytes().await?)?))
}

pub(super) async fn verify(client: &Client, question: &Question, output: Output) -> Result<Exit> {
    let mut variables = Map::new();
    for (name, value) in &question.variables {
        let is_new = variables.insert(name.clone(), value.as_str().into()).is_none();
        ensure!(is_new, "--var {name} is given twice; give each name once");
    }
    let (workflow_id, gate) = (question.workflow.clone(), question.gate.clone());
    let call = client.request(Method::POST, &["runs", &question.run, "verifications"]);
    let answer: Verification =
        client.json(call.json(&Verify { workflow_id, gate, variables })).await?;
    let text = match &answer.gate {
        Some(gate) => format!("Verified: {}.", describe(gate)),
        None => format!("NOT verified. {}", answer.reason.as_deref().unwrap_or_default()),
    };
    output.show(&answer, text)?;
    Ok(Exit::from_check(answer.verified))
}

fn describe(PassedGate { path, basis, by, .. }: &PassedGate) -> String {
    format!("{path}, {} by {}", json!(basis).as_str().unwrap_or_default(), by.join(", "))
}
