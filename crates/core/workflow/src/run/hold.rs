//! Waiting for a person, for evidence, for a time or for a signal. No answer ends such a wait:
//! only the host does, with a [`Release`].

use std::{collections::BTreeMap, sync::Arc};

use clew_json::Json;
use serde_json::Value;

use super::{
    Abort, Ending, Environment, Hold, Next, Release, RunState, Task,
    machine::{Flow, Machine, Stop},
    state::Status,
};
use crate::{
    Awaited,
    condition::Evaluator,
    definition::{EXPIRED, HoldKind, HoldNode, REPLY},
    limits::{Budget, Limit},
    scope::{Reader, Scope, Witness},
    template::{Renderer, has_gaps},
    variables::Datum,
};

impl Machine {
    pub(super) fn hold(&mut self, hold: &HoldNode) -> Result<Flow, Stop> {
        let node = Arc::clone(self.state.node());
        if let HoldKind::Signal { name } = &hold.kind
            && let Some(release) = self.state.take_signal(name)
        {
            self.set(Arc::clone(&node.id), Datum::inert(release.to_value()))?;
            return self.follow_main_output();
        }
        let (witness, mut notes) = (Witness::default(), self.lookups.for_gate());
        let scope =
            Scope { reader: Reader::Gate(&witness), ..self.state.frame().scope(&self.environment) };
        let awaited =
            awaited(hold, Renderer::new(scope, &mut self.budget).with_sources(&mut notes))?;
        let notes = notes.read;
        if self.lookups.is_pending() {
            return Err(Stop::Pending);
        }
        awaited.check_whole().map_err(Stop::failed)?;
        if hold.is_gate() {
            let mut names = witness.into_inner();
            let tested = hold.conditions().into_iter().flat_map(|when| when.paths());
            let tested = tested.flat_map(|path| path.index_names().chain([path.root()]));
            names.extend(tested.filter(|name| *name != REPLY).map(Into::into));
            let frame = self.state.frame_mut();
            frame.outdate(&node.id);
            frame.bind(&node, names, notes);
        }
        Ok(self.wait(Hold { awaited, expires_after: hold.expires_after }))
    }

    pub(super) fn wait(&mut self, hold: Hold) -> Flow {
        let task = task(&hold.awaited);
        self.state.status = Status::Held;
        self.hold = Some(hold);
        Flow::Pause(Next::Task(task))
    }

    /// Pauses before the current node, which the next step runs.
    pub(super) fn rest(&mut self) -> Flow {
        self.state.status = Status::Ready;
        Flow::Pause(Next::Task(Task {
            directive: "The run is ready to go on. There is nothing to do at this step.".into(),
            completion_condition: "You have sent an empty answer.".into(),
            input_schema: None,
        }))
    }
}

fn awaited(hold: &HoldNode, mut renderer: Renderer<'_, '_>) -> Result<Awaited, Limit> {
    Ok(match &hold.kind {
        HoldKind::Approval { subject, approvers, quorum, not_starter } => Awaited::Approval {
            subject: renderer.render(subject)?,
            approvers: approvers.clone(),
            quorum: *quorum,
            not_starter: *not_starter,
        },
        HoldKind::Check(check) => {
            let mut parameters = BTreeMap::new();
            for (name, text) in &check.parameters {
                parameters.insert(name.clone(), renderer.render(text)?);
            }
            let (endpoint, poll_every) = (check.endpoint.clone(), check.poll_every);
            Awaited::Check { endpoint, parameters, poll_every }
        }
        HoldKind::Attestation { issuer, commit } => {
            Awaited::Attestation { issuer: issuer.clone(), commit: renderer.render(commit)? }
        }
        HoldKind::Time => Awaited::Time,
        HoldKind::Signal { name } => Awaited::Signal { name: name.clone() },
    })
}

impl Awaited {
    /// An endpoint that is asked about nothing may well answer about something else.
    fn check_whole(&self) -> Result<(), String> {
        let lacking = match self {
            Self::Check { parameters, .. } => {
                parameters.iter().find(|(_, text)| has_gaps(text)).map(|(name, _)| name.as_str())
            }
            Self::Attestation { commit, .. } => has_gaps(commit).then_some("commit"),
            _ => None,
        };
        lacking.map_or(Ok(()), |name| Err(format!("The gate has no value for its \"{name}\".")))
    }
}

