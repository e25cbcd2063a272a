//! MCP's tasks extension, for a wait.
//!
//! A task only watches a run, so nothing is stored for it. Its id says what it watches and for how
//! long, and each poll is one look under the caller's own rights, on any replica.

use std::fmt;

use clew_identity::Principal;
use clew_protocol::{AttemptId, Audience, Code, ExecutionId, Recovery, Timestamp};
use clew_tools::{Glimpse, Waiting};
use serde::Serialize;
use serde_json::{json, value::RawValue};

use crate::{
    Mcp,
    reply::RpcError,
    results::{Answer, Written},
    revisions::Era,
};

const POLL_MILLIS: i64 = 2_000;
/// How long after the wait's end its result can be fetched.
const KEPT_MILLIS: i64 = 3_600_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Task {
    run: ExecutionId,
    seen: AttemptId,
    created_at: Timestamp,
    seconds: u16,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Snapshot {
    result_type: &'static str,
    task_id: String,
    status: &'static str,
    created_at: Timestamp,
    last_updated_at: Timestamp,
    ttl_ms: i64,
    poll_interval_ms: i64,
    #[serde(skip_serializing_if = "Option::is_none")]
    result: Option<Box<RawValue>>,
}

impl fmt::Display for Task {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { run, seen, created_at, seconds } = self;
        write!(f, "{run}.{seen}.{}.{seconds}", created_at.epoch_millis())
    }
}

impl Task {
    pub(crate) fn of(waiting: &Waiting) -> Self {
        let (created_at, seconds) = (Timestamp::now(), waiting.seconds_when_polled());
        Self { run: waiting.run, seen: waiting.seen, created_at, seconds }
    }

    /// `None` for one that has expired, too.
    fn named(id: &str) -> Option<Self> {
        let [run, seen, millis, seconds] = id.splitn(4, '.').collect::<Vec<_>>()[..] else {
            return None;
        };
        let task = Self {
            run: run.parse().ok()?,
            seen: seen.parse().ok()?,
            created_at: Timestamp::from_epoch_millis(millis.parse().ok()?)?,
            seconds: seconds.parse().ok()?,
        };
        Some(task).filter(|task| task.millis_left() > -KEPT_MILLIS)
    }

    pub(crate) fn created(self) -> Answer {
        self.snapshot("task", None)
    }

    fn millis(self) -> i64 {
        i64::from(self.seconds) * 1_000
    }

    fn millis_left(self) -> i64 {
        self.created_at.epoch_millis() + self.millis() - Timestamp::now().epoch_millis()
    }

    fn snapshot(self, result_type: &'static str, result: Option<Written>) -> Answer {
        let (status, last_updated_at) = match result {
            Some(_) => ("completed", Timestamp::now()),
            None => ("working", self.created_at),
        };
        Written::of(&Snapshot {
            result_type,
            task_id: self.to_string(),
            status,
            created_at: self.created_at,
            last_updated_at,
            ttl_ms: self.millis() + KEPT_MILLIS,
            poll_interval_ms: POLL_MILLIS,
            result: result.map(Written::into_raw).transpose()?,
        })
    }
}

impl Mcp {
    /// `tasks/get`, `tasks/update` or `tasks/cancel`. A task asks for no input, and has no work to
    /// stop, so the last two are only acknowledged.
    pub(crate) async fn serve_task(
        &self,
        principal: &Principal,
        audience: Audience,
        (method, id): (&str, &str),
    ) -> Answer {
        let unknown = || RpcError::bad_params("There is no such task, or it has expired.".into());
        let task = Task::named(id).ok_or_else(unknown)?;
        let text = match self.tools.glimpse(principal, audience, (task.run, task.seen)).await {
            Err(problem) if problem.code == Code::ExecutionNotFound => return Err(unknown()),
            // The next poll may fare better, and a task that has ended must stay so.
            Err(problem)
                if problem.recovery == Recovery::Retry || problem.code == Code::Internal =>
            {
                return Err(RpcError::refusal(self, &problem));
            }
            Ok(Glimpse { has_moved: false, .. }) if task.millis_left() > 0 => None,
            glimpse => Some(glimpse.map(|glimpse| glimpse.text)),
        };
        match (method, text) {
            ("tasks/get", None) => task.snapshot("complete", None),
            ("tasks/get", Some(text)) => {
                task.snapshot("complete", Some(self.tool_result(Era::Modern, text, None).await?))
            }
            _ => Era::Modern.complete(json!({})),
        }
    }
}
