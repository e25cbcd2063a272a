//! The services report what the dashboard, the alerts and the manual say that they do.

use std::collections::BTreeSet;

use serde_json::json;

use super::read;
use crate::support::{
    ALLOW_LOOPBACK, Http, QUICK_WORKER, Receiver, assert_contains,
    cluster::{
        Cluster, OPERATOR_TOKEN,
        Service::{self, Engine, Gateway, Worker},
        Shape,
    },
    eventually, pools,
    workflows::{counter, echo, text},
};

async fn scrape(cluster: &Cluster, service: Service) -> String {
    cluster.logged(service, "metrics are at ", 1).await;
    let output = cluster.output(service);
    let (_, rest) = output.rsplit_once("metrics are at ").unwrap();
    Http::new(rest.split_once("/metrics").unwrap().0, "").get("/metrics").await.text
}

async fn reports(cluster: &Cluster, service: Service, series: &str, is_right: fn(f64) -> bool) {
    eventually(&format!("{series} of {service:?} is as expected"), async || {
        let page = scrape(cluster, service).await;
        let value = page.lines().find_map(|line| line.strip_prefix(series)?.strip_prefix(' '))?;
        is_right(value.parse().unwrap()).then_some(())
    })
    .await;
}

fn names(text: &str) -> BTreeSet<&str> {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    words.filter(|word| word.starts_with("clew_")).collect()
}

#[tokio::test]
async fn every_metric_that_is_named_exists_and_follows_what_happens() {
    let settings = [ALLOW_LOOPBACK, QUICK_WORKER, ("CLEW_METRICS_LISTEN", "127.0.0.1:0")];
    let cluster = Cluster::start(Shape::new(1, 1, 1), &settings).await;
    let (agent, webhook) = (cluster.tenant("acme").await, Receiver::start().await);
    pools::with_member(&agent.http, "coders", json!({})).await;
    // A worker measures the pools when it starts, and on a slow machine seldom after that.
    cluster.restart(Worker(0)).await;
    cluster.logged(Worker(0), "metrics are at ", 2).await;
    agent.http.post("/api/v1/webhooks", json!({"url": webhook.url})).await;

    let step = agent.run(counter()).await;
    let next = agent.answer(&step, text("a")).await;
    agent.answer(&step, text("a")).await;
    agent.error("ATTEMPT_CONFLICT", "step", step.answer(text("b"))).await;
    agent.try_call("step", next.answer(json!({"text": 1}))).await;
    let token = agent.http.post("/api/v1/tokens", json!({"name": "new"})).await.json();
    let unopened = cluster.http(Gateway(0), token["token"].as_str().unwrap());
    assert_eq!(unopened.legacy("tools/list", json!({})).await.status, 426);
    agent.http.legacy("tools/call", json!({"name": "invented"})).await;
    agent.http.get("/api/v1/runs/invented").await;
    agent.http.get("/invented").await;
    assert_eq!(cluster.http(Gateway(0), OPERATOR_TOKEN).get("/metrics").await.status, 404);

    reports(&cluster, Worker(0), r#"clew_jobs_total{kind="event",outcome="done"}"#, |n| n == 1.0)
        .await;
    let waiting = r#"clew_pool_waiting{tenant="acme",pool="coders"}"#;
    reports(&cluster, Worker(0), waiting, |count| count == 0.0).await;
    let mut all = String::new();
    for service in cluster.services() {
        all += &scrape(&cluster, service).await;
    }
    assert!(!all.contains("invented"));
    assert_contains(
        &all,
        &[
            "clew_tool_calls_total{tool=\"step\",outcome=\"ATTEMPT_CONFLICT\"} 1\n",
            "clew_tool_call_duration_seconds_count{tool=\"step\"} 4\n",
            "clew_http_requests_total{route=\"/mcp\",status=\"426\"} 1\n",
            "route=\"/api/v1/runs/{run}\"",
            "clew_upgrades_required_total 1\n",
            "clew_attempts_total{outcome=\"accepted\"} 2\n",
            "clew_attempts_total{outcome=\"refused\"} 1\n",
            "clew_attempts_total{outcome=\"replayed\"} 1\n",
            "clew_engines_connected 1\n",
            "clew_database_up 1\n",
        ],
    );
    let (reported, manual) = (names(&all), read("docs/monitoring.md"));
    let (alerts, dashboard) = (read("deploy/alerts.yaml"), read("deploy/dashboard.json"));
    for text in [&alerts, &dashboard, &manual] {
        let named = names(text);
        assert!(named.len() > 5 && named.is_subset(&reported), "{:?}", &named - &reported);
    }
    for family in all.lines().filter_map(|line| line.strip_prefix("# TYPE ")?.split(' ').next()) {
        assert_contains(&manual, &[&format!("| `{family}")]);
    }
    for alert in alerts.lines().filter_map(|line| line.trim().strip_prefix("- alert: ")) {
        assert_contains(&manual, &[&format!("| `{alert}` |")]);
    }

    // An open transaction holds sealing back, and its lock on a job the outbox.
    let mut database = cluster.database().await;
    let late = "insert into jobs (tenant_id, kind, receiver_id, execution_id, sequence, due_at)
                select tenant_id, 'run.started', tenant_id, tenant_id, 1, now() - interval '1 hour'
                from tenants";
    cluster.kill(Worker(0));
    for statements in [late, "begin; select from jobs for update"] {
        sqlx::raw_sql(statements).execute(&mut database).await.unwrap();
    }
    pools::start(&agent.http, &agent.create(echo()).await, "coders", json!({})).await;
    cluster.launch(Worker(0)).await;
    cluster.logged(Worker(0), "metrics are at ", 3).await;
    reports(&cluster, Worker(0), waiting, |count| count == 1.0).await;
    reports(&cluster, Worker(0), "clew_outbox_age_seconds", |age| age >= 3600.0).await;
    reports(&cluster, Worker(0), "clew_audit_seal_lag_seconds", |age| age > 0.0).await;
    drop(database);
    reports(&cluster, Worker(0), "clew_outbox_age_seconds", |age| age == 0.0).await;
    reports(&cluster, Worker(0), "clew_audit_seal_lag_seconds", |age| age == 0.0).await;

    reports(&cluster, Gateway(0), "clew_redis_links_down", |count| count == 0.0).await;
    cluster.redis.stop();
    cluster.kill(Engine(0));
    reports(&cluster, Gateway(0), "clew_redis_links_down", |count| count == 1.0).await;
    reports(&cluster, Gateway(0), "clew_engines_connected", |count| count == 0.0).await;
    cluster.postgres.stop();
    reports(&cluster, Gateway(0), "clew_database_up", |is_up| is_up == 0.0).await;
}
