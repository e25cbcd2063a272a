//! `clew usage`: what agents have spent.

use std::process::ExitCode;

use clew_protocol::SpendGroup;

use crate::remote::{Exit, Remote};

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    #[arg(long, default_value = "day", value_parser = ["day", "workflow", "pool", "member", "model"])]
    group_by: String,
    /// The first day, such as 2026-12-01 [default: the 30th before the last]
    #[arg(long, value_name = "DAY")]
    from: Option<String>,
    /// The last day [default: today, in UTC]
    #[arg(long, value_name = "DAY")]
    to: Option<String>,
    #[command(flatten)]
    remote: Remote,
}

pub(crate) fn run(Args { group_by, from, to, remote }: Args) -> ExitCode {
    remote.run(async {
        let (client, heading) = (remote.member().await?, group_by.to_uppercase());
        let query = [("groupBy", Some(group_by)), ("from", from), ("to", to)];
        let groups: Vec<SpendGroup> = client.all(client.get(&["usage"]).query(&query)).await?;
        let row = |SpendGroup { key, spend }: &SpendGroup| {
            [
                key.clone().unwrap_or_else(|| "(none)".into()),
                spend.calls.to_string(),
                spend.input_tokens.to_string(),
                spend.output_tokens.to_string(),
                spend.cost(),
            ]
        };
        remote.output().table(&groups, [&heading, "CALLS", "INPUT", "OUTPUT", "COST"], row)?;
        Ok(Exit::Success)
    })
}
