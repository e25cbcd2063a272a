//! Listing the workflows that a caller may use.

use clew_identity::{Permit, action::ReadWorkflows};
use clew_protocol::{
    BUILTIN_HANDLE, Code, Page, PageInfo, Problem, Result, SortOrder, Timestamp, stored,
    within_budget,
};
use clew_store::{Among, Visibility, WorkflowFilter, WorkflowListRow};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Library, Summary};

const ITEM_OVERHEAD_BYTES: usize = 200;

#[derive(Debug)]
pub struct ListWorkflows {
    pub among: Among,
    pub search: Option<String>,
    pub visibility: Option<Visibility>,
    pub sort: WorkflowSort,
    pub order: SortOrder,
    /// Lists by id in place of `sort`, from the one after this; `""` begins.
    pub after_id: Option<String>,
    pub page: Page,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum WorkflowSort {
    #[default]
    CreatedAt,
    Name,
}

#[derive(Debug, Serialize)]
pub struct WorkflowList {
    pub workflows: Vec<WorkflowSummary>,
    #[serde(flatten)]
    pub page: PageInfo,
}

#[derive(Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct WorkflowSummary {
    /// `handle/slug`
    pub id: String,
    pub slug: String,
    pub owner_handle: String,
    #[serde(flatten)]
    pub summary: Summary,
    pub visibility: Visibility,
    created_at: Timestamp,
}

impl Library {
    pub async fn list(
        &self,
        by: &Permit<ReadWorkflows>,
        query: ListWorkflows,
    ) -> Result<WorkflowList> {
        if query.among == Among::Everybodys && !by.oversees() {
            let message = "Only administrators and auditors may list everybody's workflows.";
            return Err(Problem::new(Code::Forbidden, message));
        }
        let builtins: Vec<_> = self.builtins.iter().map(|builtin| builtin.version).collect();
        let filter = WorkflowFilter {
            user: by.actor().user,
            among: query.among,
            builtins: &builtins,
            search: query.search.as_deref().map(str::trim),
            visibility: query.visibility,
            by_name: query.sort == WorkflowSort::Name,
            order: query.order,
            after_id: query.after_id.as_deref(),
            page: query.page,
        };
        let _turn = self.store.wait_to_list(by.actor().tenant).await?;
        let (rows, total) =
            self.store.tenant(by.actor().tenant).await?.list_workflows(filter).await?;
        let rows = within_budget(rows, |row| row.summary.len() + ITEM_OVERHEAD_BYTES);
        let workflows = rows.map(item).collect::<Result<Vec<_>, _>>()?;
        Ok(WorkflowList { page: query.page.info(workflows.len(), total), workflows })
    }
}

fn item(row: WorkflowListRow) -> Result<WorkflowSummary> {
    let owner_handle = row.owner_handle.unwrap_or_else(|| BUILTIN_HANDLE.into());
    Ok(WorkflowSummary {
        id: format!("{owner_handle}/{}", row.slug),
        slug: row.slug,
        owner_handle,
        summary: stored(&row.summary)?,
        visibility: row.visibility,
        created_at: row.created_at,
    })
}
