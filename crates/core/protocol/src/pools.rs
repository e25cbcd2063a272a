//! Pools of hosted agents, and their runners' claims on runs.

use std::str::FromStr;

use arrayvec::ArrayString;
use derive_more::{Deref, Display};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    ClaimId, ExecutionId, PresentedStep, Problem, Result, Spend, SpendLimit, Timestamp, Usd,
    check_slug,
};

const MAX_NAME_BYTES: usize = 40;

/// 1 to 40 lowercase letters, digits and inner hyphens.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Deref,
    Display,
    Serialize,
    Deserialize,
    ToSchema,
)]
#[serde(try_from = "String", into = "String")]
#[schema(value_type = String, examples("coders"))]
pub struct PoolName(#[deref(forward)] ArrayString<MAX_NAME_BYTES>);

impl FromStr for PoolName {
    type Err = Problem;

    fn from_str(text: &str) -> Result<Self> {
        check_slug("pool", text, 1..=MAX_NAME_BYTES)?;
        ArrayString::from(text).map(Self).map_err(Problem::internal)
    }
}

impl TryFrom<String> for PoolName {
    type Error = Problem;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl From<PoolName> for String {
    fn from(name: PoolName) -> Self {
        name.to_string()
    }
}

/// Members are named by handle or id.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct PoolSettings {
    /// Who may take its steps.
    pub members: Vec<String>,
    /// From 2 to 3,600. Without one, 60.
    pub lease_seconds: Option<i32>,
    /// How many claims in a row may end with no accepted answer before a run is parked. Without one, 3.
    pub max_lapses: Option<i32>,
    /// How many claims may be held at once.
    pub max_active: Option<i32>,
    /// Who may send it work. Without them, every member may.
    pub starters: Option<Vec<String>>,
    /// The people who hear when a service account's run needs one, in place of the administrators.
    #[serde(default)]
    pub watchers: Vec<String>,
    pub spend_limit: Option<DailyLimit>,
}

/// Past either, a pool offers nothing more until midnight, UTC.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct DailyLimit {
    pub tokens_per_day: Option<i64>,
    pub usd_per_day: Option<Usd>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Pool {
    pub name: PoolName,
    /// Steps that wait for a runner.
    pub waiting: i64,
    /// Claims that are held.
    pub active: i64,
    /// How many runners it has work for now, within its limits. Scale by this.
    pub demand: i64,
    pub oldest_waiting_seconds: i64,
    /// Those that hold a claim, or have asked for one in the last minute.
    pub runners: i64,
    pub spent_today: Spend,
    pub is_at_spend_limit: bool,
    #[serde(flatten)]
    pub settings: ShownSettings,
}

impl From<ShownSettings> for PoolSettings {
    fn from(shown: ShownSettings) -> Self {
        Self {
            members: shown.members,
            lease_seconds: Some(shown.lease_seconds),
            max_lapses: Some(shown.max_lapses),
            max_active: shown.max_active,
            starters: shown.starters,
            watchers: shown.watchers,
            spend_limit: Some(shown.spend_limit),
        }
    }
}

/// [`PoolSettings`] with their defaults, and members by handle.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct ShownSettings {
    pub members: Vec<String>,
    pub lease_seconds: i32,
    pub max_lapses: i32,
    pub max_active: Option<i32>,
    pub starters: Option<Vec<String>>,
    pub watchers: Vec<String>,
    pub spend_limit: DailyLimit,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ClaimRequest {
    /// The name of the process that asks, such as its host's. A run prefers the one that last held it.
    pub runner: String,
    /// How long to wait for work: from 0 to 50.
    #[serde(default)]
    pub wait_seconds: u64,
    /// Keeps the run from other runners after the claim's last answer, until the claim is released
    /// or lapses. So the runner can push its work before the next one fetches it.
    #[serde(default)]
    pub lingers: bool,
}

/// A runner's lease on one run.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Claim {
    pub claim_id: ClaimId,
    pub execution_id: ExecutionId,
    pub step: PresentedStep,
    /// The whole of the step, as an agent is shown it.
    pub text: String,
    /// For the agent. It is good for this run alone.
    pub token: String,
    pub expires_at: Timestamp,
    pub lease_seconds: i32,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Heartbeat {
    pub expires_at: Timestamp,
    /// Null while the claim may answer. Else it lingers, and has ended in this way.
    pub ending: Option<ClaimEnding>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum ClaimEnding {
    /// Its answer ended the run.
    Completed,
    /// The run waits for a gate, a person or a timer.
    Waiting,
    /// The next step is for another agent.
    Passed,
    /// Its runner gave it up.
    Released,
    /// Its lease ran out.
    Lapsed,
    Stopped,
    Parked,
    /// Somebody else recovered or migrated the run.
    Moved,
}

impl ClaimEnding {
    pub const ALL: [Self; 8] = [
        Self::Completed,
        Self::Waiting,
        Self::Passed,
        Self::Released,
        Self::Lapsed,
        Self::Stopped,
        Self::Parked,
        Self::Moved,
    ];

    /// Whether its agent was cut off, and may have left the step half done.
    pub fn is_abrupt(self) -> bool {
        !matches!(self, Self::Completed | Self::Waiting | Self::Passed)
    }
}

/// A piece of what a claim's agent has printed.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct OutputPiece {
    /// How many bytes of output came before it. A piece that is sent again is stored once.
    pub offset: i64,
    /// Whole lines, of at most 64 KiB together.
    pub text: String,
}

impl OutputPiece {
    pub const MAX_BYTES: usize = 64 * 1024;
}

/// The end of what a claim's agent has printed, with its secrets taken out.
#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Output {
    pub text: String,
    /// Whether there was more before it.
    pub is_cut: bool,
}

