//! Who may set a channel, and how its secrets are kept.

use reqwest::Method;
use serde_json::{Value, json};

use crate::{
    notifications::{Reachable, notify},
    support::{
        ALLOW_LOOPBACK, Receiver, Server, assert_contains,
        chats::{BOT_TOKEN, SLACK_PATH},
        eventually,
        workflows::column,
    },
};

const CHANNELS: &str = "/api/v1/tenants/default/members/owner/channels";

async fn deliver(server: &Server) -> Value {
    notify(&server.agent().await, json!({"message": "Hello"}), "").await.0
}

async fn keys(server: &Server) -> Vec<Value> {
    let operator = server.http(&server.token("operator-token"));
    let answer = operator.bodiless(Method::GET, "/api/v1/encryption-keys").await;
    answer.json()["keys"].as_array().unwrap().clone()
}

#[tokio::test]
async fn only_the_operator_sets_a_channel() {
    let server = Server::start().await;
    let operator = server.http(&server.token("operator-token"));
    let (admin, setup) = (
        server.colleague("second", "owner").await,
        json!({"botToken": BOT_TOKEN, "chatId": "@news"}),
    );
    let path = format!("{CHANNELS}/telegram");
    assert_eq!(operator.put(&path, setup.clone()).await.status, 200);
    let refused = [
        admin.http.put(&path, setup).await,
        admin.http.bodiless(Method::DELETE, &path).await,
        admin.http.bodiless(Method::GET, CHANNELS).await,
        admin.http.bodiless(Method::GET, "/api/v1/encryption-keys").await,
    ];
    assert_eq!(refused.map(|answer| answer.status), [403; 4]);

    let by_ids = "select '/api/v1/tenants/' || tenant_id || '/members/' || user_id || '/channels'
                  from members where handle = 'owner'";
    let mut database = server.database("postgres").await;
    let by_ids: String = sqlx::query_scalar(by_ids).fetch_one(&mut database).await.unwrap();
    let listed = operator.bodiless(Method::GET, &by_ids).await;
    assert_eq!(listed.json()["channels"][0]["destination"], "@news");
    assert!(!listed.text.contains(BOT_TOKEN));

    for status in [204, 404] {
        assert_eq!(operator.bodiless(Method::DELETE, &path).await.status, status);
    }
    assert_eq!(server.number("select count(*) from secrets where name like 'channel/%'").await, 0);
    assert_eq!(server.audited("admin:channel_set").await, 1);
    assert_eq!(server.audited("admin:channel_delete").await, 1);
}

#[tokio::test]
async fn a_bad_channel_is_refused_with_its_cause() {
    let Reachable { server, .. } = &Reachable::start(&[]).await;
    let operator = server.http(&server.token("operator-token"));
    for (kind, setup, status, cause) in [
        ("telegram", json!({"botToken": "1:a/../b", "chatId": 1}), 400, "@BotFather"),
        ("telegram", json!({"botToken": BOT_TOKEN, "chatId": "a\0"}), 400, "`chatId`"),
        ("telegram", json!({"botToken": BOT_TOKEN}), 400, "chatId"),
        ("slack", json!({"url": "hooks"}), 400, "HTTP URL"),
        ("email", json!({"address": "a@example.com\r\nBcc: b@example.com"}), 400, "one address"),
        ("pager", json!({}), 404, "telegram, slack"),
    ] {
        let refused = operator.put(&format!("{CHANNELS}/{kind}"), setup).await;
        assert_eq!(refused.status, status, "{}", refused.text);
        assert_contains(&refused.text, &[cause]);
    }
    for whose in ["default/members/absent", "absent/members/owner", "a%00/members/b%00"] {
        let refused =
            operator.bodiless(Method::GET, &format!("/api/v1/tenants/{whose}/channels")).await;
        assert_eq!(refused.status, 404, "{}", refused.text);
    }
    assert_eq!(server.audited("admin:channel_set").await, 4);
}

#[tokio::test]
async fn email_needs_a_relay() {
    let server = Server::start().await;
    let operator = server.http(&server.token("operator-token"));
    let refused =
        operator.put(&format!("{CHANNELS}/email"), json!({"address": "a@example.com"})).await;
    assert_eq!(refused.status, 501);
    assert_contains(&refused.text, &["NOT_CONFIGURED", "CLEW_SMTP_URL"]);
}

#[tokio::test]
async fn no_secret_is_in_the_database_or_the_log() {
    let person = Reachable::start(&[("CLEW_LOG", "trace")]).await;
    let Reachable { server, webhook, signing_secret, .. } = &person;
    let admin = server.colleague("second", "admin").await;
    let events = json!({"url": format!("{}/?token=query-secret", webhook.url)});
    let created = admin.http.post("/api/v1/webhooks", events).await.json();
    assert_eq!(deliver(server).await["deliveredChannels"], 4);
    server.outbox_is_empty().await;
    webhook.answer(500);
    assert_eq!(deliver(server).await["deliveredChannels"], 3);

    // Every row of every table, with `bytea` as text.
    let dump = "
        set bytea_output = 'escape';
        select string_agg(query_to_xml(format('select t::text from %I t', tablename), false, false, '')::text, '')
        from pg_tables where schemaname = 'public'";
    let mut database = server.database("postgres").await;
    let dump: String =
        sqlx::Row::get(&sqlx::raw_sql(dump).fetch_one(&mut database).await.unwrap(), 0);
    assert_contains(&dump, &["lead@example.com", "Hello"]);
    let kept = [dump, server.output(), server.token("postgres.log")].concat();
    let (key, event_secret) = (server.token("encryption-key"), created["secret"].as_str().unwrap());
    let urls = [SLACK_PATH, "path-secret", "query-secret", "smtp%40secret", "smtp@secret"];
    for secret in [BOT_TOKEN, signing_secret, event_secret, &key].into_iter().chain(urls) {
        assert!(!kept.contains(secret), "{secret}");
    }
}

#[tokio::test]
async fn a_key_can_be_replaced_and_the_operator_sees_when() {
    let mut server = Server::with(&[ALLOW_LOOPBACK]).await;
    let receiver = Receiver::start().await;
    let saved = server.set_channel("webhook", json!({"url": receiver.url})).await;
    let admin = server.tenant("acme").await;
    admin.http.post("/api/v1/webhooks", json!({"url": receiver.url})).await;
    // Each tenant's audit history has a secret too.
    for tenant in ["default", "acme"] {
        server.seal(tenant).await;
    }
    let (old, new) = (server.token("encryption-key"), "5a".repeat(32));

    // Dropped too early, and given up for lost.
    let id = keys(&server).await[0]["id"].as_str().unwrap().to_owned();
    server.restart_with(&[("CLEW_ENCRYPTION_KEYS", &new), ("CLEW_LOST_KEY_IDS", &id)]).await;
    assert_eq!(column(&keys(&server).await, "position"), json!([1, null]));
    assert_eq!(deliver(&server).await["channels"][0]["errorType"], "misconfigured");

    server
        .restart_with(&[
            ("CLEW_ENCRYPTION_KEYS", &format!("{new},{old}")),
            ("CLEW_LOST_KEY_IDS", ""),
        ])
        .await;
    eventually("the old key protects nothing", async || {
        (column(&keys(&server).await, "secrets") == json!([4, 0])).then_some(())
    })
    .await;

    server.restart_with(&[("CLEW_ENCRYPTION_KEYS", &new)]).await;
    assert_eq!(deliver(&server).await["userNotificationStatus"], "delivered");
    assert!(receiver.received()[0].is_signed_with(saved["secret"].as_str().unwrap()));
}
