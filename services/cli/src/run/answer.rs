//! `clew run step` and `clew run answer`: all that a script needs to be an agent.

use std::io;

use anyhow::{Context, Result, anyhow, ensure};
use clew_protocol::{AttemptId, EntryOutcome, ExecutionId, Presented};
use clew_rest::{Client, backoff};
use reqwest::Method;
use serde::Serialize;
use serde_json::value::RawValue;

use crate::remote::{Exit, Output};

/// About half a minute, which outlasts a restart of the server.
const MAX_TRIES: u32 = 7;

#[derive(Debug, clap::Args)]
pub(crate) struct Which {
    #[arg(long, env = "CLEW_RUN")]
    run: ExecutionId,
}

#[derive(Debug, clap::Args)]
pub(crate) struct Answer {
    /// The step's input, or - to read it from standard input
    #[arg(value_name = "JSON", default_value = "{}")]
    input: String,
    #[command(flatten)]
    which: Which,
    /// The attempt that the step was presented under
    #[arg(long, env = "CLEW_ATTEMPT")]
    attempt: AttemptId,
}

/// The input goes as it was written, so that no number is rounded on the way.
#[derive(Serialize)]
struct Submission<'a> {
    input: &'a RawValue,
}

pub(super) async fn show(client: &Client, Which { run }: &Which, output: Output) -> Result<()> {
    let ask = || client.json(client.get(&["runs", &run.to_string(), "step"]));
    let presented: Presented = backoff::repeat(MAX_TRIES, ask).await?;
    Ok(output.show(&presented, &presented.text)?)
}

pub(super) async fn send(client: &Client, answer: &Answer, output: Output) -> Result<Exit> {
    let text = match answer.input.as_str() {
        "-" => io::read_to_string(io::stdin()).context("cannot read the answer")?,
        text => text.into(),
    };
    ensure!(!text.trim().is_empty(), "the answer is empty; for a step that takes none, send {{}}");
    let input = serde_json::from_str(&text).map_err(|why| {
        anyhow!(r#"the answer is not JSON ({why}); write it as '{{"name": "value"}}'"#)
    })?;
    let (run, attempt) = (answer.which.run.to_string(), answer.attempt.to_string());
    let put = || {
        let request = client.request(Method::PUT, &["runs", &run, "attempts", &attempt]);
        client.json(request.json(&Submission { input }))
    };
    let presented: Presented = backoff::repeat(MAX_TRIES, put).await?;
    output.show(&presented, &presented.text)?;
    Ok(Exit::from_check(presented.step.is_none_or(|it| it.outcome != EntryOutcome::Refused)))
}
