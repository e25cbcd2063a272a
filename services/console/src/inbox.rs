//! All that waits for a person.

use askama::Template;
use axum::extract::Path;
use clew_gates::{Confirmation, PendingApproval};
use clew_identity::action::{DriveRuns, ManageTriggers, OverseeRuns, Promote};
use clew_insight::{LineFilter, Seen};
use clew_library::ProtectionRow;
use clew_protocol::{
    Audience, Code, DisplayStatus, EntryOutcome, ExecutionId, GetDecisions, GetStory,
    PresentedStep, Problem, Result, RunDetail, Step, Story, Trigger, Unlock, links,
};

use crate::{
    answer_form::{AnswerForm, Control},
    console::{Console, LongPosted, Posted},
    fields::Fields,
    people::People,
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
    failing_triggers: Vec<Trigger>,
    people: People,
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
    let statuses = Some(&[DisplayStatus::WaitingUser, DisplayStatus::Locked][..]);
    let filter = LineFilter { statuses, ..LineFilter::default() };
    let mut runs = console.edge.insight.attended(console.permit()?, filter, SHOWN).await?;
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
    let failing_triggers = match console.may::<ManageTriggers>() {
        true => console.edge.triggers.list(&console.permit()?, None, true, SHOWN).await?,
        false => Vec::new(),
    };
    let starters = approvals.iter().map(|it| &it.starter_handle);
    let handles = starters.chain(confirmations.iter().map(|it| &it.requester_handle));
    let people = People::named(&console, handles.collect()).await?;
    let (console, notice) = (&console, Notice::None);
    render(
        None,
        &Inbox {
            console,
            notice,
            runs,
            approvals,
            confirmations,
            workflows,
            proposed_skills,
            failing_triggers,
            people,
        },
    )
}

/// The run, if what it needs comes to this person.
pub(crate) async fn attended(console: &Console, id: ExecutionId) -> Result<Option<Seen>> {
    let filter = LineFilter { id: Some(id), ..LineFilter::default() };
    Ok(console.edge.insight.attended(console.permit()?, filter, 1).await?.pop())
}

async fn their_run(console: &Console, id: &str) -> Result<Seen> {
    attended(console, ExecutionId::read(id)?).await?.ok_or_else(|| Problem::run_not_found(id))
}

/// The run as this person may see it, and its step if it waits at a `humanGate`.
async fn present(
    console: &Console,
    run: &Seen,
) -> Result<(Box<RunDetail>, Option<(PresentedStep, AnswerForm)>)> {
    let now = GetStory { before: i64::MAX, limit: 0 };
    let Story { detail, step, .. } =
        *console.edge.runs.attend(console.caller(), run.line.id, now).await?;
    let is_at_gate = run.line.is_at_gate && run.line.status == DisplayStatus::WaitingUser;
    // The two were read apart, and must be of the same step.
    let step = step.filter(|it| {
        is_at_gate && it.takes_answer && it.attempt_id.sequence() <= run.line.row_version
    });
    let form = AnswerForm::of(step.as_ref().and_then(|step| step.input_schema.as_ref()));
    Ok((detail, step.map(|step| (step, form))))
}

fn may_open(console: &Console, run: &Seen) -> bool {
    run.is_own() || console.may::<OverseeRuns>()
}

/// The run's own page, if this person may open it.
fn leave(console: &Console, run: &Seen) -> Page {
    match may_open(console, run) {
        true => go(&format!("/runs/{}", run.line.id)),
        false => go(TAB),
    }
}

async fn page(console: &Console, id: &str, notice: Notice, typed: &Fields) -> Page {
    let run = their_run(console, id).await?;
    let mut unsent: Vec<_> = AnswerForm::typed_in(typed).collect();
    // Another page would not have what was typed.
    if unsent.is_empty() {
        if let Some(at) = console.edge.gates.open_approval(&console.permit()?, run.line.id).await? {
            return go(&links::approval(at.run, at.number));
        }
        if console
            .edge
            .runs
            .attend(console.caller(), run.line.id, GetDecisions)
            .await?
            .parked
            .is_some()
        {
            return go(&format!("/runs/{}/decisions", run.line.id));
        }
    }
    let (detail, gate) = present(console, &run).await?;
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
pub(crate) async fn answer(
    Path(id): Path<String>,
    LongPosted(Posted { console, form }): LongPosted,
) -> Page {
    console.permit::<DriveRuns>()?;
    let run = their_run(&console, &id).await?;
    let answered = async {
        let (_, shown) = present(&console, &run).await?;
        let shown = shown.filter(|(step, _)| step.attempt_id.to_string() == form.get("attempt"));
        let moved_on = "The run has moved on since this page was opened, so nothing was sent.";
        let (step, fields) = shown.ok_or_else(|| Problem::new(Code::AttemptStale, moved_on))?;
        let input = fields.read(&form)?.into();
        let attempt = step.attempt_id;
        let (input_text, teleport_to, audience) = (None, None, Audience::default());
        let step = Step { attempt, input, input_text, teleport_to, is_persons: true, audience };
        match console.edge.runs.attend(console.caller(), run.line.id, step).await?.open {
            Some(next) if next.outcome == EntryOutcome::Refused => {
                Err(Problem::invalid("The step refused this answer.").with_details(next.errors))
            }
            _ => Ok(()),
        }
    };
    match answered.await {
        Ok(()) => leave(&console, &run),
        Err(problem) => page(&console, &id, Notice::Failed(problem), &form).await,
    }
}

pub(crate) async fn unlock(Path(id): Path<String>, Posted { console, form }: Posted) -> Page {
    console.permit::<DriveRuns>()?;
    let run = their_run(&console, &id).await?;
    let unlock = Unlock { pin: form.get("pin").trim().into() };
    match console.edge.runs.attend(console.caller(), run.line.id, unlock).await {
        Ok(_) => leave(&console, &run),
        Err(problem) => page(&console, &id, Notice::Failed(problem), &form).await,
    }
}
