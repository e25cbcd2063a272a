use serde_json::json;

use crate::support::{
    Server, Step, assert_contains, call, eventually,
    workflows::{column, counter, echo, text},
};

#[tokio::test]
async fn only_the_start_of_a_long_refused_answer_is_kept() {
    let server = Server::start().await;
    let agent = server.agent().await;
    let first = agent.run(echo()).await;
    let wrong = json!({"txet": "word ".repeat(200_000)});
    let refused = agent.answer(&first, wrong.clone()).await;
    assert_contains(&refused.0, &["VALIDATION ERROR"]);
    assert!(server.number("select max(length(input))::bigint from history").await < 20_000);

    // The whole of it still tells a repeated call from another.
    assert_eq!(agent.answer(&first, wrong.clone()).await, refused);
    let other = json!({"txet": "word ".repeat(200_001)});
    agent.error("ATTEMPT_CONFLICT", "step", first.answer(other)).await;

    let again = agent.answer(&refused, json!({"txet": "short"})).await;
    let second = agent.answer(&again, text("right")).await;
    agent.answer(&second, text("done")).await;
    let history = agent.history(&first).await;
    let kept = &history[1]["input"]["$cut"];
    assert_eq!(kept["bytes"], wrong.to_string().len());
    assert!(kept["start"].as_str().unwrap().starts_with(r#"{"txet":"word word "#), "{kept}");
    assert_eq!(history[2]["input"], json!({"txet": "short"}));

    let forks = format!("/api/v1/runs/{}/forks", first.run());
    let fork = agent.http.post(&forks, json!({"step": 5})).await.json();
    let fork = Step(format!("Process ID: {}", fork["executionId"].as_str().unwrap()));
    assert_eq!(agent.current_step(&fork).await.task(), "You said: right");
}

#[tokio::test]
async fn a_full_tenant_is_refused_new_work_and_can_still_read_stop_and_delete() {
    let server = Server::with(&[("CLEW_STORED_BYTES_PER_TENANT", "1000000")]).await;
    let owner = server.owner_of("acme").await;
    let (acme, other) = (owner.token(&["runs", "workflows"]).await, server.tenant("other").await);
    let workflow = acme.create(counter()).await;
    let (first, spare) = (acme.start(&workflow).await, acme.start(&workflow).await);
    let note = |key: &str, bytes| call("save", json!({"key": key, "value": "x".repeat(bytes)}));
    acme.call("notes", note("large", 100_000)).await;

    // Each takes 200 kB: once in the history, and once as the run's variable, which the next replaces.
    let (mut step, mut answers) = (first.clone(), Vec::new());
    let refusal = loop {
        let answer = step.answer(text(&answers.len().to_string().repeat(100_000)));
        match acme.try_call("step", answer.clone()).await.unwrap() {
            Ok(next) => step = Step(next),
            Err(refusal) => break refusal,
        }
        answers.push(answer);
        assert!(answers.len() < 10, "nothing was refused");
    };
    assert_contains(
        &refusal,
        &["LIMIT_EXCEEDED", "`storedBytes` of 1000000", "nothing is deleted"],
    );
    let usage = server.operate("tenant usage acme");
    assert_contains(&usage, &["of its quota of 1000000."]);
    let page = owner.get("/usage").await;
    assert_contains(&page.text, &["of 1.0 MB"]);

    server.operate("tenant quotas acme storedBytes=400000");
    let full = async |tool, arguments| {
        assert_contains(&acme.error("LIMIT_EXCEEDED", tool, arguments).await, &["`storedBytes`"]);
    };
    full("step", step.answer(text("small"))).await;
    full("start", call("prepare", json!({"workflowId": workflow}))).await;
    full("notes", note("small", 1)).await;
    full("manage", call("create", json!({"workflow": echo()}))).await;
    full("manage", call("save-playbook", json!({"name": "style", "content": "x"}))).await;
    full("artifacts", call("upload", json!({"name": "a.html", "content": "<html></html>"}))).await;
    let files = json!({"files": [{"path": "docs/a.md", "text": "# A"}]});
    assert_contains(&acme.http.post("/api/v1/knowledge", files).await.text, &["`storedBytes`"]);

    other.answer(&other.run(counter()).await, text("a")).await;
    assert_eq!(acme.current_step(&first).await, step);
    assert_eq!(acme.call("step", answers.pop().unwrap()).await, step.0);
    assert_eq!(acme.stop(&spare).await["changed"], true);

    let operator = server.http(&server.token("operator-token"));
    let stored = &operator.get("/api/v1/tenants/acme/usage").await.json()["storage"];
    assert_eq!(stored["limitBytes"], 400_000);
    let just_short = stored["storedBytes"].as_u64().unwrap() - 1_000;
    server.operate(&format!("tenant quotas acme storedBytes={just_short}"));
    acme.call("notes", call("delete", json!({"key": "large"}))).await;
    let answer = step.answer(text("small"));
    eventually("there is room", async || acme.try_call("step", answer.clone()).await?.ok()).await;

    let refusals = "select count(*) from audit_events where outcome = 'LIMIT_EXCEEDED'";
    eventually("the refusals are audited", async || {
        (server.number(refusals).await > 0).then_some(())
    })
    .await;
    let changes = server.records("acme", "--kind admin:quotas_set");
    assert_eq!(column(&changes, "detail")[0], json!({"storedBytes": 400_000}));
}
