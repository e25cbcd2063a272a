//! One run: where it stands, what has happened, and what its owner and administrators can do about it.

use std::sync::Arc;

use askama::Template;
use axum::{extract::Path, http::StatusCode, response::IntoResponse};
use clew_accounts::MemberRow;
use clew_gates::ForkReport;
use clew_identity::action::{DriveRuns, SteerRuns};
use clew_insight::{Diagram, LineFilter, Seen, Trail};
use clew_protocol::{
    Audience, Basis, BranchStatus, CauseKind, Code, Concern, Diagnosis, DisplayStatus, EntryKind,
    EntryOutcome, FanOutStatus, GetResult, GetStory, InterventionOutcome, PresentedStep, Problem,
    Recover, RerunRequest, Result, RunDetail, RunResult, SoFar, Stop, Story, StoryEntry,
    TransferRun, UpdateNote, excerpt, is_slug, links,
};
use clew_runs::UseCase;
use serde_json::{Map, Value};

use crate::{
    again,
    branches::Grid,
    concern,
    console::{Console, Posted},
    fields::Fields,
    hosting::Hosted,
    members,
    node::Chosen,
    people::People,
    question::Question,
    show,
    view::{HOME, Notice, Page, go, named, render},
    waiting,
};

const TAB: &str = HOME;
const ENTRIES: u32 = 40;
const CHILDREN: u32 = 50;
const GATES: usize = 100;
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
    result: Option<Box<RunResult>>,
    hosted: Option<Hosted>,
    grid: Option<Grid>,
    diagram: Arc<Diagram>,
    trail: Trail,
    current: Option<&'a str>,
    entries: Vec<StoryEntry>,
    older: Option<i64>,
    children: Vec<Seen>,
    forks: Vec<Seen>,
    /// The node of the run's own workflow that has called the subgraph which it is in.
    calling_node: Option<&'a str>,
    chosen: Option<Chosen>,
    may_change: bool,
    may_start_again: bool,
    /// Those whom it can be handed over to. None for somebody who may not do that.
    members: Vec<MemberRow>,
    is_attended: bool,
    people: People,
}

impl Run<'_> {
    /// What the page's script sends to learn whether it is out of date. Claims, output, branches and
    /// what mends a concern leave a run's row alone, so the page of a run that has those is always fetched.
    fn seen(&self) -> String {
        let is_in_pool = self.hosted.as_ref().is_some_and(|hosted| hosted.hosting.pool.is_some());
        match is_in_pool || self.has_live_branches() || self.run.line.concern.is_some() {
            true => String::new(),
            false => self.run.line.row_version.to_string(),
        }
    }

    fn has_live_branches(&self) -> bool {
        self.grid.as_ref().is_some_and(Grid::is_live)
    }

    fn variables(&self) -> impl Iterator<Item = (&str, String)> {
        facts(&self.detail.context.variables)
    }

    /// A node's result is spread out into its fields.
    fn output(&self) -> Vec<(String, String)> {
        let output = self.result.iter().filter_map(|result| result.output.as_object()).flatten();
        let mut rows = Vec::new();
        for (name, value) in output {
            match value.as_object() {
                Some(fields) => {
                    rows.extend(facts(fields).map(|(field, it)| (format!("{name}.{field}"), it)))
                }
                None => rows.push((name.clone(), fact(value))),
            }
        }
        rows
    }

    /// The word with which a workflow says how it has gone, as the built-in ones do.
    fn outcome(&self) -> Option<&str> {
        self.result
            .as_ref()?
            .output
            .get("outcome")?
            .as_str()
            .filter(|it| is_slug(it) && it.len() < 40)
    }

    /// Unless the heading says all of it.
    fn task(&self) -> Option<String> {
        let task = self.detail.context.variables.get("task").filter(|it| it.is_string()).map(fact);
        task.filter(|task| Some(task.trim()) != self.run.name())
    }

    /// The task that it stands on, or else the last that was answered.
    fn is_place_to_recover(&self, node: &str) -> bool {
        let answered =
            self.entries.iter().find(|it| it.kind == EntryKind::Step && it.directive.is_some());
        let is_stuck = self.step.as_ref().is_some_and(|it| it.outcome == EntryOutcome::Failed);
        let answered = answered.and_then(|it| it.node_id.as_deref()).filter(|_| is_stuck);
        self.typed.filled("node").or(self.calling_node).or(answered).or(self.current) == Some(node)
    }
}

