//! What a host has found out about an answer before the interpreter takes it, and the routes
//! that follow from that or from the answer's own outcome.

use std::sync::Arc;

use clew_json::{Json, Node, js};
use serde_json::value::RawValue;

use super::{
    Environment, FailureKind, Launch, Program, RunState,
    machine::{Flow, Machine, Stop},
};
use crate::definition::{Guidance, INVALID, OK, STANDARDS_VIOLATION, Workflow};

const OUTCOME: &str = "outcome";
const REASONS: &str = "reasons";
const INCOMPLETE: &str = "incomplete";

impl Machine {
    /// Checks that an outcome has its reasons. A text may print what is left over from an earlier
    /// visit, so this also writes over what that said.
    pub(super) fn qualify(&self, mut answer: Json) -> Result<Json, Vec<String>> {
        if let Some(objection) = &self.terms.objection {
            return Err(vec![objection.clone()]);
        }
        let (Some(guidance), Node::Object(_)) = (self.state.guidance(), answer.node()) else {
            return Ok(answer);
        };
        if !guidance.outcomes.is_empty() {
            let none = Json::array(Node::Null.items());
            if answer.get(REASONS).is_none() {
                answer = answer.with(REASONS, none.node());
            }
            let is_ok = answer.get(OUTCOME) == Some(Node::String(OK));
            if answer.get(REASONS) == Some(none.node()) && !is_ok {
                return Err(vec![format!("{REASONS}: must say why the outcome is not \"{OK}\".")]);
            }
        }
        let earlier = self.state.result(self.state.node_id());
        if self.terms.is_incomplete || earlier.is_some_and(|entry| entry.get(INCOMPLETE).is_some())
        {
            answer = answer.with(INCOMPLETE, Node::Bool(self.terms.is_incomplete));
        }
        Ok(answer)
    }

    /// The output that a valid answer's outcome picks, unless that is `ok`.
    pub(super) fn output_of(&self, answer: Node<'_>) -> Option<String> {
        let outcome = answer.get(OUTCOME)?.as_str()?;
        self.state.guidance()?.outcomes().find(|known| *known == outcome).map(str::to_owned)
    }

    /// Keeps the answer as the version to revise. It sets no global, and no case routes it.
    pub(super) fn send_back(&mut self, answer: Json) -> Result<Flow, Stop> {
        self.write_result(answer)?;
        match self.state.has_output(STANDARDS_VIOLATION) {
            true => self.follow(STANDARDS_VIOLATION),
            false => Ok(Flow::Enter(Arc::clone(self.state.node()))),
        }
    }

    pub(super) fn give_up(&mut self, errors: Vec<String>) -> Result<Flow, Stop> {
        self.gave_up = true;
        self.log(FailureKind::Handler, errors.join("\n"));
        if self.state.result(self.state.node_id()).and_then(Node::as_object).is_some() {
            self.write_over(Json::empty_object())?;
        }
        self.follow(INVALID)
    }
}

impl RunState {
    /// A run that stands on one task without having come there, to show what it would be given.
    /// `None` if that node presents no task.
    pub fn for_preview(program: Program, launch: Launch, node_id: &str) -> Option<Self> {
        let node = program.workflow.graph.find(node_id).filter(|node| node.directive().is_some());
        let node = Arc::clone(node?);
        let mut state = Self::unstarted(program, launch);
        state.root.node = node;
        Some(state)
    }

    /// What the host keeps with the run. The interpreter stores it, and never reads it.
    pub fn annex(&self) -> Option<&RawValue> {
        self.annex.as_deref()
    }

    pub fn set_annex(&mut self, annex: Option<Arc<RawValue>>) {
        self.annex = annex;
    }

    /// The workflow of the current node, which in a subgraph is not the run's own.
    pub fn current_workflow(&self) -> &Workflow {
        &self.frame().program.workflow
    }

    /// The version that has the current node.
    pub fn current_version(&self) -> &str {
        &self.frame().program.version_id
    }

    /// The current task's directive and criteria, without anything that a run puts into them.
    pub fn literal_task(&self) -> Option<(String, String)> {
        let directive = self.node().directive()?;
        Some((directive.text.literal_text(), directive.completion_condition.literal_text()))
    }

    pub fn guidance(&self) -> Option<&Guidance> {
        self.node().guidance()
    }

    /// Whether the run waits for the answer to a task, and not on a node that failed.
    pub fn is_on_task(&self) -> bool {
        use super::state::Status::{Gated, Waiting};
        self.node().directive().is_some() && matches!(self.status, Waiting | Gated)
    }

    pub fn has_output(&self, output: &str) -> bool {
        self.node().connections.contains_key(output)
    }

    /// A node's result or a global, as the current node sees it.
    pub fn result(&self, name: &str) -> Option<Node<'_>> {
        self.frame().context.get(name)
    }

    /// The item in hand of the list that the current node's block works through, and its index.
    pub fn plan_item(&self, environment: &Environment) -> Option<(usize, Json)> {
        let blocks = &self.current_workflow().outline.as_ref()?.blocks;
        let list = blocks.iter().find(|block| self.node().is_in(block))?.list.as_ref()?;
        let scope = self.frame().scope(environment);
        let position = list.current.as_ref()?.resolve(&scope).ok()?;
        let index = js::as_index(position)?.checked_sub(list.index_base)?;
        Some((index, list.items.as_ref()?.resolve(&scope).ok()?.as_array()?.get(index)?.into()))
    }
}
