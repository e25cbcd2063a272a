//! The actions of `manage` on playbooks.

use clew_identity::Principal;
use clew_library::SavePlaybook;
use clew_protocol::{Page, Result};
use serde_json::json;

use crate::{Tools, success};

#[derive(Debug)]
pub(crate) enum PlaybookCall {
    List(Page),
    Get(String),
    Save(SavePlaybook),
    Delete(String),
}

impl Tools {
    pub(crate) async fn run_playbook_tool(
        &self,
        caller: &Principal,
        call: PlaybookCall,
    ) -> Result<String> {
        let library = &self.library;
        match call {
            PlaybookCall::List(page) => {
                success(library.playbooks(&caller.permit()?, page).await?).await
            }
            PlaybookCall::Get(name) => {
                success(library.playbook(&caller.permit()?, &name).await?).await
            }
            PlaybookCall::Save(playbook) => {
                success(library.save_playbook(&caller.permit()?, playbook).await?).await
            }
            PlaybookCall::Delete(name) => {
                library.delete_playbook(&caller.permit()?, &name).await?;
                success(json!({"name": name, "deleted": true})).await
            }
        }
    }
}
