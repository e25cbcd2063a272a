//! The blocks of text that agents are given, each beside its default.

use askama::Template;
use axum::extract::Path;
use clew_briefing::Kind;
use clew_identity::action::Govern;
use clew_knowledge::{OpenedItem, PromptBlock, Shelving};
use clew_library::{Part, compare_lines};
use clew_protocol::{Code, Problem, TextFile};
use clew_runtime::offload;

use crate::{
    console::{Console, LongPosted, Posted},
    fields::Fields,
    question::Question,
    view::{Notice, Page, abridged, go, render},
};

const TAB: &str = "/prompts";

#[derive(Template)]
#[template(path = "prompts.html")]
struct Blocks<'a> {
    console: &'a Console,
    notice: Notice,
    project: &'a str,
    blocks: Vec<PromptBlock>,
}

#[derive(Template)]
#[template(path = "prompt.html")]
struct Block<'a> {
    console: &'a Console,
    notice: Notice,
    project: &'a str,
    block: PromptBlock,
    text: String,
    /// That of the override, if there is one.
    version: Option<i32>,
    /// From the text of a save that got in first to the one that was typed.
    conflict: Option<Vec<Part>>,
    changes: Vec<Part>,
    may_change: bool,
}

/// Where the override of a block is kept.
struct Slot<'a> {
    shelving: Shelving,
    kind: Kind,
    name: &'a str,
    path: String,
}

impl<'a> Slot<'a> {
    fn of(block: &'a str, fields: &Fields) -> Self {
        let shelving =
            Shelving { project: fields.filled("project").map(Into::into), personal: false };
        match block.strip_prefix("role.") {
            Some(name) => {
                Self { shelving, kind: Kind::Role, name, path: format!("roles/{name}.md") }
            }
            None => Self {
                shelving,
                kind: Kind::Prompt,
                name: block,
                path: format!("prompts/{block}.md"),
            },
        }
    }
}

pub(crate) async fn list(console: Console, query: Fields) -> Page {
    let blocks =
        console.edge.knowledge.prompt_blocks(&console.permit()?, query.filled("project")).await?;
    render(
        None,
        &Blocks { console: &console, notice: Notice::None, project: query.get("project"), blocks },
    )
}

async fn page(console: &Console, id: &str, notice: Notice, typed: &Fields) -> Page {
    let (permit, slot) = (console.permit()?, Slot::of(id, typed));
    let block = console
        .edge
        .knowledge
        .prompt_blocks(&permit, typed.filled("project"))
        .await?
        .into_iter()
        .find(|it| it.id == id);
    let block = block.ok_or_else(|| Problem::new(Code::NotFound, "There is no such block."))?;
    let item = match console
        .edge
        .knowledge
        .knowledge_item(&permit, &slot.shelving, (slot.kind, slot.name), None)
        .await
    {
        Err(problem) if problem.code == Code::NotFound => None,
        found => Some(found?),
    };
    let version = item.as_ref().map(|item| item.version);
    let stored = item.and_then(|item| item.files.into_iter().next()).map(|file| file.text);
    let mut conflict = None;
    // The form now names the current version, so the person must see what it has.
    if let Some(theirs) = stored.clone().filter(|_| typed.filled("text").is_some())
        && version != typed.parsed("version")?
    {
        let ours = typed.text("text");
        conflict = Some(offload(move || compare_lines(&theirs, &ours)).await?);
    }
    let [old, new] = [block.default, &block.text].map(|text| format!("{text}\n"));
    let page = Block {
        changes: offload(move || compare_lines(&old, &new)).await?,
        version,
        conflict,
        text: typed.filled("text").map(Into::into).or(stored).unwrap_or_else(|| block.text.clone()),
        project: typed.get("project"),
        may_change: console.may::<Govern>(),
        console,
        notice,
        block,
    };
    render(page.notice.refusal(), &page)
}

pub(crate) async fn show(Path(id): Path<String>, console: Console, query: Fields) -> Page {
    page(&console, &id, Notice::None, &query).await
}

pub(crate) async fn save(
    Path(id): Path<String>,
    LongPosted(Posted { console, form }): LongPosted,
) -> Page {
    console.permit::<Govern>()?;
    let (caller, Slot { shelving, kind, name, path }) =
        (&console.current.principal, Slot::of(&id, &form));
    let here = format!("{TAB}/{id}{}", Fields::default().with("project", form.get("project")));
    if form.filled("reset").is_some() && !form.is_sure() {
        return Question::new(&form, "Reset the block", &id)
            .effect("Your text is removed, and new runs get what it has replaced.")
            .back_to(here)
            .ask();
    }
    let opened = form.parsed("version")?.map(|version| OpenedItem { kind, name, version });
    let file = form.filled("reset").is_none().then(|| TextFile { path, text: form.text("text") });
    let saved = console
        .edge
        .knowledge
        .edit_knowledge(caller, &shelving, opened, Vec::from_iter(file))
        .await;
    match saved {
        Ok(_) => go(&here),
        Err(problem) => page(&console, &id, Notice::Failed(problem), &form).await,
    }
}
