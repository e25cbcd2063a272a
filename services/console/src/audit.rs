//! The audit history, and the state of its chain.

use askama::Template;
use clew_audit::{Filter, Format, Listed, Reader, Record};
use clew_chain::Checkpoint;
use clew_edge::download::{JSON_LINES, download};
use clew_protocol::{Result, SortOrder};

use crate::{
    console::Console,
    fields::Fields,
    people::People,
    show,
    view::{Notice, Page, render},
};

const TAB: &str = "/audit";
const PER_PAGE: u32 = 100;

#[derive(Template)]
#[template(path = "audit.html")]
struct History<'a> {
    console: &'a Console,
    notice: Notice,
    query: &'a Fields,
    chain: Result<Checkpoint>,
    records: Vec<Record>,
    older: Option<String>,
    people: People,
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
    render(notice.refusal(), &History { console, notice, query, chain, records, older, people })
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
