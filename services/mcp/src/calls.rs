//! `tools/call`, and the ways in which a client can wait for a run.

use std::sync::Arc;

use clew_identity::Principal;
use clew_protocol::Audience;
use clew_runtime::{Place, Span};
use clew_tools::{Offer, Said, Waiting};
use serde_json::json;

use crate::{
    Mcp,
    capabilities::Capabilities,
    reply::{Id, RpcError, Served},
    request::RpcRequest,
    results::Written,
    revisions::Era,
    stream::Later,
    tasks::Task,
};

impl Mcp {
    pub(crate) async fn call_tool(
        self: &Arc<Self>,
        principal: &Principal,
        (era, client): (Era, Capabilities),
        audience: Audience,
        RpcRequest { name, call, meta, .. }: RpcRequest,
    ) -> Result<Served, RpcError> {
        let Some(call) = call else {
            let name = name.unwrap_or_default();
            // As a result, since few clients show their model a protocol's error.
            let advice =
                clew_tools::elsewhere(&name).ok_or_else(|| RpcError::unknown_tool(&name))?;
            return self.tool_result(era, Err(advice), None).await.map(Served::Now);
        };
        let clew_tools::Answer { said, news } = self.tools.call(principal, audience, call).await;
        let text = match said {
            Ok(Said::NotYet(waiting)) => {
                return Box::pin(self.way_to_wait(
                    principal,
                    (era, client),
                    waiting,
                    meta.progress_token,
                ))
                .await;
            }
            Ok(Said::Text(text)) => Ok(text),
            Err(problem) => Err(problem),
        };
        self.tool_result(era, text, news).await.map(Served::Now)
    }

    async fn way_to_wait(
        self: &Arc<Self>,
        principal: &Principal,
        (era, client): (Era, Capabilities),
        waiting: Box<Waiting>,
        progress_token: Option<Id>,
    ) -> Result<Served, RpcError> {
        let offer =
            if client.opens_urls { self.tools.offer(principal, &waiting).await } else { None };
        let offer = offer
            .map(|Offer { url, message }| json!({"mode": "url", "url": url, "message": message}));
        match (era, &offer) {
            // The client asks its person and calls again, whatever they say. Then it waits.
            (Era::Modern, Some(params)) => {
                let requests =
                    json!({"approval": {"method": "elicitation/create", "params": params}});
                Written::of(&json!({"resultType": "input_required", "inputRequests": requests}))
                    .map(Served::Now)
            }
            _ if client.has_tasks => Task::of(&waiting).created().map(Served::Now),
            _ => {
                let (mcp, principal) = (Arc::clone(self), principal.clone());
                let result = async move {
                    mcp.tool_result(era, mcp.tools.wait(&principal, *waiting).await, None).await
                };
                Place::vacate();
                let result = Box::pin(Span::current().cover(Place::keep_for(result)));
                Ok(Served::Later(Later { result, elicitation: offer, progress_token }))
            }
        }
    }
}
