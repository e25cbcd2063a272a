//! One run that waits for a person: for a PIN, a reply to a question, or the answer to a step.

use askama::Template;
use axum::extract::Path;
use clew_identity::action::{DriveRuns, OverseeRuns, Steer};
use clew_insight::{LineFilter, Seen};
use clew_protocol::{
    Audience, Code, Concern, DisplayStatus, EntryOutcome, ExecutionId, ForPerson, GetDecisions,
    GetStory, PresentedStep, Problem, Result, RunDetail, Steering, Step, Story, Unlock, links,
};

use crate::{
    answer_form::{AnswerForm, Control},
    concern,
    console::{Console, LongPosted, Posted},
    fields::Fields,
    inbox::TAB,
    prose, show,
    view::{HOME, Notice, Page, go, render},
};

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
    gate: Option<Gate>,
}

struct Gate {
    step: PresentedStep,
    words: ForPerson,
    form: AnswerForm,
    /// Whether it can be sent without one of the ready answers.
    has_own_button: bool,
}

/// The run, if what it needs comes to this person.
pub(crate) async fn attended(console: &Console, id: ExecutionId) -> Result<Option<Seen>> {
    let ids = [id];
    let filter = LineFilter { ids: Some(&ids), ..LineFilter::default() };
    Ok(console.edge.insight.attended(console.permit()?, filter, 1).await?.pop())
}

async fn their_run(console: &Console, id: &str) -> Result<Seen> {
    attended(console, ExecutionId::read(id)?).await?.ok_or_else(|| Problem::run_not_found(id))
}

/// The run as this person may see it, and its step if it waits at a `humanGate`.
async fn present(console: &Console, run: &Seen) -> Result<(Box<RunDetail>, Option<Gate>)> {
    let now = GetStory { before: i64::MAX, limit: 0 };
    let Story { detail, step, for_person, .. } =
        *console.edge.runs.attend(console.caller(), run.line.id, now).await?;
    let gate = step.filter(|it| it.takes_answer).zip(for_person).map(|(step, words)| Gate {
        form: AnswerForm::of(step.input_schema.as_ref()),
        has_own_button: true,
        step,
        words,
    });
    Ok((detail, gate))
}

pub(crate) fn may_open(console: &Console, run: &Seen) -> bool {
    run.is_own() || console.may::<OverseeRuns>()
}

/// The run's own page, if this person may open it.
fn leave(console: &Console, run: &Seen) -> Page {
    match may_open(console, run) {
        true => go(&format!("/runs/{}", run.line.id)),
        false => go(TAB),
    }
}

/// Where what the run needs is decided, if that is not here.
async fn better_page(console: &Console, run: &Seen) -> Result<Option<String>> {
    let (edge, id) = (&console.edge, run.line.id);
    let is_stuck = !matches!(run.line.concern, None | Some(Concern::Unanswered | Concern::Parked));
    let is_asking = run.line.status == DisplayStatus::WaitingUser && !run.line.is_at_gate;
    if is_stuck && !is_asking && run.line.status != DisplayStatus::Locked {
        return Ok(may_open(console, run).then(|| format!("{HOME}/{id}")));
    }
    if edge.runs.attend(console.caller(), id, GetDecisions).await?.parked.is_some() {
        return Ok(Some(format!("{HOME}/{id}/decisions")));
    }
    let approval = edge.gates.open_approval(&console.permit()?, id).await?;
    Ok(approval.map(|at| links::approval(at.run, at.number)))
}

async fn page(console: &Console, id: &str, notice: Notice, typed: &Fields) -> Page {
    let run = their_run(console, id).await?;
    let mut unsent: Vec<_> = AnswerForm::typed_in(typed).chain(typed.filled("text")).collect();
    // Another page would not have what was typed.
    if unsent.is_empty()
        && notice.refusal().is_none()
        && let Some(page) = better_page(console, &run).await?
    {
        return go(&page);
    }
    let (detail, mut gate) = present(console, &run).await?;
    if let Some(Gate { form, words, has_own_button, .. }) = &mut gate {
        *has_own_button = form.make_way_for(words);
    }
    let has_moved = matches!(notice.refusal(), Some(Code::AttemptStale | Code::AttemptConflict));
    // The answer to one step must not fill the form of the next.
    let typed = if has_moved { &Fields::default() } else { typed };
    if (gate.is_some() || detail.awaiting_user.is_some()) && !has_moved {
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
        let shown = shown.filter(|it| it.step.attempt_id.to_string() == form.get("attempt"));
        let moved_on = "The run has moved on since this page was opened, so nothing was sent.";
        let Gate { step, form: fields, words, .. } =
            shown.ok_or_else(|| Problem::new(Code::AttemptStale, moved_on))?;
        let input = match form.parsed::<usize>("ready")?.and_then(|index| words.answers.get(index))
        {
            Some((_, ready)) => fields.read_over(&form, ready, words.comment.as_deref())?.into(),
            None => fields.read(&form)?.into(),
        };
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
    let unlock = Unlock { pin: form.get("pin").trim().into(), is_persons: true };
    match console.edge.runs.attend(console.caller(), run.line.id, unlock).await {
        Ok(_) => leave(&console, &run),
        Err(problem) => page(&console, &id, Notice::Failed(problem), &form).await,
    }
}

pub(crate) async fn reply(Path(id): Path<String>, Posted { console, form }: Posted) -> Page {
    console.permit::<Steer>()?;
    let run = their_run(&console, &id).await?;
    let said: Vec<_> = [form.filled("option"), form.filled("text")].into_iter().flatten().collect();
    let (by, seen) = (console.current.name.clone(), form.parsed("seen")?.unwrap_or(0));
    let reply = Steering::Answer { by, text: said.join("\n"), seen };
    match console.edge.runs.attend(console.caller(), run.line.id, reply).await {
        Ok(()) => leave(&console, &run),
        Err(problem) => page(&console, &id, Notice::Failed(problem), &form).await,
    }
}
