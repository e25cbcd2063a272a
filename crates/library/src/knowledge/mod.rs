//! What a tenant has written for its agents, and what its agents remember.

mod edit;
mod memory;
mod news;
mod proposals;
mod read;
mod shelves;
mod sync;

use clew_protocol::{Actor, Problem};
use clew_store::KnowledgePlace;
use serde::Deserialize;
use utoipa::IntoParams;

pub use self::{
    edit::OpenedItem,
    memory::MemoryPage,
    proposals::Proposal,
    read::{KnowledgeItem, ListKnowledge, PromptBlock},
    sync::{Change, ItemChange, SyncKnowledge, Synced},
};
pub(crate) use self::{memory::Memories, shelves::Shelves};

/// Whose knowledge is meant. With neither field, it is the whole tenant's.
#[derive(Clone, Debug, Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Shelving {
    /// One project's.
    pub project: Option<String>,
    /// The caller's own, which nobody else sees.
    #[serde(default)]
    #[param(required = false)]
    pub personal: bool,
}

impl Shelving {
    fn place(&self, caller: Actor) -> Result<KnowledgePlace<'_>, Problem> {
        let project = self.project.as_deref();
        project.map(clew_prompt::check_project).transpose()?;
        if self.personal && project.is_some() {
            return Err(Problem::invalid("Personal knowledge is in no `project`. Leave one out."));
        }
        Ok(KnowledgePlace { owner: self.personal.then_some(caller.user), project })
    }
}
