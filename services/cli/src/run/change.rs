//! `clew run migrate`, `fork` and `signal`.

use anyhow::{Result, anyhow};
use clew_gates::{ForkReport, MigrationReport, MigrationRequest};
use clew_protocol::{ExecutionId, Intervened, InterventionOutcome, Mapping};
use clew_rest::Client;
use reqwest::Method;
use serde_json::json;

use crate::remote::{Exit, Output};

#[derive(Debug, clap::Args)]
pub(crate) struct Migrate {
    workflow: String,
    /// The revision to move to [default: the current one]
    #[arg(long, value_name = "REVISION")]
    to: Option<i32>,
    /// A node that has another id there
    #[arg(long = "node", value_name = "OLD=NEW", value_parser = rename)]
    nodes: Vec<(String, String)>,
    /// A variable that has another name there
    #[arg(long = "variable", value_name = "OLD=NEW", value_parser = rename)]
    variables: Vec<(String, String)>,
    /// Only this run [default: all of yours that are live]
    #[arg(long = "run", value_name = "RUN")]
    runs: Vec<ExecutionId>,
    /// Other people's runs too, as an administrator
    #[arg(long)]
    everybody: bool,
    /// Say for each run whether it can move, and move none
    #[arg(long)]
    dry_run: bool,
}

fn rename(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(old, new)| (old.into(), new.into())).ok_or("write it as OLD=NEW")
}

/// It fails if any run stays behind.
pub(super) async fn migrate(client: &Client, wanted: &Migrate, output: Output) -> Result<Exit> {
    let [nodes, variables] =
        [&wanted.nodes, &wanted.variables].map(|it| it.iter().cloned().collect());
    let mut request = MigrationRequest {
        revision: wanted.to,
        mapping: Mapping { nodes, variables },
        runs: wanted.runs.clone(),
        everybody: wanted.everybody,
        dry_run: wanted.dry_run,
        after: None,
    };
    let (mut runs, mut urls) = (Vec::new(), Vec::new());
    loop {
        let call = client.request(Method::POST, &["workflows", &wanted.workflow, "migrations"]);
        let page: MigrationReport = client.json(call.json(&request)).await?;
        runs.extend(page.runs);
        urls.extend(page.confirmation_url);
        // A save in the middle must not send the later runs elsewhere.
        (request.revision, request.after) = (Some(page.revision), page.next);
        if page.next.is_none() {
            break;
        }
    }
    let passed_over =
        wanted.runs.iter().filter(|id| runs.iter().all(|run| run.execution_id != **id));
    let passed_over: Vec<_> = passed_over.copied().map(not_a_candidate).collect();
    runs.extend(passed_over);

    let mut lines: Vec<_> =
        runs.iter().map(line).chain(urls.iter().map(|url| confirm_at(url))).collect();
    lines.extend(runs.is_empty().then(|| "No live run is on another version.".into()));
    let all = json!({"revision": request.revision, "runs": runs, "confirmationUrls": urls});
    output.show(&all, lines.join("\n"))?;
    let moves = |run: &Intervened| {
        matches!(run.outcome, InterventionOutcome::Moved | InterventionOutcome::CanMove)
    };
    Ok(Exit::from_check(runs.iter().all(moves)))
}

fn not_a_candidate(run: ExecutionId) -> Intervened {
    let reasons =
        vec!["It is no live run that you may move, on another version of this workflow.".into()];
    Intervened { reasons, ..Intervened::new(run, InterventionOutcome::Refused) }
}

pub(super) async fn fork(client: &Client, run: &str, step: i64, output: Output) -> Result<Exit> {
    let call = client.request(Method::POST, &["runs", run, "forks"]).json(&json!({"step": step}));
    let report: ForkReport = client.json(call).await?;
    let advice = report.confirmation_url.as_deref().map(confirm_at).unwrap_or_default();
    output.show(&report, format!("{}\n{advice}", line(&report.fork)))?;
    Ok(Exit::from_check(report.confirmation_url.is_none()))
}

pub(super) async fn signal(
    client: &Client,
    run: &str,
    name: &str,
    payload: &str,
    output: Output,
) -> Result<()> {
    let payload = clew_document::parse_exact(payload).map_err(|why| anyhow!("--payload: {why}"))?;
    let call = client.request(Method::POST, &["runs", run, "signals", name]);
    let sent: Intervened = client.json(call.json(&json!({"payload": payload}))).await?;
    Ok(output.show(&sent, line(&sent))?)
}

fn line(Intervened { execution_id, outcome, reasons }: &Intervened) -> String {
    let word = match outcome {
        InterventionOutcome::Moved => "moved",
        InterventionOutcome::Forked => "is the new run",
        InterventionOutcome::Kept => "keeps it for its wait",
        InterventionOutcome::CanMove => "can move",
        InterventionOutcome::NeedsConfirmation => "needs a person's confirmation",
        InterventionOutcome::Refused => "cannot move",
    };
    format!("{execution_id} {word}. {}", reasons.join(" ")).trim_end().into()
}

fn confirm_at(url: &str) -> String {
    format!("An administrator can confirm at {url}")
}
