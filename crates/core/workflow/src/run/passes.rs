//! What a run can show for the gates that it has passed.
//!
//! A pass is written down as it is given. The variables would not do: a workflow's own expressions
//! may change a value after its gate, and a subgraph's are gone once it ends.

use std::sync::Arc;

use clew_json::{Json, js};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Release, RunState, state::Frame};
use crate::{
    definition::{HoldKind, Node},
    flow::{Flow, Reads},
};

/// Of the values that one pass keeps. The longest are left out first.
const MAX_VALUE_BYTES: usize = 64 << 10;

/// One gate's pass. Runs store it, so a field is never renamed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Pass {
    /// The subgraph and parallel nodes that lead to the gate, the outermost first. The name of a
    /// branch follows its node.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub via: Vec<Arc<str>>,
    pub node_id: Arc<str>,
    /// The version that the gate was in.
    pub version_id: Arc<str>,
    pub kind: GateKind,
    /// The approvers' handles, or the endpoint or the issuer.
    pub by: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub subject_hash: Option<String>,
    /// An object of the variables that it read, each with only the fields that it read.
    pub values: Json,
    /// The variables that it read, and whose values are not kept.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub omitted: Vec<Arc<str>>,
    /// The branch that has passed it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub execution_id: Option<String>,
    /// For each list that it is within: the variable that had the item.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub items: Vec<Arc<str>>,
    /// Whether the branch of another item has not passed this gate.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_partial: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum GateKind {
    Approval,
    Check,
    Attestation,
}

impl Pass {
    /// As in `release/review`.
    pub fn path(&self) -> String {
        self.via.iter().chain([&self.node_id]).map(|id| &**id).collect::<Vec<_>>().join("/")
    }

    pub(super) fn size(&self) -> usize {
        self.values.footprint() + self.via.iter().map(|id| id.len()).sum::<usize>()
    }
}

impl RunState {
    /// The passes that the run relies on, in the order of their giving. `None` if the release 116eb4e
    /// stored one of them, and so it was not written down.
    pub fn passes(&self) -> Option<Vec<Pass>> {
        let (mut all, mut via) = (Vec::new(), Vec::new());
        for frame in self.frames() {
            all.extend(frame.passes(&via)?);
            via.push(Arc::clone(&frame.node.id));
        }
        Some(all)
    }

    /// In place of [`passes`](Self::passes): those of the root workflow, with no values unless they
    /// were written down. Nothing kept the others from changing after their gate.
    pub fn passes_by_entry(&self) -> Vec<Pass> {
        let root = &self.root;
        let passes_of = |gate: &Arc<str>| {
            let reading = root.reading(gate)?;
            reading.passes.clone().or_else(|| {
                let release = serde_json::from_value(root.context.get(gate)?.to_value()).ok()?;
                let pass = root.bare_pass(root.program.workflow.graph.find(gate)?, &release)?;
                Some(vec![Pass { omitted: reading.names.iter().cloned().collect(), ..pass }])
            })
        };
        root.cleared().filter_map(passes_of).flatten().collect()
    }
}

impl Frame {
    /// Writes down the pass that `release` gives to `gate`.
    pub(super) fn record_pass(&mut self, gate: &Node, release: &Release) {
        let reads = Flow::of(&self.program.workflow).reads(gate);
        let names = self.reading(&gate.id).into_iter().flat_map(|reading| &reading.names);
        let mut values: Vec<_> = names
            .filter_map(|name| Some((name, part_read(name, self.context.get(name)?, &reads))))
            .collect();
        values.sort_by_cached_key(|(_, value)| js::size(value.node()));
        let mut bytes = 0;
        let fitting = values.iter().take_while(|(name, value)| {
            bytes += name.len() + js::size(value.node());
            bytes <= MAX_VALUE_BYTES
        });
        let too_long = values.split_off(fitting.count());
        let omitted = too_long.into_iter().map(|(name, _)| Arc::clone(name)).collect();
        let values = Json::object(values);
        let pass = self.bare_pass(gate, release).map(|pass| Pass { values, omitted, ..pass });
        self.set_passes(&gate.id, pass.map(|pass| vec![pass]));
    }

    /// Keeps the passes of the child that the subgraph node `call` has run.
    pub(super) fn adopt_passes(&mut self, call: &Arc<str>, child: &Self) {
        self.set_passes(call, child.passes(std::slice::from_ref(call)));
    }

    /// For a fork, which may begin beyond a gate, but has not passed it.
    pub(super) fn disown_passes(&mut self) {
        self.passed.clone().iter().for_each(|gate| self.set_passes(gate, Some(Vec::new())));
    }

    fn passes(&self, via: &[Arc<str>]) -> Option<Vec<Pass>> {
        let within = |pass: &Pass| Pass { via: [via, &pass.via].concat(), ..pass.clone() };
        let mut all = Vec::new();
        for gate in self.cleared() {
            all.extend(self.reading(gate)?.passes.as_ref()?.iter().map(within));
        }
        Some(all)
    }

    fn cleared(&self) -> impl Iterator<Item = &Arc<str>> {
        self.passed.iter().filter(|gate| self.has_cleared(gate))
    }

    pub(super) fn set_passes(&mut self, gate: &str, passes: Option<Vec<Pass>>) {
        if let Some(reading) = self.readings.edit().iter_mut().find(|it| *it.gate == *gate) {
            reading.passes = passes;
        }
    }

    /// With no values. `None` for a node that is no gate.
    fn bare_pass(&self, gate: &Node, release: &Release) -> Option<Pass> {
        let kind = match gate.hold()?.kind {
            HoldKind::Approval { .. } => GateKind::Approval,
            HoldKind::Check(_) => GateKind::Check,
            HoldKind::Attestation { .. } => GateKind::Attestation,
            HoldKind::Time | HoldKind::Signal { .. } => return None,
        };
        let detail = |key| release.details.get(key).and_then(Value::as_str);
        Some(Pass {
            via: Vec::new(),
            node_id: Arc::clone(&gate.id),
            version_id: Arc::clone(&self.program.version_id),
            kind,
            by: detail("by").into_iter().flat_map(|by| by.split(", ")).map(Into::into).collect(),
            subject_hash: detail("subjectHash").map(Into::into),
            values: Json::empty_object(),
            omitted: Vec::new(),
            execution_id: None,
            items: Vec::new(),
            is_partial: false,
        })
    }
}

/// A gate that shows `work.summary` says nothing for `work.commit`, so that is left out.
fn part_read(name: &str, value: clew_json::Node<'_>, reads: &Reads<'_>) -> Json {
    let is_by_field = reads.iter().any(|(it, _)| *it == name) && !reads.contains(&(name, None));
    match is_by_field && value.as_object().is_some() {
        true => Json::object(value.fields().filter(|(key, _)| reads.contains(&(name, Some(key))))),
        false => value.into(),
    }
}
