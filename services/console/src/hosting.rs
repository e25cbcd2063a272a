//! A run's claims, what its agents have printed, and its spend limit.

use askama::Template;
use axum::extract::Path;
use clew_protocol::{
    ClaimEnding, ExecutionId, GetHosting, GetOutput, Hosting, Output, Result, Spend, SpendLimit,
};

use crate::{
    console::Console,
    fields::Fields,
    pools::{amount, number},
    view::{HOME, Notice, Page, named, render},
};

const TAB: &str = HOME;
const LINES_ON_RUNS_PAGE: usize = 30;
const BYTES_ON_RUNS_PAGE: usize = 4_000;

/// For the page of a run that has had a pool, a limit or a report.
pub(crate) struct Hosted {
    pub(crate) hosting: Box<Hosting>,
    /// The last lines that any of its agents has printed.
    pub(crate) tail: Option<String>,
}

impl Hosted {
    pub(crate) async fn of(console: &Console, run: ExecutionId) -> Result<Option<Self>> {
        let (runs, caller) = (&console.edge.runs, console.caller());
        let hosting = runs.ask(caller, run, GetHosting).await?;
        let tail = match hosting.claims.iter().find(|claim| claim.has_output) {
            Some(claim) => {
                Some(tail(&runs.ask(caller, run, GetOutput(claim.claim_id)).await?.text))
            }
            None => None,
        };
        let is_plain = hosting.pool.is_none()
            && hosting.claims.is_empty()
            && (hosting.spent, hosting.spend_limit) == (Spend::default(), SpendLimit::default());
        Ok((!is_plain).then_some(Self { hosting, tail }))
    }
}

fn tail(text: &str) -> String {
    let end = &text[text.ceil_char_boundary(text.len().saturating_sub(BYTES_ON_RUNS_PAGE))..];
    let lines: Vec<_> = end.lines().collect();
    lines.rchunks(LINES_ON_RUNS_PAGE).next().unwrap_or_default().join("\n")
}

/// Its words, and the class of its tag.
pub(crate) fn ending(ending: &Option<ClaimEnding>) -> (&'static str, &'static str) {
    match ending {
        None => ("holds it", "busy"),
        Some(ClaimEnding::Completed) => ("ended the run", "good"),
        Some(ClaimEnding::Waiting) => ("left it waiting", ""),
        Some(ClaimEnding::Passed) => ("passed it on", ""),
        Some(ClaimEnding::Released) => ("gave it up", "warn"),
        Some(ClaimEnding::Lapsed) => ("lapsed", "bad"),
        Some(ClaimEnding::Stopped) => ("run stopped", ""),
        Some(ClaimEnding::Parked) => ("run parked", "warn"),
        Some(ClaimEnding::Moved) => ("run moved", ""),
    }
}

/// A blank field is no limit.
pub(crate) fn limit_in(form: &Fields) -> Result<SpendLimit> {
    let (tokens, usd) = (number(form, "tokens")?, amount(form, "usd")?);
    Ok(SpendLimit { tokens, usd, duration: amount(form, "duration")? })
}

/// The label, the name and the text of each field: as it was typed, or else as the limit is.
pub(crate) fn limit_fields(
    limit: &SpendLimit,
    typed: &Fields,
) -> [(&'static str, &'static str, String); 3] {
    [
        ("Most tokens", "tokens", limit.tokens.map(|most| most.to_string())),
        ("Most dollars", "usd", limit.usd.map(|most| most.to_string())),
        ("Longest time, such as 2h", "duration", limit.duration.map(String::from)),
    ]
    .map(|(label, name, now)| {
        (label, name, typed.all(name).next().map(Into::into).or(now).unwrap_or_default())
    })
}

#[derive(Template)]
#[template(path = "output.html")]
struct Printed<'a> {
    console: &'a Console,
    notice: Notice,
    run: ExecutionId,
    output: Output,
}

pub(crate) async fn output(Path((run, claim)): Path<(String, String)>, console: Console) -> Page {
    let run = ExecutionId::read(&run)?;
    let output = console.edge.runs.attend(console.caller(), run, GetOutput(named(&claim)?)).await?;
    render(None, &Printed { console: &console, notice: Notice::None, run, output })
}
