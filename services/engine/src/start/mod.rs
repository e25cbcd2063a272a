//! Starting a run in two calls, so that a retried call never starts a second one.
//!
//! Like a step, each call is first tried on what this engine remembers, and its commit checks that.
//! Only a success is taken from there: any other result is decided again on fresh state.

mod execute;
mod prepare;
mod redact;

use std::time::Duration;

use clew_library::Reference;
use clew_protocol::{
    StartAttemptId, StartContext, TaskScope, TenantId, UserId, VersionId, WorkflowId,
};
use clew_store::PreparedStart;
use moka::sync::Cache;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

const REMEMBERED_TARGETS: u64 = 10_000;
const REMEMBERED_ATTEMPT_BYTES: u64 = 8 * 1024 * 1024;
const ATTEMPT_OVERHEAD_BYTES: usize = 512;
/// An agent executes at once what it has prepared.
const ATTEMPTS_KEPT_FOR: Duration = Duration::from_secs(60);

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
    context: StartContext,
}

/// What a person's name for a workflow has led to.
#[derive(Clone, Copy, Debug)]
struct Target {
    workflow: WorkflowId,
    version: VersionId,
    /// The tenant's generation, and whether the person has any memory.
    standing: (i64, bool),
}

/// The owner is part of each key, so a hit needs no further access check.
pub(crate) struct StartCache {
    targets: Cache<(TenantId, UserId, Reference), Target>,
    attempts: Cache<(TenantId, UserId, StartAttemptId), (PreparedStart, Target)>,
}

impl StartCache {
    pub(crate) fn new() -> Self {
        let weigh = |_: &_, (start, _): &(PreparedStart, _)| {
            u32::try_from(start.request.len() + ATTEMPT_OVERHEAD_BYTES).unwrap_or(u32::MAX)
        };
        let attempts = Cache::builder().max_capacity(REMEMBERED_ATTEMPT_BYTES).weigher(weigh);
        Self {
            targets: Cache::new(REMEMBERED_TARGETS),
            attempts: attempts.time_to_live(ATTEMPTS_KEPT_FOR).build(),
        }
    }
}
