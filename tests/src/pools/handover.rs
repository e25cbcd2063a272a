//! A run passes between agents: by `pool`, `notBy` and `freshAgent`, and around its waits.

use serde_json::json;

use super::*;
use crate::support::{
    call,
    workflows::{self, of},
};

/// A draft, a review with these fields, and a last word.
fn reviewed(fields: Value) -> Value {
    let mut review = workflows::ask("review", "Review {{draft.text}}", "ship");
    review.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    of(
        "Reviewed",
        &[
            workflows::ask("draft", "Draft", "review"),
            review,
            workflows::ask("ship", "Ship", "end"),
        ],
    )
}

#[tokio::test]
async fn the_reviewer_is_not_the_author_in_a_fork_either() {
    let fleet = Fleet::start(json!({})).await;
    let run =
        fleet.run(&fleet.boss.create(reviewed(json!({"notBy": ["draft"]}))).await, json!({})).await;
    let author = fleet.claim().await;
    let left = author.answer("v1").await;
    assert_released(&left);
    assert!(!left.to_string().contains("Review v1"));
    assert!(fleet.has_no_work().await);
    assert_contains(
        fleet.hosting(&run).await["obstacle"].as_str().unwrap(),
        &["No member", "`notBy`"],
    );

    let checker = fleet.account("checker").await;
    expect(fleet.set_pool("coders", json!({"members": ["coder", "checker"]})).await, 200);
    let reviewer = ask(&checker, "coders", json!({})).await.unwrap();
    assert_eq!(reviewer.step().task(), "Review v1");
    assert_eq!(reviewer.answer("fine").await["step"]["nodeId"], "ship");

    let fork = expect(fleet.post(&format!("/runs/{run}/forks"), json!({"step": 3})).await, 200);
    assert!(fleet.has_no_work().await, "{fork}");
    let again = ask(&checker, "coders", json!({})).await.unwrap();
    assert_eq!((again.step().task(), again.run() == run), ("Review v1", false));
}

#[tokio::test]
async fn with_no_pool_the_author_is_still_no_reviewer_and_a_fresh_agent_is_not_asked_for() {
    let fleet = Fleet::start(json!({})).await;
    let boss = &fleet.boss;
    let review =
        boss.answer(&boss.run(reviewed(json!({"notBy": ["draft"]}))).await, text("v1")).await;
    assert_contains(
        &boss.error("FORBIDDEN", "step", review.answer(text("fine"))).await,
        &["answered draft"],
    );
    let review =
        boss.answer(&boss.run(reviewed(json!({"freshAgent": true}))).await, text("v1")).await;
    assert_eq!(boss.answer(&review, text("fine")).await.task(), "Ship");
}

#[tokio::test]
async fn a_fresh_agent_gets_the_step_once_the_last_runner_has_tidied_up_and_prefers_that_runner() {
    let fleet = Fleet::start(json!({})).await;
    let workflow = fleet.boss.create(reviewed(json!({"freshAgent": true}))).await;
    fleet.run(&workflow, json!({})).await;
    let author = ask(&fleet.coder, "coders", json!({"lingers": true})).await.unwrap();
    assert_released(&author.answer("v1").await);
    assert_eq!(expect(author.heartbeat().await, 200)["ending"], "passed");
    assert!(fleet.has_no_work().await);

    author.release().await;
    fleet.server.sql("update offers set kept_until = kept_until + interval '1 hour'").await;
    assert!(ask(&fleet.coder, "coders", json!({"runner": "host-2"})).await.is_none());
    let reviewer = fleet.claim().await;
    assert_contains(&reviewer.step().0, &["Review v1", "that others have begun"]);
    assert_lost(author.send(&reviewer.body, text("fine")).await);
    // A refusal is the same conversation.
    assert_eq!(
        expect(reviewer.send(&reviewer.body, json!({})).await, 200)["step"]["nodeId"],
        "review"
    );

    // The preference lasts only a few seconds.
    fleet.run(&workflow, json!({})).await;
    fleet.claim().await.answer("v2").await;
    let other = ask(&fleet.coder, "coders", json!({"runner": "host-2", "waitSeconds": 30})).await;
    assert_eq!(other.unwrap().step().task(), "Review v2");
}

