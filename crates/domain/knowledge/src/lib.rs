//! What a tenant has written for its agents, and what its agents remember.

mod caches;
mod edit;
mod files;
mod instructions;
mod memory;
mod news;
mod parts;
mod prompts;
mod proposals;
mod read;
mod shelves;
mod skills;
mod sync;

pub use clew_briefing::Extent;
use clew_protocol::{Actor, Problem, Result};
use clew_runtime::Settings;
use clew_store::{KnowledgePlace, Store};
use serde::Deserialize;
use utoipa::IntoParams;

pub use self::{
    edit::OpenedItem,
    files::LeftOutFile,
    memory::MemoryPage,
    parts::{KnowledgePart, MAX_PUSH_BYTES},
    prompts::{Prompt, Prompts, Reach},
    proposals::Proposal,
    read::{KnowledgeItem, ListKnowledge, PromptBlock},
    skills::{MAIN_FILE, SkillCard},
    sync::{Change, ItemChange, SyncKnowledge, Synced},
};
use crate::caches::{Memories, Shelves};

#[derive(Clone)]
pub struct Knowledge {
    store: Store,
    prompts: Prompts,
    shelves: Shelves,
    memories: Memories,
}

impl Knowledge {
    pub fn open(settings: &Settings, store: Store) -> anyhow::Result<Self> {
        let prompts = Prompts::open(store.clone(), settings.prompts_dir.as_deref())?;
        Ok(Self { store, prompts, shelves: Shelves::new(settings), memories: Memories::new() })
    }

    pub fn prompts(&self) -> &Prompts {
        &self.prompts
    }
}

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
    fn place(&self, caller: Actor) -> Result<KnowledgePlace<'_>> {
        let project = self.project.as_deref();
        project.map(clew_briefing::check_project).transpose()?;
        if self.personal && project.is_some() {
            return Err(Problem::invalid("Personal knowledge is in no `project`. Leave one out."));
        }
        Ok(KnowledgePlace { owner: self.personal.then_some(caller.user), project })
    }
}
