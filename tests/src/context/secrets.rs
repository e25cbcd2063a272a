use serde_json::json;

use super::{about, push, read, task};
use crate::support::receipts::has_text;
use crate::{
    effects::with_channel,
    support::{
        assert_contains, call,
        workflows::{self, text},
    },
};

const PLANTED: &str = "q8Zr2LmX0vB7nT4kWc9YdH3sJf6GpA1eUo5R";

#[tokio::test]
async fn a_planted_secret_reaches_no_log_notification_audit_export_or_provenance() {
    let (server, agent, receiver) = with_channel(&[("CLEW_LOG", "info,clew=trace")]).await;
    let admin = server.colleague("boss", "admin").await;
    let secret = format!("ghp_{PLANTED}");
    let said = format!("The key is {secret} or ACME-424242.");
    let policy = "secretPatterns: ['ACME-\\d+']\nprompt: {log: full}";
    push(&admin, "", &[("policy.yaml", policy), ("docs/keys.md", &format!("# {said}\n{said}"))])
        .await;
    let notify = json!({
        "id": "tell",
        "type": "user-notification",
        "message": "Said: {{first.text}}",
        "format": "markdown",
        "connections": {"default": "second"},
    });
    let second = task("second", "end", json!({"role": "review", "inputs": [{"from": "first"}]}));
    let workflow = agent
        .create(workflows::of("Leaky", &[task("first", "tell", json!({})), notify, second]))
        .await;

    let env = call(
        "prepare",
        json!({"workflowId": workflow, "contextFiles": [{"path": "api/.env.local", "text": said}]}),
    );
    assert_contains(&agent.error("INVALID_INPUT", "start", env).await, &["may hold secrets"]);
    let start = json!({
        "agent": {"model": secret},
        "systemMessage": said,
        "contextFiles": [{"path": "AGENTS.md", "text": said}],
    });
    let first = agent.start_with(&workflow, start).await;
    agent
        .call(
            "context",
            about(&first, "memory", json!({"operations": [{"op": "add", "text": said}]})),
        )
        .await;
    agent.call("context", about(&first, "note", json!({"text": said}))).await;
    let second = agent.answer(&first, text(&said)).await;
    // The step repeats the notification as its template made it. All that assembly adds is clean.
    let (_, assembled) = second.0.split_once("Your next task").unwrap();
    let refused = agent.answer(&second, json!({"text": [said]})).await;
    let kept =
        refused.0.split('`').find(|part| part.starts_with("artifact:invalid-output")).unwrap();

    let mut seen = vec![first.0.clone(), assembled.into(), refused.0.clone()];
    for reference in ["artifact:first", "doc:keys", "context:AGENTS.md", kept] {
        seen.push(read(&agent, &refused, reference).await);
    }
    seen.push(
        agent
            .call(
                "context",
                about(&agent.start(&workflow).await, "search", json!({"query": "key"})),
            )
            .await,
    );
    seen.push(String::from_utf8(receiver.wait_for(1).await[0].body.to_vec()).unwrap());
    seen.push(agent.http.get("/api/v1/memory").await.text);
    let own = admin.start_with("quick-task", json!({"task": said})).await;
    seen.push(admin.json("context", about(&own, "inspect", json!({}))).await["text"].to_string());
    for text in &seen {
        assert_contains(text, &["[REDACTED:token:", "[REDACTED:custom:"]);
    }
    for step in [1, 5] {
        let record = agent.json("context", about(&first, "inspect", json!({"step": step}))).await;
        assert!(
            record["text"].is_null() && record["manifest"]["redactions"].as_i64() > Some(0),
            "{record}"
        );
        seen.push(record.to_string());
    }
    seen.extend([server.output(), admin.http.get("/api/v1/audit/export").await.text]);
    assert_contains(seen.last().unwrap(), &["memory:write", "knowledge:change", "context:read"]);
    for text in &seen {
        assert!(!text.contains(PLANTED) && !text.contains("424242"), "{text}");
    }
    let stored = async |column: &str| {
        server.number(&format!("select count(*) from history where position('{PLANTED}' in {column}) > 0 and kind <> 'claim'")).await
    };
    let provenances: Vec<_> =
        server.receipts().await.into_iter().filter_map(|it| it.provenance).collect();
    assert!(!provenances.is_empty());
    for kept in provenances.iter().chain(&server.dictionaries().await) {
        assert!(!has_text(kept, PLANTED));
    }
    // A task and an accepted answer are stored as sent, until the policy says otherwise.
    assert_eq!((stored("errors").await, stored("input").await), (0, 2));
    push(&admin, "", &[("policy.yaml", "redactAnswers: true")]).await;
    let echo = agent.answer(&agent.run(workflows::echo()).await, text(&secret)).await;
    assert_contains(echo.task(), &["You said: [REDACTED:token:"]);
    assert_eq!(stored("input").await, 2);
}
