//! Setting a global from outside a step, where the workflow's `runtimePolicy` allows it.

use std::sync::Arc;

use clew_json::{Node, js};
use serde_json::Value;

use super::{Abort, RunState};
use crate::{
    definition::{Global, Workflow},
    limits::{Limit, MAX_CONTEXT_BYTES},
    text::{clip, list},
    variables::Datum,
};

/// Why a global was not set. Each text names the way out.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum WriteRefusal {
    #[error("{0}")]
    NotAllowed(String),
    #[error("{0}")]
    Invalid(String),
}

/// A global of the root workflow's registry, as a run has it.
#[derive(Debug, Clone)]
pub struct DeclaredVariable<'a> {
    pub name: &'a str,
    /// Its registry entry.
    pub schema: &'a Value,
    pub value: Option<Node<'a>>,
    /// Whether the policy lets it be set at any node.
    pub is_ever_writable: bool,
    /// Why the policy does not let it be set where the run waits.
    pub denial: Option<WriteRefusal>,
}

impl RunState {
    pub fn declared_variables(&self) -> impl Iterator<Item = DeclaredVariable<'_>> {
        let workflow = &self.root.program.workflow;
        workflow.registry.iter().map(|(name, global)| DeclaredVariable {
            name,
            schema: &global.entry,
            value: self.root.context.get(name),
            is_ever_writable: workflow.external_writes.iter().any(|w| *w.global.item == **name),
            denial: self.writable(name).err(),
        })
    }

    fn writable(&self, name: &str) -> Result<&Global, WriteRefusal> {
        let (workflow, node) = (&self.root.program.workflow, &self.root.node.id);
        let writes = &workflow.external_writes;
        let policy = writes.iter().find(|write| write.global.item == name);
        let (Some(policy), Some(global)) = (policy, workflow.registry.get(name)) else {
            return Err(WriteRefusal::NotAllowed(format!(
                "The workflow does not let \"{}\" be set from outside a step. It allows: {}.",
                clip(name, 64),
                list(writes.iter().map(|write| write.global.item.as_str())),
            )));
        };
        let allowed = || policy.nodes.iter().map(|node| node.item.as_str());
        if !policy.nodes.is_empty() && !allowed().any(|allowed| allowed == &**node) {
            let message =
                format!("\"{name}\" may be set only while the run waits on: {}.", list(allowed()));
            return Err(WriteRefusal::NotAllowed(message));
        }
        if self.open_hold().is_some_and(|hold| hold.is_gate()) {
            let message = "No variable can be set while the run waits at a gate.";
            return Err(WriteRefusal::NotAllowed(message.into()));
        }
        if let Some(gate) = self.lineage.held.get(name) {
            let refusal = Abort::Given { gate: Arc::clone(gate), name: name.into() };
            return Err(WriteRefusal::NotAllowed(refusal.to_string()));
        }
        if self.is_given_to_branches(name) {
            let message = format!("The run's branches were given this value of \"{name}\".");
            return Err(WriteRefusal::NotAllowed(message));
        }
        if let Some(gate) = self.gates_that_read(name).find(|gate| self.root.has_cleared(gate)) {
            let message = format!("The gate \"{gate}\" was passed for this value of \"{name}\".");
            return Err(WriteRefusal::NotAllowed(message));
        }
        if self.is_copied_for_a_gate(name) {
            let message =
                format!("The open subgraph was given this value of \"{name}\" for its gate.");
            return Err(WriteRefusal::NotAllowed(message));
        }
        Ok(global)
    }

    fn gates_that_read(&self, name: &str) -> impl Iterator<Item = &Arc<str>> {
        self.root.readings.iter().filter(move |it| it.names.contains(name)).map(|it| &it.gate)
    }

    fn is_given_to_branches(&self, name: &str) -> bool {
        let open = self.open_parallel().filter(|_| !self.is_in_subgraph());
        let mut paths = open.into_iter().flat_map(|parallel| parallel.paths());
        paths.any(|path| path.index_names().chain([path.root()]).any(|it| it == name))
    }

    /// The gate would judge the subgraph's copy, and the run go on with another value.
    fn is_copied_for_a_gate(&self, name: &str) -> bool {
        let inputs = self.root.node.subgraph().into_iter().flat_map(|call| &call.inputs);
        let may_have_gate = |it: &Workflow| it.has_gates() || it.subgraph_ids().next().is_some();
        self.children.first().is_some_and(|child| may_have_gate(&child.program.workflow))
            && inputs
                .flat_map(|it| it.from.index_names().chain([it.from.root()]))
                .any(|it| it == name)
    }

    /// Sets a global of the root workflow. The value is data, and is never rendered.
    pub fn set_variable(&mut self, name: &str, value: Value) -> Result<(), WriteRefusal> {
        let datum = Datum::inert(value);
        let errors = self.writable(name)?.errors(name, datum.node());
        if !errors.is_empty() {
            return Err(WriteRefusal::Invalid(errors.join(" ")));
        }
        if self.size() + datum.size > MAX_CONTEXT_BYTES {
            return Err(WriteRefusal::Invalid(Limit::ContextBytes.to_string()));
        }
        if !self.root.context.get(name).is_some_and(|old| js::equal(old, datum.node())) {
            let gates: Vec<_> = self.gates_that_read(name).cloned().collect();
            gates.iter().for_each(|gate| self.root.outdate(gate));
        }
        self.root.context.set(name.into(), Some(datum));
        Ok(())
    }
}
