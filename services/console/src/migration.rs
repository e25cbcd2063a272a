//! Moving a workflow's live runs to its current revision.

use std::collections::BTreeMap;

use askama::Template;
use axum::extract::Path;
use clew_gates::{MigrationReport, MigrationRequest};
use clew_identity::action::SteerRuns;
use clew_protocol::{InterventionOutcome, Mapping, Problem, Result};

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
    may_move_all: bool,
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
    let migrated = async {
        let everybody = typed.filled("everybody").is_some();
        let request = MigrationRequest {
            // The one that the dry run was for, though a newer one may have been saved since.
            revision: typed.parsed("revision")?,
            mapping: Mapping {
                nodes: renamings(typed.get("nodes"))?,
                variables: renamings(typed.get("variables"))?,
            },
            runs: Vec::new(),
            dry_run: typed.filled("move").is_none(),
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
        Ok(report) => (Some(report), Notice::None),
        Err(problem) => (None, Notice::Failed(problem)),
    };
    let may_move_all = console.may::<SteerRuns>();
    render(notice.refusal(), &Migration { console, notice, typed, workflow, report, may_move_all })
}

/// A dry run of the person's own runs, with nothing renamed.
pub(crate) async fn show(Path(name): Path<String>, console: Console) -> Page {
    page(&console, &name, &Fields::default()).await
}

pub(crate) async fn migrate(Path(name): Path<String>, Posted { console, form }: Posted) -> Page {
    let page = page(&console, &name, &form).await;
    if form.filled("move").is_some() { page } else { unchanged(page) }
}
