//! What the ends of a node's branches come to.

use std::{
    collections::{BTreeSet, HashMap},
    mem,
    sync::Arc,
};

use clew_json::{Json, Node, js};
use serde::{Deserialize, Serialize};

use crate::{
    definition::{Callee, EXPIRED, FAILED, Parallel},
    limits::{MAX_CONTEXT_BYTES, MAX_JOINED_OUTPUT_BYTES, MAX_JSON_DEPTH},
    run::{
        Abort, Ending, Pass, RunState,
        state::{BoundNotes, Frame, Status},
    },
    scope::TASK,
    variables::Datum,
};

/// About what one branch adds to the node's result, besides its output.
pub(super) const RESULT_BYTES: usize = 160;
/// Of the values that all the branches' passes keep.
const MAX_PASS_BYTES: usize = 1 << 20;
/// What outputs leave free of a run's room, for those values and for later answers.
const SPARE_BYTES: usize = 2 * MAX_PASS_BYTES;
const OUT_OF_TIME: &str = "The time was up before all branches had ended.";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum BranchStatus {
    Completed,
    Failed,
    Stopped,
}

#[derive(Debug, Clone)]
pub struct BranchEnd {
    /// `None` if it never started.
    pub execution_id: Option<String>,
    pub status: BranchStatus,
    /// `None` if it is longer than the join [has room for](Join::room).
    pub output: Option<Json>,
    /// Why it could not start.
    pub error: Option<String>,
    pub clearance: Option<Clearance>,
}

/// How a branch has fared at its gates. Hosts store it, so a field is never renamed.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Clearance {
    was_refused: bool,
    /// Empty unless it was let through.
    passes: Vec<Pass>,
    /// The variables, and the notes, that those gates read.
    names: BTreeSet<Arc<str>>,
    notes: BoundNotes,
}

/// The ends of a node's branches, [added](Self::add) in their order. It keeps a bounded part of them.
#[derive(Debug, Clone)]
pub struct Join {
    results: Vec<Json>,
    succeeded: usize,
    is_expired: bool,
    /// Why the node failed, whatever became of its branches.
    error: Option<String>,
    room: usize,
    pass_bytes: usize,
    /// By branch.
    clearances: Vec<(usize, Clearance)>,
    notes: BoundNotes,
}

impl Join {
    pub(super) fn new(room: usize, is_expired: bool, error: Option<String>) -> Self {
        let (results, clearances, notes) = Default::default();
        Self { results, succeeded: 0, is_expired, error, room, pass_bytes: 0, clearances, notes }
    }

    /// How many more bytes of output it takes.
    pub fn room(&self) -> usize {
        self.room
    }

    pub fn add(&mut self, end: BranchEnd) {
        let BranchEnd { execution_id, status, output, error, clearance } = end;
        // The node's result wraps it in three levels, and a variable may have two more than an answer.
        let output = output.filter(|it| !js::nests_deeper_than(it.node(), MAX_JSON_DEPTH - 1));
        let size =
            |output: &Json| if output.node().is_null() { 0 } else { js::size(output.node()) };
        let output = output.filter(|output| size(output) <= self.room);
        self.room -= output.as_ref().map_or(0, size);
        if let Some(clearance) = clearance {
            self.keep(clearance, execution_id.as_deref());
        }
        self.succeeded += usize::from(status == BranchStatus::Completed);
        let status = match status {
            BranchStatus::Completed => "completed",
            BranchStatus::Failed => "failed",
            BranchStatus::Stopped => "stopped",
        };
        let fields = [
            Some(("executionId", execution_id.as_deref().map_or(Node::Null, Node::String))),
            Some(("status", Node::String(status))),
            Some(("output", output.as_ref().map_or(Node::Null, Json::node))),
            output.is_none().then_some(("omitted", Node::Bool(true))),
            error.as_deref().map(|error| ("error", Node::String(error))),
        ];
        self.results.push(Json::object(fields.into_iter().flatten()));
    }

    fn keep(&mut self, mut clearance: Clearance, run: Option<&str>) {
        for (key, note) in mem::take(&mut clearance.notes) {
            self.notes.entry(key).or_insert(note);
        }
        for pass in &mut clearance.passes {
            pass.execution_id = pass.execution_id.take().or(run.map(Into::into));
            self.pass_bytes += pass.values.footprint();
            if self.pass_bytes > MAX_PASS_BYTES {
                let values = mem::replace(&mut pass.values, Json::empty_object());
                pass.omitted.extend(values.node().fields().map(|(name, _)| name.into()));
            }
        }
        self.clearances.push((self.results.len(), clearance));
    }

    fn failed(&self) -> usize {
        self.results.len() - self.succeeded
    }

    pub(super) fn into_entry(self, parallel: &Parallel) -> Json {
        let names = parallel.callees.iter().filter_map(|callee| callee.name.as_deref());
        let results = match parallel.list {
            Some(_) => Json::array(&self.results),
            None => Json::object(names.zip(&self.results)),
        };
        let error = self.error.as_deref().or(self.is_expired.then_some(OUT_OF_TIME));
        let fields = [
            ("results", results.node()),
            ("succeeded", self.succeeded.into()),
            ("failed", self.failed().into()),
        ];
        Json::object(fields.into_iter().chain(error.map(|it| ("error", Node::String(it)))))
    }
}