fn facts(values: &Map<String, Value>) -> impl Iterator<Item = (&str, String)> {
    values.iter().map(|(name, value)| (name.as_str(), fact(value)))
}

fn fact(value: &Value) -> String {
    let text = match value {
        Value::String(text) => text.clone(),
        Value::Array(items) if !items.is_empty() && items.iter().all(Value::is_string) => {
            items.iter().filter_map(Value::as_str).map(|item| format!("• {item}\n")).collect()
        }
        _ => format!("{value:#}"),
    };
    excerpt(&text, MAX_VALUE_CHARS).into()
}

async fn page(console: &Console, run: &Seen, notice: Notice, typed: &Fields) -> Page {
    let (insight, id) = (&console.edge.insight, run.line.id);
    let before = typed.parsed("before")?.unwrap_or(i64::MAX);
    let story =
        console.edge.runs.ask(console.caller(), id, GetStory { before, limit: ENTRIES + 1 });
    let Story { detail, step, trouble, calling_node, mut entries, .. } = *story.await?;
    let has_more = entries.len() > ENTRIES as usize && entries.pop().is_some();
    let children = LineFilter { parent: Some(id), ..LineFilter::default() };
    let forks = LineFilter { forked_from: Some(id), ..LineFilter::default() };
    let mut result = None;
    if !run.is_live()
        && let SoFar::Ended(ended) = console.edge.runs.ask(console.caller(), id, GetResult).await?
    {
        result = Some(ended);
    }
    let hosted = Hosted::of(console, id).await?;
    let approvers = result.iter().flat_map(|it| it.gates.iter().take(GATES)).flat_map(|it| &it.by);
    let holders = hosted.iter().flat_map(|it| &it.hosting.claims).map(|claim| &claim.member);
    let page = Run {
        people: People::named(console, approvers.chain(holders).collect()).await?,
        detail: &detail,
        diagram: insight.diagram(console.tenant(), run.line.version).await?,
        trail: insight.trail(run).await?,
        current: calling_node.as_deref().or(run.line.node_id.as_deref()).filter(|_| run.is_live()),
        calling_node: calling_node.as_deref(),
        chosen: Chosen::in_run(console, run, typed).await?,
        forks: insight.runs(console.caller(), forks, CHILDREN).await?,
        older: entries.last().filter(|_| has_more).map(|last| last.sequence),
        children: insight.runs(console.caller(), children, CHILDREN).await?,
        may_change: console.may::<SteerRuns>() || (run.is_own() && console.may::<DriveRuns>()),
        may_start_again: again::is_offered(console, run, &detail).await?,
        members: members::able_to_own(console, run.line.owner).await?,
        is_attended: waiting::attended(console, id).await?.is_some(),
        hosted,
        grid: Grid::of(console, id, typed).await?,
        trouble,
        result,
        console,
        notice,
        typed,
        run,
        step,
        entries,
    };
    render(page.notice.refusal(), &page)
}

pub(crate) async fn show(Path(id): Path<String>, console: Console, query: Fields) -> Page {
    let run = console.edge.insight.run(console.caller(), &id).await?;
    // The page's script asks whether it is out of date.
    if query.parsed("seen")? == Some(run.line.row_version) {
        return Ok(StatusCode::NO_CONTENT.into_response());
    }
    page(&console, &run, Notice::None, &query).await
}

