//! The tools `start`, `step` and `lock`, and asking about a run for any tool.

use clew_edge::{ignored, json};
use clew_identity::Principal;
use clew_json::{Json, Node};
use clew_protocol::{
    Audience, CurrentStep, Execute, ExecutionId, GetFiles, GetLock, ListLocks, ListRuns, LockRun,
    Placement, Prepare, Problem, Recover, Recovered, Result, StartAttemptId, StartContext, Step,
    Unlock,
};
use clew_runs::{Runs, UseCase};
use futures_util::future::BoxFuture;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Arguments, show::show};

/// The audience in a command is filled in when the call is made.
pub(crate) enum RunCall {
    Step(ExecutionId, Step),
    Prepare(Box<Prepare>),
    Execute(StartAttemptId),
    CurrentStep(ExecutionId),
    Recover(ExecutionId, Recover),
    List(ListRuns),
    Files(ExecutionId),
    /// Any command whose reply is shown as JSON.
    Json(
        Effect,
        Box<dyn FnOnce(Runs, Principal) -> BoxFuture<'static, Result<String>> + Send + Sync>,
    ),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Effect {
    Reads,
    /// It labels the run or works its PIN lock, and so destroys and submits nothing.
    Labels,
    Changes,
}

impl RunCall {
    pub(crate) fn json<C>(effect: Effect, run: ExecutionId, command: C) -> Self
    where
        C: UseCase<Reply: Serialize + Send> + Sync,
    {
        let ask = move |runs: Runs, caller| async move {
            show(runs.ask(&caller, run, command).await?).await
        };
        Self::Json(effect, Box::new(move |runs, caller| Box::pin(ask(runs, caller))))
    }

    pub(crate) fn effect(&self) -> Effect {
        match self {
            Self::Step(..) | Self::Prepare(_) | Self::Execute(_) | Self::Recover(..) => {
                Effect::Changes
            }
            Self::CurrentStep(_) | Self::List(_) | Self::Files(_) => Effect::Reads,
            Self::Json(effect, _) => *effect,
        }
    }

    pub(crate) async fn make(
        self,
        runs: &Runs,
        caller: &Principal,
        audience: Audience,
    ) -> Result<String> {
        Ok(match self {
            Self::Step(run, step) => runs.ask(caller, run, Step { audience, ..step }).await?.text(),
            Self::Prepare(start) => runs.prepare(caller.permit()?, *start).await?.to_string(),
            Self::Execute(attempt) => {
                runs.execute(caller.permit()?, Execute { attempt, audience }).await?.to_string()
            }
            Self::CurrentStep(run) => {
                runs.ask(caller, run, CurrentStep(audience)).await?.to_string()
            }
            Self::Recover(run, recover) => {
                let resumed = runs.ask(caller, run, Recover { audience, ..recover }).await?;
                show(Recovered::from(resumed)).await?
            }
            Self::List(query) => show(runs.list(caller.permit()?, query).await?).await?,
            Self::Files(run) => runs.ask(caller, run, GetFiles).await?,
            Self::Json(_, ask) => ask(runs.clone(), caller.clone()).await?,
        })
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum StartAction {
    Prepare,
    Execute,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum LockVerb {
    Status,
    List,
    Lock,
    Unlock,
}

pub(crate) fn start(arguments: &mut Arguments) -> Result<RunCall> {
    if let StartAction::Execute = arguments.required("action")? {
        let attempt = arguments.required::<String>("startAttemptId")?.parse();
        return attempt.map(RunCall::Execute).map_err(|_| Problem::start_attempt_invalid());
    }
    let skips =
        [arguments.optional("skipNotificationCheck")?, arguments.optional("skipTelegramCheck")?];
    if let [Some(false), Some(true)] | [Some(true), Some(false)] = skips {
        return Err(Problem::invalid(
            "`skipTelegramCheck` is another name for `skipNotificationCheck`, and they disagree. Send one.",
        ));
    }
    Ok(RunCall::Prepare(Box::new(Prepare {
        workflow: arguments.required("workflowId")?,
        parent: arguments.name("parentExecutionId")?.map_or(Ok(None), |id| parent(&id))?,
        note: arguments.optional("note")?,
        task: arguments.optional("task")?,
        scope: arguments.optional("scope")?,
        variables: arguments.or_default("variables")?,
        skip_notification_check: skips.contains(&Some(true)),
        context: Box::new(start_context(arguments)?),
        placement: Placement {
            pool: arguments.name("pool")?.as_deref().map(str::parse).transpose()?,
            priority: arguments.optional("priority")?,
            spend_limit: arguments.optional("spendLimit")?,
        },
        key: None,
        fired: None,
    })))
}

pub(crate) fn step(arguments: &mut Arguments) -> Result<RunCall> {
    let run: String = arguments.required("processId")?;
    let attempt: String = arguments.required("attemptId")?;
    let run = run.parse().map_err(|_| Problem::step_run_not_found(&run))?;
    let (input, input_text) = answer(arguments.take("input"))?;
    let teleport_to = ignored::teleport_target(arguments.optional("teleportTo")?, input.node())?;
    Ok(RunCall::Step(
        run,
        Step {
            attempt: attempt.parse().map_err(|_| Problem::step_attempt_invalid(run))?,
            input,
            input_text,
            teleport_to,
            is_persons: false,
            audience: Audience::default(),
        },
    ))
}

/// The answer, and the text that it was decoded from.
fn answer(input: Option<Json>) -> Result<(Json, Option<Json>)> {
    let input = input.unwrap_or_else(Json::empty_object);
    let Node::String(text) = input.node() else { return Ok((input, None)) };
    Ok(match json::decode(text)? {
        Some(value) if !value.node().is_null() => (value, Some(input)),
        None if !text.trim().is_empty() => (input, None),
        _ => (Json::empty_object(), Some(input)),
    })
}

pub(crate) fn lock(arguments: &mut Arguments) -> Result<RunCall> {
    let verb = arguments.required("action")?;
    let run = ExecutionId::read(&arguments.required::<String>("executionId")?)?;
    Ok(match verb {
        LockVerb::Status => RunCall::json(Effect::Reads, run, GetLock),
        LockVerb::List => RunCall::json(Effect::Reads, run, ListLocks),
        LockVerb::Lock => {
            RunCall::json(Effect::Labels, run, LockRun { reason: arguments.required("reason")? })
        }
        LockVerb::Unlock => {
            let pin = match arguments.required("pin")? {
                Value::String(digits) => digits,
                number => number.to_string(),
            };
            RunCall::json(Effect::Labels, run, Unlock { pin, is_persons: false })
        }
    })
}

/// `"none"` is no parent.
pub(crate) fn parent(text: &str) -> Result<Option<ExecutionId>> {
    if text.trim().eq_ignore_ascii_case("none") {
        return Ok(None);
    }
    text.parse().map(Some).map_err(|_| Problem::parent_not_found(text))
}

pub(crate) fn start_context(given: &mut Arguments) -> Result<StartContext> {
    Ok(StartContext {
        project: given.name("project")?,
        thread_key: given.name("threadKey")?,
        language: given.name("language")?,
        agent: given.optional("agent")?,
        system_message: given.name("systemMessage")?,
        context_files: given.list("contextFiles")?,
    })
}
