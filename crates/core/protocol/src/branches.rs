//! The branches of a parallel node, as agents, programs and people follow them.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use crate::{DisplayStatus, ExecutionId, PoolName, Spend};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum BranchStatus {
    /// It has no run yet.
    Pending,
    Running,
    Completed,
    /// It ended as failed, or could not start.
    Failed,
    /// It was stopped, or the node ended before its turn.
    Stopped,
}

impl BranchStatus {
    pub const ALL: [Self; 5] =
        [Self::Pending, Self::Running, Self::Completed, Self::Failed, Self::Stopped];

    /// Whether it can be run again.
    pub fn is_lost(self) -> bool {
        matches!(self, Self::Failed | Self::Stopped)
    }
}

/// What came of one visit to a parallel node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum FanOutStatus {
    Running,
    Succeeded,
    Failed,
    Expired,
    /// The run was stopped, or left the node.
    Abandoned,
}

/// One visit to a parallel node.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct FanOutSummary {
    pub node_id: String,
    /// The history entry at which the run came to the node.
    pub visit: i64,
    pub status: FanOutStatus,
    pub total: i32,
    pub running: i32,
    pub succeeded: i32,
    /// Those that have failed or were stopped.
    pub failed: i32,
    /// Why the node has failed, if not by its branches.
    pub error: Option<String>,
}

impl fmt::Display for FanOutSummary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { total, running, succeeded, failed, .. } = self;
        write!(f, "{succeeded} of {total} completed, {failed} failed or stopped, {running} running")
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Branch {
    /// From 0, in the order of the items or of the names.
    pub index: i32,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// Null unless it has started.
    pub execution_id: Option<ExecutionId>,
    pub status: BranchStatus,
    /// Its item, if that is at most 1 KiB.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub item: Option<Value>,
    /// The result of its end node.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub output: Option<Value>,
    /// Why it could not start, or was stopped.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// While it runs: where it stands, and what it waits for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub node_id: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub display_status: Option<DisplayStatus>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pool: Option<PoolName>,
    /// The runner that holds it or, once it has ended, that held it last.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub holder: Option<String>,
    /// With that of its own branches.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub spent: Option<Spend>,
}

/// Of the run's latest visit to a parallel node, unless `node_id` or `visit` name another.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ListBranches {
    pub node_id: Option<String>,
    pub visit: Option<i64>,
    pub status: Option<BranchStatus>,
    /// The lowest index.
    pub from: u32,
    pub limit: u32,
    pub with_outputs: bool,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Branches {
    /// `None` if the run has come to no parallel node.
    pub fan_out: Option<FanOutSummary>,
    pub branches: Vec<Branch>,
    /// Where the next page begins.
    pub next_offset: Option<i32>,
}

/// Which of the failed and stopped branches of a run's latest parallel node to run again.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct RerunRequest {
    /// By default, all of them.
    pub indexes: Option<Vec<i32>>,
    /// Refuse unless this is the `visit` of the latest.
    pub visit: Option<i64>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Rerun {
    pub asked: RerunRequest,
    pub authority: Authority,
}

/// What a caller may do about gates.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Authority {
    Token,
    /// Somebody in the console.
    Person,
    /// An administrator in the console.
    Overruling,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct RerunReport {
    /// The run that now waits for them: this one or, if it had ended, a fork of it.
    pub execution_id: ExecutionId,
}

/// What a run's agent is shown of the branches that it waits for. Receipts store it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct LiveBranches {
    pub ended: i32,
    /// The first of those that are in no pool, each with its name or its index.
    pub own: Vec<(String, ExecutionId)>,
    /// The first of those that wait for a person, in a pool or not.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub for_people: Vec<(String, ExecutionId)>,
    /// Why the run is parked, and its branches with it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parked: Option<String>,
}
