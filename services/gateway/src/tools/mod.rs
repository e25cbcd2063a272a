//! The tools: from arguments to a typed call, and from its use case's result to text.

mod advice;
mod arguments;
mod artifacts;
mod catalog;
mod context;
mod fit;
mod help;
mod intent;
mod manage;
mod notes;
mod playbooks;
mod runs;
mod session;
mod settings;
mod sharing;
mod token;
mod wait;
mod workflows;

use std::{num::NonZeroUsize, sync::Arc};

use clew_identity::{
    Principal,
    action::{DriveRuns, ReadRuns},
};
use clew_protocol::{Annotation, Audience, Command, Problem, Reply, Request};
use clew_runtime::offload;
use serde::Serialize;
use tower::ServiceExt;

pub use self::catalog::CATALOG_REVISION;
pub(crate) use self::{
    advice::advise,
    catalog::{Tool, catalog},
    help::PAGES,
    intent::ParsedCall,
};
use self::{
    arguments::Arguments,
    artifacts::ArtifactsCall,
    context::ContextCall,
    fit::{MAX_ANSWER_BYTES, Wanted, fit},
    notes::NotesCall,
    playbooks::PlaybookCall,
    settings::SettingsCall,
    sharing::SharingCall,
    token::TokenCall,
    wait::Wait,
    workflows::WorkflowCall,
};
use crate::Gateway;

#[derive(Debug)]
pub(crate) struct Invocation {
    call: Call,
    wanted: Wanted,
}

#[derive(Debug)]
enum Call {
    ReadRuns(Command),
    DriveRuns(Command),
    Workflows(Box<WorkflowCall>),
    Sharing(SharingCall),
    Playbooks(PlaybookCall),
    Notes(NotesCall),
    Context(ContextCall),
    Artifacts(ArtifactsCall),
    Token(TokenCall),
    Settings(SettingsCall),
    Wait(Wait),
    User,
    Help(Vec<String>),
}

impl Invocation {
    fn parse(tool: Tool, arguments: &mut Arguments) -> Result<Self, Problem> {
        let call = match tool {
            Tool::List => Call::Workflows(Box::new(workflows::list(arguments)?)),
            Tool::Manage => manage::parse(arguments)?,
            Tool::Start => Call::DriveRuns(runs::start(arguments)?),
            Tool::Step => Call::DriveRuns(runs::step(arguments)?),
            Tool::Session => session::parse(arguments)?,
            Tool::Lock => runs::lock(arguments)?,
            Tool::Notes => Call::Notes(notes::parse(arguments)?),
            Tool::Context => Call::Context(context::parse(arguments)?),
            Tool::Artifacts => Call::Artifacts(artifacts::parse(arguments)?),
            Tool::Token => Call::Token(token::parse(arguments)?),
            Tool::Settings => Call::Settings(settings::parse(arguments)?),
            Tool::Help => Call::Help(arguments.list("topic")?),
        };
        let wanted = match call.has_one_time_answer() {
            true => Wanted::WhatFits,
            false => Wanted::Part(NonZeroUsize::new(arguments.or_default("part")?)),
        };
        if !call.may_ignore_arguments() {
            // It chooses what is shown, and has no bearing on what is done.
            arguments.discard("part");
            arguments.refuse_the_rest()?;
        }
        Ok(Self { call, wanted })
    }
}

