//! A parallel node: fanning out, and joining once.
//!
//! The interpreter says what each branch is started with, and what their ends come to. Starting and
//! stopping them is the host's work.

mod abridge;
mod fan_out;
mod join;
mod lineage;

pub(crate) use fan_out::NO_BRANCH;
pub use fan_out::{BranchCall, BranchItem, BranchPlan, FanOut};
pub use join::{BranchEnd, BranchStatus, Clearance, Join};
pub use lineage::Lineage;
