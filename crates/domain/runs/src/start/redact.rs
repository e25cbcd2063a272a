//! `redactAnswers`, for what a run is started with.

use clew_protocol::{Actor, Result, TaskScope, stored, to_store};
use clew_runtime::offload;
use serde_json::{Map, Value, json};

use super::StartRequest;
use crate::{Engine, briefing::redact_texts, caches::Target};

impl Engine {
    /// The request as it is to be stored, and its parameters. `None` if it stays as it is.
    pub(super) async fn redact_start(
        &self,
        actor: Actor,
        Target { version, knowledge, .. }: Target,
        request: &[u8],
    ) -> Result<Option<(Vec<u8>, Map<String, Value>)>> {
        let redactor =
            Box::pin(self.answer_redactor(actor, &[version], knowledge.generation)).await?;
        let Some(redactor) = redactor else { return Ok(None) };
        let json = request.to_vec();
        offload(move || {
            let mut request: StartRequest = stored(&json)?;
            request.task.iter_mut().chain(&mut request.note).for_each(|it| redactor.in_place(it));
            if let Some(TaskScope { kind, stacks, paths }) = &mut request.scope {
                kind.iter_mut().chain(stacks).chain(paths).for_each(|it| redactor.in_place(it));
            }
            request.variables = redactor.fields(request.variables);
            if let Some(outside) = &mut request.outside {
                redact_texts(
                    &redactor,
                    &mut outside.texts,
                    &json!([request.task, request.variables]),
                );
            }
            Ok(Some((to_store(&request)?, request.variables)))
        })
        .await?
    }
}
