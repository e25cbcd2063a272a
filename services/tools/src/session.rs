//! The arguments of `session`.

use clew_edge::json;
use clew_protocol::{
    Annotation, Audience, Cancel, Diagnose, DisplayStatus, ExecutionId, GetProgress, Guard,
    Inspect, ListBranches, ListHistory, ListReminders, ListRuns, ListVariables, Page, Problem,
    Question, Recover, ReminderChange, Result, SetVariable, StatusFilter, Stop, UpdateNote,
};
use serde::Deserialize;

use crate::{
    Arguments, Call,
    runs::{Effect, RunCall, parent},
};

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Action {
    User,
    Executions,
    #[serde(rename = "current_step", alias = "current-step")]
    CurrentStep,
    #[serde(rename = "execution_context", alias = "execution-context")]
    ExecutionContext,
    History,
    Progress,
    ProgressImageToken,
    Variables,
    Reminders,
    Materialize,
    Diagnose,
    Branches,
    Wait,
    #[serde(alias = "update_note")]
    UpdateNote,
    UpdateTaskTitle,
    SetParent,
    AddReminder,
    UpdateReminder,
    RemoveReminder,
    AwaitUser,
    #[serde(alias = "set_variable")]
    SetVariable,
    #[serde(alias = "stop_execution")]
    StopExecution,
    #[serde(alias = "cancel_execution")]
    CancelExecution,
    Recover,
}

/// Each guards one part of a run against being overwritten. A client may send all four with every
/// change, since one that leaves a part alone keeps that promise too.
const PART_GUARDS: [&str; 4] = [
    "expectedContextRevision",
    "expectedTaskIdentityRevision",
    "expectedParentRevision",
    "expectedRemindersRevision",
];

pub(crate) fn parse(given: &mut Arguments) -> Result<Call> {
    let call = action(given)?;
    PART_GUARDS.iter().for_each(|guard| given.discard(guard));
    Ok(call)
}

fn action(given: &mut Arguments) -> Result<Call> {
    use Effect::{Changes, Labels, Reads};
    let remind = |change, given: &mut _| {
        let guard = guard(given, "expectedRemindersRevision")?;
        Ok::<_, Problem>(RunCall::json(Changes, run(given)?, Annotation::Reminder(change, guard)))
    };
    Ok(Call::Runs(match given.required("action")? {
        Action::User => return Ok(Call::User),
        Action::Executions => RunCall::List(executions(given)?),
        Action::CurrentStep => RunCall::CurrentStep(run(given)?),
        Action::ExecutionContext => RunCall::json(Reads, run(given)?, Inspect),
        Action::History => RunCall::json(Reads, run(given)?, ListHistory(given.page()?)),
        Action::Progress => RunCall::json(Reads, run(given)?, GetProgress(given.optional("at")?)),
        Action::ProgressImageToken => return Ok(Call::Picture(run(given)?)),
        Action::Variables => RunCall::json(Reads, run(given)?, variables(given)?),
        Action::Reminders => {
            let (status, search) = (given.optional("reminderStatus")?, given.name("search")?);
            RunCall::json(Reads, run(given)?, ListReminders { status, search })
        }
        Action::Materialize => RunCall::Files(run(given)?),
        Action::Diagnose => RunCall::json(Reads, run(given)?, Diagnose),
        Action::Branches => RunCall::json(Reads, run(given)?, branches(given)?),
        Action::Wait => return Ok(Call::Wait(crate::wait::parse(run(given)?, given)?)),

        Action::UpdateNote => {
            RunCall::json(Labels, run(given)?, UpdateNote(given.required("note")?))
        }
        Action::UpdateTaskTitle => {
            let title = given.required("taskTitle")?;
            let guard = guard(given, "expectedTaskIdentityRevision")?;
            RunCall::json(Labels, run(given)?, Annotation::Title(title, guard))
        }
        Action::SetParent => {
            let parent = parent(&given.required::<String>("parentExecutionId")?)?;
            let guard = guard(given, "expectedParentRevision")?;
            RunCall::json(Changes, run(given)?, Annotation::Parent(parent, guard))
        }
        Action::AddReminder => {
            let (text, key) = (given.required("reminderText")?, given.name("idempotencyKey")?);
            remind(ReminderChange::Add { text, idempotency_key: key }, given)?
        }
        Action::UpdateReminder => {
            let (id, text) = (given.required("reminderId")?, given.required("reminderText")?);
            remind(ReminderChange::Update { id, text }, given)?
        }
        Action::RemoveReminder => {
            remind(ReminderChange::Cancel { id: given.required("reminderId")? }, given)?
        }
        Action::AwaitUser => {
            RunCall::json(Labels, run(given)?, Annotation::Question(question(given)?))
        }
        Action::SetVariable => RunCall::json(Changes, run(given)?, set_variable(given)?),
        Action::StopExecution => {
            let expected_revision = Some(given.required("expectedRevision")?);
            RunCall::json(
                Changes,
                run(given)?,
                Stop { expected_revision, reason: given.required("reason")? },
            )
        }
        Action::CancelExecution => {
            let expected_revision = given.required("expectedRevision")?;
            RunCall::json(Changes, run(given)?, Cancel { expected_revision })
        }
        Action::Recover => {
            let (node_id, values) =
                (given.required("nodeId")?, given.or_default("variableValues")?);
            RunCall::Recover(
                run(given)?,
                Recover { node_id, values, audience: Audience::default() },
            )
        }
    }))
}

