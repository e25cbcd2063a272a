//! How a run departs from its trace.

use std::fmt;

use crate::run::{Abort, Failure};

/// The first point at which a run and its trace differ.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Mismatch {
    /// Counts from 1. At 0, the run has not got to its first step.
    pub step: usize,
    /// Where the run stood.
    pub node_id: Option<String>,
    pub difference: Difference,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Difference {
    #[error("{field} differs:")]
    Shown { field: &'static str, recorded: String, actual: String },
    #[error(
        "the answer was refused. Correct it, or mark the step \"refused\": true.\n- {}",
        .0.join("\n- ")
    )]
    Refused(Vec<String>),
    #[error("the answer was accepted, but the step is marked \"refused\".")]
    Accepted,
    #[error("the node \"{}\" failed. {}", .0.node_id, .0.message)]
    Blocked(Failure),
    #[error("{0}")]
    Aborted(Abort),
    #[error("{0}")]
    Unstorable(String),
    #[error("the run is complete, but the trace goes on.")]
    EndedEarly,
    #[error("the trace is marked \"finished\", but the run goes on.")]
    Unfinished,
    #[error("the run is complete, but the trace says \"finished\": false.")]
    Finished,
    #[error("the run has ended as failed. If it should, mark the trace \"failed\": true.")]
    Failed,
    #[error("the trace is marked \"failed\", but the run has not ended as failed.")]
    NotFailed,
    #[error("the run has {needed} branches here, and the step's \"branches\" has {given} traces.")]
    Branches { given: usize, needed: usize },
    /// Its index counts from 0.
    #[error("in branch {0}, {1}")]
    InBranch(usize, Box<Mismatch>),
}

impl Mismatch {
    pub(super) fn new(step: usize, node_id: &str, difference: Difference) -> Self {
        Self { step, node_id: Some(node_id.to_owned()), difference }
    }
}

impl fmt::Display for Mismatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.difference {
            _ if self.step == 0 => f.write_str("at the start")?,
            Difference::Unfinished
            | Difference::Finished
            | Difference::Failed
            | Difference::NotFailed => write!(f, "after step {}", self.step)?,
            _ => write!(f, "step {}", self.step)?,
        }
        if let Some(node_id) = &self.node_id {
            write!(f, " (node \"{node_id}\")")?;
        }
        write!(f, ": {}", self.difference)
    }
}

impl std::error::Error for Mismatch {}
