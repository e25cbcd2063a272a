//! The three ways into a turn: a launch, an answer and a teleport.

use std::sync::Arc;

use clew_json::{Json, Node, js};

use super::{
    Abort, GatedSubgraphs, Launch, Refusal, Renames, Verdict,
    jump::Jump,
    machine::{Flow, Machine, Stop},
    state::Status,
};
use crate::{
    definition::{Action, Directive, ERROR, INVALID, Registry},
    limits::{Limit, MAX_JSON_DEPTH},
    schema::{abridge, check_empty_answer},
    text::clip,
    variables::{Bindings, Datum},
    versions::{Versions, is_gate},
};

/// The answer field that also becomes the run's note.
const EXECUTION_NOTE: &str = "execution_note";
const MAX_EXECUTION_NOTE_CHARS: usize = 500;

impl Machine {
    pub(super) fn launch(&mut self, mut launch: Launch) -> Result<Flow, Stop> {
        self.state.note_outside(launch.outside.take());
        let workflow = Arc::clone(&self.state.program().workflow);
        if !workflow.graph.entry.is_start() {
            return Err(Stop::Abort(Abort::NoStart));
        }
        let checked = match launch.lineage.take() {
            Some(lineage) => {
                self.state.descend_from(lineage, &launch.parameters);
                workflow.check_inputs(&launch.parameters)
            }
            None => workflow.check_parameters(&launch.parameters),
        };
        checked.map_err(|errors| Stop::Abort(Abort::InvalidParameters(errors)))?;
        for (name, value) in launch.into_variables(&workflow) {
            self.set(name.into(), Datum::inert(value))?;
        }
        self.leave_start()
    }

    /// Moves a new frame off its start node, whose work the workflow's baseline has done.
    pub(super) fn leave_start(&mut self) -> Result<Flow, Stop> {
        self.enter(Arc::clone(self.state.node()))?;
        self.follow_main_output()
    }

    pub(super) fn teleport(&mut self, target: &str, gated: &GatedSubgraphs) -> Result<Flow, Stop> {
        if self.state.is_on_lock() {
            return Err(Stop::Abort(Abort::Locked));
        }
        if self.state.open_hold().is_some_and(|hold| !hold.is_bypassable)
            || (self.state.awaits_branches() && is_gate(self.state.node(), gated))
        {
            return Err(Stop::Abort(Abort::Held));
        }
        let workflow = &self.state.program().workflow;
        let Some(node) = workflow.graph.find(target).filter(|node| node.hint().is_some()).cloned()
        else {
            let available = workflow.teleports().map(|(id, _)| id.to_owned()).collect();
            let target = clip(target, 120).into_owned();
            return Err(Stop::Abort(Abort::UnknownTeleport { target, available }));
        };
        self.state.leave_subgraphs(gated, &self.environment);
        let (state, nodes) = (&self.state, &Renames::new());
        let workflow = &state.program().workflow;
        let versions = Versions::new(workflow, workflow, nodes);
        let objections =
            Jump { state, versions, target: &node, changed: &[], given: &[], repins: false, gated }
                .objections();
        if !objections.is_empty() {
            return Err(Stop::Abort(Abort::RoundAGate(objections)));
        }
        self.state.root.forget_spent_passes();
        Ok(Flow::Enter(node))
    }

