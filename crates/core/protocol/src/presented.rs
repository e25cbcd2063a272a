//! A step as the REST API and the console show it.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use crate::{
    Advice, Aside, Ask, AttemptId, Code, Ended, EntryOutcome, ExecutionId, OpenAttempt, PoolName,
    Presentation, Problem, Result, Resumed, Section, Shown, Stage, stored,
    wording::STILL_PROCESSING,
};

/// Where a call has left a run.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Presented {
    pub execution_id: ExecutionId,
    /// What the run waits on. It is null once the run is complete.
    pub step: Option<PresentedStep>,
    /// How the run has ended, once it has.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub status: Option<Ended>,
    /// The whole of it, as an agent is shown it.
    pub text: String,
    /// Whether the call has ended the caller's claim. Then there is no step, and its agent stops.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub released: bool,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct PresentedStep {
    /// One answer uses it up.
    pub attempt_id: AttemptId,
    pub node_id: String,
    /// How the run came here: `accepted`, `refused` (send a better answer) or `failed` (the node
    /// failed, and an empty answer tries it again).
    #[schema(value_type = String)]
    pub outcome: EntryOutcome,
    pub errors: Vec<String>,
    /// False at a gate or a wait, which something else ends, and for a step that is a pool's.
    pub takes_answer: bool,
    /// The pool whose agents it is for, if the caller is not one of them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pool: Option<PoolName>,
    pub directive: Option<String>,
    pub completion_condition: Option<String>,
    /// Without one, the answer is `{}`.
    pub input_schema: Option<Value>,
    /// What it is given beside its task. The brief comes with the first step that has any, and
    /// whenever the current step is asked for.
    pub sections: Vec<Section>,
    pub advice: Option<Advice>,
    /// If the workflow has an outline.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stage: Option<Stage>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Recovered {
    pub execution_id: ExecutionId,
    pub node_id: String,
    pub presentation: String,
    pub applied_variables: Vec<String>,
}

impl Presentation {
    pub fn into_fields(self) -> Result<Presented> {
        let (text, Self { run, open, content }) = (self.to_string(), self);
        let has_failed = matches!(content.ask, Ask::Fail { .. });
        let ended = if has_failed { Ended::Failed } else { Ended::Completed };
        let status = open.is_none().then_some(ended);
        let pool = match content.aside {
            Some(Aside::Released) => {
                return Ok(Presented {
                    execution_id: run,
                    step: None,
                    status,
                    text,
                    released: true,
                });
            }
            Some(Aside::Pool(pool)) => Some(pool),
            None => None,
        };
        let takes_answer = pool.is_none() && !matches!(content.ask, Ask::Wait { .. });
        let (task, schema) = match content.ask {
            Ask::Answer { directive, criteria, schema, .. } => {
                (Some((directive, criteria)), schema)
            }
            Ask::Wait { directive, criteria } => (Some((directive, criteria)), None),
            Ask::Retry { .. } | Ask::Conclude { .. } | Ask::Fail { .. } => (None, None),
        };
        let (directive, completion_condition) = task.unzip();
        let input_schema = schema.as_deref().map(stored).transpose()?;
        let step = open.map(|OpenAttempt { id, node_id, outcome, errors, advice }| PresentedStep {
            attempt_id: id,
            node_id,
            outcome,
            errors,
            takes_answer,
            pool,
            directive,
            completion_condition,
            input_schema,
            sections: content.sections,
            advice,
            stage: content.trailer.stage.map(|stage| *stage),
        });
        Ok(Presented { execution_id: run, step, status, text, released: false })
    }
}

impl Shown {
    pub fn into_fields(self) -> Result<Presented> {
        Err(match self {
            Self::Step(presentation) => return presentation.into_fields(),
            Self::StartRefused(it) => Problem::new(Code::StartPreconditionChanged, it.reason),
            Self::Processing(..) => Problem::new(Code::AttemptProcessing, STILL_PROCESSING),
            Self::OutcomeUnknown(run) => Problem::outcome_unknown(run),
        })
    }
}

impl From<Box<Resumed>> for Recovered {
    fn from(resumed: Box<Resumed>) -> Self {
        let Resumed { presentation, node_id, applied_variables } = *resumed;
        let (execution_id, presentation) = (presentation.run, presentation.to_string());
        Self { execution_id, node_id, presentation, applied_variables }
    }
}
