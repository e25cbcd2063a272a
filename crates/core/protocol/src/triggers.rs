//! Triggers, which start runs on a schedule or on an event, and their firings.

use std::str::FromStr;

use derive_more::{Deref, Display};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use utoipa::ToSchema;

use crate::{
    ExecutionId, FiringId, PoolName, Problem, Result, SpendLimit, Timestamp, VersionId, check_slug,
};

/// 1 to 64 lowercase letters, digits and inner hyphens.
#[derive(Clone, Debug, PartialEq, Eq, Deref, Display, Serialize, Deserialize, ToSchema)]
#[serde(try_from = "String")]
#[schema(value_type = String, examples("nightly-audit"))]
pub struct TriggerName(#[deref(forward)] String);

impl TryFrom<String> for TriggerName {
    type Error = Problem;

    fn try_from(text: String) -> Result<Self> {
        check_slug("name", &text, 1..=64).map(|()| Self(text))
    }
}

impl FromStr for TriggerName {
    type Err = Problem;

    fn from_str(text: &str) -> Result<Self> {
        text.to_owned().try_into()
    }
}

/// It has either `workflowId` or `signal`. Its texts are templates over `event` and `eventType`.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct TriggerSettings {
    pub on: Source,
    /// A condition, as in workflows. An event for which it does not hold is filtered.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Object>)]
    pub when: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub senders: Option<Senders>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub workflow_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub signal: Option<SignalSettings>,
    /// The service account whose runs they are, by handle or id.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run_as: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pool: Option<PoolName>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub priority: Option<i16>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub spend_limit: Option<SpendLimit>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub task: Option<String>,
    /// A value that is a single tag keeps its JSON type.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub variables: Option<Map<String, Value>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub concurrency: Option<Concurrency>,
    /// Firings past it wait their turn. Without one, 60.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_per_minute: Option<u32>,
    /// A save that leaves it out changes nothing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub paused: Option<bool>,
}

/// It has either `cron` or `webhook`.
#[derive(Clone, derive_more::Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = TriggerSource)]
pub struct Source {
    /// Five fields, or six with seconds first.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cron: Option<String>,
    /// Such as `Europe/Berlin`. Without one, UTC.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timezone: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub webhook: Option<Provider>,
    /// It is never given back. A save that leaves it out keeps the stored one.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(write_only)]
    #[debug(skip)]
    pub secret: Option<String>,
    /// The environment variable from which `clew trigger push` takes the secret.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub secret_env: Option<String>,
    /// How long a secret that is replaced goes on working, such as `24h`. Without one, it ends at once.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub overlap: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
#[schema(as = WebhookProvider)]
pub enum Provider {
    Github,
    Gitlab,
    Slack,
    Linear,
    Jira,
    Standard,
}

impl Provider {
    pub const ALL: [Self; 6] =
        [Self::Github, Self::Gitlab, Self::Slack, Self::Linear, Self::Jira, Self::Standard];

    /// As it writes its name.
    pub fn title(self) -> &'static str {
        match self {
            Self::Github => "GitHub",
            Self::Gitlab => "GitLab",
            Self::Slack => "Slack",
            Self::Linear => "Linear",
            Self::Jira => "Jira",
            Self::Standard => "Standard Webhooks",
        }
    }
}

/// Whose events count. Senders are named as their provider names them, in any case.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Senders {
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub bots: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub outsiders: bool,
    /// These count, even as bots or outsiders.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub also: Vec<String>,
    /// Likewise, and nobody else does.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub only: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub never: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct SignalSettings {
    pub name: String,
    /// The concurrency key of the run that is to get it.
    pub key: String,
    /// Like `variables`. Without one, the whole event.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub payload: Option<Value>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct Concurrency {
    /// Without one, all of the trigger's firings have the same.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub policy: Option<Policy>,
}

/// What a firing does while the trigger's last run with the same key lives.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
#[schema(as = ConcurrencyPolicy)]
pub enum Policy {
    #[default]
    Skip,
    Queue,
    Replace,
}

