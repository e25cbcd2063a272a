//! Runs that wait for branches.
//!
//! The parent's commit stores a row for each branch, and a branch's last commit marks its own row.
//! Rounds do the rest, on any engine: count the ends, start the next branches, stop those that are left,
//! and join. A round may be repeated, since a guard decides each of those: the branch's row its start,
//! and the parent's row version the join.

mod arrival;
mod join;
mod list;
mod rerun;
mod round;
mod schedule;

use clew_protocol::{StartContext, TaskScope, VersionId};
use clew_workflow::BranchPlan;
use serde::{Deserialize, Serialize};

pub(crate) use self::{
    arrival::hand_to_parent, join::Joined, rerun::RerunEntry, schedule::Schedule,
};

/// All that the branches of one fan-out share. It is stored, so a field is never renamed.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Plan {
    pub(crate) node_id: String,
    pub(crate) parent_version: VersionId,
    pub(crate) branches: BranchPlan,
    pub(crate) context: StartContext,
    pub(crate) scope: Option<TaskScope>,
}
