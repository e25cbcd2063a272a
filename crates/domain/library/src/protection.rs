//! What waits for a person: any save of a protected workflow, and whatever would weaken a gate.

use std::sync::Arc;

use clew_document::Syntax;
use clew_identity::{
    Permit,
    action::{Protect, ReadWorkflows},
};
use clew_protocol::{Code, Problem, Result, Role, VersionId, WorkflowId};
use clew_runtime::offload;
use clew_store::{AuditKind, DraftRow, Initiator, NewVersion, ProtectionRow, TenantTx, Visibility};
use serde_json::{Value, json};

use crate::{
    Library, Part, compare_lines,
    compiled::{compile, listing_of},
    lifecycle::delete_now,
    read::parse,
    reference::Published,
    save::{audit_detail, save_version},
    source::Source,
};

const LISTED: i64 = 500;

#[derive(Debug)]
pub struct Protection {
    pub workflow: ProtectionRow,
    pub is_guarded: bool,
    pub draft: Option<DraftReview>,
}

#[derive(Debug)]
pub struct DraftReview {
    /// Publishing names this, so that it publishes what was read.
    pub id: VersionId,
    /// From the published definition to the draft.
    pub changes: Vec<Part>,
    /// What it does to each gate.
    pub objections: Vec<String>,
    /// What publishing it changes the workflow's visibility to.
    pub visibility: Option<Visibility>,
}

impl Library {
    /// One's own workflows, and for an administrator others' too. Those with a draft come first.
    pub async fn protections(&self, by: &Permit<Protect>) -> Result<Vec<ProtectionRow>> {
        let mut tenant = self.store.tenant(by.actor().tenant).await?;
        in_care_of(&mut tenant, by, None).await
    }

    /// The caller has checked that the reader may see the workflow.
    pub async fn is_protected(&self, by: &Permit<ReadWorkflows>, id: WorkflowId) -> Result<bool> {
        Ok(self.store.tenant(by.actor().tenant).await?.is_protected(id).await? == Some(true))
    }

    pub async fn protection(&self, by: &Permit<Protect>, id: WorkflowId) -> Result<Protection> {
        let mut tenant = self.store.tenant(by.actor().tenant).await?;
        let workflow = one_in_care_of(&mut tenant, by, id).await?;
        let ProtectionRow { owner, version, .. } = workflow;
        let published = Published { id, owner, slug: &workflow.slug, version };
        let is_guarded = self.is_guarded(&mut tenant, published).await?;
        let Some(draft) = tenant.draft(id).await? else {
            return Ok(Protection { workflow, is_guarded, draft: None });
        };
        let (_, source) = tenant.definition(version).await?;
        drop(tenant);
        let (draft_id, visibility) = (draft.id, draft.visibility);
        let read =
            move || Ok::<_, Problem>((changes(&source, &draft)?, compile(&draft.definition)?));
        let (changes, next) = offload(read).await??;
        let objections = self.weakenings(by.actor(), published, Arc::new(next)).await?;
        let draft = Some(DraftReview { id: draft_id, changes, objections, visibility });
        Ok(Protection { workflow, is_guarded, draft })
    }

    /// Deletes the workflow as a token has asked, or keeps it.
    pub async fn decide_on_deletion(
        &self,
        by: &Permit<Protect>,
        id: WorkflowId,
        deletes: bool,
    ) -> Result<()> {
        let (mut tenant, workflow) = self.lock(by, id).await?;
        if workflow.deletion_asked_at.is_none() {
            return Err(Problem::new(
                Code::RevisionConflict,
                "Nobody asks for it to be deleted any more.",
            ));
        }
        if deletes {
            return delete_now(tenant, by.actor(), id, workflow.revision).await;
        }
        tenant.set_deletion_asked(id, false).await?;
        record(tenant, by, AuditKind::DraftDiscard, id, json!({"deletes": true})).await
    }

