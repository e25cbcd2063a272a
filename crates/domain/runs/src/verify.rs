//! Whether a run has passed a given gate of a given workflow, for a job that acts on that.
//!
//! The run may be the work of somebody who wants the job to act. So the names in the question are
//! never looked up in the run: they mean what they do in the workflow as it is published now, whose
//! gates no token can weaken. The run's pass is then held against that.

use std::{collections::BTreeSet, sync::Arc};

use clew_library::{GateInUse, Reference};
use clew_privacy::Screen;
use clew_protocol::{
    Code, DisplayStatus, PassedGate, Problem, Result, RunAccess, Verification, Verify, excerpt,
};
use clew_runtime::offload;
use clew_workflow::{Pass, RunState};
use serde_json::{Map, Value};

use crate::{Engine, load::Loaded, result::describe};

const SHOWN_CHARS: usize = 200;

/// The gate, or why it does not stand.
type Finding = Result<PassedGate, String>;

impl Engine {
    pub async fn verify(&self, access: RunAccess, question: Verify) -> Result<Verification> {
        Ok(match self.find_pass(access, question).await? {
            Ok(gate) => Verification { verified: true, reason: None, gate: Some(gate) },
            Err(reason) => Verification { verified: false, reason: Some(reason), gate: None },
        })
    }

    async fn find_pass(&self, access: RunAccess, question: Verify) -> Result<Finding> {
        let Loaded { summary: run, state, .. } = self.load(access).await?;
        let (tenant, name) = (access.tenant(), excerpt(&question.workflow_id, SHOWN_CHARS));
        let meant =
            self.library.first_named(tenant, &Reference::parse(&question.workflow_id)?).await?;
        let Some(workflow) = meant.filter(|meant| meant.id == run.workflow) else {
            return Ok(Err(format!(
                "The run is of the workflow {}, and '{name}' does not name that one. A slug alone \
                 means the oldest workflow that has it.",
                run.workflow
            )));
        };
        match run.status {
            DisplayStatus::Completed => {}
            DisplayStatus::Failed => return Ok(Err("The run has failed.".into())),
            DisplayStatus::Stopped => return Ok(Err("The run was stopped.".into())),
            _ => return Ok(Err("The run has not ended yet.".into())),
        }
        let gates = self.library.gates_in_use(tenant, &workflow).await?;
        let gate = match gate_named(&gates, &question.gate) {
            Ok(gate) => gate,
            Err(why) => return Ok(Err(why)),
        };
        if state.is_branch() && !self.is_as_if_started(access, &state).await? {
            return Ok(Err(
                "The run is a branch, and its parent has chosen variables or subgraphs that no start \
                 could. Verify the parent."
                    .into(),
            ));
        }
        let (path, mut passes) = (&gate.path, self.passes(access, &state).await?);
        passes.retain(|it| *it.node_id == gate.node_id && it.path() == *path);
        let versions: BTreeSet<_> = passes.iter().map(|pass| &pass.version_id).collect();
        for version in versions {
            let version = version.parse().map_err(Problem::internal)?;
            if run.is_withdrawn || self.store.tenant(tenant).await?.is_withdrawn(version).await? {
                let message = "An administrator has withdrawn a version that the run followed.";
                return Ok(Err(message.into()));
            }
            let then = self.library.program(tenant, version).await?;
            if then.workflow_id != gate.program.workflow_id {
                return Ok(Err(format!(
                    "The run passed '{path}' in another subgraph than today's."
                )));
            }
            if !gate.program.workflow.accepts_pass_from(&then.workflow, &gate.node_id) {
                return Ok(Err(format!(
                    "The gate '{path}' asks for more, or for something else, than when the run passed it."
                )));
            }
        }
        let (screen, path) = (self.screen_for(access, &state).await?, path.clone());
        offload(move || judge(&path, &passes, screen.as_ref(), &question.variables)).await
    }