fn run(given: &mut Arguments) -> Result<ExecutionId> {
    ExecutionId::read(&given.required::<String>("executionId")?)
}

fn guard(given: &mut Arguments, part: &'static str) -> Result<Guard> {
    Ok(Guard {
        revision: given.required("expectedRevision")?,
        part_revision: given.required(part)?,
    })
}

fn executions(given: &mut Arguments) -> Result<ListRuns> {
    let filters: Vec<StatusFilter> = given.list("status")?;
    let statuses = Vec::from_iter(filters.into_iter().flat_map(StatusFilter::statuses).copied());
    // A locked run is still live, and an agent that looks for its run must find it.
    Ok(ListRuns {
        everybody: false,
        statuses: if statuses.is_empty() { DisplayStatus::LIVE.into() } else { statuses },
        workflow: given.name("workflowId")?,
        parent: given.name("parentExecutionId")?.map_or(Ok(None), |id| parent(&id))?,
        search: given.name("search")?,
        sort: given.or_default("sort")?,
        order: given.or_default("sortOrder")?,
        before: None,
        page: given.page()?,
    })
}

fn branches(given: &mut Arguments) -> Result<ListBranches> {
    let (node_id, Page { limit, offset }) = (given.name("nodeId")?, given.page()?);
    Ok(ListBranches { node_id, from: offset, limit, with_outputs: true, ..ListBranches::default() })
}

fn variables(given: &mut Arguments) -> Result<ListVariables> {
    Ok(ListVariables {
        names: given.list("names")?,
        search: given.name("search")?,
        types: given.list("types")?,
        editable: given.optional("editable")?,
        has_value: given.optional("hasValue")?,
        write_phase: given.optional("writePhase")?,
    })
}

fn set_variable(given: &mut Arguments) -> Result<SetVariable> {
    // Here `null` is a value like any other.
    let value = given.take("variableValue").unwrap_or_default().node().to_value();
    Ok(SetVariable {
        expected_revision: given.required("expectedRevision")?,
        expected_context_revision: given.required("expectedContextRevision")?,
        name: given.required("variableName")?,
        decoded: json::decoded(&value),
        value,
    })
}

fn question(given: &mut Arguments) -> Result<Option<Question>> {
    match (given.name("question")?, given.or_default("resolve")?) {
        (Some(question), false) => Ok(Some(Question { question, options: given.list("options")? })),
        (None, true) => Ok(None),
        _ => Err(Problem::invalid("Give either `question` or `resolve: true`.")),
    }
}
