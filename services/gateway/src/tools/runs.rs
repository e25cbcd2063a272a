//! The arguments of `start`, `step` and `lock`.

use clew_json::{Json, Node};
use clew_protocol::{Command, ExecutionId, LockAction, Prepare, Problem, Step};
use serde::Deserialize;
use serde_json::Value;

use super::{Call, arguments::Arguments};
use crate::{ignored, json};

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

pub(super) fn start(arguments: &mut Arguments) -> Result<Command, Problem> {
    if let StartAction::Execute = arguments.required("action")? {
        let attempt = arguments.required::<String>("startAttemptId")?.parse();
        return attempt.map(Command::Execute).map_err(|_| Problem::start_attempt_invalid());
    }
    let skips =
        [arguments.optional("skipNotificationCheck")?, arguments.optional("skipTelegramCheck")?];
    if let [Some(false), Some(true)] | [Some(true), Some(false)] = skips {
        return Err(Problem::invalid(
            "`skipTelegramCheck` is another name for `skipNotificationCheck`, and they disagree. Send one.",
        ));
    }
    Ok(Command::Prepare(Prepare {
        workflow: arguments.required("workflowId")?,
        parent: arguments.name("parentExecutionId")?.map_or(Ok(None), |id| parent(&id))?,
        note: arguments.optional("note")?,
        task: arguments.optional("task")?,
        scope: arguments.optional("scope")?,
        variables: arguments.or_default("variables")?,
        skip_notification_check: skips.contains(&Some(true)),
        context: Box::new(super::context::start_context(arguments)?),
    }))
}

pub(super) fn step(arguments: &mut Arguments) -> Result<Command, Problem> {
    let run: String = arguments.required("processId")?;
    let attempt: String = arguments.required("attemptId")?;
    let run = run.parse().map_err(|_| Problem::step_run_not_found(&run))?;
    let teleport_to = arguments.name("teleportTo")?;
    Problem::check_length("teleportTo", teleport_to.as_deref().unwrap_or_default(), 1_000)?;
    let (input, input_text) = answer(arguments.take("input"))?;
    ignored::refuse_beside_teleport(teleport_to.as_deref(), input.node())?;
    Ok(Command::Step(Step {
        run,
        attempt: attempt.parse().map_err(|_| Problem::step_attempt_invalid(run))?,
        input,
        input_text,
        teleport_to,
        is_persons: false,
    }))
}

/// The answer, and the text that it was decoded from.
fn answer(input: Option<Json>) -> Result<(Json, Option<Json>), Problem> {
    let input = input.unwrap_or_else(Json::empty_object);
    let Node::String(text) = input.node() else { return Ok((input, None)) };
    Ok(match json::decode(text)? {
        Some(value) if !value.node().is_null() => (value, Some(input)),
        None if !text.trim().is_empty() => (input, None),
        _ => (Json::empty_object(), Some(input)),
    })
}

pub(super) fn lock(arguments: &mut Arguments) -> Result<Call, Problem> {
    let verb = arguments.required("action")?;
    let run = run_id(&arguments.required::<String>("executionId")?)?;
    let command = |action| Command::Lock { run, action };
    Ok(match verb {
        LockVerb::Status => Call::ReadRuns(command(LockAction::Status)),
        LockVerb::List => Call::ReadRuns(command(LockAction::List)),
        LockVerb::Lock => {
            Call::DriveRuns(command(LockAction::Lock { reason: arguments.required("reason")? }))
        }
        LockVerb::Unlock => {
            let pin = match arguments.required("pin")? {
                Value::String(digits) => digits,
                number => number.to_string(),
            };
            Call::DriveRuns(command(LockAction::Unlock { pin }))
        }
    })
}

/// `"none"` is no parent.
pub(super) fn parent(text: &str) -> Result<Option<ExecutionId>, Problem> {
    if text.trim().eq_ignore_ascii_case("none") {
        return Ok(None);
    }
    text.parse().map(Some).map_err(|_| Problem::parent_not_found(text))
}

pub(super) fn run_id(text: &str) -> Result<ExecutionId, Problem> {
    text.parse().map_err(|_| Problem::run_not_found(text))
}
