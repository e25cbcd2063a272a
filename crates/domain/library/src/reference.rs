//! Finding the workflow that a caller names.

use clew_identity::{
    Permit,
    action::{Author, ReadWorkflows},
};
use clew_protocol::{
    Actor, BUILTIN_HANDLE, Code, Problem, Recovery, Result, UserId, VersionId, WorkflowId, excerpt,
    is_slug,
};
use clew_store::{TenantTx, Visibility, WorkflowKey, WorkflowRow};

use crate::{Library, builtin::Builtin};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Reference {
    Id(WorkflowId),
    Slug { handle: Option<String>, slug: String },
}

impl Reference {
    /// Text that could name no workflow is not found, like any other unknown name.
    pub fn parse(text: &str) -> Result<Self> {
        if let Ok(id) = text.parse() {
            return Ok(Self::Id(id));
        }
        let name = text.trim().to_lowercase();
        let (handle, slug) = match name.split_once('/') {
            Some((handle, slug)) => (Some(handle), slug),
            None => (None, name.as_str()),
        };
        if !is_slug(slug) || !handle.is_none_or(is_slug) {
            return Err(not_found(text));
        }
        Ok(Self::Slug { handle: handle.map(Into::into), slug: slug.into() })
    }

    pub fn key(&self) -> WorkflowKey<'_> {
        match self {
            Self::Id(id) => WorkflowKey::Id(*id),
            Self::Slug { handle, slug } => WorkflowKey::Slug { handle: handle.as_deref(), slug },
        }
    }

    pub(crate) fn may_mean(&self, workflow: Published<'_>) -> bool {
        match self {
            Self::Id(id) => *id == workflow.id,
            Self::Slug { slug, .. } => slug == workflow.slug,
        }
    }

    fn names(&self, builtin: &Builtin) -> bool {
        match self {
            Self::Id(id) => *id == builtin.id,
            Self::Slug { handle, slug } => {
                slug == builtin.slug
                    && handle.as_ref().is_none_or(|handle| handle == BUILTIN_HANDLE)
            }
        }
    }

    fn not_found(&self) -> Problem {
        match self {
            Self::Id(id) => not_found(&id.to_string()),
            Self::Slug { handle: Some(handle), slug } => not_found(&format!("{handle}/{slug}")),
            Self::Slug { handle: None, slug } => not_found(slug),
        }
    }
}

fn not_found(reference: &str) -> Problem {
    Problem::new(
        Code::WorkflowNotFound,
        format!("Workflow '{}' not found.", excerpt(reference, 130)),
    )
}

/// A workflow that the caller may read, at its current version.
#[derive(Clone, Debug)]
pub struct Located {
    pub id: WorkflowId,
    pub version: VersionId,
    pub revision: i32,
    /// `None` for a built-in.
    pub owner: Option<UserId>,
    pub owner_handle: String,
    pub slug: String,
    pub visibility: Visibility,
    pub is_withdrawn: bool,
    pub maintainers: Vec<UserId>,
}

impl Located {
    pub fn is_maintained_by(&self, member: UserId) -> bool {
        self.owner == Some(member) || self.maintainers.contains(&member)
    }

    /// With a permit to read, this says whether they may read its past and its draft.
    pub fn is_edited_by<A>(&self, by: &Permit<A>) -> bool {
        self.is_maintained_by(by.actor().user) || (by.oversees() && self.owner.is_some())
    }

    /// Names in the workflow mean what they do to its owner, whoever edits it.
    pub(crate) fn as_owner(&self, actor: Actor) -> Actor {
        Actor { user: self.owner.unwrap_or(actor.user), ..actor }
    }

    /// `None` for a built-in.
    pub(crate) fn published(&self) -> Option<Published<'_>> {
        Some(Published { id: self.id, owner: self.owner?, slug: &self.slug, version: self.version })
    }

    pub(crate) fn check_revision(&self, expected: Option<i32>) -> Result<()> {
        match expected {
            Some(expected) if expected != self.revision => {
                Err(Problem::stale_revision("workflow", expected, self.revision))
            }
            _ => Ok(()),
        }
    }

    /// Refuses a workflow whose current version may not be run.
    pub fn runnable(self) -> Result<Self> {
        if !self.is_withdrawn {
            return Ok(self);
        }
        let message = format!(
            "An administrator has withdrawn the current version of '{}/{}'. It can run again once \
             its owner saves a new one.",
            self.owner_handle, self.slug,
        );
        Err(Problem::new(Code::VersionWithdrawn, message))
    }
}

