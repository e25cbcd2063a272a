//! `clew tenant`: what the operator does with tenants.

use std::{collections::BTreeMap, process::ExitCode};

use anyhow::{Result, ensure};
use clew_rest::Client;
use reqwest::Method;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::remote::{Destination, Exit, Output, Remote, cell};

const TENANT_HEADINGS: [&str; 4] = ["SLUG", "STATE", "CREATED", "ID"];

#[derive(Debug, clap::Args)]
#[command(after_help = "TENANT is a slug or an id. The token is the operator's: \
    --token-file, else $CLEW_OPERATOR_TOKEN, else that of a local `clew up`.")]
pub(crate) struct Command {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    remote: Remote,
}

#[derive(Debug, clap::Subcommand)]
enum Action {
    /// Create a tenant, and print its owner's first token and invitation
    Create {
        slug: String,
        #[arg(long, value_name = "EMAIL")]
        owner: String,
    },
    /// List all tenants
    List,
    /// Stop a tenant's calls and deliveries
    Suspend { tenant: String },
    /// End a suspension
    Resume { tenant: String },
    /// Show a tenant's quotas, or change some
    Quotas {
        tenant: String,
        /// NAME=NUMBER, or NAME=default to go back to the installation's
        #[arg(value_parser = change)]
        changes: Vec<(String, Option<u64>)>,
    },
    /// Show a tenant's runs, steps and stored bytes by day
    Usage {
        tenant: String,
        /// The first day, such as 2026-12-01 [default: 30 days in all]
        #[arg(long, value_name = "DAY")]
        from: Option<String>,
        /// The last day [default: today, in UTC]
        #[arg(long, value_name = "DAY")]
        to: Option<String>,
    },
    /// List a tenant's people and service accounts
    Members { tenant: String },
    /// Print a link that sets a person's password, as for an owner who is locked out
    ResetLink {
        tenant: String,
        /// An id or a handle, as `members` lists them
        member: String,
    },
    /// Invite a person, as when a tenant's owners have left, and print the link
    Invite {
        tenant: String,
        email: String,
        #[arg(long, default_value = "member", value_parser = ["owner", "admin", "member", "auditor"])]
        role: String,
    },
    /// Show whether a tenant requires single sign-on, or change that
    Sso {
        tenant: String,
        /// Require it, once an owner has tested the provider and a recovery key
        #[arg(long)]
        require: bool,
        /// Let passwords work again, as when its owners are locked out
        #[arg(long, conflicts_with = "require")]
        allow_passwords: bool,
    },
    /// Show the last call and the last error of a tenant's SCIM provisioning
    Provisioning { tenant: String },
    /// Save all of a tenant's data but its secrets, as JSON Lines
    Export {
        tenant: String,
        #[command(flatten)]
        to: Destination,
    },
    /// Erase a suspended tenant, with its audit history
    Erase {
        tenant: String,
        /// Confirm it: there is no way back
        #[arg(long)]
        yes: bool,
    },
    /// List the tenants that were erased
    Erasures,
}

pub(crate) fn run(Command { action, remote }: &Command) -> ExitCode {
    remote.run(async {
        let (client, output) = (&remote.operator()?, remote.output());
        match action {
            Action::Create { slug, owner } => create(client, slug, owner, output).await?,
            Action::List => {
                let tenants = client.items(|| client.get(&["tenants"]), usize::MAX).await?;
                let row = |it: &Value| ["slug", "state", "createdAt", "id"].map(|f| cell(it, f));
                output.table(&tenants, TENANT_HEADINGS, row)?;
            }
            Action::Suspend { tenant } => {
                change_state(client, Method::POST, &["tenants", tenant, "suspend"], output).await?;
            }
            Action::Resume { tenant } => {
                change_state(client, Method::POST, &["tenants", tenant, "resume"], output).await?;
            }
            Action::Quotas { tenant, changes } => quotas(client, tenant, changes, output).await?,
            Action::Usage { tenant, from, to } => {
                let request = client.get(&["tenants", tenant, "usage"]);
                let Usage { days, storage } =
                    client.json(request.query(&[("from", from), ("to", to)])).await?;
                let row = |it: &Value| ["day", "runs", "steps", "storedBytes"].map(|f| cell(it, f));
                output.table(&days, ["DAY", "RUNS", "STEPS", "STORED BYTES"], row)?;
                if !output.is_json {
                    output.show(&storage, against_quota(&storage))?;
                }
            }
            Action::Members { tenant } => {
                let list = || client.get(&["tenants", tenant, "members"]);
                let row = |it: &Value| ["handle", "email", "role", "status"].map(|f| cell(it, f));
                let members = client.items(list, usize::MAX).await?;
                output.table(&members, ["HANDLE", "EMAIL", "ROLE", "STATUS"], row)?;
            }
            Action::ResetLink { tenant, member } => {
                let path = ["tenants", tenant, "members", member, "reset-link"];
                let made: Value = client.json(client.request(Method::POST, &path)).await?;
                let link = cell(&made, "resetUrl");
                output.show(&made, format!("It works once, within a day:\n{link}"))?;
            }
            Action::Invite { tenant, email, role } => {
                let request = client.request(Method::POST, &["tenants", tenant, "invitations"]);
                let made: Value =
                    client.json(request.json(&json!({"email": email, "role": role}))).await?;
                let link = cell(&made, "inviteUrl");
                output.show(&made, format!("It works once, for 7 days:\n{link}"))?;
            }
            Action::Sso { tenant, require, allow_passwords } => {
                let wish = (*require || *allow_passwords).then_some(*require);
                sso(client, tenant, wish, output).await?;
            }
            Action::Provisioning { tenant } => {
                let status: Value =
                    client.json(client.get(&["tenants", tenant, "provisioning"])).await?;
                let fields = ["lastCallAt", "lastCall", "lastErrorAt", "lastError"];
                let [called, call, failed, error] = fields.map(|field| cell(&status, field));
                output.show(
                    &status,
                    format!("Last call   {called} {call}\nLast error  {failed} {error}"),
                )?;
            }
            Action::Export { tenant, to } => {
                to.save(client, client.get(&["tenants", tenant, "export"])).await?;
            }
            Action::Erase { tenant, yes } => {
                ensure!(yes, "this erases all of '{tenant}' for good; pass --yes if you mean it");
                change_state(client, Method::DELETE, &["tenants", tenant], output).await?;
            }
            Action::Erasures => {
                let erasures = client.items(|| client.get(&["erasures"]), usize::MAX).await?;
                let fields = ["slug", "requestedAt", "finishedAt", "address", "id"];
                let row = |it: &Value| fields.map(|field| cell(it, field));
                output.table(&erasures, ["SLUG", "REQUESTED", "FINISHED", "FROM", "ID"], row)?;
            }
        }
        Ok(Exit::Success)
    })
}

