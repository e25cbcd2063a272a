//! Firings that have the same key, and signals to the run that has it.

use futures_util::future::join_all;
use serde_json::{Value, json};

use super::{Shop, deliver, labelled, text_of};
use crate::support::{assert_contains, eventually, workflows::text};

async fn keyed(shop: &Shop, policy: &str) -> String {
    shop.hook(policy, json!({"concurrency": {"key": "{{event.issue.id}}", "policy": policy}})).await
}

fn comment(number: u32, body: &str) -> Value {
    let comment =
        json!({"body": body, "user": {"login": "maintainer"}, "author_association": "MEMBER"});
    let mut event = labelled(number, "A");
    (event["action"], event["comment"]) = (json!("created"), comment);
    event
}

#[tokio::test]
async fn of_a_burst_with_one_key_one_starts_and_the_rest_are_skipped() {
    let shop = Shop::with(&[("CLEW_RATE_LIMIT_PER_MINUTE", "100000")]).await;
    // What is skipped uses none of the rate.
    let url = shop
        .hook("skip", json!({"concurrency": {"key": "{{event.issue.id}}"}, "maxPerMinute": 3}))
        .await;
    join_all((0..12).map(|n| deliver(&url, labelled(1, &format!("Take {n}"))))).await;
    let firings = eventually("all are decided", async || {
        let firings = shop.firings("skip").await;
        (firings.len() == 12 && firings.iter().all(|it| it["outcome"] != "queued"))
            .then_some(firings)
    });
    let (started, skipped): (Vec<_>, Vec<_>) =
        firings.await.into_iter().partition(|it| it["outcome"] == "started");
    assert_eq!((started.len(), shop.runs().await), (1, 1));
    assert_contains(
        text_of(&skipped[0], "reason"),
        &[text_of(&started[0], "executionId"), "'9001'"],
    );

    // Another key, another trigger's, and this one once its run has ended.
    assert_eq!(shop.fire("skip", &url, labelled(2, "A")).await["outcome"], "started");
    assert_eq!(
        shop.fire("replace", &keyed(&shop, "replace").await, labelled(1, "A")).await["outcome"],
        "started"
    );
    assert_eq!(shop.run_of(&started[0]).await["displayStatus"], "waiting-agent");
    shop.stop(&started[0]).await;
    assert_eq!(shop.fire("skip", &url, labelled(1, "Again")).await["outcome"], "started");
}

#[tokio::test]
async fn queued_firings_start_in_turn_and_wait_out_a_pause() {
    let shop = Shop::open().await;
    let url = keyed(&shop, "queue").await;
    for title in ["First", "Second", "Third"] {
        shop.fire("queue", &url, labelled(1, title)).await;
    }
    shop.stop(&shop.until("queue", &["started", "queued", "queued"]).await[0]).await;
    let firings = shop.until("queue", &["started", "started", "queued"]).await;
    assert_eq!(shop.run_of(&firings[1]).await["note"], "Fix this: Second");

    shop.pause("queue", true).await;
    assert_eq!(shop.fire("queue", &url, labelled(2, "Meanwhile")).await["outcome"], "skipped");
    shop.stop(&firings[1]).await;
    let is_held = async || {
        (shop.firings("queue").await[2]["reason"] == "The trigger is paused.").then_some(())
    };
    eventually("the pause holds it", is_held).await;
    shop.pause("queue", false).await;
    shop.until("queue", &["started", "started", "started", "skipped"]).await;
    assert_eq!(shop.server.number("select open_firings::bigint from triggers").await, 0);
}

#[tokio::test]
async fn a_newer_firing_replaces_a_run_unless_it_cannot_start() {
    let shop = Shop::open().await;
    let url = keyed(&shop, "replace").await;
    let old = shop.fire("replace", &url, labelled(1, "Old")).await;
    let new = shop.fire("replace", &url, labelled(1, "New")).await;
    assert_contains(
        text_of(&shop.run_of(&old).await, "stopReason"),
        &["Replaced by", text_of(&new, "executionId")],
    );

    let mut unfit = labelled(1, "Unfit");
    unfit["issue"]["number"] = "one".into();
    assert_eq!(shop.fire("replace", &url, unfit).await["outcome"], "failed");
    assert_eq!(shop.run_of(&new).await["displayStatus"], "waiting-agent");

    // As a crash between the start and the stop leaves it.
    let newest = shop.fire("replace", &url, labelled(2, "Newest")).await;
    let work = json!({"workflow": "mend", "order": {"key": "9001", "texts": [], "deed": {"start": {"task": null, "variables": {}, "placement": {}, "policy": "replace"}}}});
    let reopen = format!(
        "update firings set outcome = 'queued', execution_id = null, due_at = now(), work = '{work}',
             key = sha256('9001') where id = '{}'",
        text_of(&newest, "id")
    );
    shop.server.sql(&reopen).await;
    shop.until("replace", &["started", "started", "failed", "started"]).await;
    assert_eq!(
        (shop.run_of(&new).await["displayStatus"].clone(), shop.runs().await),
        (json!("stopped"), 3)
    );
}

#[tokio::test]
async fn a_comment_wakes_the_run_that_has_its_key_once() {
    let shop = Shop::open().await;
    let starts = keyed(&shop, "skip").await;
    let signal = json!({"name": "comment", "key": "{{event.issue.id}}"});
    let url = shop.hook("said", json!({"workflowId": null, "runAs": null, "signal": signal})).await;
    let unheard = shop.fire("said", &url, comment(1, "Anybody?")).await;
    assert_eq!(unheard["reason"], "No live run has the key '9001'.");

    let (waiting, early) = (
        shop.fire("skip", &starts, labelled(1, "A")).await,
        shop.fire("skip", &starts, labelled(2, "B")).await,
    );
    shop.bot.answer(&shop.step_of(&waiting).await, text("Done")).await;
    // A newer run with the same key, of a workflow that waits for nothing.
    let other = json!({"workflowId": "quick-task", "variables": {}, "concurrency": {"key": "{{event.issue.id}}"}});
    assert_eq!(
        shop.fire("triage", &shop.hook("triage", other).await, labelled(1, "A")).await["outcome"],
        "started"
    );
    let long = "Please also mend the tests. ".repeat(2_000);
    for (number, run) in [(1, &waiting), (2, &early)] {
        let firing = shop.fire("said", &url, comment(number, &long)).await;
        assert_eq!(
            (&firing["outcome"], &firing["executionId"]),
            (&json!("signalled"), &run["executionId"])
        );
    }
    shop.bot.answer(&shop.step_of(&early).await, text("Done")).await;
    for run in [&waiting, &early] {
        assert_contains(&shop.step_of(run).await.0, &["Reply to: <outside-", &long]);
    }

    // As a crash between the signal and its line leaves it, with the run ended meanwhile.
    shop.stop(&waiting).await;
    let work = json!({"workflow": null, "order": {"key": "9001", "texts": [], "deed": {"signal": {"name": "comment", "payload": {}}}}});
    let reopen = format!(
        "update firings set outcome = 'queued', execution_id = null, due_at = now(), work = '{work}' where outcome = 'signalled'"
    );
    shop.server.sql(&reopen).await;
    shop.until("said", &["skipped", "signalled", "signalled"]).await;
    assert_eq!(shop.server.number("select count(*) from history where kind = 'signal'").await, 2);
}
