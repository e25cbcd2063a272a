//! A workflow's source, with the validator's messages at their lines.

use askama::Template;
use axum::extract::Path;
use clew_document::{Document, Position, Syntax, Unreadable};
use clew_identity::action::Author;
use clew_library::{
    Onto, Part, PushError, PushOutcome, Pushed, Seen, Visibility, WorkflowFile, compare_lines,
};
use clew_protocol::{Code, Problem, Result, links};
use clew_runtime::offload;
use clew_workflow::Fault;

use crate::{
    console::{Console, LongPosted, Posted},
    fields::Fields,
    once::unchanged,
    protection::go_to_draft,
    view::{Notice, Page, abridged, go, render},
    workflows::{Subject, TAB},
};

const PART: &str = "/source";

struct Remark {
    line: usize,
    is_error: bool,
    message: String,
    fix: String,
}

/// What the editor holds.
#[derive(Default)]
struct Draft {
    source: String,
    /// What the person began with. A new workflow has none.
    seen: Option<Seen>,
    remarks: Vec<Remark>,
}

#[derive(Template)]
#[template(path = "workflow_source.html")]
struct Source<'a> {
    console: &'a Console,
    notice: Notice,
    workflow: Subject,
    draft: Draft,
    /// Whether the text is that of the draft which waits to be published.
    is_pending: bool,
    /// From the text of a save that got in first to this one.
    conflict: Option<Vec<Part>>,
}

#[derive(Template)]
#[template(path = "workflow_new.html")]
struct New<'a> {
    console: &'a Console,
    notice: Notice,
    draft: Draft,
}

impl Draft {
    fn of(form: &Fields) -> Result<Self> {
        let seen =
            |edition| form.choice("visibility").map(|visibility| Seen { edition, visibility });
        let seen = form.parsed("edition")?.map(seen).transpose()?;
        Ok(Self { source: form.text("source"), seen, remarks: vec![] })
    }

    /// Saves it, unless this is a dry run or it has errors. Either way it gets its remarks.
    async fn push(&mut self, console: &Console, onto: Onto, dry_run: bool) -> Result<Pushed> {
        let invalid = |count| {
            Problem::new(
                Code::InvalidWorkflow,
                format!("It has {count} error(s), and is not saved."),
            )
        };
        let (permit, source) = (console.permit()?, self.source.clone());
        let read =
            move || Document::read(source.as_bytes(), None).map(|it| (WorkflowFile::from(&it), it));
        let (definition, file) = offload(read).await?.map_err(|Unreadable { text, flaw }| {
            let line = Position::of(&text, flaw.bytes.start).line;
            self.remarks.push(Remark {
                line,
                is_error: true,
                message: flaw.message,
                fix: flaw.fix.into(),
            });
            invalid(1)
        })?;
        let (outcome, faults) =
            match console.edge.library.push(&permit, definition, onto, dry_run).await {
                Ok(mut pushed) => {
                    let warnings = std::mem::take(&mut pushed.warnings);
                    (Ok(pushed), warnings)
                }
                Err(PushError::Invalid { count, errors }) => (Err(invalid(count)), errors),
                Err(PushError::Refused(problem)) => return Err(problem),
            };
        let is_error = outcome.is_err();
        let place = move |Fault { pointer, focus, message, fix, .. }| {
            let line = Position::of(file.text(), file.find(&pointer, &focus).start).line;
            Remark { line, is_error, message, fix: fix.to_string() }
        };
        self.remarks = offload(move || faults.into_iter().map(place).collect()).await?;
        self.remarks.sort_by_key(|remark| remark.line);
        outcome
    }
}

fn checked(outcome: Result<Pushed>) -> Notice {
    outcome.map(|_| Notice::Done("It is valid. It is not saved yet.".into())).into()
}

pub(crate) async fn show(Path(name): Path<String>, console: Console, query: Fields) -> Page {
    let workflow = Subject::find(&console, &name).await?;
    let syntax = match query.get("as") {
        "json" => Some(Syntax::Json),
        "yaml" => Some(Syntax::Yaml),
        _ => None,
    };
    let (permit, reference) = (console.permit()?, workflow.reference());
    let opened = console.edge.library.open_for_editing(&permit, &reference, syntax).await?;
    let saved = |_| Notice::Done(format!("Saved. This is revision {}.", workflow.located.revision));
    let notice = query.filled("saved").map_or(Notice::None, saved);
    let draft = Draft { source: opened.text, seen: Some(opened.seen), remarks: Vec::new() };
    let (console, is_pending) = (&console, opened.is_draft);
    render(None, &Source { console, notice, workflow, draft, is_pending, conflict: None })
}

pub(crate) async fn save(
    Path(name): Path<String>,
    LongPosted(Posted { console, form }): LongPosted,
) -> Page {
    console.permit::<Author>()?;
    let mut draft = Draft::of(&form)?;
    let workflow = match Subject::find(&console, &name).await {
        Ok(workflow) => workflow,
        // It may have been deleted meanwhile. The text can still be saved as a new workflow.
        Err(problem) => {
            let (notice, draft) = (Notice::Failed(problem), Draft { seen: None, ..draft });
            return render(notice.refusal(), &New { console: &console, notice, draft });
        }
    };
    let onto = match draft.seen {
        Some(seen) => Onto::Opened { reference: workflow.reference(), seen },
        None => Onto::Named { reference: workflow.reference(), expected_revision: None },
    };
    let dry_run = form.filled("check").is_some();
    let notice = match draft.push(&console, onto, dry_run).await {
        Ok(Pushed { outcome: PushOutcome::Drafted, .. }) if !dry_run => {
            return go_to_draft(workflow.located.id);
        }
        Ok(_) if !dry_run => return go(&format!("{}{PART}?saved=1", workflow.path)),
        outcome => checked(outcome),
    };
    let (mut is_pending, mut conflict) = (false, None);
    if let (Some(Code::RevisionConflict), Some(seen), false) =
        (notice.refusal(), &mut draft.seen, dry_run)
    {
        let (permit, syntax) = (console.permit()?, Some(Syntax::of_text(&draft.source)));
        let theirs =
            console.edge.library.open_for_editing(&permit, &workflow.reference(), syntax).await?;
        // Now that they are shown what they would replace, their next save may do so.
        (seen.edition, is_pending) = (theirs.seen.edition, theirs.is_draft);
        let ours = draft.source.clone();
        conflict = Some(offload(move || compare_lines(&theirs.text, &ours)).await?);
    }
    let console = &console;
    let page = Source { console, notice, workflow, draft, is_pending, conflict };
    unchanged(render(page.notice.refusal(), &page))
}

pub(crate) async fn blank(console: Console) -> Page {
    console.permit::<Author>()?;
    render(None, &New { console: &console, notice: Notice::None, draft: Draft::default() })
}

pub(crate) async fn create(LongPosted(Posted { console, form }): LongPosted) -> Page {
    let (mut draft, dry_run) = (Draft::of(&form)?, form.filled("check").is_some());
    let notice = match draft.push(&console, Onto::Nothing, dry_run).await {
        Ok(Pushed { workflow_id: Some(id), .. }) if !dry_run => return go(&format!("{TAB}/{id}")),
        outcome => checked(outcome),
    };
    unchanged(render(notice.refusal(), &New { console: &console, notice, draft }))
}
