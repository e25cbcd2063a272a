//! Recorded runs: replaying one against a workflow, and recording one from its answers.

mod branches;
mod mismatch;
mod sandbox;

use std::{ops::Not, sync::Arc};

use clew_json::{Json, js, keeping_null};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

pub use mismatch::{Difference, Mismatch};
pub use sandbox::Sandbox;

use crate::{
    definition::Workflow,
    run::{
        Ending, Facts, Failure, Launch, NO_BRANCH, Next, Outcome, Release, RunState, Task, Verdict,
    },
};

/// What an agent was shown and what it answered, step by step. What a trace leaves out is not
/// compared.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Trace {
    /// The workflow's slug, for the reader.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub workflow: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub task: Option<String>,
    /// The start parameters.
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    pub variables: Map<String, Value>,
    /// Whether the run is complete after the last step.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub finished: Option<bool>,
    /// Whether it has then ended as failed. Without this, `finished` means that it has not.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub failed: bool,
    /// For a branch: whether it was stopped after the last step.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub stopped: bool,
    /// For a branch: why it could not start.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// For a branch: the id that it is to have, since its parent's steps may print that.
    #[serde(rename = "executionId", skip_serializing_if = "Option::is_none")]
    pub execution_id: Option<String>,
    /// The runs and workflows that there are at the start.
    #[serde(default, skip_serializing_if = "Facts::is_empty")]
    pub facts: Facts,
    pub steps: Vec<TraceStep>,
    /// Fields that mean nothing here. Recording keeps them.
    #[serde(flatten)]
    pub unknown: Map<String, Value>,
}

