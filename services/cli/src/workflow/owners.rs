//! `clew workflow list`, `transfer` and `maintainers`

use anyhow::Result;
use reqwest::Method;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::remote::{Remote, cell};

#[derive(Debug, clap::Args)]
pub(crate) struct List {
    /// Only those whose slug, name or description has this text
    #[arg(long)]
    search: Option<String>,
    /// Other people's private ones too, as an administrator or an auditor
    #[arg(long)]
    everybody: bool,
}

#[derive(Debug, clap::Args)]
pub(crate) struct Transfer {
    /// Its slug, handle/slug or id
    workflow: String,
    /// The new owner's handle or id
    member: String,
}

#[derive(Debug, clap::Args)]
pub(crate) struct Maintainers {
    /// Its slug, handle/slug or id
    workflow: String,
    /// Their handles or ids, in place of those that it has
    members: Vec<String>,
    /// Leave it with none
    #[arg(long, conflicts_with = "members")]
    none: bool,
}

pub(super) async fn list(List { search, everybody }: &List, remote: &Remote) -> Result<()> {
    let client = remote.member().await?;
    let request = || {
        client.get(&["workflows"]).query(&[("search", search)]).query(&[("everybody", everybody)])
    };
    let workflows: Vec<Value> = client.items(request, usize::MAX).await?;
    let row = |it: &Value| ["id", "visibility", "version", "name"].map(|field| cell(it, field));
    Ok(remote.output().table(&workflows, ["ID", "VISIBILITY", "VERSION", "NAME"], row)?)
}

pub(super) async fn transfer(
    Transfer { workflow, member }: &Transfer,
    remote: &Remote,
) -> Result<()> {
    let client = remote.member().await?;
    let request = client.request(Method::PUT, &["workflows", workflow, "owner"]);
    let done: Value = client.json(request.json(&json!({"member": member}))).await?;
    let text = format!("It is {}/{} now.", cell(&done, "ownerHandle"), cell(&done, "slug"));
    Ok(remote.output().show(&done, text)?)
}

pub(super) async fn maintainers(wanted: &Maintainers, remote: &Remote) -> Result<()> {
    #[derive(Serialize, Deserialize)]
    struct Named {
        maintainers: Vec<String>,
    }
    let client = remote.member().await?;
    let request = match wanted.none || !wanted.members.is_empty() {
        true => client
            .request(Method::PUT, &["workflows", &wanted.workflow, "maintainers"])
            .json(&Named { maintainers: wanted.members.clone() }),
        false => client.get(&["workflows", &wanted.workflow]),
    };
    let named: Named = client.json(request).await?;
    let text = match named.maintainers.as_slice() {
        [] => "It has no maintainers.".into(),
        handles => handles.join("\n"),
    };
    Ok(remote.output().show(&named, text)?)
}
