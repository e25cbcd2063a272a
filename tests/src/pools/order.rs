//! Which run is claimed next.

use serde_json::json;

use super::*;
use crate::support::workflows::echo;

#[tokio::test]
async fn higher_priority_comes_first_then_the_oldest_and_one_fan_out_starves_nobody() {
    let fleet = Fleet::start(json!({})).await;
    let workflow = fleet.boss.create(echo()).await;
    let parent = fleet.boss.start(&workflow).await;
    let mut names = std::collections::HashMap::new();
    let mut start = async |name: &'static str, more: Value| {
        names.insert(fleet.run(&workflow, more).await, name)
    };
    start("low", json!({"priority": -1})).await;
    for name in ["child 1", "child 2", "child 3"] {
        start(name, json!({"parentExecutionId": parent.run()})).await;
    }
    start("other", json!({})).await;
    start("urgent", json!({"priority": 10})).await;

    let mut claimed = Vec::new();
    for place in 0..7 {
        if place == 3 {
            start("late", json!({})).await;
        }
        claimed.push(fleet.claim().await.run().to_owned());
    }
    let order: Vec<_> = claimed.iter().map(|run| names[run]).collect();
    assert_eq!(order, ["urgent", "child 1", "other", "child 2", "late", "child 3", "low"]);
}
