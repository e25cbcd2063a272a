//! Skills, standards and documents: the organization's, a project's, or a person's own.

use askama::Template;
use clew_briefing::Kind;
use clew_identity::action::{WriteKnowledge, WriteNotes};
use clew_knowledge::{KnowledgeItem, ListKnowledge, OpenedItem, Shelving};
use clew_library::{Part, compare_lines};
use clew_protocol::{Code, Result, TextFile};
use clew_runtime::offload;

use crate::{
    console::{Console, LongPosted, Posted},
    fields::Fields,
    question::Question,
    show,
    view::{Notice, Page, abridged, go, render},
};

const TAB: &str = "/knowledge";
const PER_PAGE: u32 = 100;
/// No project can have this name.
const PERSONAL: &str = "~";

fn shelving(fields: &Fields) -> Shelving {
    let project = fields.filled("shelf").filter(|name| *name != PERSONAL).map(Into::into);
    Shelving { project, personal: fields.get("shelf") == PERSONAL }
}

fn may_write(console: &Console, fields: &Fields) -> bool {
    if shelving(fields).personal {
        console.may::<WriteNotes>()
    } else {
        console.may::<WriteKnowledge>()
    }
}

fn path_of(shelf: &str, kind: Kind, name: &str) -> String {
    let mut query = url::form_urlencoded::Serializer::new(String::new());
    query.extend_pairs([("shelf", shelf), ("kind", &kind.to_string()), ("name", name)]);
    format!("{TAB}/item?{}", query.finish())
}

#[derive(Template)]
#[template(path = "knowledge.html")]
struct Shelf<'a> {
    console: &'a Console,
    notice: Notice,
    query: &'a Fields,
    projects: Vec<String>,
    items: Vec<KnowledgeItem>,
    more: Option<String>,
}

pub(crate) async fn list(console: Console, query: Fields) -> Page {
    let permit = console.permit()?;
    let after = query.get("after").split_once(':').map(|(kind, name)| (kind.into(), name.into()));
    let wanted = ListKnowledge { kind: None, after, limit: PER_PAGE, with_files: false };
    let (items, has_more) =
        console.edge.knowledge.list_knowledge(&permit, &shelving(&query), wanted).await?;
    let more = items
        .last()
        .filter(|_| has_more)
        .map(|it| query.with("after", format!("{}:{}", it.kind, it.name)));
    let projects = console.edge.knowledge.projects(&permit).await?;
    render(
        None,
        &Shelf { console: &console, notice: Notice::None, query: &query, projects, items, more },
    )
}

#[derive(Template)]
#[template(path = "knowledge_item.html")]
struct Item<'a> {
    console: &'a Console,
    notice: Notice,
    typed: &'a Fields,
    /// `None` for a new one.
    item: Option<KnowledgeItem>,
    file: TextFile,
    /// Of the item as it is stored.
    warnings: Vec<String>,
    versions: Vec<KnowledgeItem>,
    /// From the version that was asked for, to the current one.
    changes: Option<Vec<Part>>,
    /// From the text of a save that got in first to the one that was typed.
    conflict: Option<Vec<Part>>,
}

async fn named(
    console: &Console,
    fields: &Fields,
    version: Option<i32>,
) -> Result<Option<KnowledgeItem>> {
    let Some(name) = fields.filled("name") else { return Ok(None) };
    let (permit, item) = (console.permit()?, (fields.choice("kind")?, name));
    console.edge.knowledge.knowledge_item(&permit, &shelving(fields), item, version).await.map(Some)
}

fn main_file(item: Option<&KnowledgeItem>) -> TextFile {
    let blank = || TextFile { path: String::new(), text: String::new() };
    item.and_then(|item| item.files.first().cloned()).unwrap_or_else(blank)
}

async fn page(console: &Console, notice: Notice, typed: &Fields) -> Page {
    let item = match named(console, typed, None).await {
        // It has been removed meanwhile, and the text can be saved as a new one.
        Err(problem) if problem.code == Code::NotFound && notice.refusal().is_some() => None,
        item => item?,
    };
    let (mut file, mut versions, mut changes) = (main_file(item.as_ref()), Vec::new(), None);
    let mut warnings = Vec::new();
    if let Some(KnowledgeItem { kind, name, files, .. }) = &item {
        let (permit, at) = (console.permit()?, shelving(typed));
        warnings = console.edge.knowledge.warnings(&permit, &at, files.clone()).await?;
        versions = console
            .edge
            .knowledge
            .knowledge_versions(&console.permit()?, &shelving(typed), (*kind, name))
            .await?;
    }
    if let Some(version) = typed.parsed("since")? {
        let (old, new) =
            (main_file(named(console, typed, Some(version)).await?.as_ref()), file.clone());
        changes = Some(offload(move || compare_lines(&old.text, &new.text)).await?);
    }
    let mut conflict = None;
    if typed.filled("text").is_some() {
        let (theirs, ours) = (file.text, typed.text("text"));
        file = TextFile { path: typed.get("path").into(), text: ours.clone() };
        // The form now names the current version, so the person must see what it has.
        if item.as_ref().is_some_and(|item| item.version.to_string() != typed.get("version")) {
            conflict = Some(offload(move || compare_lines(&theirs, &ours)).await?);
        }
    }
    render(
        notice.refusal(),
        &Item { console, notice, typed, item, file, warnings, versions, changes, conflict },
    )
}

pub(crate) async fn show(console: Console, query: Fields) -> Page {
    let saved = "Saved. Runs that start from now on get it.";
    page(
        &console,
        query.filled("saved").map_or(Notice::None, |_| Notice::Done(saved.into())),
        &query,
    )
    .await
}

pub(crate) async fn save(LongPosted(Posted { console, form }): LongPosted) -> Page {
    let (caller, shelving, shelf) =
        (&console.current.principal, shelving(&form), form.get("shelf"));
    if form.filled("remove").is_some() && !form.is_sure() {
        let effect = match shelving.personal {
            true => "New runs no longer get it. Its earlier versions are deleted too.",
            false => "New runs no longer get it. Runs in progress keep the version that they have.",
        };
        return Question::new(&form, "Remove the item", form.get("path"))
            .effect(effect)
            .back_to(path_of(shelf, form.choice("kind")?, form.get("name")))
            .ask();
    }
    let saved = async {
        let item = named(&console, &form, None).await?;
        let opened = item.as_ref().zip(form.parsed("version")?);
        let opened =
            opened.map(|(item, version)| OpenedItem { kind: item.kind, name: &item.name, version });
        if form.filled("remove").is_some() {
            console.edge.knowledge.edit_knowledge(caller, &shelving, opened, Vec::new()).await?;
            return Ok(format!("{TAB}{}", Fields::default().with("shelf", shelf)));
        }
        // A skill's other files stay as they are.
        let others = item.iter().flat_map(|item| &item.files).skip(1).cloned();
        let file = TextFile { path: form.get("path").trim().into(), text: form.text("text") };
        let files = [file].into_iter().chain(others).collect();
        let saved = console.edge.knowledge.edit_knowledge(caller, &shelving, opened, files).await?;
        Ok(saved.map_or(TAB.into(), |item| path_of(shelf, item.kind, &item.name) + "&saved=1"))
    };
    match saved.await {
        Ok(next) => go(&next),
        Err(problem) => page(&console, Notice::Failed(problem), &form).await,
    }
}