impl From<WorkflowRow> for Located {
    fn from(row: WorkflowRow) -> Self {
        Self {
            id: row.id,
            version: row.version,
            revision: row.revision,
            owner: Some(row.owner),
            owner_handle: row.owner_handle,
            slug: row.slug,
            visibility: row.visibility,
            is_withdrawn: row.is_withdrawn,
            maintainers: row.maintainers,
        }
    }
}

impl From<&Builtin> for Located {
    fn from(builtin: &Builtin) -> Self {
        Self {
            id: builtin.id,
            version: builtin.version,
            revision: 1,
            owner: None,
            owner_handle: BUILTIN_HANDLE.into(),
            slug: builtin.slug.into(),
            visibility: Visibility::Public,
            is_withdrawn: false,
            maintainers: Vec::new(),
        }
    }
}

impl Library {
    pub async fn find(&self, by: &Permit<ReadWorkflows>, reference: &Reference) -> Result<Located> {
        self.reach(&mut self.store.tenant(by.actor().tenant).await?, by, reference).await
    }

    /// Whether they may run it, and not only read it.
    pub async fn is_usable(&self, by: &Permit<ReadWorkflows>, id: WorkflowId) -> Result<bool> {
        let mut tenant = self.store.tenant(by.actor().tenant).await?;
        match self.locate(&mut tenant, by.actor(), &Reference::Id(id)).await {
            Err(Problem { code: Code::WorkflowNotFound, .. }) => Ok(false),
            located => located.map(|_| true),
        }
    }

    /// A workflow that the caller may read. For one who oversees, that is more than they may run.
    pub async fn reach<A>(
        &self,
        tenant: &mut TenantTx,
        by: &Permit<A>,
        reference: &Reference,
    ) -> Result<Located> {
        match by.oversees() {
            true => self.locate_anybodys(tenant, by.actor(), reference).await,
            false => self.locate(tenant, by.actor(), reference).await,
        }
    }

    /// For a caller who oversees. What a name means to them comes first.
    pub async fn locate_anybodys(
        &self,
        tenant: &mut TenantTx,
        actor: Actor,
        reference: &Reference,
    ) -> Result<Located> {
        match self.locate(tenant, actor, reference).await {
            Err(Problem { code: Code::WorkflowNotFound, .. }) => {}
            usable => return usable,
        }
        match tenant.all_workflows(reference.key()).await?.as_slice() {
            [only] => Ok(only.clone().into()),
            [first, ..] => Err(ambiguous(first)),
            [] => Err(reference.not_found()),
        }
    }

    /// A bare slug means a built-in, else the oldest of the caller's own workflow and the guarded ones,
    /// else the public one. So no newer workflow can stand in for a gate, or take a name in use.
    pub async fn locate(
        &self,
        tenant: &mut TenantTx,
        actor: Actor,
        reference: &Reference,
    ) -> Result<Located> {
        if let Some(builtin) = self.builtin(reference) {
            return Ok(builtin);
        }
        let matches = tenant.usable_workflows(actor.user, reference.key()).await?;
        let mut guarded = Vec::new();
        for row in matches.iter().filter(|_| matches.len() > 1) {
            let it =
                Published { id: row.id, owner: row.owner, slug: &row.slug, version: row.version };
            if tenant.is_protected(row.id).await? == Some(true)
                || self.is_guarded(tenant, it).await?
            {
                guarded.push(row);
            }
        }
        let own = matches.first().filter(|row| row.owner == actor.user);
        if let Some(oldest) = guarded.into_iter().chain(own).min_by_key(|row| row.created_at) {
            return Ok(oldest.clone().into());
        }
        match matches.as_slice() {
            [only] => Ok(only.clone().into()),
            [first, ..] if first.visibility == Visibility::Public => Ok(first.clone().into()),
            [first, ..] => Err(ambiguous(first)),
            [] => Err(reference.not_found()),
        }
    }

    pub(crate) fn builtin(&self, reference: &Reference) -> Option<Located> {
        self.builtins.iter().find(|builtin| reference.names(builtin)).map(Into::into)
    }

