//! Gateways find engines, prove themselves to them, and move on from one that fails.

use futures_util::future::join_all;
use reqwest::Method;
use serde_json::{Value, json};

use crate::support::{
    Agent, Step, assert_contains,
    cluster::{
        Cluster, SERVICE_TOKEN,
        Service::{Engine, Gateway},
        Shape,
    },
    stall::Stall,
    workflows::{counter, echo, text},
};

/// Enough that each of two engines is all but sure to be preferred by some.
const RUNS: usize = 16;

async fn start_runs(agent: &Agent) -> Vec<Step> {
    let workflow = agent.create(counter()).await;
    join_all((0..RUNS).map(|_| agent.start(&workflow))).await
}

async fn advance(agent: &Agent, steps: &[Step], expected: &str) -> Vec<Step> {
    let next = join_all(steps.iter().map(|step| agent.answer(step, text("done")))).await;
    assert!(next.iter().all(|step| step.task() == expected));
    next
}

#[tokio::test]
async fn runs_go_on_when_their_engine_is_killed_paused_or_stopped() {
    let cluster = Cluster::start(Shape::new(1, 2, 0), &[]).await;
    let agent = cluster.tenant("acme").await;
    let steps = start_runs(&agent).await;

    cluster.kill(Engine(0));
    let steps = advance(&agent, &steps, "1").await;

    cluster.launch(Engine(0)).await;
    cluster.logged(Gateway(0), "connected to an engine", 3).await;
    cluster.pause(Engine(1));
    let steps = advance(&agent, &steps, "2").await;

    // It wakes to stale caches, and to the calls that were given to the other.
    cluster.resume(Engine(1));
    cluster.logged(Gateway(0), "connected to an engine", 4).await;
    cluster.terminate(Engine(0));
    for step in advance(&agent, &steps, "3").await {
        assert_eq!(agent.history(&step).await.len(), 4);
    }
    assert!(cluster.exited(Engine(0)).await);
}

#[tokio::test]
async fn a_slow_engine_is_not_taken_for_a_dead_one() {
    let cluster = Cluster::start(Shape::new(1, 1, 0), &[]).await;
    let agent = cluster.tenant("acme").await;
    let step = agent.run(counter()).await;

    let mut stall = Stall::runs(cluster.database().await).await;
    let (next, ()) = tokio::join!(agent.answer(&step, text("a")), async {
        stall.has_caught_a_call().await;
        // Longer than a silent engine is given.
        tokio::time::sleep(std::time::Duration::from_secs(4)).await;
        stall.end().await;
    });

    assert_eq!(next.task(), "1");
    assert!(!cluster.output(Gateway(0)).contains("out of reach"));
}

#[tokio::test]
async fn a_write_without_a_receipt_is_not_sent_twice() {
    let cluster = Cluster::start(Shape::new(1, 2, 0), &[]).await;
    let agent = cluster.tenant("acme").await;
    let step = agent.run(counter()).await;
    cluster.kill(Engine(1));
    cluster.logged(Gateway(0), "out of reach", 1).await;

    let mut stall = Stall::runs(cluster.database().await).await;
    let note = json!({"action": "update-note", "executionId": step.run(), "note": "Once"});
    let (error, ()) = tokio::join!(agent.error("UNAVAILABLE", "session", note), async {
        stall.has_caught_a_call().await;
        cluster.launch(Engine(1)).await;
        cluster.logged(Gateway(0), "connected to an engine", 3).await;
        cluster.kill(Engine(0));
    });

    assert_contains(&error, &["may or may not have taken effect", "Read it again"]);
}

