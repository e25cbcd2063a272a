//! A run is shown the values that it was given, and never stands where no answer takes it on.

use serde_json::{Value, json};

use crate::support::{
    Agent, Server, Step, assert_contains, call,
    workflows::{ask, of, text},
};

async fn fork(agent: &Agent, run: &Step, step: i32) -> Result<Step, String> {
    let made =
        agent.http.post(&format!("/api/v1/runs/{}/forks", run.run()), json!({"step": step})).await;
    let made: Value = made.json();
    let id = made["executionId"].as_str().ok_or_else(|| made.to_string())?;
    Ok(agent.current_step(&Step(format!("Process ID: {id}"))).await)
}

#[tokio::test]
async fn a_fork_has_the_notes_as_the_run_read_them() {
    let server = Server::start().await;
    let agent = server.agent().await;
    let save = async |key: &str, value: &str| {
        agent.call("notes", call("save", json!({"key": key, "value": value}))).await;
    };
    let load = json!({
        "id": "load", "type": "read-note", "outputVariable": "it", "singleMode": true,
        "filter": {"keySearch": "target"}, "connections": {"default": "first"},
    });
    let nodes = [
        load,
        ask("first", "{{note:scratch}}", "deploy"),
        ask("deploy", "Deploy to {{load.it.value}} {{note:when}}", "end"),
    ];
    for (key, value) in [("target", "staging"), ("when", "today"), ("scratch", "anything")] {
        save(key, value).await;
    }
    let deploy = agent.answer(&agent.run(of("Deploy", &nodes)).await, text("")).await;
    agent.answer(&deploy, text("")).await;
    save("target", "production").await;
    save("when", "never").await;
    agent.call("notes", call("delete", json!({"key": "scratch"}))).await;

    let forked = fork(&agent, &deploy, 3).await.unwrap();
    assert_eq!(forked.task(), "Deploy to staging today");
    agent.answer(&forked, text("")).await;
    assert_eq!(fork(&agent, &forked, 2).await.unwrap().task(), "Deploy to staging today");

    agent.call("notes", call("delete", json!({"key": "target"}))).await;
    save("target", "production").await;
    assert_contains(&fork(&agent, &deploy, 3).await.err().unwrap(), &["target", "no longer kept"]);
}

#[tokio::test]
async fn a_start_needs_what_a_subgraph_or_a_playbook_prints() {
    let server = Server::start().await;
    let agent = server.agent().await;
    let taking_an_issue = |name, node| {
        let mut workflow = of(name, &[node]);
        workflow["variableRegistry"] =
            json!({"issue": {"type": "integer", "description": "Which", "parameter": true}});
        agent.create(workflow)
    };
    let child = taking_an_issue("Fix", ask("fix", "Fix {{issue}}", "end")).await;
    let playbook = json!({"name": "how", "content": "Fix {{issue}}"});
    agent.call("manage", call("save-playbook", playbook)).await;
    let calling = json!({"id": "call", "type": "subgraph", "graphId": child,
        "inputMapping": {"issue": "issue"}, "connections": {"success": "end"}});

    for (name, node) in [("Calls", calling), ("Quotes", ask("fix", "{{playbook:how}}", "end"))] {
        let workflow = taking_an_issue(name, node).await;
        let prepare = call("prepare", json!({"workflowId": workflow, "parentExecutionId": "none"}));
        let refusal = agent.error("INVALID_INPUT", "start", prepare).await;
        assert_contains(&refusal, &["issue: has no default"]);
        let first = agent.start_with(&workflow, json!({"variables": {"issue": 7}})).await;
        assert_eq!(first.task(), "Fix 7");
    }
}

#[tokio::test]
async fn a_start_needs_what_is_printed_and_a_large_answer_does_not_wedge_its_run() {
    let server = Server::start().await;
    let agent = server.agent().await;
    let nodes = [
        ask("first", "Fix {{issue}}", "second"),
        ask("second", "Go on", "third"),
        ask("third", "{{first.text}}", "end"),
    ];
    let mut workflow = of("Fix", &nodes);
    workflow["variableRegistry"] =
        json!({"issue": {"type": "integer", "description": "Which", "parameter": true}});
    let workflow = agent.create(workflow).await;
    let prepare = call("prepare", json!({"workflowId": workflow, "parentExecutionId": "none"}));
    assert_contains(
        &agent.error("INVALID_INPUT", "start", prepare).await,
        &["issue: has no default"],
    );
    let first = agent
        .start_with(&workflow, json!({"variables": {"issue": 1_234_567_890_123_456_789_u64}}))
        .await;
    assert_eq!(first.task(), "Fix 1234567890123456789");

    let second = agent.answer(&first, text(&"a".repeat(1_200_000))).await;
    assert_contains(&agent.answer(&second, text("kept")).await.0, &["past the limits of a step"]);
    let diagnosis =
        agent.json("session", call("diagnose", json!({"executionId": first.run()}))).await;
    assert_eq!(
        (&diagnosis["continuable"], &diagnosis["causes"][0]["kind"]),
        (&json!(false), &json!("step_fails"))
    );
    agent
        .call("session", call("recover", json!({"executionId": first.run(), "nodeId": "first"})))
        .await;
    let second = agent.answer(&agent.current_step(&first).await, text("short")).await;
    assert_eq!(agent.answer(&second, text("")).await.task(), "short");
}
