//! A start in one call, and in one commit.

use std::sync::Arc;

use clew_protocol::{
    Actor, Audience, Code, ExecutionId, Prepared, Problem, Result, Start, StartAttemptId, Started,
    stored,
};
use clew_runtime::offload_if_large;
use clew_store::{EarlierStart, Premise};
use serde::Deserialize;

use super::{execute::Beginning, prepare::Asked};
use crate::{Engine, caches::Target, refusals::retry};

impl Engine {
    /// A run keeps the id of its start, and no two have the same. So a repeat loses its commit, and
    /// then finds the first one's run.
    pub async fn start(self: &Arc<Self>, actor: Actor, start: Start) -> Result<Started> {
        let (id, asked) = (start.attempt, self.admit_start(actor, start.asked, "start").await?);
        if let Some((target, premise)) = self.remembered_target(actor, &asked)
            && let Ok(Some(started)) = self.begin(actor, id, target, &asked, Some(premise)).await
        {
            return Ok(started);
        }
        let afresh = retry(|| async {
            match self.earlier_start(actor, id, &asked).await? {
                Some(Prepared { execution_id, .. }) => Ok(Some(Started { execution_id })),
                None => {
                    self.begin(actor, id, self.target(actor, &asked).await?, &asked, None).await
                }
            }
        });
        Box::pin(afresh).await
    }

    /// `None` if the premise no longer holds, or the start has a run already.
    async fn begin(
        self: &Arc<Self>,
        actor: Actor,
        id: StartAttemptId,
        target: Target,
        asked: &Asked,
        premise: Option<Premise>,
    ) -> Result<Option<Started>> {
        let run = ExecutionId::for_start(id);
        let (prepared, knowledge) = (self.fit(actor, run, target, asked).await?, target.knowledge);
        let start = Beginning { id, prepared, knowledge, premise, is_stored: false };
        let shown = self.launch(actor, &Audience::default(), start).await?;
        Ok(shown.map(|_| Started { execution_id: run }))
    }

    /// What an earlier call with this id has reserved or started.
    pub(super) async fn earlier_start(
        &self,
        actor: Actor,
        id: StartAttemptId,
        asked: &Asked,
    ) -> Result<Option<Prepared>> {
        #[derive(Deserialize)]
        struct Earlier {
            digest: Option<String>,
        }
        let mut tenant = self.store.tenant(actor.tenant).await?;
        let earlier = tenant.earlier_start(id).await?;
        tenant.commit().await?;
        let Some(EarlierStart { run, request, expires_at }) = earlier else { return Ok(None) };
        if let Some(json) = request
            && offload_if_large(json.len(), || stored::<Earlier>(json)).await??.digest
                != asked.digest
        {
            let message = "This `Idempotency-Key` was used for a start with another body. Send the \
                           same body, or a new key. Nothing was started.";
            return Err(Problem::new(Code::IdempotencyConflict, message));
        }
        Ok(Some(Prepared { execution_id: run, start_attempt_id: id, expires_at }))
    }
}