/// Who has worked on a run, who will, and what it has spent.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Hosting {
    /// The pool that its step belongs to.
    pub pool: Option<PoolName>,
    pub priority: i16,
    /// Since when its step has waited for a runner.
    pub offered_at: Option<Timestamp>,
    /// Why no runner can take that step as things stand, and the way out.
    pub obstacle: Option<String>,
    /// Why it waits for a person to let it go on.
    pub parked: Option<String>,
    pub spent: Spend,
    pub spend_limit: SpendLimit,
    /// The latest 100, newest first.
    pub claims: Vec<PastClaim>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct PastClaim {
    pub claim_id: ClaimId,
    pub pool: PoolName,
    /// A handle.
    pub member: String,
    pub runner: String,
    /// Where the run stood when it was claimed.
    pub node_id: String,
    /// How many of its answers were accepted.
    pub answers: i32,
    pub claimed_at: Timestamp,
    pub expires_at: Timestamp,
    pub ended_at: Option<Timestamp>,
    pub ending: Option<ClaimEnding>,
    pub has_output: bool,
}

/// Why a run waits for a person to let it go on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Parking {
    Lapses,
    Tokens,
    Usd,
    Duration,
    /// It has a `usd` limit, and its agent reports no cost.
    Unpriced,
    /// Its step names a pool that is not there for its owner.
    Pool,
    Withdrawn,
    OutcomeUnknown,
    /// It is a branch of a run that is parked.
    Parent,
}

impl Parking {
    pub fn explain(self) -> &'static str {
        match self {
            Self::Lapses => {
                "Too many claims in a row have ended with no accepted answer. The agents' output \
                 may show why."
            }
            Self::Tokens => "The run has reached its limit of tokens.",
            Self::Usd => "The run has reached its limit of dollars.",
            Self::Duration => "The run has reached its time limit.",
            Self::Unpriced => {
                "The run has a limit of dollars, and its agent reports no cost. Have the agent \
                 report one, or limit its tokens in place of that."
            }
            Self::Pool => {
                "Its step names a pool that does not exist, or to which the run's owner may not \
                 send work."
            }
            Self::Withdrawn => {
                "Its workflow version was withdrawn. Recover the run, or migrate it."
            }
            Self::OutcomeUnknown => "The outcome of its last step is unknown. Recover the run.",
            Self::Parent => {
                "It is a branch of a run that is parked, and goes on when that one does."
            }
        }
    }
}

/// Where a run's steps go, and how much it may spend.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Placement {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pool: Option<PoolName>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub priority: Option<i16>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub spend_limit: Option<SpendLimit>,
}

impl Placement {
    pub fn check(self) -> Result<()> {
        if let Some(priority) = self.priority.filter(|it| !(-10..=10).contains(it)) {
            let message = format!("`priority` must be from -10 to 10, and {priority} is not.");
            return Err(Problem::invalid(message));
        }
        self.spend_limit.map_or(Ok(()), SpendLimit::check)
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct GetHosting;

#[derive(Debug, Serialize, Deserialize)]
pub struct GetOutput(pub ClaimId);

/// Gives up a claim, if it is still open.
#[derive(Debug, Serialize, Deserialize)]
pub struct ReleaseClaim(pub ClaimId);

/// Lets a parked run go on, or changes the limit of one that is not.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Unpark {
    /// The limits to change. The others stay.
    pub spend_limit: Option<SpendLimit>,
    /// Whether to remove each limit that is not named.
    #[serde(default)]
    pub reset: bool,
}

impl Unpark {
    pub fn limit_after(self, old: SpendLimit) -> SpendLimit {
        let new = self.spend_limit.unwrap_or_default();
        let kept = if self.reset { SpendLimit::default() } else { old };
        SpendLimit {
            tokens: new.tokens.or(kept.tokens),
            usd: new.usd.or(kept.usd),
            duration: new.duration.or(kept.duration),
        }
    }
}
