//! All that waits for a person.

use askama::Template;
use axum::extract::{Path, State};
use clew_gates::{Confirmation, PendingApproval};
use clew_identity::action::{DriveRuns, Promote};
use clew_insight::{LineFilter, Seen, Standing};
use clew_library::ProtectionRow;
use clew_protocol::{Code, Command, LockAction, PresentedStep, Problem, RunDetail, Step, links};

use super::{
    Page, Shared,
    answer_form::{AnswerForm, Control},
    console::{Console, Posted},
    decisions,
    form::Fields,
    show,
    view::{Notice, go, render},
};
use crate::{Gateway, engine::ask};

const TAB: &str = "/inbox";
const SHOWN: u32 = 200;

#[derive(Template)]
#[template(path = "inbox.html")]
struct Inbox<'a> {
    console: &'a Console,
    notice: Notice,
    runs: Vec<Seen>,
    approvals: Vec<PendingApproval>,
    confirmations: Vec<Confirmation>,
    /// Those with a draft or a deletion that waits.
    workflows: Vec<ProtectionRow>,
    proposed_skills: usize,
}

#[derive(Template)]
#[template(path = "waiting.html")]
struct Waiting<'a> {
    console: &'a Console,
    notice: Notice,
    typed: &'a Fields,
    /// An answer whose form is gone.
    unsent: Vec<&'a str>,
    run: Seen,
    detail: Box<RunDetail>,
    gate: Option<(PresentedStep, AnswerForm)>,
}

pub(super) async fn list(State(gateway): Shared, console: Console) -> Page {
    let viewer = console.viewer()?;
    let (owner, standing) = (Some(viewer.user()), Some(Standing::Waiting));
    let filter = LineFilter { owner, standing, ..LineFilter::default() };
    let mut runs = gateway.insight.runs(viewer, filter, SHOWN).await?;
    // An approval is listed for those who may give it, whoever's run it is.
    runs.retain(|run| !run.line.awaits_approval);
    let approvals = gateway.gates.pending_approvals(&console.permit()?).await?;
    let confirmations = match console.permit() {
        Ok(permit) => gateway.gates.pending_confirmations(&permit).await?,
        Err(_) => Vec::new(),
    };
    let mut workflows = match console.permit() {
        Ok(permit) => gateway.library.protections(&permit).await?,
        Err(_) => Vec::new(),
    };
    workflows.retain(|it| it.drafted_at.is_some() || it.deletion_asked_at.is_some());
    let proposed_skills = match console.may::<Promote>() {
        true => gateway.library.proposals(&console.permit()?).await?.len(),
        false => 0,
    };
    let (console, notice) = (&console, Notice::None);
    render(
        None,
        &Inbox { console, notice, runs, approvals, confirmations, workflows, proposed_skills },
    )
}

async fn own_run(gateway: &Gateway, console: &Console, id: &str) -> Result<Seen, Problem> {
    let run = gateway.insight.run(console.viewer()?, id).await?;
    if run.is_own() { Ok(run) } else { Err(Problem::run_not_found(id)) }
}

/// The step of a run that waits at a `humanGate`.
async fn gate(gateway: &Gateway, run: &Seen) -> Option<(PresentedStep, AnswerForm)> {
    if !run.line.is_at_gate || run.line.standing != Standing::Waiting {
        return None;
    }
    let step = gateway.open_step(run).await.filter(|step| step.takes_answer)?;
    let form = AnswerForm::of(step.input_schema.as_ref());
    Some((step, form))
}

async fn page(
    gateway: &Gateway,
    console: &Console,
    id: &str,
    notice: Notice,
    typed: &Fields,
) -> Page {
    let run = own_run(gateway, console, id).await?;
    let mut unsent: Vec<_> = AnswerForm::typed_in(typed).collect();
    // Another page would not have what was typed.
    if unsent.is_empty() {
        if let Some(at) = gateway.gates.open_approval(&console.permit()?, run.line.id).await? {
            return go(&links::approval(at.run, at.number));
        }
        if decisions::of(gateway, console, run.line.id).await?.parked.is_some() {
            return go(&format!("/runs/{}/decisions", run.line.id));
        }
    }
    let detail = ask!(gateway, as run.reader(), Command::Inspect(run.line.id) => Run)?;
    let gate = gate(gateway, &run).await;
    let has_moved = matches!(notice.refusal(), Some(Code::AttemptStale | Code::AttemptConflict));
    // The answer to one step must not fill the form of the next.
    let typed = if has_moved { &Fields::default() } else { typed };
    if gate.is_some() && !has_moved {
        unsent.clear();
    }
    render(notice.refusal(), &Waiting { console, notice, typed, unsent, run, detail, gate })
}

pub(super) async fn show(State(gateway): Shared, Path(id): Path<String>, console: Console) -> Page {
    page(&gateway, &console, &id, Notice::None, &Fields::default()).await
}

/// It uses up the attempt that the agent was shown, so the agent is sent on to the next step.
pub(super) async fn answer(
    State(gateway): Shared,
    Path(id): Path<String>,
    Posted { console, form }: Posted,
) -> Page {
    let (permit, run) = (console.permit::<DriveRuns>()?, own_run(&gateway, &console, &id).await?);
    let answered = async {
        let shown = gate(&gateway, &run).await;
        let shown = shown.filter(|(step, _)| step.attempt_id.to_string() == form.get("attempt"));
        let moved_on = "The run has moved on since this page was opened, so nothing was sent.";
        let (step, fields) = shown.ok_or_else(|| Problem::new(Code::AttemptStale, moved_on))?;
        let input = fields.read(&form)?.into();
        let attempt = step.attempt_id;
        let (run, input_text, teleport_to) = (run.line.id, None, None);
        let step = Step { run, attempt, input, input_text, teleport_to, is_persons: true };
        match ask!(gateway, permit, Command::Step(step).structured() => Presented)?.step {
            Some(next) if next.outcome == "refused" => {
                Err(Problem::invalid("The step refused this answer.").with_details(next.errors))
            }
            _ => Ok(()),
        }
    };
    match answered.await {
        Ok(()) => go(&format!("/runs/{}", run.line.id)),
        Err(problem) => page(&gateway, &console, &id, Notice::Failed(problem), &form).await,
    }
}

pub(super) async fn unlock(
    State(gateway): Shared,
    Path(id): Path<String>,
    Posted { console, form }: Posted,
) -> Page {
    let (permit, run) = (console.permit::<DriveRuns>()?, own_run(&gateway, &console, &id).await?);
    let action = LockAction::Unlock { pin: form.get("pin").trim().into() };
    match ask!(gateway, permit, Command::Lock { run: run.line.id, action } => Lock) {
        Ok(_) => go(&format!("/runs/{}", run.line.id)),
        Err(problem) => page(&gateway, &console, &id, Notice::Failed(problem), &form).await,
    }
}
