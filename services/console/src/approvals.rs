//! What waits for a person's word: approvals, and migrations and forks past a gate.

use askama::Template;
use axum::extract::{Path, State};
use clew_edge::Edge;
use clew_gates::{Approval, Change, Confirmation, Visit};
use clew_protocol::{Decision, Intervened, InterventionOutcome, Problem, Result, links};

use crate::{
    console::{Console, Posted},
    people::People,
    view::{Notice, Page, Shared, abridged, go, moment, named, render},
};

const TAB: &str = "/inbox";

#[derive(Template)]
#[template(path = "approval.html")]
struct Subject<'a> {
    console: &'a Console,
    notice: Notice,
    approval: Approval,
    typed_comment: &'a str,
    people: People,
}

async fn page(console: &Console, notice: Notice, approval: Approval, typed_comment: &str) -> Page {
    let earlier = approval.earlier.iter().flat_map(|it| &it.decisions);
    let deciders = approval.decisions.iter().chain(earlier).map(|it| &it.handle);
    let handles = deciders.chain(&approval.approvers).chain([&approval.starter_handle]);
    let people = People::named(console, handles.collect()).await?;
    render(notice.refusal(), &Subject { console, notice, approval, typed_comment, people })
}

fn visit(Path((run, number)): Path<(String, String)>) -> Result<Visit> {
    Ok(Visit { run: named(&run)?, number: named(&number)? })
}

pub(crate) async fn show(
    State(edge): Shared,
    path: Path<(String, String)>,
    console: Console,
) -> Page {
    let (at, gates) = (visit(path)?, &edge.gates);
    let read = |permit| async move { gates.approval(&permit, at).await };
    let (console, approval) = console.wherever(read).await?;
    page(&console, Notice::None, approval, "").await
}

pub(crate) async fn reveal(path: Path<(String, String)>, Posted { console, form }: Posted) -> Page {
    let (permit, at) = (console.permit()?, visit(path)?);
    let (notice, approval) = match console.edge.gates.reveal(&permit, at).await {
        Ok(exact) => (Notice::Done("Revealed. The audit history records that.".into()), exact),
        Err(late) => {
            (Notice::Failed(late), console.edge.gates.approval(&console.permit()?, at).await?)
        }
    };
    page(&console, notice, approval, form.get("comment")).await
}

pub(crate) async fn decide(path: Path<(String, String)>, Posted { console, form }: Posted) -> Page {
    let (at, permit) = (visit(path)?, console.permit()?);
    let decided = async {
        let approves = match form.get("decision") {
            "approve" => true,
            "return" => false,
            _ => return Err(Problem::invalid("`decision` must be approve or return.")),
        };
        let (subject_hash, comment) = (form.get("subjectHash").into(), form.get("comment").into());
        let decision = Decision { visit: at.number, subject_hash, approves, comment };
        console.edge.gates.decide(&permit, at.run, decision).await
    };
    let Err(problem) = decided.await else { return go(&links::approval(at.run, at.number)) };
    let approval = console.edge.gates.approval(&console.permit()?, at).await?;
    page(&console, Notice::Failed(problem), approval, form.get("comment")).await
}

#[derive(Template)]
#[template(path = "confirmation.html")]
struct Request<'a> {
    console: &'a Console,
    notice: Notice,
    confirmation: Confirmation,
    /// What became of each run, once it is confirmed.
    done: Option<Vec<Intervened>>,
    people: People,
}

async fn request_page(
    console: &Console,
    confirmation: Confirmation,
    done: Option<Vec<Intervened>>,
) -> Page {
    let people = People::named(console, vec![&confirmation.requester_handle]).await?;
    let notice = done.as_ref().map_or(Notice::None, |_| Notice::Done("Confirmed.".into()));
    render(None, &Request { console, notice, confirmation, done, people })
}

fn word(outcome: &InterventionOutcome) -> &'static str {
    match outcome {
        InterventionOutcome::Moved => "moved",
        InterventionOutcome::Forked => "new run",
        _ => "not changed",
    }
}

pub(crate) async fn show_request(
    State(edge): Shared,
    Path(id): Path<String>,
    console: Console,
) -> Page {
    let (id, gates) = (named(&id)?, &edge.gates);
    let read = |permit| async move { gates.confirmation(&permit, id).await };
    let (console, confirmation) = console.wherever(read).await?;
    request_page(&console, confirmation, None).await
}

pub(crate) async fn confirm(Path(id): Path<String>, Posted { console, .. }: Posted) -> Page {
    let (permit, id, Edge { gates, .. }) = (console.permit()?, named(&id)?, &*console.edge);
    let confirmation = gates.confirmation(&permit, id).await?;
    request_page(&console, confirmation, Some(gates.confirm(&permit, id).await?)).await
}

pub(crate) async fn decline(Path(id): Path<String>, Posted { console, .. }: Posted) -> Page {
    console.edge.gates.decline(&console.permit()?, named(&id)?).await?;
    go(TAB)
}
