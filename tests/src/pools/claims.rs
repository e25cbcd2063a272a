//! A claim's life: from the offer to its end, whichever that is.

use futures_util::future::join_all;
use serde_json::json;

use super::*;
use crate::support::{
    ALLOW_LOOPBACK, Receiver, call,
    stall::Stall,
    workflows::{self, column, echo},
};

#[tokio::test]
async fn a_waiting_runner_gets_the_run_and_keeps_it_from_step_to_step() {
    let fleet = Fleet::start(json!({})).await;
    let workflow = fleet.boss.create(echo()).await;
    assert!(fleet.has_no_work().await);
    let (claim, run) = tokio::join!(fleet.claim(), fleet.run(&workflow, json!({})));
    assert_eq!((claim.run(), claim.step().task()), (&*run, "Say something"));
    let pool = fleet.get("/pools/coders").await;
    assert_eq!(
        json!([pool["waiting"], pool["active"], pool["demand"], pool["runners"]]),
        json!([0, 1, 1, 1])
    );

    // The starter watches, and does not answer.
    let seen = fleet.get(&format!("/runs/{run}/step")).await;
    assert_eq!(
        (&seen["step"]["takesAnswer"], &seen["step"]["pool"]),
        (&json!(false), &json!("coders"))
    );
    fleet.boss.error("STEP_IN_POOL", "step", claim.step().answer(text("mine"))).await;

    // A refused answer keeps the claim, and so does one that is accepted.
    let again = expect(claim.send(&claim.body, json!({})).await, 200);
    assert_eq!(again["step"]["outcome"], "refused");
    let second = expect(claim.send(&again, text("hello")).await, 200);
    assert_eq!(second["step"]["directive"], "You said: hello");
    assert_eq!(expect(claim.heartbeat().await, 200)["ending"], Value::Null);
    let last = expect(claim.send(&second, text("bye")).await, 200);
    assert_released(&last);
    assert_eq!(fleet.status(&run).await, "completed");

    assert_lost(claim.heartbeat().await);
    assert_eq!(expect(claim.send(&second, text("bye")).await, 200), last);
    assert_lost(claim.send(&second, text("other")).await);
    claim.release().await;
    let claims = &fleet.hosting(&run).await["claims"][0];
    assert_eq!(
        json!([claims["member"], claims["answers"], claims["ending"]]),
        json!(["coder", 2, "completed"])
    );
    assert_eq!(fleet.server.number("select count(*) from offers").await, 0);

    let records = fleet.boss.http.items(&format!("/api/v1/audit?subject={run}")).await;
    let by_coder: Vec<_> = records.into_iter().filter(|it| it["userHandle"] == "coder").collect();
    assert_contains(&column(&by_coder, "kind").to_string(), &["pool:claim", "execution:complete"]);
}

/// The run is its workflow's first, so its receipt's dictionary is as new as it is.
#[tokio::test]
async fn a_claim_gets_the_step_of_a_run_that_began_while_it_was_being_made() {
    let fleet = Fleet::start(json!({"maxActive": 1})).await;
    let workflow = fleet.boss.create(echo()).await;
    let mut stall = Stall::claims(fleet.server.database("postgres").await).await;
    let start = async {
        stall.has_caught_a_call().await;
        let run = fleet.run(&workflow, json!({})).await;
        stall.end().await;
        run
    };
    let (claim, run) = tokio::join!(ask(&fleet.coder, "coders", json!({})), start);
    let claim = claim.expect("there was no work");
    assert_eq!((claim.run(), claim.step().task()), (&*run, "Say something"));
    assert_eq!(claim.answer("hello").await["step"]["directive"], "You said: hello");
}

#[tokio::test]
async fn a_lapsed_claim_is_fenced_and_the_next_agent_is_told() {
    let fleet = Fleet::start(json!({"leaseSeconds": 2})).await;
    let run = fleet.run(&fleet.boss.create(echo()).await, json!({})).await;
    let dead = fleet.claim().await;
    let second = dead.answer("hello").await;

    let heir = fleet.claim().await;
    assert_ne!(heir.body["step"]["attemptId"], second["step"]["attemptId"]);
    assert_contains(
        &heir.step().0,
        &["You said: hello", "take over", "half done", "the latest last: first."],
    );
    assert_lost(dead.heartbeat().await);
    assert_lost(dead.send(&second, text("late")).await);
    assert_lost(dead.send(&heir.body, text("stolen")).await);
    dead.agent.error("CLAIM_LOST", "step", heir.step().answer(text("stolen"))).await;
    dead.agent
        .error("CLAIM_LOST", "session", call("current_step", json!({"executionId": run})))
        .await;
    assert_eq!(dead.answer("hello").await, second);

    assert_released(&heir.answer("bye").await);
    // The same answer is still not this one's.
    assert_lost(dead.send(&heir.body, text("bye")).await);
    let claims = fleet.hosting(&run).await["claims"].as_array().unwrap().clone();
    assert_eq!(column(&claims, "ending"), json!(["completed", "lapsed"]));
    assert_eq!(
        fleet.boss.context(&heir.step()).await["context"]["variables"]["second"],
        text("bye")
    );
}

