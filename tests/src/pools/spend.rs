//! Usage, and the limits of a run and of a pool.

use serde_json::json;

use super::*;
use crate::support::workflows::{column, counter, echo};

#[tokio::test]
async fn a_run_is_parked_at_its_limit_until_a_person_raises_it() {
    let fleet = Fleet::start(json!({})).await;
    let workflow = fleet.boss.create(echo()).await;
    let run = fleet.run(&workflow, json!({"spendLimit": {"tokens": 1000}})).await;
    let claim = fleet.claim().await;
    for _ in 0..3 {
        claim.report("first", 600, Some(0.25)).await;
    }
    expect(claim.heartbeat().await, 200);
    claim.report("second", 400, Some(0.5)).await;
    assert_lost(claim.heartbeat().await);
    assert_lost(claim.send(&claim.body, text("late")).await);
    assert_contains(&fleet.until_parked(&run).await, &["limit of tokens"]);
    assert!(fleet.has_no_work().await);
    let spent = fleet.hosting(&run).await["spent"].clone();
    assert_eq!(json!([spent["inputTokens"], spent["usd"]]), json!([1000, 0.75]));

    let resume = async |body| fleet.post(&format!("/runs/{run}/resume"), body).await;
    refused(
        resume(json!({})).await,
        400,
        "INVALID_INPUT",
        &["used 1000 tokens", "spendLimit.tokens"],
    );
    expect(resume(json!({"spendLimit": {"tokens": 5000}})).await, 200);
    assert_contains(&fleet.claim().await.step().0, &["Say something", "half done"]);
}

#[tokio::test]
async fn a_run_with_no_pool_keeps_to_its_limit_too() {
    let fleet = Fleet::start(json!({})).await;
    let (boss, limit) = (&fleet.boss, json!({"spendLimit": {"usd": 1}}));
    let step = boss.start_with(&boss.create(echo()).await, limit).await;
    let usage = json!({"model": "m", "calls": 1, "inputTokens": 900_000_000, "outputTokens": 1, "usd": 2700});
    expect(fleet.post(&format!("/runs/{}/usage", step.run()), usage).await, 200);
    assert_contains(
        &boss.error("STEP_PARKED", "step", step.answer(text("more"))).await,
        &["limit of dollars"],
    );
    expect(fleet.post(&format!("/runs/{}/resume", step.run()), json!({"reset": true})).await, 200);
    assert_eq!(fleet.status(step.run()).await, "waiting-agent");
    assert_eq!(boss.answer(&step, text("more")).await.task(), "You said: more");
}

#[tokio::test]
async fn a_limit_of_dollars_holds_against_an_agent_that_reports_no_cost() {
    let fleet = Fleet::start(json!({})).await;
    let (workflow, limit) = (fleet.boss.create(counter()).await, json!({"spendLimit": {"usd": 5}}));
    let run = fleet.run(&workflow, limit.clone()).await;
    fleet.claim().await.report("one", 10, None).await;
    assert_contains(&fleet.until_parked(&run).await, &["reports no cost"]);
    assert_eq!(fleet.hosting(&run).await["spent"]["usd"], Value::Null);

    // Nor does silence get round it. A report may follow its step's answer.
    let run = fleet.run(&workflow, limit).await;
    let claim = fleet.claim().await;
    let second = claim.answer("1").await;
    claim.report("one", 10, Some(0.0)).await;
    let third = expect(claim.send(&second, text("2")).await, 200);
    assert_released(&expect(claim.send(&third, text("3")).await, 200));
    assert_contains(&fleet.until_parked(&run).await, &["reports no cost"]);
}

#[tokio::test]
async fn a_run_is_parked_when_its_time_is_up() {
    let fleet = Fleet::start(json!({})).await;
    let run = fleet
        .run(&fleet.boss.create(echo()).await, json!({"spendLimit": {"duration": "1h"}}))
        .await;
    let claim = fleet.claim().await;
    let age = "update executions set created_at = created_at - interval '1 hour';
               update run_spends set due_at = due_at - interval '1 hour'";
    fleet.server.sql(age).await;
    assert_contains(&fleet.until_parked(&run).await, &["time limit"]);
    assert_lost(claim.heartbeat().await);
    let longer = json!({"spendLimit": {"duration": "90m"}});
    assert_eq!(
        expect(fleet.post(&format!("/runs/{run}/resume"), longer.clone()).await, 200)["spendLimit"],
        longer["spendLimit"]
    );
    fleet.claim().await;
}

#[tokio::test]
async fn a_pool_offers_nothing_past_its_days_limit_and_usage_adds_up() {
    let fleet = Fleet::start(json!({"spendLimit": {"tokensPerDay": 100}})).await;
    let workflow = fleet.boss.create(echo()).await;
    let runs = [fleet.run(&workflow, json!({})).await, fleet.run(&workflow, json!({})).await];
    fleet.claim().await.report("one", 100, Some(0.1)).await;
    assert!(fleet.has_no_work().await);
    assert_contains(
        fleet.hosting(&runs[1]).await["obstacle"].as_str().unwrap(),
        &["today's spend limit"],
    );
    assert_eq!(fleet.get("/pools/coders").await["demand"], 1);
    fleet.server.sql("update daily_spends set day = day - 1").await;
    fleet.claim().await.report("one", 30, None).await;

    let groups =
        async |http: &Http, by: &str| http.items(&format!("/api/v1/usage?groupBy={by}")).await;
    let days = groups(&fleet.boss.http, "day").await;
    assert_eq!(
        (column(&days, "inputTokens"), column(&days, "usd")),
        (json!([100, 30]), json!([0.1, null]))
    );
    for (by, key) in
        [("pool", "coders"), ("member", "coder"), ("model", "m"), ("workflow", "owner/echo")]
    {
        let all = groups(&fleet.boss.http, by).await;
        assert_eq!(
            json!([column(&all, "key"), all[0]["usd"], all[0]["usdAtLeast"]]),
            json!([[key], null, 0.1])
        );
    }
    assert_eq!(groups(&fleet.account("checker").await, "day").await, [] as [Value; 0]);
}

#[tokio::test]
async fn an_ended_claim_reports_for_a_while_and_raising_one_limit_keeps_the_others() {
    let fleet = Fleet::start(json!({})).await;
    let limit = json!({"spendLimit": {"usd": 5, "tokens": 100}});
    let run = fleet.run(&fleet.boss.create(echo()).await, limit).await;
    let claim = fleet.claim().await;
    claim.release().await;
    claim.report("last words", 10, None).await;
    assert_eq!(fleet.hosting(&run).await["parked"], Value::Null);

    fleet.server.sql("update pool_claims set expires_at = now() - interval '6 minutes'").await;
    let usage = json!({"model": "m", "calls": 1, "inputTokens": 1000, "outputTokens": 0});
    assert_lost(claim.agent.http.post(&format!("/api/v1/runs/{run}/usage"), usage).await);

    let raise = json!({"spendLimit": {"tokens": 200}});
    let after = expect(fleet.post(&format!("/runs/{run}/resume"), raise).await, 200);
    assert_eq!(after["spent"]["inputTokens"], 10);
    assert_eq!(after["spendLimit"].to_string(), r#"{"tokens":200,"usd":5.0}"#);
}
