//! The counts of moves that each seal adds, which the console's insights are made of.

use serde_json::json;

use crate::support::{
    Server, call,
    workflows::{counter, text},
};

#[tokio::test]
async fn a_step_is_timed_from_its_presentation_wherever_that_lies() {
    let server = Server::start().await;
    let agent = server.tenant("acme").await;
    let mut step = agent.run(counter()).await;
    step = agent.answer(&step, text("straight after its presentation")).await;
    step = agent.answer(&step, json!({"text": 1})).await;
    agent
        .call("session", call("update-note", json!({"executionId": step.run(), "note": "n"})))
        .await;
    step = agent.answer(&step, text("a repair, after another write")).await;
    step = agent.answer(&step, json!({"text": 2})).await;
    server.seal("acme").await;
    step = agent.answer(&step, text("a repair, in another seal")).await;
    step = agent.answer(&step, json!({"text": 3})).await;
    agent.answer(&step, text("a repair, straight after")).await;
    server.seal("acme").await;

    for (result, count) in [("moved", 1), ("accepted", 1), ("refused", 3), ("repaired", 3)] {
        let counted = format!("select sum(count)::bigint from moves where result = '{result}'");
        assert_eq!(server.number(&counted).await, count, "{result}");
    }
    let timed = server.number("select sum(millis)::bigint from moves").await;
    let passed = "select (1000 * extract(epoch from max(at) - min(at)))::bigint from history";
    // Each count of each seal is rounded.
    assert!((timed - server.number(passed).await).abs() <= 4, "{timed} ms");
}
