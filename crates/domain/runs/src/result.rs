//! What came of a run. It is derived from the last state, so the step that ends a run pays nothing.

use clew_privacy::Screen;
use clew_protocol::{
    Basis, Code, DisplayStatus, Ended, GetResult, PassedGate, Problem, Result, RunAccess,
    RunResult, SoFar,
};
use clew_runtime::offload;
use clew_workflow::{GateKind, Pass, RunState};
use serde_json::{Map, Value};

use crate::{Engine, load::Loaded};

impl Engine {
    pub async fn result(&self, access: RunAccess, _: GetResult) -> Result<SoFar> {
        let run = self.summary(access).await?;
        if run.status.is_live() {
            return Ok(SoFar::Live { status: run.status, row_version: run.row_version });
        }
        let Loaded { summary: run, state, .. } = self.load(access).await?;
        let passes = self.passes(access, &state).await?;
        let screen = self.screen_for(access, &state).await?;
        let version =
            self.store.tenant(access.tenant()).await?.versions(&[run.version]).await?.pop();
        offload(move || {
            let status = match run.status {
                DisplayStatus::Completed => Ended::Completed,
                DisplayStatus::Failed => Ended::Failed,
                _ => Ended::Stopped,
            };
            let screen = screen.as_ref();
            let output = match (state.output().map(|it| it.node().to_value()), screen) {
                (Some(Value::Object(variables)), Some(screen)) => screen.variables(variables),
                (output, _) => output.unwrap_or_default(),
            };
            let stop_reason = run.stop_reason.map(String::from);
            SoFar::Ended(Box::new(RunResult {
                execution_id: run.id,
                status,
                end_node_id: state.is_complete().then(|| state.node_id().into()),
                output,
                stop_reason: stop_reason
                    .map(|it| screen.map(|screen| screen.text(&it)).unwrap_or(it)),
                workflow_id: run.workflow,
                // A built-in has only this one.
                revision: version.and_then(|version| version.revision).unwrap_or(1),
                gates: passes.iter().map(|pass| describe(pass, screen)).collect(),
            }))
        })
        .await
    }

    /// The release 116eb4e did not write passes down, so its runs are played again to find them.
    pub(crate) async fn passes(&self, access: RunAccess, state: &RunState) -> Result<Vec<Pass>> {
        if let Some(passes) = state.passes() {
            return Ok(passes);
        }
        let replayed = match Box::pin(self.replayed(access, state.pins())).await {
            Ok(replayed) => replayed.passes(),
            Err(problem @ Problem { code: Code::Unavailable | Code::Internal, .. }) => {
                return Err(problem);
            }
            Err(_) => None,
        };
        Ok(replayed.unwrap_or_else(|| state.passes_by_entry()))
    }

    pub(crate) async fn may_have_shown_notes(&self, access: RunAccess) -> Result<bool> {
        let screen = self.privacy.screen(access.tenant(), (access.run, i64::MAX), Value::Null);
        Ok(screen.await?.may_have_shown_notes())
    }

    /// `None` for the run's owner, from whom nothing is hidden.
    pub(crate) async fn screen_for(
        &self,
        access: RunAccess,
        state: &RunState,
    ) -> Result<Option<Screen>> {
        if access.is_own() {
            return Ok(None);
        }
        let state = state.clone();
        let variables = offload(move || state.variables().into()).await?;
        self.privacy.screen(access.tenant(), (access.run, i64::MAX), variables).await.map(Some)
    }
}

pub(crate) fn describe(pass: &Pass, screen: Option<&Screen>) -> PassedGate {
    let fields = pass.values.node().fields();
    let exact: Map<_, _> = fields.map(|(name, value)| (name.into(), value.to_value())).collect();
    let mut gate = PassedGate {
        node_id: pass.node_id.to_string(),
        path: pass.path(),
        execution_id: pass.execution_id.as_deref().and_then(|id| id.parse().ok()),
        basis: match pass.kind {
            GateKind::Approval => Basis::Approved,
            GateKind::Check => Basis::Checked,
            GateKind::Attestation => Basis::Attested,
        },
        by: pass.by.clone(),
        subject_hash: pass.subject_hash.clone(),
        values: exact,
        omitted: pass.omitted.iter().map(ToString::to_string).collect(),
    };
    let Some(screen) = screen else { return gate };
    // A value is given exactly or not at all, since programs compare it.
    let shown = screen.variables(gate.values.clone());
    gate.values.retain(|name, value| {
        let is_shown = shown.get(name) == Some(&*value);
        gate.omitted.extend((!is_shown).then(|| name.clone()));
        is_shown
    });
    // It would confirm a guess at what is hidden.
    if !gate.omitted.is_empty() || screen.stand_in(&gate.node_id).is_some() {
        gate.subject_hash = None;
    }
    gate
}
