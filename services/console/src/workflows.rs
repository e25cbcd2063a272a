//! The workflows that a person may use, and the graph of one.

use std::sync::Arc;

use askama::Template;
use axum::extract::Path;
use clew_identity::action::{Author, DriveRuns, Oversee, ReadWorkflows};
use clew_insight::{Diagram, Trail};
use clew_library::{Among, ListWorkflows, Located, Reference, WorkflowList, WorkflowSort};
use clew_protocol::{Result, SortOrder, VersionId};
use serde_json::Value;

use crate::{
    console::{Console, Posted},
    fields::Fields,
    node::Chosen,
    view::{Notice, Page, go, render},
};

pub(crate) const TAB: &str = "/workflows";
const PER_PAGE: u32 = 100;

/// The workflow that a page is about.
pub(crate) struct Subject {
    pub(crate) located: Located,
    pub(crate) path: String,
    may_read_past: bool,
    pub(crate) may_edit: bool,
    may_run: bool,
    /// Somebody who oversees it may read more than they may start.
    is_usable: bool,
    pub(crate) is_protected: bool,
}

impl Subject {
    pub(crate) async fn find(console: &Console, name: &str) -> Result<Self> {
        let located = find(console, name).await?;
        let may_read_past = located.is_edited_by(&console.permit::<ReadWorkflows>()?);
        let may_edit = may_read_past && console.may::<Author>();
        Ok(Self {
            is_usable: console.edge.library.is_usable(&console.permit()?, located.id).await?,
            is_protected: console.edge.library.is_protected(&console.permit()?, located.id).await?,
            path: format!("{TAB}/{}", located.id),
            located,
            may_read_past,
            may_edit,
            may_run: console.may::<DriveRuns>(),
        })
    }

    /// A workflow's past is its editors'. A built-in's is nobody's secret.
    pub(crate) fn may_read(&self, version: VersionId) -> bool {
        version == self.located.version || self.may_read_past || self.located.owner.is_none()
    }

    pub(crate) fn reference(&self) -> Reference {
        Reference::Id(self.located.id)
    }

    /// Each with what it adds to the path.
    pub(crate) fn pages(&self) -> impl Iterator<Item = (&'static str, &'static str)> {
        let pages = [
            (true, "", "Graph"),
            (self.may_run && self.is_usable, "/start", "Start"),
            (true, "/source", "Source"),
            (self.is_usable, "/preview", "Preview"),
            (true, "/insights", "Insights"),
            (self.may_read_past, "/versions", "Versions"),
            (self.may_run, "/migration", "Migration"),
            (self.may_edit, "/sharing", "Sharing"),
        ];
        pages.into_iter().filter_map(|(is_shown, path, name)| is_shown.then_some((path, name)))
    }
}

pub(crate) async fn find(console: &Console, name: &str) -> Result<Located> {
    console.edge.library.find(&console.permit()?, &Reference::parse(name)?).await
}

pub(crate) async fn listed(
    console: &Console,
    among: Among,
    search: Option<&str>,
    offset: u32,
) -> Result<WorkflowList> {
    let query = ListWorkflows {
        among,
        search: search.map(Into::into),
        visibility: None,
        sort: WorkflowSort::Name,
        order: SortOrder::Asc,
        after_id: None,
        page: clew_protocol::Page { limit: PER_PAGE, offset },
    };
    console.edge.library.list(&console.permit()?, query).await
}

#[derive(Template)]
#[template(path = "workflows.html")]
struct Workflows<'a> {
    console: &'a Console,
    notice: Notice,
    query: &'a Fields,
    list: WorkflowList,
    more: Option<String>,
    may_write: bool,
    oversees: bool,
}

pub(crate) async fn list(console: Console, query: Fields) -> Page {
    let offset = query.parsed("offset")?.unwrap_or(0);
    let among = query.filled("everybody").map_or(Among::Usable, |_| Among::Everybodys);
    let list = listed(&console, among, query.filled("search"), offset).await?;
    let more =
        list.page.has_more.then(|| query.with("offset", offset as usize + list.workflows.len()));
    let (console, query, may_write) = (&console, &query, console.may::<Author>());
    render(
        None,
        &Workflows {
            console,
            notice: Notice::None,
            query,
            list,
            more,
            may_write,
            oversees: console.may::<Oversee>(),
        },
    )
}

#[derive(Template)]
#[template(path = "workflow_graph.html")]
struct Graph<'a> {
    console: &'a Console,
    notice: Notice,
    workflow: Subject,
    description: &'a str,
    diagram: Arc<Diagram>,
    trail: Trail,
    current: Option<&'a str>,
    chosen: Option<Chosen>,
    may_copy: bool,
}

const PART: &str = "";

pub(crate) async fn show(Path(name): Path<String>, console: Console, query: Fields) -> Page {
    let workflow = Subject::find(&console, &name).await?;
    let stored = console.edge.library.stored(&console.permit()?, &workflow.reference()).await?;
    let description = stored.definition.get("metadata").and_then(|it| it.get("description"));
    let page = Graph {
        console: &console,
        notice: Notice::None,
        description: description.and_then(Value::as_str).unwrap_or_default(),
        diagram: console.edge.insight.diagram(console.tenant(), workflow.located.version).await?,
        trail: Trail::default(),
        current: None,
        chosen: Chosen::in_version(&console, workflow.located.version, &query).await?,
        may_copy: console.may::<Author>(),
        workflow,
    };
    render(None, &page)
}

pub(crate) async fn copy(Path(name): Path<String>, Posted { console, .. }: Posted) -> Page {
    let copy =
        console.edge.library.copy(&console.permit()?, &Reference::parse(&name)?, None).await?;
    go(&format!("{TAB}/{}/source", copy.workflow_id))
}
