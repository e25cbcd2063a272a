//! Reading runs, always from the database.

use clew_library::Reference;
use clew_protocol::{
    ANSWER_BUDGET_BYTES, Actor, AttemptSummary, BUILTIN_HANDLE, Basis, DisplayStatus, ExecutionId,
    History, HistoryEntry, ListRuns, LoggedError, MetadataRevisions, News, Page, Problem, Reminder,
    RunContext, RunDetail, RunList, RunStatus, RunSummary,
};
use clew_runtime::{Bulk, offload, room_for_stored};
use clew_store::{ErrorsRow, HistoryRow, RunFilter, RunSummaryRow};
use clew_workflow::RunState;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{
    Engine,
    annotate::{parent_revision, task_identity, title_revision},
    lock,
    record::ERRORS_KEPT,
    reminders::reminders_revision,
    variable::context_revision,
};

impl Engine {
    pub(crate) async fn list_runs(
        &self,
        actor: Actor,
        query: ListRuns,
    ) -> Result<RunList, Problem> {
        let mut tenant = self.store.tenant(actor.tenant).await?;
        let workflow = match query.workflow.as_deref().map(Reference::parse).transpose()? {
            None => None,
            // Runs outlive their owner's access to the workflow.
            Some(Reference::Id(id)) => Some(id),
            Some(name) => Some(self.library.locate(&mut tenant, actor, &name).await?.id),
        };
        let filter = RunFilter {
            running: query.statuses.contains(&RunStatus::Running),
            locked: query.statuses.contains(&RunStatus::Locked),
            ended: query.statuses.contains(&RunStatus::Completed),
            only_stopped: query.only_stopped,
            workflow,
            parent: query.parent,
            search: query.search.as_deref().map(str::trim).filter(|search| !search.is_empty()),
            sort: query.sort,
            order: query.order,
            before: query.before,
            page: query.page,
        };
        let (rows, total) = tenant.list_runs(actor.user, filter).await?;
        let page = query.page.info(rows.len(), total);
        Ok(RunList { page, executions: rows.into_iter().map(summarize).collect::<Result<_, _>>()? })
    }

    pub(crate) async fn inspect(
        &self,
        actor: Actor,
        id: ExecutionId,
    ) -> Result<RunDetail, Problem> {
        let (summary, row) = self.whole_run(actor, id).await?;
        let errors = match summary.error_count {
            0 => Vec::new(),
            _ => {
                self.store.tenant(actor.tenant).await?.recent_errors(id, ERRORS_KEPT as i64).await?
            }
        };
        let shut = if summary.is_locked { self.shut_lock(actor, id).await? } else { None };
        let reminders =
            if row.has_reminders { self.reminders(actor, id).await? } else { Vec::new() };
        let state = self.restore(actor.tenant, row).await?;
        let detail = offload(move || detail(summary, &state, &errors, &reminders)).await??;
        Ok(RunDetail { active_lock: shut.map(lock::describe), ..detail })
    }

    /// The run is read first, so one that is said to have ended has no entries still to come.
    pub(crate) async fn follow(
        &self,
        actor: Actor,
        id: ExecutionId,
        after: i64,
        limit: u32,
    ) -> Result<News, Problem> {
        let run = self.summary(actor, id).await?;
        let mut entries: Vec<HistoryEntry> = Vec::new();
        if run.row_version > after {
            let (mut tenant, page) =
                (self.store.tenant(actor.tenant).await?, Page { limit, offset: 0 });
            let rows = tenant.history(id, after, page, ANSWER_BUDGET_BYTES as i64).await?;
            drop(tenant);
            entries = entries_of(rows).await?;
        }
        let has_more = entries.last().is_some_and(|last| last.sequence < run.row_version);
        let RunSummary { display_status, revision, .. } = summarize(run)?;
        Ok(News { display_status, revision, entries, has_more })
    }

    pub(crate) async fn history(
        &self,
        actor: Actor,
        id: ExecutionId,
        page: Page,
    ) -> Result<History, Problem> {
        let mut tenant = self.store.tenant(actor.tenant).await?;
        tenant.is_live(actor.user, id).await?.ok_or_else(|| Problem::run_not_found(id))?;
        let rows = tenant.history(id, 0, page, ANSWER_BUDGET_BYTES as i64).await?;
        let page = page.info(rows.len(), tenant.history_length(id).await?);
        drop(tenant);
        Ok(History { execution_id: id, page, entries: entries_of(rows).await? })
    }
}

