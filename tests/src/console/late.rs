//! What a person says when the run has gone on, is about to end, or has no room left.

use serde_json::json;

use super::{send, typed};
use crate::support::{
    Server, assert_contains, call, eventually,
    workflows::{ask, gated, of, text},
};

const ESSAY: &str = "A long and careful essay";

#[tokio::test]
async fn a_form_that_comes_too_late_gives_its_text_back_and_a_last_comment_is_told() {
    let server = Server::start().await;
    let owner = server.owner_of("acme").await;
    let agent = owner.token(&["runs", "workflows"]).await;

    let first = agent.run(gated(json!({"label": "Look"}))).await;
    let gate = agent.answer(&first, text("Done")).await;
    let inbox = format!("/inbox/{}", gate.run());
    let open = owner.get(&inbox).await;
    agent.answer(&gate, text("The agent's")).await;
    let late = send(&owner, &open, &format!("{inbox}/answer"), &[("field0", ESSAY)]).await;
    assert_contains(&late.text, &["has moved on", ESSAY]);

    let connections = json!({"approved": "end", "returned": "work"});
    let review =
        json!({"id": "review", "type": "approval", "subject": "Go?", "connections": connections});
    let first = agent.run(of("Last", &[ask("work", "Work", "review"), review])).await;
    let held = agent.answer(&first, text("Done")).await;
    let link = held.field("Approval link");
    let open = owner.get(link).await;
    send(&owner, &open, link, &[("decision", "approve"), ("comment", "After five")])
        .await
        .redirect();
    for to in [link, &format!("{link}/reveal")] {
        let late = send(&owner, &open, to, &[("decision", "return"), ("comment", ESSAY)]).await;
        assert!(late.status >= 400 && late.text.contains(ESSAY), "{}", late.text);
    }
    let wait = json!({"executionId": held.run(), "timeoutSeconds": 1});
    assert_contains(&agent.call("session", call("wait", wait)).await, &["BINDING", "> After five"]);

    let workflow = agent.create(of("Gone", &[ask("work", "Work", "end")])).await;
    let editor = format!("/workflows/{workflow}/source");
    let open = owner.get(&editor).await;
    agent.http.bodiless(reqwest::Method::DELETE, &format!("/api/v1/workflows/{workflow}")).await;
    let late = send(&owner, &open, &editor, &[("source", ESSAY)]).await;
    assert_eq!((late.status, &*typed(&late, "source")), (404, ESSAY));
    assert_contains(&late.text, &[r#"action="/workflows/new""#]);
}

#[tokio::test]
async fn at_the_storage_quota_an_agent_reads_and_a_person_ends_the_run_with_advice() {
    let server = Server::start().await;
    let owner = server.owner_of("acme").await;
    let agent = owner.token(&["runs", "workflows"]).await;
    let run = agent.run(of("Full", &[ask("work", "Work", "end")])).await;
    server.operate("tenant quotas acme storedBytes=1000");
    let note = call("save", json!({"key": "one", "value": "x"}));
    eventually("it is full", async || agent.try_call("notes", note.clone()).await?.err()).await;

    agent
        .call("context", call("read", json!({"executionId": run.run(), "ref": "index:step"})))
        .await;
    agent.call("context", call("search", json!({"executionId": run.run(), "query": "x"}))).await;
    let page = format!("/runs/{}/decisions", run.run());
    send(&owner, &owner.get(&page).await, &page, &[("action", "end"), ("text", ESSAY)])
        .await
        .redirect();
    assert_contains(&owner.get(&page).await.text, &["which has ended", ESSAY]);
}
