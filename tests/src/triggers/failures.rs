//! A trigger that cannot start its runs says so, to the administrators too.

use serde_json::json;

use super::{Shop, expect, labelled, mend, on_labels, text_of};
use crate::support::{Receiver, assert_contains};

#[tokio::test]
async fn what_could_not_work_is_refused_when_it_is_saved() {
    let shop = Shop::open().await;
    shop.admin.create(crate::support::workflows::echo()).await;
    let closed = json!({"members": ["robot"], "starters": ["owner"]});
    expect(shop.admin.http.put("/api/v1/pools/closed", closed).await, 201);
    let faults = [
        (json!({"on": {"cron": "0 25 * * *"}}), "/on/cron: "),
        (json!({"on": {"cron": "0 3 * * *", "timezone": "Mars/Base"}}), "/on/timezone: "),
        (json!({"task": "{{#if event}}"}), "/task: "),
        (json!({"when": {"operator": "like"}}), "/when/operator: "),
        (json!({"runAs": "owner"}), "/runAs: 'owner' is a person"),
        (json!({"runAs": "nobody"}), "/runAs: 'nobody' is no member"),
        (json!({"workflowId": "echo"}), "make it public"),
        (json!({"pool": "none"}), "/pool: There is no pool"),
        (json!({"pool": "closed"}), "`starters`"),
        (json!({"variables": {"numbr": 1}}), "/variables: numbr: is not a parameter"),
        (json!({"variables": {"number": "many"}}), "/variables: number"),
        (
            json!({"workflowId": "verified-change", "variables": {}}),
            "/workflowId: This workflow takes evidence",
        ),
        (json!({"name": "other"}), "/name: "),
    ];
    for (fields, words) in faults {
        let refusal = expect(shop.put("it", on_labels(fields)).await, 400);
        assert_contains(refusal["faults"][0].as_str().unwrap(), &[words]);
    }
    assert_eq!(shop.get("/triggers").await["items"], json!([]));
}

#[tokio::test]
async fn a_trigger_whose_workflow_pool_or_account_has_gone_tells_the_administrators() {
    let (shop, receiver) = (Shop::open().await, Receiver::start().await);
    let channel = "/api/v1/tenants/home/members/owner/channels/webhook";
    let operator = shop.server.http(&shop.server.token("operator-token"));
    expect(operator.put(channel, json!({"url": receiver.url})).await, 200);
    expect(shop.admin.http.put("/api/v1/pools/coders", json!({"members": ["robot"]})).await, 201);
    expect(shop.admin.http.post("/api/v1/service-accounts", json!({"name": "temp"})).await, 201);
    let cases = [
        ("pool", json!({"pool": "coders"}), "/pools/coders", "no pool 'coders'"),
        ("account", json!({"runAs": "temp"}), "/members/temp", "service account"),
        ("workflow", json!({}), "/workflows/mend", "'owner/mend' not found"),
    ];
    let mut url = String::new();
    for (told, (name, fields, gone, words)) in (1..).zip(cases) {
        url = shop.hook(name, fields).await;
        shop.delete(gone).await;
        assert_contains(
            text_of(&shop.get(&format!("/triggers/{name}")).await, "obstacle"),
            &[words],
        );
        for number in 1..=2 {
            let firing = shop.fire(name, &url, labelled(number, "A")).await;
            assert_eq!(firing["outcome"], "failed");
            assert_contains(text_of(&firing, "reason"), &[words]);
        }
        let notice = receiver.wait_for(told).await.pop().unwrap().json();
        assert_contains(text_of(&notice["data"], "text"), &[words, &format!("/triggers/{name}")]);
        assert_contains(&shop.owner.get("/inbox").await.text, &[&format!("The trigger {name}")]);
    }
    // A save that changes nothing hides no failure, and repeats no notice.
    expect(shop.admin.http.put("/api/v1/pools/coders", json!({"members": ["robot"]})).await, 201);
    let spare = shop.admin.create(mend()).await;
    assert_eq!(
        expect(shop.put("pool", on_labels(json!({"pool": "coders"}))).await, 200)["failures"],
        2
    );
    shop.delete(&format!("/workflows/{spare}")).await;
    shop.server.outbox_is_empty().await;
    assert_eq!((receiver.received().len(), shop.server.audited("trigger:fail").await), (3, 3));

    // Another member's workflow of that name does not stand in for it. The owner's own does, and the
    // event can then be delivered again.
    let mut theirs = mend();
    theirs["visibility"] = "private".into();
    shop.bot.create(theirs).await;
    assert_eq!(shop.fire("workflow", &url, labelled(1, "A")).await["outcome"], "failed");
    shop.admin.create(mend()).await;
    shop.fire("workflow", &url, labelled(1, "A")).await;
    assert_eq!(shop.until("workflow", &["started", "failed"]).await.len(), 2);
    assert!(!shop.owner.get("/inbox").await.text.contains("The trigger workflow"));
}
