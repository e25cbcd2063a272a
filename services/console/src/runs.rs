//! The list of runs, which is also where a newcomer connects their first client.

use std::time::Duration;

use askama::Template;
use clew_insight::{LineFilter, RunOwnerRow, Seen};
use clew_library::Among;
use clew_oauth::Resource;
use clew_protocol::{Concern, Result, StatusFilter};

use crate::{
    concern,
    console::Console,
    fields::Fields,
    show,
    view::{HOME, Notice, Page, render},
    workflows,
};

const TAB: &str = HOME;
const PER_PAGE: u32 = 50;
/// Of those that need attention, above the list.
const LEADING: usize = 8;
const FILTERS: [&str; 7] =
    ["status", "workflow", "person", "search", "unchanged", "order", "after"];
const ATTENTION: &str = "attention";
const AGES: [(&str, &str); 3] = [("1", "an hour"), ("24", "a day"), ("168", "a week")];
const STATUSES: [(StatusFilter, &str, &str); 6] = [
    (StatusFilter::Running, "running", "live"),
    (StatusFilter::WaitingUser, "waiting-user", "waiting for a person"),
    (StatusFilter::Locked, "locked", "locked"),
    (StatusFilter::Completed, "completed", "ended in any way"),
    (StatusFilter::Failed, "failed", "failed or stopped"),
    (StatusFilter::Stopped, "stopped", "stopped"),
];

#[derive(Template)]
#[template(path = "runs.html")]
struct Runs<'a> {
    console: &'a Console,
    notice: Notice,
    query: &'a Fields,
    status: Option<StatusFilter>,
    is_filtered: bool,
    in_need: Vec<Seen>,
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
    let wanted = query.get("status");
    let is_wanted = |concern: &Concern| wanted == ATTENTION || wanted == choice_of(concern).0;
    let concerns: Vec<_> = Concern::ALL.into_iter().filter(is_wanted).collect();
    let status = query.filled("status").filter(|_| concerns.is_empty());
    let status = status.map(|_| query.choice("status")).transpose()?;
    let hours: Option<u16> = query.parsed("unchanged")?;
    let filter = LineFilter {
        workflow,
        owner: query.parsed("person")?,
        statuses: status.map(StatusFilter::statuses),
        search: query.filled("search").map(str::trim),
        concerns: Some(&concerns[..]).filter(|it| !it.is_empty()),
        unchanged_for: hours.map(|hours| Duration::from_hours(hours.into())),
        is_oldest_first: query.get("order") == "oldest",
        after: query.parsed("after")?,
        ..LineFilter::default()
    };
    let mut runs = console.edge.insight.runs(console.caller(), filter, PER_PAGE + 1).await?;
    let has_more = runs.len() > PER_PAGE as usize && runs.pop().is_some();
    let older = runs.last().filter(|_| has_more).map(|last| query.with("after", last.line.id));

    let is_filtered = FILTERS.iter().any(|name| query.filled(name).is_some());
    let mut in_need = Vec::new();
    if !is_filtered {
        let filter = LineFilter { concerns: Some(&Concern::ALL), ..LineFilter::default() };
        in_need = console.edge.insight.runs(console.caller(), filter, LEADING as u32 + 1).await?;
    }

    let usable = workflows::listed(&console, Among::Usable, None, 0).await?.workflows;
    let mut workflows: Vec<_> = usable.into_iter().map(|it| (it.id.clone(), it.id)).collect();
    let chosen = query.filled("workflow").filter(|id| workflows.iter().all(|it| it.0 != *id));
    let slug = runs.first().map(|run| run.line.workflow_slug.clone());
    workflows.extend(chosen.map(|id| (id.into(), slug.unwrap_or_else(|| id.into()))));
    let page = Runs {
        console: &console,
        notice: Notice::None,
        query: &query,
        people: people(&console).await?,
        mcp_url: console.edge.oauth.url_of(Resource::Mcp),
        status,
        is_filtered,
        in_need,
        runs,
        older,
        workflows,
    };
    render(None, &page)
}

/// None for somebody who sees only their own runs.
async fn people(console: &Console) -> Result<Vec<(String, String)>> {
    let Ok(permit) = console.permit() else { return Ok(Vec::new()) };
    let choice = |RunOwnerRow { id, name, is_removed }| {
        (id.to_string(), if is_removed { format!("{name} (removed)") } else { name })
    };
    Ok(console.edge.insight.owners(permit).await?.into_iter().map(choice).collect())
}

/// Its value in the filter, where a status is called `failed` too, and its word.
fn choice_of(concern: &Concern) -> (String, &'static str) {
    (format!("{ATTENTION}-{concern}"), concern::tag(*concern).0)
}