    /// Lifting the protection discards a draft, and so is refused while there is one.
    pub async fn protect(
        &self,
        by: &Permit<Protect>,
        id: WorkflowId,
        is_protected: bool,
    ) -> Result<()> {
        let (mut tenant, workflow) = self.lock(by, id).await?;
        if workflow.drafted_at.is_some() && !is_protected {
            return Err(Problem::invalid(
                "This workflow has a draft. Publish or discard it first.",
            ));
        }
        tenant.set_protected(id, is_protected).await?;
        record(tenant, by, AuditKind::WorkflowProtect, id, json!({"protected": is_protected})).await
    }

    /// Makes the draft the next revision, and returns that.
    pub async fn publish(
        &self,
        by: &Permit<Protect>,
        id: WorkflowId,
        draft: VersionId,
    ) -> Result<i32> {
        let (mut tenant, workflow) = self.lock(by, id).await?;
        let DraftRow { definition, source: file, visibility, .. } =
            take_draft(&mut tenant, id, draft).await?;
        let (definition, file) = (Arc::new(definition), file.map(|text| Source::kept(text.into())));
        let (slug, source) = (workflow.slug.clone(), Arc::clone(&definition));
        let revision = workflow.revision + 1;
        let version = NewVersion {
            workflow: id,
            id: draft,
            revision,
            author: workflow.owner,
            slug: &workflow.slug,
            visibility,
            definition: &definition,
            listing: &offload(move || listing_of(&slug, &compile(&source)?)).await??,
        };
        self.claim_slug(&mut tenant, (id, &workflow.slug), visibility).await?;
        if !save_version(&mut tenant, &version, file.as_ref()).await? {
            return Err(Problem::internal("a locked workflow has changed"));
        }
        record(tenant, by, AuditKind::DraftPublish, id, audit_detail(&version)).await?;
        Ok(revision)
    }

    pub async fn discard(
        &self,
        by: &Permit<Protect>,
        id: WorkflowId,
        draft: VersionId,
    ) -> Result<()> {
        let (mut tenant, _) = self.lock(by, id).await?;
        take_draft(&mut tenant, id, draft).await?;
        record(tenant, by, AuditKind::DraftDiscard, id, json!({})).await
    }

    async fn lock(
        &self,
        by: &Permit<Protect>,
        id: WorkflowId,
    ) -> Result<(TenantTx, ProtectionRow)> {
        let mut tenant = self.store.tenant(by.actor().tenant).await?;
        tenant.lock_protection(id).await?;
        let workflow = one_in_care_of(&mut tenant, by, id).await?;
        Ok((tenant, workflow))
    }
}

async fn in_care_of(
    tenant: &mut TenantTx,
    by: &Permit<Protect>,
    only: Option<WorkflowId>,
) -> Result<Vec<ProtectionRow>> {
    let user = by.actor().user;
    let oversees = matches!(tenant.member(user).await?.role, Role::Owner | Role::Admin);
    Ok(tenant.protections(user, oversees, only, LISTED).await?)
}

async fn one_in_care_of(
    tenant: &mut TenantTx,
    by: &Permit<Protect>,
    id: WorkflowId,
) -> Result<ProtectionRow> {
    in_care_of(tenant, by, Some(id)).await?.pop().ok_or_else(|| {
        Problem::new(
            Code::WorkflowNotFound,
            "There is no such workflow, or it is not yours to protect.",
        )
    })
}

async fn take_draft(tenant: &mut TenantTx, id: WorkflowId, seen: VersionId) -> Result<DraftRow> {
    let draft = tenant.draft(id).await?.filter(|draft| draft.id == seen).ok_or_else(|| {
        Problem::new(
            Code::RevisionConflict,
            "The draft has changed since you read it. Read it again.",
        )
    })?;
    tenant.delete_draft(id).await?;
    Ok(draft)
}

async fn record(
    mut tenant: TenantTx,
    by: &Permit<Protect>,
    kind: AuditKind,
    id: WorkflowId,
    detail: Value,
) -> Result<()> {
    tenant.audit_detail(Initiator::Member(by.actor()), kind, id.uuid(), detail).await?;
    Ok(tenant.commit().await?)
}

fn changes(published: &[u8], draft: &DraftRow) -> Result<Vec<Part>> {
    let text = |source| Ok::<_, Problem>(Syntax::Yaml.write(&parse(source)?.into()));
    Ok(compare_lines(&text(published)?, &text(&draft.definition)?))
}
