//! What keeps branches from starting, and what they may spend.

use super::*;

async fn error_of(fleet: &Fleet, run: &str) -> String {
    fleet.until_at(run, "escalate").await["error"].as_str().unwrap().into()
}

#[tokio::test]
async fn what_cannot_fan_out_says_why_and_leaves_no_branch() {
    let fleet = Fleet::with_parts().await;
    for (fields, items, words) in [
        (
            json!({"items": "items[0]"}),
            json!([{"a": 1}]),
            "`items[0]` must be an array, and is an object",
        ),
        (json!({}), Value::from_iter(0..10_001), "the limit is 10000"),
        (json!({"graphId": "gone"}), json!([1]), "\"gone\" cannot run"),
    ] {
        let run = fleet.fan_out(fields, items).await;
        assert_contains(&error_of(&fleet, &run).await, &[words]);
    }
    assert_eq!(fleet.server.number("select count(*) from executions").await, 3);

    let itself = call("create", json!({"workflow": whole("Itself", json!({"graphId": "itself"}))}));
    assert_contains(
        &fleet.boss.error("INVALID_WORKFLOW", "manage", itself).await,
        &["its own workflow"],
    );
    let elsewhere = fleet.boss.create(whole("Elsewhere", json!({"pool": "nobody"}))).await;
    let start = json!({"workflowId": elsewhere, "variables": {"items": [1]}});
    refused(fleet.post("/runs", start).await, 400, "INVALID_INPUT", &["no pool 'nobody'"]);
}

#[tokio::test]
async fn an_item_that_does_not_fit_fails_its_branch_alone() {
    let fleet = Fleet::start(json!({})).await;
    let registry = json!({"item": {"description": "A number", "type": "number"}});
    fleet.boss.create(with(part(), json!({"variableRegistry": registry}))).await;
    let run = fleet.fan_out(json!({"tolerate": 1}), json!(["one", 2])).await;
    fleet.claim().await.answer("B").await;
    let fan = fleet.until_at(&run, "report").await;
    assert_eq!(column(results(&fan), "status"), json!(["failed", "completed"]));
    assert_contains(
        fan["results"][0]["error"].as_str().unwrap(),
        &["could not start", "item", "number"],
    );
}

/// Two workflows that fan out into each other, over the same list.
async fn circle(fleet: &Fleet, items: Value) -> String {
    for (name, other) in [("Ping", "pong"), ("Pong", "ping")] {
        let fields = json!({"graphId": other, "inputMapping": {"items": "items"}, "maxActive": 2});
        let mut workflow = whole(name, fields);
        workflow["nodes"][3] = json!({"id": "escalate", "type": "end", "outcome": "failed"});
        fleet.boss.create(workflow).await;
    }
    let run = fleet.run("ping", json!({"pool": null, "variables": {"items": items}})).await;
    let result = fleet.result(&run).await;
    assert_eq!(result["status"], "failed");
    eventually("no run lives", async || (fleet.live_runs().await == 0).then_some(())).await;
    result["output"]["fan"].to_string()
}

#[tokio::test]
async fn workflows_that_fan_out_into_each_other_end_at_the_depth_limit() {
    assert_contains(
        &circle(&Fleet::start(json!({})).await, json!([1, 2])).await,
        &["nest at most 4 deep"],
    );
}

#[tokio::test]
async fn one_limit_holds_for_the_whole_tree() {
    let fleet = Fleet::start(json!({})).await;
    assert_contains(
        &circle(&fleet, Value::from_iter(0..6_000)).await,
        &["6000 more would pass the limit of 10000"],
    );
    assert_eq!(fleet.server.number("select count(*) from branches").await, 6_000);
}

#[tokio::test]
async fn near_the_limit_of_live_runs_branches_take_turns_and_at_it_the_node_fails() {
    let fleet = Fleet::with_parts().await;
    fleet.server.operate("tenant quotas home liveRuns=3");
    let run = fleet.fan_out(json!({}), json!([1, 2, 3, 4, 5])).await;
    for _ in 0..5 {
        let claim = fleet.claim().await;
        assert!(fleet.live_runs().await <= 3);
        claim.answer("ok").await;
    }
    assert_eq!(fleet.until_at(&run, "report").await["succeeded"], 5);

    fleet.run("part", json!({"pool": null})).await;
    let last = fleet.fan_out(json!({}), json!([1, 2])).await;
    assert_contains(&error_of(&fleet, &last).await, &["limit of 3 live runs"]);
    assert_eq!(fleet.statuses(&last).await, json!(["stopped", "stopped"]));
    assert_eq!(fleet.live_runs().await, 3);
}

async fn limited(fleet: &Fleet, max_active: u8, limit: Value) -> String {
    let workflow = fleet.boss.create(whole("Whole", json!({"maxActive": max_active}))).await;
    fleet
        .run(
            &workflow,
            json!({"pool": null, "spendLimit": limit, "variables": {"items": [1, 2, 3, 4, 5]}}),
        )
        .await
}

#[tokio::test]
async fn the_parents_spend_limit_covers_its_branches() {
    let fleet = Fleet::with_parts().await;
    let run = limited(&fleet, 2, json!({"tokens": 1000})).await;
    let claims = fleet.claims(2).await;
    claims[0].report("a", 600, None).await;
    claims[1].report("b", 400, None).await;
    for claim in &claims {
        assert_lost(claim.send(&claim.body, text("more")).await);
    }
    assert_contains(&fleet.until_parked(&run).await, &["limit of tokens"]);
    assert!(fleet.has_no_work().await);
    let inbox = fleet.owner.get("/inbox").await.text;
    assert!(inbox.contains(&run) && !inbox.contains(claims[0].run()));
    assert_contains(&fleet.step_of(&run).await.0, &["parked with the run", "limit of tokens"]);
    let fork = fleet.post(&format!("/runs/{}/forks", claims[0].run()), json!({"step": 2})).await;
    let fork = expect(fork, 200);
    assert_eq!(fleet.hosting(id(&fork)).await["spendLimit"], json!({"tokens": 1000}));
    fleet.printed(&format!("run stop {}", id(&fork)));
    let alone =
        fleet.post(&format!("/runs/{}/resume", claims[0].run()), json!({"reset": true})).await;
    refused(alone, 400, "INVALID_INPUT", &[&run]);

    expect(
        fleet.post(&format!("/runs/{run}/resume"), json!({"spendLimit": {"tokens": 5000}})).await,
        200,
    );
    for _ in 0..5 {
        fleet.claim().await.answer("ok").await;
    }
    assert_eq!(fleet.until_at(&run, "report").await["succeeded"], 5);
}

#[tokio::test]
async fn under_a_limit_of_dollars_branches_that_report_nothing_park_their_parent() {
    let fleet = Fleet::with_parts().await;
    let run = limited(&fleet, 1, json!({"usd": 1})).await;
    for _ in 0..3 {
        fleet.claim().await.answer("ok").await;
    }
    assert_contains(&fleet.until_parked(&run).await, &["reports no cost"]);
    assert!(fleet.has_no_work().await);
}
