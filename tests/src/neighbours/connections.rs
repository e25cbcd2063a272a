use futures_util::future::join_all;
use serde_json::json;

use crate::support::{
    Server, call,
    stall::Stall,
    workflows::{counter, text},
};

#[tokio::test]
async fn a_tenant_whose_queries_hang_holds_half_of_the_connections() {
    let server = Server::start().await;
    let (greedy, other) = (server.tenant("greedy").await, server.tenant("other").await);
    let step = other.run(counter()).await;

    let mut stall = Stall::notes(server.database("postgres").await).await;
    // Those that wait for their share too long are refused, which a slow machine may see.
    let lists = join_all((0..32).map(|_| greedy.try_call("notes", call("stats", json!({})))));
    let meanwhile = async {
        stall.has_caught(4).await;
        let next = other.answer(&step, text("a")).await;
        assert_eq!(other.current_step(&step).await, next);
        assert_eq!(server.number("select count(*) from pg_locks where not granted").await, 4);
        stall.end().await;
    };
    let (lists, ()) = tokio::join!(lists, meanwhile);
    for refusal in lists.into_iter().filter_map(|list| list.unwrap().err()) {
        assert!(refusal.contains("its share of the database"), "{refusal}");
    }
}
