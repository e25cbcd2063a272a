//! A run's claims, its agents' output, and letting it go on when it is parked.

use anyhow::Result;
use clew_protocol::{Hosting, PastClaim, SpendLimit, TimeLimit, Unpark, Usd};
use clew_rest::Client;
use reqwest::Method;
use serde_json::json;

use crate::remote::{Output, output::facts};

#[derive(Debug, clap::Args)]
pub(crate) struct Resume {
    run: String,
    /// A new limit of tokens
    #[arg(long, value_name = "N")]
    max_tokens: Option<i64>,
    /// A new limit of dollars
    #[arg(long, value_name = "USD")]
    max_usd: Option<Usd>,
    /// A new limit of time since the start, such as 2h
    #[arg(long, value_name = "DURATION")]
    max_duration: Option<TimeLimit>,
    /// Remove each limit that is not named
    #[arg(long)]
    reset: bool,
}

async fn hosting(client: &Client, run: &str) -> Result<Hosting> {
    client.json(client.get(&["runs", run, "claims"])).await
}

pub(super) async fn claims(client: &Client, run: &str, output: Output) -> Result<()> {
    show(&hosting(client, run).await?, output)
}

pub(super) async fn resume(client: &Client, wanted: &Resume, output: Output) -> Result<()> {
    let Resume { max_tokens: tokens, max_usd: usd, max_duration: duration, reset, .. } = *wanted;
    let spend_limit = Some(SpendLimit { tokens, usd, duration });
    let request = client.request(Method::POST, &["runs", &wanted.run, "resume"]);
    show(&client.json(request.json(&Unpark { spend_limit, reset })).await?, output)
}

/// Of each claim, the oldest first.
pub(super) async fn print_output(client: &Client, run: &str, output: Output) -> Result<()> {
    for claim in hosting(client, run).await?.claims.iter().rev().filter(|claim| claim.has_output) {
        let id = claim.claim_id.to_string();
        let printed: clew_protocol::Output =
            client.json(client.get(&["runs", run, "claims", &id, "output"])).await?;
        let gap = if printed.is_cut { "…\n" } else { "" };
        let text = format!("== {} ==\n{gap}{}", describe(claim), printed.text);
        output
            .show(&json!({"claimId": id, "text": printed.text, "isCut": printed.is_cut}), text)?;
    }
    Ok(())
}

fn show(hosting: &Hosting, output: Output) -> Result<()> {
    let lines = [
        ("Pool", hosting.pool.map(String::from)),
        ("Offered", hosting.offered_at.map(|at| at.to_string())),
        ("Held up", hosting.obstacle.clone()),
        ("Parked", hosting.parked.clone()),
        ("Spent", Some(hosting.spent.to_string())),
        ("Limit", Some(hosting.spend_limit.to_string())),
    ];
    let claims = hosting.claims.iter().rev().map(|claim| ("Claim", Some(describe(claim))));
    Ok(output.show(hosting, facts(lines.into_iter().chain(claims)))?)
}

fn describe(claim: &PastClaim) -> String {
    let PastClaim { claimed_at, member, runner, node_id, ending, .. } = claim;
    let ending = ending.map_or_else(|| "holds it".into(), |ending| ending.to_string());
    format!("{claimed_at} {member} on {runner}, from {node_id}: {ending}")
}
