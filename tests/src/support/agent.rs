//! Clients of the server: plain HTTP, and an agent on top of it.

use reqwest::{Method, RequestBuilder, header::HeaderMap};
use serde_json::{Value, json};

/// For loopback: it uses no proxy, and spends no time on the system's certificates.
pub fn client() -> reqwest::ClientBuilder {
    #[expect(deprecated, reason = "ring is the one provider that Clew is built with")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    reqwest::Client::builder().no_proxy().tls_certs_only([])
}

#[derive(Clone)]
pub struct Http {
    client: reqwest::Client,
    pub url: String,
    pub token: String,
}

pub struct Response {
    pub status: u16,
    pub headers: HeaderMap,
    pub text: String,
}

impl Response {
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.text).unwrap_or_else(|_| panic!("not JSON: {}", self.text))
    }

    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }
}

impl Http {
    pub fn new(url: &str, token: &str) -> Self {
        Self { client: client().build().unwrap(), url: url.into(), token: token.into() }
    }

    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let request = self.client.request(method, format!("{}{path}", self.url));
        if self.token.is_empty() { request } else { request.bearer_auth(&self.token) }
    }

    pub async fn try_send(request: RequestBuilder) -> reqwest::Result<Response> {
        let response = request.send().await?;
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        Ok(Response { status, headers, text: response.text().await? })
    }

    pub async fn send(request: RequestBuilder) -> Response {
        Self::try_send(request).await.unwrap()
    }

    pub async fn post(&self, path: &str, body: Value) -> Response {
        Self::send(self.request(Method::POST, path).json(&body)).await
    }

    pub async fn put(&self, path: &str, body: Value) -> Response {
        Self::send(self.request(Method::PUT, path).json(&body)).await
    }

    pub async fn bodiless(&self, method: Method, path: &str) -> Response {
        Self::send(self.request(method, path)).await
    }

    pub async fn get(&self, path: &str) -> Response {
        self.bodiless(Method::GET, path).await
    }

    /// The items of all the pages of a list. `path` has a query already.
    pub async fn items(&self, path: &str) -> Vec<Value> {
        let (mut items, mut next) = (Vec::new(), Some(path.to_owned()));
        while let Some(page) = next {
            let page = self.get(&page).await;
            assert_eq!(page.status, 200, "{}", page.text);
            items.extend(page.json()["items"].as_array().unwrap().clone());
            next = page.json()["nextCursor"].as_str().map(|at| format!("{path}&cursor={at}"));
        }
        items
    }

    pub fn rpc(&self, method: &str, params: Value) -> RequestBuilder {
        let message = json!({"jsonrpc": "2.0", "id": 7, "method": method, "params": params});
        self.request(Method::POST, "/mcp").json(&message)
    }

    pub async fn legacy(&self, method: &str, params: Value) -> Response {
        Self::send(self.rpc(method, params)).await
    }

    pub async fn modern(&self, method: &str, params: Value) -> Response {
        self.declaring(json!({}), method, params).await
    }

    /// A modern request from a client with these capabilities.
    pub async fn declaring(
        &self,
        capabilities: Value,
        method: &str,
        mut params: Value,
    ) -> Response {
        params["_meta"] = json!({
            "io.modelcontextprotocol/protocolVersion": "2026-07-28",
            "io.modelcontextprotocol/clientCapabilities": capabilities,
        });
        let name = ["name", "uri", "taskId"].iter().find_map(|field| params[field].as_str());
        let name = name.unwrap_or_default().to_owned();
        let request = self.rpc(method, params).header("MCP-Protocol-Version", "2026-07-28");
        Self::send(request.header("Mcp-Method", method).header("Mcp-Name", name)).await
    }
}

#[derive(Clone)]
pub struct Agent {
    pub http: Http,
}

/// What an agent was shown.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Step(pub String);

impl Step {
    pub fn field(&self, label: &str) -> &str {
        let value = self.0.lines().find_map(|line| line.strip_prefix(label)?.strip_prefix(": "));
        value.unwrap_or_else(|| panic!("no {label} in:\n{}", self.0))
    }

    pub fn run(&self) -> &str {
        self.field("Process ID")
    }

    pub fn attempt(&self) -> &str {
        self.field("Step attempt ID")
    }

    pub fn task(&self) -> &str {
        let (_, rest) = self.0.split_once("Your next task: ").expect(&self.0);
        rest.rsplit_once("\n\nSuccess criteria: ").expect(&self.0).0
    }

    pub fn is_complete(&self) -> bool {
        self.0.split("\n\n").nth(1) == Some("Workflow completed successfully")
    }

    /// The arguments of `step`.
    pub fn answer(&self, input: Value) -> Value {
        json!({"processId": self.run(), "attemptId": self.attempt(), "input": input})
    }
}