#[tokio::test]
async fn the_write_itself_refuses_a_claim_whose_lease_has_run_out() {
    let fleet = Fleet::start(json!({})).await;
    fleet.run(&fleet.boss.create(echo()).await, json!({})).await;
    let claim = fleet.claim().await;
    // No engine learns of it, so the run's row stays as this one has cached it.
    let hide = "create or replace function find_overdue_runs(at_most integer)
                returns table (tenant_id uuid, execution_id uuid, claim_id uuid) language sql
                as 'select null::uuid, null::uuid, null::uuid where false'";
    fleet.server.sql(hide).await;
    fleet.server.sql("update pool_claims set expires_at = now()").await;
    assert_lost(claim.send(&claim.body, text("late")).await);
    assert_lost(claim.heartbeat().await);
    assert_eq!(fleet.server.number("select count(*) from history").await, 1);
}

#[tokio::test]
async fn a_step_that_kills_its_agents_is_parked_until_a_person_lets_it_go_on() {
    let fleet = Fleet::start(json!({"maxLapses": 2})).await;
    let run = fleet.run(&fleet.boss.create(echo()).await, json!({})).await;
    fleet.claim().await.release().await;
    // An accepted answer begins the count again.
    let worker = fleet.claim().await;
    worker.answer("hello").await;
    worker.release().await;
    for _ in 0..2 {
        assert_eq!(fleet.status(&run).await, "waiting-agent");
        fleet.claim().await.release().await;
    }
    assert_contains(&fleet.until_parked(&run).await, &["no accepted answer"]);
    assert_eq!(fleet.status(&run).await, "waiting-user");
    assert!(fleet.has_no_work().await);

    let (path, narrow) = (format!("/api/v1/runs/{run}/resume"), fleet.owner.token(&["runs"]).await);
    refused(narrow.http.post(&path, json!({})).await, 403, "INSUFFICIENT_SCOPE", &[]);
    expect(fleet.boss.http.post(&path, json!({})).await, 200);
    assert_released(&fleet.claim().await.answer("bye").await);
}

#[tokio::test]
async fn stopping_a_run_ends_its_claim_or_withdraws_its_offer() {
    let fleet = Fleet::start(json!({})).await;
    let workflow = fleet.boss.create(echo()).await;
    let runs = [fleet.run(&workflow, json!({})).await, fleet.run(&workflow, json!({})).await];
    let claim = fleet.claim().await;
    refused(
        fleet.boss.http.bodiless(Method::DELETE, "/api/v1/pools/coders").await,
        409,
        "TENANT_STATE_CONFLICT",
        &["live runs: 2"],
    );
    for run in &runs {
        expect(fleet.post(&format!("/runs/{run}/stop"), json!({"reason": "Enough"})).await, 200);
    }
    assert_lost(claim.heartbeat().await);
    assert_lost(claim.send(&claim.body, text("late")).await);
    assert!(fleet.has_no_work().await);
    assert_eq!(fleet.hosting(claim.run()).await["claims"][0]["ending"], "stopped");
    expect(fleet.boss.http.bodiless(Method::DELETE, "/api/v1/pools/coders").await, 204);
}

#[tokio::test]
async fn a_lost_reply_is_found_again_by_its_key_on_any_replica() {
    let fleet = Fleet::start(json!({})).await;
    let (workflow, replica) = (fleet.boss.create(echo()).await, fleet.server.replica().await);
    for _ in 0..2 {
        fleet.run(&workflow, json!({})).await;
    }
    let (there, request) = (replica.http(&fleet.coder.token), json!({"runner": "host-1"}));
    let take = async |http, key| keyed(http, "/pools/coders/claims", key, request.clone()).await;
    let first = expect(take(&fleet.coder, "one").await, 201);
    assert_eq!(expect(take(&there, "one").await, 201), first);
    assert_ne!(expect(take(&there, "two").await, 201)["executionId"], first["executionId"]);

    let claim = Claim::new(&there, first);
    claim.answer("hello").await;
    claim.release().await;
    assert_lost(take(&fleet.coder, "one").await);
}

