//! What a tool is asked to do.

use clew_protocol::ExecutionId;

use crate::{
    artifacts::ArtifactsCall,
    context::ContextCall,
    notes::NotesCall,
    playbooks::PlaybookCall,
    runs::{Effect, RunCall},
    settings::SettingsCall,
    sharing::SharingCall,
    token::TokenCall,
    wait::Wait,
    workflows::WorkflowCall,
};

pub(crate) enum Call {
    Runs(RunCall),
    Workflows(Box<WorkflowCall>),
    Sharing(SharingCall),
    Playbooks(PlaybookCall),
    Notes(NotesCall),
    Context(ContextCall),
    Artifacts(ArtifactsCall),
    Token(TokenCall),
    Settings(SettingsCall),
    Wait(Wait),
    Picture(ExecutionId),
    User,
    Help(Vec<String>),
}

impl Call {
    /// Whether it destroys and submits nothing: it reads, labels a run, or works its lock. A new
    /// action is strict until it is listed here.
    pub(crate) fn may_ignore_arguments(&self) -> bool {
        match self {
            Self::Wait(_) | Self::Picture(_) | Self::User | Self::Help(_) => true,
            Self::Runs(call) => call.effect() != Effect::Changes,
            Self::Token(_) => false,
            Self::Workflows(call) => matches!(
                **call,
                WorkflowCall::List(_)
                    | WorkflowCall::Get(_)
                    | WorkflowCall::Validate(_)
                    | WorkflowCall::Read(..)
            ),
            Self::Sharing(call) => {
                matches!(call, SharingCall::ListInvites { .. } | SharingCall::ListAccess(..))
            }
            Self::Playbooks(call) => matches!(call, PlaybookCall::List(_) | PlaybookCall::Get(_)),
            Self::Notes(call) => matches!(
                call,
                NotesCall::List(_)
                    | NotesCall::Get { .. }
                    | NotesCall::History(_)
                    | NotesCall::Stats
            ),
            Self::Context(call) => call.only_reads(),
            Self::Artifacts(call) => matches!(call, ArtifactsCall::List(_) | ArtifactsCall::Stats),
            Self::Settings(call) => matches!(call, SettingsCall::Get(_) | SettingsCall::List(_)),
        }
    }

    /// Whether its answer can be long, and a second call would not give the same one.
    pub(crate) fn has_one_time_answer(&self) -> bool {
        match self {
            Self::Runs(RunCall::Step(..) | RunCall::Execute(_)) => false,
            Self::Runs(call) => call.effect() != Effect::Reads,
            Self::Workflows(call) => {
                matches!(**call, WorkflowCall::Create { .. } | WorkflowCall::Change { .. })
            }
            _ => false,
        }
    }
}
