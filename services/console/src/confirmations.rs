//! A migration or a fork past a gate: for the administrator who answers, and whoever has asked.

use askama::Template;
use axum::extract::Path;
use clew_gates::{Change, Confirmation};
use clew_identity::action::Confirm;
use clew_insight::{LineFilter, Seen};
use clew_protocol::{Intervened, InterventionOutcome, links};

use crate::{
    console::{Console, Posted},
    inbox::TAB,
    people::People,
    show,
    view::{Notice, Page, go, moment, named, render},
};

/// More than one request has.
const MAX_RUNS: u32 = 200;

#[derive(Template)]
#[template(path = "confirmation.html")]
struct Request<'a> {
    console: &'a Console,
    notice: Notice,
    confirmation: &'a Confirmation,
    /// What became of each run, once it is confirmed.
    done: Option<&'a [Intervened]>,
    seen: Vec<Seen>,
    may_answer: bool,
    people: People,
}

impl Request<'_> {
    fn is_open(&self) -> bool {
        let Confirmation { is_over, answer, .. } = self.confirmation;
        !is_over || answer.as_ref().is_some_and(|answer| answer.done.is_none())
    }

    fn runs(&self) -> impl Iterator<Item = (&Intervened, Option<&Seen>)> {
        let runs = self.done.unwrap_or(self.confirmation.change.runs()).iter();
        runs.map(|run| (run, self.seen.iter().find(|it| it.line.id == run.execution_id)))
    }
}

fn word(outcome: &InterventionOutcome) -> &'static str {
    match outcome {
        InterventionOutcome::Moved => "moved",
        InterventionOutcome::Forked => "new run",
        _ => "not changed",
    }
}

pub(crate) async fn show(Path(id): Path<String>, console: Console) -> Page {
    let confirmation = &console.edge.gates.confirmation(console.caller(), named(&id)?).await?;
    let answer = confirmation.answer.as_ref();
    let done = answer.filter(|it| it.is_confirmed).and_then(|it| it.done.as_deref());
    let runs = done.unwrap_or(confirmation.change.runs());
    let ids: Vec<_> = runs.iter().map(|it| it.execution_id).collect();
    let filter = LineFilter { ids: Some(&ids), ..LineFilter::default() };
    let handles =
        answer.map(|it| &it.by_handle).into_iter().chain([&confirmation.requester_handle]);
    let page = Request {
        seen: console.edge.insight.runs(console.caller(), filter, MAX_RUNS).await?,
        people: People::named(&console, handles.collect()).await?,
        may_answer: !confirmation.is_over && console.may::<Confirm>(),
        console: &console,
        notice: Notice::None,
        confirmation,
        done,
    };
    render(None, &page)
}

pub(crate) async fn confirm(Path(id): Path<String>, Posted { console, .. }: Posted) -> Page {
    let (permit, id) = (console.permit()?, named(&id)?);
    console.edge.gates.confirm(&permit, id).await?;
    go(&links::confirmation(id))
}

pub(crate) async fn decline(Path(id): Path<String>, Posted { console, .. }: Posted) -> Page {
    console.edge.gates.decline(&console.permit()?, named(&id)?).await?;
    go(TAB)
}
