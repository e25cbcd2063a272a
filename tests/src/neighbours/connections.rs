use futures_util::future::join_all;
use serde_json::json;

use crate::support::{
    Server, call,
    stall::Stall,
    workflows::{counter, text},
};

#[tokio::test]
async fn a_tenant_whose_queries_hang_holds_only_its_share_of_the_connections() {
    let server = Server::start().await;
    let (greedy, other) = (server.tenant("greedy").await, server.tenant("other").await);
    let step = other.run(counter()).await;

    for (action, share) in [("stats", 4), ("list", 1)] {
        let mut stall = Stall::notes(server.database("postgres").await).await;
        let calls = join_all((0..32).map(|_| greedy.try_call("notes", call(action, json!({})))));
        let meanwhile = async {
            stall.has_caught(share).await;
            let next = other.answer(&step, text("a")).await;
            assert_eq!(other.current_step(&step).await, next);
            assert_eq!(other.json("session", call("executions", json!({}))).await["total"], 1);
            assert_eq!(
                server.number("select count(*) from pg_locks where not granted").await,
                share
            );
            stall.end().await;
        };
        let (calls, ()) = tokio::join!(calls, meanwhile);
        // Those that wait for their share too long are refused, which a slow machine may see.
        for refusal in calls.into_iter().filter_map(|call| call.unwrap().err()) {
            assert!(refusal.contains("its share of the database"), "{refusal}");
        }
    }
}
