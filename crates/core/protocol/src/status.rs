//! A run's status, and what each name in a filter lists. The view `runs` derives it.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum RunStatus {
    Running,
    /// Running, behind a lock that a person must open.
    Locked,
    /// Ended in any way, stopping included.
    Completed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
pub enum DisplayStatus {
    Stopped,
    /// Ended at a node that says `"outcome": "failed"`.
    Failed,
    Completed,
    Locked,
    WaitingUser,
    WaitingAgent,
}

impl DisplayStatus {
    pub const ALL: [Self; 6] = [
        Self::Stopped,
        Self::Failed,
        Self::Completed,
        Self::Locked,
        Self::WaitingUser,
        Self::WaitingAgent,
    ];
    pub const LIVE: [Self; 3] = [Self::Locked, Self::WaitingUser, Self::WaitingAgent];

    pub fn is_live(self) -> bool {
        Self::LIVE.contains(&self)
    }
}

impl From<DisplayStatus> for RunStatus {
    fn from(status: DisplayStatus) -> Self {
        match status {
            DisplayStatus::Stopped | DisplayStatus::Failed | DisplayStatus::Completed => {
                Self::Completed
            }
            DisplayStatus::Locked => Self::Locked,
            DisplayStatus::WaitingUser | DisplayStatus::WaitingAgent => Self::Running,
        }
    }
}

/// What a list of runs can be asked for: over MCP, over REST and in the console alike.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
pub enum StatusFilter {
    /// Live, and not locked.
    #[serde(alias = "waiting")]
    Running,
    /// Running, and waiting for a person.
    WaitingUser,
    Locked,
    /// Ended in any way.
    Completed,
    /// Ended as failed, or stopped. A node that fails only pauses its run.
    Failed,
    /// Ended by a stop or a cancellation.
    Stopped,
}

impl StatusFilter {
    pub fn statuses(self) -> &'static [DisplayStatus] {
        match self {
            Self::Running => &[DisplayStatus::WaitingAgent, DisplayStatus::WaitingUser],
            Self::WaitingUser => &[DisplayStatus::WaitingUser],
            Self::Locked => &[DisplayStatus::Locked],
            Self::Completed => {
                &[DisplayStatus::Completed, DisplayStatus::Failed, DisplayStatus::Stopped]
            }
            Self::Failed => &[DisplayStatus::Failed, DisplayStatus::Stopped],
            Self::Stopped => &[DisplayStatus::Stopped],
        }
    }
}
