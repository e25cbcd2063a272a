//! What a caller sends is heeded exactly, or refused by name.

use reqwest::Method;
use serde_json::{Value, json};

use crate::support::{
    Agent, Http, Server, Step, assert_contains, call,
    workflows::{self, column, text},
};

const CHANGES: &str = "select count(*) from audit_records where outcome = 'ok' and kind !~ '^mcp:'";

async fn rest(agent: &Agent, line: &str, body: &str) -> (u16, String) {
    let (method, path) = line.split_once(' ').unwrap();
    let request = agent.http.request(method.parse().unwrap(), &format!("/api/v1{path}"));
    let answer = Http::send(request.body(body.to_owned())).await;
    (answer.status, answer.text)
}

#[tokio::test]
async fn a_change_refuses_an_argument_that_it_would_ignore() {
    let server = Server::start().await;
    let agent = server.tenant("acme").await;
    let step = agent.run(workflows::echo()).await;
    let (run, attempt) = (step.run(), step.attempt());
    agent.call("notes", call("save", json!({"key": "k", "value": "one"}))).await;
    let before = server.number(CHANGES).await;

    for (tool, mut arguments, name, value) in [
        ("notes", call("delete", json!({"key": "k"})), "version", json!(1)),
        ("notes", call("save", json!({"key": "k", "value": "two"})), "tag", json!("a")),
        ("manage", call("delete", json!({"workflowId": "echo"})), "dryRun", json!(true)),
        ("manage", call("delete", json!({"workflowId": "echo"})), "nodeId", json!("first")),
        ("manage", call("delete-playbook", json!({"name": "p"})), "revision", json!(1)),
        ("manage", call("create-invite", json!({"workflowId": "echo"})), "ttlMinutes", json!(5)),
        ("step", json!({"processId": run, "attemptId": attempt}), "answer", text("Lost")),
        (
            "step",
            json!({"processId": run, "attemptId": attempt, "teleportTo": "redo"}),
            "input",
            text("Lost"),
        ),
        ("start", call("prepare", json!({"workflowId": "echo"})), "parameters", json!({"a": 1})),
        (
            "session",
            call("recover", json!({"executionId": run, "nodeId": "first"})),
            "variables",
            json!({"a": 1}),
        ),
        (
            "context",
            call("note", json!({"executionId": run, "text": "t"})),
            "target",
            json!("user"),
        ),
        ("artifacts", call("delete", json!({"uuid": run})), "name", json!("a.html")),
        ("token", call("upload", json!({})), "workflowId", json!("echo")),
        ("settings", call("reset", json!({"key": "retention.days"})), "value", json!(9)),
    ] {
        arguments[name] = value;
        let refusal = agent.error("INVALID_INPUT", tool, arguments).await;
        assert_contains(&refusal, &[&format!("does not take `{name}`")]);
    }
    let stale = json!({"workflowId": "echo", "visibility": "public", "expectedRevision": 7});
    agent.error("REVISION_CONFLICT", "manage", call("set-visibility", stale)).await;

    for (line, body, name) in [
        ("DELETE /notes/k?version=1", "", "version"),
        ("DELETE /notes/k", r#"{"version": 1}"#, "version"),
        ("DELETE /workflows/echo?dryRun", "", "dryRun"),
        ("PATCH /workflows/echo?dryRun=true", r#"{"metadata": {"version": "2.0.0"}}"#, "dryRun"),
        ("POST /knowledge?dryRun=true", r#"{"files": [], "prune": true}"#, "dryRun"),
        ("DELETE /memory?target=user&thread=shop", "", "thread"),
        (
            &format!("PUT /runs/{run}/attempts/{attempt}"),
            r#"{"answer": {"text": "Lost"}}"#,
            "answer",
        ),
        (
            &format!("PUT /runs/{run}/attempts/{attempt}"),
            r#"{"teleportTo": "redo", "input": {"text": "Lost"}}"#,
            "input",
        ),
        ("GET /runs?workflowId=echo", "", "workflowId"),
    ] {
        let (status, refusal) = rest(&agent, line, body).await;
        assert!(status == 400 && refusal.contains(&format!("`{name}`")), "{line}: {refusal}");
    }
    let conditional = agent.http.request(Method::DELETE, "/api/v1/knowledge/doc/a");
    Http::send(conditional.header("if-match", "\"1\"")).await.refuses(400, "`If-Match`");
    assert_eq!(server.number(CHANGES).await, before);

    agent.call("notes", call("get", json!({"key": "k", "tag": "a read may ignore it"}))).await;
    let blanks = json!({"key": "k", "version": 0, "value": "", "tags": [], "tag": null, "part": 1});
    agent.call("notes", call("delete", blanks)).await;
    assert_eq!(rest(&agent, "DELETE /workflows/echo?dryRun=false&x=", "{}").await.0, 204);
}

#[tokio::test]
async fn a_filter_lists_what_it_names() {
    let server = Server::start().await;
    let agent = server.tenant("acme").await;
    let parent = agent.run(workflows::echo()).await;
    let child = agent.start_with("echo", json!({"parentExecutionId": parent.run()})).await;
    agent.answer(&agent.answer(&child, text("a")).await, text("b")).await;
    let stopped = agent.start("echo").await;
    agent.stop(&stopped).await;
    let runs = |steps: &[&Step]| Value::from_iter(steps.iter().map(|step| step.run()));
    for (query, expected) in [
        ("status=&workflow=&search=&parent=", runs(&[&stopped, &child, &parent])),
        ("status=completed", runs(&[&stopped, &child])),
        ("status=stopped", runs(&[&stopped])),
        ("status=failed", runs(&[&stopped])),
        (&format!("parent={}", parent.run()), runs(&[&child])),
        (&format!("parent={}&status=running", parent.run()), runs(&[])),
    ] {
        let listed = agent.http.items(&format!("/api/v1/runs?{query}")).await;
        assert_eq!(column(&listed, "executionId"), expected, "{query}");
    }

    agent.call("context", call("note", json!({"executionId": parent.run(), "text": "Mind"}))).await;
    let all = agent.http.items("/api/v1/audit?limit=100").await;
    let group =
        |record: &Value| record["kind"].as_str().unwrap().split(':').next().unwrap().to_owned();
    let groups: std::collections::BTreeSet<_> = all.iter().map(group).collect();
    assert!(groups.contains("context"), "{groups:?}");
    for name in groups {
        let found = agent.http.items(&format!("/api/v1/audit?limit=100&kind={name}")).await;
        assert_eq!(found, Vec::from_iter(all.iter().filter(|it| group(it) == name).cloned()));
    }
}

#[tokio::test]
async fn an_integer_stays_exact_and_a_number_that_cannot_is_refused() {
    let server = Server::start().await;
    let agent = server.tenant("acme").await;
    let mut workflow = workflows::echo();
    workflow["nodes"][1]["inputSchema"] = json!({"properties": {"id": {"type": "integer"}}});
    let step = agent.run(workflow.clone()).await;
    let (run, attempt) = (step.run(), step.attempt());

    for number in ["18446744073709551616", "1e999"] {
        let in_a_string = step.answer(format!("{{id: {number}}}").into());
        assert_contains(&agent.error("INVALID_INPUT", "step", in_a_string).await, &["`id`"]);
        let params = json!({"name": "step", "arguments": step.answer(json!({"id": "N"}))});
        let message = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params});
        let request = agent.http.request(Method::POST, "/mcp");
        let request = request.header("content-type", "application/json");
        let sent = request.body(message.to_string().replace("\"N\"", number));
        assert_contains(&Http::send(sent).await.text, &["`input.id` cannot be kept"]);
        for (line, body, field) in [
            (
                &*format!("PUT /runs/{run}/attempts/{attempt}"),
                r#"{"input": {"id": N}}"#,
                "input.id",
            ),
            (
                "POST /starts",
                r#"{"workflowId": "echo", "variables": {"a": [N]}}"#,
                "variables.a[0]",
            ),
            (&format!("POST /runs/{run}/signals/go"), r#"{"payload": N}"#, "payload"),
            ("POST /workflows", "variableRegistry: {id: {default: N}}", "default"),
        ] {
            let (status, refusal) = rest(&agent, line, &body.replace('N', number)).await;
            assert!(
                status == 400 && refusal.contains(&format!("`{field}` cannot be kept")),
                "{refusal}"
            );
        }
    }

    let id = 1_234_567_890_123_456_789_u64;
    let next = agent.answer(&step, json!({"id": id})).await;
    assert_eq!(agent.history(&step).await[1]["input"]["id"], id);
    assert_eq!(agent.answer(&step, json!({"id": id})).await, next);
    for neighbour in [id + 1, 1_234_567_890_123_456_800] {
        agent.error("ATTEMPT_CONFLICT", "step", step.answer(json!({"id": neighbour}))).await;
    }
    // As the first release stored it.
    let rounded = r#"with old as (
        update history set fingerprint = sha256('[{"id":1234567890123456800},null]')
        where kind = 'step' returning 1
    ) select count(*) from old"#;
    assert_eq!(server.number(rounded).await, 1);
    assert_eq!(agent.answer(&step, json!({"id": id})).await, next);
}

#[tokio::test]
async fn a_blank_means_nothing_and_so_destroys_nothing() {
    let server = Server::start().await;
    let agent = server.tenant("acme").await;
    agent.create(workflows::echo()).await;
    let blanks = json!({"visibility": "", "sort": 0, "search": 0, "limit": 0, "part": ""});
    assert_eq!(agent.call("list", blanks).await, agent.call("list", json!({})).await);

    let tags_after = async |tags: Value| {
        agent.call("notes", call("save", json!({"key": 2031, "value": "v", "tags": tags}))).await;
        agent.json("notes", call("get", json!({"key": "2031", "version": 0}))).await["tags"].clone()
    };
    for tags in [json!([7]), json!(""), json!(0), json!([""])] {
        assert_eq!(tags_after(tags).await, json!(["7"]));
    }
    assert_eq!(tags_after(json!([])).await, json!([]));

    let guarded = json!({"workflowId": "echo", "expectedRevision": 0});
    agent.error("REVISION_CONFLICT", "manage", call("delete", guarded)).await;
    let unguarded = json!({"workflowId": "echo", "revision": 1, "expectedRevision": ""});
    let refusal = agent.error("INVALID_INPUT", "manage", call("rollback", unguarded)).await;
    assert_contains(&refusal, &["`expectedRevision` is required"]);

    let after =
        json!({"workflowId": "echo", "nodeId": "first", "afterNodeId": "second", "targetIndex": 0});
    assert_eq!(agent.json("manage", call("move-node", after)).await["toIndex"], 2);
}

#[tokio::test]
async fn an_answer_is_taken_in_a_fence_with_a_line_break_and_with_half_an_emoji() {
    let server = Server::start().await;
    let agent = server.tenant("acme").await;
    agent.create(workflows::echo()).await;
    let stored = async |step: &Step| agent.history(step).await[1]["input"].clone();
    for (input, meant) in [
        (r#""```json\n{\"text\": \"a\"}\n```""#, "a"),
        (r#""{\"text\": \"a\nb\"}""#, "a\nb"),
        (r#"{"text": "a\ud83d"}"#, "a\u{fffd}"),
        (r#""{\"text\": \"\\ude00a\"}""#, "\u{fffd}a"),
    ] {
        let step = agent.start("echo").await;
        let params = json!({"name": "step", "arguments": step.answer(json!("INPUT"))});
        let message = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params});
        let request = agent.http.request(Method::POST, "/mcp");
        let request = request.header("content-type", "application/json");
        Http::send(request.body(message.to_string().replace("\"INPUT\"", input))).await;
        assert_eq!(stored(&step).await, text(meant));
    }

    let step = agent.start("echo").await;
    let line = format!("PUT /runs/{}/attempts/{}", step.run(), step.attempt());
    assert_eq!(rest(&agent, &line, r#"{"input": {"text": "\ud83d\ud83d\ude00"}}"#).await.0, 200);
    assert_eq!(stored(&step).await, text("\u{fffd}😀"));

    let mut workflow = workflows::echo();
    workflow["nodes"][1]["directive"] = "HALF".into();
    workflow["nodes"][1]["inputSchema"] = json!({"properties": {"value": {"type": "string"}}});
    let file = workflow.to_string().replace("HALF", r"\ud83d");
    assert_eq!(rest(&agent, "PUT /workflows/echo", &file).await.0, 200);
    let (step, code) = (agent.start("echo").await, "```json\n{\"port\": 80}\n```");
    assert_eq!(step.task(), "\u{fffd}");
    agent.answer(&step, code.into()).await;
    assert_eq!(agent.context(&step).await["context"]["variables"]["first"], json!({"value": code}));
}
