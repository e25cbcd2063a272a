//! What each node type does when a run reaches it.

use clew_json::Json;
use serde_json::{Map, Value, json};

use super::{
    Next, Task, Verdict,
    machine::{Flow, Machine, NodeError, Stop},
    state::Status,
};
use crate::{
    condition::Evaluator,
    definition::{Action, Case, Directive, Node, Routing},
    expression::{EvalError, Expression},
    fault::Located,
    flow::texts,
    limits::{Budget, Limit},
    scope::Scope,
    template::Renderer,
    text::clip,
    variables::{Bindings, Datum, to_object},
};

/// Clients refuse much more than this.
const LONG_TEXT_BYTES: usize = 48_000;

/// The first case that holds, with its index, and the values that were read to find it.
pub(super) struct Choice<'a> {
    pub(super) case: Option<(usize, &'a Case)>,
    values_read: Json,
}

impl Machine {
    pub(super) fn run(&mut self, node: &Node) -> Result<Flow, Stop> {
        match &node.action {
            Action::Directive(directive) => return self.present(directive),
            Action::Condition { routing, is_binary } => return self.branch(routing, *is_binary),
            Action::Subgraph(subgraph) => return self.enter_subgraph(subgraph),
            Action::Parallel(parallel) => return self.fan_out(parallel),
            Action::End { .. } => return self.end(),
            Action::Lock { reason } => return self.lock(reason),
            Action::Hold(hold) => return self.hold(hold),
            Action::Notification(notification) => return self.notify(notification),
            Action::Materialize(files) => return self.materialize(files),
            Action::Start { .. } => self.restart(node)?,
            Action::Expression(expressions) => {
                let assigned = self.evaluate(expressions, None)?;
                self.write_assignments(assigned)?;
            }
            Action::ReadFacts { subject, name } => self.read_facts(*subject, name)?,
            Action::ReadNote(read) => self.read_notes(read)?,
            Action::WriteNote(write) => self.write_notes(write)?,
            Action::UpsertNote(upsert) => self.upsert_note(upsert)?,
        }
        self.follow_main_output()
    }

    /// Whether a node's texts are past a limit even without what this turn has written, so that no
    /// other answer would do better.
    pub(super) fn is_too_large_anyway(&self, node: &Node) -> bool {
        let Some(names) = &self.answered else { return false };
        let nothing = Datum::inert(Value::Null);
        let hidden: Bindings = names.iter().map(|name| (name.clone(), nothing.clone())).collect();
        let scope =
            Scope { assigned: Some(&hidden), ..self.state.frame().scope(&self.environment) };
        let (mut budget, (main, other)) = (Budget::default(), texts(node));
        let mut renderer = Renderer::new(scope, &mut budget);
        main.into_iter().chain(other).any(|text| renderer.render(text).is_err())
    }

    /// A connection back to the start applies the initial data again, but not over a parameter.
    fn restart(&mut self, node: &Node) -> Result<(), Limit> {
        let registry = &self.state.frame().program.workflow.registry;
        let initial = node
            .initial_data()
            .filter(|(name, _)| !registry.get(name).is_some_and(|g| g.is_parameter));
        self.write_assignments(
            initial.map(|(name, datum)| (name.clone(), datum.item.clone())).collect(),
        )
    }

    fn write_assignments(&mut self, assigned: Bindings) -> Result<(), Limit> {
        self.write_result(to_object(&assigned))?;
        self.set_all(assigned)
    }

    fn present(&mut self, directive: &Directive) -> Result<Flow, Stop> {
        let (text, completion_condition) = self.texts_of(directive)?;
        let (scope, outside) = (self.state.frame().scope(&self.environment), &self.state.outside);
        let task = Task {
            directive: if outside.is_empty() { text } else { text + &outside.advice() },
            completion_condition,
            input_schema: directive
                .schema
                .as_ref()
                .map(|schema| schema.shown(scope.registry).clone()),
        };
        if self.lookups.is_pending() {
            return Err(Stop::Pending);
        }
        // A gate is decided on arrival, and a refused answer is no new arrival.
        if self.verdict == Verdict::Accepted {
            let is_gated = match directive.gate.as_ref().map(|gate| &gate.when) {
                Some(Some(when)) => Evaluator::new(scope, &mut self.budget).holds(when)?,
                unconditional => unconditional.is_some(),
            };
            self.state.status = if is_gated { Status::Gated } else { Status::Waiting };
        }
        Ok(Flow::Pause(Next::Task(task)))
    }

