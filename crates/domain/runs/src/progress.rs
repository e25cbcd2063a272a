//! A run laid over its workflow's `progress` outline.

use clew_protocol::{Code, ExecutionId, GetProgress, Problem, Result, RunAccess};
use clew_runtime::offload;
use clew_workflow::{Overview, Trail};
use serde::Serialize;
use serde_json::{Value, json};

use crate::{Engine, load::Loaded};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct RunProgress {
    execution_id: ExecutionId,
    current_node_id: Option<String>,
    #[serde(flatten)]
    overview: Overview,
}

impl Engine {
    pub async fn progress(&self, access: RunAccess, GetProgress(at): GetProgress) -> Result<Value> {
        let Loaded { summary: run, state, .. } = self.load(access).await?;
        let trail = match at {
            Some(sequence) => Some(self.trail(access, sequence).await?),
            // A stopped run's state still stands on its last node.
            None if run.stop_reason.is_some() => Some(self.trail(access, run.row_version).await?),
            None => None,
        };
        let current_node_id = match &trail {
            Some(trail) => trail.waiting_on.clone(),
            None => run.node_id,
        };
        let environment = self.environment(access);
        let progress = offload(move || {
            let overview = state.overview(&environment, trail.as_ref());
            overview.map(|overview| {
                json!(RunProgress { execution_id: access.run, current_node_id, overview })
            })
        });
        progress.await?.map_err(|limit| Problem::new(Code::LimitExceeded, limit.to_string()))
    }

    async fn trail(&self, access: RunAccess, sequence: i64) -> Result<Trail> {
        let trail = self.store.tenant(access.tenant()).await?.trail(access.run, sequence).await?;
        let (entered, waiting_on) = trail.ok_or_else(|| {
            Problem::invalid("`at` must be the `sequence` of an entry in the run's `history`.")
        })?;
        Ok(Trail { entered, waiting_on })
    }
}
