//! The audit record of a change, written in the change's own transaction.

use std::net::IpAddr;

use clew_protocol::{Actor, Code};
use serde_json::Value;
use uuid::Uuid;

use crate::{Result, TenantTx};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AuditKind {
    SignUp,
    SignIn,
    SignOut,
    PasswordSet,
    ResetRequest,
    MemberInvite,
    MemberUpdate,
    MemberRemove,
    ResetLink,
    ServiceAccountCreate,
    SsoSet,
    SsoDelete,
    ConsentGrant,
    TokenIssue,
    GrantRevoke,
    ChannelSet,
    ChannelDelete,
    RunExpire,
    SubjectReveal,
    SettingSet,
    TenantCreate,
    TokenCreate,
    TokenRevoke,
    WebhookCreate,
    WebhookDelete,
    AuditExport,
    CallRefused,
    HelpRequest,
    NotesList,
    QuotasSet,
    SessionInfo,
    SettingsRead,
    StartAttempt,
    StepAttempt,
    TenantErase,
    TenantExport,
    TenantResume,
    TenantSuspend,
    UnlockAttempt,
    WorkflowList,
    WebhookRedeliver,
    WorkflowCreate,
    WorkflowEdit,
    VersionWithdraw,
    AccessRevoke,
    InviteAccept,
    InviteCreate,
    InviteRevoke,
    ArtifactCreate,
    ArtifactDelete,
    ArtifactUpdate,
    KnowledgeChange,
    MemoryWrite,
    SkillDismiss,
    SkillPromote,
    SkillPropose,
    NoteCreate,
    NoteDelete,
    NoteUpdate,
    PlaybookCreate,
    PlaybookDelete,
    PlaybookUpdate,
    TicketCreate,
    WorkflowDelete,
    WorkflowDownload,
    WorkflowRestore,
    AttestationRefuse,
    ConfirmationAnswer,
    ConfirmationRequest,
    DraftDiscard,
    DraftPublish,
    DraftSave,
    EvidenceSourceDelete,
    EvidenceSourceSet,
    WorkflowProtect,
}

