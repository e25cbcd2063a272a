//! A person's say in a run: binding notes and rules, and what becomes of a parked step.

use askama::Template;
use axum::extract::Path;
use clew_identity::action::Steer;
use clew_protocol::{
    Decider, DecisionKind, ExecutionId, GetDecisions, GetHosting, Hosting, Problem, Result,
    RunDecisions, Steering, Unpark,
};

use crate::{
    console::{Console, Posted},
    fields::Fields,
    hosting::{limit_fields, limit_in},
    people::People,
    run::stopping,
    show,
    view::{Notice, Page, go, render},
};

const TAB: &str = "/runs";
const ENDED: &str = "Ended by a person, at a step that had reached a limit.";

#[derive(Template)]
#[template(path = "steering.html")]
struct Decisions<'a> {
    console: &'a Console,
    notice: Notice,
    typed: &'a Fields,
    run: ExecutionId,
    decided: RunDecisions,
    /// If the run is parked, and not only its step.
    hosting: Option<Box<Hosting>>,
    may_steer: bool,
    /// A pool's watcher has this page and not the run's.
    may_open: bool,
    people: People,
}

fn label(kind: &DecisionKind) -> &'static str {
    match kind {
        DecisionKind::Returned => "Returned",
        DecisionKind::LoopReason => "Sent back",
        DecisionKind::Rule => "Rule",
        DecisionKind::ApprovalComment => "Approved",
        DecisionKind::Note => "Note",
    }
}

async fn page(console: &Console, run: ExecutionId, notice: Notice, typed: &Fields) -> Page {
    let decided = console.edge.runs.attend(console.caller(), run, GetDecisions).await?;
    let may_steer = console.may::<Steer>() && decided.node_id.is_some();
    let hosting = console.edge.runs.attend(console.caller(), run, GetHosting).await?;
    let hosting = hosting.parked.is_some().then_some(hosting);
    let may_open = console.edge.runs.ask(console.caller(), run, GetDecisions).await.is_ok();
    let holders = hosting.iter().flat_map(|it| &it.claims).map(|claim| &claim.member);
    let people = People::named(console, holders.collect()).await?;
    render(
        notice.refusal(),
        &Decisions { people, console, notice, typed, run, decided, hosting, may_steer, may_open },
    )
}

pub(crate) async fn show(Path(run): Path<String>, console: Console) -> Page {
    page(&console, ExecutionId::read(&run)?, Notice::None, &Fields::default()).await
}

pub(crate) async fn decide(Path(run): Path<String>, Posted { console, form }: Posted) -> Page {
    let run = ExecutionId::read(&run)?;
    console.permit::<Steer>()?;
    if form.get("action") == "end" && !form.is_sure() {
        return stopping(&form, run.to_string()).ask();
    }
    let steered = async {
        let spend_limit = (form.get("action") == "unpark").then(|| limit_in(&form)).transpose()?;
        for steering in steerings(&console, &form)? {
            console.edge.runs.attend(console.caller(), run, steering).await?;
        }
        if spend_limit.is_some() {
            let change = Unpark { spend_limit, reset: true };
            console.edge.runs.attend(console.caller(), run, change).await?;
        }
        Ok(())
    };
    match steered.await {
        Ok(()) => go(&format!("/runs/{run}/decisions")),
        Err(problem) => page(&console, run, Notice::Failed(problem), &form).await,
    }
}

/// Advice that was typed comes first, so that the step which goes on has it.
fn steerings(console: &Console, form: &Fields) -> Result<Vec<Steering>> {
    let revision =
        || form.get("revision").parse().map_err(|_| Problem::invalid("Reload the page."));
    let (by, text) = (&console.current.name, form.get("text"));
    let decide = |kind| Steering::Decide { kind, by: by.clone(), text: text.into() };
    let verdict = match form.get("action") {
        "grant" => Some(Steering::Grant { expected_revision: revision()? }),
        "end" => Some(Steering::End { expected_revision: revision()?, reason: ENDED.into() }),
        "unpark" => None,
        _ => return Ok(vec![decide(form.choice("kind")?)]),
    };
    let advice = (!text.trim().is_empty()).then(|| decide(DecisionKind::Note));
    Ok(advice.into_iter().chain(verdict).collect())
}
