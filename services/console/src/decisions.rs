//! A person's say in a run: binding notes and rules, and what becomes of a parked step.

use askama::Template;
use axum::extract::Path;
use clew_identity::action::Steer;
use clew_protocol::{
    Decider, DecisionEntry, DecisionKind, ExecutionId, GetDecisions, GetHosting, GetStory, Hosting,
    Problem, Result, RunDecisions, Steering, Timestamp, Unpark, excerpt,
};

use crate::{
    concern,
    console::{Console, Posted},
    fields::Fields,
    hosting::{limit_fields, limit_in},
    people::People,
    question::Question,
    run::stopping,
    show,
    view::{Notice, Page, go, named, render},
};

const TAB: &str = "/runs";
/// That are searched for why a step is parked.
const ENTRIES: u32 = 20;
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
    title: String,
    /// Of a step that is parked.
    errors: Vec<String>,
    people: People,
}

fn label(kind: &DecisionKind) -> &'static str {
    match kind {
        DecisionKind::Returned => "Returned",
        DecisionKind::LoopReason => "Sent back",
        DecisionKind::Rule => "Rule",
        DecisionKind::ApprovalComment => "Approved",
        DecisionKind::Note => "Note",
        DecisionKind::Withdrawn => "Withdrawn",
    }
}

fn is_standing(decision: &DecisionEntry) -> bool {
    matches!(decision.kind, DecisionKind::Note | DecisionKind::Rule)
        && matches!(decision.actor, Decider::Person(_))
}

/// The caller has checked that this person may see the run.
async fn title(console: &Console, run: ExecutionId) -> Result<String> {
    let seen = console.edge.insight.under_review(console.permit()?, &[run]).await?;
    Ok(seen.first().map(show::title).unwrap_or_default())
}

async fn page(console: &Console, run: ExecutionId, notice: Notice, typed: &Fields) -> Page {
    let decided = console.edge.runs.attend(console.caller(), run, GetDecisions).await?;
    let may_steer = console.may::<Steer>() && decided.node_id.is_some();
    let hosting = console.edge.runs.attend(console.caller(), run, GetHosting).await?;
    let hosting = hosting.parked.is_some().then_some(hosting);
    let may_open = console.edge.runs.ask(console.caller(), run, GetDecisions).await.is_ok();
    let holders = hosting.iter().flat_map(|it| &it.claims).map(|claim| &claim.member);
    let people = People::named(console, holders.collect()).await?;
    let (title, mut errors) = (title(console, run).await?, Vec::new());
    if decided.parked.is_some() {
        let latest = GetStory { before: i64::MAX, limit: ENTRIES };
        errors = concern::errors(
            &console.edge.runs.attend(console.caller(), run, latest).await?.entries,
        );
    }
    render(
        notice.refusal(),
        &Decisions {
            title,
            errors,
            people,
            console,
            notice,
            typed,
            run,
            decided,
            hosting,
            may_steer,
            may_open,
        },
    )
}

pub(crate) async fn show(Path(run): Path<String>, console: Console) -> Page {
    page(&console, ExecutionId::read(&run)?, Notice::None, &Fields::default()).await
}

pub(crate) async fn decide(Path(run): Path<String>, Posted { console, form }: Posted) -> Page {
    let run = ExecutionId::read(&run)?;
    console.permit::<Steer>()?;
    if form.get("action") == "end" && !form.is_sure() {
        console.edge.runs.attend(console.caller(), run, GetDecisions).await?;
        return stopping(&form, title(&console, run).await?).ask();
    }
    if form.get("action") == "withdraw" && !form.is_sure() {
        return Question::new(&form, "Withdraw it", excerpt(form.get("said"), 200))
            .effect("No later step is given it, and the agent is told that it holds no longer.")
            .effect("It stays in the run's history.")
            .ask();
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
        "withdraw" => {
            let made_at = named(form.get("at")).ok().and_then(Timestamp::from_epoch_millis);
            let made_at = made_at.ok_or_else(|| Problem::invalid("Reload the page."))?;
            Some(Steering::Withdraw { by: by.clone(), made_at })
        }
        _ => return Ok(vec![decide(form.choice("kind")?)]),
    };
    let advice = (!text.trim().is_empty()).then(|| decide(DecisionKind::Note));
    Ok(advice.into_iter().chain(verdict).collect())
}
