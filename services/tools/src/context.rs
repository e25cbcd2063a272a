//! The `context` tool.

use clew_identity::Principal;
use clew_protocol::{Audience, Consultation, ExecutionId, PreviewRequest, PreviewStep, Result};
use serde::Deserialize;

use crate::{Arguments, Tools, runs::start_context, show::show};

#[derive(Debug)]
pub(crate) enum ContextCall {
    Consult(ExecutionId, Consultation),
    Inspect(ExecutionId, Option<i64>),
    Preview(Box<PreviewRequest>),
    Propose { project: Option<String>, text: String },
}

impl ContextCall {
    pub(crate) fn only_reads(&self) -> bool {
        match self {
            Self::Consult(_, request) => {
                matches!(request, Consultation::Read { .. } | Consultation::Search { .. })
            }
            Self::Inspect(..) | Self::Preview(_) => true,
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

pub(crate) fn parse(given: &mut Arguments) -> Result<ContextCall> {
    let run = |given: &mut Arguments| ExecutionId::read(&given.required::<String>("executionId")?);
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
            return Ok(ContextCall::Inspect(run, step));
        }
        Action::Preview => {
            return Ok(ContextCall::Preview(Box::new(PreviewRequest {
                workflow_id: given.required("workflowId")?,
                node_id: given.required("nodeId")?,
                task: given.optional("task")?,
                scope: given.optional("scope")?,
                variables: given.or_default("variables")?,
                context: start_context(given)?,
            })));
        }
    };
    Ok(ContextCall::Consult(run(given)?, request))
}

impl Tools {
    pub(crate) async fn run_context_tool(
        &self,
        caller: &Principal,
        audience: Audience,
        call: ContextCall,
    ) -> Result<String> {
        match call {
            ContextCall::Propose { project, text } => {
                self.knowledge.propose_skill(&caller.permit()?, project, &text).await?;
                let url = &self.public_url;
                Ok(format!(
                    "Proposed. No run sees it until a person promotes it, at {url}/proposals"
                ))
            }
            ContextCall::Consult(run, request) => {
                Ok(self.runs.ask(caller, run, request).await?.text)
            }
            ContextCall::Inspect(run, step) => {
                show(self.runs.inspect_step(caller, run, step).await?).await
            }
            ContextCall::Preview(request) => {
                show(self.runs.preview(caller, PreviewStep(request, audience)).await?).await
            }
        }
    }
}
