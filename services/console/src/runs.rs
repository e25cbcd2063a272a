//! The list of runs, which is also where a newcomer connects their first client.

use askama::Template;
use clew_insight::{LineFilter, Seen};
use clew_library::Among;
use clew_oauth::Resource;
use clew_protocol::{Result, StatusFilter};

use crate::{
    console::Console,
    fields::Fields,
    show,
    view::{HOME, Notice, Page, render},
    workflows,
};

const TAB: &str = HOME;
const PER_PAGE: u32 = 50;
const FILTERS: [&str; 5] = ["status", "workflow", "person", "search", "before"];
const STATUSES: [(StatusFilter, &str, &str); 6] = [
    (StatusFilter::Running, "running", "running"),
    (StatusFilter::WaitingUser, "waiting-user", "waiting for a person"),
    (StatusFilter::Locked, "locked", "locked"),
    (StatusFilter::Completed, "completed", "ended in any way"),
    (StatusFilter::Failed, "failed", "failed or stopped"),
    (StatusFilter::Stopped, "stopped", "stopped"),
];
const MAX_CHOICES: u32 = 200;

#[derive(Template)]
#[template(path = "runs.html")]
struct Runs<'a> {
    console: &'a Console,
    notice: Notice,
    query: &'a Fields,
    status: Option<StatusFilter>,
    is_filtered: bool,
    runs: Vec<Seen>,
    older: Option<String>,
    /// Each choice's value and name.
    workflows: Vec<(String, String)>,
    people: Vec<(String, String)>,
    mcp_url: &'a str,
}

pub(crate) async fn list(console: Console, query: Fields) -> Page {
    let workflow = match query.parsed("workflow") {
        Ok(id) => id,
        Err(_) => Some(workflows::find(&console, query.get("workflow")).await?.id),
    };
    let status = query.filled("status").map(|_| query.choice("status")).transpose()?;
    let filter = LineFilter {
        workflow,
        owner: query.parsed("person")?,
        statuses: status.map(StatusFilter::statuses),
        search: query.filled("search").map(str::trim),
        before: query.parsed("before")?,
        ..LineFilter::default()
    };
    let mut runs = console.edge.insight.runs(console.caller(), filter, PER_PAGE + 1).await?;
    let has_more = runs.len() > PER_PAGE as usize && runs.pop().is_some();
    let older = runs.last().filter(|_| has_more).map(|last| query.with("before", last.line.id));

    let usable = workflows::listed(&console, Among::Usable, None, 0).await?.workflows;
    let mut workflows: Vec<_> = usable.into_iter().map(|it| (it.id.clone(), it.id)).collect();
    let chosen = query.filled("workflow").filter(|id| workflows.iter().all(|it| it.0 != *id));
    let slug = runs.first().map(|run| run.line.workflow_slug.clone());
    workflows.extend(chosen.map(|id| (id.into(), slug.unwrap_or_else(|| id.into()))));
    let page = Runs {
        console: &console,
        notice: Notice::None,
        query: &query,
        is_filtered: FILTERS.iter().any(|name| query.filled(name).is_some()),
        people: people(&console).await?,
        mcp_url: console.edge.oauth.url_of(Resource::Mcp),
        status,
        runs,
        older,
        workflows,
    };
    render(None, &page)
}

/// None for somebody who sees only their own runs.
async fn people(console: &Console) -> Result<Vec<(String, String)>> {
    let Ok(permit) = console.permit() else { return Ok(Vec::new()) };
    let members = console.edge.accounts.members(&permit, "", MAX_CHOICES).await?;
    Ok(members.into_iter().map(|member| (member.id.to_string(), member.name)).collect())
}
