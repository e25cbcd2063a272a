//! One step of a run: from a start, an answer or a teleport to the next pause.

use std::sync::Arc;

use clew_json::Json;
use serde_json::value::RawValue;

use super::{
    Abort, Environment, FailureKind, GatedSubgraphs, Launch, Next, NotesSeen, Outcome, Pins,
    Program, Recovery, Reply, Request, RunState, Terms,
    machine::{Flow, Machine, Stop},
    state::Status,
};
use crate::limits::{Limit, MAX_CONTEXT_BYTES};

const TOO_LARGE: &str = "Its text is past the limits of a step, because of a value from an earlier \
                         answer. Recover to the task that gave that value, and send a shorter one.";

/// A step in progress. It owns all that it needs, so it can move between threads, and it is cheap
/// to make: all of the work is in [`advance`](Self::advance).
#[derive(Debug)]
pub struct Turn {
    machine: Box<Machine>,
    /// What opens the turn, until it has been done.
    opening: Option<Box<Opening>>,
}

#[derive(Debug)]
enum Opening {
    Start(Launch),
    Answer(Json),
    Teleport(String, GatedSubgraphs),
    Rest,
    Unlock(Result<String, String>),
    Recover(Recovery),
}

#[derive(Debug)]
#[must_use]
pub enum Progress {
    Done(Box<Outcome>),
    /// [`Turn::supply`] the reply, then advance again.
    Needs(Turn, Request),
    /// The fuel ran out. Advance again.
    Busy(Turn),
}

impl Turn {
    pub fn start(program: Program, launch: Launch, environment: Environment) -> Self {
        Self::new(RunState::new(program), Opening::Start(launch), environment)
    }

    /// Answers the current task. On a node that failed, it retries the node and ignores `input`.
    pub fn answer(state: RunState, input: impl Into<Json>, environment: Environment) -> Self {
        Self::new(state, Opening::Answer(input.into()), environment)
    }

    /// Leaves the current node, and any open subgraph, for a teleport of the root workflow.
    pub fn teleport(
        state: RunState,
        target: &str,
        gated: GatedSubgraphs,
        environment: Environment,
    ) -> Self {
        Self::new(state, Opening::Teleport(target.to_owned(), gated), environment)
    }

    /// Runs no node, and asks for an empty answer, which runs the current one. It is for a host
    /// that must store a [release](RunState::release) apart from all that follows it.
    pub fn rest(state: RunState, environment: Environment) -> Self {
        Self::new(state, Opening::Rest, environment)
    }

    /// Answers a lock node with the host's verdict: the id of the lock that is now open, or why
    /// it stays shut.
    pub fn unlock(state: RunState, key: Result<String, String>, environment: Environment) -> Self {
        Self::new(state, Opening::Unlock(key), environment)
    }

    /// Presents another task. Whether the run may be moved is for the host to say.
    pub fn recover(state: RunState, recovery: Recovery, environment: Environment) -> Self {
        Self::new(state, Opening::Recover(recovery), environment)
    }

    /// Presents the current task again. The run must be [on one](RunState::is_on_task), or on
    /// another step that [is presented](RunState::is_presented).
    pub fn again(state: RunState, environment: Environment) -> Self {
        Self { machine: Box::new(Machine::new(state, environment)), opening: None }
    }

    /// Takes the answer on these terms.
    #[must_use]
    pub fn under(mut self, terms: Terms) -> Self {
        self.machine.terms = terms;
        self
    }

    /// Gives the turn the notes that it saw when it was first played, each with its value.
    #[must_use]
    pub fn recalling(mut self, notes: &NotesSeen) -> Self {
        self.machine.lookups.recall(notes);
        self
    }

    /// Gives a start the subgraphs and playbooks of the run that it plays again.
    #[must_use]
    pub fn with_pins(mut self, pins: Pins) -> Self {
        self.machine.adopt_pins(pins);
        self
    }

    /// Gives a branch's start the subgraphs and playbooks of its parent.
    #[must_use]
    pub fn inheriting(mut self, pins: Option<Arc<Pins>>) -> Self {
        self.machine.inherited_pins = pins;
        self
    }

    pub fn state(&self) -> &RunState {
        &self.machine.state
    }

    /// Gives the run its [annex](RunState::annex).
    #[must_use]
    pub fn with_annex(mut self, annex: Option<Arc<RawValue>>) -> Self {
        self.machine.state.set_annex(annex);
        self
    }

    fn new(state: RunState, opening: Opening, environment: Environment) -> Self {
        Self {
            machine: Box::new(Machine::new(state, environment)),
            opening: Some(Box::new(opening)),
        }
    }

    /// The root workflow.
    pub fn program(&self) -> &Program {
        self.machine.state.program()
    }