    /// Whether a branch has run its workflow as a start of that would have.
    async fn is_as_if_started(&self, access: RunAccess, state: &RunState) -> Result<bool> {
        for (graph_id, version) in state.pins().subgraphs() {
            let version = version.parse().map_err(Problem::internal)?;
            let pinned = self.library.program(access.tenant(), version).await?;
            match self.current_program(access.for_owner(), state.program(), graph_id).await {
                Ok(meant) if meant.workflow_id == pinned.workflow_id => {}
                Err(problem @ Problem { code: Code::Unavailable, .. }) => return Err(problem),
                _ => return Ok(false),
            }
        }
        Ok(!state.has_overridden_variables())
    }
}

/// A gate within a list has a pass for each branch that got through. If the question names the item, the
/// pass of that one decides. Else each item must have one, for the values that are wanted.
fn judge(
    path: &str,
    passes: &[Pass],
    screen: Option<&Screen>,
    wanted: &Map<String, Value>,
) -> Finding {
    let none = || format!("The run has no pass of the gate '{path}' that still stands.");
    let is_named = |item: &Arc<str>| wanted.keys().any(|it| it.split('.').next() == Some(item));
    let mut findings = passes.iter().map(|pass| compare(describe(pass, screen), wanted));
    let first = findings.next().ok_or_else(none)?;
    match passes.iter().find_map(|pass| pass.items.iter().find(|it| !is_named(it))) {
        None if first.is_ok() => first,
        None => findings.find(Result::is_ok).unwrap_or(first),
        Some(item) if passes.iter().any(|pass| pass.is_partial) => Err(format!(
            "Only some of the branches have passed the gate '{path}'. To ask about one, name its `{item}`."
        )),
        Some(_) => findings.find(Result::is_err).unwrap_or(first),
    }
}

/// A gate that somebody adds can make a name ambiguous, and can never take it over.
fn gate_named<'a>(gates: &'a [GateInUse], name: &str) -> Result<&'a GateInUse, String> {
    let is_path = gates.iter().any(|gate| gate.path == name);
    let is_meant = |gate: &&GateInUse| name == if is_path { &gate.path } else { &gate.node_id };
    let list = |gates: Vec<&GateInUse>| {
        let paths: Vec<_> = gates.into_iter().map(|gate| &*gate.path).collect();
        excerpt(&paths.join(", "), SHOWN_CHARS).into_owned()
    };
    let (meant, name) = (Vec::from_iter(gates.iter().filter(is_meant)), excerpt(name, SHOWN_CHARS));
    match meant[..] {
        [only] => Ok(only),
        [] if gates.is_empty() => Err("The workflow has no gate.".into()),
        [] => Err(format!(
            "The workflow has no gate '{name}'. It has: {}.",
            list(gates.iter().collect())
        )),
        _ => Err(format!("Several gates are called '{name}'. Name one of: {}.", list(meant))),
    }
}

fn compare(gate: PassedGate, wanted: &Map<String, Value>) -> Finding {
    for (name, wanted) in wanted {
        let shown = excerpt(name, SHOWN_CHARS);
        let mut parts = name.split('.');
        let root = parts.next().unwrap_or_default();
        let by_path = || {
            parts.try_fold(gate.values.get(root)?, |value, part| match value {
                Value::Array(items) => items.get(part.parse::<usize>().ok()?),
                value => value.get(part),
            })
        };
        match gate.values.get(name).or_else(by_path) {
            Some(read) if is_same(read, wanted) => {}
            Some(read) => {
                let [read, wanted] = [read, wanted].map(Value::to_string);
                let [read, wanted] = [&read, &wanted].map(|it| excerpt(it, SHOWN_CHARS));
                return Err(format!("The gate was passed for `{shown}` {read}, not {wanted}."));
            }
            None if gate.omitted.iter().any(|omitted| omitted == root) => {
                return Err(format!("What the gate read as `{shown}` is not kept, or is private."));
            }
            None => {
                return Err(format!("The gate did not read `{shown}`, so it says nothing for it."));
            }
        }
    }
    Ok(gate)
}

/// A command line has only text, so a value that is no text also equals its JSON.
fn is_same(read: &Value, wanted: &Value) -> bool {
    let as_json = || serde_json::from_str::<Value>(wanted.as_str()?).ok();
    read == wanted || (!read.is_string() && as_json().as_ref() == Some(read))
}
