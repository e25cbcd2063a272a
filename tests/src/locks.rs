//! Lock nodes and the `lock` tool.

use futures_util::future::join_all;
use serde_json::{Value, json};

use crate::{
    effects::with_channel,
    support::{
        Receiver, Step, assert_contains,
        workflows::{self, ask, counter, text},
    },
};

/// The PIN that the person got last.
pub fn pin(receiver: &Receiver) -> String {
    let sent = receiver.received().pop().unwrap().json();
    assert_eq!(sent["type"], "pin");
    Step(sent["data"]["text"].as_str().unwrap().into()).field("PIN").into()
}

fn lock(action: &str, step: &Step, value: &str) -> Value {
    json!({"action": action, "executionId": step.run(), "reason": value, "pin": value})
}

/// Asks, locks, and asks again, without end.
fn guarded() -> Value {
    let hold = json!({"id": "hold", "type": "lock", "reason": "Deploy {{work.text}}", "connections": {"unlocked": "work"}});
    let escape = json!({
        "id": "escape", "type": "teleport", "hint": "Never", "directive": "Out",
        "completionCondition": "Out", "connections": {"success": "end"},
    });
    workflows::of("Guarded", &[ask("work", "{{hold.lockResolution}}", "hold"), hold, escape])
}

#[tokio::test]
async fn each_visit_to_a_lock_node_needs_its_own_pin_which_only_the_person_sees() {
    let (server, agent, receiver) = with_channel(&[]).await;
    let locked = agent.answer(&agent.run(guarded()).await, text("v1")).await;
    let first = pin(&receiver);
    assert_contains(&locked.0, &["This run is locked: Deploy v1", "\"pin\""]);
    let listed = agent.json("session", json!({"action": "executions", "status": ["locked"]})).await;
    assert_eq!(
        json!([listed["total"], listed["executions"][0]["displayStatus"]]),
        json!([1, "locked"])
    );
    let teleport =
        json!({"processId": locked.run(), "attemptId": locked.attempt(), "teleportTo": "escape"});
    agent.error("EXECUTION_LOCKED", "step", teleport).await;

    let still = agent.answer(&locked, json!({"lockResolution": "unlocked"})).await;
    let still = agent.answer(&still, json!({"pin": "000000"})).await;
    assert_contains(still.task(), &["VALIDATION ERROR", "4 more may be tried", "Deploy v1"]);
    let open = agent.answer(&still, json!({"pin": first.parse::<u32>().unwrap()})).await;
    assert_eq!(open.task(), "unlocked");

    let again = agent.answer(&open, text("v2")).await;
    let second = pin(&receiver);
    assert_eq!(receiver.received().len(), 2);
    let seen = format!(
        "{locked:?}{again:?}{}{:?}{}",
        agent.context(&again).await,
        agent.history(&again).await,
        server.output()
    );
    for pin in [&first, &second] {
        assert!(
            !seen.split(|c: char| !c.is_alphanumeric() && c != '.').any(|word| word == pin),
            "{seen}"
        );
    }
    assert_eq!(agent.json("lock", lock("unlock", &again, &second)).await["unlocked"], true);
    assert_eq!(agent.answer(&again, json!({})).await.task(), "unlocked");
    assert_eq!(agent.json("lock", lock("list", &again, "")).await["total"], 2);
}

#[tokio::test]
async fn five_wrong_guesses_void_the_pin_however_they_race() {
    let (server, agent, receiver) = with_channel(&[]).await;
    let locked = agent.answer(&agent.run(guarded()).await, text("v1")).await;

    let guesses: Vec<_> = (0..12).map(|n| lock("unlock", &locked, &format!("{n:06}"))).collect();
    let errors =
        join_all(guesses.into_iter().map(|guess| agent.error("WRONG_PIN", "lock", guess))).await;
    assert_eq!(errors.iter().filter(|error| error.contains("The PIN is wrong")).count(), 5);
    assert_contains(
        &agent.error("WRONG_PIN", "lock", lock("unlock", &locked, &pin(&receiver))).await,
        &["void"],
    );
    let still = agent.answer(&locked, json!({"pin": pin(&receiver)})).await;
    assert_contains(still.task(), &["void"]);
    agent
        .error(
            "RECOVERY_REFUSED",
            "session",
            json!({"action": "recover", "executionId": still.run(), "nodeId": "work"}),
        )
        .await;

    let unlock = format!("/api/v1/tenants/default/runs/{}/unlock", still.run());
    assert_eq!(
        server.colleague("admin", "admin").await.http.post(&unlock, json!({})).await.status,
        403
    );
    assert_eq!(
        server.http(&server.token("operator-token")).post(&unlock, json!({})).await.status,
        200
    );
    assert_eq!(agent.answer(&still, json!({})).await.task(), "unlocked");
}

#[tokio::test]
async fn the_lock_tool_holds_a_run_on_every_replica_but_not_its_replays() {
    let (server, agent, receiver) = with_channel(&[]).await;
    let replica = server.replica().await;
    let first = agent.run(counter()).await;
    let second = agent.answer(&first, text("a")).await;

    let made = agent.at(&replica.url).json("lock", lock("lock", &second, "Is this safe?")).await;
    assert_contains(
        &agent.error("EXECUTION_LOCKED", "step", second.answer(text("b"))).await,
        &["Ask the person"],
    );
    assert_eq!(agent.answer(&first, text("a")).await, second);
    agent.error("EXECUTION_LOCKED", "lock", lock("lock", &second, "Twice")).await;
    let status = agent.json("lock", lock("status", &second, "")).await;
    assert_eq!(json!([status["locked"], status["lock"]["lockId"]]), json!([true, made["lockId"]]));
    assert_eq!(agent.context(&second).await["activeLock"]["reason"], "Is this safe?");
    server
        .tenant("other")
        .await
        .error("EXECUTION_NOT_FOUND", "lock", lock("status", &second, ""))
        .await;

    agent.call("lock", lock("unlock", &second, &pin(&receiver))).await;
    assert_eq!(agent.answer(&second, text("b")).await.task(), "2");
    assert_eq!(agent.context(&second).await["displayStatus"], "waiting-agent");
}

#[tokio::test]
async fn a_pin_that_reaches_nobody_makes_no_lock() {
    let (_server, agent, receiver) = with_channel(&[]).await;
    receiver.answer(500);
    let step = agent.run(guarded()).await;
    agent.error("DELIVERY_FAILED", "lock", lock("lock", &step, "Why")).await;
    let failed = agent.answer(&step, text("v1")).await;
    assert_contains(failed.task(), &["ERROR: ", "could not be delivered"]);
    assert_eq!(agent.json("lock", lock("status", &step, "")).await, json!({"locked": false}));

    receiver.answer(204);
    let locked = agent.answer(&failed, json!({"pin": pin(&receiver)})).await;
    assert_contains(locked.task(), &["This run is locked"]);
    assert_eq!(agent.answer(&locked, pin(&receiver).into()).await.task(), "unlocked");
}
