//! Creating and saving workflows. Each save is a new version, and only a valid one is saved.

use std::sync::Arc;

use clew_identity::{Permit, action::Author};
use clew_protocol::{
    Actor, Code, Problem, Result, VersionId, WorkflowId, excerpt, links, slugify, to_store,
};
use clew_runtime::{Tries, offload};
use clew_store::{AuditKind, Initiator, NewDraft, NewVersion, TenantTx, Visibility, WorkflowKey};
use clew_workflow::Workflow;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{
    ChangeCounts, Library, Located, Reference, Ticket, Validation, WorkflowFile,
    check::Checked,
    claimed::slug_of,
    compiled::listing_of,
    reference::maintained,
    source::{Source, check_edition},
};

const MAX_REASON_CHARS: usize = 1_000;

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Saved {
    pub workflow_id: WorkflowId,
    pub slug: String,
    pub revision: i32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub changes: Option<ChangeCounts>,
    /// Says so if this is only a draft that waits for a person, why, and where.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub draft: Option<String>,
    pub metadata: Value,
    pub validation: Arc<Validation>,
}

/// A valid definition.
pub(crate) struct Draft {
    source: Vec<u8>,
    slug: String,
    claims: Claims,
    workflow: Arc<Workflow>,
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
    /// Their ids or handles. `None` keeps those that it has.
    pub(crate) maintainers: Option<Vec<String>>,
    /// Whether a person saves it, signed in to the console.
    pub(crate) is_persons: bool,
    /// The save is refused unless the workflow is still at this one.
    pub(crate) edition: Option<VersionId>,
}

/// What a definition says about where it belongs.
#[derive(Deserialize)]
struct Claims {
    id: Option<String>,
    slug: Option<String>,
    visibility: Option<Visibility>,
    maintainers: Option<Vec<String>>,
    metadata: Value,
}

/// Where a version goes.
pub(crate) struct Target {
    id: WorkflowId,
    slug: String,
    revision: i32,
    audited_as: AuditKind,
    /// What it does to the gates of the revision before it. With any, it is only a draft.
    pub(crate) weakenings: Vec<String>,
}

/// The draft that a save must find there, or that there is none.
#[derive(Clone, Copy)]
pub(crate) enum Over {
    Anything,
    Draft(Option<VersionId>),
}

impl Target {
    /// For a save that follows this one.
    pub(crate) fn next(self) -> Self {
        Self { revision: self.revision + 1, ..self }
    }
}

impl Draft {
    pub(crate) fn with(self, extras: Extras) -> Self {
        Self { extras, ..self }
    }

