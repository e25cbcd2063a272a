//! Listing runs: one's own, or everybody's.

use clew_library::Reference;
use clew_protocol::{Actor, ListRuns, Result, RunList, RunSummary};
use clew_runtime::offload;
use clew_store::{RunFilter, RunSummaryRow, fold};

use crate::{Engine, inspect::summarize};

impl Engine {
    pub async fn list_runs(&self, actor: Actor, query: ListRuns) -> Result<RunList> {
        let _share = self.store.wait_to_list(actor.tenant).await?;
        let mut tenant = self.store.tenant(actor.tenant).await?;
        let workflow = match query.workflow.as_deref().map(Reference::parse).transpose()? {
            None => None,
            // Runs outlive their owner's access to the workflow.
            Some(Reference::Id(id)) => Some(id),
            Some(name) if query.everybody => {
                Some(self.library.locate_anybodys(&mut tenant, actor, &name).await?.id)
            }
            Some(name) => Some(self.library.locate(&mut tenant, actor, &name).await?.id),
        };
        let filter = RunFilter {
            statuses: &query.statuses,
            workflow,
            parent: query.parent,
            search: query.search.as_deref().map(str::trim).filter(|search| !search.is_empty()),
            sort: query.sort,
            order: query.order,
            before: query.before,
            page: query.page,
        };
        if query.everybody {
            drop(tenant);
            return self.list_everybodys(actor, filter).await;
        }
        let (rows, found) = tenant.list_runs(Some(actor.user), filter).await?;
        let total = found.min(query.page.counted_up_to());
        Ok(RunList {
            page: query.page.info(rows.len(), total),
            total_is_capped: found > total,
            executions: rows.into_iter().map(summarize).collect::<Result<_, _>>()?,
        })
    }

    /// By id, so `filter.before` must be set. A search finds only what the viewer may see. If the rest
    /// counted too, a secret could be found out letter by letter.
    async fn list_everybodys(&self, viewer: Actor, mut filter: RunFilter<'_>) -> Result<RunList> {
        let (limit, mut runs) = (filter.page.limit as usize, Vec::new());
        let folded = |text: &str| String::from_utf8_lossy(&fold(text)).into_owned();
        let search = filter.search.map(folded);
        let shows = |run: &RunSummary| {
            let mut texts = run.note.iter().chain(&run.task_title);
            search.as_ref().is_none_or(|search| texts.any(|text| folded(text).contains(search)))
        };
        loop {
            let (rows, found) =
                self.store.tenant(viewer.tenant).await?.list_runs(None, filter).await?;
            let has_more = found > rows.len() as i64;
            filter.before = rows.last().map(|row| row.id);
            runs.extend(self.redacted(viewer, rows).await?.into_iter().filter(shows));
            if !has_more || runs.len() > limit || search.is_none() {
                let total = runs.len() + usize::from(has_more);
                runs.truncate(limit);
                return Ok(RunList {
                    page: filter.page.info(runs.len(), total as i64),
                    total_is_capped: has_more,
                    executions: runs,
                });
            }
        }
    }

    async fn redacted(&self, viewer: Actor, rows: Vec<RunSummaryRow>) -> Result<Vec<RunSummary>> {
        let is_screened = move |row: &RunSummaryRow| {
            let has_text =
                row.note.is_some() || row.task_identity.is_some() || row.stop_reason.is_some();
            has_text && row.owner != viewer.user
        };
        let screened = rows.iter().filter(|row| is_screened(row)).map(|row| row.id).collect();
        let mut redactors = self.privacy.redactors_of(viewer.tenant, screened).await?.into_iter();
        let redact = move |row: RunSummaryRow| {
            let redactor = is_screened(&row).then(|| redactors.next()).flatten();
            let mut run = summarize(row)?;
            if let Some(redactor) = redactor {
                let said = [&mut run.note, &mut run.task_title, &mut run.stop_reason];
                said.into_iter().flatten().for_each(|text| redactor.in_place(text));
            }
            Ok(run)
        };
        offload(move || rows.into_iter().map(redact).collect()).await?
    }
}
