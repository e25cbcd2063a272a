//! `clew pool`: the queues that hosted agents take their work from.

use std::process::ExitCode;

use anyhow::Result;
use clew_protocol::{DailyLimit, Pool, PoolName, PoolSettings, ShownSettings, Usd};
use clew_rest::Client;
use reqwest::Method;
use serde_json::json;

use crate::remote::{Exit, Output, Remote, output::facts};

#[derive(Debug, clap::Args)]
pub(crate) struct Command {
    #[command(subcommand)]
    action: Action,
    /// Act as the operator, in this tenant. That of a local `clew up` is `default`
    #[arg(long, global = true)]
    tenant: Option<String>,
    #[command(flatten)]
    remote: Remote,
}

#[derive(Debug, clap::Subcommand)]
enum Action {
    /// List the pools, with their depth, runners and spend
    List,
    /// Show one pool
    Show { name: PoolName },
    /// Make a pool, or change the settings that are named. It needs the `admin` scope
    Set(Box<Change>),
    /// Delete a pool that has no live runs
    Delete { name: PoolName },
}

#[derive(Debug, clap::Args)]
struct Change {
    name: PoolName,
    /// Who may take its steps, in place of those who may now
    #[arg(long = "member", value_name = "HANDLE", value_delimiter = ',')]
    members: Option<Vec<String>>,
    /// Who may send it work [default: every member]
    #[arg(long = "starter", value_name = "HANDLE", value_delimiter = ',')]
    starters: Option<Vec<String>>,
    /// Who hears when a service account's run needs a person [default: the administrators]
    #[arg(long = "watcher", value_name = "HANDLE", value_delimiter = ',')]
    watchers: Option<Vec<String>>,
    /// How long a claim lasts without a heartbeat [default: 60]
    #[arg(long, value_name = "N")]
    lease_seconds: Option<i32>,
    /// Park a run after this many claims in a row with no accepted answer [default: 3]
    #[arg(long, value_name = "N")]
    max_lapses: Option<i32>,
    /// The most claims at once
    #[arg(long, value_name = "N")]
    max_active: Option<i32>,
    /// Offer nothing more in a day that has used this many tokens
    #[arg(long, value_name = "N")]
    tokens_per_day: Option<i64>,
    /// Offer nothing more in a day that has cost this many dollars
    #[arg(long, value_name = "USD")]
    usd_per_day: Option<Usd>,
    /// Put back the default of each setting that is not named
    #[arg(long, requires = "members")]
    reset: bool,
}

/// The pools of one tenant, as one of its members or the operator reaches them.
struct Pools {
    client: Client,
    tenant: Option<String>,
}

pub(crate) fn run(Command { action, tenant, remote }: Command) -> ExitCode {
    remote.run(async {
        let client = if tenant.is_some() { remote.operator()? } else { remote.member().await? };
        let (pools, output) = (Pools { client, tenant }, remote.output());
        match action {
            Action::List => list(&pools.all().await?, output)?,
            Action::Show { name } => show(&pools.one(name).await?, output)?,
            Action::Set(change) => show(&pools.set(*change).await?, output)?,
            Action::Delete { name } => {
                pools.client.send(pools.request(Method::DELETE, Some(name))).await?;
                output.show(&json!({"name": name, "deleted": true}), "Deleted.")?;
            }
        }
        Ok(Exit::Success)
    })
}

impl Pools {
    fn request(&self, method: Method, name: Option<PoolName>) -> reqwest::RequestBuilder {
        let tenant = self.tenant.iter().flat_map(|tenant| ["tenants", tenant]);
        let path: Vec<_> = tenant.chain(["pools"]).chain(name.as_deref()).collect();
        self.client.request(method, &path)
    }

    async fn all(&self) -> Result<Vec<Pool>> {
        self.client.all(self.request(Method::GET, None)).await
    }

    async fn one(&self, name: PoolName) -> Result<Pool> {
        self.client.json(self.request(Method::GET, Some(name))).await
    }

    async fn set(&self, change: Change) -> Result<Pool> {
        let present = self.all().await?.into_iter().find(|pool| pool.name == change.name);
        let old: PoolSettings =
            present.filter(|_| !change.reset).map(|pool| pool.settings.into()).unwrap_or_default();
        let limit = old.spend_limit.unwrap_or_default();
        let settings = PoolSettings {
            members: change.members.unwrap_or(old.members),
            starters: change.starters.or(old.starters),
            watchers: change.watchers.unwrap_or(old.watchers),
            lease_seconds: change.lease_seconds.or(old.lease_seconds),
            max_lapses: change.max_lapses.or(old.max_lapses),
            max_active: change.max_active.or(old.max_active),
            spend_limit: Some(DailyLimit {
                tokens_per_day: change.tokens_per_day.or(limit.tokens_per_day),
                usd_per_day: change.usd_per_day.or(limit.usd_per_day),
            }),
        };
        self.client.json(self.request(Method::PUT, Some(change.name)).json(&settings)).await
    }
}

fn list(pools: &[Pool], output: Output) -> Result<()> {
    let headings = ["NAME", "WAITING", "OLDEST", "ACTIVE", "RUNNERS", "TOKENS TODAY", "COST TODAY"];
    let row = |pool: &Pool| {
        [
            pool.name.to_string(),
            pool.waiting.to_string(),
            format!("{}s", pool.oldest_waiting_seconds),
            pool.active.to_string(),
            pool.runners.to_string(),
            pool.spent_today.tokens().to_string(),
            pool.spent_today.cost(),
        ]
    };
    Ok(output.table(pools, headings, row)?)
}

fn show(pool: &Pool, output: Output) -> Result<()> {
    let ShownSettings { members, starters, watchers, spend_limit: limit, .. } = &pool.settings;
    let lines = [
        ("Pool", Some(pool.name.to_string())),
        ("Members", Some(members.join(", "))),
        ("Starters", starters.as_ref().map(|starters| starters.join(", "))),
        ("Watchers", Some(watchers.join(", ")).filter(|all| !all.is_empty())),
        ("Lease", Some(format!("{}s", pool.settings.lease_seconds))),
        ("Max lapses", Some(pool.settings.max_lapses.to_string())),
        ("Max active", pool.settings.max_active.map(|most| most.to_string())),
        ("Tokens/day", limit.tokens_per_day.map(|most| most.to_string())),
        ("Cost/day", limit.usd_per_day.map(|most| format!("${most}"))),
        ("Waiting", Some(pool.waiting.to_string())),
        ("Active", Some(pool.active.to_string())),
        ("Runners", Some(pool.runners.to_string())),
        ("Today", Some(pool.spent_today.to_string())),
        ("Held up", pool.is_at_spend_limit.then(|| "It is at today's spend limit.".into())),
    ];
    Ok(output.show(pool, facts(lines))?)
}
