//! `session`'s action `wait`.

use std::time::Duration;

use clew_identity::Principal;
use clew_protocol::{AttemptId, Audience, ExecutionId, Look, Problem, Result, Sight};
use clew_runtime::Place;
use tokio::time::{Instant, sleep_until};

use crate::{Arguments, Tools};

/// Most clients give up on a call after a minute.
const DEFAULT_SECONDS: u64 = 50;
const MAX_SECONDS: u64 = 600;

#[derive(Debug)]
pub(crate) struct Wait {
    run: ExecutionId,
    /// The attempt that the agent was last shown. If the run has left it, there is no waiting.
    seen: Option<AttemptId>,
    timeout: Duration,
}

pub(crate) fn parse(run: ExecutionId, given: &mut Arguments) -> Result<Wait> {
    let seconds = given.optional("timeoutSeconds")?.unwrap_or(DEFAULT_SECONDS);
    if seconds > MAX_SECONDS {
        let message =
            format!("`timeoutSeconds` is at most {MAX_SECONDS}. To wait longer, call again.");
        return Err(Problem::invalid(message));
    }
    let seen = given.name("attemptId")?.map(|id| id.parse()).transpose();
    let seen = seen.map_err(|_| Problem::invalid("`attemptId` must be a Step attempt ID."))?;
    Ok(Wait { run, seen, timeout: Duration::from_secs(seconds) })
}

impl Tools {
    pub(crate) async fn wait(
        &self,
        caller: &Principal,
        audience: Audience,
        Wait { run, mut seen, timeout }: Wait,
    ) -> Result<String> {
        let (deadline, tenant) = (Instant::now() + timeout, caller.actor().tenant);
        let mut sight =
            self.runs.ask(caller, run, Look { seen, audience: audience.clone() }).await?;
        if !matches!(sight, Sight::Waiting { .. }) {
            return Ok(sight.text(run));
        }
        let _place = self.waiting_room.enter(tenant)?;
        Place::vacate();
        while let Sight::Waiting { attempt, row_version, .. } = sight {
            seen = seen.or(Some(attempt));
            tokio::select! {
                () = self.waiters.watch(tenant, run, row_version).moved() => {}
                () = sleep_until(deadline) => break,
                () = self.stopping.cancelled() => break,
            }
            // The credential may have been revoked meanwhile.
            let caller = self.identity.refresh(caller).await?;
            sight = self.runs.ask(&caller, run, Look { seen, audience: audience.clone() }).await?;
        }
        Ok(sight.text(run))
    }
}