fn task(awaited: &Awaited) -> Task {
    let (directive, condition) = match awaited {
        Awaited::Approval { .. } => (
            "A person must approve this in Clew's console. Tell them, and give them the link."
                .to_owned(),
            "A person has decided.",
        ),
        Awaited::Check { endpoint, .. } => (
            format!("Clew is asking \"{endpoint}\" for the result itself."),
            "Clew has the result.",
        ),
        Awaited::Attestation { issuer, .. } => (
            format!(
                "A job of the CI \"{issuer}\" must attest the result, with `clew attest`. Start \
                 that job on the commit, and pass it the audience."
            ),
            "The job has attested a result.",
        ),
        Awaited::Time => ("The run pauses for a set time.".to_owned(), "The time is up."),
        Awaited::Signal { name } => {
            (format!("The run waits for the signal \"{name}\"."), "The signal has come.")
        }
        Awaited::Branches { total } => (
            format!("The run waits for its branches, {total} in all. Each is a run of its own."),
            "The branches have ended.",
        ),
    };
    Task { directive, completion_condition: condition.to_owned(), input_schema: None }
}

impl RunState {
    /// Whether the run waits on an approval, evidence, wait or parallel node.
    pub fn is_held(&self) -> bool {
        self.status == Status::Held
    }

    pub(super) fn open_hold(&self) -> Option<&HoldNode> {
        self.node().hold().filter(|_| self.is_held())
    }

    /// Ends the wait, and leaves the run before its next node. Any answer takes it on from there.
    pub fn release(&mut self, release: &Release) -> Result<(), Abort> {
        let hold = self.open_hold().ok_or(Abort::NotAwaited)?;
        let (frame, passing) = (self.frame(), hold.passing_output());
        let output = match (&hold.kind, release.result) {
            (HoldKind::Approval { .. }, Ending::Approved)
            | (HoldKind::Check(_) | HoldKind::Attestation { .. }, Ending::Passed)
            | (HoldKind::Time, Ending::Elapsed)
            | (HoldKind::Signal { .. }, Ending::Signalled) => Some(passing),
            (_, Ending::Expired) if frame.node.connections.contains_key(EXPIRED) => Some(EXPIRED),
            (HoldKind::Approval { .. }, Ending::Returned)
            | (HoldKind::Check(_) | HoldKind::Attestation { .. }, Ending::Failed)
            | (_, Ending::Expired) => hold.refusing_output(),
            _ => None,
        };
        let connection = output.and_then(|output| frame.node.connections.get(output));
        let next = connection.and_then(|it| frame.program.workflow.graph.target(it));
        let next = Arc::clone(next.ok_or(Abort::NotAwaited)?);
        let (is_gate, has_passed) = (hold.is_gate(), output == Some(passing));

        let frame = self.frame_mut();
        if is_gate {
            frame.was_refused = !has_passed;
        }
        let node = std::mem::replace(&mut frame.node, next);
        if is_gate && has_passed {
            frame.pass(&node.id);
            frame.record_pass(&node, release);
        } else {
            frame.outdate(&node.id);
        }
        frame.context.set(Arc::clone(&node.id), Some(Datum::inert(release.to_value())));
        self.status = Status::Ready;
        Ok(())
    }

    /// What an endpoint's reply means for the check that the run waits on. `None` if it is too
    /// early to say. The release keeps only those values of the reply that a condition has read.
    pub fn judge(&self, reply: Value, environment: &Environment) -> Result<Option<Release>, Limit> {
        let Some(HoldKind::Check(check)) = self.open_hold().map(|hold| &hold.kind) else {
            return Ok(None);
        };
        let (answer, mut budget) = (Json::object([(REPLY, Json::from(reply))]), Budget::default());
        let scope = Scope { answer: Some(answer.node()), ..self.frame().scope(environment) };
        let mut evaluator = Evaluator::new(scope, &mut budget).needing_proof();
        let result = match &check.fail_when {
            Some(when) if evaluator.holds(when)? => Ending::Failed,
            _ if evaluator.holds(&check.pass_when)? => Ending::Passed,
            _ => return Ok(None),
        };
        let read = evaluator.into_values_read();
        let details = serde_json::json!({"by": check.endpoint, "evaluatedValues": read});
        Ok(Some(Release::new(result, details)))
    }
}
