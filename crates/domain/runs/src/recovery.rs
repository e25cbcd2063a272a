//! Why a run cannot go on, and setting it going again.

use clew_library::Reference;
use clew_protocol::{
    AttemptState, AttemptSummary, Cause, CauseKind, Code, Diagnose, Diagnosis, EntryKind,
    Operation, Problem, Recover, Result, Resumed, RunAccess, to_store,
};
use clew_runtime::Tries;
use clew_store::{Alongside, AttemptLockChange, RunSummaryRow};
use clew_workflow::{Next, Program, Recovery, RunState, Turn, has_gaps};
use serde_json::json;

use crate::{
    Engine,
    load::Loaded,
    play::going_on,
    refusals::{contended, recovery_refused},
    run::Head,
    turn::{Call, Taken},
};

/// A run as it stands, with the version that it would go on with.
struct Examined {
    summary: RunSummaryRow,
    head: Head,
    state: RunState,
    /// Its own, or the workflow's current one if its own is withdrawn. The error says why neither.
    program: Result<Program, String>,
    is_in_withdrawn_subgraph: bool,
    /// Why its next step fails, if no answer could change that.
    failure: Option<String>,
}

impl Examined {
    fn causes(&self) -> Vec<Cause> {
        let Self { summary: run, state, program, .. } = self;
        let cause = |kind, blocks, message: &str| Cause { kind, blocks, message: message.into() };
        if run.attempt.is_none() {
            return vec![cause(CauseKind::ExecutionNotRunning, true, "The run has ended.")];
        }
        let mut causes = Vec::new();
        causes.extend(run.lock_state.map(|lock| match lock {
            AttemptState::OutcomeUnknown => cause(
                CauseKind::AttemptNotPresented,
                true,
                "The last attempt was interrupted, and its notifications may have been sent. Ask \
                 the person, then `recover` to the task that should come next, or `cancel-execution`.",
            ),
            _ => cause(CauseKind::AttemptNotPresented, false, "A call is executing the attempt. Wait for it."),
        }));
        if run.is_withdrawn {
            let way_out = match program {
                Ok(_) => "`recover` moves the run to a task of the current version.",
                Err(why) => why,
            };
            let message =
                format!("An administrator has withdrawn this run's workflow version. {way_out}");
            causes.push(cause(CauseKind::WorkflowUnavailable, true, &message));
        }
        if self.is_in_withdrawn_subgraph {
            let message = "An administrator has withdrawn the version of the subgraph that the run is in. \
                           `recover` to the node that calls it, which then runs its current version.";
            causes.push(cause(CauseKind::WorkflowUnavailable, true, message));
        }
        if program.is_ok() && !self.current_node_exists() {
            causes.push(cause(
                CauseKind::NodeMissing,
                true,
                "The current version lacks the run's node.",
            ));
        }
        if state.is_stuck_on_expression() {
            let message = "An expression fails on the run's variables. `recover` to an earlier task, \
                           with `variableValues` if need be.";
            causes.push(cause(CauseKind::MissingExpressionVariables, true, message));
        } else if let Some(failure) = &self.failure {
            let message = format!(
                "The next step fails as things stand. {failure} Mend the cause, or `recover`."
            );
            causes.push(cause(CauseKind::StepFails, true, &message));
        }
        if run.error_count > 0 {
            causes.push(cause(
                CauseKind::RecordedError,
                false,
                "`execution_context` lists earlier errors.",
            ));
        }
        causes
    }

    fn current_node_exists(&self) -> bool {
        match (&self.summary.node_id, &self.program) {
            (Some(node), Ok(program)) => {
                !self.summary.is_withdrawn || program.workflow.has_node(node)
            }
            _ => false,
        }
    }

    fn check_recoverable(&self) -> Result<Program> {
        let why = match &self.summary {
            RunSummaryRow { attempt: None, .. } => "The run has ended.",
            RunSummaryRow { lock_state: Some(AttemptState::Executing), .. } => {
                "A call is still executing its attempt."
            }
            run if run.is_locked() => "The run is locked. Unlock it first.",
            _ if !self.causes().iter().any(|cause| cause.blocks) => {
                "The run can go on as it is, from `current_step`."
            }
            _ => return self.program.clone().map_err(recovery_refused),
        };
        Err(recovery_refused(why))
    }
}

impl Engine {
    pub async fn diagnose(&self, access: RunAccess, _: Diagnose) -> Result<Diagnosis> {
        let examined = self.examine(access).await?;
        let (mut causes, run) = (examined.causes(), &examined.summary);
        causes.extend(self.unresolved_references(access, run).await?);
        let attempt = run.attempt.map(|_| AttemptSummary {
            operation: run.lock_operation.unwrap_or(Operation::Step),
            state: run.lock_state.unwrap_or(AttemptState::Presented),
        });
        Ok(Diagnosis {
            continuable: !causes.iter().any(|cause| cause.blocks),
            current_node_id: run.node_id.clone(),
            current_node_exists: examined.current_node_exists(),
            execution_revision: run.revision,
            attempt,
            causes,
        })
    }

