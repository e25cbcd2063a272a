//! Reading runs, always from the database.

use clew_protocol::{
    ANSWER_BUDGET_BYTES, AttemptSummary, BUILTIN_HANDLE, Basis, EntryKind, Follow, History,
    HistoryEntry, Inspect, ListHistory, LoggedError, MetadataRevisions, News, Page, Problem,
    Reminder, Result, RunAccess, RunContext, RunDetail, RunStatus, RunSummary, stored,
};
use clew_runtime::{Bulk, offload, room_for_stored};
use clew_store::{ErrorsRow, HistoryRow, RunSummaryRow};
use clew_workflow::RunState;
use serde_json::Value;

use crate::{
    Engine,
    annotate::{parent_revision, task_identity, title_revision},
    load::Loaded,
    pin_lock, receipt,
    record::ERRORS_KEPT,
    reminders::reminders_revision,
    transfer::first_shown,
    variable::context_revision,
};

impl Engine {
    pub async fn inspect(&self, access: RunAccess, _: Inspect) -> Result<Box<RunDetail>> {
        let Loaded { summary, head, state } = self.load(access).await?;
        let errors = match summary.error_count {
            0 => Vec::new(),
            _ => {
                self.store
                    .tenant(access.tenant())
                    .await?
                    .recent_errors(access.run, ERRORS_KEPT as i64)
                    .await?
            }
        };
        let shut = if summary.is_locked() { self.shut_lock(access).await? } else { None };
        let reminders = if head.has_reminders { self.reminders(access).await? } else { Vec::new() };
        let started_by = self.store.tenant(access.tenant()).await?.started_by(access.run).await?;
        let detail = offload(move || detail(summary, &state, &errors, &reminders)).await??;
        Ok(Box::new(RunDetail { active_lock: shut.map(pin_lock::describe), started_by, ..detail }))
    }

    /// The run is read first, so one that is said to have ended has no entries still to come.
    pub async fn follow(&self, access: RunAccess, Follow { after, limit }: Follow) -> Result<News> {
        let run = self.summary(access).await?;
        let entries = match run.row_version > after {
            true => self.entries(access, after, Page { limit, offset: 0 }).await?,
            false => Vec::new(),
        };
        let has_more = entries.last().is_some_and(|last| last.sequence < run.row_version);
        let latest = self.store.tenant(access.tenant()).await?.fan_out(run.id, None).await?;
        let fan_out = latest.filter(|it| it.is_open && !has_more).map(|it| it.summary);
        Ok(News { display_status: run.status, entries, has_more, fan_out })
    }

    pub async fn history(
        &self,
        access: RunAccess,
        ListHistory(page): ListHistory,
    ) -> Result<History> {
        let mut tenant = self.store.tenant(access.tenant()).await?;
        tenant
            .is_live(access.owner, access.run)
            .await?
            .ok_or_else(|| Problem::run_not_found(access.run))?;
        let length = tenant.history_length(access.run).await?;
        drop(tenant);
        let entries = self.entries(access, 0, page).await?;
        Ok(History { execution_id: access.run, page: page.info(entries.len(), length), entries })
    }

    /// As many as fit in an answer, and at least one.
    async fn entries(
        &self,
        access: RunAccess,
        after: i64,
        page: Page,
    ) -> Result<Vec<HistoryEntry>> {
        let mut tenant = self.store.tenant(access.tenant()).await?;
        let mut rows = tenant.history(access.run, after, page, ANSWER_BUDGET_BYTES as i64).await?;
        let first_shown = first_shown(&mut tenant, access).await?;
        let (mut directives, mut their_bytes) = (Vec::new(), 0);
        'page: for rows in rows.chunks(receipt::READ_AT_ONCE) {
            let shown_in = rows.iter().filter_map(|row| row.presented_in);
            let shown_in = Vec::from_iter(shown_in.filter(|entry| *entry >= first_shown));
            let receipts = receipt::read(&mut tenant, access.run, &shown_in).await?;
            for row in rows {
                let receipt = row.presented_in.and_then(|entry| receipts.get(&entry));
                let directive = receipt.and_then(|it| it.presentation.content.ask.directive());
                their_bytes += directive.map_or(0, str::len);
                if row.bytes as usize + their_bytes > ANSWER_BUDGET_BYTES && !directives.is_empty()
                {
                    break 'page;
                }
                directives.push(directive.map(String::from));
            }
        }
        drop(tenant);
        rows.truncate(directives.len());
        room_for_stored(Bulk::of(rows.iter().filter_map(|row| row.input.as_ref()))).await?;
        offload(move || rows.into_iter().zip(directives).map(entry).collect()).await?
    }
}

pub(crate) fn summarize(row: RunSummaryRow) -> Result<RunSummary> {
    let task_title = task_identity(&row)?.map(|identity| identity.title);
    Ok(RunSummary {
        execution_id: row.id,
        workflow_id: row.workflow,
        workflow_slug: row.workflow_slug,
        workflow_owner_handle: row.workflow_owner_handle.unwrap_or_else(|| BUILTIN_HANDLE.into()),
        owner_handle: row.owner_handle,
        status: row.status.into(),
        display_status: row.status,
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
            .lock_operation
            .zip(row.lock_state)
            .map(|(operation, state)| AttemptSummary { operation, state }),
    })
}

/// `error_rows` come newest first.
fn detail(
    row: RunSummaryRow,
    state: &RunState,
    error_rows: &[ErrorsRow],
    reminders: &[Reminder],
) -> Result<RunDetail> {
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
        started_by: None,
        summary,
    })
}

fn entry((row, directive): (HistoryRow, Option<String>)) -> Result<HistoryEntry> {
    let input: Option<Value> = row.input.as_deref().map(stored).transpose()?;
    let source = || Some(input.as_ref()?.get("by")?.as_str()?.to_owned());
    let basis = Basis::of(row.kind, row.outcome, row.fingerprint.as_deref());
    let by = match (basis, row.kind) {
        (Some(_), EntryKind::Step)
        | (_, EntryKind::Signal | EntryKind::Migrate | EntryKind::Fork) => row.handle,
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
        directive,
        input,
        errors: LoggedError::lines(row.errors.as_deref())?,
        elapsed_ms: row.presented_at.map(|shown| row.at.epoch_millis() - shown.epoch_millis()),
        path: row.path,
        next_node_id: row.next_node_id,
    })
}
