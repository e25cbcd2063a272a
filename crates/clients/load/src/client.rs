//! An MCP client with a token.

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use hyper::{
    Method, Request,
    header::{ACCEPT, AUTHORIZATION, HeaderName, HeaderValue},
};
use serde::Deserialize;
use serde_json::{Value, json};
use url::Url;

use crate::Connection;

const VERSION_HEADER: HeaderName = HeaderName::from_static("mcp-protocol-version");
const PROTOCOL_VERSION: &str = "2025-11-25";
/// A token's default rate limit, less its greeting.
const CALLS_PER_TOKEN: u64 = 998;

pub struct Client {
    connection: Connection,
    authorization: HeaderValue,
    /// An administrator's, with which it makes itself tokens.
    issuer: Option<HeaderValue>,
    /// The id of the last that it made.
    made_token: Option<String>,
    next_id: u64,
    /// The size of the last response's body.
    pub(crate) received_bytes: usize,
}

#[derive(Deserialize)]
struct ToolReply {
    result: ToolResult,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ToolResult {
    content: [Content; 1],
    #[serde(default)]
    is_error: bool,
}

#[derive(Deserialize)]
struct Content {
    text: String,
}

impl Client {
    pub(crate) async fn connect(url: &Url, token: &str) -> Result<Self> {
        let connection = Connection::open(url).await?;
        let authorization =
            format!("Bearer {token}").try_into().context("the token is not one line of text")?;
        Ok(Self {
            connection,
            authorization,
            issuer: None,
            made_token: None,
            next_id: 0,
            received_bytes: 0,
        })
    }

    pub(crate) async fn initialized(url: &Url, token: &str) -> Result<Self> {
        let mut client = Self::connect(url, token).await?;
        client.greet().await?;
        Ok(client)
    }

    async fn greet(&mut self) -> Result<()> {
        let params = json!({
            "protocolVersion": PROTOCOL_VERSION,
            "capabilities": {},
            "clientInfo": {"name": "clew-bench", "version": env!("CARGO_PKG_VERSION")},
        });
        let greeting = [
            json!({"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": params}),
            json!({"jsonrpc": "2.0", "method": "notifications/initialized"}),
        ];
        for message in greeting {
            self.post("/mcp", message.to_string()).await?;
        }
        Ok(())
    }

    pub(crate) fn rationed(self) -> Self {
        Self { issuer: Some(self.authorization.clone()), ..self }
    }

    async fn renew_token(&mut self, issuer: HeaderValue) -> Result<()> {
        self.authorization = issuer;
        // A member may have only so many.
        if let Some(spent) = self.made_token.take() {
            let path = format!("/api/v1/tokens/{spent}");
            self.rest(Method::DELETE, &path, None, String::new()).await?;
        }
        let made = self.post("/api/v1/tokens", r#"{"name":"bench"}"#).await?;
        self.made_token = Some(text_in(&made, "id")?);
        self.authorization = format!("Bearer {}", text_in(&made, "token")?).try_into()?;
        self.greet().await
    }

    /// Calls a tool, and returns its text. `arguments` is JSON.
    pub async fn call(&mut self, tool: &str, arguments: &str) -> Result<String> {
        if self.next_id.is_multiple_of(CALLS_PER_TOKEN)
            && let Some(issuer) = self.issuer.clone()
        {
            self.renew_token(issuer).await?;
        }
        self.next_id += 1;
        let request = format!(
            r#"{{"jsonrpc":"2.0","id":{},"method":"tools/call","params":{{"name":"{tool}","arguments":{arguments}}}}}"#,
            self.next_id,
        );
        let body = self.post("/mcp", request).await?;
        let reply: ToolReply = serde_json::from_slice(&body)
            .with_context(|| format!("`{tool}` answered {}", String::from_utf8_lossy(&body)))?;
        let [Content { text }] = reply.result.content;
        ensure!(!reply.result.is_error, "`{tool}` failed: {text}");
        Ok(text)
    }

    pub async fn get(&mut self, path: &str) -> Result<Value> {
        let request = Request::get(path).header(AUTHORIZATION, &self.authorization);
        Ok(serde_json::from_slice(&self.connection.send(request, String::new()).await?)?)
    }

    pub async fn post(&mut self, path: &'static str, json: impl Into<Bytes>) -> Result<Bytes> {
        let request = Request::post(path)
            .header(AUTHORIZATION, &self.authorization)
            .header(ACCEPT, HeaderValue::from_static("application/json"))
            .header(VERSION_HEADER, HeaderValue::from_static(PROTOCOL_VERSION));
        let body = self.connection.send(request, json).await?;
        self.received_bytes = body.len();
        Ok(body)
    }

    /// With `token` in place of its own, if there is one.
    pub(crate) async fn rest(
        &mut self,
        method: Method,
        path: &str,
        token: Option<&str>,
        json: String,
    ) -> Result<Bytes> {
        let request = Request::builder().method(method).uri(path);
        let request = match token {
            Some(token) => request.header(AUTHORIZATION, format!("Bearer {token}")),
            None => request.header(AUTHORIZATION, &self.authorization),
        };
        self.connection.send(request, json).await
    }

    /// Starts a run, and returns its first step.
    pub(crate) async fn start(&mut self, workflow_id: &str) -> Result<String> {
        let prepare = json!({
            "action": "prepare",
            "workflowId": workflow_id,
            "parentExecutionId": "none",
            "skipNotificationCheck": true,
        });
        let prepared = self.call("start", &prepare.to_string()).await?;
        let attempt = field(&prepared, "Start attempt ID: ")?;
        let execute = json!({"action": "execute", "startAttemptId": attempt});
        self.call("start", &execute.to_string()).await
    }
}

pub(crate) fn field<'a>(shown: &'a str, label: &str) -> Result<&'a str> {
    let value = shown.lines().find_map(|line| line.strip_prefix(label));
    value.with_context(|| format!("there is no \"{label}\" in:\n{shown}"))
}

pub(crate) fn text_in(json: &[u8], key: &str) -> Result<String> {
    let answer: Value = serde_json::from_slice(json)?;
    let text = answer.get(key).and_then(Value::as_str);
    Ok(text.with_context(|| format!("the server's answer has no `{key}`"))?.into())
}
