//! A hosted run meets a lock, a withdrawn version, a renamed node, or a change to its pool.

use serde_json::json;

use super::*;
use crate::{
    effects::with_channel,
    locks::pin,
    support::{
        call,
        workflows::{self, echo, of},
    },
};

#[tokio::test]
async fn the_step_after_a_lock_node_is_offered_however_the_lock_is_opened() {
    let (server, _, receiver) = with_channel(&[]).await;
    let fleet = Fleet::on(server, json!({})).await;
    let (boss, operator) = (&fleet.boss, fleet.server.http(&fleet.server.token("operator-token")));
    let channel = "/api/v1/tenants/home/members/owner/channels/webhook";
    expect(operator.put(channel, json!({"url": receiver.url})).await, 200);
    let hold =
        json!({"id": "hold", "type": "lock", "reason": "Why", "connections": {"unlocked": "ship"}});
    let mut nodes =
        [workflows::ask("draft", "Draft", "hold"), hold, workflows::ask("ship", "Ship", "end")];
    let workflow = boss.create(of("Locked", &nodes)).await;

    for is_by_step in [false, true] {
        // The PIN is no answer of an agent's that has reported no cost.
        fleet.run(&workflow, json!({"spendLimit": {"usd": 5}})).await;
        let claim = fleet.claim().await;
        assert_released(&claim.answer("v1").await);
        assert!(fleet.has_no_work().await);
        let (run, pin) = (claim.run(), pin(&receiver));
        if is_by_step {
            let shown = boss.call("session", call("current_step", json!({"executionId": run})));
            boss.answer(&Step(shown.await), json!({"pin": pin})).await;
        } else {
            boss.call("lock", call("unlock", json!({"executionId": run, "pin": pin}))).await;
        }
        assert_eq!(fleet.claim().await.step().task(), "Ship");
    }

    // So it is when only that step names a pool.
    nodes[2]["pool"] = "coders".into();
    let locked = boss.answer(&boss.run(of("Partly", &nodes)).await, text("v1")).await;
    let unlock = call("unlock", json!({"executionId": locked.run(), "pin": pin(&receiver)}));
    boss.call("lock", unlock).await;
    assert_eq!(fleet.claim().await.step().task(), "Ship");
}

#[tokio::test]
async fn a_run_on_a_withdrawn_version_is_parked_at_once_and_goes_on_when_it_is_recovered() {
    let fleet = Fleet::start(json!({})).await;
    let workflow = fleet.boss.create(echo()).await;
    let run = fleet.run(&workflow, json!({})).await;
    let changes = json!({"updateNodes": [{"nodeId": "first", "changes": {"directive": "Anew"}}]});
    let edit = call("edit", json!({"workflowId": workflow, "changes": changes}));
    fleet.boss.call("manage", edit).await;
    expect(fleet.post(&format!("/workflows/{workflow}/versions/1/withdraw"), json!({})).await, 200);

    assert!(fleet.has_no_work().await);
    assert_contains(fleet.hosting(&run).await["parked"].as_str().unwrap(), &["withdrawn"]);
    let resumed = fleet.post(&format!("/runs/{run}/resume"), json!({})).await;
    refused(resumed, 400, "INVALID_INPUT", &["Recover the run"]);
    let recover = call("recover", json!({"executionId": run, "nodeId": "first"}));
    fleet.boss.call("session", recover).await;
    assert_eq!(fleet.claim().await.step().task(), "Anew");
}

#[tokio::test]
async fn the_author_is_no_reviewer_after_a_migration_has_renamed_their_node() {
    let fleet = Fleet::start(json!({})).await;
    let reviewed = |first: &str| {
        let mut review = workflows::ask("review", "Review", "end");
        review["notBy"] = json!([first]);
        of("Reviewed", &[workflows::ask(first, "Draft", "review"), review])
    };
    let workflow = fleet.boss.create(reviewed("draft")).await;
    let run = fleet.run(&workflow, json!({})).await;
    assert_released(&fleet.claim().await.answer("v1").await);

    let path = format!("/api/v1/workflows/{workflow}");
    expect(fleet.boss.http.put(&path, reviewed("write")).await, 200);
    let renamed = json!({"mapping": {"nodes": {"draft": "write"}}});
    let moved = fleet.post(&format!("/workflows/{workflow}/migrations"), renamed).await;
    assert_contains(&moved.text, &["\"moved\""]);
    assert!(fleet.has_no_work().await);
    assert_contains(fleet.hosting(&run).await["obstacle"].as_str().unwrap(), &["`notBy`"]);
}

#[tokio::test]
async fn whoever_leaves_a_pool_loses_their_claim_at_once() {
    let fleet = Fleet::start(json!({"leaseSeconds": 3600})).await;
    fleet.run(&fleet.boss.create(echo()).await, json!({})).await;
    let (claim, other) = (fleet.claim().await, fleet.account("other").await);
    expect(fleet.set_pool("coders", json!({"members": ["other"]})).await, 200);
    assert_lost(claim.send(&claim.body, text("late")).await);
    assert!(ask(&other, "coders", json!({"waitSeconds": 30})).await.is_some());
}

#[tokio::test]
async fn saving_the_form_of_a_pool_that_nobody_may_send_work_to_leaves_it_so() {
    let fleet = Fleet::start(json!({"starters": []})).await;
    let page = fleet.owner.get("/pools/coders").await;
    let form = [("members", "coder"), ("starters", page.field("starters"))];
    fleet.owner.submit("/pools/coders", &form).await.redirect();
    assert_eq!(fleet.get("/pools/coders").await["starters"], json!([]));
}
