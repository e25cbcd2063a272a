//! Whether an agent is getting anywhere. Pure.

use clew_protocol::{AttemptId, EntryOutcome, PresentedStep};

/// An agent gets this many goes at one step.
const MAX_GOES: u32 = 3;

pub(crate) struct Progress {
    attempt: AttemptId,
    node: String,
    fruitless_goes: u32,
}

/// What came of one go.
#[derive(Debug, PartialEq)]
pub(crate) enum Go {
    Moved,
    /// Its answer was refused, or the node failed again.
    Refused,
    Unanswered,
}

impl Progress {
    pub(crate) fn at(step: &PresentedStep) -> Self {
        let (attempt, node) = (step.attempt_id, step.node_id.clone());
        Self { attempt, node, fruitless_goes: 0 }
    }

    /// `step` is where the run stands after the go.
    pub(crate) fn review(&mut self, step: &PresentedStep) -> Go {
        if step.attempt_id == self.attempt {
            self.fruitless_goes += 1;
            Go::Unanswered
        } else if step.node_id == self.node && step.outcome != EntryOutcome::Accepted {
            (self.attempt, self.fruitless_goes) = (step.attempt_id, self.fruitless_goes + 1);
            Go::Refused
        } else {
            *self = Self::at(step);
            Go::Moved
        }
    }

    pub(crate) fn attempt(&self) -> AttemptId {
        self.attempt
    }

    pub(crate) fn node(&self) -> &str {
        &self.node
    }

    /// Why the agent gets no further go, if it does not.
    pub(crate) fn objection(&self) -> Option<String> {
        let node = &self.node;
        (self.fruitless_goes >= MAX_GOES).then(|| {
            format!("in {MAX_GOES} goes the agent gave {node} no answer that was accepted")
        })
    }
}
