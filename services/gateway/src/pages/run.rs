//! One run: where it stands, what has happened, and what its owner can do about it.

use std::sync::Arc;

use askama::Template;
use axum::{
    extract::{Path, State},
    http::StatusCode,
    response::IntoResponse,
};
use clew_gates::ForkReport;
use clew_identity::action::DriveRuns;
use clew_insight::{Diagram, Entry, LineFilter, Present, Seen, Standing, Trail};
use clew_protocol::{
    Command, Diagnosis, InterventionOutcome, PresentedStep, Problem, Recover, RunDetail, excerpt,
};

use super::{
    HOME, Page, Shared,
    console::{Console, Posted},
    form::Fields,
    show,
    view::{Notice, go, named, render},
};
use crate::{Gateway, engine::ask};

const TAB: &str = HOME;
const ENTRIES: u32 = 40;
const CHILDREN: u32 = 50;
const MAX_VALUE_CHARS: usize = 4_000;

#[derive(Template)]
#[template(path = "run.html")]
struct Run<'a> {
    console: &'a Console,
    notice: Notice,
    typed: &'a Fields,
    run: &'a Seen,
    detail: &'a RunDetail,
    step: Option<PresentedStep>,
    /// If it cannot go on.
    trouble: Option<Diagnosis>,
    diagram: Arc<Diagram>,
    trail: Trail,
    current: Option<&'a str>,
    entries: Vec<Entry>,
    older: Option<i64>,
    children: Vec<Seen>,
    may_change: bool,
}

impl Run<'_> {
    fn variables(&self) -> impl Iterator<Item = (&str, String)> {
        self.detail.context.variables.iter().map(|(name, value)| {
            let text = value.as_str().map_or_else(|| format!("{value:#}"), Into::into);
            (name.as_str(), excerpt(&text, MAX_VALUE_CHARS).into())
        })
    }
}

impl Gateway {
    /// `None` unless the run has a step that can be answered.
    pub(super) async fn open_step(&self, run: &Seen) -> Option<PresentedStep> {
        let command = run.is_live().then(|| Command::CurrentStep(run.line.id).structured())?;
        ask!(self, as run.reader(), command => Presented).ok()?.step
    }
}

async fn page(
    gateway: &Gateway,
    console: &Console,
    run: &Seen,
    notice: Notice,
    typed: &Fields,
) -> Page {
    let (insight, id) = (&gateway.insight, run.line.id);
    let before = typed.parsed("before")?.unwrap_or(i64::MAX);
    let step = gateway.open_step(run).await;
    let trouble = match run.is_live() && step.is_none() {
        true => Some(ask!(gateway, as run.reader(), Command::Diagnose(id) => Diagnosis)?),
        false => None,
    };
    let detail = ask!(gateway, as run.reader(), Command::Inspect(id) => Run)?;
    let (Present { detail, step, trouble }, mut entries) =
        insight.story(run, Present { detail, step, trouble }, before, ENTRIES + 1).await?;
    let has_more = entries.len() > ENTRIES as usize && entries.pop().is_some();
    let children = LineFilter { parent: Some(id), ..LineFilter::default() };
    let page = Run {
        detail: &detail,
        diagram: insight.diagram(console.tenant(), run.line.version).await?,
        trail: insight.trail(run).await?,
        current: run.line.node_id.as_deref().filter(|_| run.is_live()),
        older: entries.last().filter(|_| has_more).map(|last| last.sequence),
        children: insight.runs(console.viewer()?, children, CHILDREN).await?,
        may_change: run.is_own() && console.may::<DriveRuns>(),
        trouble: trouble.filter(|diagnosis| !diagnosis.continuable),
        console,
        notice,
        typed,
        run,
        step,
        entries,
    };
    render(page.notice.refusal(), &page)
}

pub(super) async fn show(
    State(gateway): Shared,
    Path(id): Path<String>,
    console: Console,
    query: Fields,
) -> Page {
    let run = gateway.insight.run(console.viewer()?, &id).await?;
    // The page's script asks whether it is out of date.
    if query.parsed("seen")? == Some(run.line.row_version) {
        return Ok(StatusCode::NO_CONTENT.into_response());
    }
    page(&gateway, &console, &run, Notice::None, &query).await
}

async fn conclude<T>(
    gateway: &Gateway,
    Posted { console, form }: &Posted,
    run: &Seen,
    outcome: Result<T, Problem>,
) -> Page {
    match outcome {
        Ok(_) => go(&format!("{TAB}/{}", run.line.id)),
        Err(problem) => page(gateway, console, run, Notice::Failed(problem), form).await,
    }
}

pub(super) async fn stop(State(gateway): Shared, Path(id): Path<String>, posted: Posted) -> Page {
    let permit = posted.console.permit()?;
    let run = gateway.insight.run(posted.console.viewer()?, &id).await?;
    let stopped = gateway.stop_run(permit, run.line.id, posted.form.get("reason"), None).await;
    conclude(&gateway, &posted, &run, stopped).await
}

pub(super) async fn label(State(gateway): Shared, Path(id): Path<String>, posted: Posted) -> Page {
    let permit = posted.console.permit::<DriveRuns>()?;
    let run = gateway.insight.run(posted.console.viewer()?, &id).await?;
    let command = Command::UpdateNote { run: run.line.id, note: posted.form.text("label") };
    let labelled = ask!(gateway, permit, command => NoteUpdated);
    conclude(&gateway, &posted, &run, labelled).await
}

pub(super) async fn recover(
    State(gateway): Shared,
    Path(id): Path<String>,
    posted: Posted,
) -> Page {
    let permit = posted.console.permit::<DriveRuns>()?;
    let run = gateway.insight.run(posted.console.viewer()?, &id).await?;
    let recovered = async {
        let (node_id, values) = (posted.form.get("node").into(), posted.form.json("values")?);
        let command = Command::Recover(Recover { run: run.line.id, node_id, values });
        ask!(gateway, permit, command => Recovered)
    };
    conclude(&gateway, &posted, &run, recovered.await).await
}

pub(super) async fn fork(State(gateway): Shared, Path(id): Path<String>, posted: Posted) -> Page {
    let permit = posted.console.permit()?;
    let run = gateway.insight.run(posted.console.viewer()?, &id).await?;
    let problem =
        match gateway.gates.fork(&permit, run.line.id, named(posted.form.get("step"))?).await {
            Ok(ForkReport { confirmation_url: Some(url), .. }) => return go(&url),
            Ok(ForkReport { fork, .. }) if fork.outcome == InterventionOutcome::Forked => {
                return go(&format!("{TAB}/{}", fork.execution_id));
            }
            Ok(ForkReport { fork, .. }) => {
                Problem::invalid("It cannot be forked there.").with_details(fork.reasons)
            }
            Err(problem) => problem,
        };
    page(&gateway, &posted.console, &run, Notice::Failed(problem), &posted.form).await
}
