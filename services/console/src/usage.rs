//! What a tenant has used in the last 30 days.

use askama::Template;
use clew_accounts::{Storage, Usage, UsageDay, Weigh};

use crate::{
    console::Console,
    fields::Fields,
    show,
    view::{Notice, Page, render},
};

const TAB: &str = "/usage";

pub(crate) struct Chart {
    pub(crate) title: &'static str,
    pub(crate) headline: String,
    /// Each column's description, and its height out of 100.
    pub(crate) columns: Vec<(String, i64)>,
}

pub(crate) fn charts(Usage { days, storage }: &Usage) -> [Chart; 3] {
    let chart = |title, headline, of: fn(&UsageDay) -> i64, worded: fn(i64) -> String| {
        let most = days.iter().map(of).max().unwrap_or(0);
        let column = |it: &UsageDay| {
            (format!("{}: {}", it.day, worded(of(it))), show::percent(of(it), most))
        };
        Chart { title, headline, columns: days.iter().map(column).collect() }
    };
    let counted = |title, of: fn(&UsageDay) -> i64| {
        chart(title, days.iter().map(of).sum::<i64>().to_string(), of, |count| count.to_string())
    };
    [
        counted("Runs", |it| it.runs),
        counted("Steps", |it| it.steps),
        chart("Stored", against_quota(storage), |it| it.stored_bytes, show::bytes),
    ]
}

fn against_quota(&Storage { stored_bytes, limit_bytes, .. }: &Storage) -> String {
    let [stored, limit] = [stored_bytes, limit_bytes].map(|it| show::bytes(it.cast_signed()));
    if limit_bytes == 0 { stored } else { format!("{stored} of {limit}") }
}

#[derive(Template)]
#[template(path = "usage.html")]
struct Used<'a> {
    console: &'a Console,
    notice: Notice,
    charts: [Chart; 3],
    is_recorded: bool,
}

pub(crate) async fn show(console: Console, query: Fields) -> Page {
    let weigh = if query.filled("weigh").is_some() { Weigh::Always } else { Weigh::IfQuick };
    let usage = console.edge.accounts.own_usage(&console.permit()?, weigh).await?;
    let (charts, is_recorded) = (charts(&usage), usage.storage.is_recorded);
    render(None, &Used { console: &console, notice: Notice::None, charts, is_recorded })
}
