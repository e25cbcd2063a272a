//! What a person says about a run reaches its agent, and is known as theirs.

use serde_json::json;

use super::send;
use crate::support::{
    Server, assert_contains,
    workflows::{self, ask, column, text},
};

#[tokio::test]
async fn advice_and_a_late_note_reach_the_agent_and_an_answer_is_the_persons() {
    let server = Server::start().await;
    let owner = server.owner_of("acme").await;
    let agent = owner.token(&["runs", "workflows", "admin"]).await;

    let mut work = ask("work", "Work", "end");
    work["maxRepairs"] = json!(0);
    let parked = agent.answer(&agent.run(workflows::of("Parks", &[work])).await, json!({})).await;
    let page = format!("/runs/{}/decisions", parked.run());
    let advised = [("action", "grant"), ("text", "Give a text")];
    send(&owner, &owner.get(&page).await, &page, &advised).await.redirect();
    let last = agent.current_step(&parked).await;
    assert_contains(&last.0, &["BINDING", "Give a text"]);
    owner.submit(&page, &[("kind", "note"), ("text", "Tell the team")]).await.redirect();
    let end = agent.answer(&last, text("Done")).await;
    assert!(end.is_complete() && !end.0.contains("Give a text"), "{}", end.0);
    assert_contains(&end.0, &["BINDING", "Tell the team"]);

    let first = agent.run(workflows::gated(json!({"notify": "off"}))).await;
    let gate = agent.answer(&first, text("Made")).await;
    let inbox = format!("/inbox/{}", gate.run());
    let form = owner.get(&inbox).await;
    send(&owner, &form, &format!("{inbox}/answer"), &[("field0", "Yes")]).await.redirect();
    agent.error("ATTEMPT_CONFLICT", "step", gate.answer(text("Yes"))).await;
    let history = agent.history(&gate).await;
    assert_eq!(column(&history, "basis"), json!([null, "claimed", "approved"]));
    assert_eq!(column(&history, "by"), json!([null, "owner", "owner"]));
    let timeline = owner.get(&format!("/runs/{}", gate.run())).await.text;
    assert_eq!(
        [">claimed<", ">answered by a person<"].map(|it| timeline.matches(it).count()),
        [1, 1]
    );
    let audit = format!("/api/v1/audit?order=asc&kind=execution&outcome=ok&subject={}", gate.run());
    let details = column(&agent.http.items(&audit).await, "detail");
    assert_eq!(column(details.as_array().unwrap(), "entry"), json!(["start", "step", "answer"]));
    server.operate("audit verify --tenant acme");
}
