//! What a tenant keeps: workflows, built-ins, notes, playbooks, artifacts and settings.

mod artifacts;
mod builtin;
mod calls;
mod changes;
mod check;
mod claimed;
mod compiled;
mod definition;
mod edits;
mod guard;
mod in_use;
mod lifecycle;
mod link;
mod listing;
mod maintainers;
mod notes;
mod playbooks;
mod programs;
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
mod ticket;
mod tickets;
mod transfer;
mod withdraw;

use std::sync::Arc;

use clew_knowledge::{Knowledge, Prompts};
use clew_runtime::Settings;
use clew_store::Store;

pub use artifacts::{
    Artifact, ArtifactAccess, ArtifactList, ArtifactStats, Published, UploadArtifact,
    artifact_not_found,
};
pub use changes::{ChangeCounts, Changes};
pub use check::{SLUG_LENGTH, Validation};
pub use claimed::{claimed_name, content_of};
pub use clew_store::{Among, ProtectionRow, RevisionRow, TicketPurpose, Visibility};
pub use clew_workflow::Bundle;
pub use compiled::Summary;
pub use edits::{Edit, Edited, Effect, Position};
pub use in_use::GateInUse;
pub use lifecycle::{Deletion, VisibilityChange};
pub use link::{LinkToken, routes};
pub use listing::{ListWorkflows, WorkflowList, WorkflowSort, WorkflowSummary};
pub use notes::{
    ListNotes, Note, NoteList, NoteSaved, NoteStats, NoteSummary, NoteVersion, SaveNote,
};
pub use playbooks::{Playbook, PlaybookList, SavePlaybook, find_playbook};
pub use protection::{DraftReview, Protection};
pub use push::{Onto, PushError, PushOutcome, Pushed, StoredWorkflow};
pub use query::{Found, Query, Search, VariableFilter};
pub use read::GetWorkflow;
pub use reference::{Located, Reference};
pub use revisions::{Comparison, Part, Revision, RevisionList, compare_lines};
pub use save::Saved;
pub use settings::{Setting, SettingFilter, list_settings, setting_warning};
pub use sharing::{AccessList, InviteList, NewInvite};
pub use source::{Opened, Seen, WorkflowFile};
pub use ticket::Ticket;
pub use tickets::{Download, Issued};
pub use transfer::{Estate, WorkflowTransferred};

use crate::{builtin::Builtin, compiled::Programs};

#[derive(Clone)]
pub struct Library {
    store: Store,
    builtins: Arc<[Builtin]>,
    programs: Programs,
    prompts: Prompts,
    public_url: Arc<str>,
}

impl Library {
    /// Also stores this release's built-in workflows, so that runs can be pinned to them.
    pub async fn open(
        settings: &Settings,
        store: Store,
        knowledge: &Knowledge,
    ) -> anyhow::Result<Self> {
        let builtins = builtin::install(&store).await?.into();
        let public_url = settings.public_url()?.to_string().into();
        Ok(Self {
            store,
            builtins,
            programs: Programs::new(),
            prompts: knowledge.prompts().clone(),
            public_url,
        })
    }
}
