//! What to do about an order, given the live run that has its key.

use clew_protocol::{ExecutionId, Policy, excerpt};

use crate::{Deed, Order};

#[derive(Debug, PartialEq, Eq)]
pub enum Move {
    Start,
    /// Start, and then stop this run.
    Replace(ExecutionId),
    Signal(ExecutionId),
    Wait(String),
    Skip(String),
}

/// `is_starting` says that another firing with the key has yet to start its run.
pub fn next_move(order: &Order, holder: Option<ExecutionId>, is_starting: bool) -> Move {
    let key = excerpt(order.key.as_deref().unwrap_or_default(), 100);
    let lives = |run| match &*key {
        "" => format!("The last run, {run}, still lives."),
        key => format!("The run {run} has the key '{key}', and still lives."),
    };
    match (&order.deed, holder) {
        (Deed::Start { .. }, None) => Move::Start,
        (Deed::Start { policy: Policy::Skip, .. }, Some(run)) => Move::Skip(lives(run)),
        (Deed::Start { policy: Policy::Queue, .. }, Some(run)) => Move::Wait(lives(run)),
        (Deed::Start { policy: Policy::Replace, .. }, Some(run)) => Move::Replace(run),
        (Deed::Signal { .. }, Some(run)) => Move::Signal(run),
        (Deed::Signal { .. }, None) if is_starting => {
            Move::Wait(format!("The run with the key '{key}' has yet to start."))
        }
        (Deed::Signal { .. }, None) => Move::Skip(format!("No live run has the key '{key}'.")),
    }
}
