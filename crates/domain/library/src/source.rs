//! A workflow's file as its author wrote it. It is kept beside the definition, for its comments.
//!
//! The definition is the truth. A kept file may be older than it, so it is always brought up to
//! date before it is shown.

use clew_document::{Document, Syntax};
use clew_identity::{Permit, action::ReadWorkflows};
use clew_protocol::{Actor, Code, Problem, Result, VersionId, WorkflowId};
use clew_runtime::offload;
use clew_store::{AuditKind, Initiator, TenantTx, Visibility};
use serde_json::{Value, json};

use crate::{
    Library, Located, Reference, claimed_name, content_of, maintainers::name_maintainers,
    read::parse,
};

/// A definition, and the text that it was read from if there was one.
#[derive(Debug)]
pub struct WorkflowFile {
    pub definition: Value,
    pub(crate) source: Option<Source>,
}

impl From<Value> for WorkflowFile {
    fn from(definition: Value) -> Self {
        Self { definition, source: None }
    }
}

impl From<&Document> for WorkflowFile {
    fn from(file: &Document) -> Self {
        let is_plain_json = file.is_plain_json();
        // JSON on one line is a program's, and has no layout to keep.
        let is_authored = !is_plain_json || file.text().trim().contains('\n');
        let source = is_authored.then(|| Source { text: file.text().into(), is_plain_json });
        Self { definition: file.to_value(), source }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Source {
    text: String,
    is_plain_json: bool,
}

impl Source {
    /// One that was kept before.
    pub(crate) fn kept(text: String) -> Self {
        Self { text, is_plain_json: false }
    }

    /// The text to keep in place of `kept`, if there is a reason to. JSON with no comments replaces
    /// only JSON: a YAML file that went through a program as JSON has not lost its comments by its
    /// author's wish.
    pub(crate) fn over(&self, kept: Option<&str>) -> Option<&str> {
        let is_json = |text| Syntax::of_text(text) == Syntax::Json;
        let replaces = !self.is_plain_json || kept.is_some_and(is_json);
        (replaces && kept != Some(&self.text)).then_some(&self.text)
    }
}

/// What an editor opens: a workflow's draft if the caller edits it, and else its current revision.
#[derive(Debug)]
pub struct Opened {
    pub text: String,
    pub is_draft: bool,
    pub seen: Seen,
}

/// What an editor showed. A save that names it undoes nothing that has happened since.
#[derive(Clone, Copy, Debug)]
pub struct Seen {
    pub edition: VersionId,
    pub visibility: Visibility,
}

impl Library {
    /// Without a `syntax`, it is in the author's own, or else in YAML.
    pub async fn open_for_editing(
        &self,
        by: &Permit<ReadWorkflows>,
        reference: &Reference,
        syntax: Option<Syntax>,
    ) -> Result<Opened> {
        let mut tenant = self.store.tenant(by.actor().tenant).await?;
        let id = self.reach(&mut tenant, by, reference).await?.id;
        // This is read before the text, so a save in between makes a conflict and is not lost.
        let edition = tenant.edition(id).await?;
        let mut workflow = self.reach(&mut tenant, by, &Reference::Id(id)).await?;
        let draft = tenant.draft(id).await?.filter(|_| workflow.is_edited_by(by));
        let is_draft = draft.is_some();
        let (definition, source) = match draft {
            Some(draft) => {
                workflow.visibility = draft.visibility.unwrap_or(workflow.visibility);
                (draft.definition, draft.source.map(String::from))
            }
            None => (tenant.definition(workflow.version).await?.1, None),
        };
        let source = match source {
            None => tenant.workflow_source(id, workflow.revision).await?,
            source => source,
        };
        let maintainers = tenant.handles(&workflow.maintainers).await?;
        drop(tenant);
        let edition = edition.unwrap_or(workflow.version);
        let seen = Seen { edition, visibility: workflow.visibility };
        let text = offload(move || text_of((&workflow, maintainers), &definition, source, syntax))
            .await??;
        Ok(Opened { text, is_draft, seen })
    }

    /// The file of the current revision, or of an earlier one of the caller's own workflow.
    pub async fn file(
        &self,
        by: &Permit<ReadWorkflows>,
        reference: &Reference,
        revision: Option<i32>,
        syntax: Syntax,
    ) -> Result<String> {
        let (workflow, mut definition) = self.source(by, reference).await?;
        let revision = revision.unwrap_or(workflow.revision);
        if revision != workflow.revision {
            definition = self.past(by, &Reference::Id(workflow.id), revision).await?.1.source;
        }
        let source = self.kept_source(by.actor(), workflow.id, revision).await?;
        let source = source.map(|source| source.text);
        let maintainers = self.maintainers(by.actor(), &workflow).await?;
        offload(move || text_of((&workflow, maintainers), &definition, source, Some(syntax)))
            .await?
    }

    pub(crate) async fn kept_source(
        &self,
        actor: Actor,
        workflow: WorkflowId,
        revision: i32,
    ) -> Result<Option<Source>> {
        let mut tenant = self.store.tenant(actor.tenant).await?;
        Ok(tenant.workflow_source(workflow, revision).await?.map(Source::kept))
    }

    /// Keeps a file that means the same as the current revision. That makes no new one.
    pub(crate) async fn keep_comments(
        &self,
        actor: Actor,
        current: &Located,
        source: &Source,
        edition: Option<VersionId>,
    ) -> Result<()> {
        let mut tenant = self.store.tenant(actor.tenant).await?;
        tenant.lock_protection(current.id).await?;
        check_edition(&mut tenant, current.id, edition).await?;
        let kept = tenant.workflow_source(current.id, current.revision).await?;
        let Some(text) = source.over(kept.as_deref()) else { return Ok(()) };
        tenant.put_workflow_source(current.id, current.revision, text).await?;
        let (by, detail) = (Initiator::Member(actor), json!({"commentsOf": current.revision}));
        tenant.audit_detail(by, AuditKind::WorkflowEdit, current.id.uuid(), detail).await?;
        Ok(tenant.commit().await?)
    }
}

/// To be sure of the answer until the commit, lock the workflow first.
pub(crate) async fn check_edition(
    tenant: &mut TenantTx,
    workflow: WorkflowId,
    seen: Option<VersionId>,
) -> Result<()> {
    if seen.is_none() || tenant.edition(workflow).await? == seen {
        return Ok(());
    }
    let message = "The workflow has been saved since you opened it, so your text is not saved.";
    Err(Problem::new(Code::RevisionConflict, message))
}

/// A file that reads as `definition`, and says where the workflow belongs today.
fn text_of(
    (workflow, maintainers): (&Located, Vec<String>),
    definition: &[u8],
    source: Option<String>,
    syntax: Option<Syntax>,
) -> Result<String> {
    let mut definition = parse(definition)?;
    let read = |text: String| {
        // YAML may begin with a bracket too.
        let read = |syntax| Document::read(text.as_bytes(), syntax).ok();
        read(None).or_else(|| read(Some(Syntax::Yaml)))
    };
    let is_wanted = |file: &Document| syntax.is_none_or(|syntax| syntax == file.syntax());
    let Some(file) = source.and_then(read).filter(is_wanted) else {
        definition.shift_insert(0, "slug".into(), json!(workflow.slug));
        definition.shift_insert(1, "visibility".into(), json!(workflow.visibility));
        name_maintainers(&mut definition, maintainers);
        return Ok(syntax.unwrap_or(Syntax::Yaml).write(&definition.into()));
    };

    let (written, stored) = (file.to_value(), Value::Object(definition));
    let content = |definition| Value::Object(content_of(definition)).to_string();
    let mut value = if content(&written) == content(&stored) { written } else { stored };
    let is_named = [&workflow.slug, &workflow.id.to_string()].contains(&&claimed_name(&value));
    if let Value::Object(fields) = &mut value {
        if !is_named {
            let place = fields.keys().position(|key| key == "slug").unwrap_or(0);
            fields.shift_insert(place, "slug".into(), json!(workflow.slug));
        }
        if let Some(visibility) = fields.get_mut("visibility") {
            *visibility = json!(workflow.visibility);
        }
        if let Some(named) = fields.get_mut("maintainers") {
            *named = json!(maintainers);
        }
    }
    Ok(file.rewritten(&value))
}
