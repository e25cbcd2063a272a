//! An approval: its subject, what has changed in it, and each decision.

use askama::Template;
use axum::extract::Path;
use clew_gates::{Approval, Visit};
use clew_insight::Seen;
use clew_protocol::{Decision, Problem, Result, links};
use clew_runtime::offload;

use crate::{
    console::{Console, Posted},
    inbox::TAB,
    people::People,
    prose, show,
    view::{Notice, Page, abridged, go, moment, named, render},
    waiting::may_open,
};

#[derive(Template)]
#[template(path = "approval.html")]
struct Subject<'a> {
    console: &'a Console,
    notice: Notice,
    approval: Approval,
    /// As HTML: laid out, and as it is.
    subject: (String, String),
    run: Seen,
    typed_comment: &'a str,
    people: People,
}

async fn page(console: &Console, notice: Notice, approval: Approval, typed_comment: &str) -> Page {
    let earlier = approval.earlier.iter().flat_map(|it| &it.decisions);
    let deciders = approval.decisions.iter().chain(earlier).map(|it| &it.handle);
    let handles = deciders.chain(&approval.approvers).chain([&approval.starter_handle]);
    let people = People::named(console, handles.collect()).await?;
    let id = approval.visit.run;
    let run = console.edge.insight.under_review(console.permit()?, &[id]).await?.pop();
    let (run, text) = (run.ok_or_else(|| Problem::run_not_found(id))?, approval.subject.clone());
    let subject = offload(move || (prose::rendered(&text), prose::exact(&text))).await?;
    render(
        notice.refusal(),
        &Subject { console, notice, approval, subject, run, typed_comment, people },
    )
}

fn visit(Path((run, number)): Path<(String, String)>) -> Result<Visit> {
    Ok(Visit { run: named(&run)?, number: named(&number)? })
}

pub(crate) async fn show(path: Path<(String, String)>, console: Console) -> Page {
    let approval = console.edge.gates.approval(&console.permit()?, visit(path)?).await?;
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