#[tokio::test]
async fn runners_that_race_get_each_run_once_and_no_more_than_the_pool_allows() {
    let fleet = Fleet::start(json!({"maxActive": 7})).await;
    let (workflow, replica) = (fleet.boss.create(echo()).await, fleet.server.replica().await);
    join_all((0..10).map(|_| fleet.run(&workflow, json!({})))).await;
    let gateways = [fleet.coder.clone(), replica.http(&fleet.coder.token)];
    let race = async || {
        let asks = (0..24)
            .map(|n| ask(&gateways[n % 2], "coders", json!({"runner": format!("host-{n}")})));
        join_all(asks).await.into_iter().flatten().collect::<Vec<_>>()
    };
    let mut claims = race().await;
    assert_eq!((claims.len(), &fleet.get("/pools/coders").await["demand"]), (7, &json!(7)));
    expect(fleet.set_pool("coders", json!({})).await, 200);
    claims.extend(race().await);
    let runs: std::collections::BTreeSet<_> = claims.iter().map(Claim::run).collect();
    assert_eq!((claims.len(), runs.len()), (10, 10));
}

#[tokio::test]
async fn a_member_who_leaves_the_pool_loses_their_claim() {
    let fleet = Fleet::start(json!({})).await;
    let checker = fleet.account("checker").await;
    fleet.run(&fleet.boss.create(echo()).await, json!({})).await;
    let request = json!({"runner": "host-1"});
    refused(
        checker.post("/api/v1/pools/coders/claims", request.clone()).await,
        403,
        "FORBIDDEN",
        &["'checker'", "`members`"],
    );
    refused(
        checker.post("/api/v1/pools/codres/claims", request).await,
        404,
        "NOT_FOUND",
        &["no pool 'codres'"],
    );
    let claim = fleet.claim().await;
    refused(Claim { runner: checker, ..claim.clone() }.heartbeat().await, 404, "NOT_FOUND", &[]);
    expect(fleet.set_pool("coders", json!({"members": ["checker"]})).await, 200);
    assert_lost(claim.heartbeat().await);
}

#[tokio::test]
async fn a_claims_answer_has_its_effects_as_the_runs_owner() {
    let fleet = Fleet::on(Server::with(&[ALLOW_LOOPBACK]).await, json!({})).await;
    let receiver = Receiver::start().await;
    fleet.owner.submit("/account/channels/webhook", &[("url", &receiver.url)]).await;
    let keep = json!({"id": "keep", "type": "write-note", "key": "found", "source": "{{work.text}}", "connections": {"default": "tell"}});
    let tell = json!({"id": "tell", "type": "user-notification", "message": "Done", "connections": {"default": "more"}});
    let nodes =
        [workflows::ask("work", "Work", "keep"), keep, tell, workflows::ask("more", "More", "end")];
    let run =
        fleet.run(&fleet.boss.create(workflows::of("Telling", &nodes)).await, json!({})).await;

    let claim = fleet.claim().await;
    let more = claim.answer("a bug").await;
    assert_contains(more["text"].as_str().unwrap(), &["NOTIFICATION: Done", "More"]);
    assert_eq!(fleet.get("/notes/found").await["value"], "a bug");
    assert_eq!(fleet.coder.get("/api/v1/notes/found").await.status, 404);
    assert_released(&expect(claim.send(&more, text("done")).await, 200));
    assert_eq!(fleet.hosting(&run).await["claims"][0]["answers"], 2);
}

#[tokio::test]
async fn an_agents_output_is_kept_once_redacted_and_bounded() {
    let fleet = Fleet::start(json!({})).await;
    let run = fleet.run(&fleet.boss.create(echo()).await, json!({})).await;
    let claim = fleet.claim().await;
    let send = async |offset: usize, text: &str| {
        let piece = json!({"offset": offset, "text": text});
        fleet.coder.post(&format!("{}/output", claim.path()), piece).await
    };
    let path = format!("/runs/{run}/claims/{}/output", claim.body["claimId"].as_str().unwrap());
    let line = format!("using {}\0\n", claim.agent.http.token);
    for _ in 0..2 {
        expect(send(0, &line).await, 204);
    }
    let kept = fleet.get(&path).await["text"].as_str().unwrap().to_owned();
    assert!(
        kept.matches("using ").count() == 1 && !kept.contains(&claim.agent.http.token[5..45]),
        "{kept}"
    );

    claim.release().await;
    let piece = "word\n".repeat(12_000);
    for number in 1..=6 {
        expect(send(number * piece.len(), &piece).await, 204);
    }
    let kept = fleet.get(&path).await;
    assert_eq!(
        (kept["text"].as_str().unwrap().len(), &kept["isCut"]),
        (4 * piece.len(), &json!(true))
    );
    refused(send(0, &piece.repeat(2)).await, 400, "INVALID_INPUT", &["64 KiB"]);
}
