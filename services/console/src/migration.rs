//! Moving a workflow's live runs to its current revision.

use std::collections::BTreeMap;

use askama::Template;
use axum::extract::Path;
use clew_gates::{MigrationReport, MigrationRequest};
use clew_identity::action::SteerRuns;
use clew_insight::Seen;
use clew_protocol::{Concern, Intervened, InterventionOutcome, Mapping, Problem, Result};

use crate::{
    console::{Console, Posted},
    fields::Fields,
    once::unchanged,
    show,
    view::{Notice, Page, render},
    workflows::{Subject, TAB},
};

const PART: &str = "/migration";

#[derive(Template)]
#[template(path = "workflow_migration.html")]
struct Migration<'a> {
    console: &'a Console,
    notice: Notice,
    typed: &'a Fields,
    workflow: Subject,
    report: Option<MigrationReport>,
    seen: Vec<Seen>,
    may_move_all: bool,
    /// Whether the runs have been moved, and not only tried.
    is_done: bool,
}

impl Migration<'_> {
    fn seen(&self, run: &Intervened) -> Option<&Seen> {
        self.seen.iter().find(|it| it.line.id == run.execution_id)
    }

    /// A parked run is somebody's to decide on, and moving it may decide for them.
    fn is_chosen(&self, run: &Intervened) -> bool {
        self.seen(run).is_some_and(|it| it.line.concern != Some(Concern::Parked))
    }
}

/// Its words, and the class of its tag.
fn worded(outcome: &InterventionOutcome) -> (&'static str, &'static str) {
    match outcome {
        InterventionOutcome::Moved => ("moved", "good"),
        InterventionOutcome::CanMove => ("can move", "busy"),
        InterventionOutcome::NeedsConfirmation => ("needs confirming", "warn"),
        _ => ("cannot move", "bad"),
    }
}

fn renamings(text: &str) -> Result<BTreeMap<String, String>> {
    let pair =
        |pair: &str| pair.split_once('=').map(|(old, new)| (old.trim().into(), new.trim().into()));
    let pairs: Option<_> = text.split(',').filter(|it| !it.trim().is_empty()).map(pair).collect();
    pairs.ok_or_else(|| Problem::invalid("Write each renaming as `old=new`, with commas between."))
}

async fn page(console: &Console, name: &str, typed: &Fields) -> Page {
    let (permit, workflow) = (console.permit()?, Subject::find(console, name).await?);
    let runs: Vec<_> = typed.all("run").filter_map(|id| id.parse().ok()).collect();
    let is_asked = typed.filled("move").is_some();
    let is_done = is_asked && !runs.is_empty();
    let migrated = async {
        let everybody = typed.filled("everybody").is_some();
        let request = MigrationRequest {
            // The one that the dry run was for, though a newer one may have been saved since.
            revision: typed.parsed("revision")?,
            mapping: Mapping {
                nodes: renamings(typed.get("nodes"))?,
                variables: renamings(typed.get("variables"))?,
            },
            runs: if is_done { runs } else { Vec::new() },
            dry_run: !is_done,
            after: typed.parsed("after")?,
            everybody,
        };
        let oversight = everybody.then(|| console.permit()).transpose()?;
        console
            .edge
            .gates
            .migrate(&permit, oversight.as_ref(), &workflow.reference(), request)
            .await
    };
    let (report, notice) = match migrated.await {
        Ok(report) if is_asked && !is_done => {
            (Some(report), Notice::Failed(Problem::invalid("Choose the runs to move.")))
        }
        Ok(report) => (Some(report), Notice::None),
        Err(problem) => (None, Notice::Failed(problem)),
    };
    let may_move_all = console.may::<SteerRuns>();
    let ids: Vec<_> = report.iter().flat_map(|it| &it.runs).map(|it| it.execution_id).collect();
    let seen = console.edge.insight.under_review(console.permit()?, &ids).await?;
    let page = Migration { console, notice, typed, workflow, report, seen, may_move_all, is_done };
    render(page.notice.refusal(), &page)
}

/// A dry run of all the runs that the person may move, with nothing renamed.
pub(crate) async fn show(Path(name): Path<String>, console: Console) -> Page {
    let typed = Fields::parse(if console.may::<SteerRuns>() { "everybody=1" } else { "" });
    page(&console, &name, &typed).await
}

pub(crate) async fn migrate(Path(name): Path<String>, Posted { console, form }: Posted) -> Page {
    let page = page(&console, &name, &form).await;
    if form.filled("move").is_some() { page } else { unchanged(page) }
}
