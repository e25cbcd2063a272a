//! The arguments of `session`.

use clew_protocol::{
    Annotation, Command, ExecutionId, Guard, ListReminders, ListRuns, ListVariables, Problem,
    Question, Recover, ReminderChange, RunStatus, SetVariable, Stop,
};
use serde::Deserialize;

use super::{
    Arguments, Call,
    runs::{parent, run_id},
};
use crate::json;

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
    Variables,
    Reminders,
    Materialize,
    Diagnose,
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

pub(super) fn parse(given: &mut Arguments) -> Result<Call, Problem> {
    let call = action(given)?;
    PART_GUARDS.iter().for_each(|guard| given.discard(guard));
    Ok(call)
}

fn action(given: &mut Arguments) -> Result<Call, Problem> {
    use Call::{DriveRuns, ReadRuns};
    let annotate = |annotation, given: &mut _| {
        Ok::<_, Problem>(DriveRuns(Command::Annotate { run: run(given)?, annotation }))
    };
    let remind = |change, given: &mut _| {
        annotate(Annotation::Reminder(change, guard(given, "expectedRemindersRevision")?), given)
    };
    Ok(match given.required("action")? {
        Action::User => Call::User,
        Action::Executions => ReadRuns(Command::ListRuns(executions(given)?)),
        Action::CurrentStep => ReadRuns(Command::CurrentStep(run(given)?)),
        Action::ExecutionContext => ReadRuns(Command::Inspect(run(given)?)),
        Action::History => ReadRuns(Command::History { run: run(given)?, page: given.page()? }),
        Action::Progress => {
            ReadRuns(Command::Progress { run: run(given)?, at: given.optional("at")? })
        }
        Action::Variables => ReadRuns(Command::ListVariables(variables(given)?)),
        Action::Reminders => ReadRuns(Command::ListReminders(ListReminders {
            run: run(given)?,
            status: given.optional("reminderStatus")?,
            search: given.name("search")?,
        })),
        Action::Materialize => ReadRuns(Command::Files(run(given)?)),
        Action::Diagnose => ReadRuns(Command::Diagnose(run(given)?)),
        Action::Wait => Call::Wait(super::wait::parse(run(given)?, given)?),

        Action::UpdateNote => {
            DriveRuns(Command::UpdateNote { run: run(given)?, note: given.required("note")? })
        }
        Action::UpdateTaskTitle => {
            let title = given.required("taskTitle")?;
            annotate(
                Annotation::Title(title, guard(given, "expectedTaskIdentityRevision")?),
                given,
            )?
        }
        Action::SetParent => {
            let parent = parent(&given.required::<String>("parentExecutionId")?)?;
            annotate(Annotation::Parent(parent, guard(given, "expectedParentRevision")?), given)?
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
        Action::AwaitUser => annotate(Annotation::Question(question(given)?), given)?,
        Action::SetVariable => DriveRuns(Command::SetVariable(set_variable(given)?)),
        Action::StopExecution => DriveRuns(Command::Stop(Stop {
            run: run(given)?,
            expected_revision: given.required("expectedRevision")?,
            reason: given.required("reason")?,
        })),
        Action::CancelExecution => DriveRuns(Command::Cancel {
            run: run(given)?,
            expected_revision: given.required("expectedRevision")?,
        }),
        Action::Recover => DriveRuns(Command::Recover(Recover {
            run: run(given)?,
            node_id: given.required("nodeId")?,
            values: given.or_default("variableValues")?,
        })),
    })
}

fn run(given: &mut Arguments) -> Result<ExecutionId, Problem> {
    run_id(&given.required::<String>("executionId")?)
}

fn guard(given: &mut Arguments, part: &'static str) -> Result<Guard, Problem> {
    Ok(Guard {
        revision: given.required("expectedRevision")?,
        part_revision: given.required(part)?,
    })
}

fn executions(given: &mut Arguments) -> Result<ListRuns, Problem> {
    let statuses = given.list("status")?;
    // A locked run is still live, and an agent that looks for its run must find it.
    let live = || vec![RunStatus::Running, RunStatus::Locked];
    Ok(ListRuns {
        statuses: if statuses.is_empty() { live() } else { statuses },
        only_stopped: false,
        workflow: given.name("workflowId")?,
        parent: given.name("parentExecutionId")?.map_or(Ok(None), |id| parent(&id))?,
        search: given.name("search")?,
        sort: given.or_default("sort")?,
        order: given.or_default("sortOrder")?,
        before: None,
        page: given.page()?,
    })
}

fn variables(given: &mut Arguments) -> Result<ListVariables, Problem> {
    Ok(ListVariables {
        run: run(given)?,
        names: given.list("names")?,
        search: given.name("search")?,
        types: given.list("types")?,
        editable: given.optional("editable")?,
        has_value: given.optional("hasValue")?,
        write_phase: given.optional("writePhase")?,
    })
}

fn set_variable(given: &mut Arguments) -> Result<SetVariable, Problem> {
    // Here `null` is a value like any other.
    let value = given.take("variableValue").unwrap_or_default().node().to_value();
    Ok(SetVariable {
        run: run(given)?,
        expected_revision: given.required("expectedRevision")?,
        expected_context_revision: given.required("expectedContextRevision")?,
        name: given.required("variableName")?,
        decoded: json::decoded(&value),
        value,
    })
}

fn question(given: &mut Arguments) -> Result<Option<Question>, Problem> {
    match (given.name("question")?, given.or_default("resolve")?) {
        (Some(question), false) => Ok(Some(Question { question, options: given.list("options")? })),
        (None, true) => Ok(None),
        _ => Err(Problem::invalid("Give either `question` or `resolve: true`.")),
    }
}
