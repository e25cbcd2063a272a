//! Inviting a colleague to use a private workflow. An invite never lets them edit it.

use std::{ops::RangeInclusive, time::Duration};

use clew_identity::{Permit, action::Author};
use clew_protocol::{Code, InviteId, Page, Problem, Result, Timestamp, WorkflowId};
use clew_store::{AuditKind, GrantRow, Initiator, InviteRow};
use serde::Serialize;
use serde_json::json;

use crate::{Library, LinkToken, Located, Reference, calls::current};

const DAY_MILLIS: u64 = 24 * 60 * 60 * 1000;
const LIFETIME_MILLIS: RangeInclusive<u64> = 1..=90 * DAY_MILLIS;

#[derive(Debug)]
pub struct NewInvite {
    pub workflow_id: WorkflowId,
    pub id: InviteId,
    pub token: LinkToken,
    pub expires_at: Timestamp,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct InviteList {
    pub workflow_id: WorkflowId,
    pub invites: Vec<InviteRow>,
    pub total_count: i64,
    pub has_more: bool,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct AccessList {
    pub workflow_id: WorkflowId,
    pub users: Vec<GrantRow>,
    pub total_count: i64,
    pub has_more: bool,
}

impl Library {
    /// One member of the tenant can accept it, within a week unless `ttl_ms` says otherwise.
    pub async fn create_invite(
        &self,
        by: &Permit<Author>,
        reference: &Reference,
        ttl_ms: Option<u64>,
    ) -> Result<NewInvite> {
        let ttl_ms = ttl_ms.unwrap_or(7 * DAY_MILLIS);
        if !LIFETIME_MILLIS.contains(&ttl_ms) {
            let most = LIFETIME_MILLIS.end();
            return Err(Problem::invalid(format!("`ttlMs` must be from 1 to {most} (90 days).")));
        }
        let (mut tenant, workflow) = self.editable(by, reference).await?;
        let (id, token) = (InviteId::generate(), LinkToken::generate(tenant.id()));
        let lifetime = Duration::from_millis(ttl_ms);
        let expires_at = tenant.create_invite(id, workflow.id, &token.hash(), lifetime).await?;
        let (by, detail) = (Initiator::Member(by.actor()), json!({"workflowId": workflow.id}));
        tenant.audit_detail(by, AuditKind::InviteCreate, id.uuid(), detail).await?;
        tenant.commit().await?;
        Ok(NewInvite { workflow_id: workflow.id, id, token, expires_at })
    }

    /// Accepting it a second time changes nothing.
    pub async fn accept_invite(&self, by: &Permit<Author>, token: &str) -> Result<Located> {
        let actor = by.actor();
        let invalid = || {
            let message = "This invite is unknown, used, revoked or expired, or is for another \
                           organization. Ask the workflow's owner for a new one.";
            Problem::new(Code::NotFound, message)
        };
        let token = LinkToken::parse(token).ok_or_else(invalid)?;
        let mut tenant = self.store.tenant(actor.tenant).await?;
        let invite = tenant.open_invite(actor.user, &token.hash()).await?.ok_or_else(invalid)?;
        if invite.owner == actor.user {
            return Err(Problem::invalid("The workflow is yours. Give the invite to a colleague."));
        }
        if !invite.is_accepted {
            let workflow = current(&mut tenant, invite.workflow).await?.ok_or_else(invalid)?;
            let changer = (actor, by.is_persons());
            let calls = self.guarded_calls(&mut tenant, changer, &workflow).await?;
            tenant.accept_invite(actor.user, invite.id).await?;
            self.check_calls(&mut tenant, changer, calls).await?;
            let (by, detail) = (Initiator::Member(actor), json!({"workflowId": invite.workflow}));
            tenant.audit_detail(by, AuditKind::InviteAccept, invite.id.uuid(), detail).await?;
        }
        let workflow = self.locate(&mut tenant, actor, &Reference::Id(invite.workflow)).await?;
        tenant.commit().await?;
        Ok(workflow)
    }

    pub async fn invites(
        &self,
        by: &Permit<Author>,
        reference: &Reference,
        active_only: bool,
        page: Page,
    ) -> Result<InviteList> {
        let (mut tenant, workflow) = self.editable(by, reference).await?;
        let (invites, total_count) = tenant.invites(workflow.id, active_only, page).await?;
        let has_more = page.info(invites.len(), total_count).has_more;
        Ok(InviteList { workflow_id: workflow.id, invites, total_count, has_more })
    }

    pub async fn revoke_invite(&self, by: &Permit<Author>, invite: &str) -> Result<WorkflowId> {
        let not_found = || {
            let message = "You have no unused invite with this `inviteId`. `list-invites` shows \
                           them, and `revoke-access` takes back one that was accepted.";
            Problem::new(Code::NotFound, message)
        };
        let id: InviteId = invite.parse().map_err(|_| not_found())?;
        let mut tenant = self.store.tenant(by.actor().tenant).await?;
        let workflow = tenant
            .revoke_invite((by.actor().user, by.oversees()), id)
            .await?
            .ok_or_else(not_found)?;
        let (by, detail) = (Initiator::Member(by.actor()), json!({"workflowId": workflow}));
        tenant.audit_detail(by, AuditKind::InviteRevoke, id.uuid(), detail).await?;
        tenant.commit().await?;
        Ok(workflow)
    }

    /// Those who have accepted an invite.
    pub async fn access(
        &self,
        by: &Permit<Author>,
        reference: &Reference,
        page: Page,
    ) -> Result<AccessList> {
        let (mut tenant, workflow) = self.editable(by, reference).await?;
        let (users, total_count) = tenant.guests(workflow.id, page).await?;
        let has_more = page.info(users.len(), total_count).has_more;
        Ok(AccessList { workflow_id: workflow.id, users, total_count, has_more })
    }

    /// `member` is a user id or a handle. The runs that they have started go on.
    pub async fn revoke_access(
        &self,
        by: &Permit<Author>,
        reference: &Reference,
        member: &str,
    ) -> Result<WorkflowId> {
        let not_found = || {
            let message = "`targetUserId` names nobody with access. `list-access` shows who has.";
            Problem::new(Code::NotFound, message)
        };
        let (mut tenant, workflow) = self.editable(by, reference).await?;
        let user = tenant.find_member(member).await?.ok_or_else(not_found)?;
        let changer = (by.actor(), by.is_persons());
        let calls = self.guarded_calls(&mut tenant, changer, &workflow).await?;
        if !tenant.revoke_access(workflow.id, user).await? {
            return Err(not_found());
        }
        self.check_calls(&mut tenant, changer, calls).await?;
        let (by, detail) = (Initiator::Member(by.actor()), json!({"userId": user}));
        tenant.audit_detail(by, AuditKind::AccessRevoke, workflow.id.uuid(), detail).await?;
        tenant.commit().await?;
        Ok(workflow.id)
    }
}