    /// What a subgraph's name means to this person, if anything.
    pub(crate) async fn meant_by(
        &self,
        tenant: &mut TenantTx,
        actor: Actor,
        name: &str,
    ) -> Result<Option<Located>> {
        match async { self.locate(tenant, actor, &Reference::parse(name)?).await }.await {
            Err(Problem { code: Code::WorkflowNotFound, .. }) => Ok(None),
            found => found.map(Some),
        }
    }

    /// The current version of each workflow that a name could mean to this person.
    pub(crate) async fn versions_meant_by(
        &self,
        tenant: &mut TenantTx,
        user: UserId,
        name: &str,
    ) -> Result<Vec<VersionId>> {
        let Ok(reference) = Reference::parse(name) else { return Ok(Vec::new()) };
        if let Some(builtin) = self.builtin(&reference) {
            return Ok(vec![builtin.version]);
        }
        let matches = tenant.usable_workflows(user, reference.key()).await?;
        Ok(matches.into_iter().map(|row| row.version).collect())
    }

    /// Refuses to make a workflow public under a slug that is taken, until the transaction ends.
    pub(crate) async fn claim_slug(
        &self,
        tenant: &mut TenantTx,
        (id, slug): (WorkflowId, &str),
        visibility: Option<Visibility>,
    ) -> Result<()> {
        if visibility != Some(Visibility::Public) {
            return Ok(());
        }
        let (is_public, other) = tenant.lock_public_slug(id, slug).await?;
        let builtin = self.builtins.iter().any(|it| it.slug == slug).then(|| BUILTIN_HANDLE.into());
        builtin.or(other).filter(|_| !is_public).map_or(Ok(()), |holder| {
            let message = format!(
                "A public slug is unique, and '{holder}/{slug}' has this one. Give the workflow \
                 another `slug`, or keep it private. Nothing was changed."
            );
            Err(Problem::new(Code::AlreadyExists, message))
        })
    }

    /// A workflow that the caller may edit, and the transaction in which it was found. Here a bare slug
    /// means their own first, and then one that they maintain.
    pub(crate) async fn editable<A>(
        &self,
        by: &Permit<A>,
        reference: &Reference,
    ) -> Result<(TenantTx, Located)> {
        let mut tenant = self.store.tenant(by.actor().tenant).await?;
        let workflow = match maintained(&mut tenant, by.actor().user, reference.key()).await? {
            Some(workflow) => workflow,
            None => self.reach(&mut tenant, by, reference).await?,
        };
        if !workflow.is_edited_by(by) {
            let message = format!(
                "Only its owner, its maintainers and administrators may edit or share '{}/{}', or \
                 read its past. To have your own, `copy` it.",
                workflow.owner_handle, workflow.slug,
            );
            return Err(Problem::new(Code::Forbidden, message).recover_by(Recovery::Diagnose));
        }
        Ok((tenant, workflow))
    }

    /// The workflow that an edit under this name would go to.
    pub async fn find_to_edit(
        &self,
        by: &Permit<Author>,
        reference: &Reference,
    ) -> Result<Located> {
        Ok(self.editable(by, reference).await?.1)
    }
}

/// The member's own match, else the oldest that they maintain.
pub(crate) async fn maintained(
    tenant: &mut TenantTx,
    member: UserId,
    key: WorkflowKey<'_>,
) -> Result<Option<Located>> {
    let matches = tenant.usable_workflows(member, key).await?.into_iter();
    let theirs = matches.filter(|row| row.owner == member || row.maintainers.contains(&member));
    Ok(theirs.min_by_key(|row| (row.owner != member, row.created_at)).map(Into::into))
}

fn ambiguous(WorkflowRow { slug, owner_handle, .. }: &WorkflowRow) -> Problem {
    let message = format!(
        "Several people have a workflow '{slug}'. Name its owner too, as in '{owner_handle}/{slug}'."
    );
    Problem::new(Code::WorkflowNotFound, message)
}

/// A workflow at its current version.
#[derive(Clone, Copy)]
pub(crate) struct Published<'a> {
    pub(crate) id: WorkflowId,
    pub(crate) owner: UserId,
    pub(crate) slug: &'a str,
    pub(crate) version: VersionId,
}