impl RunState {
    /// For a branch that has come to an end node. `None` if it met no gate.
    pub fn clearance(&self) -> Option<Clearance> {
        let root = &self.root;
        if self.has_failed() || !root.is_let_through() {
            let was_refused = self.frames().any(|frame| frame.was_refused);
            return was_refused.then(|| Clearance { was_refused, ..Clearance::default() });
        }
        let passed = || root.readings.iter().filter(|it| root.passed.contains(&it.gate));
        Some(Clearance {
            was_refused: false,
            passes: self.passes().unwrap_or_default(),
            names: passed().flat_map(|it| it.names.iter().cloned()).collect(),
            notes: passed().flat_map(|it| it.notes.clone()).collect(),
        })
    }

    /// An empty join for `total` branches, with the room that this run has for their outputs.
    pub fn begin_join(&self, total: usize, is_expired: bool, error: Option<String>) -> Join {
        let used = self.size() + total * RESULT_BYTES + SPARE_BYTES;
        Join::new(
            MAX_CONTEXT_BYTES.saturating_sub(used).min(MAX_JOINED_OUTPUT_BYTES),
            is_expired,
            error,
        )
    }

    /// Ends the wait for the branches, and leaves the run before its next node, as a
    /// [release](Self::release) does. The node has passed, failed or expired.
    pub fn join(&mut self, mut join: Join) -> Result<Ending, Abort> {
        let node = Arc::clone(self.node());
        let parallel = node.parallel().filter(|_| self.is_held()).ok_or(Abort::NotAwaited)?;
        let is_success =
            !join.is_expired && join.error.is_none() && join.failed() <= parallel.tolerate as usize;
        let (ending, output) = match (is_success, join.is_expired) {
            (true, _) => (Ending::Passed, node.main_output()),
            (_, true) if node.connections.contains_key(EXPIRED) => (Ending::Expired, EXPIRED),
            (_, true) => (Ending::Expired, FAILED),
            _ => (Ending::Failed, FAILED),
        };
        let frame = self.frame_mut();
        let next =
            node.connections.get(output).and_then(|it| frame.program.workflow.graph.target(it));
        let next = Arc::clone(next.ok_or(Abort::NotAwaited)?);
        if !join.clearances.is_empty() {
            frame.was_refused = !is_success || !frame.take_passes(parallel, &mut join);
        }
        frame.context.set(Arc::clone(&node.id), Some(Datum::inert(join.into_entry(parallel))));
        frame.node = next;
        self.status = Status::Ready;
        Ok(ending)
    }

    /// This run, back before the parallel node at which it was when it had the state `earlier`.
    #[must_use]
    pub fn rewound(&self, earlier: Self) -> Self {
        let Self { root, children, .. } = earlier;
        Self { root, children, status: Status::Ready, ..self.clone() }
    }
}

impl Frame {
    /// Passes the current node if any branch was let through, and says whether one was. That is bound
    /// to what the node gave to those branches' gates.
    fn take_passes(&mut self, parallel: &Parallel, join: &mut Join) -> bool {
        let node = Arc::clone(&self.node);
        let (mut names, mut passes) = (BTreeSet::<Arc<str>>::new(), Vec::new());
        let mut branches_past = HashMap::<_, usize>::new();
        for (branch, clearance) in mem::take(&mut join.clearances) {
            let Some(callee) = parallel.callee(branch) else { continue };
            let is_read = |name: &str| clearance.names.contains(name);
            let inputs = callee.inputs.iter().filter(|it| is_read(it.to.root()));
            let list = parallel.list.iter().filter(|list| is_read(&list.variable));
            let given = inputs.map(|it| it.from.root()).chain(list.map(|it| it.items.root()));
            names.extend(given.chain(is_read(TASK).then_some(TASK)).map(Into::into));
            let gates: BTreeSet<_> = clearance.passes.iter().map(Pass::path).collect();
            gates.into_iter().for_each(|gate| *branches_past.entry(gate).or_default() += 1);
            passes.extend(clearance.passes.into_iter().map(|pass| (callee, pass)));
        }
        let adopt = |(callee, mut pass): (&Callee, Pass)| {
            if let Some(list) = &parallel.list {
                pass.items.push(list.variable.as_str().into());
                pass.is_partial |= branches_past.get(&pass.path()) != Some(&join.results.len());
            }
            let name = callee.name.as_deref().map(Into::into);
            pass.via.splice(..0, [Arc::clone(&node.id)].into_iter().chain(name));
            pass
        };
        let passes: Vec<_> = passes.into_iter().map(adopt).collect();
        if passes.is_empty() {
            return false;
        }
        self.bind(&node, names, mem::take(&mut join.notes));
        self.pass(&node.id);
        self.set_passes(&node.id, Some(passes));
        true
    }
}