fn summarize(row: RunSummaryRow) -> Result<RunSummary, Problem> {
    let task_title = task_identity(&row)?.map(|identity| identity.title);
    let (status, display_status) = match row {
        RunSummaryRow { stop_reason: Some(_), .. } => {
            (RunStatus::Completed, DisplayStatus::Stopped)
        }
        RunSummaryRow { attempt: None, .. } => (RunStatus::Completed, DisplayStatus::Completed),
        RunSummaryRow { is_locked: true, .. } => (RunStatus::Locked, DisplayStatus::Locked),
        RunSummaryRow { waiting_for_person: true, .. }
        | RunSummaryRow { question: Some(_), .. } => {
            (RunStatus::Running, DisplayStatus::WaitingUser)
        }
        _ => (RunStatus::Running, DisplayStatus::WaitingAgent),
    };
    Ok(RunSummary {
        execution_id: row.id,
        workflow_id: row.workflow,
        workflow_slug: row.workflow_slug,
        workflow_owner_handle: row.workflow_owner_handle.unwrap_or_else(|| BUILTIN_HANDLE.into()),
        status,
        display_status,
        revision: row.revision,
        current_node_id: row.node_id,
        note: row.note.map(Into::into),
        task_title,
        stop_reason: row.stop_reason.map(Into::into),
        parent_execution_id: row.parent,
        created_at: row.created_at,
        updated_at: row.updated_at,
        completed_at: row.completed_at,
        error_count: row.error_count,
        blocking_attempt: row
            .claim_operation
            .zip(row.claim_state)
            .map(|(operation, state)| AttemptSummary { operation, state }),
    })
}

/// `error_rows` come newest first.
fn detail(
    row: RunSummaryRow,
    state: &RunState,
    error_rows: &[ErrorsRow],
    reminders: &[Reminder],
) -> Result<RunDetail, Problem> {
    let mut errors = Vec::new();
    for row in error_rows.iter().rev() {
        // A refusal is the first error of its row.
        let mut input = row.refused_input.as_deref().map(stored).transpose()?;
        let logged: Vec<LoggedError> = stored(&row.errors)?;
        errors.extend(logged.into_iter().map(|error| LoggedError { input: input.take(), ..error }));
    }
    errors.drain(..errors.len().saturating_sub(ERRORS_KEPT));

    let (identity, awaiting_user) =
        (task_identity(&row)?, row.question.as_deref().map(stored).transpose()?);
    let summary = summarize(row)?;
    let variables = state.variables();
    let is_live = summary.status != RunStatus::Completed;
    Ok(RunDetail {
        waiting_for_input_node_id: summary.current_node_id.clone().filter(|_| is_live),
        awaiting_user,
        metadata_revisions: MetadataRevisions {
            parent: parent_revision(summary.parent_execution_id),
            context: context_revision(&variables),
            reminders: reminders_revision(reminders),
            task_identity: title_revision(identity.as_ref()),
        },
        context: RunContext { variables, node_states: state.node_states() },
        errors,
        active_lock: None,
        summary,
    })
}

async fn entries_of(rows: Vec<HistoryRow>) -> Result<Vec<HistoryEntry>, Problem> {
    room_for_stored(Bulk::of(rows.iter().filter_map(|row| row.input.as_ref()))).await?;
    offload(move || rows.into_iter().map(entry).collect()).await?
}

fn entry(row: HistoryRow) -> Result<HistoryEntry, Problem> {
    let errors: Vec<LoggedError> =
        row.errors.as_deref().map(stored).transpose()?.unwrap_or_default();
    let input: Option<Value> = row.input.as_deref().map(stored).transpose()?;
    let source = || Some(input.as_ref()?.get("by")?.as_str()?.to_owned());
    let basis = Basis::of(&row.kind, &row.outcome, row.fingerprint.as_deref());
    let by = match (basis, &*row.kind) {
        (Some(_), "step") | (_, "signal" | "migrate" | "fork") => row.handle,
        (Some(_), _) => source(),
        (None, _) => None,
    };
    Ok(HistoryEntry {
        basis,
        by,
        sequence: row.sequence,
        kind: row.kind,
        outcome: row.outcome,
        at: row.at,
        node_id: row.node_id,
        directive: row.directive.map(Into::into),
        input,
        errors: errors.iter().flat_map(|error| error.message.lines()).map(Into::into).collect(),
        elapsed_ms: row.presented_at.map(|shown| row.at.epoch_millis() - shown.epoch_millis()),
        path: row.path,
        next_node_id: row.next_node_id,
    })
}

pub(crate) fn stored<T: DeserializeOwned>(json: &[u8]) -> Result<T, Problem> {
    serde_json::from_slice(json).map_err(Problem::internal)
}
