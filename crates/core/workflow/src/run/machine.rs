//! The state of a turn, and what all node types share: writing, moving on and failing.

use std::sync::Arc;

use clew_json::{Json, js};
use serde_json::{Map, Value};

use super::{
    Abort, Bundle, Environment, Failure, FailureKind, FanOut, Hold, Next, Note, Notification,
    Outcome, Pins, Request, RunState, Terms, Verdict,
    lookups::{Lookups, Pending},
    pinned::named_by,
    state::Status,
};
use crate::{
    definition::{Action, ERROR, Node},
    limits::{Budget, Limit, MAX_JSON_DEPTH},
    template::Renderer,
    text::clip,
    variables::{Bindings, Datum},
};

/// A node's entry wraps a value that it records, in up to this many levels.
const ENTRY_DEPTH: usize = 2;
/// A loop can fail at every pass, so a turn reports only its last failures.
const MAX_FAILURES: usize = 100;
const MAX_FAILURE_CHARS: usize = 600;
/// What a task records of an expression that failed, beside its answer.
const FAILURE_FIELDS: [&str; 4] =
    ["expressionError", "expressionFailed", "failedIndex", "failedExpression"];

#[derive(Debug)]
pub(super) struct Machine {
    pub(super) state: RunState,
    pub(super) environment: Environment,
    pub(super) budget: Budget,
    pub(super) lookups: Lookups,
    pub(super) terms: Terms,
    pub(super) gave_up: bool,
    pub(super) verdict: Verdict,
    pub(super) notifications: Vec<Notification>,
    pub(super) saved_notes: Vec<Note>,
    pub(super) execution_note: Option<String>,
    pub(super) bundle: Option<Bundle>,
    pub(super) hold: Option<Hold>,
    pub(super) fan_out: Option<Arc<FanOut>>,
    /// For a branch's start: those of its parent, of which it takes what it needs.
    pub(super) inherited_pins: Option<Arc<Pins>>,
    /// What is still to be pinned, and what the host is being asked for to that end.
    pub(super) unpinned: Vec<Request>,
    pub(super) pinning: Option<Request>,
    /// The bonds whose change has outdated a result that the run relied on.
    pub(super) broken: Vec<Bond>,
    /// Whether the run is to pause before the next node that it comes to.
    pub(super) rests: bool,
    /// The names that the turn has written, if it began with an answer.
    pub(super) answered: Option<Vec<Arc<str>>>,
    failures: Vec<Failure>,
    path: Vec<Arc<str>>,
}

/// Where a turn goes from here.
pub(super) enum Flow {
    /// Run the current node.
    Stay,
    Enter(Arc<Node>),
    Pause(Next),
}

/// Why a node did not get to its end.
pub(super) enum Stop {
    Pending,
    Failed(NodeError),
    Abort(Abort),
}

pub(super) struct NodeError {
    pub(super) message: String,
    /// What the node writes, besides the message, if it takes its `error` connection.
    pub(super) details: Map<String, Value>,
}

impl Stop {
    pub(super) fn failed(message: impl Into<String>) -> Self {
        Self::Failed(NodeError { message: message.into(), details: Map::new() })
    }
}

impl From<Pending> for Stop {
    fn from(_: Pending) -> Self {
        Self::Pending
    }
}

impl From<Limit> for Stop {
    fn from(limit: Limit) -> Self {
        Self::Abort(limit.into())
    }
}

impl Machine {
    pub(super) fn new(mut state: RunState, environment: Environment) -> Self {
        let unpinned = match std::mem::replace(&mut state.is_pinned, true) {
            true => Vec::new(),
            false => state.programs().flat_map(|it| named_by(&it.workflow)).collect(),
        };
        Self {
            unpinned,
            pinning: None,
            broken: Vec::new(),
            rests: false,
            answered: None,
            state,
            environment,
            budget: Budget::default(),
            lookups: Lookups::default(),
            terms: Terms::default(),
            gave_up: false,
            verdict: Verdict::Accepted,
            notifications: Vec::new(),
            saved_notes: Vec::new(),
            execution_note: None,
            bundle: None,
            hold: None,
            fan_out: None,
            inherited_pins: None,
            failures: Vec::new(),
            path: Vec::new(),
        }
    }

    pub(super) fn finish(mut self: Box<Self>, next: Next) -> Outcome {
        match next {
            Next::Task(_) => {}
            Next::Blocked(_) => self.state.status = Status::Blocked,
            Next::Completed => self.state.status = Status::Completed,
        }
        self.state.fan_outs_in_a_row = match (&self.fan_out, self.state.status) {
            (Some(_), _) => self.state.fan_outs_in_a_row + 1,
            (None, Status::Ready) => self.state.fan_outs_in_a_row,
            (None, _) => 0,
        };
        Outcome {
            notes_seen: self.lookups.into_notes_seen(),
            state: self.state,
            verdict: self.verdict,
            next,
            gave_up: self.gave_up,
            failures: self.failures,
            notifications: self.notifications,
            saved_notes: self.saved_notes,
            execution_note: self.execution_note,
            bundle: self.bundle,
            hold: self.hold,
            fan_out: self.fan_out,
            path: self.path,
        }
    }

    pub(super) fn enter(&mut self, node: Arc<Node>) -> Result<(), Limit> {
        if node.directive().is_none() {
            self.budget.pass_automatic_node()?;
        }
        self.path.push(Arc::clone(&node.id));
        self.state.frame_mut().node = node;
        Ok(())
    }

