//! Creating and editing workflows. Each save is a new version, and only a valid one is saved.

use std::sync::Arc;

use clew_identity::{Permit, action::Author};
use clew_protocol::{Actor, Code, Problem, VersionId, WorkflowId, links, slugify};
use clew_runtime::{Tries, offload};
use clew_store::{
    AuditKind, Initiator, NewDraft, NewVersion, TenantTx, Visibility, WorkflowKey, WorkflowRow,
};
use clew_workflow::Workflow;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{
    ChangeCounts, Changes, Library, Reference, Ticket, Validation, WorkflowFile,
    check::Checked,
    definition::Object,
    listing,
    push::slug_of,
    read::parse,
    source::{Source, check_edition},
};

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Saved {
    pub workflow_id: WorkflowId,
    pub slug: String,
    pub revision: i32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub changes: Option<ChangeCounts>,
    /// Says so if the workflow is protected, and this is only its draft.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub draft: Option<String>,
    pub metadata: Value,
    pub validation: Arc<Validation>,
}

/// A valid definition.
struct Draft {
    source: Vec<u8>,
    slug: String,
    claims: Claims,
    workflow: Workflow,
    validation: Arc<Validation>,
    /// The one that it was uploaded with.
    ticket: Option<Ticket>,
    extras: Extras,
}

/// What a save brings besides its definition.
#[derive(Clone, Default)]
pub(crate) struct Extras {
    pub(crate) source: Option<Source>,
    /// `None` keeps the one that the workflow has.
    pub(crate) visibility: Option<Visibility>,
    /// The save is refused unless the workflow is still at this one.
    pub(crate) edition: Option<VersionId>,
}

/// What a definition says about where it belongs.
#[derive(Deserialize)]
struct Claims {
    id: Option<String>,
    slug: Option<String>,
    visibility: Option<Visibility>,
    metadata: Value,
}

/// Where a version goes.
struct Target {
    id: WorkflowId,
    slug: String,
    revision: i32,
    audited_as: AuditKind,
}

/// The draft of a protected workflow that a save must find there, or that there is none.
#[derive(Clone, Copy)]
enum Over {
    Anything,
    Draft(Option<VersionId>),
}

impl Draft {
    fn of(Checked { definition, validation, workflow }: Checked) -> Result<Self, Problem> {
        let workflow = workflow.ok_or_else(|| invalid(&validation))?;
        let claims = Claims::deserialize(&definition).map_err(Problem::internal)?;
        let source = serde_json::to_vec(&definition).map_err(Problem::internal)?;
        Ok(Self {
            source,
            slug: slug_of(&definition),
            claims,
            workflow,
            validation: Arc::new(validation),
            ticket: None,
            extras: Extras::default(),
        })
    }

    fn claimed_id(&self) -> Option<WorkflowId> {
        self.claims.id.as_ref()?.parse().ok()
    }
}

fn invalid(validation: &Validation) -> Problem {
    let message =
        format!("The workflow has {} error(s), so it was not saved.", validation.error_count);
    let faults = validation.errors.iter();
    Problem::new(Code::InvalidWorkflow, message).with_details(
        faults.map(|fault| format!("{}: {} Fix: {}", fault.pointer, fault.message, fault.fix)),
    )
}

fn contended() -> Problem {
    Problem::new(Code::RevisionConflict, "Other saves of this workflow kept getting in first.")
}

impl Library {
    /// With `overwrite`, a workflow that the caller has already gets the definition as its next
    /// version.
    pub async fn create(
        &self,
        by: &Permit<Author>,
        file: impl Into<WorkflowFile>,
        overwrite: bool,
    ) -> Result<Saved, Problem> {
        self.create_as(by.actor(), file.into(), overwrite, None).await
    }

