//! Starting a run, so that a retried call never starts a second one: in two calls, or in one that
//! has an id.
//!
//! Like a step, each call is first tried on what this engine remembers, and its commit checks that.
//! Only a success is taken from there: any other result is decided again on fresh state.

mod at_once;
mod branch;
mod execute;
mod name;
mod prepare;
mod redact;

use clew_protocol::{Placement, StartContext, TaskScope, TriggerName};
use clew_workflow::{Lineage, Outside};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

pub(crate) use self::branch::{Branching, Callee};

/// What `prepare` was asked for. It is stored, and becomes the input of the first history row.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct StartRequest {
    #[serde(skip_serializing_if = "Option::is_none")]
    task: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    note: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    scope: Option<TaskScope>,
    #[serde(skip_serializing_if = "Map::is_empty")]
    variables: Map<String, Value>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    skip_notification_check: bool,
    #[serde(flatten)]
    placement: Placement,
    /// Of a call that has an `Idempotency-Key`: what makes another the same.
    #[serde(skip_serializing_if = "Option::is_none")]
    digest: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    trigger: Option<TriggerName>,
    #[serde(skip_serializing_if = "Option::is_none")]
    outside: Option<Outside>,
    #[serde(skip_serializing_if = "Option::is_none")]
    lineage: Option<Lineage>,
    #[serde(flatten)]
    context: StartContext,
}