    /// Leaves the current node by one of its connections.
    pub(super) fn follow(&self, output: &str) -> Result<Flow, Stop> {
        let frame = self.state.frame();
        let target =
            frame.node.connections.get(output).and_then(|c| frame.program.workflow.graph.target(c));
        let target = target
            .ok_or_else(|| Stop::failed(format!("The output \"{output}\" leads to no node.")))?;
        Ok(Flow::Enter(Arc::clone(target)))
    }

    pub(super) fn follow_main_output(&self) -> Result<Flow, Stop> {
        self.follow(self.state.node().main_output())
    }

    /// Renders against the current frame, leaving references as they are.
    pub(super) fn renderer(&mut self) -> Renderer<'_, '_> {
        Renderer::new(self.state.frame().scope(&self.environment), &mut self.budget)
    }

    pub(super) fn set(&mut self, name: Arc<str>, datum: Arc<Datum>) -> Result<(), Limit> {
        self.budget.operate(datum.size)?;
        if js::nests_deeper_than(datum.node(), MAX_JSON_DEPTH + ENTRY_DEPTH) {
            return Err(Limit::JsonDepth);
        }
        if let Some(names) = &mut self.answered {
            names.push(Arc::clone(&name));
        }
        self.state.frame_mut().context.set(name, Some(datum));
        Ok(())
    }

    pub(super) fn set_all(&mut self, globals: Bindings) -> Result<(), Limit> {
        globals.into_iter().try_for_each(|(name, datum)| self.set(name, datum))
    }

    /// Makes a result the current node's entry. In the older format, a task's earlier fields are
    /// left over. Globals are written after it, so that a global with the node's own name wins.
    pub(super) fn write_result(&mut self, result: impl Into<Json>) -> Result<(), Limit> {
        let frame = self.state.frame();
        match frame.node.directive().is_some() && !frame.program.workflow.is_current() {
            true => self.write_over(result),
            false => self.set(Arc::clone(&frame.node.id), Datum::inert(result)),
        }
    }

    /// Writes a result over the current node's entry, whose other fields are then left over.
    pub(super) fn write_over(&mut self, result: impl Into<Json>) -> Result<(), Limit> {
        let frame = self.state.frame();
        let earlier = frame.context.get(&frame.node.id);
        let mended = earlier.filter(|it| it.get("expressionFailed").is_some()).map(|entry| {
            Json::object(entry.fields().filter(|(key, _)| !FAILURE_FIELDS.contains(key)))
        });
        let entry = Datum::merged(mended.as_ref().map(Json::node).or(earlier), result.into());
        self.set(Arc::clone(&frame.node.id), entry)
    }

    /// A task and a notification fail after they have written this visit's result.
    fn write_failure(&mut self, failure: Map<String, Value>) -> Result<(), Limit> {
        let (frame, mut failure) = (self.state.frame(), Json::from(Value::Object(failure)));
        if matches!(frame.node.action, Action::Directive(_) | Action::Notification(_))
            && let Some(result) = frame.context.datum(&frame.node.id).and_then(|it| it.latest())
        {
            failure = Json::object(result.node().fields().chain(failure.node().fields()));
        }
        match frame.program.workflow.is_current() {
            true => self.write_result(failure),
            false => self.write_over(failure),
        }
    }

    pub(super) fn log(&mut self, kind: FailureKind, message: String) -> Failure {
        let message = clip(&message, MAX_FAILURE_CHARS).into_owned();
        let failure = Failure { node_id: self.state.node_id().to_owned(), kind, message };
        if self.failures.len() == MAX_FAILURES {
            self.failures.remove(0);
        }
        self.failures.push(failure.clone());
        failure
    }

    /// Takes the failed node's `error` connection or, lacking one, that of the nearest subgraph
    /// node that called it. With neither, the run pauses on the node.
    pub(super) fn fail(&mut self, error: NodeError) -> Result<Flow, Limit> {
        let failure = self.log(FailureKind::Handler, error.message);
        let routes = self.state.frames().enumerate().filter_map(|(depth, frame)| {
            let field = error_field(&frame.node.action)?;
            let target = frame.program.workflow.graph.target(frame.node.connections.get(ERROR)?)?;
            Some((depth, field, Arc::clone(target)))
        });
        let Some((depth, field, target)) = routes.last() else {
            return Ok(Flow::Pause(Next::Blocked(failure)));
        };
        let mut result =
            if depth == self.state.children.len() { error.details } else { Map::new() };
        result.insert(field.to_owned(), failure.message.into());
        self.state.children.truncate(depth);
        self.write_failure(result)?;
        Ok(Flow::Enter(target))
    }
}

/// The field in which a node that can take `error` records why it did.
fn error_field(action: &Action) -> Option<&'static str> {
    match action {
        Action::Directive(directive) if directive.hint.is_some() => None,
        Action::Directive(_) | Action::Condition { .. } | Action::Expression(_) => {
            Some("expressionError")
        }
        Action::Subgraph(_) => Some("subgraphError"),
        Action::ReadNote(_) => Some("readNoteError"),
        Action::WriteNote(_) => Some("writeNoteError"),
        Action::UpsertNote(_) => Some("upsertNoteError"),
        Action::Notification(_) => Some("errorMessage"),
        Action::Materialize(_) | Action::Parallel(_) => Some("error"),
        Action::Start { .. }
        | Action::End { .. }
        | Action::Lock { .. }
        | Action::Hold(_)
        | Action::ReadFacts { .. } => None,
    }
}

/// A variable of the frame at `depth`, to which a gate of that frame or of a caller is bound.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Bond {
    /// `None` if a branch was given the variable, and [holds](super::Lineage) it.
    pub(crate) gate_depth: Option<usize>,
    pub(crate) gate: Arc<str>,
    pub(crate) depth: usize,
    pub(crate) name: Arc<str>,
}
