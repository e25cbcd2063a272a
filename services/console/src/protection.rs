//! Protecting workflows, and deciding on their drafts and deletions.

use askama::Template;
use axum::extract::Path;
use clew_edge::Edge;
use clew_library::{Protection, ProtectionRow, Visibility};
use clew_protocol::{Problem, WorkflowId, links};

use crate::{
    console::{Console, Posted},
    fields::Fields,
    question::Question,
    view::{Notice, Page, abridged, go, moment, named, render},
};

pub(crate) const TAB: &str = links::PROTECTION;

#[derive(Template)]
#[template(path = "protections.html")]
struct List<'a> {
    console: &'a Console,
    notice: Notice,
    workflows: Vec<ProtectionRow>,
}

pub(crate) async fn list(console: Console) -> Page {
    let workflows = console.edge.library.protections(&console.permit()?).await?;
    render(None, &List { console: &console, notice: Notice::None, workflows })
}

#[derive(Template)]
#[template(path = "protection.html")]
struct One<'a> {
    console: &'a Console,
    notice: Notice,
    it: Protection,
}

pub(crate) async fn show(Path(id): Path<String>, console: Console, query: Fields) -> Page {
    let it = console.edge.library.protection(&console.permit()?, named(&id)?).await?;
    let said = "It is saved as a draft. Runs do not follow it until it is published.";
    let is_new = query.filled("drafted").is_some() && it.draft.is_some();
    let notice = if is_new { Notice::Done(said.into()) } else { Notice::None };
    render(None, &One { console: &console, notice, it })
}

/// After a save that has made only a draft.
pub(crate) fn go_to_draft(workflow: WorkflowId) -> Page {
    go(&format!("{}?drafted=1", links::draft(workflow)))
}

/// What an action is called and what it ends, if anything.
fn loss(action: &str) -> Option<(&'static str, &'static str)> {
    Some(match action {
        "unprotect" => (
            "Lift the protection",
            "A token's saves take effect with no review, unless they weaken a gate.",
        ),
        "discard" => ("Discard the draft", "Its changes are lost. The published revision stays."),
        "delete" => ("Delete the workflow", "This cannot be undone. Runs in progress go on."),
        _ => return None,
    })
}

pub(crate) async fn change(Path(id): Path<String>, Posted { console, form }: Posted) -> Page {
    let (permit, id, Edge { library, .. }): (_, WorkflowId, _) =
        (console.permit()?, named(&id)?, &*console.edge);
    if let Some((deed, effect)) = loss(form.get("action")).filter(|_| !form.is_sure()) {
        let slug = library.protection(&permit, id).await?.workflow.slug;
        return Question::new(&form, deed, slug).effect(effect).ask();
    }
    let changed = match form.get("action") {
        "protect" => library.protect(&permit, id, true).await,
        "unprotect" => library.protect(&permit, id, false).await,
        "publish" => library.publish(&permit, id, named(form.get("draft"))?).await.map(drop),
        "discard" => library.discard(&permit, id, named(form.get("draft"))?).await,
        "keep" => library.decide_on_deletion(&permit, id, false).await,
        "delete" => match library.decide_on_deletion(&permit, id, true).await {
            Ok(()) => return go(TAB),
            refused => refused,
        },
        _ => Err(Problem::invalid(
            "`action` must be protect, unprotect, publish, discard, delete or keep.",
        )),
    };
    let Err(problem) = changed else { return go(&links::draft(id)) };
    let (it, notice) = (library.protection(&permit, id).await?, Notice::Failed(problem));
    render(notice.refusal(), &One { console: &console, notice, it })
}
