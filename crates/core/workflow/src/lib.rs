//! Clew's workflow language: its format, its validator and its interpreter.
//!
//! The crate does no I/O and reads no clock. A [`Turn`] takes a run from one pause to the next.
//! When it needs something from outside, it yields a [`Request`] and resumes with the host's
//! [`Reply`]. It ends in an [`Outcome`], which holds all that the host has to commit.
//!
//! ```
//! use std::sync::Arc;
//!
//! use clew_workflow::{Launch, Next, Sandbox, Workflow};
//! use serde_json::json;
//!
//! let workflow = Workflow::compile(&json!({
//!     "metadata": {"name": "Do it", "description": "One step", "version": "1.0.0"},
//!     "nodes": [
//!         {"id": "start", "type": "start", "connections": {"default": "work"}},
//!         {"id": "work", "type": "agent-directive", "directive": "Please {{task}}.",
//!          "completionCondition": "It is done.", "connections": {"success": "end"}},
//!         {"id": "end", "type": "end"}
//!     ]
//! }))?;
//!
//! // A sandbox is a host that keeps everything in memory.
//! let mut sandbox = Sandbox::new(Arc::new(workflow));
//! let first = sandbox.start(Launch { task: Some("tidy up".into()), ..Launch::default() })?;
//! assert!(matches!(&first.next, Next::Task(task) if task.directive == "Please tidy up."));
//!
//! let second = sandbox.answer(first.state, json!({}))?;
//! assert!(matches!(second.next, Next::Completed));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod condition;
mod definition;
mod event;
mod expression;
mod fault;
mod flow;
mod guard;
pub mod limits;
mod needs;
mod outside;
mod path;
mod read;
mod resolve;
mod run;
mod schema;
mod scope;
mod template;
mod text;
mod trace;
mod validate;
mod variables;
mod versions;

pub use definition::{Assignment, Attachment, Format, HumanGate, Metadata, Workflow};
/// What a workflow says about the context that its steps are given.
pub mod guidance {
    pub use crate::definition::{
        BLOCK_FAMILIES, BLOCKS, Guidance, INVALID, Input, Limits, OK, OnLimit, Override, ROLES,
        STANDARDS_VIOLATION, Tuning,
    };
}
/// For reading other files than workflows, with faults at their places.
pub mod shape {
    pub use crate::read::{Field, Findings, Object};
}
pub use event::{EventCondition, EventError, EventReader, EventTemplate};
pub use fault::{Fault, Focus, Report};
pub use limits::Limit;
pub use needs::Parts;
pub use outside::Outside;
pub use run::{
    Abort, Awaited, BlockStatus, BranchCall, BranchEnd, BranchItem, BranchPlan, BranchStatus,
    Bundle, Child, Clearance, DeclaredVariable, DecodeError, Delivery, DeliveryError, Encoded,
    Ending, Environment, Facts, Failure, FailureKind, FanOut, File, GateKind, GateWords,
    GatedSubgraphs, Hold, Join, Launch, Lineage, Message, Migration, Next, Note, NoteUse,
    NotesSeen, Notification, Outcome, Overview, Pass, Picture, Pins, Plan, PlanItem, Playbook,
    Position, Program, Progress, Recipient, Recovery, Refusal, Release, Renames, Reply, Request,
    RunFacts, RunState, ShownBlock, ShownFact, Signal, StoredState, Task, Terms, Trail,
    Transplanted, Turn, Verdict, WorkflowFacts, WriteRefusal, check_note,
};
pub use schema::{ShownSchema, Wanted};
pub use template::has_gaps;
pub use trace::{Difference, Mismatch, Sandbox, Trace, TraceStep, replay};
pub use validate::{Usage, validate};
pub use versions::Outputs;
