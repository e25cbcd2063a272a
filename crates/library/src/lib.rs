//! What a tenant keeps: workflows, built-ins, knowledge, notes, playbooks, artifacts and settings.

mod artifacts;
mod builtin;
mod changes;
mod check;
mod definition;
mod edits;
mod guard;
mod knowledge;
mod lifecycle;
mod link;
mod listing;
mod notes;
mod playbooks;
mod programs;
mod prompts;
mod protection;
mod push;
mod query;
mod read;
mod reference;
mod revise;
mod revisions;
mod save;
mod settings;
mod sharing;
mod source;
mod tickets;
mod withdraw;

use std::sync::Arc;

use clew_runtime::Settings;
use clew_store::Store;

pub use artifacts::{
    Artifact, ArtifactList, ArtifactStats, Published, UploadArtifact, artifact_not_found,
};
pub use changes::{ChangeCounts, Changes};
pub use check::{SLUG_LENGTH, Validation};
pub use clew_store::{ProtectionRow, RevisionRow, TicketPurpose, Visibility};
pub use clew_workflow::Bundle;
pub use edits::{Edit, Edited, Effect, Position};
pub use knowledge::{
    Change, ItemChange, KnowledgeItem, ListKnowledge, MemoryPage, OpenedItem, PromptBlock,
    Proposal, Shelving, SyncKnowledge, Synced,
};
pub use lifecycle::{Deletion, VisibilityChange};
pub use link::{LinkToken, routes};
pub use listing::{ListWorkflows, Summary, WorkflowList, WorkflowSort, WorkflowSummary};
pub use notes::{
    ListNotes, Note, NoteList, NoteSaved, NoteStats, NoteSummary, NoteVersion, SaveNote,
};
pub use playbooks::{Playbook, PlaybookList, SavePlaybook, find_playbook};
pub use prompts::Prompts;
pub use protection::{DraftReview, Protection};
pub use push::{Onto, PushError, PushOutcome, Pushed, StoredWorkflow, claimed_name, content_of};
pub use query::{Found, Query, Search, VariableFilter};
pub use read::GetWorkflow;
pub use reference::{Located, Reference};
pub use revisions::{Comparison, Part, Revision, RevisionList, compare_lines};
pub use save::Saved;
pub use settings::{Setting, SettingFilter, list_settings, setting_warning};
pub use sharing::{AccessList, InviteList, NewInvite};
pub use source::{Opened, Seen, WorkflowFile};
pub use tickets::{Download, Issued, Ticket};

use crate::{
    builtin::Builtin,
    knowledge::{Memories, Shelves},
    programs::Programs,
};

#[derive(Clone)]
pub struct Library {
    store: Store,
    builtins: Arc<[Builtin]>,
    programs: Programs,
    prompts: Prompts,
    public_url: Arc<str>,
    shelves: Shelves,
    memories: Memories,
}

impl Library {
    /// Also stores this release's built-in workflows, so that runs can be pinned to them.
    pub async fn open(settings: &Settings, store: Store) -> anyhow::Result<Self> {
        let prompts = Prompts::open(store.clone(), settings.prompts_dir.as_deref())?;
        let builtins = builtin::install(&store).await?.into();
        let (shelves, memories) = (Shelves::new(settings), Memories::new());
        let public_url = settings.public_url()?.to_string().into();
        Ok(Self {
            store,
            builtins,
            programs: Programs::new(),
            prompts,
            public_url,
            shelves,
            memories,
        })
    }

    pub fn prompts(&self) -> &Prompts {
        &self.prompts
    }
}