    /// The caller has a permit of the actor's, or else their `ticket`.
    pub(crate) async fn create_as(
        &self,
        actor: Actor,
        WorkflowFile { definition, source }: WorkflowFile,
        overwrite: bool,
        ticket: Option<Ticket>,
    ) -> Result<Saved, Problem> {
        let draft = self.draft(actor, definition).await?;
        let extras = Extras { source, visibility: draft.claims.visibility, edition: None };
        let draft = Draft { ticket, extras, ..draft };
        // Keeping a file's own id lets its siblings go on naming it as a subgraph.
        let mut claimed_id =
            draft.claimed_id().filter(|id| self.builtins.iter().all(|builtin| builtin.id != *id));
        let mut tries = Tries::default();
        while tries.allow_another().await {
            let fresh = WorkflowId::generate();
            let new =
                |id, slug| Target { id, slug, revision: 1, audited_as: AuditKind::WorkflowCreate };
            let target = match self.namesake(actor, &draft).await? {
                None => new(claimed_id.take().unwrap_or(fresh), draft.slug.clone()),
                Some(old) if overwrite => Target {
                    id: old.id,
                    slug: old.slug,
                    revision: old.revision + 1,
                    audited_as: AuditKind::WorkflowEdit,
                },
                // Only its name is the same, and names need not be unique.
                Some(old) if draft.claims.slug.is_none() && draft.claims.id.is_none() => {
                    let stem = slugify(&old.slug, 4..=71, "");
                    new(fresh, format!("{stem}-{:08x}", fresh.uuid().as_u128() as u32))
                }
                Some(old) => {
                    let message = format!(
                        "You already have a workflow '{}'. Pass `overwrite: true` to replace it, \
                         or give this one another `slug`.",
                        old.slug,
                    );
                    return Err(Problem::new(Code::AlreadyExists, message));
                }
            };
            if let Some(saved) = self.save(actor, target, Over::Anything, &draft).await? {
                return Ok(saved);
            }
        }
        Err(contended())
    }

    pub async fn edit(
        &self,
        by: &Permit<Author>,
        reference: &Reference,
        changes: Changes,
        expected_revision: Option<i32>,
    ) -> Result<Saved, Problem> {
        let change = move |definition: &mut _| changes.clone().apply(definition);
        let (saved, counts) =
            self.revise(by, reference, expected_revision, AuditKind::WorkflowEdit, change).await?;
        Ok(Saved { changes: Some(counts), ..saved })
    }

    /// Saves what `change` makes of the current definition. If another save gets in first, it is
    /// applied again, to that one.
    pub(crate) async fn revise<T: Send + 'static>(
        &self,
        by: &Permit<Author>,
        reference: &Reference,
        expected_revision: Option<i32>,
        audited_as: AuditKind,
        change: impl Fn(&mut Object) -> Result<T, Problem> + Send + Sync + 'static,
    ) -> Result<(Saved, T), Problem> {
        self.revise_with(by, reference, expected_revision, audited_as, Extras::default(), change)
            .await
    }

    pub(crate) async fn revise_with<T: Send + 'static>(
        &self,
        by: &Permit<Author>,
        reference: &Reference,
        expected_revision: Option<i32>,
        audited_as: AuditKind,
        extras: Extras,
        change: impl Fn(&mut Object) -> Result<T, Problem> + Send + Sync + 'static,
    ) -> Result<(Saved, T), Problem> {
        let change = Arc::new(change);
        let mut tries = Tries::default();
        while tries.allow_another().await {
            let (mut tenant, current) = self.own(by.actor(), reference).await?;
            current.check_revision(expected_revision)?;
            // Edits of a protected workflow add up in its draft.
            let (over, source) = match tenant.draft(current.id).await? {
                Some(draft) => (Over::Draft(Some(draft.id)), draft.definition),
                None => (Over::Draft(None), tenant.definition(current.version).await?.1),
            };
            drop(tenant);
            let change = Arc::clone(&change);
            let (effect, definition) = offload(move || {
                let mut definition = parse(&source)?;
                Ok::<_, Problem>((change(&mut definition)?, definition))
            })
            .await??;
            let draft = self.draft(by.actor(), definition.into()).await?;
            let draft = Draft { extras: extras.clone(), ..draft };
            let (id, slug, revision) = (current.id, current.slug, current.revision + 1);
            let target = Target { id, slug, revision, audited_as };
            if let Some(saved) = self.save(by.actor(), target, over, &draft).await? {
                return Ok((saved, effect));
            }
        }
        Err(contended())
    }

    async fn draft(&self, actor: Actor, definition: Value) -> Result<Draft, Problem> {
        let checked = self.check(actor, definition).await?;
        offload(move || Draft::of(checked)).await?
    }

    /// The caller's own workflow that this draft would replace.
    async fn namesake(&self, actor: Actor, draft: &Draft) -> Result<Option<WorkflowRow>, Problem> {
        let by_id = draft.claimed_id().filter(|_| draft.claims.slug.is_none()).map(WorkflowKey::Id);
        let mut tenant = self.store.tenant(actor.tenant).await?;
        for key in by_id.into_iter().chain([WorkflowKey::Slug { handle: None, slug: &draft.slug }])
        {
            let matches = tenant.usable_workflows(actor.user, key).await?;
            if let Some(own) = matches.into_iter().find(|row| row.owner == actor.user) {
                return Ok(Some(own));
            }
        }
        Ok(None)
    }

    /// `None` if another save took the target first.
    async fn save(
        &self,
        actor: Actor,
        target: Target,
        over: Over,
        draft: &Draft,
    ) -> Result<Option<Saved>, Problem> {
        let version = NewVersion {
            workflow: target.id,
            id: VersionId::generate(),
            revision: target.revision,
            author: actor.user,
            slug: &target.slug,
            visibility: draft.extras.visibility,
            definition: &draft.source,
            listing: &listing::of(&target.slug, &draft.workflow)?,
        };
        let mut tenant = self.store.tenant(actor.tenant).await?;
        refuse_recursion(&draft.workflow, &target, &tenant.member(actor.user).await?.handle)?;
        if let Some(ticket) = &draft.ticket {
            ticket.use_up(&mut tenant).await?;
        }
        let is_draft = target.revision > 1 && tenant.lock_protection(target.id).await?;
        check_edition(&mut tenant, target.id, draft.extras.edition).await?;
        let source = draft.extras.source.as_ref();
        let is_saved = match is_draft {
            true => save_draft(&mut tenant, &version, source, over).await?,
            false => save_version(&mut tenant, &version, source).await?,
        };
        if !is_saved {
            return Ok(None);
        }
        let (by, detail) = (Initiator::Member(actor), audit_detail(&version));
        let kind = if is_draft { AuditKind::DraftSave } else { target.audited_as };
        tenant.audit_detail(by, kind, target.id.uuid(), detail).await?;
        tenant.commit().await?;
        Ok(Some(Saved {
            workflow_id: target.id,
            slug: target.slug,
            revision: target.revision - i32::from(is_draft),
            changes: None,
            draft: is_draft.then(|| {
                let url = format!("{}{}", self.public_url, links::draft(target.id));
                format!(
                    "The workflow is protected, so this is a draft. A person publishes it at {url}"
                )
            }),
            metadata: draft.claims.metadata.clone(),
            validation: Arc::clone(&draft.validation),
        }))
    }
}

