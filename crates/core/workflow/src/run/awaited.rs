//! What a run can wait for besides its agent, and how such a wait ends.

use std::{collections::BTreeMap, time::Duration};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// What a run has just begun to wait for. The host stores it, and sees to its end.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Hold {
    pub awaited: Awaited,
    pub expires_after: Option<Duration>,
}

/// With its templates rendered. Hosts store it, so a field is never renamed.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "lowercase", rename_all_fields = "camelCase")]
pub enum Awaited {
    Approval { subject: String, approvers: Vec<String>, quorum: u32, not_starter: bool },
    Check { endpoint: String, parameters: BTreeMap<String, String>, poll_every: Duration },
    Attestation { issuer: String, commit: String },
    Time,
    Signal { name: String },
    Branches { total: usize },
}

/// How a wait ended. It becomes the node's entry, whole.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Release {
    pub result: Ending,
    #[serde(flatten)]
    pub details: Map<String, Value>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Ending {
    Approved,
    Returned,
    Passed,
    Failed,
    Elapsed,
    Signalled,
    Expired,
}

impl Release {
    /// `details` counts only if it is an object.
    pub fn new(result: Ending, details: Value) -> Self {
        let Value::Object(mut details) = details else {
            return Self::new(result, Map::new().into());
        };
        details.shift_remove("result");
        Self { result, details }
    }

    pub fn to_value(&self) -> Value {
        serde_json::to_value(self).unwrap_or_default()
    }
}
