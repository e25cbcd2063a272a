//! A person's say in a run: binding notes and rules, and what becomes of a parked step.

use askama::Template;
use axum::extract::{Path, State};
use clew_identity::action::Steer;
use clew_protocol::{
    Audience, ContextCommand, ContextReply, Decider, DecisionKind, ExecutionId, Problem,
    RunDecisions, Steering,
};

use super::{
    Page, Shared,
    console::{Console, Posted},
    form::Fields,
    view::{Notice, go, render},
};
use crate::Gateway;

const TAB: &str = "/runs";
const ENDED: &str = "Ended by a person, at a step that had reached a limit.";

#[derive(Template)]
#[template(path = "steering.html")]
struct Decisions<'a> {
    console: &'a Console,
    notice: Notice,
    typed: &'a Fields,
    run: ExecutionId,
    standing: RunDecisions,
    may_steer: bool,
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

fn run_id(text: &str) -> Result<ExecutionId, Problem> {
    text.parse().map_err(|_| Problem::run_not_found(text))
}

async fn ask(
    gateway: &Gateway,
    console: &Console,
    command: ContextCommand,
) -> Result<RunDecisions, Problem> {
    match gateway
        .ask_about_context(&console.current.principal, Audience::default(), command)
        .await?
    {
        ContextReply::Decisions(standing) => Ok(standing),
        _ => Err(Problem::internal("the engine answered another command")),
    }
}

pub(super) async fn of(
    gateway: &Gateway,
    console: &Console,
    run: ExecutionId,
) -> Result<RunDecisions, Problem> {
    ask(gateway, console, ContextCommand::Decisions { run, oversees: false }).await
}

async fn page(
    gateway: &Gateway,
    console: &Console,
    run: ExecutionId,
    notice: Notice,
    typed: &Fields,
) -> Page {
    let standing = of(gateway, console, run).await?;
    let may_steer = console.may::<Steer>() && standing.node_id.is_some();
    render(notice.refusal(), &Decisions { console, notice, typed, run, standing, may_steer })
}

pub(super) async fn show(
    State(gateway): Shared,
    Path(run): Path<String>,
    console: Console,
) -> Page {
    page(&gateway, &console, run_id(&run)?, Notice::None, &Fields::default()).await
}

pub(super) async fn decide(
    State(gateway): Shared,
    Path(run): Path<String>,
    Posted { console, form }: Posted,
) -> Page {
    let run = run_id(&run)?;
    console.permit::<Steer>()?;
    let steered = async {
        for steering in steerings(&console, &form)? {
            ask(&gateway, &console, ContextCommand::Steer { run, steering, oversees: false })
                .await?;
        }
        Ok(())
    };
    match steered.await {
        Ok(()) => go(&format!("/runs/{run}/decisions")),
        Err(problem) => page(&gateway, &console, run, Notice::Failed(problem), &form).await,
    }
}

/// Advice that was typed comes first, so that the step which goes on has it.
fn steerings(console: &Console, form: &Fields) -> Result<Vec<Steering>, Problem> {
    let revision =
        || form.get("revision").parse().map_err(|_| Problem::invalid("Reload the page."));
    let (by, text) = (&console.current.name, form.get("text"));
    let decide = |kind| Steering::Decide { kind, by: by.clone(), text: text.into() };
    let verdict = match form.get("action") {
        "grant" => Steering::Grant { expected_revision: revision()? },
        "end" => Steering::End { expected_revision: revision()?, reason: ENDED.into() },
        _ => return Ok(vec![decide(form.choice("kind")?)]),
    };
    let advice = (!text.trim().is_empty()).then(|| decide(DecisionKind::Note));
    Ok(advice.into_iter().chain([verdict]).collect())
}