    /// A task's two texts. If the results of branches make them long, only the first are printed.
    fn texts_of(&mut self, directive: &Directive) -> Result<(String, String), Limit> {
        let rendered_before = self.budget.rendered_bytes();
        let whole = self.render_texts(directive, None);
        let length = match &whole {
            Ok((text, condition)) => text.len() + condition.len(),
            Err(Limit::RenderedBytes) => usize::MAX,
            Err(_) => 0,
        };
        let abridged = || self.state.frame().abridged_results(&self.environment.execution_id);
        let Some((shorter, advice)) = (length > LONG_TEXT_BYTES).then(abridged).flatten() else {
            return whole;
        };
        self.budget.rewind_rendered_bytes(rendered_before);
        let (text, condition) = self.render_texts(directive, Some(&shorter))?;
        if text.len() + condition.len() < length { Ok((text + &advice, condition)) } else { whole }
    }

    fn render_texts(
        &mut self,
        directive: &Directive,
        assigned: Option<&Bindings>,
    ) -> Result<(String, String), Limit> {
        let scope = Scope { assigned, ..self.state.frame().scope(&self.environment) };
        let renderer = Renderer::new(scope, &mut self.budget).with_sources(&mut self.lookups);
        let mut renderer = renderer.marking(&self.state.outside);
        Ok((renderer.render(&directive.text)?, renderer.render(&directive.completion_condition)?))
    }

    fn branch(&mut self, routing: &Routing, is_binary: bool) -> Result<Flow, Stop> {
        let assigned = self.evaluate(&routing.expressions, None)?;
        let Choice { case, values_read } = self.choose(&routing.cases, &assigned, None)?;
        let output = case.map(|(_, case)| case.output.as_str());
        let mut result = Map::new();
        if is_binary {
            result.insert("conditionResult".into(), case.is_some().into());
        }
        result.insert("output".into(), output.unwrap_or("default").into());
        result.insert("matchedCase".into(), case.map_or(json!(-1), |(index, _)| index.into()));
        let result = Json::from(Value::Object(result));
        self.write_result(result.with("evaluatedValues", values_read.node()))?;
        self.set_all(assigned)?;
        output.map_or_else(|| self.follow_main_output(), |output| self.follow(output))
    }

    /// Runs expressions in order, and returns their assignments without storing any.
    pub(super) fn evaluate(
        &mut self,
        expressions: &[Located<Expression>],
        answer: Option<clew_json::Node<'_>>,
    ) -> Result<Bindings, Stop> {
        let scope = Scope { answer, ..self.state.frame().scope(&self.environment) };
        let mut assigned = Bindings::new();
        for (index, expression) in expressions.iter().enumerate() {
            expression.evaluate(scope, &mut assigned, &mut self.budget).map_err(
                |error| match error {
                    EvalError::Limit(limit) => limit.into(),
                    error => expression_failure(index, expression, &error),
                },
            )?;
        }
        Ok(assigned)
    }

    pub(super) fn choose<'a>(
        &mut self,
        cases: &'a [Case],
        assigned: &Bindings,
        answer: Option<clew_json::Node<'_>>,
    ) -> Result<Choice<'a>, Limit> {
        let scope = Scope {
            answer,
            assigned: Some(assigned),
            ..self.state.frame().scope(&self.environment)
        };
        let mut evaluator = Evaluator::new(scope, &mut self.budget);
        let mut chosen = None;
        for (index, case) in cases.iter().enumerate() {
            if evaluator.holds(&case.when)? {
                chosen = Some((index, case));
                break;
            }
        }
        Ok(Choice { case: chosen, values_read: evaluator.into_values_read() })
    }
}

fn expression_failure(index: usize, expression: &Expression, error: &EvalError) -> Stop {
    let source = clip(expression.source(), 200);
    let details = [
        ("expressionFailed", true.into()),
        ("failedIndex", index.into()),
        ("failedExpression", Value::from(&*source)),
    ];
    Stop::Failed(NodeError {
        message: format!("The expression `{source}` failed: {error}."),
        details: details.into_iter().map(|(key, value)| (key.to_owned(), value)).collect(),
    })
}