#[derive(Deserialize)]
struct Usage {
    days: Vec<Value>,
    #[serde(default)]
    storage: Value,
}

fn against_quota(storage: &Value) -> String {
    match ["storedBytes", "limitBytes"].map(|field| cell(storage, field)) {
        [stored, limit] if limit == "0" => format!("It stores {stored} bytes now, with no limit."),
        [stored, limit] => format!("It stores {stored} bytes now, of its quota of {limit}."),
    }
}

#[derive(Deserialize)]
struct Quotas {
    quotas: BTreeMap<String, u64>,
    changed: Vec<String>,
}

async fn create(client: &Client, slug: &str, owner: &str, output: Output) -> Result<()> {
    let new = json!({"slug": slug, "owner": {"email": owner}});
    let created: Value = client.json(client.request(Method::POST, &["tenants"]).json(&new)).await?;
    let [id, token, link] = ["id", "token", "inviteUrl"].map(|field| cell(&created, field));
    let text = format!(
        "Created {slug} ({id}). These are its owner's, and are not shown again.\n\
         Token       {token}\n\
         Invitation  {link}"
    );
    Ok(output.show(&created, text)?)
}

async fn change_state(
    client: &Client,
    method: Method,
    path: &[&str],
    output: Output,
) -> Result<()> {
    let tenant: Value = client.json(client.request(method, path)).await?;
    let text = match (cell(&tenant, "slug"), cell(&tenant, "state")) {
        (slug, state) if state == "erasing" => {
            format!("{slug} is being erased. `clew tenant erasures` shows when that has finished.")
        }
        (slug, state) => format!("{slug} is {state}."),
    };
    Ok(output.show(&tenant, text)?)
}

async fn sso(client: &Client, tenant: &str, wish: Option<bool>, output: Output) -> Result<()> {
    let path = ["tenants", tenant, "sso", "requirement"];
    let request = match wish {
        None => client.get(&path),
        Some(required) => client.request(Method::PUT, &path).json(&json!({"required": required})),
    };
    let requirement: Value = client.json(request).await?;
    let text = match cell(&requirement, "state").as_str() {
        "on" => format!("{tenant} requires single sign-on."),
        "pending" => format!(
            "{tenant} takes passwords until an owner has signed in through the provider, and with \
             a recovery key."
        ),
        _ => format!("{tenant} takes passwords beside single sign-on."),
    };
    Ok(output.show(&requirement, text)?)
}

async fn quotas(
    client: &Client,
    tenant: &str,
    changes: &[(String, Option<u64>)],
    output: Output,
) -> Result<()> {
    let path = ["tenants", tenant, "quotas"];
    let request = match changes {
        [] => client.get(&path),
        _ => client.request(Method::PATCH, &path).json(&BTreeMap::from_iter(changes.to_vec())),
    };
    let answer: Value = client.json(request).await?;
    let Quotas { quotas, changed } = Quotas::deserialize(&answer)?;
    let line = |(name, value): (String, u64)| {
        let mark = if changed.contains(&name) { "  (set for this tenant)" } else { "" };
        format!("{name:26}{value}{mark}\n")
    };
    Ok(output.show(&answer, quotas.into_iter().map(line).collect::<String>())?)
}

fn change(text: &str) -> Result<(String, Option<u64>), &'static str> {
    let misfit = "write it as liveRuns=500 or liveRuns=default";
    match text.split_once('=').ok_or(misfit)? {
        (name, "default") => Ok((name.into(), None)),
        (name, number) => Ok((name.into(), Some(number.parse().map_err(|_| misfit)?))),
    }
}
