//! Secrets that are not to be stored at all.

use serde_json::json;

use super::*;
use crate::{
    effects::with_channel,
    support::{
        Step, assert_contains, call,
        workflows::{ask, of},
    },
};

fn workflow() -> Value {
    let wait =
        json!({"id": "wait", "type": "wait", "signal": "go", "connections": {"default": "end"}});
    let registry = json!({"password": {"type": "string", "description": "It", "parameter": true}});
    let policy = json!({"externalVariableWrites": {"password": {}}});
    let workflow = of("Careful", &[ask("work", "{{task}} {{password}}", "wait"), wait]);
    with(workflow, json!({"variableRegistry": registry, "runtimePolicy": policy}))
}

/// Sends a secret in every way but an answer.
async fn tell_secrets(agent: &Agent, workflow: &str) -> Step {
    let said = format!("It is {TOKEN}");
    let start = json!({"task": said, "note": said, "variables": {"password": PASSWORD}, "scope": {"paths": [TOKEN]}});
    let step = agent.start_with(workflow, start).await;
    let run = agent.context(&step).await;
    let everything = json!({
        "executionId": step.run(),
        "expectedRevision": run["revision"],
    });
    let revision = |part: &str| run["metadataRevisions"][part].clone();
    for (action, arguments) in [
        (
            "update-task-title",
            json!({"taskTitle": said, "expectedTaskIdentityRevision": revision("taskIdentity")}),
        ),
        (
            "add-reminder",
            json!({"reminderText": said, "expectedRemindersRevision": revision("reminders")}),
        ),
        (
            "set-variable",
            json!({"variableName": "password", "variableValue": PASSWORD, "expectedContextRevision": revision("context")}),
        ),
    ] {
        agent.call("session", call(action, with(everything.clone(), arguments))).await;
    }
    let question = json!({"executionId": step.run(), "question": said, "options": [said]});
    agent.call("session", call("await-user", question)).await;
    agent
        .call("session", call("update-note", json!({"executionId": step.run(), "note": said})))
        .await;
    for (route, field) in [("signals/go", "payload"), ("stop", "reason")] {
        let path = format!("/api/v1/runs/{}/{route}", step.run());
        let sent = agent.http.post(&path, json!({field: said})).await;
        assert_eq!(sent.status, 200, "{}", sent.text);
    }
    step
}

#[tokio::test]
async fn redact_answers_covers_all_that_a_run_is_sent_and_a_claim_keeps_no_secret() {
    let (server, agent, receiver) = with_channel(&[]).await;
    let nowhere = async || {
        for secret in [TOKEN, PASSWORD] {
            assert_eq!(tables_with(&server, secret).await, [""; 0], "{secret}");
        }
    };

    // Its last refused answer leads to a notification, so the attempt is claimed first.
    let tell = json!({"id": "tell", "type": "user-notification", "message": "Gave up", "connections": {"default": "last"}});
    let bounded = json!({"role": "review", "maxRepairs": 0, "connections": {"success": "last", "invalid": "tell"}});
    let nodes = [with(ask("work", "Work", "last"), bounded), tell, ask("last", "Last", "end")];
    let last =
        agent.answer(&agent.run(of("Bounded", &nodes)).await, json!({"text": [TOKEN]})).await;
    assert_eq!(server.number("select count(*) from history where kind = 'claim'").await, 1);
    let lock = json!({"executionId": last.run(), "reason": format!("Use {TOKEN}")});
    agent.call("lock", call("lock", lock)).await;
    let pin = receiver.wait_for(2).await[1].json();
    assert_contains(pin["data"]["text"].as_str().unwrap(), &["Use [REDACTED:token:"]);
    nowhere().await;

    let careful = agent.create(with(workflow(), json!({"redactAnswers": true}))).await;
    // The second start takes what the engine remembers of the workflow.
    for _ in 0..2 {
        let step = tell_secrets(&agent, &careful).await;
        assert_contains(step.task(), &["It is [REDACTED:token:", " [REDACTED:assignment:"]);
    }
    nowhere().await;

    let (admin, plain) = (server.colleague("boss", "admin").await, agent.create(workflow()).await);
    agent.start_with(&plain, json!({"task": "Warm up", "variables": {"password": "none"}})).await;
    push(&admin, "", "policy.yaml", "redactAnswers: true").await;
    tell_secrets(&agent, &plain).await;
    nowhere().await;

    push(&admin, "", "policy.yaml", "redactAnswers: false").await;
    assert_contains(tell_secrets(&agent, &plain).await.task(), &[TOKEN, PASSWORD]);
    assert_eq!(tables_with(&server, TOKEN).await, ["annotations", "executions", "history"]);
}