impl Call {
    /// Whether it destroys and submits nothing: it reads, labels a run, or works its lock. A new
    /// action is strict until it is listed here.
    fn may_ignore_arguments(&self) -> bool {
        match self {
            Self::ReadRuns(_) | Self::Wait(_) | Self::User | Self::Help(_) => true,
            Self::DriveRuns(Command::Annotate { annotation, .. }) => {
                matches!(annotation, Annotation::Title(..) | Annotation::Question(_))
            }
            Self::DriveRuns(command) => {
                matches!(command, Command::UpdateNote { .. } | Command::Lock { .. })
            }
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
    fn has_one_time_answer(&self) -> bool {
        match self {
            Self::DriveRuns(command) => !matches!(command, Command::Step(_) | Command::Execute(_)),
            Self::Workflows(call) => {
                matches!(**call, WorkflowCall::Create { .. } | WorkflowCall::Change { .. })
            }
            _ => false,
        }
    }
}

impl Gateway {
    pub(crate) async fn run_tool(
        &self,
        caller: &Principal,
        audience: Audience,
        Invocation { call, wanted }: Invocation,
    ) -> Result<String, Problem> {
        let answer = match call {
            Call::DriveRuns(command) => {
                let actor = caller.permit::<DriveRuns>()?.actor();
                self.run_command(Request { actor, command, audience }).await
            }
            Call::ReadRuns(command) => {
                let actor = caller.permit::<ReadRuns>()?.actor();
                self.run_command(Request { actor, command, audience }).await
            }
            // Boxed, so that a step's future need not have room for these.
            Call::Workflows(call) => Box::pin(self.run_workflow_tool(caller, *call)).await,
            Call::Sharing(call) => Box::pin(self.run_sharing_tool(caller, call)).await,
            Call::Playbooks(call) => Box::pin(self.run_playbook_tool(caller, call)).await,
            Call::Notes(call) => Box::pin(self.run_notes_tool(caller, call)).await,
            Call::Context(call) => Box::pin(self.run_context_tool(caller, audience, call)).await,
            Call::Artifacts(call) => Box::pin(self.run_artifacts_tool(caller, call)).await,
            Call::Token(call) => Box::pin(self.run_token_tool(caller, call)).await,
            Call::Settings(call) => Box::pin(self.run_settings_tool(caller, call)).await,
            Call::Wait(wait) => Box::pin(self.wait(caller, audience, wait)).await,
            Call::User => show(Box::pin(self.identity.profile(caller)).await?).await,
            Call::Help(topics) => Box::pin(self.help(caller, &audience, &topics)).await,
        }?;
        match answer.len() {
            ..=MAX_ANSWER_BYTES => Ok(answer),
            _ => offload(move || fit(answer, wanted)).await?,
        }
    }

    /// The system prompt.
    pub(crate) async fn instructions(
        &self,
        caller: &Principal,
        audience: &Audience,
    ) -> Result<Arc<str>, Problem> {
        self.library.instructions(caller.actor(), audience).await
    }

    async fn run_command(&self, request: Request) -> Result<String, Problem> {
        match self.engine.clone().oneshot(request).await? {
            Reply::Presentation(text) => Ok(text),
            Reply::Runs(runs) => show(runs).await,
            Reply::Run(run) => show(run).await,
            Reply::History(history) => show(history).await,
            Reply::UsageReported(usage) => show(usage).await,
            Reply::NoteUpdated(updated) => show(updated).await,
            Reply::VariableSet(set) => show(set).await,
            Reply::Stopped(stopped) => show(stopped).await,
            Reply::Cancelled(cancelled) => show(cancelled).await,
            Reply::Diagnosis(diagnosis) => show(diagnosis).await,
            Reply::Recovered(recovered) => show(recovered).await,
            Reply::Lock(report) => show(report).await,
            Reply::Context(_)
            | Reply::Intervened(_)
            | Reply::Rehearsals(_)
            | Reply::Standing(_)
            | Reply::News(_)
            | Reply::Prepared(_)
            | Reply::Presented(_) => Err(Problem::internal("a tool was answered as a program is")),
            Reply::Annotated(annotated) => show(annotated).await,
            Reply::Reminders(reminders) => show(reminders).await,
            Reply::Variables(variables) => show(variables).await,
            Reply::Progress(progress) => show(progress).await,
        }
    }
}

/// Indented JSON, unless that would be too long: indenting deep nesting multiplies its size.
async fn show(answer: impl Serialize + Send + 'static) -> Result<String, Problem> {
    let text = offload(move || {
        let compact = serde_json::to_string(&answer)?;
        let may_fit = compact.len() <= MAX_ANSWER_BYTES;
        let indented = may_fit.then(|| serde_json::to_string_pretty(&answer)).transpose()?;
        serde_json::Result::Ok(
            indented.filter(|text| text.len() <= MAX_ANSWER_BYTES).unwrap_or(compact),
        )
    });
    text.await?.map_err(Problem::internal)
}

/// How every answer about a workflow opens.
#[derive(Serialize)]
pub(crate) struct Success<T> {
    success: bool,
    #[serde(flatten)]
    answer: T,
}

impl<T> Success<T> {
    pub(crate) fn of(answer: T) -> Self {
        Self { success: true, answer }
    }
}

async fn success(answer: impl Serialize + Send + 'static) -> Result<String, Problem> {
    show(Success::of(answer)).await
}