impl AuditKind {
    pub(crate) fn as_str(self) -> &'static str {
        match self {
            Self::SignUp => "auth:sign_up",
            Self::SignIn => "auth:sign_in",
            Self::SignOut => "auth:sign_out",
            Self::PasswordSet => "auth:password_set",
            Self::ResetRequest => "auth:reset_request",
            Self::MemberInvite => "member:invite",
            Self::MemberUpdate => "member:update",
            Self::MemberRemove => "member:remove",
            Self::ResetLink => "member:reset_link",
            Self::ServiceAccountCreate => "member:service_account_create",
            Self::SsoSet => "sso:set",
            Self::SsoDelete => "sso:delete",
            Self::ConsentGrant => "oauth:consent_grant",
            Self::TokenIssue => "oauth:token_issue",
            Self::GrantRevoke => "oauth:grant_revoke",
            Self::ChannelSet => "admin:channel_set",
            Self::ChannelDelete => "admin:channel_delete",
            Self::RunExpire => "execution:expire",
            Self::SubjectReveal => "execution:reveal",
            Self::SettingSet => "settings:set",
            Self::TenantCreate => "admin:tenant_create",
            Self::TokenCreate => "token:create",
            Self::TokenRevoke => "token:revoke",
            Self::WebhookCreate => "webhook:create",
            Self::WebhookDelete => "webhook:delete",
            Self::AuditExport => "admin:audit_export",
            Self::CallRefused => "call:refused",
            Self::HelpRequest => "mcp:help_request",
            Self::NotesList => "mcp:notes_list",
            Self::QuotasSet => "admin:quotas_set",
            Self::SessionInfo => "mcp:session_info",
            Self::SettingsRead => "mcp:settings_read",
            Self::StartAttempt => "workflow:start_attempt",
            Self::StepAttempt => "execution:step_attempt",
            Self::TenantErase => "admin:tenant_erase",
            Self::TenantExport => "admin:tenant_export",
            Self::TenantResume => "admin:tenant_resume",
            Self::TenantSuspend => "admin:tenant_suspend",
            Self::UnlockAttempt => "lock:attempt_fail",
            Self::WorkflowList => "mcp:workflow_list",
            Self::WebhookRedeliver => "webhook:redeliver",
            Self::WorkflowCreate => "workflow:create",
            Self::WorkflowEdit => "workflow:edit",
            Self::VersionWithdraw => "workflow:withdraw",
            Self::AccessRevoke => "sharing:access_revoke",
            Self::InviteAccept => "sharing:invite_accept",
            Self::InviteCreate => "sharing:invite_create",
            Self::InviteRevoke => "sharing:invite_revoke",
            Self::ArtifactCreate => "artifact:create",
            Self::ArtifactDelete => "artifact:delete",
            Self::ArtifactUpdate => "artifact:update",
            Self::KnowledgeChange => "knowledge:change",
            Self::MemoryWrite => "memory:write",
            Self::SkillDismiss => "knowledge:dismiss",
            Self::SkillPromote => "knowledge:promote",
            Self::SkillPropose => "knowledge:propose",
            Self::NoteCreate => "note:create",
            Self::NoteDelete => "note:delete",
            Self::NoteUpdate => "note:update",
            Self::PlaybookCreate => "playbook:create",
            Self::PlaybookDelete => "playbook:delete",
            Self::PlaybookUpdate => "playbook:update",
            Self::TicketCreate => "mcp:token_create",
            Self::WorkflowDelete => "workflow:delete",
            Self::WorkflowDownload => "workflow:download",
            Self::WorkflowRestore => "workflow:restore",
            Self::AttestationRefuse => "evidence:attestation_refuse",
            Self::ConfirmationAnswer => "confirmation:answer",
            Self::ConfirmationRequest => "confirmation:request",
            Self::DraftDiscard => "workflow:draft_discard",
            Self::DraftPublish => "workflow:draft_publish",
            Self::DraftSave => "workflow:draft_save",
            Self::EvidenceSourceDelete => "evidence:source_delete",
            Self::EvidenceSourceSet => "evidence:source_set",
            Self::WorkflowProtect => "workflow:protect",
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Initiator {
    /// The server itself, as when it applies a retention.
    System,
    Operator(Option<IpAddr>),
    /// Somebody who has not shown who they are.
    Stranger(Option<IpAddr>),
    Member(Actor),
}

impl TenantTx {
    pub async fn audit(&mut self, by: Initiator, kind: AuditKind, subject: Uuid) -> Result<()> {
        self.insert_audit_event(by, kind, subject, "ok", None).await
    }

    /// `detail` is an object that says what changed. It must hold no secret.
    pub async fn audit_detail(
        &mut self,
        by: Initiator,
        kind: AuditKind,
        subject: Uuid,
        detail: Value,
    ) -> Result<()> {
        self.insert_audit_event(by, kind, subject, "ok", Some(detail)).await
    }

    pub async fn audit_refusal(
        &mut self,
        by: Initiator,
        kind: AuditKind,
        subject: Uuid,
        code: Code,
    ) -> Result<()> {
        self.insert_audit_event(by, kind, subject, &code.to_string(), None).await
    }

    async fn insert_audit_event(
        &mut self,
        by: Initiator,
        kind: AuditKind,
        subject: Uuid,
        outcome: &str,
        detail: Option<Value>,
    ) -> Result<()> {
        let (actor, address) = match by {
            Initiator::System => (None, None),
            Initiator::Stranger(address) => (None, address),
            Initiator::Operator(address) => (Some(Actor::operator(self.id, address)), address),
            Initiator::Member(actor) => (Some(actor), actor.address),
        };
        sqlx::query!(
            "insert into audit_events
                 (tenant_id, id, kind, user_id, credential_id, address, subject_id, outcome, detail)
             values ($1, $2, $3, $4, $5, $6::text::inet, $7, $8, $9)",
            self.id.uuid(),
            Uuid::now_v7(),
            kind.as_str(),
            actor.map(|actor| actor.user.uuid()),
            actor.map(|actor| actor.credential.uuid()),
            address.map(|address| address.to_string()),
            subject,
            outcome,
            detail.map(|detail| detail.to_string()),
        )
        .execute(&mut *self.tx)
        .await?;
        Ok(())
    }
}
