//! MCP's methods, and the rule that keeps a client's tool list current.

use std::sync::Arc;

use axum::http::HeaderMap;
use clew_identity::Principal;
use clew_protocol::{Audience, Code, Problem};
use clew_runtime::{METRICS, Span, TRACEPARENT};
use serde::Serialize;
use serde_json::{Value, json, value::RawValue};

use crate::{
    Mcp,
    capabilities::{Capabilities, TASKS},
    era,
    reply::{Outcome, Reply, RpcError, Served},
    request::{Message, RpcRequest},
    results::{Answer, Written, server_info},
    revisions::{Era, SUPPORTED},
};

const MODEL_HEADER: &str = "x-model-name";

impl Mcp {
    pub(crate) async fn answer(
        self: &Arc<Self>,
        principal: &mut Principal,
        headers: &HeaderMap,
        message: Message,
    ) -> Outcome {
        match message {
            Message::NeedsNoReply => Outcome::Accepted,
            Message::Malformed(reply) => reply.into(),
            Message::Request { id, request } => {
                let span = span_of(&request, headers);
                span.set("clew.tenant", principal.actor().tenant);
                match span.cover(self.dispatch(principal, headers, *request)).await {
                    Ok(Served::Later(later)) => {
                        Outcome::Later(later.map(|result| Reply { id: Some(id), result }))
                    }
                    Ok(Served::Now(result)) => Reply { id: Some(id), result: Ok(result) }.into(),
                    Err(error) => Reply { id: Some(id), result: Err(error) }.into(),
                }
            }
        }
    }

    async fn dispatch(
        self: &Arc<Self>,
        principal: &mut Principal,
        headers: &HeaderMap,
        request: RpcRequest,
    ) -> Result<Served, RpcError> {
        let era = Era::of(headers, &request)?;
        let model = headers.get(MODEL_HEADER).and_then(|name| name.to_str().ok());
        let audience = Audience::new(principal.agent().or(request.agent), model);
        match (era, request.method.as_str()) {
            (Era::Legacy, "ping") => {}
            (Era::Legacy, "initialize") | (Era::Modern, "server/discover" | "tools/list") => {
                self.accept_catalog(principal).await?;
            }
            (Era::Legacy, _) | (_, "tools/call") => self.check_catalog(principal, era).await?,
            (Era::Modern, _) => {}
        }
        if request.method != "tools/call" {
            // Boxed, so that a step's future need not have room for these.
            return Box::pin(self.serve(principal, era, audience, request)).await.map(Served::Now);
        }
        let client = match era {
            Era::Legacy => Capabilities::of_session(headers),
            Era::Modern => request.capabilities,
        };
        self.call_tool(principal, (era, client), audience, request).await
    }

    async fn serve(
        &self,
        principal: &Principal,
        era: Era,
        audience: Audience,
        request: RpcRequest,
    ) -> Answer {
        let (method, name) = (request.method.as_str(), request.name.as_deref().unwrap_or_default());
        let refused = |problem: Problem| match problem.code {
            Code::NotFound | Code::InvalidInput => RpcError::bad_params(problem.message),
            _ => RpcError::refusal(self, &problem),
        };
        match (era, method) {
            (Era::Legacy, "ping") => Written::of(&json!({})),
            (Era::Legacy, "initialize") => Written::of(&json!({
                "protocolVersion": era::negotiate(request.offered_version.as_deref()),
                "capabilities": {"tools": {}, "prompts": {}, "resources": {}},
                "serverInfo": server_info(),
                "instructions": self.greeting(principal, &audience).await?,
            })),
            (Era::Modern, "server/discover") => era.uncached(json!({
                "supportedVersions": SUPPORTED,
                "capabilities":
                    {"tools": {}, "prompts": {}, "resources": {}, "extensions": {TASKS: {}}},
                "instructions": self.greeting(principal, &audience).await?,
            })),
            (_, "tools/list") => {
                era.uncached(ToolList { tools: &clew_tools::catalog(&audience).serialized })
            }
            (_, "prompts/list") => {
                let prompts = self.tools.prompts(principal, &audience).await.map_err(refused)?;
                era.uncached(json!({"prompts": prompts}))
            }
            (_, "prompts/get") => {
                let text = self.tools.prompt(principal, name, request.prompt_arguments).await;
                let content = json!({"type": "text", "text": text.map_err(refused)?});
                era.complete(json!({"messages": [{"role": "user", "content": content}]}))
            }
            (_, "resources/list") => {
                let page = self.tools.resources(principal, request.cursor.as_deref()).await;
                era.uncached(page.map_err(refused)?)
            }
            (_, "resources/templates/list") => {
                era.uncached(json!({"resourceTemplates": clew_tools::resource_templates()}))
            }
            (_, "resources/read") => {
                let found =
                    self.tools.resource(principal, &audience, name).await.map_err(refused)?;
                let contents = found.ok_or_else(|| RpcError::unknown_resource(name, era))?;
                era.uncached(json!({"contents": [contents]}))
            }
            (Era::Modern, "tasks/get" | "tasks/update" | "tasks/cancel") => {
                if !request.capabilities.has_tasks {
                    return Err(RpcError::undeclared_extension(TASKS));
                }
                self.serve_task(principal, audience, (method, name)).await
            }
            _ => Err(RpcError::unknown_method(method, era)),
        }
    }

    async fn greeting(
        &self,
        principal: &Principal,
        audience: &Audience,
    ) -> Result<Value, RpcError> {
        let instructions = self.tools.instructions(principal, audience).await;
        instructions.map(|text| (*text).into()).map_err(|problem| RpcError::refusal(self, &problem))
    }

    async fn accept_catalog(&self, principal: &Principal) -> Result<(), RpcError> {
        let accepted = self.identity.accept_catalog(principal, self.catalog_revision).await;
        accepted.map_err(|problem| RpcError::refusal(self, &problem))
    }

    /// Only an older catalog is refused, so that replicas of two releases agree.
    async fn check_catalog(&self, principal: &mut Principal, era: Era) -> Result<(), RpcError> {
        if principal.accepted_catalog() < Some(self.catalog_revision) {
            // The client may have just reconnected through another replica.
            let fresh = self.identity.refresh(principal).await;
            *principal = fresh.map_err(|problem| RpcError::refusal(self, &problem))?;
        }
        match (principal.accepted_catalog(), era) {
            (Some(accepted), _) if accepted >= self.catalog_revision => Ok(()),
            // A modern client need not discover before it calls.
            (None, Era::Modern) => self.accept_catalog(principal).await,
            _ => {
                METRICS.upgrades_required.inc();
                Err(RpcError::upgrade_required(self.catalog_revision))
            }
        }
    }
}

/// Named as OpenTelemetry's conventions for MCP have it, but never in a caller's own words.
fn span_of(request: &RpcRequest, headers: &HeaderMap) -> Span {
    const METHODS: [&str; 10] = [
        "initialize",
        "ping",
        "prompts/get",
        "prompts/list",
        "resources/list",
        "resources/read",
        "server/discover",
        "tasks/get",
        "tools/call",
        "tools/list",
    ];
    let header = headers.get(TRACEPARENT).and_then(|value| value.to_str().ok());
    Span::serve(request.meta.caller().into_iter().chain(header), || match &request.call {
        Some(call) => format!("tools/call {}", call.tool.name()),
        None => METHODS.into_iter().find(|known| *known == request.method).unwrap_or("mcp").into(),
    })
}

#[derive(Serialize)]
struct ToolList {
    tools: &'static RawValue,
}
