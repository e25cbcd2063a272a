//! `list`, and the actions of `manage` on workflows.

use clew_identity::{
    Permit, Principal,
    action::{Author, ReadWorkflows},
};
use clew_library::{Changes, Edit, GetWorkflow, ListWorkflows, Query, Reference, Visibility};
use clew_protocol::{Page, Problem, Result};
use clew_runtime::offload;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{Arguments, Tools, show::show, success};

#[derive(Debug)]
pub(crate) enum WorkflowCall {
    List(ListWorkflows),
    Get(GetWorkflow),
    Validate(Value),
    Read(Reference, Read),
    Create { definition: Value, overwrite: bool },
    Change { reference: Reference, change: Change, expected_revision: Option<i32> },
}

#[derive(Debug)]
pub(crate) enum Read {
    Query(Query),
    Diff(Reference),
    History(Page),
    Revision(i32),
    Comparison { from: i32, to: i32 },
}

#[derive(Debug)]
pub(crate) enum Change {
    Several(Box<Changes>),
    One(Edit),
    Rollback(i32),
    Copy { new_name: Option<String> },
    Visibility(Visibility),
    Delete,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Shown {
    Public,
    Private,
    #[default]
    All,
}

pub(crate) fn list(arguments: &mut Arguments) -> Result<WorkflowCall> {
    Ok(WorkflowCall::List(ListWorkflows {
        among: clew_library::Among::Usable,
        search: arguments.name("search")?,
        visibility: match arguments.or_default("visibility")? {
            Shown::Public => Some(Visibility::Public),
            Shown::Private => Some(Visibility::Private),
            Shown::All => None,
        },
        sort: arguments.or_default("sort")?,
        order: arguments.or_default("sortOrder")?,
        after_id: None,
        page: arguments.page()?,
    }))
}

impl Tools {
    pub(crate) async fn run_workflow_tool(
        &self,
        caller: &Principal,
        call: WorkflowCall,
    ) -> Result<String> {
        let library = &self.library;
        match call {
            WorkflowCall::List(query) => show(library.list(&caller.permit()?, query).await?).await,
            WorkflowCall::Get(query) => success(library.get(&caller.permit()?, query).await?).await,
            WorkflowCall::Validate(definition) => {
                success(library.validate(&caller.permit()?, definition).await?).await
            }
            WorkflowCall::Read(reference, read) => {
                self.read_workflow(&caller.permit()?, &reference, read).await
            }
            WorkflowCall::Create { definition, overwrite } => {
                success(library.create(&caller.permit()?, definition, overwrite).await?).await
            }
            WorkflowCall::Change { reference, change, expected_revision } => {
                let author = caller.permit()?;
                // These two make no revision, so no save checks it for them.
                if let (Change::Copy { .. } | Change::Visibility(_), Some(expected)) =
                    (&change, expected_revision)
                {
                    let found = library.find(&caller.permit()?, &reference).await?.revision;
                    if found != expected {
                        return Err(Problem::stale_revision("workflow", expected, found));
                    }
                }
                self.change_workflow(&author, &reference, change, expected_revision).await
            }
        }
    }

    async fn read_workflow(
        &self,
        by: &Permit<ReadWorkflows>,
        workflow: &Reference,
        read: Read,
    ) -> Result<String> {
        let library = &self.library;
        match read {
            Read::Query(query) => success(library.query(by, workflow, query).await?).await,
            Read::Diff(other) => success(library.diff(by, workflow, &other).await?).await,
            Read::History(page) => {
                success(library.revisions(by, workflow, None, page).await?).await
            }
            Read::Revision(revision) => {
                let past = library.revision(by, workflow, revision).await?;
                let content = offload(move || past.definition.to_string()).await?;
                let id = past.workflow_id;
                success(json!({"workflowId": id, "revision": revision, "content": content})).await
            }
            Read::Comparison { from, to } => {
                success(library.compare_revisions(by, workflow, from, to).await?).await
            }
        }
    }

    async fn change_workflow(
        &self,
        by: &Permit<Author>,
        workflow: &Reference,
        change: Change,
        expected: Option<i32>,
    ) -> Result<String> {
        let library = &self.library;
        match change {
            Change::Several(changes) => {
                success(library.edit(by, workflow, *changes, expected).await?).await
            }
            Change::One(edit) => success(library.apply(by, workflow, edit, expected).await?).await,
            Change::Rollback(revision) => {
                let saved = library.rollback(by, workflow, revision, expected).await?;
                if saved.draft.is_some() {
                    return success(saved).await;
                }
                let answer = json!({
                    "workflowId": saved.workflow_id,
                    "restoredFrom": revision,
                    "historyRevision": saved.revision,
                    "revision": saved.revision,
                });
                success(answer).await
            }
            Change::Copy { new_name } => success(library.copy(by, workflow, new_name).await?).await,
            Change::Visibility(visibility) => {
                success(library.set_visibility(by, workflow, visibility).await?).await
            }
            Change::Delete => success(library.delete(by, workflow, expected).await?).await,
        }
    }
}
