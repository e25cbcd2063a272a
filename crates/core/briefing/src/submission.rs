//! An answer on its way in: the terms on which it is taken, and what the journal learns from it.

use clew_document::{UnkeepableNumber, check_numbers};
use clew_json::{Json, Node};
use clew_protocol::{Decider, DecisionEntry, DecisionKind, Problem, Result, TaskScope, Timestamp};
use clew_workflow::{
    Environment, Outcome, RunState, Terms, Verdict,
    guidance::{Guidance, OnLimit},
};
use serde::{Deserialize, de::IgnoredAny};

use crate::{
    Allowance, Journal, Nudge, Redactor, Shelf, View,
    journal::{Step, Submitted, Visits},
    shelf::violations,
    text::{one_line, short_digest},
};

const MAX_SOURCES: usize = 64;

impl Journal {
    /// Whether screening even a short answer may take long, for the tenant's schemas or patterns.
    pub fn may_be_slow_to_screen(state: &RunState, shelf: &Shelf) -> bool {
        state.has_costly_schemas()
            || state.guidance().is_some_and(|guidance| guidance.diff_field.is_some())
            || !shelf.policy().secret_patterns.is_empty()
    }

    /// Readies an answer to the current task. [`Journal::conclude`] must follow its turn.
    pub fn screen(
        &mut self,
        state: &RunState,
        view: View<'_>,
        answer: &mut Json,
        now: Timestamp,
    ) -> Result<Terms> {
        let (guidance, workflow) = (state.guidance(), state.current_workflow());
        let allowance = Allowance::of(guidance, &self.setting);
        let redactor = view.shelf.redactor(&self.key);
        if !state.is_on_task() {
            // No node reads it, but the history keeps it.
            *answer = redactor.json(answer.node());
            return Ok(Terms::default());
        }
        if guidance.is_some() && !state.takes_text(answer) {
            unfence(answer).map_err(|number| Problem::invalid(number.to_string()))?;
        }
        // Before redaction, which would hide a secret from the standard that forbids it.
        let mut violations = guidance.and_then(|it| Some((it, it.diff_field.as_deref()?))).map_or(
            Vec::new(),
            |(node, field)| {
                violations(
                    &view.checked_standards(node.role.as_deref(), &node.skills),
                    field,
                    answer.get(field).and_then(Node::as_str),
                )
            },
        );
        violations.iter_mut().for_each(|violation| redactor.in_place(violation));
        let redacts = state.redacts_answers();
        if redacts || view.shelf.policy().redact_answers {
            *answer = redactor.json(answer.node());
        }

        let overdue = self.overdue(&allowance, now);
        let objection = overdue.clone().filter(|_| allowance.on_limit == OnLimit::Ask);
        let setback = match violations.is_empty() {
            true => findings(guidance, answer).map(|text| (Decider::Agent, text)),
            false => Some((Decider::Server, violations.join("\n"))),
        };
        let scope = answer.get("scope").and_then(|scope| TaskScope::deserialize(scope).ok());
        self.submitted = Some(Submitted {
            node: state.node_id().into(),
            digest: workflow.is_guided().then(|| short_digest(&format!("{}{answer}", self.key))),
            setback: setback.map(|(by, text)| (by, redactor.text(&text).into_owned())),
            sources: if guidance.is_some() { sources(answer, &redactor) } else { Vec::new() },
            scope: scope.unwrap_or_default(),
            is_cut_off: answer
                .node()
                .as_str()
                .is_some_and(|it| it.trim_start().starts_with(['{', '[', '`'])),
            overdue: objection.clone(),
            is_bounded: allowance.repairs.is_some(),
        });
        Ok(Terms {
            is_last_try: objection.is_none() && self.repairs_left(&allowance) == Some(0),
            is_incomplete: overdue.is_some() || self.step.finishing.is_some(),
            violations,
            objection,
        })
    }

    /// Whether the turn refused an answer that counts as a repair. Such a one is kept redacted.
    pub fn keeps_as_invalid(&self, outcome: &Outcome) -> bool {
        let is_refused = outcome.gave_up || outcome.verdict != Verdict::Accepted;
        is_refused && self.submitted.as_ref().is_some_and(|submitted| submitted.is_bounded)
    }

    /// How many more answers may be refused before the last one.
    pub(crate) fn repairs_left(&self, allowance: &Allowance) -> Option<u32> {
        allowance.repairs.map(|most| most.saturating_sub(self.step.refusals))
    }

    /// Takes note of a finished turn, which will be the history entry `sequence`. Returns the
    /// nudges that its step is to have.
    pub fn conclude(
        &mut self,
        outcome: &Outcome,
        environment: &Environment,
        sequence: i64,
        now: Timestamp,
    ) -> Vec<Nudge> {
        let state = &outcome.state;
        let allowance = Allowance::of(state.guidance(), &self.setting);
        let mut nudges = Vec::new();
        match (self.submitted.take(), &outcome.verdict) {
            (None, _) => {}
            (Some(Submitted { overdue: Some(limit), .. }), _) => self.step.parked = Some(limit),
            (Some(submitted), Verdict::Refused(refusal)) => {
                nudges = self.refuse(&submitted, &refusal.errors, &allowance, sequence);
            }
            (Some(submitted), _) if outcome.gave_up => {
                let text =
                    "No answer fitted the step's schema, and its repairs are used up.".into();
                let artifact = Some(format!("artifact:invalid-output@{sequence}"));
                let decision = loop_reason(Decider::Server, text, artifact, now);
                self.decide_at(&submitted.node, [decision]);
            }
            (Some(submitted), _) => nudges.extend(self.accept(submitted, now)),
        }
        if !outcome.path.is_empty() || !state.is_on_task() {
            self.arrive(state, &allowance, environment, now);
        }
        nudges.retain(|nudge| state.guidance().is_some() && self.step.nudge(*nudge).is_some());
        nudges
    }

