//! The audit history, and the state of its chain.

use std::collections::HashMap;

use askama::Template;
use clew_audit::{Filter, Format, Listed, Reader, Record, Soundness};
use clew_chain::Checkpoint;
use clew_edge::download::{JSON_LINES, download};
use clew_protocol::{Result, SortOrder};
use serde_json::Value;
use uuid::Uuid;

use crate::{
    console::{Console, Posted},
    fields::Fields,
    people::People,
    show,
    view::{Notice, Page, go, render},
};

const TAB: &str = "/audit";
const PER_PAGE: u32 = 100;
const NAMING_FIELDS: [(&str, &str); 6] = [
    ("pool", "the pool "),
    ("endpoint", "the endpoint "),
    ("issuer", "the issuer "),
    ("key", "the setting "),
    ("receiver", ""),
    ("name", ""),
];

#[derive(Template)]
#[template(path = "audit.html")]
struct History<'a> {
    console: &'a Console,
    notice: Notice,
    query: &'a Fields,
    chain: Result<Checkpoint>,
    soundness: Result<Soundness>,
    records: Vec<Record>,
    /// Of their subjects and credentials.
    names: HashMap<Uuid, String>,
    older: Option<String>,
    people: People,
}

impl History<'_> {
    fn name(&self, id: &Uuid) -> String {
        self.names.get(id).cloned().unwrap_or_else(|| format!("…{}", show::end_of(*id)))
    }

    /// What has no id of its own is recorded under the organization's, and named in the detail.
    fn subject(&self, record: &Record, id: &Uuid) -> String {
        if *id != self.console.tenant().uuid() {
            return self.name(id);
        }
        let detail = record.detail.as_ref().and_then(|it| serde_json::from_str(it.get()).ok());
        let detail: Value = detail.unwrap_or_default();
        let named =
            |(field, words): (&str, &str)| Some(format!("{words}{}", detail.get(field)?.as_str()?));
        let named = NAMING_FIELDS.into_iter().find_map(named);
        named.or_else(|| changed_items(&detail)).unwrap_or_else(|| "the organization".into())
    }
}

fn changed_items(detail: &Value) -> Option<String> {
    let first = detail.pointer("/items/0/name")?.as_str()?;
    Some(match detail.get("count")?.as_u64()? {
        ..=1 => format!("the item {first}"),
        count => format!("the item {first} and {} more", count - 1),
    })
}

fn filter(query: &Fields) -> Result<Filter> {
    Ok(Filter {
        kind: query.parsed("kind")?,
        outcome: query.parsed("outcome")?,
        user: query.parsed("user")?,
        credential: query.parsed("credential")?,
        subject: query.parsed("subject")?,
        since: query.parsed("since")?,
        until: query.parsed("until")?,
    })
}

pub(crate) async fn list(console: Console, query: Fields) -> Page {
    let reader = Reader::member(&console.permit()?);
    let after = query.filled("after").and_then(|key| serde_json::from_str(key).ok());
    let listed = async {
        console.edge.audit.list(reader, &filter(&query)?, SortOrder::Desc, after, PER_PAGE).await
    };
    let (Listed { records, next }, notice) = match listed.await {
        Ok(listed) => (listed, Notice::None),
        Err(problem) => (Listed { records: Vec::new(), next: None }, Notice::Failed(problem)),
    };
    let older = next.map(|key| query.with("after", serde_json::json!(key)));
    let (console, query, chain) = (&console, &query, console.edge.audit.checkpoint(reader).await);
    let handles = records.iter().filter_map(|record| record.user_handle.as_ref());
    let people = People::named(console, handles.collect()).await?;
    let names = console.edge.audit.names(reader, &records).await?;
    let soundness = console.edge.audit.soundness(reader).await;
    let page = History { console, notice, query, chain, soundness, records, names, older, people };
    render(page.notice.refusal(), &page)
}

pub(crate) async fn verify(Posted { console, .. }: Posted) -> Page {
    console.edge.audit.verify(Reader::member(&console.permit()?)).await?;
    go(TAB)
}

pub(crate) async fn export(console: Console, query: Fields) -> Page {
    let (format, name, content_type) = match query.get("format") {
        "csv" => (Format::Csv, "audit.csv", "text/csv; charset=utf-8"),
        _ => (Format::Jsonl, "audit.jsonl", JSON_LINES),
    };
    let file = console
        .edge
        .audit
        .export(Reader::member(&console.permit()?), &filter(&query)?, format)
        .await?;
    Ok(download(name, content_type, file))
}
