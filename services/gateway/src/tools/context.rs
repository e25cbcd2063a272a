//! The `context` tool.

use clew_identity::{
    Principal,
    action::{DriveRuns, Govern, OverseeRuns, ReadRuns, ReadWorkflows, Steer},
};
use clew_protocol::{
    Audience, Command, Consultation, ContextCommand, ContextReply, PreviewRequest, Problem, Reply,
    Request, StartContext,
};
use serde::Deserialize;
use tower::ServiceExt;

use super::{Arguments, runs::run_id, show};
use crate::Gateway;

#[derive(Debug)]
pub(crate) enum ContextCall {
    Command(ContextCommand),
    Propose { project: Option<String>, text: String },
}

impl ContextCall {
    pub(super) fn only_reads(&self) -> bool {
        match self {
            Self::Command(ContextCommand::Consult { request, .. }) => {
                matches!(request, Consultation::Read { .. } | Consultation::Search { .. })
            }
            Self::Command(command) => {
                matches!(command, ContextCommand::Inspect { .. } | ContextCommand::Preview(_))
            }
            Self::Propose { .. } => false,
        }
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Action {
    Read,
    Search,
    Memory,
    Note,
    Propose,
    Inspect,
    Preview,
}

pub(super) fn parse(given: &mut Arguments) -> Result<ContextCall, Problem> {
    let run = |given: &mut Arguments| run_id(&given.required::<String>("executionId")?);
    let request = match given.required("action")? {
        Action::Read => Consultation::Read {
            reference: given.required("ref")?,
            offset: given.or_default("offset")?,
        },
        Action::Search => Consultation::Search { query: given.required("query")? },
        Action::Memory => Consultation::Memory {
            target: given.or_default("target")?,
            operations: given.list("operations")?,
        },
        Action::Note => Consultation::Note { text: given.required("text")? },
        Action::Propose => {
            return Ok(ContextCall::Propose {
                project: given.name("project")?,
                text: given.required("text")?,
            });
        }
        Action::Inspect => {
            let (run, step) = (run(given)?, given.optional("step")?.filter(|step| *step != 0));
            return Ok(ContextCall::Command(ContextCommand::Inspect {
                run,
                step,
                oversees: false,
                governs: false,
            }));
        }
        Action::Preview => {
            return Ok(ContextCall::Command(ContextCommand::Preview(Box::new(PreviewRequest {
                workflow_id: given.required("workflowId")?,
                node_id: given.required("nodeId")?,
                task: given.optional("task")?,
                scope: given.optional("scope")?,
                variables: given.or_default("variables")?,
                context: start_context(given)?,
            }))));
        }
    };
    Ok(ContextCall::Command(ContextCommand::Consult { run: run(given)?, request }))
}

pub(super) fn start_context(given: &mut Arguments) -> Result<StartContext, Problem> {
    Ok(StartContext {
        project: given.name("project")?,
        thread_key: given.name("threadKey")?,
        language: given.name("language")?,
        agent: given.optional("agent")?,
        system_message: given.name("systemMessage")?,
        context_files: given.list("contextFiles")?,
    })
}

impl Gateway {
    pub(super) async fn run_context_tool(
        &self,
        caller: &Principal,
        audience: Audience,
        call: ContextCall,
    ) -> Result<String, Problem> {
        match call {
            ContextCall::Propose { project, text } => {
                self.library.propose_skill(&caller.permit()?, project, &text).await?;
                let url = &self.public_url;
                Ok(format!(
                    "Proposed. No run sees it until a person promotes it, at {url}/proposals"
                ))
            }
            ContextCall::Command(command) => {
                match self.ask_about_context(caller, audience, command).await? {
                    ContextReply::Consulted(answer) => Ok(answer.text),
                    ContextReply::Step(record) => show(record).await,
                    ContextReply::Preview(preview) => show(preview).await,
                    ContextReply::Decisions(standing) => show(standing).await,
                }
            }
        }
    }

    /// The one way to the engine for tools, routes and pages alike. It sets `oversees` and
    /// `governs` itself.
    pub(crate) async fn ask_about_context(
        &self,
        caller: &Principal,
        audience: Audience,
        mut command: ContextCommand,
    ) -> Result<ContextReply, Problem> {
        let actor = match command {
            ContextCommand::Consult { .. } => caller.permit::<DriveRuns>()?.actor(),
            ContextCommand::Inspect { .. } | ContextCommand::Decisions { .. } => {
                caller.permit::<ReadRuns>()?.actor()
            }
            ContextCommand::Preview(_) => {
                // It shows the caller's notes and memory too.
                caller.permit::<ReadRuns>()?;
                caller.permit::<ReadWorkflows>()?.actor()
            }
            ContextCommand::Steer { .. } => caller.permit::<Steer>()?.actor(),
        };
        let sees_all = caller.permit::<OverseeRuns>().is_ok();
        let is_admin = caller.permit::<Govern>().is_ok();
        match &mut command {
            ContextCommand::Inspect { oversees, governs, .. } => {
                (*oversees, *governs) = (sees_all, is_admin)
            }
            ContextCommand::Decisions { oversees, .. } => *oversees = sees_all,
            ContextCommand::Steer { oversees, .. } => *oversees = is_admin,
            ContextCommand::Consult { .. } | ContextCommand::Preview(_) => {}
        }
        let request = Request { actor, command: Command::Context(command), audience };
        match self.engine.clone().oneshot(request).await? {
            Reply::Context(reply) => Ok(reply),
            _ => Err(Problem::internal("the engine answered another command")),
        }
    }
}
