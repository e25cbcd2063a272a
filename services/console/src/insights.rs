//! How a workflow's runs have gone.

use askama::Template;
use axum::extract::Path;
use clew_insight::{Figures, Report, Slice};

use crate::{
    console::Console,
    fields::Fields,
    show,
    view::{Notice, Page, render},
    workflows::{Subject, TAB},
};

const PART: &str = "/insights";

#[derive(Template)]
#[template(path = "workflow_insights.html")]
struct Insights<'a> {
    console: &'a Console,
    notice: Notice,
    query: &'a Fields,
    workflow: Subject,
    report: &'a Report,
    /// The lengths of the longest bars.
    slowest: i64,
    most_stalled: i64,
}

struct Compared<'a> {
    name: String,
    link: String,
    is_chosen: bool,
    figures: &'a Figures,
}

impl Insights<'_> {
    fn comparisons(&self) -> [(&'static str, Vec<Compared<'_>>); 2] {
        let compared = |parameter, value: String, name, figures| {
            let is_chosen = self.query.get(parameter) == value;
            Compared { name, link: self.query.with(parameter, value), is_chosen, figures }
        };
        let versions = self.report.versions.iter().map(|(version, figures)| {
            let of_release = || format!("Of {}", version.created_at.day());
            let name = version.revision.map_or_else(of_release, |it| format!("Revision {it}"));
            compared("version", version.id.to_string(), name, figures)
        });
        let models = self.report.models.iter();
        let models =
            models.map(|(name, figures)| compared("model", name.clone(), name.clone(), figures));
        [("version", versions.collect()), ("model", models.collect())]
    }
}

pub(crate) async fn show(Path(name): Path<String>, console: Console, query: Fields) -> Page {
    let workflow = Subject::find(&console, &name).await?;
    let slice = Slice { version: query.parsed("version")?, model: query.filled("model") };
    let ids = (workflow.located.id, workflow.located.version);
    let report = &console.edge.insight.report(console.permit()?, ids, slice).await?;
    let nodes = || report.figures.nodes.iter().map(|(_, figures)| figures);
    let page = Insights {
        console: &console,
        notice: Notice::None,
        query: &query,
        slowest: nodes().filter_map(|node| node.mean_millis()).max().unwrap_or(0),
        most_stalled: nodes().map(|node| node.stopped + node.waiting).max().unwrap_or(0),
        workflow,
        report,
    };
    render(None, &page)
}