/// The arguments of one of a tool's actions.
pub fn call(action: &str, mut arguments: Value) -> Value {
    arguments["action"] = action.into();
    arguments
}

impl Agent {
    pub async fn connect(http: Http) -> Self {
        let opened = http.legacy("initialize", json!({"protocolVersion": "2025-11-25"})).await;
        assert_eq!(opened.status, 200, "{}", opened.text);
        Self { http }
    }

    /// The same credential at another address.
    pub fn at(&self, url: &str) -> Self {
        Self { http: Http::new(url, &self.http.token) }
    }

    /// The tool's text or its error. `None` if no answer came from the tool.
    pub async fn try_call(&self, tool: &str, arguments: Value) -> Option<Result<String, String>> {
        let request = self.http.rpc("tools/call", json!({"name": tool, "arguments": arguments}));
        let result = &Http::try_send(request).await.ok()?.json()["result"];
        let text = result["content"][0]["text"].as_str()?.to_owned();
        assert!(text.len() <= 64_000, "{tool} answered with {} bytes", text.len());
        Some(if result["isError"] == true { Err(text) } else { Ok(text) })
    }

    /// The whole answer, from its parts if it is long.
    pub async fn call(&self, tool: &str, mut arguments: Value) -> String {
        let (mut whole, mut part) = (String::new(), 0);
        loop {
            let answer = self.try_call(tool, arguments.clone()).await.unwrap();
            let text = answer.unwrap_or_else(|error| panic!("{error}"));
            match text.rsplit_once("\n\n[This is part ") {
                Some((last, note)) if note.ends_with("It is the last.]") => return whole + last,
                Some((some, _)) => (whole, part) = (whole + some, part.max(1) + 1),
                None if text.starts_with(r#"{"truncated":"#) && text.contains("each `part`") => {
                    part = 1
                }
                None => return text,
            }
            arguments["part"] = part.into();
        }
    }

    pub async fn json(&self, tool: &str, arguments: Value) -> Value {
        serde_json::from_str(&self.call(tool, arguments).await).unwrap()
    }

    /// The text of a call that must fail with `code`.
    pub async fn error(&self, code: &str, tool: &str, arguments: Value) -> String {
        let error = self.try_call(tool, arguments).await.unwrap().unwrap_err();
        super::assert_contains(
            &error,
            &[&format!("Error code: {code}\n"), "AGENT INSTRUCTIONS:\n1. ", "\nDo NOT "],
        );
        error
    }

    /// Returns the workflow's id.
    pub async fn create(&self, workflow: Value) -> String {
        let saved = self.json("manage", json!({"action": "create", "workflow": workflow})).await;
        saved["workflowId"].as_str().unwrap().into()
    }

    /// Returns the arguments that execute the prepared run.
    pub async fn prepare(&self, workflow: &str, mut arguments: Value) -> Value {
        arguments["action"] = "prepare".into();
        arguments["workflowId"] = workflow.into();
        let prepared = Step(self.call("start", arguments).await);
        json!({"action": "execute", "startAttemptId": prepared.field("Start attempt ID")})
    }

    pub async fn start_with(&self, workflow: &str, arguments: Value) -> Step {
        Step(self.call("start", self.prepare(workflow, arguments).await).await)
    }

    pub async fn start(&self, workflow: &str) -> Step {
        self.start_with(workflow, json!({})).await
    }

    /// Creates a workflow and starts it.
    pub async fn run(&self, workflow: Value) -> Step {
        self.start(&self.create(workflow).await).await
    }

    pub async fn answer(&self, step: &Step, input: Value) -> Step {
        Step(self.call("step", step.answer(input)).await)
    }

    pub async fn current_step(&self, step: &Step) -> Step {
        Step(
            self.call("session", json!({"action": "current_step", "executionId": step.run()}))
                .await,
        )
    }

    pub async fn context(&self, step: &Step) -> Value {
        self.json("session", json!({"action": "execution_context", "executionId": step.run()}))
            .await
    }

    /// Every page of the run's history.
    pub async fn history(&self, step: &Step) -> Vec<Value> {
        let mut entries = Vec::new();
        loop {
            let query =
                json!({"action": "history", "executionId": step.run(), "offset": entries.len()});
            let page = self.json("session", query).await;
            entries.extend_from_slice(page["entries"].as_array().unwrap());
            if page["hasMore"] == false {
                assert_eq!(page["total"], entries.len());
                return entries;
            }
        }
    }

    pub async fn stop(&self, step: &Step) -> Value {
        let revision = &self.context(step).await["revision"];
        let stop = json!({
            "action": "stop-execution",
            "executionId": step.run(),
            "expectedRevision": revision,
            "reason": "No longer needed",
        });
        self.json("session", stop).await
    }
}
