//! Playbooks: named texts that a workflow includes with `{{playbook:name}}`.

use clew_identity::{
    Permit,
    action::{Author, ReadWorkflows},
};
use clew_protocol::{
    Actor, Code, Page, PageInfo, Problem, Result, Timestamp, UserId, check_slug, excerpt,
};
use clew_store::{AuditKind, Initiator, PlaybookRow, StoreError, TenantTx, Visibility};
use clew_workflow::Workflow;
use serde::Serialize;
use serde_json::json;
use utoipa::ToSchema;

use crate::Library;

const MAX_NAME_CHARS: usize = 80;
const MAX_BYTES: usize = 100 * 1024;
const MAX_PER_USER: i64 = 200;
/// A workflow may name any number, and a few make the point.
const MAX_UNREADABLE_NAMED: usize = 20;

#[derive(Debug)]
pub struct SavePlaybook {
    pub name: String,
    pub content: String,
    /// `None` keeps the one that it has. A new playbook is private.
    pub visibility: Option<Visibility>,
}

#[derive(Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Playbook {
    /// As a colleague's workflow names it.
    pub reference: String,
    pub name: String,
    pub visibility: Visibility,
    pub revision: i32,
    pub size: i32,
    pub updated_at: Timestamp,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub content: Option<String>,
}

#[derive(Debug, Serialize)]
pub struct PlaybookList {
    pub playbooks: Vec<Playbook>,
    #[serde(flatten)]
    pub page: PageInfo,
}

impl From<PlaybookRow> for Playbook {
    fn from(row: PlaybookRow) -> Self {
        Self {
            reference: format!("@{}/{}", row.owner_handle, row.name),
            name: row.name,
            visibility: row.visibility,
            revision: row.revision,
            size: row.size,
            updated_at: row.updated_at,
            content: row.content.map(Into::into),
        }
    }
}

/// The playbook that `name`, `owner/name` or `@owner/name` means to this person.
pub async fn find_playbook(
    tenant: &mut TenantTx,
    reader: Actor,
    reference: &str,
) -> Result<Option<PlaybookRow>, StoreError> {
    look_up(tenant, (reader.user, false), reference).await
}

/// `reader` comes with whether they may read everybody's.
pub(crate) async fn look_up(
    tenant: &mut TenantTx,
    reader: (UserId, bool),
    reference: &str,
) -> Result<Option<PlaybookRow>, StoreError> {
    if reference.contains('\0') {
        return Ok(None);
    }
    let path = reference.strip_prefix('@').unwrap_or(reference);
    let (handle, name) = path.split_once('/').map_or((None, path), |(h, name)| (Some(h), name));
    tenant.playbook(reader, handle, name).await
}

impl Library {
    pub async fn playbook(&self, by: &Permit<ReadWorkflows>, reference: &str) -> Result<Playbook> {
        let mut tenant = self.store.tenant(by.actor().tenant).await?;
        let row = look_up(&mut tenant, (by.actor().user, by.oversees()), reference).await?;
        row.map(Into::into).ok_or_else(|| not_found(reference))
    }

    /// For one who oversees, everybody's.
    pub async fn playbooks(&self, by: &Permit<ReadWorkflows>, page: Page) -> Result<PlaybookList> {
        let mut tenant = self.store.tenant(by.actor().tenant).await?;
        let (rows, total) = tenant.playbooks((by.actor().user, by.oversees()), page).await?;
        let page = page.info(rows.len(), total);
        Ok(PlaybookList { playbooks: rows.into_iter().map(Into::into).collect(), page })
    }

    /// Runs in progress keep the text that they began with.
    pub async fn save_playbook(
        &self,
        by: &Permit<Author>,
        playbook: SavePlaybook,
    ) -> Result<Playbook> {
        let (actor, SavePlaybook { name, content, visibility }) = (by.actor(), playbook);
        if content.len() > MAX_BYTES {
            let message = "`content` is larger than its limit of 100 KiB. Split the playbook.";
            return Err(Problem::new(Code::LimitExceeded, message));
        }
        let mut tenant = self.store.tenant(actor.tenant).await?;
        let (owner, name) = place_of(&mut tenant, by, &name).await?;
        let count = tenant.lock_playbooks(owner).await?;
        let (id, revision) = tenant.save_playbook(owner, &name, &content, visibility).await?;
        if revision == 1 && count >= MAX_PER_USER {
            let message = format!("You are at the limit of {MAX_PER_USER} playbooks. Delete one.");
            return Err(Problem::new(Code::LimitExceeded, message));
        }
        let row =
            tenant.playbook((owner, false), None, &name).await?.ok_or_else(|| not_found(&name))?;
        let kind =
            if revision == 1 { AuditKind::PlaybookCreate } else { AuditKind::PlaybookUpdate };
        let detail = json!({"revision": revision, "visibility": row.visibility});
        tenant.audit_detail(Initiator::Member(actor), kind, id, detail).await?;
        tenant.commit().await?;
        Ok(Playbook { content: None, ..row.into() })
    }

    pub async fn delete_playbook(&self, by: &Permit<Author>, name: &str) -> Result<()> {
        let actor = by.actor();
        let mut tenant = self.store.tenant(actor.tenant).await?;
        let (owner, name) = place_of(&mut tenant, by, name).await?;
        let id = tenant.delete_playbook(owner, &name).await?.ok_or_else(|| not_found(&name))?;
        tenant.audit(Initiator::Member(actor), AuditKind::PlaybookDelete, id).await?;
        Ok(tenant.commit().await?)
    }

    /// The first few playbooks that a workflow names and this person cannot read. It costs a query
    /// only if the workflow names any.
    pub async fn unreadable_playbooks<'w>(
        &self,
        reader: Actor,
        workflow: &'w Workflow,
    ) -> Result<Vec<&'w str>> {
        let mut unreadable = Vec::new();
        if workflow.playbook_references().is_empty() {
            return Ok(unreadable);
        }
        let mut tenant = self.store.tenant(reader.tenant).await?;
        for reference in workflow.playbook_references() {
            if find_playbook(&mut tenant, reader, reference).await?.is_none() {
                unreadable.push(reference.as_str());
            }
            if unreadable.len() == MAX_UNREADABLE_NAMED {
                break;
            }
        }
        Ok(unreadable)
    }
}

/// The owner and the name of the playbook that is to be changed. A bare name is the caller's own, and
/// an administrator changes a colleague's as `@owner/name`.
async fn place_of(
    tenant: &mut TenantTx,
    by: &Permit<Author>,
    name: &str,
) -> Result<(UserId, String)> {
    let me = by.actor().user;
    if !name.starts_with('@') {
        return check_slug("name", name, 1..=MAX_NAME_CHARS).map(|()| (me, name.into()));
    }
    let row = look_up(tenant, (me, by.oversees()), name).await?.ok_or_else(|| not_found(name))?;
    if row.owner != me && !by.oversees() {
        let message = "Only its owner and administrators may change a playbook.";
        return Err(Problem::new(Code::Forbidden, message));
    }
    Ok((row.owner, row.name))
}

pub(crate) fn not_found(reference: &str) -> Problem {
    let name = excerpt(reference, 130);
    Problem::new(Code::NotFound, format!("There is no playbook '{name}'. See `list-playbooks`."))
}
