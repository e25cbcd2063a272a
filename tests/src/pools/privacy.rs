//! What is the starter's own stays theirs, when their run goes to hosted agents.

use serde_json::json;

use super::*;
use crate::{
    context::push,
    support::{
        call,
        workflows::{self, of},
    },
};

/// A step for the starter's agent, and then one for the pool.
fn handed_on(first: &str, second: &str) -> Value {
    let mut hosted = workflows::ask("hosted", second, "end");
    hosted["pool"] = "coders".into();
    of("Handed on", &[workflows::ask("own", first, "hosted"), hosted])
}

#[tokio::test]
async fn a_claim_finds_no_note_in_the_history_and_no_personal_knowledge() {
    let fleet = Fleet::start(json!({})).await;
    let boss = &fleet.boss;
    boss.json("notes", call("save", json!({"key": "diary", "value": "dear-diary"}))).await;
    let skill = |name| format!("---\nname: {name}\ndescription: How to knit\n---\nKnit {name}");
    push(boss, "personal=true", &[("skills/my-way/SKILL.md", &skill("my-way"))]).await;
    push(boss, "", &[("skills/our-way/SKILL.md", &skill("our-way"))]).await;
    let own = boss.run(handed_on("Read {{note:diary}}", "Knit")).await;
    assert_contains(&own.0, &["dear-diary", "my-way"]);
    boss.answer(&own, text("read it")).await;

    let (claim, run) = (fleet.claim().await, json!(own.run()));
    let search = call("search", json!({"executionId": run, "query": "knit"}));
    let seen = [
        (claim.step().0, "our-way"),
        (claim.agent.call("context", search).await, "our-way"),
        (
            claim.agent.call("session", call("history", json!({"executionId": run}))).await,
            "read it",
        ),
        (
            claim.agent.http.get(&format!("/api/v1/runs/{}/history", own.run())).await.text,
            "read it",
        ),
    ];
    for (text, shared) in seen {
        assert!(text.contains(shared), "{text}");
        assert!(!text.contains("dear-diary") && !text.contains("my-way"), "{text}");
    }
}

#[tokio::test]
async fn only_the_owner_reads_the_output_of_an_agent_that_was_given_their_note() {
    let fleet = Fleet::start(json!({})).await;
    let member = fleet.server.joined(&fleet.owner, "writer@home.example", "member").await;
    let writer = member.token(&["runs", "workflows"]).await;
    writer.json("notes", call("save", json!({"key": "diary", "value": "dear-diary"}))).await;
    let own = writer.run(handed_on("Begin", "Sum up {{note:diary}}")).await;
    writer.answer(&own, text("begun")).await;
    let claim = fleet.claim().await;
    let printed = json!({"offset": 0, "text": format!("{}\n", claim.step().task())});
    expect(fleet.coder.post(&format!("{}/output", claim.path()), printed).await, 204);

    let id = claim.body["claimId"].as_str().unwrap();
    let path = format!("/api/v1/runs/{}/claims/{id}/output", own.run());
    assert_contains(&writer.http.get(&path).await.text, &["dear-diary"]);
    let page = fleet.owner.get(&format!("/runs/{}", own.run())).await.text;
    let overseen = fleet.boss.http.get(&path).await.text;
    let owner = format!("/api/v1/runs/{}/owner", own.run());
    expect(fleet.boss.http.put(&owner, json!({"member": "owner"})).await, 200);
    for text in [overseen, page, fleet.boss.http.get(&path).await.text] {
        assert!(text.contains("sees this output") && !text.contains("dear-diary"), "{text}");
    }
}