pub(crate) fn audit_detail(version: &NewVersion<'_>) -> Value {
    match version.visibility {
        Some(visibility) => json!({"revision": version.revision, "visibility": visibility}),
        None => json!({"revision": version.revision}),
    }
}

/// False if another save got in first.
pub(crate) async fn save_version(
    tenant: &mut TenantTx,
    version: &NewVersion<'_>,
    source: Option<&Source>,
) -> Result<bool, Problem> {
    let is_saved = tenant.save_version(version).await?;
    if let Some(source) = source.filter(|_| is_saved) {
        let kept = tenant.workflow_source(version.workflow, version.revision).await?;
        if let Some(text) = source.over(kept.as_deref()) {
            tenant.put_workflow_source(version.workflow, version.revision, text).await?;
        }
    }
    Ok(is_saved)
}

/// False if another save, or a person, got in first.
async fn save_draft(
    tenant: &mut TenantTx,
    version: &NewVersion<'_>,
    source: Option<&Source>,
    over: Over,
) -> Result<bool, Problem> {
    let found = tenant.draft(version.workflow).await?;
    if matches!(over, Over::Draft(expected) if expected != found.as_ref().map(|draft| draft.id))
        || tenant.version_at(version.workflow, version.revision).await?.is_some()
    {
        return Ok(false);
    }
    let kept = match found.and_then(|draft| draft.source) {
        Some(text) => Some(text.into()),
        None => tenant.workflow_source(version.workflow, version.revision).await?,
    };
    let draft = NewDraft {
        id: version.id,
        definition: version.definition,
        source: source.and_then(|source| source.over(kept.as_deref())),
        visibility: version.visibility,
    };
    tenant.put_draft(version.workflow, &draft).await?;
    Ok(true)
}

/// The validator knows only the names that a definition gives itself, not those that it gets here.
fn refuse_recursion(
    workflow: &Workflow,
    target: &Target,
    owner_handle: &str,
) -> Result<(), Problem> {
    let names_itself = |graph_id: &&str| match Reference::parse(graph_id) {
        Ok(Reference::Id(id)) => id == target.id,
        Ok(Reference::Slug { handle, slug }) => {
            slug == target.slug && handle.is_none_or(|handle| handle == owner_handle)
        }
        Err(_) => false,
    };
    workflow.subgraph_ids().find(names_itself).map_or(Ok(()), |graph_id| {
        let message = format!(
            "The subgraph '{graph_id}' names its own workflow, so it was not saved. Call another \
             workflow, or loop with a connection."
        );
        Err(Problem::new(Code::InvalidWorkflow, message))
    })
}
