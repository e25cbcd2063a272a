//! Why a live run needs somebody. The view `runs_with_concerns` derives it.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{ExecutionId, Timestamp};

/// A run has the first of these that holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Concern {
    Withdrawn,
    /// The outcome of its last attempt is unknown.
    Interrupted,
    Parked,
    /// It is paused on a node that failed.
    Failed,
    /// It is at a gate that nobody can pass, or at a lock whose PIN is void.
    Unmet,
    /// It has waited a day for a person.
    Unanswered,
    /// Its step is for the agent of a member who is blocked or removed.
    Orphaned,
    NoRunner,
    /// It has waited an hour for an agent, or a day for a signal that has no deadline.
    Idle,
}

impl Concern {
    pub const ALL: [Self; 9] = [
        Self::Withdrawn,
        Self::Interrupted,
        Self::Parked,
        Self::Failed,
        Self::Unmet,
        Self::Unanswered,
        Self::Orphaned,
        Self::NoRunner,
        Self::Idle,
    ];
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct RunInNeed {
    pub execution_id: ExecutionId,
    pub concern: Concern,
    /// Its title, else its note, else the first line of its task.
    pub name: Option<String>,
    pub workflow_slug: String,
    pub owner_handle: String,
    pub node_id: Option<String>,
    pub updated_at: Timestamp,
}