#[tokio::test]
async fn a_run_goes_from_a_persons_agent_to_a_pool_and_back() {
    let fleet = Fleet::start(json!({})).await;
    let boss = &fleet.boss;
    let draft = boss.run(reviewed(json!({"pool": "coders"}))).await;
    let memory = json!({"executionId": draft.run(), "target": "user", "operations": [{"op": "add", "text": "Lives in Oslo"}]});
    boss.call("context", call("memory", memory.clone())).await;
    let handed = boss.answer(&draft, text("v1")).await;
    assert_contains(&handed.0, &["pool \"coders\"", "\"wait\""]);
    assert_eq!(boss.answer(&draft, text("v1")).await, handed);

    let wait = boss.call("session", call("wait", json!({"executionId": draft.run()})));
    let hosted = async {
        let claim = fleet.claim().await;
        assert!(!claim.step().0.contains("Oslo"), "{}", claim.step().0);
        claim.agent.error("FORBIDDEN", "context", call("memory", memory)).await;
        claim.agent.answer(&claim.step(), text("fine")).await
    };
    let (back, left) = tokio::join!(wait, hosted);
    assert!(left.0.contains("RELEASED") && !left.0.contains("Oslo") && !left.0.contains("Ship"));
    assert_contains(&back, &["Your next task: Ship", "Lives in Oslo"]);
    assert!(boss.answer(&Step(back), text("done")).await.is_complete());
}

#[tokio::test]
async fn a_waiting_run_costs_no_runner() {
    let fleet = Fleet::start(json!({})).await;
    let connections = json!({"approved": "ship", "returned": "draft"});
    let gate = json!({"id": "gate", "type": "approval", "subject": "{{draft.text}}", "connections": connections});
    let nodes =
        [workflows::ask("draft", "Draft", "gate"), gate, workflows::ask("ship", "Ship", "end")];
    let run = fleet.run(&fleet.boss.create(of("Gated", &nodes)).await, json!({})).await;
    assert_released(&fleet.claim().await.answer("v1").await);
    assert_eq!(fleet.hosting(&run).await["claims"][0]["ending"], "waiting");
    assert_eq!(fleet.get("/pools/coders").await["demand"], 0);

    let path = format!("/approvals/{run}/2");
    let hash = fleet.owner.get(&path).await.field("subjectHash").to_owned();
    fleet.owner.submit(&path, &[("decision", "approve"), ("subjectHash", &hash)]).await.redirect();
    assert_eq!(fleet.claim().await.step().task(), "Ship");
}

#[tokio::test]
async fn a_migration_takes_the_run_from_its_claim_and_into_no_pool_that_is_closed_to_it() {
    let fleet = Fleet::start(json!({})).await;
    expect(fleet.set_pool("closed", json!({"starters": ["coder"]})).await, 201);
    let workflow = fleet.boss.create(reviewed(json!({}))).await;
    let run = fleet.run(&workflow, json!({})).await;
    let claim = fleet.claim().await;
    let changes = json!({"updateNodes": [{"nodeId": "draft", "changes": {"pool": "closed"}}]});
    fleet
        .boss
        .call("manage", call("edit", json!({"workflowId": workflow, "changes": changes})))
        .await;
    expect(fleet.post(&format!("/workflows/{workflow}/migrations"), json!({})).await, 200);

    assert_lost(claim.heartbeat().await);
    assert_contains(&fleet.until_parked(&run).await, &["names a pool"]);
    assert!(ask(&fleet.coder, "closed", json!({})).await.is_none());
    refused(
        fleet.post(&format!("/runs/{run}/resume"), json!({})).await,
        403,
        "FORBIDDEN",
        &["`starters`"],
    );
}