impl Policy {
    pub const ALL: [Self; 3] = [Self::Skip, Self::Queue, Self::Replace];
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Trigger {
    pub name: TriggerName,
    #[serde(flatten)]
    pub settings: TriggerSettings,
    /// Where a webhook's provider is to post.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    /// Its schedule, or its provider, in words.
    pub description: String,
    /// A schedule's next five times. A paused one has none.
    pub next: Vec<Timestamp>,
    /// The same, as the clocks of its zone show them.
    pub next_in_words: Vec<String>,
    /// Until when the secret before this one still works.
    pub overlap_until: Option<Timestamp>,
    /// What would make its next firing fail. Lists leave it out.
    pub obstacle: Option<String>,
    /// How many firings have failed since it was changed, or last started or signalled a run.
    pub failures: i32,
    pub last_firing: Option<Firing>,
    /// When a delivery was last refused as not its provider's, and why.
    pub refused_at: Option<Timestamp>,
    pub refusal: Option<String>,
}

impl Trigger {
    /// In a word, for lists.
    pub fn state(&self) -> &'static str {
        let last_fired = self.last_firing.as_ref().map(|firing| firing.at);
        if self.settings.paused == Some(true) {
            "paused"
        } else if self.failures > 0 || self.obstacle.is_some() {
            "failing"
        } else if self.refused_at > last_fired {
            "refusing"
        } else {
            "active"
        }
    }

    /// What it does, in words.
    pub fn deed(&self) -> String {
        let TriggerSettings { workflow_id, signal, pool, .. } = &self.settings;
        let pool = pool.map(|pool| format!(" in {pool}")).unwrap_or_default();
        match signal {
            Some(signal) => format!("Sends the signal {}", signal.name),
            None => format!("Starts {}{pool}", workflow_id.as_deref().unwrap_or_default()),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum FiringOutcome {
    Started,
    Signalled,
    /// It has yet to become one of the others.
    Queued,
    Skipped,
    Filtered,
    Failed,
}

impl FiringOutcome {
    pub const ALL: [Self; 6] =
        [Self::Started, Self::Signalled, Self::Queued, Self::Skipped, Self::Filtered, Self::Failed];
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Firing {
    pub id: FiringId,
    /// The due time, or when the event came.
    pub at: Timestamp,
    pub outcome: FiringOutcome,
    /// The run that it has started or signalled.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub execution_id: Option<ExecutionId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// The kind of event, and who sent it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub event: Option<String>,
    /// The provider's id for the delivery.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub delivery_id: Option<String>,
}

#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct TrialEvent {
    /// As its provider posts it. A schedule needs none.
    pub event: Option<Value>,
    /// What GitHub sends as `X-GitHub-Event`. The other providers' events have it in their body.
    pub event_type: Option<String>,
}

/// What a trigger would do with an event now.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = TriggerTrial)]
pub struct Trial {
    pub outcome: FiringOutcome,
    pub reason: Option<String>,
    pub task: Option<String>,
    pub variables: Option<Map<String, Value>>,
    /// Its concurrency key, or that of its signal.
    pub key: Option<String>,
    pub payload: Option<Value>,
}

/// The trigger that has started a run.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct StartedBy {
    pub trigger: TriggerName,
    pub firing_id: FiringId,
    /// The kind of event, and who sent it. A schedule has none.
    pub event: Option<String>,
}

/// Says that a start or a signal is a trigger's.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Fired {
    pub firing: FiringId,
    pub trigger: TriggerName,
    /// Its values' texts, each in pieces that are by turns the trigger's and the event's. A schedule
    /// has none.
    pub texts: Option<Vec<Vec<String>>>,
}

/// Asks whether anything but its parameters keeps a member from starting a workflow. The refusal of a
/// real start is the error.
#[derive(Debug, Serialize, Deserialize)]
pub struct CheckStart(pub VersionId);