impl Trace {
    /// Stands for the run's id, both in what was shown and in what was answered.
    pub const EXECUTION_ID: &str = "<executionId>";
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TraceStep {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub directive: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub completion_condition: Option<String>,
    /// Null when no schema was shown.
    #[serde(default, deserialize_with = "keeping_null", skip_serializing_if = "Option::is_none")]
    pub input_schema: Option<Value>,
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub input: Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub teleport_to: Option<String>,
    /// How an approval, evidence or a wait ended. `input` is then the rest of its entry.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub result: Option<Ending>,
    /// At a parallel node: each branch's own trace, in the order of the items or of the names.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub branches: Vec<Trace>,
    /// The runs and workflows that are new or have changed when the answer is sent.
    #[serde(default, skip_serializing_if = "Facts::is_empty")]
    pub facts: Facts,
    /// Whether the answer is expected to be refused.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub refused: bool,
    #[serde(flatten)]
    pub unknown: Map<String, Value>,
}

/// Replays a trace in an empty [`Sandbox`], and returns the number of its steps.
pub fn replay(workflow: Arc<Workflow>, trace: &Trace) -> Result<usize, Mismatch> {
    Sandbox::new(workflow).replay(trace)
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Mode {
    Compare,
    Record,
}

impl Sandbox {
    /// Runs a trace's answers, compares all that it says was shown, and returns its length.
    pub fn replay(mut self, trace: &Trace) -> Result<usize, Mismatch> {
        self.play(trace, launch(trace), Mode::Compare).map(|_| trace.steps.len())
    }

    /// Runs a trace's answers, and returns the trace with what was shown filled in.
    pub fn record(mut self, trace: &Trace) -> Result<Trace, Mismatch> {
        self.play(trace, launch(trace), Mode::Record).map(|(_, recorded)| recorded)
    }

    /// The run's last state, and the trace with what was shown.
    fn play(
        &mut self,
        trace: &Trace,
        launch: Launch,
        mode: Mode,
    ) -> Result<(RunState, Trace), Mismatch> {
        self.learn(&trace.facts);
        let at_start = |difference| Mismatch { step: 0, node_id: None, difference };
        let mut outcome =
            self.start(launch).map_err(|abort| at_start(Difference::Aborted(abort)))?;
        check_verdict(&outcome, false).map_err(at_start)?;
        let mut steps = Vec::new();
        for (index, step) in trace.steps.iter().enumerate() {
            let node_id = outcome.state.node_id().to_owned();
            let mismatch = |difference| Mismatch::new(index + 1, &node_id, difference);
            let Next::Task(task) = &outcome.next else {
                return Err(mismatch(Difference::EndedEarly));
            };
            if mode == Mode::Compare {
                compare(step, task, &outcome).map_err(mismatch)?;
            }
            let mut shown = TraceStep {
                node: Some(node_id.clone()),
                directive: Some(mask(&task.directive)),
                completion_condition: Some(mask(&task.completion_condition)),
                input_schema: Some(shown_schema(task).clone()),
                ..step.clone()
            };
            outcome = self.send(&mut shown, outcome, mode).map_err(mismatch)?;
            steps.push(shown);
        }
        if let Some(difference) = other_ending(trace, &outcome).filter(|_| mode == Mode::Compare) {
            return Err(Mismatch::new(steps.len(), outcome.state.node_id(), difference));
        }
        let (finished, failed) = (Some(outcome.state.is_complete()), outcome.state.has_failed());
        Ok((outcome.state, Trace { finished, failed, steps, ..trace.clone() }))
    }

    /// Sends one step, to a state that has been through storage as it would on a server.
    fn send(
        &mut self,
        step: &mut TraceStep,
        last: Outcome,
        mode: Mode,
    ) -> Result<Outcome, Difference> {
        let state =
            self.store(last.state).map_err(|error| Difference::Unstorable(error.to_string()))?;
        self.learn(&step.facts);
        let outcome = match (&step.teleport_to, last.fan_out, step.result) {
            (Some(target), ..) => self.teleport(state, target),
            (None, Some(fan_out), _) => {
                let (join, branches) = self.run_branches((&state, &fan_out), step, mode)?;
                step.branches = branches;
                self.join(state, join)
            }
            (None, None, _) if !step.branches.is_empty() => {
                return Err(Difference::Branches { given: step.branches.len(), needed: 0 });
            }
            (None, None, Some(result)) => {
                self.release(state, &Release::new(result, unmask(&step.input)))
            }
            (None, None, None) => self.answer(state, unmask(&step.input)),
        };
        let outcome = outcome.map_err(Difference::Aborted)?;
        check_verdict(&outcome, step.refused)?;
        Ok(outcome)
    }
}

fn launch(trace: &Trace) -> Launch {
    Launch { task: trace.task.clone(), parameters: trace.variables.clone(), ..Launch::default() }
}

fn other_ending(trace: &Trace, last: &Outcome) -> Option<Difference> {
    Some(match (trace.finished, &last.next) {
        (Some(true), Next::Task(_)) => Difference::Unfinished,
        (Some(false), Next::Completed) => Difference::Finished,
        _ if trace.failed && !last.state.has_failed() => Difference::NotFailed,
        (Some(true), _) if last.state.has_failed() && !trace.failed => Difference::Failed,
        _ => return None,
    })
}

fn check_verdict(outcome: &Outcome, expects_refusal: bool) -> Result<(), Difference> {
    // A parallel node goes on without its workflow, and the trace would differ only later.
    let is_unsupplied = |it: &&Failure| {
        it.message.starts_with(NO_BRANCH) && it.message.ends_with(sandbox::NOT_SUPPLIED)
    };
    if let Some(failure) = outcome.failures.iter().find(is_unsupplied) {
        return Err(Difference::Blocked(failure.clone()));
    }
    match (&outcome.verdict, &outcome.next) {
        (_, Next::Blocked(failure)) => Err(Difference::Blocked(failure.clone())),
        (Verdict::Refused(refusal), _) if !expects_refusal => {
            Err(Difference::Refused(refusal.errors.clone()))
        }
        (Verdict::Accepted, _) if expects_refusal => Err(Difference::Accepted),
        _ => Ok(()),
    }
}

fn compare(step: &TraceStep, task: &Task, outcome: &Outcome) -> Result<(), Difference> {
    let texts = [
        ("node", &step.node, outcome.state.node_id()),
        ("directive", &step.directive, &task.directive),
        ("completionCondition", &step.completion_condition, &task.completion_condition),
    ];
    for (field, recorded, actual) in texts {
        let actual = mask(actual);
        if let Some(recorded) = recorded.as_ref().filter(|recorded| **recorded != actual) {
            return Err(Difference::Shown { field, recorded: recorded.clone(), actual });
        }
    }
    // For compatibility with traces of Moira, which shows no schema that lacks both keywords.
    let schema = outcome.state.node().schema();
    let may_be_hidden =
        schema.is_some_and(|s| s.written.get("type").is_none() && s.global_inputs.is_empty());
    match (&step.input_schema, shown_schema(task)) {
        (Some(Value::Null), _) if may_be_hidden => Ok(()),
        (Some(recorded), actual) if !js::equals_tree(Json::from(recorded).node(), actual) => {
            Err(Difference::Shown {
                field: "inputSchema",
                recorded: format!("{recorded:#}"),
                actual: format!("{actual:#}"),
            })
        }
        _ => Ok(()),
    }
}

fn shown_schema(task: &Task) -> &Value {
    task.input_schema.as_ref().map_or(&Value::Null, |schema| &schema.value)
}

fn mask(text: &str) -> String {
    text.replace(Sandbox::EXECUTION_ID, Trace::EXECUTION_ID)
}

fn unmask(input: &Value) -> Value {
    match input {
        Value::String(text) => text.replace(Trace::EXECUTION_ID, Sandbox::EXECUTION_ID).into(),
        Value::Array(items) => items.iter().map(unmask).collect(),
        Value::Object(fields) => fields.iter().map(|(key, value)| (key, unmask(value))).collect(),
        other => other.clone(),
    }
}
