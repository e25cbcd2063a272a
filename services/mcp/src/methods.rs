//! MCP's methods, and the rule that keeps a client's tool list current.

use axum::http::HeaderMap;
use clew_identity::Principal;
use clew_protocol::{Audience, Code, Problem};
use clew_runtime::{METRICS, Span, TRACEPARENT, offload_if_large};
use clew_tools::ParsedCall;
use serde::Serialize;
use serde_json::{
    Value, json,
    value::{RawValue, to_raw_value},
};

use crate::{
    Mcp, era,
    reply::{Reply, RpcError},
    request::{Message, RpcRequest},
    revisions::{Era, SUPPORTED},
};

type Answer = Result<Box<RawValue>, RpcError>;

const MODEL_HEADER: &str = "x-model-name";

impl Mcp {
    pub(crate) async fn answer(
        &self,
        principal: &mut Principal,
        headers: &HeaderMap,
        message: Message,
    ) -> Option<Reply> {
        match message {
            Message::NeedsNoReply => None,
            Message::Malformed(reply) => Some(reply),
            Message::Request { id, request } => {
                let span = span_of(&request, headers);
                span.set("clew.tenant", principal.actor().tenant);
                let result = span.cover(self.dispatch(principal, headers, *request)).await;
                Some(Reply { id: Some(id), result })
            }
        }
    }

    async fn dispatch(
        &self,
        principal: &mut Principal,
        headers: &HeaderMap,
        request: RpcRequest,
    ) -> Answer {
        let era = Era::of(headers, &request)?;
        let model = headers.get(MODEL_HEADER).and_then(|name| name.to_str().ok());
        let audience = Audience::new(principal.agent().or(request.agent), model);
        let tools = |audience| ToolList { tools: &clew_tools::catalog(audience).serialized };
        let capabilities = || json!({"tools": {}});
        match (era, request.method.as_str()) {
            (_, "tools/call") => {
                self.check_catalog(principal, era).await?;
                let name = request.tool_name.unwrap_or_default();
                let call = request.call.ok_or_else(|| RpcError::unknown_tool(&name))?;
                self.call_tool(principal, era, audience, call).await
            }
            (Era::Legacy, "ping") => raw(&json!({})),
            (Era::Legacy, "initialize") => {
                self.accept_catalog(principal).await?;
                raw(&json!({
                    "protocolVersion": era::negotiate(request.offered_version.as_deref()),
                    "capabilities": capabilities(),
                    "serverInfo": server_info(),
                    "instructions": self.greeting(principal, &audience).await?,
                }))
            }
            (Era::Legacy, method) => {
                self.check_catalog(principal, era).await?;
                match method {
                    "tools/list" => raw(&tools(&audience)),
                    _ => Err(RpcError::unknown_method(method, era)),
                }
            }
            (Era::Modern, "server/discover") => {
                self.accept_catalog(principal).await?;
                uncached(json!({
                    "supportedVersions": SUPPORTED,
                    "capabilities": capabilities(),
                    "instructions": self.greeting(principal, &audience).await?,
                }))
            }
            (Era::Modern, "tools/list") => {
                self.accept_catalog(principal).await?;
                uncached(tools(&audience))
            }
            (Era::Modern, method) => Err(RpcError::unknown_method(method, era)),
        }
    }

    async fn call_tool(
        &self,
        principal: &Principal,
        era: Era,
        audience: Audience,
        call: ParsedCall,
    ) -> Answer {
        let clew_tools::Answer { text, news } = self.tools.call(principal, audience, call).await;
        let (text, is_error) = match text {
            Ok(text) => (text, false),
            Err(problem) if matches!(problem.code, Code::InsufficientScope | Code::Overloaded) => {
                return Err(RpcError::refusal(self, &problem));
            }
            Err(problem) => (clew_tools::advise(&problem), true),
        };
        let result_type = (era == Era::Modern).then_some("complete");
        let bytes = text.len();
        // A block of its own, since the answer may be JSON.
        let news = news.map(|news| news.trim().to_owned()).filter(|news| !news.is_empty());
        let content = [text].into_iter().chain(news).map(|text| Content { kind: "text", text });
        let result = ToolResult { content: content.collect(), is_error, result_type };
        offload_if_large(bytes, move || raw(&result)).await.map_err(RpcError::internal)?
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
    const METHODS: [&str; 5] =
        ["initialize", "ping", "server/discover", "tools/call", "tools/list"];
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

/// It leaves out the server's name, which a modern result may carry: agents pay for each byte of
/// each step, and discovery has told them.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ToolResult {
    content: Vec<Content>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    is_error: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    result_type: Option<&'static str>,
}

#[derive(Serialize)]
struct Content {
    #[serde(rename = "type")]
    kind: &'static str,
    text: String,
}

/// A modern discovery or list result. With any lifetime, clients would answer a reconnect from
/// their cache, and never clear a 426.
fn uncached(result: impl Serialize) -> Answer {
    #[derive(Serialize)]
    struct Both<T> {
        #[serde(flatten)]
        result: T,
        #[serde(flatten)]
        marks: Value,
    }
    let marks = json!({
        "resultType": "complete",
        "ttlMs": 0,
        "cacheScope": "private",
        "_meta": {"io.modelcontextprotocol/serverInfo": server_info()},
    });
    raw(&Both { result, marks })
}

fn server_info() -> Value {
    json!({"name": "clew", "title": "Clew", "version": env!("CARGO_PKG_VERSION")})
}

fn raw(result: &impl Serialize) -> Answer {
    to_raw_value(result).map_err(|error| RpcError::internal(Problem::internal(error)))
}