    fn of(Checked { mut definition, validation, workflow }: Checked) -> Result<Self> {
        let workflow = workflow.ok_or_else(|| invalid(&validation))?;
        let claims = Claims::deserialize(&definition).map_err(Problem::internal)?;
        // A version would go on naming those who have left.
        definition.as_object_mut().map(|fields| fields.shift_remove("maintainers"));
        let source = to_store(&definition)?;
        Ok(Self {
            source,
            slug: slug_of(&definition),
            claims,
            workflow: Arc::new(workflow),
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

pub(crate) fn contended() -> Problem {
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
    ) -> Result<Saved> {
        self.create_as(by.actor(), file.into(), overwrite, None).await
    }

    /// The caller has a permit of the actor's, or else their `ticket`.
    pub(crate) async fn create_as(
        &self,
        actor: Actor,
        WorkflowFile { definition, source }: WorkflowFile,
        overwrite: bool,
        ticket: Option<Ticket>,
    ) -> Result<Saved> {
        let draft = self.draft(actor, definition).await?;
        let (visibility, maintainers) = (draft.claims.visibility, draft.claims.maintainers.clone());
        let extras = Extras { source, visibility, maintainers, ..Extras::default() };
        let draft = Draft { ticket, extras, ..draft };
        // Keeping a file's own id lets its siblings go on naming it as a subgraph.
        let mut claimed_id =
            draft.claimed_id().filter(|id| self.builtins.iter().all(|builtin| builtin.id != *id));
        let mut tries = Tries::default();
        while tries.allow_another().await {
            let fresh = WorkflowId::generate();
            let (audited_as, weakenings) = (AuditKind::WorkflowCreate, Vec::new());
            let new = |id, slug| Target { id, slug, revision: 1, audited_as, weakenings };
            let target = match self.namesake(actor, &draft).await? {
                None => new(claimed_id.take().unwrap_or(fresh), draft.slug.clone()),
                Some(old) if overwrite => {
                    self.after(actor, &old, &draft, AuditKind::WorkflowEdit).await?
                }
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

    /// The place of the next revision.
    pub(crate) async fn after(
        &self,
        actor: Actor,
        current: &Located,
        draft: &Draft,
        audited_as: AuditKind,
    ) -> Result<Target> {
        let weakenings = self.weakenings_of(actor, current, Arc::clone(&draft.workflow)).await?;
        let (id, slug, revision) = (current.id, current.slug.clone(), current.revision + 1);
        Ok(Target { id, slug, revision, audited_as, weakenings })
    }

    pub(crate) async fn weakenings_of(
        &self,
        actor: Actor,
        current: &Located,
        next: Arc<Workflow>,
    ) -> Result<Vec<String>> {
        let published =
            current.published().ok_or_else(|| Problem::internal("a built-in is being saved"))?;
        self.weakenings(actor, published, next).await
    }

    /// What the answer to a save says if that is only a draft.
    pub(crate) fn draft_notice(&self, id: WorkflowId, weakenings: &[String]) -> String {
        let url = format!("{}{}", self.public_url, links::draft(id));
        let why = match weakenings {
            [] => "The workflow is protected.".into(),
            _ => excerpt(&weakenings.join(" "), MAX_REASON_CHARS).into_owned(),
        };
        format!(
            "This is only a draft, and runs do not follow it. {why} A person publishes it at {url}"
        )
    }

    pub(crate) async fn draft(&self, actor: Actor, definition: Value) -> Result<Draft> {
        let checked = self.check(actor, definition).await?;
        offload(move || Draft::of(checked)).await?
    }

    /// The workflow that this draft would replace, which the caller owns or maintains.
    async fn namesake(&self, actor: Actor, draft: &Draft) -> Result<Option<Located>> {
        let by_id = draft.claimed_id().filter(|_| draft.claims.slug.is_none()).map(WorkflowKey::Id);
        let mut tenant = self.store.tenant(actor.tenant).await?;
        for key in by_id.into_iter().chain([WorkflowKey::Slug { handle: None, slug: &draft.slug }])
        {
            if let Some(theirs) = maintained(&mut tenant, actor.user, key).await? {
                return Ok(Some(theirs));
            }
        }
        Ok(None)
    }

    /// `None` if another save took the target first.
    pub(crate) async fn save(
        &self,
        actor: Actor,
        target: Target,
        over: Over,
        draft: &Draft,
    ) -> Result<Option<Saved>> {
        let version = NewVersion {
            workflow: target.id,
            id: VersionId::generate(),
            revision: target.revision,
            author: actor.user,
            slug: &target.slug,
            visibility: draft.extras.visibility,
            definition: &draft.source,
            listing: &listing_of(&target.slug, &draft.workflow)?,
        };
        let mut tenant = self.store.tenant(actor.tenant).await?;
        let owner = tenant.workflow_owner(target.id).await?.unwrap_or(actor.user);
        refuse_recursion(&draft.workflow, &target, &tenant.member(owner).await?.handle)?;
        if let Some(ticket) = &draft.ticket {
            ticket.use_up(&mut tenant).await?;
        }
        let is_protected = target.revision > 1 && tenant.lock_protection(target.id).await?;
        let is_draft = is_protected || !target.weakenings.is_empty();
        self.claim_slug(&mut tenant, (target.id, &target.slug), version.visibility).await?;
        check_edition(&mut tenant, target.id, draft.extras.edition).await?;
        let (source, by) = (draft.extras.source.as_ref(), (actor, draft.extras.is_persons));
        if target.revision == 1 {
            check_name_is_free(&mut tenant, actor, &target).await?;
        } else if let Some(visibility) = version.visibility.filter(|_| !is_draft) {
            self.change_visibility(&mut tenant, by, target.id, visibility).await?;
        }
        let is_saved = match is_draft {
            true => save_draft(&mut tenant, &version, source, over).await?,
            false => {
                use_up_draft(&mut tenant, target.id, over).await?
                    && save_version(&mut tenant, &version, source).await?
            }
        };
        if !is_saved {
            return Ok(None);
        }
        if let Some(members) = &draft.extras.maintainers {
            self.change_maintainers(&mut tenant, by, target.id, members).await?;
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
            draft: is_draft.then(|| self.draft_notice(target.id, &target.weakenings)),
            metadata: draft.claims.metadata.clone(),
            validation: Arc::clone(&draft.validation),
        }))
    }
}

/// The name of a workflow that a member has given away goes on meaning that one.
async fn check_name_is_free(tenant: &mut TenantTx, actor: Actor, new: &Target) -> Result<()> {
    let (slug, handle) = (&new.slug, tenant.member(actor.user).await?.handle);
    tenant.lock_public_slug(new.id, slug).await?;
    let holder = tenant.holder_of_name(actor.user, slug, new.id).await?;
    holder.filter(|holder| *holder != handle).map_or(Ok(()), |holder| {
        let message = format!(
            "'{handle}/{slug}' still names the workflow that is now '{holder}/{slug}'. Have yourself \
             made one of its `maintainers`, or give this one another `slug`."
        );
        Err(Problem::new(Code::AlreadyExists, message))
    })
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
) -> Result<bool> {
    let is_saved = tenant.save_version(version).await?;
    if let Some(source) = source.filter(|_| is_saved) {
        let kept = tenant.workflow_source(version.workflow, version.revision).await?;
        if let Some(text) = source.over(kept.as_deref()) {
            tenant.put_workflow_source(version.workflow, version.revision, text).await?;
        }
    }
    Ok(is_saved)
}

/// A draft that has been edited until it harms no gate waits no longer. False if it has changed.
async fn use_up_draft(tenant: &mut TenantTx, id: WorkflowId, over: Over) -> Result<bool> {
    let Over::Draft(Some(expected)) = over else { return Ok(true) };
    let is_unchanged = tenant.draft(id).await?.is_some_and(|draft| draft.id == expected);
    tenant.delete_draft(id).await?;
    Ok(is_unchanged)
}

/// False if another save, or a person, got in first.
async fn save_draft(
    tenant: &mut TenantTx,
    version: &NewVersion<'_>,
    source: Option<&Source>,
    over: Over,
) -> Result<bool> {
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
fn refuse_recursion(workflow: &Workflow, target: &Target, owner_handle: &str) -> Result<()> {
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
