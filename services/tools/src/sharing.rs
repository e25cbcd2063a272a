//! The actions of `manage` that share a workflow.

use clew_identity::Principal;
use clew_library::{Reference, routes};
use clew_protocol::{Page, Result};
use serde_json::json;

use crate::{Tools, success};

#[derive(Debug)]
pub(crate) enum SharingCall {
    CreateInvite {
        reference: Reference,
        ttl_ms: Option<u64>,
    },
    /// Its token, or its whole URL.
    AcceptInvite(String),
    ListInvites {
        reference: Reference,
        active_only: bool,
        page: Page,
    },
    RevokeInvite(String),
    ListAccess(Reference, Page),
    RevokeAccess {
        reference: Reference,
        member: String,
    },
}

impl Tools {
    pub(crate) async fn run_sharing_tool(
        &self,
        caller: &Principal,
        call: SharingCall,
    ) -> Result<String> {
        let (library, by) = (&self.library, &caller.permit()?);
        let answer = match call {
            SharingCall::CreateInvite { reference, ttl_ms } => {
                let new = library.create_invite(by, &reference, ttl_ms).await?;
                json!({
                    "workflowId": new.workflow_id,
                    "invite": {"id": new.id, "token": new.token.expose(), "expiresAt": new.expires_at},
                    "inviteUrl": new.token.url(&self.public_url, routes::INVITE),
                })
            }
            SharingCall::AcceptInvite(invite) => {
                let workflow = library.accept_invite(by, &invite).await?;
                let name = format!("{}/{}", workflow.owner_handle, workflow.slug);
                json!({"workflowId": workflow.id, "id": name})
            }
            SharingCall::ListInvites { reference, active_only, page } => {
                json!(library.invites(by, &reference, active_only, page).await?)
            }
            SharingCall::RevokeInvite(invite) => {
                json!({"workflowId": library.revoke_invite(by, &invite).await?, "revoked": true})
            }
            SharingCall::ListAccess(reference, page) => {
                json!(library.access(by, &reference, page).await?)
            }
            SharingCall::RevokeAccess { reference, member } => {
                let workflow = library.revoke_access(by, &reference, &member).await?;
                json!({"workflowId": workflow, "revoked": true})
            }
        };
        success(answer).await
    }
}
