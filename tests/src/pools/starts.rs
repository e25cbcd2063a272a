//! Starting in one call, and all that is refused before anything starts.

use futures_util::future::join_all;
use serde_json::json;

use super::*;
use crate::support::workflows::{self, echo, of};

#[tokio::test]
async fn a_key_gives_one_run_however_often_and_wherever_it_is_sent() {
    let fleet = Fleet::start(json!({})).await;
    let (workflow, replica) = (fleet.boss.create(echo()).await, fleet.server.replica().await);
    let gateways = [fleet.boss.http.clone(), replica.http(&fleet.boss.http.token)];
    let body = json!({"workflowId": workflow, "task": "t", "pool": "coders"});
    for (path, runs) in [("/runs", 1), ("/starts", 2)] {
        let all =
            join_all((0..16).map(|n| keyed(&gateways[n % 2], path, path, body.clone()))).await;
        let all: Vec<_> = all.into_iter().map(|answer| expect(answer, 201)).collect();
        assert!(all.iter().all(|it| it["executionId"] == all[0]["executionId"]), "{all:?}");
        if let Some(attempt) = all[0]["startAttemptId"].as_str() {
            let path = format!("/api/v1/starts/{attempt}/execute");
            let first = expect(gateways[1].bodiless(Method::POST, &path).await, 200);
            assert_eq!(
                (&first["executionId"], &first["step"]["pool"]),
                (&all[0]["executionId"], &json!("coders"))
            );
        }
        let reordered = json!({"pool": "coders", "task": "t", "workflowId": workflow});
        assert_eq!(
            expect(keyed(&gateways[0], path, path, reordered).await, 201)["executionId"],
            all[0]["executionId"]
        );
        let other = json!({"workflowId": workflow, "task": "u", "pool": "coders"});
        refused(
            keyed(&gateways[0], path, path, other).await,
            409,
            "IDEMPOTENCY_CONFLICT",
            &["new key"],
        );
        assert_eq!(fleet.server.number("select count(*) from executions").await, runs);
        assert_eq!(fleet.get("/pools/coders").await["waiting"], runs);
    }
    // Another member's key is another key.
    expect(
        keyed(&fleet.coder, "/runs", "/runs", json!({"workflowId": "quick-task", "task": "t"}))
            .await,
        201,
    );
}

#[tokio::test]
async fn more_starts_at_once_than_a_member_may_reserve_all_start() {
    let fleet = Fleet::start(json!({})).await;
    let workflow = fleet.boss.create(echo()).await;
    join_all((0..120).map(|_| fleet.run(&workflow, json!({})))).await;
    assert_eq!(fleet.get("/pools/coders").await["waiting"], 120);
}

#[tokio::test]
async fn starts_that_share_a_commit_are_each_judged_by_their_own_starter_and_pool() {
    let fleet = Fleet::start(json!({})).await;
    expect(fleet.set_pool("closed", json!({"starters": ["coder"]})).await, 201);
    let cases = [
        (&fleet.boss.http, "coders", 201),
        (&fleet.boss.http, "closed", 403),
        (&fleet.coder, "closed", 201),
        (&fleet.coder, "missing", 400),
    ];
    let start = async |&(starter, pool, status): &(&Http, &str, u16)| {
        let body = json!({"workflowId": "quick-task", "task": "t", "pool": pool});
        expect(starter.post("/api/v1/runs", body).await, status);
    };
    // The first round has the engine remember the workflow, so that the commit has to judge.
    for rounds in [1, 29] {
        join_all(cases.iter().cycle().take(rounds * cases.len()).map(&start)).await;
    }
    for pool in ["coders", "closed"] {
        assert_eq!(fleet.get(&format!("/pools/{pool}")).await["waiting"], 30, "{pool}");
    }
    assert_eq!(fleet.server.number("select count(*) from executions").await, 60);
}

#[tokio::test]
async fn a_bad_pool_limit_or_variable_is_named_and_starts_nothing() {
    let fleet = Fleet::start(json!({})).await;
    let workflow = fleet.boss.create(echo()).await;
    // So that the engine remembers the workflow, and the commit has to refuse.
    fleet.run(&workflow, json!({})).await;
    expect(fleet.set_pool("closed", json!({"starters": ["coder"]})).await, 201);
    let mut task = workflows::ask("work", "Work", "end");
    task["pool"] = "testers".into();
    let inner = fleet.boss.create(of("Inner", &[task])).await;
    let call = json!({"id": "call", "type": "subgraph", "graphId": inner, "connections": {"success": "end"}});
    let outer =
        fleet.boss.create(of("Outer", &[workflows::ask("first", "First", "call"), call])).await;

    let cases: [(Value, u16, &[&str]); 11] = [
        (
            json!({"pool": "codres"}),
            400,
            &["no pool 'codres'", "clew pool set", "These exist: coders."],
        ),
        (json!({"pool": "Coders"}), 400, &["pool", "lowercase", "'Coders'"]),
        (json!({"pool": "closed"}), 403, &["`starters`", "'closed'"]),
        (json!({"workflowId": inner}), 400, &["no pool 'testers'"]),
        (json!({"priority": 11}), 400, &["`priority`", "-10 to 10"]),
        (json!({"spendLimit": {"tokens": 0}}), 400, &["spendLimit.tokens", "more than 0"]),
        (json!({"spendLimit": {"usd": -1}}), 400, &["spendLimit.usd", "from 0"]),
        (json!({"spendLimit": {"usd": 0}}), 400, &["spendLimit.usd", "more than 0"]),
        (json!({"spendLimit": {"duration": "soon"}}), 400, &["spendLimit.duration", "45m"]),
        (json!({"spendLimit": {"dollars": 1}}), 400, &["dollars", "usd"]),
        (json!({"variables": {"nope": 1}}), 400, &["nope"]),
    ];
    for (mut body, status, words) in cases {
        body.as_object_mut().unwrap().entry("workflowId").or_insert(json!(workflow));
        for path in ["/runs", "/starts"] {
            let answer = fleet.post(path, body.clone()).await;
            assert_contains(&answer.text, words);
            expect(answer, status);
        }
    }
    refused(
        fleet.post("/runs", json!({"workflowId": outer})).await,
        400,
        "INVALID_INPUT",
        &["no pool 'testers'"],
    );
    assert_eq!(fleet.server.number("select count(*) from executions").await, 1);
}

#[tokio::test]
async fn a_bad_setting_of_a_pool_is_named_and_changes_nothing() {
    let fleet = Fleet::start(json!({})).await;
    let before = fleet.get("/pools").await;
    let cases: [(&str, Value, &[&str]); 8] = [
        ("Coders", json!({}), &["`pool`", "lowercase"]),
        ("coders", json!({"members": []}), &["`members` is empty"]),
        ("coders", json!({"members": ["coder", "nobody"]}), &["`members`", "no member 'nobody'"]),
        ("coders", json!({"watchers": ["coder"]}), &["`watchers`", "service account"]),
        ("coders", json!({"leaseSeconds": 1}), &["`leaseSeconds`", "2 to 3600"]),
        ("coders", json!({"maxLapses": 0}), &["`maxLapses`"]),
        ("coders", json!({"maxActive": 0}), &["`maxActive`", "leave it out"]),
        ("other", json!({"spendLimit": {"tokensPerDay": -5}}), &["tokensPerDay"]),
    ];
    for (name, settings, words) in cases {
        refused(fleet.set_pool(name, settings).await, 400, "INVALID_INPUT", words);
    }
    assert_eq!((fleet.get("/pools").await, fleet.server.audited("pool:set").await), (before, 1));
}
