//! The paths that one service hands out and another serves.

use crate::{ConfirmationId, ExecutionId, TenantId, TriggerId, TriggerName, WorkflowId};

pub const APPROVAL: &str = "/approvals/{run}/{visit}";
pub const ATTESTATION: &str = "/attestations/{tenant}/{run}/{visit}";
pub const CONFIRMATION: &str = "/confirmations/{id}";
pub const DRAFT: &str = "/protection/{workflow}";
pub const HOOK: &str = "/hooks/{tenant}/{trigger}";
pub const PROTECTION: &str = "/protection";
pub const EVIDENCE: &str = "/settings/evidence";

pub fn approval(run: ExecutionId, visit: i64) -> String {
    format!("/approvals/{run}/{visit}")
}

/// With the server's URL before it, this is also the audience of the job's token.
pub fn attestation(tenant: TenantId, run: ExecutionId, visit: i64) -> String {
    format!("/attestations/{tenant}/{run}/{visit}")
}

pub fn confirmation(id: ConfirmationId) -> String {
    format!("/confirmations/{id}")
}

pub fn draft(workflow: WorkflowId) -> String {
    format!("/protection/{workflow}")
}

/// It leads to whatever the run needs from a person.
pub fn inbox(run: ExecutionId) -> String {
    format!("/inbox/{run}")
}

pub fn hook(tenant: TenantId, trigger: TriggerId) -> String {
    format!("/hooks/{tenant}/{trigger}")
}

pub fn trigger(name: &TriggerName) -> String {
    format!("/triggers/{name}")
}
