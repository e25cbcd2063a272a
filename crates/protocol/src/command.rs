//! What a gateway asks of an engine, and what it hears back.

use clew_json::Json;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value};
use utoipa::ToSchema;

use crate::{
    Actor, Annotated, Annotation, AttemptId, Audience, Cancelled, ContextCommand, ContextReply,
    Diagnosis, ExecutionId, History, Intervened, Intervention, ListReminders, ListVariables,
    LockReport, News, NoteUpdated, Page, Prepared, Presented, Recovered, Rehearsal, Rehearse,
    ReminderList, RunDetail, RunList, RunStatus, SortOrder, Standing, StartAttemptId, StartContext,
    Stopped, TokenUsage, VariableList, VariableSet,
};

/// A command that the gateway has authenticated and authorized.
#[derive(Debug, Serialize, Deserialize)]
pub struct Request {
    pub actor: Actor,
    pub command: Command,
    /// It chooses the reminder that closes a step.
    #[serde(default)]
    pub audience: Audience,
}

impl Request {
    /// For no agent in particular.
    pub fn new(actor: Actor, command: Command) -> Self {
        Self { actor, command, audience: Audience::default() }
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Command {
    Prepare(Prepare),
    Execute(StartAttemptId),
    Step(Step),
    CurrentStep(ExecutionId),
    ListRuns(ListRuns),
    Inspect(ExecutionId),
    History {
        run: ExecutionId,
        page: Page,
    },
    UpdateNote {
        run: ExecutionId,
        note: String,
    },
    ReportUsage {
        run: ExecutionId,
        usage: TokenUsage,
    },
    SetVariable(SetVariable),
    Stop(Stop),
    Cancel {
        run: ExecutionId,
        expected_revision: i32,
    },
    Diagnose(ExecutionId),
    Recover(Recover),
    Lock {
        run: ExecutionId,
        action: LockAction,
    },
    /// The entries of a run's history after the one with this sequence number.
    Follow {
        run: ExecutionId,
        after: i64,
        limit: u32,
    },
    /// A command whose reply is a presentation, answered in fields instead.
    Structured(Box<Command>),
    Annotate {
        run: ExecutionId,
        annotation: Annotation,
    },
    ListReminders(ListReminders),
    ListVariables(ListVariables),
    Progress {
        run: ExecutionId,
        at: Option<i64>,
    },
    Files(ExecutionId),
    Intervene {
        run: ExecutionId,
        intervention: Box<Intervention>,
    },
    /// One look, for an agent that waits. `seen` is the attempt that it was last shown.
    Standing {
        run: ExecutionId,
        seen: Option<AttemptId>,
    },
    Rehearse(Box<Rehearse>),
    Context(ContextCommand),
}

impl Command {
    pub fn structured(self) -> Self {
        Self::Structured(Box::new(self))
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Reply {
    /// Text for the agent, exactly as its receipt has it.
    Presentation(String),
    Runs(RunList),
    Run(Box<RunDetail>),
    History(History),
    NoteUpdated(NoteUpdated),
    UsageReported(TokenUsage),
    VariableSet(VariableSet),
    Stopped(Stopped),
    Cancelled(Cancelled),
    Diagnosis(Diagnosis),
    Recovered(Recovered),
    Lock(LockReport),
    News(News),
    Prepared(Prepared),
    Presented(Box<Presented>),
    Annotated(Annotated),
    Reminders(ReminderList),
    Variables(VariableList),
    /// Its shape follows the workflow's outline, and is only shown.
    Progress(Value),
    Intervened(Intervened),
    Standing(Standing),
    Rehearsals(Vec<Rehearsal>),
    Context(ContextReply),
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Prepare {
    /// A UUID, `handle/slug` or a bare slug.
    pub workflow: String,
    pub parent: Option<ExecutionId>,
    pub note: Option<String>,
    pub task: Option<String>,
    pub scope: Option<TaskScope>,
    pub variables: Map<String, Value>,
    pub skip_notification_check: bool,
    #[serde(default)]
    pub context: Box<StartContext>,
}

/// What kind of work a run is, and where. It is kept in the run's history.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct TaskScope {
    pub kind: Option<String>,
    pub stacks: Vec<String>,
    pub paths: Vec<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Step {
    pub run: ExecutionId,
    pub attempt: AttemptId,
    pub input: Json,
    /// The text that `input` was decoded from, if it was. A step that asks for text gets this.
    pub input_text: Option<Json>,
    pub teleport_to: Option<String>,
    /// Whether a person gave it, signed in to the console. No token can set this.
    #[serde(default)]
    pub is_persons: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct ListRuns {
    pub statuses: Vec<RunStatus>,
    /// Leaves out the runs that came to their own end.
    #[serde(default)]
    pub only_stopped: bool,
    pub workflow: Option<String>,
    pub parent: Option<ExecutionId>,
    pub search: Option<String>,
    pub sort: RunSort,
    pub order: SortOrder,
    /// Lists by id in place of `sort`, newest first, from the one before this.
    pub before: Option<ExecutionId>,
    pub page: Page,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum RunSort {
    CreatedAt,
    #[default]
    UpdatedAt,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Stop {
    pub run: ExecutionId,
    pub expected_revision: i32,
    pub reason: String,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Recover {
    pub run: ExecutionId,
    pub node_id: String,
    pub values: Map<String, Value>,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum LockAction {
    Status,
    List,
    Lock {
        reason: String,
    },
    Unlock {
        pin: String,
    },
    /// Opens the lock without its PIN. Only the operator's route sends this.
    Approve,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SetVariable {
    pub run: ExecutionId,
    pub expected_revision: i32,
    pub expected_context_revision: String,
    pub name: String,
    pub value: Value,
    /// What `value` holds if it is text, for a variable that takes no such text.
    #[serde(default, skip_serializing_if = "Option::is_none", deserialize_with = "present")]
    pub decoded: Option<Value>,
}

/// On the wire, a plain `Option` would turn `Some(Value::Null)` into `None`.
fn present<'de, D: Deserializer<'de>>(field: D) -> Result<Option<Value>, D::Error> {
    Value::deserialize(field).map(Some)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_decoded_null_crosses_the_wire() {
        for decoded in [None, Some(Value::Null)] {
            let sent = SetVariable {
                run: ExecutionId::generate(),
                expected_revision: 1,
                expected_context_revision: String::new(),
                name: "limit".into(),
                value: "null".into(),
                decoded,
            };
            let json = serde_json::to_string(&sent).unwrap();
            assert_eq!(serde_json::from_str::<SetVariable>(&json).unwrap().decoded, sent.decoded);
        }
    }
}