    pub(super) fn answer(&mut self, input: Json) -> Result<Flow, Stop> {
        if self.state.is_on_lock() {
            return Ok(self.stay_locked("pin: has not been accepted.".to_owned()));
        }
        let node = Arc::clone(self.state.node());
        match self.state.status {
            Status::Held => return Err(Stop::Abort(Abort::Held)),
            Status::Ready => {
                self.state.status = Status::Waiting;
                return Ok(Flow::Enter(node));
            }
            _ => {}
        }
        if matches!(node.action, Action::Materialize(_)) && self.state.status != Status::Blocked {
            return self.confirm_files(input.node());
        }
        let Some(directive) = node.directive().filter(|_| self.state.status != Status::Blocked)
        else {
            return Ok(Flow::Enter(node));
        };
        if js::nests_deeper_than(input.node(), MAX_JSON_DEPTH) {
            return Err(Limit::JsonDepth.into());
        }
        let workflow = Arc::clone(&self.state.frame().program.workflow);
        let schema =
            directive.schema.as_ref().map(|schema| schema.enforced(&workflow.registry)).transpose();
        let schema = schema.map_err(|invalid| {
            Stop::failed(format!("The node's inputSchema is invalid: {invalid}."))
        })?;
        let checked = match schema {
            Some(schema) => schema.check(input, &self.state.frame().scope(&self.environment)),
            None => check_empty_answer(input.node()),
        };
        let errors = match checked.and_then(|answer| self.qualify(answer)) {
            Err(errors) => errors,
            Ok(answer) if !self.terms.violations.is_empty() => return self.send_back(answer),
            Ok(answer) => {
                // An expression that fails with no route for it refuses the answer after all.
                let can_refuse = !directive.routing.expressions.is_empty()
                    && !node.connections.contains_key(ERROR);
                let before = can_refuse.then(|| self.state.frame().context.clone());
                match (self.accept(directive, &workflow.registry, answer), before) {
                    (Err(Stop::Failed(error)), Some(before)) => {
                        self.state.frame_mut().context = before;
                        self.execution_note = None;
                        abridge([format!(
                            "input: cannot be used. {} Send other values.",
                            error.message
                        )])
                    }
                    (flow, _) => return flow,
                }
            }
        };
        if self.terms.is_last_try && self.state.has_output(INVALID) {
            return self.give_up(errors);
        }
        let expected = schema.map(|schema| schema.expected()).unwrap_or_default();
        self.verdict = Verdict::Refused(Refusal { errors, expected });
        Ok(Flow::Stay)
    }

    /// Stores a valid answer, and routes it.
    fn accept(
        &mut self,
        directive: &Directive,
        registry: &Registry,
        answer: Json,
    ) -> Result<Flow, Stop> {
        let note = answer.get(EXECUTION_NOTE).and_then(Node::as_str);
        self.execution_note =
            note.filter(|note| note.chars().count() <= MAX_EXECUTION_NOTE_CHARS).map(str::to_owned);

        let routing = &directive.routing;
        let outcome = self.output_of(answer.node());
        if !registry.is_declared() {
            self.leave_over_globals(answer.node())?;
        }
        self.write_result(answer.clone())?;
        self.set_all(globals(directive, registry, &answer))?;

        let assigned = self.evaluate(&routing.expressions, Some(answer.node()))?;
        let choice = self.choose(&routing.cases, &assigned, Some(answer.node()))?;
        self.set_all(assigned)?;
        match outcome.as_deref().or(choice.case.map(|(_, case)| case.output.as_str())) {
            Some(output) => self.follow(output),
            None => self.follow_main_output(),
        }
    }

    /// With no registry each field is a global too, and is left over there as well.
    fn leave_over_globals(&mut self, answer: Node<'_>) -> Result<(), Limit> {
        let frame = self.state.frame();
        let earlier = frame.context.get(&frame.node.id).unwrap_or_default();
        let omitted = earlier.fields().filter(|&(name, value)| {
            answer.get(name).is_none()
                && !frame.program.workflow.has_global(name)
                && frame.context.get(name).is_some_and(|global| js::equal(global, value))
        });
        let left_over = |(name, value): (&str, Node<'_>)| {
            (name.into(), Datum::left_over(value.into(), Vec::new()))
        };
        self.set_all(omitted.map(left_over).collect())
    }
}

/// The fields of an answer that replace globals.
fn globals(directive: &Directive, registry: &Registry, answer: &Json) -> Bindings {
    let listed = directive.schema.iter().flat_map(|schema| &schema.global_inputs);
    let is_global =
        |name: &str| !registry.is_declared() || listed.clone().any(|input| *input.item == *name);
    let globals = answer.node().fields().filter(|(name, _)| is_global(name));
    globals.filter_map(|(name, _)| Some((name.into(), Datum::inert(answer.field(name)?)))).collect()
}