#[tokio::test]
async fn an_engine_is_found_by_name_and_gets_an_agents_json_intact() {
    let cluster = Cluster::prepare(Shape::new(1, 1, 0), &[]).await;
    let name = cluster.address(Engine(0)).replace("127.0.0.1", "localhost");
    // The name's other address, if it has one, never answers.
    let _silent = std::net::TcpListener::bind(name.replace("localhost", "[::1]"));
    cluster.set(Gateway(0), "CLEW_ENGINES", &name);
    cluster.launch_all().await;
    let agent = cluster.tenant("acme").await;
    let mut workflow = echo();
    workflow["nodes"][1]["inputSchema"]["properties"]["extra"] = json!({});
    let workflow = agent.create(workflow).await;

    let deep = (0..60).fold(json!(null), |inner, _| json!([inner]));
    let numbers = json!([u64::MAX, i64::MIN, 0.1, 5e-324, 1.7976931348623157e308]);
    // A large message is written and read by other code than a small one.
    for padding in [0, 200_000] {
        let extra = json!({"z": deep, "a\0": numbers, "m": "\u{1}".repeat(padding / 6)});
        let input = json!({"text": "nul \0 and 🧶", "extra": extra});
        let step = agent.answer(&agent.start(&workflow).await, input.clone()).await;

        assert_eq!(step.task(), "You said: nul \0 and 🧶");
        let stored: &Value = &agent.history(&step).await[1]["input"];
        assert_eq!(stored.to_string(), input.to_string());
    }
}

#[tokio::test]
async fn an_engine_serves_only_the_service_token_which_can_be_replaced() {
    const NEW: &str = "the-next-service-token";
    let cluster = Cluster::prepare(Shape::new(2, 1, 0), &[]).await;
    cluster.set(Gateway(1), "CLEW_SERVICE_TOKEN", NEW);
    join_all(cluster.services().map(|service| cluster.launch(service))).await;
    let old = cluster.tenant("acme").await;
    let new = old.at(&cluster.url(Gateway(1)));
    let step = old.run(counter()).await;

    let error = new.error("UNAVAILABLE", "step", step.answer(text("a"))).await;
    assert_contains(&error, &["No engine is available"]);
    cluster.logged(Gateway(1), "does not accept our CLEW_SERVICE_TOKEN", 1).await;
    for token in ["", NEW, &old.http.token, &SERVICE_TOKEN[1..]] {
        let direct = cluster.http(Engine(0), token);
        assert_eq!(direct.bodiless(Method::POST, "/engine/v1/commands").await.status, 401);
    }

    cluster.set(Engine(0), "CLEW_SERVICE_TOKEN", &format!("{NEW}, {SERVICE_TOKEN}"));
    cluster.restart(Engine(0)).await;
    let step = new.answer(&step, text("a")).await;
    assert_eq!(old.answer(&step, text("b")).await.task(), "2");
}

#[tokio::test]
async fn gateway_and_engine_each_keep_to_the_deadline() {
    let cluster = Cluster::prepare(Shape::new(2, 1, 0), &[]).await;
    cluster.set(Gateway(1), "CLEW_CALL_TIMEOUT_SECONDS", "1");
    cluster.launch_all().await;
    let agent = cluster.tenant("acme").await;
    let step = agent.run(counter()).await;
    let mut database = cluster.database().await;
    let actor = "select tenant_id::text, user_id::text, id::text from api_tokens";
    let (tenant, user, credential): (String, String, String) =
        sqlx::query_as(actor).fetch_one(&mut database).await.unwrap();
    let stall = Stall::runs(database).await;

    let hasty = agent.at(&cluster.url(Gateway(1)));
    let error = hasty.error("UNAVAILABLE", "step", step.answer(text("a"))).await;
    assert_contains(&error, &["past its deadline", "Repeating the call is safe"]);

    // This caller would wait for ever, so it is the engine that gives up.
    let by = json!({"tenant": tenant, "user": user, "credential": credential});
    let command = json!({"Inspect": [{"run": step.run(), "owner": user, "by": by}, null]});
    let call = cluster.http(Engine(0), SERVICE_TOKEN).request(Method::POST, "/engine/v1/commands");
    let call = call.header("clew-tenant", tenant).header("clew-timeout-ms", 50).json(&command);
    assert_contains(&call.send().await.unwrap().text().await.unwrap(), &["past its deadline"]);

    stall.end().await;
    assert_eq!(agent.answer(&step, text("a")).await.task(), "1");
}
