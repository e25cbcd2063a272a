//! A run laid over its workflow's `progress` outline.

use clew_json::Json;
use clew_protocol::{
    Code, DisplayStatus, DrawProgress, ExecutionId, GetProgress, Problem, Recovery, Result,
    RunAccess,
};
use clew_runtime::offload;
use clew_workflow::{Overview, Picture, Trail};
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
        let progress = self.lay_over(access, at).await?;
        offload(move || json!(progress)).await
    }

    pub async fn draw_progress(&self, access: RunAccess, _: DrawProgress) -> Result<String> {
        let mut picture =
            Picture::of(self.lay_over(access, None).await?.overview).ok_or_else(|| {
                let message =
                    "There is nothing to draw: the run's workflow has no `progress` outline.";
                Problem::new(Code::NotFound, message).recover_by(Recovery::Report)
            })?;
        match self.summary(access).await?.status {
            DisplayStatus::Failed => picture.cut_short("Failed"),
            DisplayStatus::Stopped => picture.cut_short("Stopped"),
            _ => {}
        }
        let sent = (&[access.run][..], i64::MAX);
        let redactor = self.privacy.redactor_for(access.tenant(), sent, Json::default()).await?;
        offload(move || {
            picture.texts_mut().for_each(|text| redactor.in_place(text));
            picture.svg()
        })
        .await
    }

    async fn lay_over(&self, access: RunAccess, at: Option<i64>) -> Result<RunProgress> {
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
            overview.map(|overview| RunProgress {
                execution_id: access.run,
                current_node_id,
                overview,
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
