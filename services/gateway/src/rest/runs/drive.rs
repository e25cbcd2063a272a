//! Starting a run, and answering its steps.

use axum::{Json, http::StatusCode};
use clew_edge::ignored;
use clew_identity::{Permit, action::DriveRuns};
use clew_protocol::{
    AgentProfile, AttemptId, Audience, CurrentStep, Execute, ExecutionId, Placement, PoolName,
    Prepare, Prepared, Presented, SpendLimit, StartAttemptId, StartContext, Started, Step,
    TaskScope, TextFile,
};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Map, Value};
use utoipa::ToSchema;

use crate::rest::{
    Allowed, ApiError, Asker, Key, KeyHeader, LARGE_BODY, Path, Payload, Whole, error::Answered,
};

serve!(start, prepare, execute, current_step, answer);

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct NewRun {
    /// A UUID, a slug or `handle/slug`.
    #[schema(examples("quick-task"))]
    workflow_id: String,
    task: Option<String>,
    scope: Option<TaskScope>,
    /// Values for the workflow's parameters.
    #[serde(default)]
    #[schema(value_type = Object)]
    variables: Map<String, Value>,
    note: Option<String>,
    parent_execution_id: Option<ExecutionId>,
    #[serde(default)]
    skip_notification_check: bool,
    /// Groups overrides, knowledge and memory within the tenant.
    project: Option<String>,
    /// Whose memory the run shares. Without one, it is the project's.
    thread_key: Option<String>,
    language: Option<String>,
    agent: Option<AgentProfile>,
    system_message: Option<String>,
    /// Such as `AGENTS.md`, each with its path from the repository's root.
    #[serde(default)]
    context_files: Vec<TextFile>,
    /// Its steps go to this pool's agents.
    pool: Option<PoolName>,
    /// Higher ones are claimed first. Without one, 0.
    #[schema(minimum = -10, maximum = 10)]
    priority: Option<i16>,
    spend_limit: Option<SpendLimit>,
}

impl NewRun {
    fn asked_by(self, permit: Permit<DriveRuns>, Key(key): Key) -> Prepare {
        let Self { pool, priority, spend_limit, .. } = self;
        Prepare {
            workflow: self.workflow_id,
            parent: self.parent_execution_id,
            note: self.note,
            task: self.task,
            scope: self.scope,
            variables: self.variables,
            skip_notification_check: self.skip_notification_check,
            context: Box::new(StartContext {
                project: self.project,
                thread_key: self.thread_key,
                language: self.language,
                agent: self.agent,
                system_message: self.system_message,
                context_files: self.context_files,
            }),
            placement: Placement { pool, priority, spend_limit },
            key: key.map(|key| key.id_for(permit.actor()).into()),
            fired: None,
        }
    }
}

/// Start a run
///
/// With an `Idempotency-Key`, a repeat gives the same run, and another body is
/// `IDEMPOTENCY_CONFLICT`.
#[utoipa::path(
    post,
    path = "/runs",
    params(KeyHeader),
    request_body = NewRun,
    responses((status = 201, description = "It has come to its first step", body = Started))
)]
async fn start(
    Allowed(gateway, permit): Allowed<DriveRuns>,
    key: Key,
    Payload(new): Payload<NewRun, LARGE_BODY>,
) -> Result<(StatusCode, Json<Started>), ApiError> {
    Ok((StatusCode::CREATED, Json(gateway.runs.start(permit, new.asked_by(permit, key)).await?)))
}

/// Reserve a run
///
/// No node runs until the start is executed, so this is safe to repeat.
#[utoipa::path(
    post,
    path = "/starts",
    params(KeyHeader),
    request_body = NewRun,
    responses((status = 201, description = "It is good for 15 minutes", body = Prepared))
)]
async fn prepare(
    Allowed(gateway, permit): Allowed<DriveRuns>,
    key: Key,
    Payload(new): Payload<NewRun, LARGE_BODY>,
) -> Result<(StatusCode, Json<Prepared>), ApiError> {
    Ok((StatusCode::CREATED, Json(gateway.runs.prepare(permit, new.asked_by(permit, key)).await?)))
}

/// Start a reserved run
///
/// The same call again gives the same answer, and starts no second run.
#[utoipa::path(
    post,
    path = "/starts/{start}/execute",
    responses((status = 200, description = "Its first step", body = Presented))
)]
async fn execute(
    Allowed(gateway, permit): Allowed<DriveRuns>,
    Path(start): Path<StartAttemptId>,
) -> Answered<Presented> {
    let start = Execute { attempt: start, audience: Audience::default() };
    Ok(Json(gateway.runs.execute(permit, start).await?.into_fields()?))
}

/// Get the step that a run waits on
#[utoipa::path(
    get,
    path = "/runs/{run}/step",
    responses((status = 200, description = "As it was presented", body = Presented))
)]
async fn current_step(
    asker: Asker<CurrentStep>,
    Path(run): Path<ExecutionId>,
) -> Answered<Presented> {
    Ok(Json(asker.ask(run, CurrentStep(Audience::default())).await?.into_fields()?))
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Answer {
    /// Without one, it is `{}`.
    #[schema(value_type = Option<Value>)]
    input: Option<IgnoredAny>,
    /// Leaves the step unanswered, and jumps to this teleport node. It takes no `input`.
    teleport_to: Option<String>,
}

/// Answer a step
///
/// The same answer again gets the same reply, and another is `ATTEMPT_CONFLICT`. One that breaks
/// the step's schema gets 200 too: the same step under a new attempt, with the outcome `refused`.
#[utoipa::path(
    put,
    path = "/runs/{run}/attempts/{attempt}",
    request_body = Answer,
    responses((status = 200, description = "The next step", body = Presented))
)]
async fn answer(
    asker: Asker<Step>,
    Path((run, attempt)): Path<(ExecutionId, AttemptId)>,
    Whole(Answer { input, teleport_to }, body): Whole<Answer>,
) -> Answered<Presented> {
    let input =
        input.and_then(|_| body.field("input")).unwrap_or_else(clew_json::Json::empty_object);
    let (teleport_to, audience) =
        (ignored::teleport_target(teleport_to, input.node())?, Audience::default());
    let step = Step { attempt, input, input_text: None, teleport_to, is_persons: false, audience };
    Ok(Json(asker.ask(run, step).await?.into_fields()?))
}
