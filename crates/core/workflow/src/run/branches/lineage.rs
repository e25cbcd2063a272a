//! What a branch has from the run that started it.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Not,
    sync::Arc,
};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{
    definition::Workflow,
    flow::Flow,
    run::{RunState, paged::Paged, state::BoundNotes},
    schema::abridge,
    text::clip,
    versions::{GatedSubgraphs, is_gate},
};

pub(in crate::run) type Held = BTreeMap<Arc<str>, Arc<str>>;

/// Runs store it, so a field is never renamed. A run that is no branch has the default.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Lineage {
    /// How many parallel nodes it is within.
    pub(in crate::run) depth: u8,
    /// Whether a run above it relies on a gate's pass.
    #[serde(skip_serializing_if = "Not::not")]
    pub(in crate::run) is_behind_gate: bool,
    /// As those gates read them.
    #[serde(skip_serializing_if = "BoundNotes::is_empty")]
    pub(in crate::run) notes: BoundNotes,
    /// The variables that it was given and may not change, each with the gate for whose sake: one above it
    /// that has passed the value, or one of its own whose pass its parent will take for that value.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(in crate::run) held: Held,
    #[serde(skip_serializing_if = "Not::not")]
    redacts_answers: bool,
    /// Whether it was given a value that its own workflow would have supplied.
    #[serde(skip_serializing_if = "Not::not")]
    is_overridden: bool,
}

impl RunState {
    pub fn is_branch(&self) -> bool {
        self.lineage.depth > 0
    }

    /// Whether its parent has set a variable that no start could. Then its passes vouch for its
    /// parent's workflow, and not for its own.
    pub fn has_overridden_variables(&self) -> bool {
        self.lineage.is_overridden
    }

    /// Whether a run above it relies on a gate's pass, which then covers what this one does.
    pub fn is_behind_parents_gate(&self) -> bool {
        self.lineage.is_behind_gate
    }

    /// Whether any open workflow has `redactAnswers`, or that of a run above it does.
    pub fn redacts_answers(&self) -> bool {
        self.lineage.redacts_answers || self.programs().any(|it| it.workflow.redacts_answers())
    }

    pub(super) fn lineage_of_branches(&self) -> Lineage {
        Lineage {
            depth: self.lineage.depth.saturating_add(1),
            is_behind_gate: self.has_cleared_any(),
            notes: self.bound_notes(),
            held: Held::new(),
            redacts_answers: self.redacts_answers(),
            is_overridden: false,
        }
    }

    pub(in crate::run) fn descend_from(&mut self, lineage: Lineage, inputs: &Map<String, Value>) {
        let workflow = &self.root.program.workflow;
        let flow = Flow::of(workflow);
        let is_overridden = inputs.keys().any(|name| {
            !workflow.parameters().any(|(parameter, _)| parameter == name)
                && (workflow.baseline.contains_key(&**name) || flow.writers(name).next().is_some())
        });
        self.lineage = Paged::new(Lineage { is_overridden, ..lineage }, None);
    }
}

impl Workflow {
    /// Of the variables that a branch is `given`, those that its own gates may read. One that an end
    /// names in its `finalOutput` is the branch's to change, since its parent gets the new value.
    pub(super) fn held_for_gates(
        &self,
        given: &Map<String, Value>,
        gated: &GatedSubgraphs,
    ) -> Held {
        let (flow, mut held) = (Flow::of(self), Held::new());
        let ends = self.graph.nodes.iter().filter(|node| node.is_end());
        let handed_back: BTreeSet<_> = ends.flat_map(|end| flow.reads(end)).collect();
        for gate in self.graph.nodes.iter().filter(|node| is_gate(node, gated)) {
            for (name, _) in flow.sources(flow.reads(gate), |_| false) {
                if given.contains_key(name) && !handed_back.contains(&(name, None)) {
                    held.insert(name.into(), Arc::clone(&gate.id));
                }
            }
        }
        held
    }

    /// Like a subgraph, a branch takes any variable, and not only its parameters.
    pub(in crate::run) fn check_inputs(
        &self,
        inputs: &Map<String, Value>,
    ) -> Result<(), Vec<String>> {
        let errors =
            abridge(inputs.iter().flat_map(|(name, value)| match self.registry.get(name) {
                Some(global) => clew_json::js::of_tree(value, |value| global.errors(name, value)),
                None if self.has_node(name) => {
                    vec![format!("{}: is a node's result. Use another name.", clip(name, 64))]
                }
                None => Vec::new(),
            }));
        if errors.is_empty() { Ok(()) } else { Err(errors) }
    }
}