    async fn unresolved_references(
        &self,
        access: RunAccess,
        run: &RunSummaryRow,
    ) -> Result<Option<Cause>> {
        let (Some(attempt), None) = (run.attempt, run.lock_state) else { return Ok(None) };
        let shown = self.receipt(access, attempt.sequence()).await?.presentation;
        Ok(has_gaps(&shown.to_string()).then(|| Cause {
            kind: CauseKind::UnresolvedReferences,
            blocks: false,
            message: "The step shows a variable, note or playbook that is missing.".into(),
        }))
    }

    /// Presents a task afresh. No other node runs, so it has no outside effect.
    pub async fn recover(&self, access: RunAccess, recover: Recover) -> Result<Box<Resumed>> {
        let Recover { node_id, values, audience } = recover;
        let mut tries = Tries::default();
        while tries.allow_another().await {
            let examined = self.examine(access).await?;
            let program = examined.check_recoverable()?;
            let Examined { summary, head, state, .. } = examined;

            let version = program.version_id.parse().map_err(Problem::internal)?;
            let input = match Some(version).filter(|version| *version != summary.version) {
                None => json!({"nodeId": node_id, "variableValues": values}),
                Some(version) => json!({
                    "fromVersionId": summary.version,
                    "versionId": version,
                    "nodeId": node_id,
                    "variableValues": values,
                }),
            };
            let mut write =
                head.superseded(access, EntryKind::Recover, state.node_id(), to_store(&input)?);
            write.pin_to(version);
            let gated_subgraphs =
                self.gated_subgraphs(access.for_owner(), &state, Some(&program)).await?;
            let recovery = Recovery {
                program,
                node_id: node_id.clone(),
                values: values.clone(),
                gated_subgraphs,
                repinned: self.withdrawn_pins(access.tenant(), &state).await?,
            };
            let open = move |at| Turn::recover(state.clone(), recovery.clone(), at);
            let call =
                Call { audience: audience.clone(), ..Call::new(access, head, write, open.clone()) };
            let outcome = self.pretend(access, open).await?;
            let alongside = Alongside {
                attempt_lock: Some(AttemptLockChange::Discard),
                ..Alongside::default()
            };
            if let Taken::Presented(presentation) =
                self.commit_turn(call, outcome, alongside).await?
            {
                let applied_variables = values.into_iter().map(|(name, _)| name).collect();
                return Ok(Box::new(Resumed {
                    presentation: *presentation,
                    node_id,
                    applied_variables,
                }));
            }
        }
        Err(contended())
    }

    async fn examine(&self, access: RunAccess) -> Result<Examined> {
        let Loaded { summary, head, state } = self.load(access).await?;
        let program = match summary.is_withdrawn {
            true => self.current_version(access, &summary).await?,
            false => Ok(state.program().clone()),
        };
        let is_in_withdrawn_subgraph =
            self.is_in_withdrawn_subgraph(access.tenant(), &state).await?;
        let failure = self.try_next_step(access, head, &state).await?;
        Ok(Examined { summary, head, state, program, is_in_withdrawn_subgraph, failure })
    }

    /// Plays a step that takes no data, and says why it fails.
    async fn try_next_step(
        &self,
        access: RunAccess,
        head: Head,
        state: &RunState,
    ) -> Result<Option<String>> {
        if head.attempt.is_none() || !state.takes_no_data() {
            return Ok(None);
        }
        match self.pretend(access, going_on(state.clone())).await.map(|outcome| outcome.next) {
            Ok(Next::Blocked(failure)) if state.is_blocked() => Ok(Some(failure.message)),
            Ok(_) => Ok(None),
            Err(Problem { code: Code::LimitExceeded | Code::GateInTheWay, message, .. }) => {
                Ok(message.lines().next().map(Into::into))
            }
            Err(problem) => Err(problem),
        }
    }

    async fn current_version(
        &self,
        access: RunAccess,
        run: &RunSummaryRow,
    ) -> Result<Result<Program, String>> {
        let mut tenant = self.store.tenant(access.tenant()).await?;
        let located = self
            .library
            .locate(&mut tenant, access.for_owner(), &Reference::Id(run.workflow))
            .await;
        drop(tenant);
        match located.and_then(|workflow| workflow.runnable()) {
            Ok(workflow) => Ok(Ok(self.library.program(access.tenant(), workflow.version).await?)),
            Err(problem)
                if matches!(problem.code, Code::WorkflowNotFound | Code::VersionWithdrawn) =>
            {
                Ok(Err(format!("{problem} Until then, the run can only be stopped.")))
            }
            Err(problem) => Err(problem),
        }
    }
}
