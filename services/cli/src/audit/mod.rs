//! `clew audit`: reading, exporting and verifying an audit history.

mod history;
mod verify;

use std::process::ExitCode;

use anyhow::Result;
use serde::Serialize;
use serde_json::Value;

use self::history::History;
use crate::remote::{Destination, Exit, Remote, cell};

#[derive(Debug, clap::Args)]
pub(crate) struct Command {
    #[command(subcommand)]
    action: Action,
    /// Act as the operator, on this tenant [default: the tenant of your own token]
    #[arg(long, global = true, value_name = "SLUG")]
    tenant: Option<String>,
    #[command(flatten)]
    remote: Remote,
}

#[derive(Debug, clap::Subcommand)]
enum Action {
    /// List records, newest first
    List {
        #[command(flatten)]
        filter: Filter,
        /// The most records to list
        #[arg(long, default_value_t = 50)]
        limit: usize,
    },
    /// Save records, oldest first. As JSON Lines and with no filter, they can be verified
    Export {
        #[command(flatten)]
        filter: Filter,
        #[arg(long, value_parser = ["jsonl", "csv"], default_value = "jsonl")]
        format: String,
        #[command(flatten)]
        to: Destination,
    },
    /// Save the newest seal, by which `verify` can later tell that nothing was cut off
    Checkpoint(Destination),
    /// Check that no sealed record was changed, removed or inserted
    Verify(verify::Args),
}

#[derive(Debug, Serialize, clap::Args)]
struct Filter {
    /// A kind such as token:create, or a whole group such as token
    #[arg(long)]
    kind: Option<String>,
    /// ok, refused, or the code of a refusal
    #[arg(long)]
    outcome: Option<String>,
    /// A member's id or handle
    #[arg(long)]
    user: Option<String>,
    /// The id of a token, a grant or a sign-in
    #[arg(long, value_name = "ID")]
    credential: Option<String>,
    /// The id of the run, workflow or other thing that was acted on
    #[arg(long, value_name = "ID")]
    subject: Option<String>,
    /// From this time on, such as 2026-12-01 or 2026-12-01T09:30:00Z
    #[arg(long, value_name = "TIME")]
    since: Option<String>,
    /// Before this time
    #[arg(long, value_name = "TIME")]
    until: Option<String>,
}

impl Command {
    async fn history(&self) -> Result<History<'_>> {
        let client = match self.tenant {
            Some(_) => self.remote.operator()?,
            None => self.remote.member().await?,
        };
        Ok(History { client, tenant: self.tenant.as_deref() })
    }
}

pub(crate) fn run(command: &Command) -> ExitCode {
    command.remote.run(async {
        match &command.action {
            Action::List { filter, limit } => {
                let history = command.history().await?;
                let records =
                    history.client.items(|| history.get(&[]).query(filter), *limit).await?;
                let headings = ["TIME", "KIND", "OUTCOME", "WHO", "FROM", "SUBJECT", "DETAIL"];
                command.remote.output().table(&records, headings, row)?;
            }
            Action::Export { filter, format, to } => {
                let history = command.history().await?;
                let request = history.get(&["export"]).query(filter).query(&[("format", format)]);
                to.save(&history.client, request).await?;
            }
            Action::Checkpoint(to) => {
                let history = command.history().await?;
                to.save(&history.client, history.get(&["checkpoint"])).await?;
            }
            Action::Verify(args) => {
                return verify::run(command.history(), command.remote.output(), args).await;
            }
        }
        Ok(Exit::Success)
    })
}

fn row(record: &Value) -> [String; 7] {
    let is_known = |field: &&str| !cell(record, field).is_empty();
    let who = ["userHandle", "userId"].into_iter().find(is_known).unwrap_or("actor");
    ["at", "kind", "outcome", who, "address", "subjectId", "detail"]
        .map(|field| cell(record, field))
}
