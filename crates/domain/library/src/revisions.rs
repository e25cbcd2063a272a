//! A workflow's past. Only its editors and auditors read it, since it may hold what they have taken out.

use std::time::Duration;

use clew_identity::{
    Permit,
    action::{Author, ReadWorkflows},
};
use clew_protocol::{Code, Page, PageInfo, Problem, Result, Timestamp, WorkflowId};
use clew_runtime::offload;
use clew_store::{AuditKind, PastDefinition, RevisionRow};
use serde::Serialize;
use serde_json::Value;
use similar::{ChangeTag, TextDiff};
use utoipa::ToSchema;

use crate::{Library, Reference, Saved, claimed::PLACEMENT, read::parse, save::Extras};

/// After this long a comparison settles for a longer list of changes.
const DIFF_TIME: Duration = Duration::from_secs(1);

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RevisionList {
    pub workflow_id: WorkflowId,
    /// Newest first.
    pub revisions: Vec<RevisionRow>,
    #[serde(flatten)]
    pub page: PageInfo,
}

#[derive(Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = WorkflowVersion)]
pub struct Revision {
    pub workflow_id: WorkflowId,
    pub revision: i32,
    pub created_at: Timestamp,
    pub withdrawn: bool,
    pub definition: Value,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Comparison {
    pub workflow_id: WorkflowId,
    pub from_revision: i32,
    pub to_revision: i32,
    pub parts: Vec<Part>,
}

/// Consecutive lines of the two indented definitions.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Part {
    pub value: String,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub added: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub removed: bool,
}

impl Library {
    /// With `before`, only the revisions below it.
    pub async fn revisions(
        &self,
        by: &Permit<ReadWorkflows>,
        reference: &Reference,
        before: Option<i32>,
        page: Page,
    ) -> Result<RevisionList> {
        let (mut tenant, workflow) = self.editable(by, reference).await?;
        // Revisions count from 1, with no gaps.
        let newest = before.map_or(i32::MAX, |before| before.max(1) - 1).min(workflow.revision);
        let revisions = tenant.revisions(workflow.id, newest, page).await?;
        let page = page.info(revisions.len(), newest.into());
        Ok(RevisionList { workflow_id: workflow.id, revisions, page })
    }

    pub async fn revision(
        &self,
        by: &Permit<ReadWorkflows>,
        reference: &Reference,
        revision: i32,
    ) -> Result<Revision> {
        let (workflow_id, PastDefinition { source, is_withdrawn, created_at }) =
            self.past(by, reference, revision).await?;
        let definition = offload(move || parse(&source)).await??.into();
        Ok(Revision { workflow_id, revision, created_at, withdrawn: is_withdrawn, definition })
    }

    pub async fn compare_revisions(
        &self,
        by: &Permit<ReadWorkflows>,
        reference: &Reference,
        from_revision: i32,
        to_revision: i32,
    ) -> Result<Comparison> {
        let from = self.revision(by, reference, from_revision).await?;
        let to = self.revision(by, reference, to_revision).await?.definition;
        let (workflow_id, from) = (from.workflow_id, from.definition);
        let parts = offload(move || compare_lines(&indented(from), &indented(to))).await?;
        Ok(Comparison { workflow_id, from_revision, to_revision, parts })
    }

    /// Saves an earlier definition as the next revision.
    pub async fn rollback(
        &self,
        by: &Permit<Author>,
        reference: &Reference,
        revision: i32,
        expected_revision: Option<i32>,
    ) -> Result<Saved> {
        let (id, past) = self.past(by, reference, revision).await?;
        if past.is_withdrawn {
            let message =
                format!("An administrator has withdrawn revision {revision}. Choose another.");
            return Err(Problem::new(Code::VersionWithdrawn, message));
        }
        let restore = move |definition: &mut _| parse(&past.source).map(|past| *definition = past);
        let kind = AuditKind::WorkflowRestore;
        let source = self.kept_source(by.actor(), id, revision).await?;
        let (reference, extras) = (Reference::Id(id), Extras { source, ..Extras::default() });
        Ok(self.revise_with(by, &reference, expected_revision, kind, extras, restore).await?.0)
    }

    pub(crate) async fn past<A>(
        &self,
        by: &Permit<A>,
        reference: &Reference,
        revision: i32,
    ) -> Result<(WorkflowId, PastDefinition)> {
        let (mut tenant, workflow) = self.editable(by, reference).await?;
        let past = tenant.past_definition(workflow.id, revision).await?.ok_or_else(|| {
            let last = workflow.revision;
            let message = format!("The workflow has no revision {revision}, only 1 to {last}.");
            Problem::new(Code::NotFound, message)
        })?;
        Ok((workflow.id, past))
    }
}

/// Without the fields that only say where it belongs.
fn indented(mut definition: Value) -> String {
    if let Value::Object(fields) = &mut definition {
        fields.retain(|key, _| !PLACEMENT.contains(&key.as_str()));
    }
    format!("{definition:#}")
}

pub fn compare_lines(from: &str, to: &str) -> Vec<Part> {
    let mut parts: Vec<Part> = Vec::new();
    let diff = TextDiff::configure().timeout(DIFF_TIME).diff_lines(from, to);
    for line in diff.iter_all_changes() {
        let (added, removed) = (line.tag() == ChangeTag::Insert, line.tag() == ChangeTag::Delete);
        match parts.last_mut() {
            Some(last) if (last.added, last.removed) == (added, removed) => {
                last.value.push_str(line.value());
            }
            _ => parts.push(Part { value: line.value().into(), added, removed }),
        }
    }
    parts
}