/// Sends what a form asks for, and shows the run with what came of it.
async fn change<C: UseCase>(
    id: &str,
    Posted { console, form }: &Posted,
    command: Result<C>,
) -> Page {
    console.permit::<C::Needs>()?;
    let run = console.edge.insight.run(console.caller(), id).await?;
    match async { console.edge.runs.ask(console.caller(), run.line.id, command?).await.map(drop) }
        .await
    {
        Ok(()) => go(&format!("{TAB}/{}", run.line.id)),
        // Its page no longer has the form, to give back what was typed.
        Err(problem) if problem.code == Code::ExecutionFinished || !run.is_live() => {
            Err(problem.into())
        }
        Err(problem) => page(console, &run, Notice::Failed(problem), form).await,
    }
}

pub(crate) fn stopping(form: &Fields, run: String) -> Question<'_> {
    Question::new(form, "Stop the run", run)
        .effect("It takes no further step, and its agent is told so. Its live branches stop too.")
        .effect("It cannot be resumed. Its history stays, and you can fork it, or start it again.")
}

pub(crate) async fn stop(Path(id): Path<String>, posted: Posted) -> Page {
    let Posted { console, form } = &posted;
    if !form.is_sure() {
        console.permit::<DriveRuns>()?;
        let run = console.edge.insight.run(console.caller(), &id).await?;
        return stopping(form, show::title(&run)).ask();
    }
    let stop = Stop { expected_revision: None, reason: posted.form.get("reason").into() };
    change(&id, &posted, Ok(stop)).await
}

pub(crate) async fn label(Path(id): Path<String>, posted: Posted) -> Page {
    change(&id, &posted, Ok(UpdateNote(posted.form.text("label")))).await
}

pub(crate) async fn transfer(Path(id): Path<String>, posted: Posted) -> Page {
    let Posted { console, form } = &posted;
    if !form.is_sure() {
        let owner = members::chosen(console, form).await?;
        let run = console.edge.insight.run(console.caller(), &id).await?;
        return Question::new(form, "Hand the run over", show::title(&run))
            .effect(format!("{owner} owns it from then on, and its former owner's agent cannot go on with it."))
            .effect("Its open question is dropped, a claim on it ends, and the former owner's notes are withheld.")
            .ask();
    }
    change(&id, &posted, Ok(TransferRun(posted.form.get("member").into()))).await
}

pub(crate) async fn recover(Path(id): Path<String>, posted: Posted) -> Page {
    let (node_id, audience) = (posted.form.get("node").into(), Audience::default());
    let recover = posted.form.json("values").map(|values| Recover { node_id, values, audience });
    change(&id, &posted, recover).await
}

pub(crate) async fn rerun(Path(id): Path<String>, Posted { console, form }: Posted) -> Page {
    console.permit::<DriveRuns>()?;
    let run = console.edge.insight.run(console.caller(), &id).await?;
    let indexes = form.parsed("index")?.map(|index| vec![index]);
    let asked = RerunRequest { indexes, visit: form.parsed("of")? };
    match console.edge.runs.rerun(console.caller(), run.line.id, asked).await {
        Ok(report) => go(&format!("{TAB}/{}", report.execution_id)),
        Err(problem) => page(&console, &run, Notice::Failed(problem), &form).await,
    }
}

pub(crate) async fn fork(Path(id): Path<String>, posted: Posted) -> Page {
    let permit = posted.console.permit()?;
    let run = posted.console.edge.insight.run(posted.console.caller(), &id).await?;
    let problem = match posted
        .console
        .edge
        .gates
        .fork(
            &permit,
            posted.console.permit().ok().as_ref(),
            run.line.id,
            named(posted.form.get("step"))?,
        )
        .await
    {
        Ok(ForkReport { confirmation_url: Some(url), .. }) => return go(&url),
        Ok(ForkReport { fork, .. }) if fork.outcome == InterventionOutcome::Forked => {
            return go(&format!("{TAB}/{}", fork.execution_id));
        }
        Ok(ForkReport { fork, .. }) => {
            Problem::invalid("It cannot be forked there.").with_details(fork.reasons)
        }
        Err(problem) => problem,
    };
    page(&posted.console, &run, Notice::Failed(problem), &posted.form).await
}
