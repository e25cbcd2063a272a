//! Due times, on a real clock.

use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::timeout;

use super::{Shop, expect, text_of};
use crate::support::{assert_contains, eventually, workflows::column};

fn on(cron: &str) -> Value {
    json!({"workflowId": "mend", "runAs": "robot", "task": "Audit of {{event.time}}", "on": {"cron": cron, "timezone": "Asia/Kolkata"}})
}

#[tokio::test]
async fn a_time_is_skipped_while_the_last_run_lives_and_a_pause_has_none() {
    let shop = Shop::open().await;
    expect(shop.put("it", on("* * * * * *")).await, 201);
    let firings = eventually("two times have come", async || {
        let firings = shop.firings("it").await;
        let first = firings.iter().position(|it| it["outcome"] == "started")?;
        Some([
            firings[first].clone(),
            firings.get(first + 1).filter(|it| it["outcome"] == "skipped")?.clone(),
        ])
    });
    let [started, _] = firings.await;
    let (run, step) = (shop.run_of(&started).await, shop.step_of(&started).await);
    assert_eq!(run["startedBy"]["trigger"], "it");
    assert!(step.0.contains("+05:30") && !step.0.contains("outside"), "{}", step.0);

    shop.stop(&started).await;
    eventually("the next one starts", async || (shop.runs().await == 2).then_some(())).await;
    assert_eq!(shop.pause("it", true).await["next"], json!([]));
    assert_eq!(expect(shop.put("it", on("* * * * * *")).await, 200)["paused"], true);
    assert_eq!(shop.server.number("select count(due_at) from triggers").await, 0);
    assert_eq!(shop.pause("it", false).await["next"].as_array().unwrap().len(), 5);
    for kind in ["trigger:pause", "trigger:resume"] {
        assert_eq!(shop.server.audited(kind).await, 1);
    }
}

#[tokio::test]
async fn after_an_outage_only_the_latest_time_fires_and_the_others_have_lines() {
    let shop = Shop::open().await;
    let saved = expect(shop.put("it", on("30 5 1 1 *")).await, 201);
    assert_contains(saved["nextInWords"][0].as_str().unwrap(), &["1 January", "05:30 IST"]);
    // Saving it as it is loses no time that has come.
    shop.server.operate("tenant suspend home");
    shop.server.sql("update triggers set due_at = due_at - interval '3 years'").await;
    shop.server.operate("tenant resume home");
    eventually("it is saved", async || {
        (shop.put("it", on("30  5 1 1 *")).await.status == 200).then_some(())
    })
    .await;

    let firings = shop.until("it", &["skipped", "skipped", "started"]).await;
    let year: i32 = saved["next"][0].as_str().unwrap()[..4].parse().unwrap();
    let times = [3, 2, 1].map(|ago| format!("{}-01-01T00:00:00.000Z", year - ago));
    assert_eq!(column(&firings, "at"), json!(times));
    assert_contains(text_of(&firings[0], "reason"), &["only the latest"]);
    assert_eq!((shop.runs().await, &shop.get("/triggers/it").await["next"]), (1, &saved["next"]));
}

/// An engine that held a firing which a failover then undid would start a run, and so would the firing
/// that was made again.
#[tokio::test]
async fn a_due_time_is_not_acted_on_before_the_standby_has_its_firing() {
    let shop = Shop::open().await;
    expect(shop.put("it", on("30 5 1 1 *")).await, 201);
    let (server, mut database) = (&shop.server, shop.server.database("postgres").await);
    let wait_for = async |standby: &str| {
        server.sql(&format!("alter system set synchronous_standby_names = '{standby}'")).await;
        server.sql("select pg_reload_conf()").await;
    };
    wait_for("absent").await;
    // The setting holds once a commit waits for it. This one's client need not.
    let waiting = "select count(*) from pg_stat_activity join pg_locks using (pid) where wait_event = 'SyncRep'";
    eventually("commits wait for the standby", async || {
        let mut database = server.database("postgres").await;
        let write = sqlx::raw_sql("select pg_logical_emit_message(true, 'test', '')");
        let _ = timeout(Duration::from_millis(200), write.execute(&mut database)).await;
        (server.number(waiting).await > 0).then_some(())
    })
    .await;
    let due =
        "set synchronous_commit = local; update triggers set due_at = due_at - interval '1 year'";
    sqlx::raw_sql(due).execute(&mut database).await.unwrap();

    let round = format!("{waiting} and relation = 'firings'::regclass");
    eventually("the round's commit waits too", async || {
        assert_eq!(server.number("select count(*) from firings").await, 0);
        (server.number(&round).await > 0).then_some(())
    })
    .await;
    wait_for("").await;
    shop.until("it", &["started"]).await;
    assert_eq!(shop.runs().await, 1);
}
