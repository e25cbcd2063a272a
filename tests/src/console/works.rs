//! A person can see whether what they have set up works.

use serde_json::json;

use crate::support::{
    ALLOW_LOOPBACK, QUICK_WORKER, Receiver, Server, assert_contains, eventually,
    issuer::Issuer,
    workflows::{column, echo},
};

const ALL: &[&str] = &["runs", "workflows", "admin"];

#[tokio::test]
async fn a_large_organization_is_weighed_only_when_somebody_asks() {
    let server = Server::with(&[QUICK_WORKER]).await;
    let owner = server.owner_of("acme").await;
    assert!(!owner.get("/usage").await.text.contains("Weigh it now"));

    let recorded = eventually("the worker has a row for the day", async || {
        server.sql("update usage_days set other_bytes = 70000000, measured_at = now()").await;
        Some(owner.get("/usage").await.text).filter(|page| page.contains("70.0 MB of"))
    })
    .await;
    assert_contains(&recorded, &[r#"<a href="/usage?weigh=now">Weigh it now</a>"#]);
    let weighed = owner.get("/usage?weigh=now").await.text;
    assert_contains(&weighed, &[" kB of"]);
    assert!(!weighed.contains("Weigh it now"));
}

#[tokio::test]
async fn each_receiver_can_be_tested_and_shows_its_deliveries() {
    let (server, receiver) = (Server::with(&[ALLOW_LOOPBACK]).await, Receiver::start().await);
    let owner = server.owner_of("acme").await;
    let agent = owner.token(ALL).await;
    let hook = agent.http.post("/api/v1/webhooks", json!({"url": receiver.url})).await.json();
    let webhook = format!("/webhooks/{}", hook["id"].as_str().unwrap());
    owner.submit("/account/channels/webhook", &[("url", &receiver.url)]).await;
    let endpoint = [("name", "ci"), ("url", &format!("{}/runs/{{commit}}", receiver.url))];
    owner.submit("/settings/evidence/endpoints", &endpoint).await.redirect();
    let tested = [
        ("/webhooks", &*webhook),
        ("/account", "/account/channels/webhook"),
        ("/settings/evidence", "/settings/evidence/endpoints/ci"),
    ];
    for (page, thing) in tested {
        assert_contains(&owner.get(page).await.text, &[">not tried<"]);
        let test =
            async || owner.submit(&format!("{thing}/test"), &[("with.commit", "abc")]).await.text;
        receiver.answer_with(|_| "{}");
        assert_contains(&test().await, &["The test went through", ">works<"]);
        receiver.answer(500);
        assert_contains(&test().await, &["The test failed", "500", ">failing<"]);
    }
    let received = receiver.received();
    assert!(received[0].is_signed_with(hook["secret"].as_str().unwrap()));
    assert_eq!(
        (&received[0].json()["type"], &received[2].json()["type"]),
        (&json!("test"), &json!("test"))
    );
    assert_contains(&owner.get("/inbox").await.text, &["The webhook http", "Your webhook channel"]);
    assert_eq!(server.audited("admin:delivery_test").await, 6);

    for status in [410, 200] {
        receiver.answer(status);
        owner.submit("/account/channels/webhook/test", &[]).await;
    }
    assert!(!owner.get("/account").await.text.contains(">works<"));
    assert_contains(&owner.get("/inbox").await.text, &[">off<"]);
    receiver.answer(500);

    // An event that is still being tried shows at once, and a flood leaves 20.
    let workflow = agent.create(echo()).await;
    for _ in 0..30 {
        agent.start(&workflow).await;
    }
    eventually("the tries", async || {
        let tried = server.number("select count(*) from jobs where failures > 0").await;
        (tried == 30).then_some(())
    })
    .await;
    let listed = agent.http.get(&format!("/api/v1{webhook}/deliveries")).await.json();
    let deliveries = listed["deliveries"].as_array().unwrap();
    assert_eq!((deliveries.len(), &deliveries[0]["type"]), (20, &json!("run.started")));
    assert_contains(&owner.get("/webhooks").await.text, &["Still to be sent: 30"]);
    let die = "update jobs set due_at = null, died_at = now(), fence = fence + 1;
        insert into jobs (tenant_id, kind, receiver_id, execution_id, sequence, due_at, died_at, last_error)
        select tenant_id, kind, receiver_id, execution_id, 2, null, died_at, last_error from jobs";
    server.sql(die).await;
    let page = owner.get("/webhooks").await;
    let older =
        owner.get(&format!("/webhooks?{}", page.between(r#"href="/webhooks?"#, '"')[0])).await;
    assert_contains(&page.text, &["Given up on: 60"]);
    assert_eq!([page, older].map(|it| it.between(r#"<a href="/runs/"#, '"').len()), [50, 10]);
    owner.submit(&format!("{webhook}/delete"), &[]).await.redirect();
    assert_eq!(
        server.number("select count(*) from deliveries where receiver like 'webhook/%'").await,
        0
    );

    let issuer = Issuer::start(json!({})).await;
    for (url, outcome) in [(&issuer.url, "went through"), (&receiver.url, "keys cannot be read")] {
        let pinned = [("repository", "a/b"), ("definition", "a/b/t.yml@refs/heads/main")];
        let fields =
            [&[("name", "ci"), ("provider", "github"), ("url", url)][..], &pinned].concat();
        owner.submit("/settings/evidence/issuers", &fields).await.redirect();
        assert_contains(
            &owner.submit("/settings/evidence/issuers/ci/test", &[]).await.text,
            &[outcome],
        );
    }
}

#[tokio::test]
async fn tokens_show_their_use_and_the_audit_page_names_things_and_finds_tampering() {
    let server = Server::start().await;
    let owner = server.owner_of("acme").await;
    let agent = owner.token(ALL).await;
    let tokens = eventually("its use", async || {
        let tokens = agent.http.items("/api/v1/tokens").await;
        tokens[0]["lastUsedAt"].is_string().then_some(tokens)
    })
    .await;
    assert_eq!(column(&tokens, "name"), json!(["A test", "Owner's first token"]));
    assert_eq!(
        (&tokens[0]["prefix"], &tokens[1]["lastUsedAt"]),
        (&json!(agent.http.token[..9]), &json!(null))
    );
    assert_contains(
        &owner.get("/connections").await.text,
        &["first token", &agent.http.token[..9], "just now"],
    );

    agent.run(echo()).await;
    let by_token = format!("the token A test ({}…)", &agent.http.token[..9]);
    server.seal("acme").await;
    let page = owner.get("/audit").await.text;
    assert_contains(
        &page,
        &["the workflow echo", "the run echo ", &by_token, "the console", "All batches match"],
    );
    owner.submit("/audit/verify", &[]).await.redirect();
    assert_contains(&owner.get("/audit").await.text, &["Verified from the first batch"]);

    server
        .sql("update audit_events set outcome = 'FORBIDDEN' where kind = 'workflow:create'")
        .await;
    assert_contains(
        &owner.get("/audit").await.text,
        &["Verification failed", "a record was changed"],
    );
    // Once it is no longer among the newest, it takes the whole check.
    let filler = "insert into audit_events (tenant_id, id, kind, subject_id)
        select tenant_id, gen_random_uuid(), 'call:refused', tenant_id
        from tenants, generate_series(1, 1000) where slug = 'acme'";
    server.sql(filler).await;
    server.seal("acme").await;
    assert!(!owner.get("/audit").await.text.contains("failed"));
    owner.submit("/audit/verify", &[]).await.redirect();
    assert_contains(
        &owner.get("/audit").await.text,
        &["whole history failed", "a record was changed"],
    );
}