    /// Hands over the reply to the request that the turn last made.
    pub fn supply(&mut self, reply: Reply) {
        self.machine.lookups.supply(reply);
    }

    /// Works until it is done, until it needs something, or until it has passed `fuel` nodes.
    /// It passes at least one, so that every call makes progress.
    pub fn advance(mut self, fuel: usize) -> Result<Progress, Abort> {
        self.machine.absorb_reply()?;
        let mut fuel = fuel.max(1);
        loop {
            if let Some(request) = self.machine.next_request()? {
                return Ok(Progress::Needs(self, request));
            }
            if fuel == 0 {
                return Ok(Progress::Busy(self));
            }
            fuel -= 1;
            match self.work()? {
                Flow::Stay => {}
                Flow::Enter(node) => self.machine.enter(node)?,
                Flow::Pause(next) => {
                    self.machine.check_broken(true)?;
                    return Ok(Progress::Done(Box::new(self.machine.finish(next))));
                }
            }
        }
    }

    /// Does the opening, or runs the current node.
    fn work(&mut self) -> Result<Flow, Abort> {
        let machine = &mut *self.machine;
        if machine.state.status == Status::Completed {
            return Err(Abort::Completed);
        }
        let rendered_before = machine.budget.rendered_bytes();
        let (depth, node) = (machine.state.children.len(), Arc::clone(machine.state.node()));
        let opening = self.opening.take().map(|opening| *opening);
        let ran = matches!(opening, None | Some(Opening::Answer(_))).then_some((depth, &*node));
        let watch = machine.state.watch();
        let result = match opening {
            Some(Opening::Start(launch)) => machine.launch(launch),
            Some(Opening::Answer(input)) => {
                machine.answered = Some(Vec::new());
                machine.answer(input)
            }
            Some(Opening::Teleport(target, gated)) => machine.teleport(&target, &gated),
            Some(Opening::Rest) => Ok(machine.rest()),
            Some(Opening::Unlock(key)) => machine.pass_lock(key),
            Some(Opening::Recover(recovery)) => machine.recover(recovery),
            None if machine.rests => Ok(machine.rest()),
            None => {
                let only_routes = node.only_routes();
                machine.check_broken(!only_routes)?;
                if !only_routes {
                    machine.lookups.bound = machine.state.bound_notes();
                    let bound = machine.lookups.bound.values().flatten();
                    machine.budget.charge(bound.map(|note| 1 + note.value.len() / 1024).sum())?;
                }
                machine.run(&node)
            }
        };
        let flow = match result {
            Ok(flow) => flow,
            Err(Stop::Pending) => {
                machine.budget.rewind_rendered_bytes(rendered_before);
                Flow::Stay
            }
            Err(Stop::Failed(error)) => machine.fail(error)?,
            // Refusing the answer would leave the run where no answer takes it on.
            Err(Stop::Abort(Abort::Limit(Limit::RenderedBytes | Limit::Operations)))
                if machine.is_too_large_anyway(&node) =>
            {
                machine.budget = Default::default();
                Flow::Pause(Next::Blocked(machine.log(FailureKind::Handler, TOO_LARGE.into())))
            }
            Err(Stop::Abort(abort)) => return Err(abort),
        };
        machine.notice_changes(&watch, ran)?;
        if machine.state.size() > MAX_CONTEXT_BYTES {
            return Err(Limit::ContextBytes.into());
        }
        Ok(flow)
    }
}

impl Machine {
    /// Files the reply to the last request.
    fn absorb_reply(&mut self) -> Result<(), Abort> {
        if let Some(request) = self.pinning.take() {
            let reply = self.lookups.take_reply();
            return self.pin(request, reply);
        }
        if let Some((reference, playbook)) = self.lookups.supplied_playbook() {
            self.pin_playbook(reference, playbook)?;
        }
        if let Some(missing) = self.lookups.absorb_reply(&mut self.budget)? {
            self.log(FailureKind::Degradation, missing);
        }
        Ok(())
    }

    /// What to ask the host for next. The run itself has the playbooks that it has pinned.
    fn next_request(&mut self) -> Result<Option<Request>, Abort> {
        loop {
            let request = match self.next_pin()? {
                None => self.lookups.next_request(),
                pin => return Ok(pin),
            };
            let Some(Request::Playbook { reference, .. }) = request else { return Ok(request) };
            let Some(pinned) = self.pinned_playbook(&reference).cloned() else {
                let only_if_unchanged = self.state.has_cleared_any();
                return Ok(Some(Request::Playbook { reference, only_if_unchanged }));
            };
            self.lookups.supply(Reply::Playbook(Some(pinned)));
            self.absorb_reply()?;
        }
    }
}
