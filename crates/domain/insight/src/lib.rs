//! What the console shows of runs: lists, diagrams, and figures for a workflow.

mod figures;
mod trail;

use std::sync::Arc;

use clew_diagram::{Graph, Layout};
use clew_identity::{
    Permit, Principal,
    action::{OverseeRuns, ReadRuns, Review},
};
use clew_privacy::{Privacy, Redactor};
use clew_protocol::{
    Actor, ExecutionId, Problem, Result, TaskIdentity, TenantId, VersionId, stored,
};
use clew_runtime::{Cache, Expiry, offload};
use clew_store::{Store, Text, fold};

pub use clew_store::{LineFilter, RunLine};

pub use self::{
    figures::{Figures, NodeFigures, Report, Slice},
    trail::Trail,
};

const CACHED_NODES: usize = 20_000;

pub struct Insight {
    store: Store,
    privacy: Privacy,
    /// A version never changes, and its id is only ever learnt from a row that the tenant may read.
    diagrams: Cache<VersionId, Arc<Diagram>>,
}

#[derive(Debug)]
pub struct Diagram {
    pub graph: Graph,
    pub layout: Layout,
}

/// A run that its viewer may read.
#[derive(Debug)]
pub struct Seen {
    viewer: Actor,
    pub line: RunLine,
    /// Its task's title, else its note.
    pub title: Option<String>,
}

impl Seen {
    fn new(viewer: Actor, line: RunLine) -> Self {
        let identity = line.task_identity.as_deref();
        let identity = identity.and_then(|json| serde_json::from_slice::<TaskIdentity>(json).ok());
        let note = || line.note.as_ref().map(|Text(note)| note.clone()).filter(|it| !it.is_empty());
        Self { viewer, title: identity.map(|it| it.title).or_else(note), line }
    }

    /// Leaves no secret in somebody else's run.
    fn redact(&mut self, redactor: &Redactor) {
        self.line.task_identity = None;
        let note = self.line.note.as_mut().map(|Text(note)| note);
        note.into_iter().chain(&mut self.title).for_each(|text| redactor.in_place(text));
    }

    /// Whether what the viewer may see of it has this text. If the rest counted too, a secret could
    /// be found out letter by letter.
    fn shows(&self, search: &str) -> bool {
        let note = self.line.note.as_ref().map(|Text(note)| note);
        let has = |text: &String| {
            String::from_utf8_lossy(&fold(text)).contains(&*String::from_utf8_lossy(&fold(search)))
        };
        self.is_own() || note.into_iter().chain(&self.title).any(has)
    }

    pub fn is_own(&self) -> bool {
        self.line.owner == self.viewer.user
    }

    pub fn is_live(&self) -> bool {
        self.line.status.is_live()
    }
}

impl Insight {
    pub fn new(store: Store, privacy: Privacy) -> Self {
        Self { store, privacy, diagrams: Cache::new(CACHED_NODES, Expiry::Never) }
    }

    /// Newest first.
    pub async fn runs(
        &self,
        by: &Principal,
        mut filter: LineFilter<'_>,
        limit: u32,
    ) -> Result<Vec<Seen>> {
        let viewer = by.permit::<ReadRuns>()?.actor();
        if !by.may::<OverseeRuns>() {
            filter.owner = Some(viewer.user);
        }
        let mut runs = Vec::new();
        loop {
            let page = self.page(viewer, filter, limit).await?;
            let is_last = page.len() < limit as usize;
            filter.before = page.last().map(|run| run.line.id);
            runs.extend(
                page.into_iter().filter(|run| filter.search.is_none_or(|it| run.shows(it))),
            );
            if is_last || runs.len() >= limit as usize {
                runs.truncate(limit as usize);
                return Ok(runs);
            }
        }
    }

    /// The runs whose needs come to this person, whosever they are. Newest first.
    pub async fn attended(
        &self,
        by: Permit<Review>,
        filter: LineFilter<'_>,
        limit: u32,
    ) -> Result<Vec<Seen>> {
        let viewer = by.actor();
        self.page(
            viewer,
            LineFilter { attendant: Some(viewer.user), search: None, ..filter },
            limit,
        )
        .await
    }

    async fn page(&self, viewer: Actor, filter: LineFilter<'_>, limit: u32) -> Result<Vec<Seen>> {
        let lines = self.store.tenant(viewer.tenant).await?.run_lines(filter, limit).await?;
        let mut runs: Vec<_> = lines.into_iter().map(|line| Seen::new(viewer, line)).collect();
        let is_screened = |run: &Seen| !run.is_own() && run.title.is_some();
        let screened: Vec<_> =
            runs.iter().filter(|it| is_screened(it)).map(|it| it.line.id).collect();
        if screened.is_empty() {
            return Ok(runs);
        }
        let redactors = self.privacy.redactors_of(viewer.tenant, screened).await?;
        offload(move || {
            let screened = runs.iter_mut().filter(|run| is_screened(run));
            screened.zip(redactors).for_each(|(run, redactor)| run.redact(&redactor));
            runs
        })
        .await
    }

    pub async fn run(&self, by: &Principal, id: &str) -> Result<Seen> {
        let parsed = ExecutionId::read(id)?;
        let filter = LineFilter { id: Some(parsed), ..LineFilter::default() };
        self.runs(by, filter, 1).await?.pop().ok_or_else(|| Problem::run_not_found(id))
    }

    pub async fn diagram(&self, tenant: TenantId, version: VersionId) -> Result<Arc<Diagram>> {
        if let Some(diagram) = self.diagrams.get(&version) {
            return Ok(diagram);
        }
        let (_, source) = self.store.tenant(tenant).await?.definition(version).await?;
        let draw = move || {
            let graph: Graph = stored(&source)?;
            Ok::<_, Problem>(Arc::new(Diagram { layout: graph.layout(), graph }))
        };
        let diagram = offload(draw).await??;
        self.diagrams.insert_weighing(version, Arc::clone(&diagram), diagram.graph.nodes.len());
        Ok(diagram)
    }
}
