//! The `artifacts` tool, and the pages that it publishes.

use reqwest::Method;
use serde_json::{Value, json};

use crate::support::{
    Agent, Http, Server, assert_contains, call, eventually,
    links::{fetch, post_form},
    workflows::echo,
};

const PAGE: &str = "<h1>Отчёт</h1><script>document.title = 'Done'</script>";

async fn artifacts(agent: &Agent, action: &str, arguments: Value) -> Value {
    agent.json("artifacts", call(action, arguments)).await
}

#[tokio::test]
async fn a_page_is_published_in_a_sandbox_until_it_is_deleted_or_expires() {
    let mut server = Server::start().await;
    let (agent, stranger) = (server.tenant("acme").await, server.agent().await);
    let run = agent.run(echo()).await;
    let upload = json!({"name": "report.html", "content": PAGE, "executionId": run.run()});
    stranger.error("EXECUTION_NOT_FOUND", "artifacts", call("upload", upload.clone())).await;
    let page = artifacts(&agent, "upload", upload).await;
    let (url, uuid) = (page["url"].as_str().unwrap(), &page["uuid"]);
    assert_eq!(page["size"], PAGE.len());

    let shown = fetch(url).await;
    assert_eq!((shown.header("content-type"), &*shown.text), ("text/html; charset=utf-8", PAGE));
    let policy = shown.header("content-security-policy");
    assert!(policy.starts_with("sandbox ") && !policy.contains("allow-same-origin"), "{policy}");
    assert_contains(policy, &["default-src 'none'", "form-action 'none'"]);
    assert_eq!(shown.header("referrer-policy"), "no-referrer");

    let update = json!({"uuid": uuid, "content": "<p>New</p>"});
    for (action, arguments) in [("update", update.clone()), ("delete", json!({"uuid": uuid}))] {
        stranger.error("NOT_FOUND", "artifacts", call(action, arguments)).await;
    }
    assert_eq!(
        artifacts(&agent, "update", update.clone()).await,
        json!({"uuid": uuid, "updated": true})
    );
    assert_eq!(fetch(url).await.text, "<p>New</p>");

    let close = json!({"key": "artifacts.public_links", "value": "false"});
    agent.json("settings", call("set", close.clone())).await;
    for (token, status) in [("", 404), (&stranger.http.token, 404), (&agent.http.token, 200)] {
        assert_eq!(Http::new(url, token).bodiless(Method::GET, "").await.status, status);
    }
    agent.json("settings", call("reset", json!({"key": close["key"]}))).await;

    let ticket = async || {
        artifacts(&agent, "token", json!({})).await["uploadUrl"].as_str().unwrap().to_owned()
    };
    let (by_form, by_json) = (ticket().await, ticket().await);
    assert_eq!(post_form(&by_form, ("file", "blank.html", b" "), &[]).await.status, 400);
    let posted = post_form(&by_form, ("file", "form.html", PAGE.as_bytes()), &[]).await.json();
    assert_eq!(fetch(posted["url"].as_str().unwrap()).await.text, PAGE);
    for status in [201, 404] {
        let body = json!({"name": "json.html", "content": "<p>JSON</p>"});
        assert_eq!(Http::new(&by_json, "").post("", body).await.status, status);
    }
    let listed = artifacts(&agent, "list", json!({"offset": 1})).await;
    assert_eq!(
        (&listed["total"], &listed["artifacts"][0]["name"]),
        (&json!(3), &json!("form.html"))
    );
    assert_eq!(listed["artifacts"][1]["url"], url);
    assert_eq!(
        artifacts(&agent, "stats", json!({})).await,
        json!({"totalArtifacts": 3, "totalSize": PAGE.len() + 21, "storageLimit": 100 << 20, "countLimit": 50})
    );

    assert_eq!(artifacts(&agent, "delete", json!({"uuid": uuid})).await["deleted"], true);
    assert_eq!(fetch(url).await.status, 404);
    ticket().await;
    server
        .sql("update artifacts set expires_at = now(); update tickets set expires_at = now()")
        .await;
    assert_eq!(fetch(posted["url"].as_str().unwrap()).await.status, 404);
    server.restart_with(&[]).await;
    let left = "select (select count(*) from artifacts) + (select count(*) from tickets)";
    eventually("what expired is removed", async || (server.number(left).await == 0).then_some(()))
        .await;
    let changes =
        "select count(*) from audit_events where kind like 'artifact:%' and outcome = 'ok'";
    assert_eq!(server.number(changes).await, 7);
}

#[tokio::test]
async fn pages_and_their_views_keep_within_the_tenants_quotas() {
    let mut server = Server::with(&[("CLEW_RATE_LIMIT_PER_MINUTE", "1000")]).await;
    let quotas = "insert into quotas select find_tenant('default'), * from (values
        ('artifactBytes', 10), ('artifactBytesPerUser', 15), ('artifactsPerUser', 2),
        ('artifactViewsPerMinute', 2)) lowered";
    server.sql(quotas).await;
    server.restart_with(&[]).await;
    let agent = server.agent().await;
    let of_size = |size| json!({"name": "page", "content": "x".repeat(size)});
    let refusal = async |action, arguments| {
        agent.error("LIMIT_EXCEEDED", "artifacts", call(action, arguments)).await
    };

    assert_contains(&refusal("upload", of_size(11)).await, &["limit is 10"]);
    let first = artifacts(&agent, "upload", of_size(10)).await;
    assert_contains(&refusal("upload", of_size(6)).await, &["15 bytes"]);
    let second = artifacts(&agent, "upload", of_size(1)).await;
    assert_contains(&refusal("upload", of_size(1)).await, &["2 artifacts"]);
    refusal("update", json!({"uuid": second["uuid"], "content": "123456"})).await;
    assert_eq!(fetch(second["url"].as_str().unwrap()).await.text, "x");

    for status in [200, 200, 429] {
        let view = fetch(first["url"].as_str().unwrap()).await;
        assert_eq!((view.status, view.header("retry-after").is_empty()), (status, status == 200));
    }
}
