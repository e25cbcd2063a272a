//! A workflow's revisions, and what each changed.

use askama::Template;
use axum::extract::Path;
use clew_document::Syntax;
use clew_library::{Part, Reference, RevisionList, compare_lines};
use clew_protocol::{Code, Problem};
use clew_runtime::offload;

use crate::{
    console::{Console, Posted},
    fields::Fields,
    people::People,
    protection::go_to_draft,
    question::Question,
    show,
    view::{Notice, Page, abridged, go, render},
    workflows::{Subject, TAB},
};

const PART: &str = "/versions";
const PER_PAGE: u32 = 30;

#[derive(Template)]
#[template(path = "workflow_versions.html")]
struct Versions<'a> {
    console: &'a Console,
    notice: Notice,
    workflow: Subject,
    list: RevisionList,
    from: i32,
    to: i32,
    changes: Vec<Part>,
    /// Of the revision `to`.
    text: String,
    people: People,
}

pub(crate) async fn list(Path(name): Path<String>, console: Console, query: Fields) -> Page {
    let (workflow, permit) = (Subject::find(&console, &name).await?, console.permit()?);
    let (library, reference) = (&console.edge.library, workflow.reference());
    let page = clew_protocol::Page { limit: PER_PAGE, offset: 0 };
    let list = library.revisions(&permit, &reference, query.parsed("before")?, page).await?;
    let to: i32 = query.parsed("to")?.unwrap_or(workflow.located.revision);
    let from = query.parsed("from")?.unwrap_or(to.saturating_sub(1).max(1));
    let file = |revision| library.file(&permit, &reference, Some(revision), Syntax::Yaml);
    let (earlier, text) = (file(from).await?, file(to).await?);
    let (changes, text) = offload(move || (compare_lines(&earlier, &text), text)).await?;
    let people = People::named(&console, list.revisions.iter().flat_map(|it| &it.author).collect());
    let (console, notice, people) = (&console, Notice::None, people.await?);
    render(None, &Versions { console, notice, workflow, list, from, to, changes, text, people })
}

pub(crate) async fn restore(Path(name): Path<String>, Posted { console, form }: Posted) -> Page {
    let (permit, reference) = (console.permit()?, Reference::parse(&name)?);
    let revision =
        form.parsed("revision")?.ok_or_else(|| Problem::invalid("Choose a revision."))?;
    if console.edge.library.open_for_editing(&console.permit()?, &reference, None).await?.is_draft {
        let message = "This workflow has a draft, which restoring would replace. Publish or discard \
                       the draft first.";
        return Err(Problem::new(Code::RevisionConflict, message).into());
    }
    let workflow = Subject::find(&console, &name).await?;
    if workflow.is_protected && !form.is_sure() {
        return Question::new(&form, "Restore it as a draft", format!("Revision {revision}"))
            .effect("The workflow is protected, so this makes a draft.")
            .effect("Runs go on starting on the current revision until the draft is published.")
            .ask();
    }
    let saved =
        console.edge.library.rollback(&permit, &reference, revision, form.parsed("over")?).await?;
    match saved.draft {
        Some(_) => go_to_draft(saved.workflow_id),
        None => go(&format!("{TAB}/{}{PART}", saved.workflow_id)),
    }
}
