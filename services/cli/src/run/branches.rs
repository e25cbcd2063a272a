//! `clew run branches` and `clew run rerun`

use anyhow::Result;
use clew_protocol::{Branch, RerunReport, RerunRequest, excerpt};
use clew_rest::Client;
use reqwest::Method;

use crate::remote::{Output, output::word};

const STATUSES: [&str; 5] = ["pending", "running", "completed", "failed", "stopped"];
const ITEM_CHARS: usize = 40;

#[derive(Debug, clap::Args)]
pub(crate) struct Which {
    run: String,
    /// The parallel node. By default, the one that the run came to last
    #[arg(long)]
    node: Option<String>,
    #[arg(long, value_parser = STATUSES)]
    status: Option<String>,
}

pub(super) async fn list(client: &Client, which: &Which, output: Output) -> Result<()> {
    let query = [("nodeId", &which.node), ("status", &which.status)];
    let request = || client.get(&["runs", &which.run, "branches"]).query(&query);
    let branches: Vec<Branch> = client.items(request, usize::MAX).await?;
    let row = |branch: &Branch| {
        let item = branch.item.as_ref().map(|it| it.as_str().map_or(it.to_string(), Into::into));
        [
            branch.index.to_string(),
            excerpt(&branch.name.clone().or(item).unwrap_or_default(), ITEM_CHARS).into(),
            branch.display_status.map_or(branch.status.to_string(), word),
            branch.execution_id.map(|id| id.to_string()).unwrap_or_default(),
            branch.holder.clone().unwrap_or_default(),
            branch.spent.map(|spent| spent.to_string()).unwrap_or_default(),
            branch.error.clone().unwrap_or_default(),
        ]
    };
    let headings = ["INDEX", "BRANCH", "STATUS", "RUN", "HOLDER", "SPENT", "REASON"];
    Ok(output.table(&branches, headings, row)?)
}

pub(super) async fn rerun(
    client: &Client,
    run: &str,
    indexes: &[i32],
    output: Output,
) -> Result<()> {
    let asked =
        RerunRequest { indexes: (!indexes.is_empty()).then(|| indexes.into()), visit: None };
    let request = client.request(Method::POST, &["runs", run, "branches", "rerun"]).json(&asked);
    let report: RerunReport = client.json(request).await?;
    let text = match run.parse() == Ok(report.execution_id) {
        true => "They run again.".into(),
        false => format!("The run had ended. They run again in its fork, {}.", report.execution_id),
    };
    Ok(output.show(&report, text)?)
}
