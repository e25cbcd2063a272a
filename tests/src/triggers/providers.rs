//! Each provider's events, signatures, retries and handshakes.

use serde_json::{Value, json};
use url::form_urlencoded;

use super::{Shop, expect, labelled, text_of};
use crate::support::{
    Http, assert_contains,
    hooks::{Delivery, SECRET, now},
    workflows::column,
};

/// Each with an event, the path of its text, and its firing's label.
fn events(title: &str) -> [(&'static str, Value, &'static str, &'static str); 6] {
    let gitlab = json!({
        "object_kind": "issue", "user": {"id": 1, "username": "maintainer"},
        "object_attributes": {"id": 301, "iid": 23, "title": title, "action": "open"},
    });
    let slack = json!({
        "type": "event_callback", "token": "legacy", "team_id": "T1", "event_id": format!("Ev{}", title.len()),
        "event": {"type": "app_mention", "user": "U1", "team": "T1", "text": title, "ts": "1.000016"},
    });
    let linear = json!({
        "action": "create", "type": "Issue", "actor": {"id": "u1", "type": "user"},
        "data": {"id": "i1", "title": title}, "webhookId": "w1", "webhookTimestamp": now() * 1000,
    });
    let jira = json!({
        "timestamp": (now() - 3_600) * 1000, "webhookEvent": "jira:issue_created",
        "user": {"accountId": "5b1", "accountType": "atlassian"},
        "issue": {"key": "OPS-7", "fields": {"summary": title}},
    });
    [
        ("github", labelled(7, title), "issue.title", "issues.labeled by maintainer"),
        ("gitlab", gitlab, "object_attributes.title", "issue.open by maintainer"),
        ("slack", slack, "event.text", "app_mention by U1"),
        ("linear", linear, "data.title", "Issue.create by u1"),
        ("jira", jira, "issue.fields.summary", "jira:issue_created by 5b1"),
        (
            "standard",
            json!({"type": "order.late", "data": {"note": title}}),
            "data.note",
            "order.late",
        ),
    ]
}

async fn hook(shop: &Shop, provider: &str, path: &str) -> String {
    let (on, task) =
        (json!({"webhook": provider, "secret": SECRET}), format!("{{{{event.{path}}}}}"));
    shop.hook(provider, json!({"on": on, "task": task, "variables": {}})).await
}

async fn send(delivery: &Delivery, url: &str, status: u16) -> Value {
    expect(Http::send(delivery.to(url)).await, status)
}

#[tokio::test]
async fn each_providers_event_starts_one_run_however_often_it_is_sent() {
    let (shop, title) = (Shop::open().await, "Größe is wrong\0 \"here\"");
    for ((provider, event, path, label), other) in events(title).into_iter().zip(events("Another"))
    {
        let (url, first) = (hook(&shop, provider, path).await, Delivery::new(provider, &event));
        let forged = Delivery { secret: "whsec_b3RoZXI=".into(), ..first.clone() };
        assert_eq!(send(&forged, &url, 401).await["code"], "UNAUTHENTICATED");
        let unsigned = crate::support::client().build().unwrap().post(&url).body(event.to_string());
        assert_contains(&Http::send(unsigned).await.text, &["has no `"]);

        // Standard Webhooks signs the id. A retry has a later time.
        let mut again = Delivery { sent_at: now() + 5, ..Delivery::new(provider, &event) };
        match provider {
            "standard" => again.id.clone_from(&first.id),
            "linear" => again.body = again.body.replace("000}", "001}"),
            _ => {}
        }
        tokio::join!(send(&first, &url, 200), send(&first, &url, 200), send(&again, &url, 200));
        send(&Delivery::new(provider, other.1), &url, 200).await;
        let firings = shop.until(provider, &["started", "started"]).await;
        assert_eq!((firings.len(), text_of(&firings[0], "event")), (2, label));
        let run = shop.run_of(&firings[0]).await;
        assert_eq!(
            (&run["context"]["variables"]["task"], &run["ownerHandle"]),
            (&json!(title), &json!("robot"))
        );
        assert_eq!(
            run["startedBy"],
            json!({"trigger": provider, "firingId": firings[0]["id"], "event": label})
        );
    }
    assert_eq!(shop.runs().await, 12);
}

#[tokio::test]
async fn an_old_timestamp_is_refused_where_it_is_signed() {
    let shop = Shop::open().await;
    for (provider, mut event, path, _) in events("Late") {
        if ["slack", "linear", "standard"].contains(&provider) {
            event["webhookTimestamp"] = json!((now() - 90) * 1000);
            let late = Delivery { sent_at: now() - 330, ..Delivery::new(provider, event) };
            let url = hook(&shop, provider, path).await;
            assert_contains(text_of(&send(&late, &url, 401).await, "detail"), &["timestamp"]);
        }
    }
    assert_eq!(shop.server.number("select count(*) from firings").await, 0);
}

#[tokio::test]
async fn handshakes_are_answered_and_forms_are_read() {
    let shop = Shop::open().await;
    let form = |fields: &[(&str, &str)]| {
        form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish()
    };
    let url = hook(&shop, "github", "issue.title").await;
    let ping = Delivery {
        kind: "ping",
        ..Delivery::new("github", json!({"zen": "Be kind.", "hook_id": 1}))
    };
    send(&ping, &url, 200).await;
    let event = labelled(7, "A + B & C").to_string();
    send(&Delivery::new("github", form(&[("payload", &event)])), &url, 200).await;
    assert_contains(
        text_of(&send(&Delivery::new("github", "{\"cut"), &url, 400).await, "detail"),
        &["not JSON"],
    );
    let firings = shop.until("github", &["filtered", "started", "failed"]).await;
    assert_eq!(shop.run_of(&firings[1]).await["context"]["variables"]["task"], "A + B & C");

    let url = hook(&shop, "slack", "text").await;
    let challenge = Delivery::new("slack", json!({"type": "url_verification", "challenge": "3eZ"}));
    for _ in 0..2 {
        assert_eq!(send(&challenge, &url, 200).await, json!({"challenge": "3eZ"}));
    }
    send(&Delivery { secret: "other".into(), ..challenge }, &url, 401).await;
    let probe = crate::support::client().build().unwrap().post(&url).body("ssl_check=1&token=t");
    assert_eq!(Http::send(probe).await.status, 200);
    let command = form(&[("command", "/fix"), ("text", "the login"), ("user_id", "U1")]);
    let answer = Http::send(Delivery::new("slack", command).to(&url)).await;
    assert_eq!((answer.status, answer.text.as_str()), (200, ""));
    let firings = shop.until("slack", &["filtered", "started"]).await;
    assert_eq!(column(&firings, "event"), json!(["url_verification", "/fix by U1"]));
}

#[tokio::test]
async fn gitlabs_signing_token_covers_its_id() {
    let shop = Shop::open().await;
    let [_, (provider, event, path, _), ..] = events("Signed");
    let (url, signed) = (hook(&shop, provider, path).await, Delivery::new("standard", &event));
    for delivery in [&signed, &signed, &Delivery::new("standard", &event)] {
        send(delivery, &url, 200).await;
    }
    assert_eq!(shop.until(provider, &["started", "started"]).await.len(), 2);
}
