//! Arriving at a parallel node.

use std::sync::Arc;

use clew_json::{Json, js};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{Join, Lineage, join::RESULT_BYTES, lineage::Held};
use crate::{
    definition::{Callee, ERROR, FAILED, List, Mapping, Parallel, Workflow},
    limits::{MAX_BRANCH_DEPTH, MAX_BRANCHES, MAX_CONTEXT_BYTES, MAX_FAN_OUTS_IN_A_ROW},
    outside::Outside,
    run::{
        Awaited, FailureKind, Hold, Launch, Pins, RunState,
        machine::{Flow, Machine, Stop},
        state::Status,
        subgraph::assign,
    },
    scope::TASK,
    variables::Variables,
    versions::GatedSubgraphs,
};

/// How the failure of a node that cannot fan out begins.
pub(crate) const NO_BRANCH: &str = "No branch was started";

/// The branches that a run has come to wait for.
#[derive(Debug, Clone)]
pub struct FanOut {
    pub plan: BranchPlan,
    /// One for each branch, in order.
    pub items: Vec<BranchItem>,
    pub max_active: u32,
    pub tolerate: u32,
}

/// What a node's branches share. With its item, it is all that starting one takes, so that reads
/// nothing of the parent. Hosts store both, so a field is never renamed.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct BranchPlan {
    calls: Vec<BranchCall>,
    /// The variable that takes the item, unless the branches have names.
    variable: Option<String>,
    task: Option<String>,
    /// What events have brought of the task and the inputs.
    outside: Option<Outside>,
    lineage: Lineage,
    pub pins: Pins,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct BranchCall {
    pub name: Option<String>,
    pub graph_id: String,
    pub version_id: Arc<str>,
    pub pool: Option<String>,
    inputs: Json,
    /// Those of its variables whose values a gate of the parent's has passed.
    #[serde(default, skip_serializing_if = "Held::is_empty")]
    held: Held,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct BranchItem {
    /// Null for a named branch.
    pub value: Json,
    /// What events have brought of it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    texts: Vec<Vec<String>>,
}

impl BranchPlan {
    /// What the branch with this index runs.
    pub fn call(&self, branch: usize) -> Option<&BranchCall> {
        self.calls.get(if self.variable.is_some() { 0 } else { branch })
    }

    /// `workflow` is what the call runs, and `gated` are those of its subgraphs that have a gate.
    pub fn launch(
        &self,
        (call, item): (&BranchCall, &BranchItem),
        workflow: &Workflow,
        gated: &GatedSubgraphs,
    ) -> Launch {
        let inputs = call.inputs.node().fields().map(|(name, it)| (name.into(), it.to_value()));
        let mut parameters: Map<String, Value> = inputs.collect();
        parameters.extend(self.variable.clone().map(|name| (name, item.value.node().to_value())));
        let mut outside = self.outside.clone();
        outside.iter_mut().for_each(|it| it.texts.extend_from_slice(&item.texts));
        let mut lineage = self.lineage.clone();
        lineage.held = workflow.held_for_gates(&parameters, gated);
        lineage.held.extend(call.held.clone());
        Launch { task: self.task.clone(), parameters, outside, lineage: Some(lineage) }
    }
}

impl RunState {
    /// Whether the run waits on a parallel node.
    pub fn awaits_branches(&self) -> bool {
        self.open_parallel().is_some()
    }

    pub(in crate::run) fn open_parallel(&self) -> Option<&Parallel> {
        self.node().parallel().filter(|_| self.is_held())
    }
}

impl Machine {
    pub(in crate::run) fn fan_out(&mut self, parallel: &Parallel) -> Result<Flow, Stop> {
        match self.plan_branches(parallel) {
            Ok(None) => Ok(Flow::Stay),
            Ok(Some(fan_out)) if fan_out.items.is_empty() => self.go_on_unbranched(parallel, None),
            Ok(Some(fan_out)) => {
                self.forget_last_visit();
                let awaited = Awaited::Branches { total: fan_out.items.len() };
                self.fan_out = Some(Arc::new(fan_out));
                Ok(self.wait(Hold { awaited, expires_after: parallel.expires_after }))
            }
            // Trying the node again would change nothing, so the run does not pause on it.
            Err(Stop::Failed(error)) => {
                let why = format!("{NO_BRANCH}: {}", error.message);
                let failure = self.log(FailureKind::Handler, why);
                self.go_on_unbranched(parallel, Some(failure.message))
            }
            Err(stop) => Err(stop),
        }
    }

    fn go_on_unbranched(
        &mut self,
        parallel: &Parallel,
        error: Option<String>,
    ) -> Result<Flow, Stop> {
        let output = match error {
            None => self.state.node().main_output(),
            Some(_) if self.state.has_output(ERROR) => ERROR,
            Some(_) => FAILED,
        };
        self.forget_last_visit();
        self.write_result(Join::new(0, false, error).into_entry(parallel))?;
        self.state.status = Status::Waiting;
        self.follow(output)
    }

    fn forget_last_visit(&mut self) {
        let frame = self.state.frame_mut();
        let id = Arc::clone(&frame.node.id);
        frame.outdate(&id);
        frame.context.set(id, None);
    }

    /// `None` if the node has to be run again, now that a workflow is pinned.
    fn plan_branches(&mut self, parallel: &Parallel) -> Result<Option<FanOut>, Stop> {
        if self.state.lineage.depth >= MAX_BRANCH_DEPTH {
            return Err(Stop::failed(format!(
                "branches nest at most {MAX_BRANCH_DEPTH} deep. Look for workflows that fan out \
                 into each other."
            )));
        }
        if self.state.fan_outs_in_a_row >= MAX_FAN_OUTS_IN_A_ROW {
            return Err(Stop::failed(format!(
                "the run has fanned out {MAX_FAN_OUTS_IN_A_ROW} times with no task or wait in between. \
                 Give its loop an exit."
            )));
        }
        let mut calls = Vec::new();
        for callee in &parallel.callees {
            let id = callee.graph_id.as_str();
            let Some(version) = self.state.pins.subgraph(id).cloned() else {
                let missing =
                    |why| Stop::failed(format!("the workflow \"{id}\" cannot run: {why}"));
                return self.pin_late(id)?.map(|()| None).map_err(missing);
            };
            calls.push(self.call(parallel, callee, version)?);
        }
        let items = match &parallel.list {
            Some(list) => self.items(list)?,
            None => vec![BranchItem::default(); calls.len()],
        };
        if self.state.size() + items.len() * RESULT_BYTES > MAX_CONTEXT_BYTES {
            return Err(Stop::failed(
                "their results would take the run's variables past the limit of 10 MiB.",
            ));
        }

        let (state, frame) = (&self.state, self.state.frame());
        let task = frame.context.get(TASK).filter(|_| !frame.program.workflow.has_global(TASK));
        let shared = calls.iter().map(|call| call.inputs.node()).chain(task);
        let plan = BranchPlan {
            outside: state.outside.for_branch(shared),
            variable: parallel.list.as_ref().map(|list| list.variable.item.clone()),
            task: task.and_then(|task| task.as_str()).map(Into::into),
            lineage: state.lineage_of_branches(),
            pins: state.pins().clone(),
            calls,
        };
        let Parallel { max_active, tolerate, .. } = *parallel;
        Ok(Some(FanOut { plan, items, max_active, tolerate }))
    }

    fn call(
        &mut self,
        parallel: &Parallel,
        callee: &Callee,
        version_id: Arc<str>,
    ) -> Result<BranchCall, Stop> {
        let (frame, mut inputs) = (self.state.frame(), Variables::new(Arc::default()));
        for Mapping { from, to } in &callee.inputs {
            self.budget.operate(from.as_str().len())?;
            if let Ok(value) = from.resolve(&frame.scope(&self.environment).deciding()) {
                assign(&mut inputs, to, Some(value), &mut self.budget)?;
            }
        }
        let Callee { name, graph_id, pool, .. } = callee;
        let (name, graph_id, pool) = (name.clone(), graph_id.item.clone(), pool.clone());
        let mapped = callee.inputs.iter().map(|it| (it.from.root(), it.to.root()));
        let item = parallel.list.iter().map(|it| (it.items.root(), it.variable.as_str()));
        let passed = self.state.passed_values();
        let copies = mapped.chain(item).chain([(TASK, TASK)]);
        let held = copies
            .filter_map(|(from, to)| Some((to.into(), Arc::clone(passed.get(from)?))))
            .collect();
        Ok(BranchCall {
            name,
            graph_id,
            version_id,
            pool,
            inputs: Json::object(inputs.iter()),
            held,
        })
    }

    fn items(&mut self, List { items: path, .. }: &List) -> Result<Vec<BranchItem>, Stop> {
        let scope = self.state.frame().scope(&self.environment).deciding();
        let (found, path) = (path.resolve(&scope).ok(), path.as_str());
        let Some(items) = found.and_then(|it| it.as_array()) else {
            let kind = found.map_or("missing", js::kind);
            return Err(Stop::failed(format!("`{path}` must be an array, and is {kind}.")));
        };
        if items.len() > MAX_BRANCHES {
            return Err(Stop::failed(format!(
                "`{path}` has {} items, and the limit is {MAX_BRANCHES}. Give each branch several.",
                items.len()
            )));
        }
        self.budget.charge(items.len())?;
        self.budget.operate(found.map_or(0, js::size))?;
        let marks = &self.state.outside;
        let item = |value: clew_json::Node<'_>| BranchItem {
            value: value.into(),
            texts: marks.for_branch([value]).map(|it| it.texts).unwrap_or_default(),
        };
        Ok(items.iter().map(item).collect())
    }
}
