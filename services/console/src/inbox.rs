//! All that waits for a person.

use askama::Template;
use axum::extract::Path;
use clew_gates::{Confirmation, PendingApproval};
use clew_identity::action::{DriveRuns, Promote};
use clew_insight::{LineFilter, Seen};
use clew_library::ProtectionRow;
use clew_protocol::{
    Audience, Code, CurrentStep, DisplayStatus, EntryOutcome, GetDecisions, Inspect, PresentedStep,
    Problem, Result, RunDetail, Shown, Step, Unlock, links,
};

use crate::{
    answer_form::{AnswerForm, Control},
    console::{Console, Posted},
    fields::Fields,
    show,
    view::{Notice, Page, go, render},
};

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

pub(crate) async fn list(console: Console) -> Page {
    let viewer = console.caller();
    let statuses = Some(&[DisplayStatus::WaitingUser, DisplayStatus::Locked][..]);
    let filter = LineFilter { owner: Some(viewer.actor().user), statuses, ..LineFilter::default() };
    let mut runs = console.edge.insight.runs(viewer, filter, SHOWN).await?;
    // An approval is listed for those who may give it, whoever's run it is.
    runs.retain(|run| !run.line.awaits_approval);
    let approvals = console.edge.gates.pending_approvals(&console.permit()?).await?;
    let confirmations = match console.permit() {
        Ok(permit) => console.edge.gates.pending_confirmations(&permit).await?,
        Err(_) => Vec::new(),
    };
    let mut workflows = match console.permit() {
        Ok(permit) => console.edge.library.protections(&permit).await?,
        Err(_) => Vec::new(),
    };
    workflows.retain(|it| it.drafted_at.is_some() || it.deletion_asked_at.is_some());
    let proposed_skills = match console.may::<Promote>() {
        true => console.edge.knowledge.proposals(&console.permit()?).await?.len(),
        false => 0,
    };
    let (console, notice) = (&console, Notice::None);
    render(
        None,
        &Inbox { console, notice, runs, approvals, confirmations, workflows, proposed_skills },
    )
}

async fn own_run(console: &Console, id: &str) -> Result<Seen> {
    let run = console.edge.insight.run(console.caller(), id).await?;
    if run.is_own() { Ok(run) } else { Err(Problem::run_not_found(id)) }
}

/// The step of a run that waits at a `humanGate`.
async fn gate(console: &Console, run: &Seen) -> Option<(PresentedStep, AnswerForm)> {
    if !run.line.is_at_gate || run.line.status != DisplayStatus::WaitingUser {
        return None;
    }
    let shown = console
        .edge
        .runs
        .ask(console.caller(), run.line.id, CurrentStep(Audience::default()))
        .await;
    let step = shown.and_then(Shown::into_fields).ok()?.step.filter(|step| step.takes_answer)?;
    let form = AnswerForm::of(step.input_schema.as_ref());
    Some((step, form))
}

async fn page(console: &Console, id: &str, notice: Notice, typed: &Fields) -> Page {
    let run = own_run(console, id).await?;
    let mut unsent: Vec<_> = AnswerForm::typed_in(typed).collect();
    // Another page would not have what was typed.
    if unsent.is_empty() {
        if let Some(at) = console.edge.gates.open_approval(&console.permit()?, run.line.id).await? {
            return go(&links::approval(at.run, at.number));
        }
        if console
            .edge
            .runs
            .ask(console.caller(), run.line.id, GetDecisions)
            .await?
            .parked
            .is_some()
        {
            return go(&format!("/runs/{}/decisions", run.line.id));
        }
    }
    let detail = console.edge.runs.ask(console.caller(), run.line.id, Inspect).await?;
    let gate = gate(console, &run).await;
    let has_moved = matches!(notice.refusal(), Some(Code::AttemptStale | Code::AttemptConflict));
    // The answer to one step must not fill the form of the next.
    let typed = if has_moved { &Fields::default() } else { typed };
    if gate.is_some() && !has_moved {
        unsent.clear();
    }
    render(notice.refusal(), &Waiting { console, notice, typed, unsent, run, detail, gate })
}

pub(crate) async fn show(Path(id): Path<String>, console: Console) -> Page {
    page(&console, &id, Notice::None, &Fields::default()).await
}

/// It uses up the attempt that the agent was shown, so the agent is sent on to the next step.
pub(crate) async fn answer(Path(id): Path<String>, Posted { console, form }: Posted) -> Page {
    console.permit::<DriveRuns>()?;
    let run = own_run(&console, &id).await?;
    let answered = async {
        let shown = gate(&console, &run).await;
        let shown = shown.filter(|(step, _)| step.attempt_id.to_string() == form.get("attempt"));
        let moved_on = "The run has moved on since this page was opened, so nothing was sent.";
        let (step, fields) = shown.ok_or_else(|| Problem::new(Code::AttemptStale, moved_on))?;
        let input = fields.read(&form)?.into();
        let attempt = step.attempt_id;
        let (input_text, teleport_to, audience) = (None, None, Audience::default());
        let step = Step { attempt, input, input_text, teleport_to, is_persons: true, audience };
        match console.edge.runs.ask(console.caller(), run.line.id, step).await?.open {
            Some(next) if next.outcome == EntryOutcome::Refused => {
                Err(Problem::invalid("The step refused this answer.").with_details(next.errors))
            }
            _ => Ok(()),
        }
    };
    match answered.await {
        Ok(()) => go(&format!("/runs/{}", run.line.id)),
        Err(problem) => page(&console, &id, Notice::Failed(problem), &form).await,
    }
}

pub(crate) async fn unlock(Path(id): Path<String>, Posted { console, form }: Posted) -> Page {
    console.permit::<DriveRuns>()?;
    let run = own_run(&console, &id).await?;
    let unlock = Unlock { pin: form.get("pin").trim().into() };
    match console.edge.runs.ask(console.caller(), run.line.id, unlock).await {
        Ok(_) => go(&format!("/runs/{}", run.line.id)),
        Err(problem) => page(&console, &id, Notice::Failed(problem), &form).await,
    }
}