    fn refuse(
        &mut self,
        answer: &Submitted,
        errors: &[String],
        allowance: &Allowance,
        sequence: i64,
    ) -> Vec<Nudge> {
        if self.repairs_left(allowance) == Some(0) {
            self.step.parked =
                Some("No answer fitted this step's schema, and its repairs are used up.".into());
        }
        self.step.refusals = self.step.refusals.saturating_add(1);
        self.step.refused_in = answer.is_bounded.then_some(sequence);
        let digest = short_digest(&errors.concat());
        let is_same = self.step.last_errors.replace(digest.clone()) == Some(digest);
        let nudges = [(answer.is_cut_off, Nudge::Truncated), (is_same, Nudge::SameError)];
        nudges.into_iter().filter_map(|(applies, nudge)| applies.then_some(nudge)).collect()
    }

    fn accept(&mut self, answer: Submitted, now: Timestamp) -> Option<Nudge> {
        let Submitted { node, digest, setback, sources, scope, .. } = answer;
        let is_revision =
            self.is_returned() && self.visits.get(&node).is_some_and(|it| it.count > 1);
        let is_unchanged = digest.is_some_and(|digest| {
            let document = self.documents.entry(node.clone()).or_default();
            document.version += 1;
            std::mem::replace(&mut document.digest, digest) == document.digest
        });
        let times = self.visits.get(&node).map_or(1, |visits| visits.count);
        let decision = setback.map(|(by, text)| {
            let text = if times > 1 { format!("{text}\n(This was visit {times}.)") } else { text };
            loop_reason(by, text, Some(self.artifact(&node)), now)
        });
        self.decide_at(&node, decision);
        self.setting.widen(&scope);
        for source in sources {
            if self.sources.len() < MAX_SOURCES || self.sources.contains_key(&source) {
                *self.sources.entry(source).or_default() += 1;
            }
        }
        (is_revision && is_unchanged && self.is_returned()).then_some(Nudge::NoChange)
    }

    fn arrive(
        &mut self,
        state: &RunState,
        allowance: &Allowance,
        environment: &Environment,
        now: Timestamp,
    ) {
        self.step = Step::begun(now);
        if !state.is_on_task() || state.guidance().is_none() {
            return;
        }
        // Each item of a plan has its own visits.
        let item = state.plan_item(environment).map(|(index, _)| index);
        let visits = self.visits.entry(state.node_id().into()).or_default();
        let count = if visits.item == item { visits.count.saturating_add(1) } else { 1 };
        *visits = Visits { count, item };
        let Some(most) = allowance.visits.filter(|most| count > *most) else { return };
        let limit = format!("This step has had its {most} visits.");
        match count - most {
            1 => drop(self.reach_limit(limit, allowance)),
            // It has had its last answer too, and only a person can end such a loop.
            _ => self.step.parked = Some(limit),
        }
    }
}

fn loop_reason(
    actor: Decider,
    text: String,
    artifact: Option<String>,
    at: Timestamp,
) -> DecisionEntry {
    DecisionEntry { kind: DecisionKind::LoopReason, actor, text, node: None, artifact, at }
}

/// Takes JSON out of the Markdown fence that a model has put around it.
fn unfence(answer: &mut Json) -> Result<(), UnkeepableNumber> {
    let inner = answer.node().as_str().and_then(|text| {
        let (_, rest) = text.split_once("```")?;
        let (json, _) = rest.trim_start_matches(char::is_alphabetic).rsplit_once("```")?;
        serde_json::from_str::<IgnoredAny>(json).is_ok().then_some(json)
    });
    inner.map(check_numbers).transpose()?;
    if let Some(inner) = inner.and_then(|json| serde_json::from_str(json).ok()) {
        *answer = inner;
    }
    Ok(())
}

/// The outcome and its reasons, unless it is `ok`. The schema bounds them, or refuses the answer.
fn findings(guidance: Option<&Guidance>, answer: &Json) -> Option<String> {
    let outcome =
        guidance?.outcomes().find(|it| answer.get("outcome") == Some(Node::String(it)))?;
    let line = |reason: Node<'_>| {
        let field = |name| reason.get(name).and_then(Node::as_str).unwrap_or_default();
        format!("\n{}: {}", field("kind"), field("summary"))
    };
    let reasons: String = answer.get("reasons")?.as_array()?.iter().map(line).collect();
    Some(format!("The outcome was `{outcome}`.{reasons}"))
}

/// Each is a path, or an object that has one.
fn sources(answer: &Json, redactor: &Redactor) -> Vec<String> {
    let listed = answer.get("sources").unwrap_or_default().items();
    let paths = listed.take(MAX_SOURCES).filter_map(|it| it.get("path").unwrap_or(it).as_str());
    paths.map(|path| one_line(&redactor.text(path), 120)).filter(|path| !path.is_empty()).collect()
}
